package faults_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/mock"
	"github.com/gpuspin/gpuspin/test/programs"
)

// A workload is a command on mock GPUs.
type workload struct {
	name, backend string
	devices       int
	line          string
}

func workloads() (all []workload) {
	const (
		run        = "run -n 4 --spin 0 "
		graph      = run + "--launch graph --graph-size 3 "
		copies     = "copy --size 1K -n 2 --streams 1 "
		collective = "collective -b 1K -e 1K -n 2 -w 1 "
	)
	for _, backend := range []string{"cuda", "hip"} {
		for _, w := range []workload{
			{name: "events", devices: 2, line: run + "-t 2"},
			{name: "stream", line: run + "-t 1 --wait stream --warmup 1 --sync-every 2 --streams 2"},
			// The kernel is long enough for the wait to ask the driver.
			{name: "poll", line: "run -n 1 -t 1 --spin 20ms --wait poll"},
			{name: "graph", line: graph + "-t 2"},
			{name: "graph with events", line: graph + "-t 1 --wait event"},
			{name: "graph with polling", line: graph + "-t 1 --wait poll"},
			{name: "large graph", line: "run -t 1 -n 128 --spin 0 --launch graph --graph-size 128"},
			{name: "overlap", line: run + "-t 1 --overlap --sync-every 0"},
			{name: "partitions", line: run + "-t 1 --partitions 2 --streams 2 --wait stream"},
			{name: "profiler control", line: "run --scenario pause -n 2 -t 1 --spin 0 --wait stream"},
			{name: "copy", line: copies + "--direction both"},
			{name: "copy by kernel", line: copies + "--direction h2d --engine kernel"},
			{name: "copy with records", line: "copy --size 4M -n 1 --streams 1 --direction d2h --memory pageable --records records"},
			{name: "peer copy", devices: 2, line: copies + "--direction peer"},
			{name: "all-reduce", line: collective + "all-reduce -G 2"},
			{name: "all-gather", line: collective + "all-gather -G 0"},
			{name: "reduce-scatter", line: collective + "reduce-scatter -G 0"},
			{name: "broadcast", line: collective + "broadcast -G 0"},
			{name: "all-to-all", line: collective + "all-to-all -G 0"},
			{name: "drop-in", devices: 2, line: dropIn + " 2 2 0 1"},
			{name: "drop-in with a cadence", line: dropIn + " 4 1 0 2"},
			{name: "devices", devices: 2, line: "devices"},
		} {
			w.name, w.backend, w.devices = backend+" "+w.name, backend, max(w.devices, 1)
			all = append(all, w)
		}
	}
	return all
}

func (w workload) is(command string) bool { return strings.HasPrefix(w.line, command) }

func (w workload) hasResult() bool { return !w.is(dropIn) && !w.is("devices") }

func (w workload) try(t *testing.T, settings ...string) (programs.Outcome, mock.Journal) {
	t.Helper()
	line := w.line
	if w.hasResult() {
		line += " -o result.json"
	}
	env := append(mock.GPUs(t, settings...), "GPUSPIN_BACKEND="+w.backend, fmt.Sprint("MOCK_DEVICES=", w.devices))
	outcome := programs.Try(t, command(t, env, line))
	journal := mock.ReadJournal(t, outcome)
	wantNoCrash(t, outcome)
	if len(journal.Misuse) > 0 {
		t.Errorf("the runtime was misused: %q", journal.Misuse)
	}
	return outcome, journal
}

// calls returns the uses of each symbol in a run where nothing goes wrong.
func (w workload) calls(t *testing.T) map[string]int {
	t.Helper()
	baselines.Lock()
	defer baselines.Unlock()
	if calls := baselines.calls[w]; calls != nil {
		return calls
	}
	outcome, journal := w.try(t)
	if outcome.Code != 0 || len(journal.Leaks) > 0 {
		t.Fatalf("%s: exit %d, leaks %q\n%s", w.name, outcome.Code, journal.Leaks, outcome.Stderr)
	}
	baselines.calls[w] = journal.Calls
	return journal.Calls
}

var baselines = struct {
	sync.Mutex
	calls map[workload]map[string]int
}{calls: map[workload]map[string]int{}}

