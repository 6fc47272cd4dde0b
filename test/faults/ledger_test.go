package faults_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/mock"
	"github.com/gpuspin/gpuspin/test/programs"
)

// waits returns the ways to wait for one of many cases. In a plain run the cases take turns.
func waits(turn int) []string {
	all := []string{"event", "stream", "poll"}
	if exhaustive {
		return all
	}
	return all[turn%3:][:1]
}

func onMock(t *testing.T, code int, settings, line string) (programs.Outcome, *results.Result) {
	t.Helper()
	outcome := programs.Run(t, code, command(t, mock.GPUs(t, strings.Fields(settings)...), line+" --backend cuda -o result.json"))
	if journal := mock.ReadJournal(t, outcome); len(journal.Misuse) > 0 || code <= 1 && len(journal.Leaks) > 0 {
		t.Errorf("misuse %q, leaks %q", journal.Misuse, journal.Leaks)
	}
	return outcome, outcome.Result(t, "result.json")
}

func wantCounts(t *testing.T, run results.Run, dispatched, lost, doubled uint64) {
	t.Helper()
	want := results.Counts{Dispatched: dispatched, Executed: dispatched - lost + doubled, Lost: lost, Doubled: doubled}
	if got := run.Totals.Counts; got != want || (run.Status == results.OK) != (lost+doubled == 0) {
		t.Errorf("%s with %+v, want %+v", run.Status, got, want)
	}
}

func TestLedgerVerdicts(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 4)
	defer g.wait()
	const graphs = "--launch graph --graph-size 8"
	for i, flags := range []string{
		"--sync-every 1", "--sync-every 0", "--sync-every 7 --overlap",
		graphs, graphs + " --sync-every 0", graphs + " --sync-every 0 --overlap --early-release",
	} {
		for j, c := range []struct {
			name, settings string
			lost, doubled  uint64
			message        string
		}{
			{"lost", "MOCK_DROP=12", 1, 0, "1 lost"},
			{"the first lost", "MOCK_DROP=1", 1, 0, "1 lost"},
			{"the last lost", "MOCK_DROP=40", 1, 0, "1 lost (first at dispatch 39)"},
			{"all lost", "MOCK_DROP=1-40", 40, 0, "40 lost (first at dispatch 0)"},
			{"a replay lost", "MOCK_DROP=9-16", 8, 0, "8 lost"},
			{"doubled", "MOCK_DOUBLE=12", 0, 1, "1 doubled"},
			{"a replay's last doubled", "MOCK_DOUBLE=16", 0, 1, "1 doubled"},
			{"the last doubled", "MOCK_DOUBLE=40", 0, 1, "1 doubled"},
			{"both", "MOCK_DROP=12 MOCK_DOUBLE=30", 1, 1, "1 lost"},
			{"both, in one replay", "MOCK_DROP=14 MOCK_DOUBLE=10", 1, 1, "1 doubled"},
			{"both, of one node", "MOCK_DROP=20 MOCK_DOUBLE=12", 1, 1, "1 doubled"},
		} {
			for _, wait := range waits(i + j) {
				g.run(fmt.Sprint(flags, "/", wait, "/", c.name), func(t *testing.T) {
					outcome, result := onMock(t, 1, c.settings, "run -t 1 -n 40 --spin 0 --wait "+wait+" "+flags)
					wantCounts(t, result.Runs[0], 40, c.lost, c.doubled)
					programs.WantText(t, outcome.Stderr, "worker 0, stream 0", c.message)
				})
			}
		}
	}
}

func TestADoubledReplay(t *testing.T) {
	t.Parallel()
	for i, cadence := range []string{"0", "8", "16"} {
		for _, wait := range waits(i) {
			_, result := onMock(t, 1, "MOCK_DOUBLE_REPLAY=2", "run -t 1 -n 40 --spin 0 --launch graph --graph-size 8 --wait "+wait+" --sync-every "+cadence)
			wantCounts(t, result.Runs[0], 40, 0, 8)
		}
	}
}

