package verify

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/results"
	_ "github.com/gpuspin/gpuspin/test/seeded"
)

func drawPhase(t *rapid.T) phase {
	c := config(rapid.IntRange(1, 4).Draw(t, "threads"), rapid.Uint64Range(1, 300).Draw(t, "iterations"))
	c.Streams, c.Warmup = rapid.IntRange(1, 3).Draw(t, "streams"), rapid.Uint64Range(0, 9).Draw(t, "warmup")
	c.Tag, c.Markers, c.SpinSteps = rapid.Bool().Draw(t, "tag"), rapid.Bool().Draw(t, "markers"), rapid.IntRange(1, 3).Draw(t, "steps")
	c.SyncEvery = rapid.Uint64Range(0, 40).Draw(t, "sync")
	c.Wait = rapid.SampledFrom([]string{"stream", "poll"}).Draw(t, "wait")
	if rapid.Bool().Draw(t, "graphs") {
		c.Launch, c.GraphSize = "graph", rapid.IntRange(1, 30).Draw(t, "size")
	}
	return c
}

func drawColumns(t *rapid.T) string {
	return strings.Join(slices.DeleteFunc(strings.Split(allColumns, ","), func(column string) bool {
		return column != "name" && !strings.HasSuffix(column, "_ns") && rapid.Bool().Draw(t, "without "+column)
	}), ",")
}

// Whatever ran and whatever the trace leaves out, a right trace passes, and it
// fails once one kernel is lost or doubled.
func TestOnlyARightTracePasses(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		s := simulate(t, rapid.IntRange(1, 3).Draw(r, "processes"), rapid.SliceOfN(rapid.Custom(drawPhase), 1, 3).Draw(r, "phases")...)
		columns := drawColumns(r)
		if rapid.Bool().Draw(r, "namespace") {
			s.renumber()
		}
		if rapid.Bool().Draw(r, "reused streams") {
			s.edit(func(k *row) { k.stream %= 1000 })
		}
		s.shuffle()
		if v := s.verify(t, columns); v.Verdict != Pass {
			r.Fatalf("a right trace failed with %s\n%s", columns, v.table())
		}
		at := slices.IndexFunc(s.rows, func(k row) bool { return k.kind == "kernel" })
		if rapid.Bool().Draw(r, "doubled") {
			s.rows = append(s.rows, s.rows[at])
		} else {
			s.rows = slices.Delete(s.rows, at, at+1)
		}
		if v := s.verify(t, columns); v.check("count").Status != Fail {
			r.Fatalf("a wrong trace passed with %s\n%s", columns, v.table())
		}
	})
}

func TestWhatEachColumnMakesCheckable(t *testing.T) {
	const always = "trace count duplicates times"
	for _, test := range []struct {
		columns string
		config  phase
		passed  string
	}{
		{"name,start_ns,end_ns", config(2, 50), always},
		{"name,start_ns,end_ns", config(1, 50), always + " order durations"},
		{"name,start_ns,end_ns,tid", config(2, 50), always + " threads order durations"},
		{"name,start_ns,end_ns,tid", config(2, 50, streams(2)), always + " threads"},
		{"name,start_ns,end_ns,stream", config(2, 50, streams(2)), always + " streams order durations"},
		{"name,start_ns,end_ns,pid,device", config(2, 50), always + " processes devices"},
		{"name,start_ns,end_ns,grid", config(2, 50), always},
		{"name,start_ns,end_ns,grid,block", config(2, 50, tagged), always + " geometry order durations"},
		{"kind,name,start_ns,end_ns", config(2, 50), always + " marks ranges"},
		{"kind,name,start_ns,end_ns", config(1, 50), always + " marks ranges order durations calls syncs timeline"},
		{allColumns, config(2, 50), always + " processes threads streams devices correlation geometry marks ranges order durations calls syncs timeline"},
	} {
		v := simulate(t, 1, test.config).verify(t, test.columns)
		for _, check := range v.Checks {
			want := NotCheckable
			if slices.Contains(strings.Fields(test.passed), check.Name) {
				want = Pass
			}
			if check.Status != want {
				t.Errorf("%s: %s is %s (%s), want %s", test.columns, check.Name, check.Status, check.Detail, want)
			}
		}
	}
}

