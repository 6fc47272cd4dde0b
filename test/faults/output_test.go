package faults_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/mock"
	"github.com/gpuspin/gpuspin/test/programs"
)

const (
	// With one dispatch, a made-up trace cannot stray from the ledger.
	small = "-n 1 -t 1 --spin 0 "
	// profiled is validate with a profiler that hands in the workspace's trace.
	profiled = "validate " + small + "--command=sh\x00profile\x00{out}\x00{cmd} "
	earlier  = "an earlier file\n"
)

// writers each write the file out/file.
var writers = []string{
	"run " + small + "-o out/file",
	"run " + small + "--trace-file out/file",
	"sweep -n 3 -t 1,2 -o out/file",
	"peak --budget 100ms -o out/file",
	"copy --size 1K -n 1 --streams 1 -o out/file",
	"collective all-reduce -b 1K -e 1K -o out/file",
	"report saved.json --format json -o out/file",
	"report saved.json --format html -o out/file",
	"report saved.json --format perfetto -o out/file",
	"compare base.json new.json --threshold 99% -o out/file",
	"export saved.json --trace-file out/file",
	"verify saved.json trace.csv --junit out/file",
	profiled + "-o out/file",
	profiled + "--junit out/file",
}

// printers each write to standard output.
var printers = []string{
	"--help", "--version", "devices", "devices --format json", "completion bash", "bind --backend cpu", dropIn + " 3",
	"run " + small + "-o out/file", "run " + small + "--format json", "run " + small + "--format csv", "run " + small + "--format bench",
	"run " + small + "-o /dev/stdout", "sweep -n 3 -t 1,2", "copy --size 1K -n 1 --streams 1",
	"collective all-reduce -b 1K -e 1K --format nccl-tests", "report saved.json", "report saved.json --format perfetto",
	"compare base.json new.json --threshold 99%", "export saved.json --trace-file /dev/stdout",
	"inspect trace.csv", "inspect trace.csv --format json", "verify saved.json trace.csv", profiled,
}

// A workspace is the inputs of the writers and printers, by file name.
type workspace map[string]string

func newWorkspace(t *testing.T) workspace {
	w := workspace{
		"trace.csv": "name,start_ns,end_ns\ngpuspin_spin,1000,2000\n",
		"profile":   "out=$1\nshift\n\"$@\" && cp trace.csv \"$out\"\n",
	}
	// Pacing keeps the two sides of the comparison alike.
	const paced = "-n 3 -t 1 --rate 500"
	for _, flags := range []string{
		small + "-o saved.json --records saved.records", "--repeat 6 -o base.json " + paced, "--repeat 6 -o new.json " + paced,
	} {
		maps.Copy(w, files(t, programs.Run(t, 0, command(t, nil, "run --backend cpu --markers=off "+flags)).Dir))
	}
	return w
}