func TestALostReplayAndADoubledOneDoNotCancel(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 4)
	defer g.wait()
	for i, size := range []uint64{1, 2, 300} {
		for j, cadence := range []uint64{0, size} {
			for _, wait := range waits(i + 2*j) {
				// The fourth replay is doubled, and the one just before or just after it is lost.
				for lost, mocked := range map[uint64]uint64{2: 2, 4: 5} {
					settings := fmt.Sprintf("MOCK_DOUBLE_REPLAY=4 MOCK_DROP=%d-%d", mocked*size+1, (mocked+1)*size)
					line := fmt.Sprintf("run -t 1 --spin 0 --launch graph -n %d --graph-size %d --sync-every %d --wait %s", 12*size, size, cadence, wait)
					g.run(settings+" "+line, func(t *testing.T) {
						outcome, result := onMock(t, 1, settings, line)
						wantCounts(t, result.Runs[0], 12*size, size, size)
						programs.WantText(t, outcome.Stderr, fmt.Sprintf("%d lost (first at dispatch %d), %d doubled (first at dispatch %d)", size, lost*size, size, 3*size))
					})
				}
			}
		}
	}
}

// Each run takes over the counters of the one before, with whatever id offset that left.
func TestLargeGraphsAreBuiltOnceAndLeaveTheirCountersUsable(t *testing.T) {
	t.Parallel()
	outcome, result := onMock(t, 0, "", "sweep -t 1 --streams 2 -n 1280 --spin 0 --sync-every 0 --launch graph,stream --graph-size 128,64 --repeat 2")
	for _, run := range result.Runs {
		wantCounts(t, run, 1280, 0, 0)
	}
	// Each of 2 streams, in each of 2 repeats, has one graph of 128 and four of 64.
	if built := mock.ReadJournal(t, outcome).Calls["cuGraphInstantiateWithFlags"]; len(result.Runs) != 6 || built != 2*2*(1+4) {
		t.Errorf("%d runs built %d graphs", len(result.Runs), built)
	}
}

func TestTheStreamAndDispatchAreNamed(t *testing.T) {
	t.Parallel()
	outcome, result := onMock(t, 1, "MOCK_DROP=8 MOCK_DOUBLE=12", "run -t 1 --streams 3 -n 30 --spin 0")
	wantCounts(t, result.Runs[0], 30, 1, 1)
	programs.WantText(t, outcome.Stderr, "stream 1: dispatched 10, executed 9, 1 lost (first at dispatch 2)",
		"stream 2: dispatched 10, executed 11, 1 doubled (first at dispatch 3)")
}

func TestTheLastNodeOfAReplayIsNamedWhenDoubled(t *testing.T) {
	t.Parallel()
	outcome, _ := onMock(t, 1, "MOCK_DOUBLE=16", "run -t 1 -n 40 --spin 0 --launch graph --graph-size 8")
	programs.WantText(t, outcome.Stderr, "executed 41, 1 doubled (first at dispatch 15)")
}

func TestALostWarmUpFails(t *testing.T) {
	t.Parallel()
	_, result := onMock(t, 1, "MOCK_DROP=2", "run -t 1 --warmup 5 -n 10 --spin 0")
	want := results.Counts{Dispatched: 10, Executed: 10, WarmupDispatched: 5, WarmupExecuted: 4, Lost: 1}
	if got := result.Runs[0].Totals.Counts; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// With no sync, the worker is held by a record that never comes.
func TestALossPastTheRingIsNoStall(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 2)
	defer g.wait()
	for i, launch := range []string{"stream", "graph"} {
		for _, wait := range waits(i + 1) {
			g.run(launch+"/"+wait, func(t *testing.T) {
				_, result := onMock(t, 1, "MOCK_DROP=5,70000", "run -t 1 -n 140k --spin 0 --sync-every 0 --launch "+launch+" --wait "+wait)
				wantCounts(t, result.Runs[0], 140_000, 2, 0)
				if ring := result.Runs[0].Workers[0].Streams[0].RingRecords; 2*ring > 140_000 {
					t.Errorf("the run does not lap a ring of %d twice", ring)
				}
			})
		}
	}
}

func TestOverlapIsNoFalseAlarm(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 4)
	defer g.wait()
	for i, settings := range []string{"MOCK_START_LATE=1-1000", "MOCK_SIGN_LATE=1-1000", "MOCK_START_LATE=2-400 MOCK_SIGN_LATE=401-1000"} {
		for j, flags := range []string{"--sync-every 0", "--sync-every 7", "--early-release --launch graph --graph-size 9 --sync-every 0"} {
			for _, wait := range waits(i + j) {
				g.run(fmt.Sprint(settings, "/", flags, "/", wait), func(t *testing.T) {
					_, result := onMock(t, 0, settings, "run -t 1 -n 1000 --spin 1000 --overlap --wait "+wait+" "+flags)
					wantCounts(t, result.Runs[0], 1000, 0, 0)
					if strings.Contains(settings, "START") && result.Runs[0].Totals.Overlaps == 0 {
						t.Error("no kernel was out of order")
					}
				})
			}
		}
	}
}

