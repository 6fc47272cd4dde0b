package verify

import (
	"bufio"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/results"
)

// A row is a line of a plain CSV, with the truth about it.
type row struct {
	kind, name                                         string
	start, end                                         int64
	pid, tid, stream, device, grid, block, correlation int64
	bytes                                              int64

	run, worker, index int
	// sequence is negative for warm-up.
	sequence int
}

// A simulation is a result with its records, and the trace of a faultless profiler.
type simulation struct {
	result *results.Result
	rows   []row
}

type phase = results.DispatchConfig

func config(threads int, iterations uint64, changes ...func(*phase)) phase {
	c := results.DefaultDispatch()
	c.Threads, c.Iterations, c.SpinNs = threads, iterations, 20_000
	for _, change := range changes {
		change(&c)
	}
	return c
}

func tagged(c *phase) { c.Tag = true }
func mixed(c *phase)  { c.SpinNs, c.SpinSteps = 100_000, 5 }

func streams(n int) func(*phase)        { return func(c *phase) { c.Streams = n } }
func warmup(n uint64) func(*phase)      { return func(c *phase) { c.Warmup = n } }
func control(state string) func(*phase) { return func(c *phase) { c.Profiler = state } }

func graphs(size int, sync uint64) func(*phase) {
	return func(c *phase) { c.Launch, c.GraphSize, c.SyncEvery = "graph", size, sync }
}

const (
	unixEpoch  = 1_700_000_000_000_000_000
	traceEpoch = 5_000_000_000
	devices    = 2
)

// A simulator plays one process. It cuts replays by its own count, so as not to
// share a mistake with the code under test.
type simulator struct {
	*simulation
	random      *rand.Rand
	records     *results.RecordsWriter
	pid         int64
	correlation int64
	// emit takes each row, so that a benchmark need not keep them.
	emit func(row)
}

func simulate(t testing.TB, processes int, phases ...phase) *simulation {
	s := &simulation{}
	s.play(t, func(r row) { s.rows = append(s.rows, r) }, processes, phases...)
	return s
}

func (s *simulation) play(t testing.TB, emit func(row), processes int, phases ...phase) {
	path := filepath.Join(t.TempDir(), "records")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	s.result = &results.Result{Version: 1, Status: results.OK, Records: &path}
	records := results.NewRecordsWriter(file)
	for rank := range processes {
		p := simulator{simulation: s, random: rand.New(rand.NewPCG(1, uint64(rank))), records: records, pid: int64(10_000 * (rank + 1)), emit: emit}
		now := int64(0)
		for i, c := range phases {
			run := results.Run{
				ID: fmt.Sprint(rank, "-", i), Workload: results.Dispatch, Status: results.OK, Rank: rank, Config: c,
				Host: results.Host{PID: int(p.pid)}, Kernel: new("gpuspin_spin"), BeginUnixNs: unixEpoch + now,
			}
			end := now
			for w := range c.Threads {
				end = max(end, p.worker(&run, i, w, now+300_000))
			}
			now = end + 200_000
			run.EndUnixNs = unixEpoch + now
			s.result.Runs = append(s.result.Runs, run)
		}
	}
	if err := records.Close(); err != nil {
		t.Fatal(err)
	}
}

func (p *simulator) worker(run *results.Run, number, w int, begin int64) (end int64) {
	c := run.Config.(phase)
	worker := results.Worker{Index: w, OSThreadID: int(p.pid) + 1 + 100*number + w, Device: w % devices}
	base := row{pid: p.pid, tid: int64(worker.OSThreadID), run: number, worker: w}
	for local := range c.Streams {
		share := func(all uint64) uint64 { return (all + uint64(c.Streams-1-local)) / uint64(c.Streams) }
		stream := results.Stream{Index: w*c.Streams + local}
		stream.Dispatched, stream.Executed = share(c.Iterations), share(c.Iterations)
		stream.WarmupDispatched, stream.WarmupExecuted = share(c.Warmup), share(c.Warmup)
		base.index, base.stream, base.device = stream.Index, int64(13+1000*number+stream.Index), int64(4+worker.Device)
		now := begin + p.random.Int64N(5000)
		now = p.phase(run, &worker, base, stream.WarmupDispatched, true, now)
		end = max(end, p.phase(run, &worker, base, stream.Dispatched, false, now+c.IdleNs))
		worker.Streams = append(worker.Streams, stream)
	}
	if c.Markers {
		worker.Ranges++
		p.emit(row{kind: "range", name: "run", start: traceEpoch + begin, end: traceEpoch + max(begin, end), pid: p.pid, tid: base.tid, run: number, worker: w})
	}
	run.Workers = append(run.Workers, worker)
	return max(begin, end)
}

func (p *simulator) phase(run *results.Run, worker *results.Worker, base row, n uint64, warm bool, now int64) int64 {
	c := run.Config.(phase)
	batch := results.Batch{Run: run.ID, Worker: worker.Index}
	var node, unsynced uint64
	for i := range n {
		position := i
		if c.Launch == "graph" {
			position = node
		}
		if c.Launch != "graph" || node == 0 {
			p.correlation += 2
			if c.Markers {
				worker.Marks++
				p.emit(row{kind: "mark", name: "iteration", start: traceEpoch + now, end: traceEpoch + now, pid: base.pid, tid: base.tid, run: base.run, worker: base.worker})
			}
		}
		shape, k := c.Shape(base.index, position), base
		took := c.SpinNs*int64(shape.SpinFactor) + p.random.Int64N(64)
		k.kind, k.name, k.grid, k.block, k.correlation = "kernel", "gpuspin_spin", int64(shape.Grid), int64(shape.Block), p.correlation
		k.start, k.end, k.sequence = traceEpoch+now, traceEpoch+now+took+1500, int(i)
		if warm {
			k.sequence = -1
		} else {
			batch.Kernels = append(batch.Kernels, results.Kernel{Stream: base.index, Sequence: i, StartUnixNs: unixEpoch + now + 700, DurationNs: took})
		}
		p.emit(k)
		// Some neighbours overlap a little, as in a healthy trace.
		now += took + 1500 - 568 + p.random.Int64N(4000)
		if c.Rate > 0 {
			now += int64(1e9 / c.Rate)
		}
		node, unsynced = node+1, unsynced+1
		if unsynced == c.SyncEvery {
			node, unsynced = 0, 0
		} else if node == uint64(c.GraphSize) {
			node = 0
		}
		if len(batch.Kernels) == 1024 || i == n-1 {
			_ = p.records.Write(&batch) // Close reports it.
			batch.Kernels = batch.Kernels[:0]
		}
	}
	return now
}

