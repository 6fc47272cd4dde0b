package verify

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/system/kernel"
	"github.com/gpuspin/gpuspin/results"
)

// ReadResult opens a result file, or the saved standard output of
// reproducible-dispatch-count. Its errors carry exit.Usage.
func ReadResult(path string) (*results.Result, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, exit.Usage.Wrap(err)
	}
	defer file.Close()
	in := bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if head, _ := in.Peek(512); bytes.HasPrefix(bytes.TrimSpace(head), []byte("{")) {
		if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
			return nil, exit.Usage.Errorf("%s: a result must be a file and not a pipe, since it names its records by a relative path", path)
		}
		result, err := results.Read(path)
		return result, exit.Usage.Wrap(err)
	}
	result, err := readDropIn(in)
	if err != nil {
		return nil, exit.Usage.Errorf("%s: %w", path, err)
	}
	return result, nil
}

// A launcher or a profiler may put its own text before and between these.
var (
	settingLine = regexp.MustCompile(`\[reproducible-dispatch-count\] (Number of threads|Number of devices found|Kernel dispatches per thread): (\d+)`)
	threadLine  = regexp.MustCompile(`\[(\d+)\]\[(\d+)\] Runtime of reproducible-dispatch-count is .*? Kernels dispatched: (\d+)`)
)

const (
	maxOutputBytes   = 256 << 20
	maxOutputLine    = 1 << 20
	maxOutputThreads = 1 << 18
)

// dropInOutput is what the drop-in printed, in one process or several.
type dropInOutput struct {
	threads, devices, iterations uint64
	// headers counts the processes that began.
	headers int
	lines   int
	runs    []*results.Run
	byPID   map[int]*results.Run
}

func readDropIn(in io.Reader) (*results.Result, error) {
	out := dropInOutput{byPID: map[int]*results.Run{}}
	limited := &io.LimitedReader{R: in, N: maxOutputBytes}
	lines := bufio.NewScanner(limited)
	lines.Buffer(nil, maxOutputLine)
	number := 1
	for ; lines.Scan(); number++ {
		if line := lines.Bytes(); bytes.Contains(line, []byte("reproducible-dispatch-count")) {
			if err := out.read(string(line)); err != nil {
				return nil, fmt.Errorf("line %d: %w", number, err)
			}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is past the limit of %d MiB", number, maxOutputLine>>20)
	case err != nil:
		return nil, err
	case limited.N == 0:
		return nil, fmt.Errorf("larger than the limit of %d MiB", maxOutputBytes>>20)
	case out.headers == 0 && out.lines == 0:
		return nil, errors.New("neither a gpuspin result nor the output of reproducible-dispatch-count; the result comes before the trace")
	}
	return out.result()
}

func (out *dropInOutput) read(line string) error {
	var problem error
	number := func(text string) uint64 {
		n, err := strconv.ParseUint(text, 10, 62)
		if err != nil {
			problem = fmt.Errorf("%s is out of range", text)
		}
		return n
	}
	for _, m := range settingLine.FindAllStringSubmatch(line, -1) {
		switch m[1] {
		case "Number of threads":
			out.threads = number(m[2])
			out.headers++
		case "Number of devices found":
			out.devices = number(m[2])
		default:
			out.iterations = number(m[2])
		}
	}
	for _, m := range threadLine.FindAllStringSubmatch(line, -1) {
		out.lines++
		if out.lines > maxOutputThreads {
			return fmt.Errorf("past the limit of %d threads", maxOutputThreads)
		}
		pid, index, n := int(number(m[1])), number(m[2]), number(m[3])
		if out.headers > 0 && n != out.iterations {
			return fmt.Errorf("%d kernels were dispatched and %d asked for, so the output is cut off or mixed", n, out.iterations)
		}
		if out.byPID[pid] == nil {
			// The output may be that of ROCm's own program, which waits in other ways than the drop-in.
			config := results.DefaultDispatch()
			config.Wait, config.SyncEvery = unknownWait, 0
			out.byPID[pid] = &results.Run{
				Workload: results.Dispatch, Status: results.OK, Host: results.Host{PID: pid},
				Config: config, Kernel: new(kernel.Bare),
			}
			out.runs = append(out.runs, out.byPID[pid])
		}
		// The drop-in has no ledger, so its count of launches must serve.
		out.byPID[pid].Workers = append(out.byPID[pid].Workers, results.Worker{
			Index: int(index), Device: int(index % max(out.devices, 1)),
			Figures: results.Figures{Counts: results.Counts{Dispatched: n, Executed: n}, Marks: n, Ranges: 1},
		})
	}
	return problem
}

func (out *dropInOutput) result() (*results.Result, error) {
	result := &results.Result{Version: results.Version, Status: results.OK}
	for _, run := range out.runs {
		if n := uint64(len(run.Workers)); out.headers > 0 && n != out.threads {
			return nil, fmt.Errorf("process %d has a last line for %d of its %d threads, so the output is cut off or mixed", run.Host.PID, n, out.threads)
		}
		result.Runs = append(result.Runs, *run)
	}
	if len(out.runs) < out.headers && out.threads > 0 {
		return nil, fmt.Errorf("%s began and %d finished, so the output is cut off", quantity.Plural(out.headers, "process"), len(out.runs))
	}
	return result, nil
}