// command prepares a line to run in a copy of the workspace, with an earlier
// out/file and a temporary folder of its own.
func (w workspace) command(t *testing.T, line string, confinement ...string) *exec.Cmd {
	t.Helper()
	cmd := command(t, append(mock.Confined(t, confinement...), "GPUSPIN_BACKEND=cpu", "GPUSPIN_MARKERS=off"), line)
	for i, arg := range cmd.Args {
		cmd.Args[i] = strings.ReplaceAll(arg, "\x00", " ")
	}
	cmd.Env = append(cmd.Env, "TMPDIR="+filepath.Join(cmd.Dir, "tmp"))
	err := errors.Join(os.Mkdir(cmd.Dir+"/tmp", 0o700), os.Mkdir(cmd.Dir+"/out", 0o700), os.WriteFile(cmd.Dir+"/out/file", []byte(earlier), 0o600))
	for name, text := range w {
		err = errors.Join(err, os.WriteFile(filepath.Join(cmd.Dir, name), []byte(text), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	return cmd
}

// wantUntouched checks that the earlier file is as it was, and that nothing is
// beside it but what standard error tells of.
func wantUntouched(t *testing.T, outcome programs.Outcome) {
	t.Helper()
	if got := files(t, outcome.Dir+"/out")["file"]; got != earlier {
		t.Errorf("the earlier file now has %d bytes\n%s", len(got), outcome.Stderr)
	}
	wantNoStray(t, outcome, "out")
}

func wantNoStray(t *testing.T, outcome programs.Outcome, folders ...string) {
	t.Helper()
	for _, folder := range folders {
		for name := range files(t, filepath.Join(outcome.Dir, folder)) {
			if name != "file" && !strings.Contains(outcome.Stderr+outcome.Stdout, name) && name != "file.records" {
				t.Errorf("%s/%s is left behind\n%s", folder, name, outcome.Stderr)
			}
		}
	}
}

func eachLine(t *testing.T, lines []string, test func(*testing.T, string)) {
	g := newGroup(t, 3)
	defer g.wait()
	for _, line := range lines {
		g.run(strings.NewReplacer("/", "-", "\x00", " ").Replace(line), func(t *testing.T) { test(t, line) })
	}
}

func TestFilesThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	eachLine(t, writers, func(t *testing.T, line string) {
		// On a file system with no unnamed files, the draft is there to be left behind.
		outcome := programs.Run(t, 0, w.command(t, line, "CONFINE_NAMED_FILES=1"))
		if len(files(t, outcome.Dir+"/out")["file"]) <= 200 {
			t.Fatal("the file is too small for the limits below to cut it")
		}
		wantNoStray(t, outcome, "out", "tmp")

		for _, full := range []string{"CONFINE_FILE_BYTES=200", "CONFINE_FILE_BYTES=200 CONFINE_NAMED_FILES=1", "CONFINE_FULL_AT_SYNC=1"} {
			outcome := programs.Run(t, 3, w.command(t, line, strings.Fields(full)...))
			if !strings.HasPrefix(line, profiled) {
				programs.WantText(t, outcome.Stderr, "out/file")
			}
			wantUntouched(t, outcome)
			wantNoStray(t, outcome, "tmp")
		}

		outcome = programs.Try(t, w.command(t, line, "CONFINE_FILE_BYTES=200", "CONFINE_KILL=1"))
		if outcome.Code == 0 {
			t.Error("it was not killed")
		}
		wantUntouched(t, outcome)

		for _, path := range []string{"out", "out/file"} {
			cmd := w.command(t, line)
			makeReadOnly(t, filepath.Join(cmd.Dir, path))
			outcome := programs.Run(t, 2, cmd)
			programs.WantText(t, outcome.Stderr, "out/file", "permission denied")
			wantUntouched(t, outcome)
		}
	})
}

func makeReadOnly(t *testing.T, path string) {
	t.Helper()
	if err := os.Chmod(path, 0o500); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.Chmod(path, 0o700) }) // Removing the folder reports a failure.
}

func TestStandardOutputThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer full.Close()
	reader, closed, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer closed.Close()
	reader.Close()
	eachLine(t, printers, func(t *testing.T, line string) {
		for why, stdout := range map[string]*os.File{"no space left": full, "broken pipe": closed} {
			cmd, stderr := w.command(t, line), new(strings.Builder)
			cmd.Stdout, cmd.Stderr = stdout, stderr
			if err := cmd.Run(); cmd.ProcessState.ExitCode() != 3 {
				t.Errorf("%s: %v, want exit 3\n%s", why, err, stderr)
			}
			programs.WantText(t, stderr.String(), why)
			outcome := programs.Outcome{Dir: cmd.Dir, Stderr: stderr.String()}
			wantNoStray(t, outcome, "out", "tmp")
			if strings.HasSuffix(line, "out/file") && outcome.Result(t, "out/file").Status != results.OK {
				t.Error("the result was not saved")
			}
		}
	})
}