func TestRequire(t *testing.T) {
	s := simulate(t, 1, config(2, 50))
	path := writeCSV(t, "name,start_ns,end_ns,tid", s.rows)
	require := func(names ...string) *Verdict { return verifyFiles(t, s.result, Options{Require: names}, path) }
	wantFailed(t, require("count", "threads"), "")
	wantFailed(t, require("stream", "Marks", "copy"), "streams marks copies", "required, but not checkable: the trace gives no stream")
	wantFailed(t, require("all"), "dropped processes streams devices correlation geometry marks ranges timeline")
	if _, err := Files(t.Context(), s.result, []string{path}, Options{Require: []string{"speed"}}); exit.Of(err) != exit.Usage {
		t.Errorf("an unknown check gave %v", err)
	}
}

func TestAnAbsentOrEmptyTraceFails(t *testing.T) {
	s, dir := simulate(t, 1, config(1, 5)), t.TempDir()
	empty := write(t, "empty.csv", "")
	for path, says := range map[string]string{filepath.Join(dir, "no.csv"): "does not exist", dir: "holds no trace", empty: "is empty"} {
		v := verifyFiles(t, s.result, Options{}, path)
		wantFailed(t, v, "trace", says)
		if slices.ContainsFunc(v.Checks, func(c Check) bool { return c.Status == Pass }) {
			t.Errorf("a check passed on nothing\n%s", v.table())
		}
	}
	wantFailed(t, verifyFiles(t, s.result, Options{}, writeCSV(t, allColumns, s.rows), empty), "trace")
}

func write(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestKernelNames(t *testing.T) {
	s := simulate(t, 1, config(1, 8))
	s.result.Runs[0].Kernel = new("_Z1kj")
	spellings := []string{"k(unsigned int)", "k", "_Z1kj", "_Z1kj.kd", "k(unsigned int) [clone .kd]", "k(unsigned int) (.kd)", "iteration", "void k(unsigned int)"}
	s.edit(func(r *row) { r.name = spellings[r.sequence] })
	for _, name := range []string{"__amd_rocclr_copyBuffer.kd", "__amd_rocclr_copyBuffer", "k2", "k<float>(int)", "other::k(int)"} {
		s.rows = append(s.rows, row{kind: "kernel", name: name, start: 1, end: 2})
	}
	v := s.verify(t, allColumns)
	wantFailed(t, v, "")
	if len(v.Others) != 4 || v.Others[0] != (Other{"__amd_rocclr_copyBuffer", 2}) {
		t.Errorf("others: %v", v.Others)
	}
}

func TestTolerance(t *testing.T) {
	sharing := func(s *simulation) {
		for i := range s.result.Runs {
			s.result.Runs[i].Devices = []results.Device{{Backend: "cuda", Multiprocessors: 132, PCIBusID: new("0000:04:00.0")}}
		}
	}
	for _, test := range []struct {
		name      string
		config    phase
		addedNs   int64
		tolerance time.Duration
		failed    string
	}{
		{"a shared GPU's worst", config(2, 9), 23_000 - 1500, 0, ""},
		{"too long", config(2, 9), 40_000, 0, "durations"},
		{"too short", config(2, 9), -5000, 0, "durations"},
		{"a wider tolerance", config(2, 9), 40_000, 50 * time.Microsecond, ""},
		{"a tighter one", config(2, 9), 5000, 2 * time.Microsecond, "durations"},
		{"several waves", config(2, 9, func(c *phase) { c.Grid = 20_000 }), 200_000, 0, ""},
		{"overlap", config(2, 9, func(c *phase) { c.Overlap = true }), 200_000, 0, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := simulate(t, 1, test.config)
			sharing(s)
			s.kernel(0, 8).end += test.addedNs
			v := verifyFiles(t, s.result, Options{Tolerance: test.tolerance, Require: []string{"durations"}}, writeCSV(t, kernelColumns, s.rows))
			wantFailed(t, v, test.failed)
		})
	}
}

// Another process's turn on the GPU stretches a kernel, and delays the next in the ledger too.
func TestStalls(t *testing.T) {
	for _, test := range []struct {
		name, backend     string
		processes, stalls int
		addedNs           int64
		want              Status
	}{
		{"rare", "cuda", 1, 2, 990_000, Pass},
		{"longer than the stall", "cuda", 1, 2, 2_200_000, Fail},
		{"too many to be stalls", "cuda", 1, 50, 990_000, Fail},
		{"processes that take turns", "cuda", 2, 50, 990_000, Pass},
		{"the CPU device", "cpu", 1, 2, 990_000, Fail},
	} {
		t.Run(test.name, func(t *testing.T) {
			// The rate leaves 1 ms after each kernel.
			s := simulate(t, test.processes, config(1, 100, func(c *phase) { c.Rate = 1000 }))
			s.result.Backend = &test.backend
			for i := range s.result.Runs {
				s.result.Runs[i].Devices = []results.Device{{PCIBusID: new("0000:04:00.0")}}
			}
			for i := range test.stalls {
				s.kernel(0, 1+i).end += test.addedNs
			}
			wantStatus(t, s.verify(t, kernelColumns), test.want, "durations")
		})
	}
}

