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
	// setup is true for a call that captures a graph.
	setup bool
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
			run.StartUnixNs = new(unixEpoch + now + 300_000)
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

// A simulatedWorker has a clock for its thread, and one for each stream.
type simulatedWorker struct {
	*simulator
	config phase
	worker results.Worker
	base   row
	now    int64
	idle   []int64
	batch  results.Batch
}

func (p *simulator) worker(run *results.Run, number, index int, begin int64) (end int64) {
	c := run.Config.(phase)
	w := &simulatedWorker{simulator: p, config: c, now: begin - 100_000, idle: make([]int64, c.Streams), batch: results.Batch{Run: run.ID, Worker: index}}
	w.worker = results.Worker{Index: index, OSThreadID: int(p.pid) + 1 + 100*number + index, Device: index % devices}
	w.base = row{pid: p.pid, tid: int64(w.worker.OSThreadID), run: number, worker: index}
	for local := range c.Streams {
		stream := results.Stream{Index: index*c.Streams + local}
		stream.Dispatched, stream.Executed = w.share(c.Iterations, local), w.share(c.Iterations, local)
		stream.WarmupDispatched, stream.WarmupExecuted = w.share(c.Warmup, local), w.share(c.Warmup, local)
		w.worker.Streams = append(w.worker.Streams, stream)
	}
	if c.Launch == "graph" {
		w.base.setup = true
		w.call("cuLaunchKernel", w.now+2000)
		w.call("cuStreamSynchronize", w.now+2000)
		w.base.setup = false
	}
	w.now = begin + 1000 + p.random.Int64N(5000)
	w.phase(c.Warmup, true)
	w.now += c.IdleNs
	w.phase(c.Iterations, false)
	w.worker.EndUnixNs = new(unixEpoch + w.now)
	if c.Markers {
		w.worker.Ranges++
		w.host("range", "run", begin, w.now+1000)
	}
	run.Workers = append(run.Workers, w.worker)
	return w.now + 1000
}

func (w *simulatedWorker) share(all uint64, local int) uint64 {
	return (all + uint64(w.config.Streams-1-local)) / uint64(w.config.Streams)
}

func (w *simulatedWorker) host(kind, name string, start, end int64) {
	r := w.base
	r.kind, r.name, r.start, r.end = kind, name, traceEpoch+start, traceEpoch+end
	if kind == "call" {
		r.correlation = w.correlation
	}
	w.emit(r)
}

func (w *simulatedWorker) call(name string, until int64) {
	w.correlation += 2
	w.host("call", name, w.now+200, until)
	w.now = until + 300
}

func (w *simulatedWorker) phase(all uint64, warm bool) {
	c := w.config
	var unsynced uint64
	for sequence, most := uint64(0), w.share(all, 0); sequence < most; {
		size := min(uint64(max(c.GraphSize, 1)), most-sequence)
		if c.SyncEvery > 0 {
			size = min(size, c.SyncEvery-unsynced)
		}
		for local := range c.Streams {
			if own := w.share(all, local); sequence < own {
				w.launch(local, sequence, min(size, own-sequence), warm)
			}
		}
		sequence, unsynced = sequence+size, unsynced+size
		if unsynced == c.SyncEvery || sequence == most {
			for local := range c.Streams {
				if w.share(all, local) > sequence-unsynced {
					w.wait(local)
				}
			}
			unsynced, w.batch.SyncedUnixNs = 0, unixEpoch+w.now
		}
		if w.batch.SyncedUnixNs != 0 || len(w.batch.Kernels) >= 1024 {
			if !warm {
				_ = w.records.Write(&w.batch) // Close reports it.
			}
			w.batch.SyncedUnixNs, w.batch.Launches, w.batch.Kernels = 0, w.batch.Launches[:0], w.batch.Kernels[:0]
		}
	}
	for local := 0; local < c.Streams && c.Wait == "poll" && all > 0; local++ {
		w.call("cuStreamSynchronize", max(w.now+1000, w.idle[local]+4000))
	}
}

func (w *simulatedWorker) wait(local int) {
	if w.config.Wait == "poll" {
		w.now = max(w.now, w.idle[local]-15_000)
	} else {
		w.call("cuStreamSynchronize", max(w.now+1000, w.idle[local]+4000))
	}
}

func (w *simulatedWorker) launch(local int, sequence, size uint64, warm bool) {
	c, index := w.config, w.worker.Streams[local].Index
	w.base.index, w.base.sequence = index, int(sequence)
	if warm {
		w.base.sequence = -1
	}
	if c.Rate > 0 {
		w.now += int64(1e9 / c.Rate)
	}
	if c.Markers {
		w.worker.Marks++
		w.host("mark", "iteration", w.now, w.now)
	}
	w.now += 500
	begin := w.now
	w.call(map[bool]string{true: "cuGraphLaunch", false: "cuLaunchKernel"}[c.Launch == "graph"], w.now+3000+w.random.Int64N(2000))
	w.batch.Launches = append(w.batch.Launches, results.Launch{Stream: index, Sequence: sequence, Dispatches: int(size), BeginUnixNs: unixEpoch + begin, CallNs: w.now - begin})
	for node := range size {
		position := sequence
		if c.Launch == "graph" {
			position = node
		}
		shape, k := c.Shape(index, position), w.base
		took := c.SpinNs*int64(shape.SpinFactor) + w.random.Int64N(64)
		// Some neighbours overlap a little, as in a healthy trace.
		start := max(begin+7000, w.idle[local]-568) + w.random.Int64N(4000)
		w.idle[local] = start + took + 1500
		k.kind, k.name, k.grid, k.block, k.correlation = "kernel", "gpuspin_spin", int64(shape.Grid), int64(shape.Block), w.correlation
		k.stream, k.device = int64(13+1000*k.run+index), int64(4+w.worker.Device)
		k.start, k.end = traceEpoch+start, traceEpoch+w.idle[local]
		if !warm {
			k.sequence += int(node)
		}
		w.batch.Kernels = append(w.batch.Kernels, results.Kernel{Stream: index, Sequence: sequence + node, StartUnixNs: unixEpoch + start + 700, DurationNs: took})
		w.emit(k)
	}
}

const (
	kernelColumns = "name,start_ns,end_ns,pid,tid,stream,device,grid,block,correlation"
	allColumns    = "kind," + kernelColumns
)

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
		if check.Status == NotCheckable && strings.HasPrefix(check.Detail, "the result lists no") {
			continue
		}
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

// causes lists the checks that failed with a fault of their own.
func (v *Verdict) causes() string {
	return strings.Join(slices.DeleteFunc(v.Failed(), func(name string) bool { return v.check(name).SameAs != "" }), " ")
}

// wantFailed compares the verdict's causes with a list such as "count threads".
func wantFailed(t testing.TB, v *Verdict, names string, phrases ...string) {
	t.Helper()
	if got := v.causes(); got != names || (v.Verdict == Pass) != (names == "") {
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