func TestAFullStandardErrorCostsOnlyTheNotices(t *testing.T) {
	t.Parallel()
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer full.Close()
	cmd := command(t, mock.Nodes(t), "run -o result.json "+small)
	cmd.Stderr = full
	if err := cmd.Run(); err != nil {
		t.Fatal(cmd.ProcessState)
	}
	if warnings := (programs.Outcome{Dir: cmd.Dir}).Result(t, "result.json").Warnings; len(warnings) == 0 {
		t.Error("the result lacks the notice of the CPU device")
	}
}

// The records of this run are far larger than its result.
const recorded = "run -n 30k -t 1 --spin 0 --sync-every 100 -o result.json --records "

func TestEarlierRecordsSurvive(t *testing.T) {
	t.Parallel()
	outcome := programs.Run(t, 3, workspace{}.command(t, recorded+"out/file", "CONFINE_FILE_BYTES=100000"))
	programs.WantText(t, outcome.Stderr, "out/file", "the earlier file is kept")
	wantUntouched(t, outcome)
	if result := outcome.Result(t, "result.json"); result.Records != nil || result.Runs[0].Totals.Executed != 30_000 {
		t.Errorf("the result names the earlier records, or lacks the run: %+v", result)
	}

	wantUntouched(t, programs.Run(t, -1, workspace{}.command(t, recorded+"out/file", "CONFINE_FILE_BYTES=100000", "CONFINE_KILL=1")))

	outcome = programs.Run(t, 0, workspace{}.command(t, recorded+"out/file"))
	if kernels, err := countKernels(outcome.Result(t, "result.json")); kernels != 30_000 || err != nil {
		t.Errorf("the new records hold %d kernels: %v", kernels, err)
	}
}

func countKernels(result *results.Result) (kernels int, err error) {
	for batch, err := range result.Batches() {
		if err != nil {
			return kernels, err
		}
		kernels += len(batch.Kernels)
	}
	return kernels, nil
}

func TestRecordsCutShortOpenWithAWarning(t *testing.T) {
	t.Parallel()
	outcome := programs.Run(t, 3, workspace{}.command(t, recorded+"records", "CONFINE_FILE_BYTES=100000"))
	programs.WantText(t, outcome.Stderr, "the records are incomplete")
	kernels, err := countKernels(outcome.Result(t, "result.json"))
	if kernels == 0 || kernels%100 != 0 || !errors.Is(err, results.ErrCutShort) {
		t.Fatalf("%d kernels, and then %v", kernels, err)
	}
	w := workspace(files(t, outcome.Dir))
	maps.DeleteFunc(w, func(name, _ string) bool { return slices.Contains([]string{"out", "tmp"}, name) })
	w["trace.csv"] = "name,start_ns,end_ns\n" + numberedKernels(30_000)
	eachLine(t, []string{"report result.json --format perfetto -o out/file", "verify result.json trace.csv"},
		func(t *testing.T, line string) {
			outcome := programs.Run(t, 0, w.command(t, line))
			programs.WantText(t, outcome.Stderr+outcome.Stdout, "cut short")
		})
	// A trace with too few kernels would pass for a whole one.
	programs.WantText(t, programs.Run(t, 2, w.command(t, "export result.json --trace-file out/file")).Stderr, "the trace is incomplete")
}

func numberedKernels(n int) string {
	var rows strings.Builder
	for i := range n {
		fmt.Fprintf(&rows, "gpuspin_spin,%d,%d\n", 200*i+100, 200*i+200)
	}
	return rows.String()
}

func TestAppendedLinesSurviveAFullDisk(t *testing.T) {
	t.Parallel()
	outcome := programs.Run(t, 3, workspace{}.command(t, "collective all-reduce -b 1K -e 1K --output_file out/file", "CONFINE_FILE_BYTES=100"))
	wantUntouched(t, outcome)
}