// ncu gives no times, only the order of its ids.
func TestAPauseInATraceWithoutTimes(t *testing.T) {
	s := simulate(t, 1, config(2, 9, tagged), config(2, 9, tagged, control("pause")), config(2, 9, tagged, control("paused")), config(2, 9, tagged))
	trace := func() string {
		slices.SortFunc(s.rows, func(a, b row) int { return int(a.start - b.start) })
		text := "ID,Kernel Name,Stream,Block Size,Grid Size\n"
		for i, r := range s.rows {
			if r.kind == "kernel" {
				text += fmt.Sprintf("%d,%s,%d,%d,%d\n", i, r.name, r.stream, r.block, r.grid)
			}
		}
		return write(t, "ncu.csv", text)
	}
	wantFailed(t, verifyFiles(t, s.result, Options{}, trace()), "count")
	s.drop(func(r row) bool { return r.run == 2 || r.run == 1 && r.sequence > 7 })
	wantStatus(t, verifyFiles(t, s.result, Options{}, trace()), Pass, "count streams geometry order")
	s.drop(func(r row) bool { return r.run == 3 && r.worker == 1 && r.sequence == 4 })
	wantStatus(t, verifyFiles(t, s.result, Options{}, trace()), Fail, "streams")
}

func TestDurationsNeedWholeRecords(t *testing.T) {
	s := simulate(t, 1, config(2, 2000))
	if err := os.Truncate(*s.result.Records, 5000); err != nil {
		t.Fatal(err)
	}
	v := s.verify(t, allColumns)
	wantFailed(t, v, "", "the records are cut short")
	wantStatus(t, v, NotCheckable, "durations")
	s.result.Records = nil
	wantFailed(t, s.verify(t, allColumns), "", "run with --records")
}

func TestAStoppedRunIsBoundedButNotPassed(t *testing.T) {
	s := simulate(t, 1, config(1, 100))
	s.result.Status, s.result.Runs[0].Workers[0].Streams[0].Executed = results.Interrupted, 90
	v := s.verify(t, allColumns)
	wantFailed(t, v, "", "status is interrupted")
	wantStatus(t, v, NotCheckable, "count")
	s.drop(func(r row) bool { return r.sequence >= 89 })
	wantFailed(t, s.verify(t, allColumns), "count")
}

func TestThreadsPassesOnlyOnIDsThatTheTraceHolds(t *testing.T) {
	s := simulate(t, 1, config(2, 20))
	s.kernel(1, 3).tid = 0
	v := s.verify(t, allColumns)
	wantFailed(t, v, "")
	wantStatus(t, v, NotCheckable, "threads")
	wantStatus(t, v, Pass, "streams order durations")
}

func TestADispatchThatTheLedgerLostDoesNotPass(t *testing.T) {
	for _, counts := range []results.Counts{{Dispatched: 100, Executed: 99, Lost: 1}, {Dispatched: 100, Executed: 99}, {Dispatched: 100, Executed: 100, Lost: 1, Doubled: 1}} {
		s := simulate(t, 1, config(1, 100))
		s.result.Status, s.result.Runs[0].Workers[0].Streams[0].Counts = results.Failed, counts
		wantFailed(t, s.verify(t, allColumns), "count", "the ledger lost 1 dispatch")
	}
}

func TestTheMedianErrorIsJudgedAndReported(t *testing.T) {
	for added, failed := range map[int64]string{0: "", 3000: "", 8000: "durations", -2500: "durations"} {
		s := simulate(t, 1, config(1, 100))
		s.edit(func(r *row) { r.end += added })
		v := s.verify(t, kernelColumns)
		wantFailed(t, v, failed, "a median of")
		if e := v.DurationError; e == nil || *e != (DurationError{1500 + added, 1500 + added, 1500 + added}) {
			t.Errorf("%d added: the error is %+v", added, e)
		}
	}
}

func TestTheMedianMayGrowWithTheStreamsThatRunAtOnce(t *testing.T) {
	for _, test := range []struct {
		threads int
		added   int64
		failed  string
	}{{2, 8200, "durations"}, {8, 8200, ""}, {16, 15_000, "order durations"}} {
		s := simulate(t, 1, config(test.threads, 100))
		s.edit(func(r *row) { r.end += test.added })
		wantFailed(t, s.verify(t, kernelColumns), test.failed, "a median of")
	}
}