func TestAKernelThatNeverEndsIsAStall(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 8)
	defer g.wait()
	for i, flags := range []string{"--sync-every 1", "--launch graph --graph-size 8", "--sync-every 0"} {
		for _, wait := range waits(i) {
			g.run(flags+"/"+wait, func(t *testing.T) {
				outcome, result := onMock(t, 4, "MOCK_HOLD=12", "run -t 1 -n 40 --spin 0 --stall-timeout 3s --wait "+wait+" "+flags)
				programs.WantText(t, outcome.Stderr, "worker 0 stalled", "where 11 of")
				if counts := result.Runs[0].Totals.Counts; result.Status != results.Stalled || counts.Executed != 11 || counts.Lost != 0 {
					t.Errorf("%s with %+v", result.Status, counts)
				}
			})
		}
	}
}

func TestASweepKeepsItsOtherPoints(t *testing.T) {
	t.Parallel()
	for settings, code := range map[string]int{
		"MOCK_DROP=15": 1, "MOCK_DOUBLE=15": 1, "MOCK_DROP=15 MOCK_DOUBLE=17": 1,
		"MOCK_FAIL=cuLaunchKernel:15": 3, "MOCK_FAIL=cuStreamCreate:2": 3, "MOCK_FAIL=cuEventSynchronize:15": 3, "MOCK_FAIL=cuMemFreeHost:2": 3,
	} {
		outcome, result := onMock(t, code, settings, "sweep -t 1 -n 10 --spin 0,1,2")
		programs.WantText(t, outcome.Stderr, "point 1")
		if len(result.Runs) != 3 || result.Runs[1].Status != results.Failed {
			t.Fatalf("%s: %d runs\n%s", settings, len(result.Runs), outcome.Stderr)
		}
		wantCounts(t, result.Runs[0], 10, 0, 0)
		wantCounts(t, result.Runs[2], 10, 0, 0)
	}
}

func TestWrongDataInACollectiveFails(t *testing.T) {
	t.Parallel()
	// The first copy fills the input, and the second poisons the output.
	for _, settings := range []string{"MOCK_FLIP=3", "MOCK_DROP=3"} {
		outcome, _ := onMock(t, 1, settings, "collective all-reduce -b 1K -e 1K -n 1 -w 0 -G 0")
		programs.WantText(t, outcome.Stderr, "wrong elements")
	}
}

func TestAnyOneFaultIsCounted(t *testing.T) {
	t.Parallel()
	cases := 20
	if exhaustive {
		cases = 400
	}
	g, random := newGroup(t, 4), rand.New(rand.NewPCG(1, 2))
	defer g.wait()
	for range cases {
		iterations, warmup := 1+random.Uint64N(60), random.Uint64N(2)*random.Uint64N(12)
		line := fmt.Sprintf("run -t 1 --spin 0 -n %d --warmup %d --streams %d --sync-every %d --wait %s", iterations, warmup,
			1+random.IntN(3), random.IntN(2)*random.IntN(20), []string{"event", "stream", "poll"}[random.IntN(3)])
		if random.IntN(3) > 0 {
			line += fmt.Sprint(" --launch graph --graph-size ", 1+random.IntN(9))
		}
		lost := random.Uint64N(2)
		fault := fmt.Sprint([]string{"MOCK_DOUBLE=", "MOCK_DROP="}[lost], 1+random.Uint64N(iterations+warmup))
		g.run(fault+" "+line, func(t *testing.T) {
			_, result := onMock(t, 1, fault, line)
			got := result.Runs[0].Totals.Counts
			if got.Lost != lost || got.Doubled != 1-lost || got.Executed+got.WarmupExecuted != iterations+warmup+1-2*lost {
				t.Errorf("%+v", got)
			}
		})
	}
}

// The run is long, so that the collector often meets a kernel that has
// overtaken launches it has not seen yet.
func TestOvertakingTheCollectorIsNoFalseAlarm(t *testing.T) {
	_, result := onMock(t, 0, "MOCK_START_LATE=1-200000", "run -t 1 -n 200000 --spin 0 --overlap --sync-every 0")
	wantCounts(t, result.Runs[0], 200000, 0, 0)
}