const allColumns = "kind,name,start_ns,end_ns,pid,tid,stream,device,grid,block,correlation"

func (r row) appendTo(line []byte, columns []string) []byte {
	for _, column := range columns {
		var value int64
		switch column {
		case "kind":
			line = append(append(line, r.kind...), ',')
			continue
		case "name":
			line = append(append(line, r.name...), ',')
			continue
		case "start_ns":
			value = r.start
		case "end_ns":
			value = r.end
		case "pid":
			value = r.pid
		case "tid":
			value = r.tid
		case "stream":
			value = r.stream
		case "device":
			value = r.device
		case "grid":
			value = r.grid
		case "block":
			value = r.block
		case "correlation":
			value = r.correlation
		case "bytes":
			value = r.bytes
		}
		if value != 0 || strings.HasSuffix(column, "_ns") {
			line = strconv.AppendInt(line, value, 10)
		}
		line = append(line, ',')
	}
	line[len(line)-1] = '\n'
	return line
}

// csvFile gives the path of a trace with those columns, a function that adds a
// row, and one that ends the file.
func csvFile(t testing.TB, header string) (path string, add func(row), end func()) {
	path = filepath.Join(t.TempDir(), "trace.csv")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	out, columns := bufio.NewWriter(file), strings.Split(header, ",")
	fmt.Fprintln(out, header)
	add = func(r row) {
		if r.kind == "kernel" || columns[0] == "kind" {
			_, _ = out.Write(r.appendTo(out.AvailableBuffer(), columns)) // Flush reports it.
		}
	}
	return path, add, func() {
		if err := cmp.Or(out.Flush(), file.Close()); err != nil {
			t.Fatal(err)
		}
	}
}

func writeCSV(t testing.TB, header string, rows []row) string {
	path, add, end := csvFile(t, header)
	for _, r := range rows {
		add(r)
	}
	end()
	return path
}

func verifyFiles(t testing.TB, result *results.Result, options Options, paths ...string) *Verdict {
	t.Helper()
	verdict, err := Files(t.Context(), result, paths, options)
	if err != nil {
		t.Fatal(err)
	}
	return verdict
}

func (s *simulation) verify(t testing.TB, header string) *Verdict {
	t.Helper()
	return verifyFiles(t, s.result, Options{}, writeCSV(t, header, s.rows))
}

func (s *simulation) shuffle() {
	rand.New(rand.NewPCG(2, 3)).Shuffle(len(s.rows), func(i, j int) { s.rows[i], s.rows[j] = s.rows[j], s.rows[i] })
}

// renumber moves the ids to another pid namespace, in which their order is reversed.
func (s *simulation) renumber() {
	for i := range s.rows {
		s.rows[i].pid, s.rows[i].tid = s.rows[i].pid+777_777, 999_999-s.rows[i].tid
	}
}

func (s *simulation) drop(lost func(row) bool) {
	s.rows = slices.DeleteFunc(s.rows, func(r row) bool { return r.kind == "kernel" && lost(r) })
}

func (s *simulation) edit(change func(*row)) {
	for i := range s.rows {
		if s.rows[i].kind == "kernel" {
			change(&s.rows[i])
		}
	}
}

// kernel finds a timed dispatch of the first run.
func (s *simulation) kernel(index, sequence int) *row {
	return &s.rows[slices.IndexFunc(s.rows, func(r row) bool { return r.kind == "kernel" && r.index == index && r.sequence == sequence })]
}

func (v *Verdict) check(name string) Check {
	return v.Checks[slices.IndexFunc(v.Checks, func(c Check) bool { return c.Name == name })]
}

func (v *Verdict) table() string {
	var text strings.Builder
	for _, check := range v.Checks {
		fmt.Fprintln(&text, check.Name, check.Status, check.Detail)
		for _, finding := range check.Findings {
			fmt.Fprintln(&text, "  -", finding)
		}
	}
	for _, other := range v.Others {
		fmt.Fprintln(&text, count(other.Count), "", other.Name)
	}
	return text.String() + strings.Join(v.Notes, "\n")
}

// wantFailed compares the checks that failed with a list such as "count threads".
func wantFailed(t testing.TB, v *Verdict, names string, phrases ...string) {
	t.Helper()
	if got := strings.Join(v.Failed(), " "); got != names || (v.Verdict == Pass) != (names == "") {
		t.Errorf("failed checks: %q, want %q\n%s", got, names, v.table())
	}
	for _, phrase := range phrases {
		if !strings.Contains(v.table(), phrase) {
			t.Errorf("the verdict does not say %q\n%s", phrase, v.table())
		}
	}
}

func wantStatus(t testing.TB, v *Verdict, status Status, names string) {
	t.Helper()
	for name := range strings.FieldsSeq(names) {
		if check := v.check(name); check.Status != status {
			t.Errorf("%s: %s (%s), want %s", name, check.Status, check.Detail, status)
		}
	}
}