func TestOneStallDoesNotWidenTheTolerance(t *testing.T) {
	s := simulate(t, 1, config(1, 50, func(c *phase) { c.Grid = 20_000 }))
	s.result.Runs[0].Devices = []results.Device{{Backend: "cuda", Multiprocessors: 132}}
	expected, err := expect(s.result)
	if err != nil {
		t.Fatal(err)
	}
	q, r := &verification{expectation: expected}, expected.processes[0].runs[0]
	r.streams[0].ledger = slices.Repeat([]span{{0, 20_000}}, 50)
	calm := q.allowance(r)
	r.streams[0].ledger[7].duration = 10_000_000
	if stalled := q.allowance(r); stalled != calm {
		t.Errorf("%+v with a stall, and %+v without", stalled, calm)
	}
}

func TestDroppedRecords(t *testing.T) {
	s := simulate(t, 1, config(1, 1))
	const trace = "kind,name,start_ns,end_ns,count\nkernel,gpuspin_spin,1000,22000,\ndropped,,,,%d\n"
	wantStatus(t, verifyFiles(t, s.result, Options{}, write(t, "t.csv", fmt.Sprintf(trace, 0))), Pass, "dropped")
	wantFailed(t, verifyFiles(t, s.result, Options{}, write(t, "t.csv", fmt.Sprintf(trace, 7))), "dropped", "dropped 7 records")
}

// rocprofv3 writes a file of kernels without a pid, and one of markers with it, for each process.
func TestARocprofv3Folder(t *testing.T) {
	folder := func(s *simulation) string {
		files := map[string]string{}
		for i, r := range s.rows {
			if r.kind == "call" {
				continue
			}
			name, line := "kernel_trace", fmt.Sprintf(`"KERNEL_DISPATCH","Agent %d",1,%d,%d,%d,"%s",7,%d,%d,%d,1,1,%d,1,1`,
				r.device, r.stream, r.tid, i+1, r.name, r.start, r.end, r.block, r.grid*r.block)
			header := "Kind,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Dispatch_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp," +
				"Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z"
			if r.kind != "kernel" {
				name, header = "marker_api_trace", "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp"
				line = fmt.Sprintf(`"MARKER_CORE_RANGE_API","%s",%d,%d,1,%d,%d`, r.name, r.pid, r.tid, r.start, r.end)
			}
			name = fmt.Sprint(r.pid, "_", name, ".csv")
			if files[name] == "" {
				files[name] = header + "\n"
			}
			files[name] += line + "\n"
		}
		dir := t.TempDir()
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		return dir
	}
	for _, markers := range []bool{true, false} {
		s := simulate(t, 2, config(2, 40, tagged, func(c *phase) { c.Markers = markers }))
		wantStatus(t, verifyFiles(t, s.result, Options{}, folder(s)), Pass, "count processes threads streams devices duplicates geometry order durations")

		s.edit(func(r *row) { r.stream = 0 })
		s.renumber()
		v := verifyFiles(t, s.result, Options{}, folder(s))
		wantFailed(t, v, "")
		wantStatus(t, v, NotCheckable, "streams correlation")

		s.rows = slices.DeleteFunc(s.rows, func(r row) bool { return r.pid == 787_777 })
		wantStatus(t, verifyFiles(t, s.result, Options{}, folder(s)), Fail, "count")
	}
}

func TestOneRanksResultAgainstTheWholeJobsTrace(t *testing.T) {
	s := simulate(t, 3, config(2, 20))
	s.result.Runs = s.result.Runs[1:2]
	wantFailed(t, s.verify(t, allColumns), "count")
	s.result.Job = &results.Job{Rank: 1, Size: 3}
	wantFailed(t, s.verify(t, allColumns), "", "80 kernels of 2 other processes")
	s.rows = slices.DeleteFunc(s.rows, func(r row) bool { return r.pid == 20_000 })
	wantFailed(t, s.verify(t, allColumns), "count")
}

func TestCancel(t *testing.T) {
	s := simulate(t, 1, config(1, 1))
	ctx, cancel := context.WithCancelCause(t.Context())
	stopped := errors.New("stopped")
	cancel(stopped)
	if _, err := Files(ctx, s.result, []string{writeCSV(t, allColumns, s.rows)}, Options{}); !errors.Is(err, stopped) {
		t.Errorf("got %v", err)
	}
}