// wantResult checks that the result opens, and tells what standard error told.
func (w workload) wantResult(t *testing.T, outcome programs.Outcome, status results.Status, call string) {
	t.Helper()
	if !w.hasResult() {
		return
	}
	result := outcome.Result(t, "result.json")
	if result.Status != status || result.Error == nil {
		t.Fatalf("the result is %s, want %s with an error", result.Status, status)
	}
	programs.WantText(t, *result.Error, call)
	for _, run := range result.Runs {
		if counts := run.Totals.Counts; counts.Lost+counts.Doubled > 0 || counts.Executed > counts.Dispatched {
			t.Errorf("the ledger is blamed: %+v", counts)
		}
	}
}

// A use is the nth time that a workload makes a call.
type use struct {
	workload
	call string
	nth  int
}

func (u use) String() string { return fmt.Sprintf("%s:%d", u.call, u.nth) }

// eachUse visits a call's first and last use, in the first workload of each
// command that makes it. If all is set, it visits every use on CUDA. Each use
// that is wanted becomes a subtest.
func eachUse(t *testing.T, all bool, atOnce int, wanted func(use) bool, test func(*testing.T, use)) (reached map[string]bool) {
	g := newGroup(t, atOnce)
	defer g.wait()
	reached = map[string]bool{}
	tests := 0
	for _, w := range workloads() {
		calls, kind := w.calls(t), strings.Fields(w.line)[0]
		for _, call := range slices.Sorted(maps.Keys(calls)) {
			// The vendors share the code around a call, so one of them gets less.
			fresh := !reached[call] || w.backend == "cuda" && !reached[kind+call]
			reached[call], reached[kind+call] = true, true
			for nth := 1; nth <= calls[call]; nth++ {
				u := use{w, call, nth}
				visited := all && w.backend == "cuda" || fresh && (nth == 1 || nth == calls[call])
				if visited && wanted(u) {
					tests++
					g.run(fmt.Sprint(w.name, "/", u), func(t *testing.T) { test(t, u) })
				}
			}
		}
	}
	if tests == 0 {
		t.Error("no use was wanted, so nothing was tested")
	}
	return reached
}

func TestEachCallFails(t *testing.T) {
	t.Parallel()
	// A smaller share is tried after a split that fails.
	wanted := func(u use) bool { return u.canFail() && u.call != "cuDevSmResourceSplitByCount" }
	reached := eachUse(t, exhaustive, 4, wanted, func(t *testing.T, u use) { u.fail(t, "MOCK_FAIL") })
	// The first is for HIP 5, the second names errors, the third may fail (test/hip has a long graph), and no workload makes the others.
	unused := []string{"hipGetDeviceProperties", "cuGetErrorName", "hipGraphGetNodes", "hipStreamWaitEvent", "cuStreamWaitEvent"}
	header, err := os.ReadFile(filepath.Join(programs.Root, "hip", "api.h"))
	if err != nil {
		t.Fatal(err)
	}
	code := regexp.MustCompile(`//.*`).ReplaceAllString(string(header), "")
	for _, symbol := range regexp.MustCompile(`\b(hip|cu)[A-Z]\w+`).FindAllString(code, -1) {
		if !reached[symbol] && !slices.Contains(unused, symbol) {
			t.Errorf("no workload here calls %s", symbol)
		}
	}
}

// After a GPU has fallen off the bus every call fails, those that clean up too.
func TestTheDeviceBreaksAtEachCall(t *testing.T) {
	t.Parallel()
	wanted := func(u use) bool { return u.canFail() && (exhaustive || u.nth > 1 && u.backend == "cuda") }
	eachUse(t, false, 4, wanted, func(t *testing.T, u use) { u.fail(t, "MOCK_BREAK") })
}

// canFail is false for loading, which cannot fail from within, and for NCCL's
// version under devices, which only lists it.
func (u use) canFail() bool {
	return u.call != "dlopen" && (u.call != "ncclGetVersion" || !u.is("devices"))
}

func (u use) fail(t *testing.T, how string) {
	outcome, journal := u.try(t, fmt.Sprint(how, "=", u))
	if !journal.Fired {
		u.wantUnharmed(t, outcome)
		return
	}
	if outcome.Code != 3 {
		t.Fatalf("exit %d, want 3\n%s", outcome.Code, outcome.Stderr)
	}
	named := u.call + ": MOCK_ERROR"
	if u.call == "ncclGetVersion" {
		named = "gives no version"
	} else if how == "MOCK_BREAK" {
		named = ": MOCK_ERROR" // Another thread's call may be the first to return.
	}
	programs.WantText(t, outcome.Stderr, named)
	u.wantResult(t, outcome, results.Failed, named)
	switch {
	case u.is("collective"), u.is(dropIn):
		// These leave at once, since freeing may wait for other ranks or for a backlog.
	case how == "MOCK_BREAK", u.is("copy") && (u.call == "cuCtxSetCurrent" || u.call == "hipSetDevice"):
		// What cannot be bound cannot be freed.
	case len(journal.Leaks) > 0:
		t.Errorf("leaks %q", journal.Leaks)
	}
}