// Counts in a result are not to be trusted with memory or time either.
func FuzzCounts(f *testing.F) {
	f.Add(uint64(3), uint64(3), uint64(0), uint64(1), 0, true, "gpuspin_spin,5,9,1,1\ngpuspin_spin,10,19,2,1\ngpuspin_spin,20,29,3,1\n")
	f.Add(uint64(1<<39), uint64(1<<39), uint64(1<<40), uint64(0), -1, true, "gpuspin_spin,5,9,200,1\n")
	f.Add(uint64(1<<64-1), uint64(1<<64-1), uint64(1), uint64(7), 3, false, "gpuspin_spin,0,0,,\n")
	f.Fuzz(func(t *testing.T, dispatched, executed, warm, sync uint64, graph int, tag bool, rows string) {
		s := simulate(t, 1, config(1, 3), config(1, 0))
		run := &s.result.Runs[0]
		run.Config = config(1, 3, graphs(graph, sync), func(c *phase) { c.Tag = tag })
		run.Workers[0].Streams[0].Counts = results.Counts{Dispatched: dispatched, Executed: executed, WarmupDispatched: warm, WarmupExecuted: warm}
		v, err := Files(t.Context(), s.result, []string{write(t, "t.csv", "name,start_ns,end_ns,grid,block\n"+rows)}, Options{})
		if err != nil && exit.Of(err) != exit.Usage || err == nil && v.Verdict == Pass && v.Found > v.Expected {
			t.Errorf("%v, %+v", err, v)
		}
	})
}

func TestAResultWithNoCountsOfMarkers(t *testing.T) {
	uncounted := func(c phase) *simulation {
		s := simulate(t, 1, c)
		for i := range s.result.Runs[0].Workers {
			w := &s.result.Runs[0].Workers[i]
			w.Dispatched, w.Executed, w.Marks, w.Ranges = c.Iterations, c.Iterations, 0, 0
		}
		return s
	}
	s := uncounted(config(2, 8))
	wantFailed(t, verifyFiles(t, s.result, Options{Require: []string{"marks", "ranges"}}, writeCSV(t, allColumns, s.rows)), "")
	at := slices.IndexFunc(s.rows, func(r row) bool { return r.kind == "mark" })
	s.rows = slices.Delete(s.rows, at, at+1)
	wantFailed(t, s.verify(t, allColumns), "marks", "has 7 marks in the trace")

	v := uncounted(config(2, 8, graphs(4, 4))).verify(t, allColumns)
	if v.Verdict != Pass || v.check("marks").Status != NotCheckable || v.check("ranges").Status != Pass {
		t.Errorf("graphs:\n%s", v.table())
	}
}

func TestAResultWithTotalsAndNoWorkersIsRefused(t *testing.T) {
	s := simulate(t, 1, config(2, 3))
	s.result.Runs[0].Totals.Dispatched, s.result.Runs[0].Workers = 6, nil
	_, err := Files(t.Context(), s.result, []string{writeCSV(t, allColumns, s.rows)}, Options{})
	if exit.Of(err) != exit.Usage || !strings.Contains(err.Error(), `no "workers"`) {
		t.Errorf("got %v", err)
	}
}

func TestAMarkerFileWithNoRowsHasLostThemAll(t *testing.T) {
	s := simulate(t, 1, config(2, 5))
	kernels := writeCSV(t, "name,start_ns,end_ns,pid,tid", s.rows)
	markers := write(t, "marker_api_trace.csv", "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n")
	wantFailed(t, verifyFiles(t, s.result, Options{}, kernels), "")
	wantFailed(t, verifyFiles(t, s.result, Options{}, kernels, markers), "marks ranges", "has 0 marks in the trace, and should have 10")
}

func TestAResultWithNoCountsByStream(t *testing.T) {
	for _, listed := range [][]results.Stream{nil, {{Index: 0}, {Index: 1}, {Index: 2}}} {
		s := simulate(t, 1, config(2, 8, streams(3), tagged))
		s.result.Records = nil
		for i := range s.result.Runs[0].Workers {
			w := &s.result.Runs[0].Workers[i]
			w.Dispatched, w.Executed, w.Streams = 8, 8, listed
		}
		wantFailed(t, verifyFiles(t, s.result, Options{Require: []string{"streams", "geometry"}}, writeCSV(t, allColumns, s.rows)), "")
		at := slices.IndexFunc(s.rows, func(r row) bool { return r.kind == "kernel" })
		s.rows = slices.Delete(s.rows, at, at+1)
		if v := s.verify(t, allColumns); v.check("streams").Status != Fail {
			t.Errorf("a lost kernel passed\n%s", v.table())
		}
	}
}