// wantUnharmed is for a run that made the call fewer times, as one that polls may.
func (u use) wantUnharmed(t *testing.T, outcome programs.Outcome) {
	t.Helper()
	polls := strings.HasSuffix(u.call, "StreamQuery") || u.call == "ncclCommGetAsyncError"
	if !polls || outcome.Code != 0 {
		t.Errorf("the call was not reached, and the exit is %d\n%s", outcome.Code, outcome.Stderr)
	}
}

func TestEachCallHangs(t *testing.T) {
	t.Parallel()
	wanted := func(u use) bool { return !u.is(dropIn) && (exhaustive || u.backend == "cuda" && u.nth == 1) }
	eachUse(t, false, 12, wanted, func(t *testing.T, u use) { u.hang(t, "MOCK_HANG") })
}

// A wedged driver holds up the process's exit too.
func TestTheDriverWedges(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 8)
	defer g.wait()
	for name, call := range map[string]string{
		"cuda events": "cuLaunchKernel", "hip graph": "hipStreamDestroy", "cuda copy": "cuMemHostAlloc",
		"cuda all-reduce": "ncclAllReduce", "hip devices": "hipInit",
	} {
		all := workloads()
		u := use{all[slices.IndexFunc(all, func(w workload) bool { return w.name == name })], call, 1}
		g.run(name, func(t *testing.T) { u.hang(t, "MOCK_WEDGE") })
	}
}

func (u use) hang(t *testing.T, how string) {
	// On a busy machine a short timeout can run out before the call, so longer ones follow.
	var (
		outcome programs.Outcome
		journal mock.Journal
		named   = " in " + u.call
	)
	if how == "MOCK_WEDGE" || u.call == "ncclGetVersion" {
		named = "stalled" // It is any thread's call, or part of loading a library.
	}
	for _, timeout := range []string{"200ms", "1s", "10s"} {
		outcome, journal = u.try(t, fmt.Sprint(how, "=", u), "GPUSPIN_STALL_TIMEOUT="+timeout)
		if outcome.Code != 4 || journal.Fired && strings.Contains(outcome.Stderr, named) {
			break
		}
	}
	if !journal.Fired {
		u.wantUnharmed(t, outcome)
		return
	}
	if outcome.Code != 4 {
		t.Fatalf("exit %d, want 4\n%s", outcome.Code, outcome.Stderr)
	}
	programs.WantText(t, outcome.Stderr, "stalled", named)
	u.wantResult(t, outcome, results.Stalled, named)
}

// A lost connection shows only in ncclCommGetAsyncError, while the stream waits for ever.
func TestNCCLFailsWhileTheStreamWaits(t *testing.T) {
	t.Parallel()
	outcome, _ := onMock(t, 3, "MOCK_HOLD=3 MOCK_FAIL=ncclCommGetAsyncError:3", "collective all-reduce -b 1K -e 1K")
	programs.WantText(t, outcome.Stderr, "ncclCommGetAsyncError")
	onMock(t, 4, "MOCK_HOLD=3 MOCK_HANG=ncclCommGetAsyncError:1", "collective all-reduce -b 1K -e 1K --stall-timeout 2s")
}

// A signal does not wait for the watchdog, which the drop-in does not even have.
func TestASignalEndsACallThatHangs(t *testing.T) {
	t.Parallel()
	wanted := func(u use) bool {
		sampled := u.nth == 1 && (u.is(dropIn) || u.call == "cuStreamDestroy_v2")
		return u.call != "dlopen" && u.backend == "cuda" && (exhaustive || sampled)
	}
	eachUse(t, false, 8, wanted, func(t *testing.T, u use) {
		outcome, journal := u.try(t, fmt.Sprint("MOCK_INTERRUPT=", u), fmt.Sprint("MOCK_HANG=", u))
		if !journal.Fired {
			u.wantUnharmed(t, outcome)
			return
		}
		if outcome.Code != 130 {
			t.Fatalf("exit %d, want 130\n%s", outcome.Code, outcome.Stderr)
		}
		u.wantResult(t, outcome, results.Interrupted, "SIGINT")
	})
}
