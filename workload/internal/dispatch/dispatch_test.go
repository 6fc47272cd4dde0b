package dispatch

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/results"
	_ "github.com/gpuspin/gpuspin/test/seeded"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
)

func quick(change func(*results.DispatchConfig)) results.DispatchConfig {
	config := results.DefaultDispatch()
	config.SpinCycles = 0
	change(&config)
	return config
}

type Options = harness.Options

func Dispatch(ctx context.Context, options Options, configs ...results.DispatchConfig) (*results.Result, error) {
	return harness.Measure(ctx, options, results.Dispatch, Engine{}, configs)
}

func onCPU(t *testing.T, change func(*results.DispatchConfig)) *results.Run {
	t.Helper()
	result, err := Dispatch(t.Context(), Options{Backend: "cpu"}, quick(change))
	if err != nil {
		t.Fatal(err)
	}
	return &result.Runs[0]
}

func TestCountsAreExactForAnySettings(t *testing.T) {
	options := Options{Backend: "cpu", Records: filepath.Join(t.TempDir(), "records")}
	rapid.Check(t, func(t *rapid.T) {
		config := quick(func(c *results.DispatchConfig) {
			c.Iterations, c.Warmup = rapid.Uint64Range(1, 2500).Draw(t, "n"), rapid.Uint64Range(0, 99).Draw(t, "warmup")
			c.Threads, c.Streams = rapid.IntRange(1, 3).Draw(t, "threads"), rapid.IntRange(1, 5).Draw(t, "streams")
			c.SyncEvery, c.GraphSize = rapid.Uint64Range(0, 1500).Draw(t, "cadence"), rapid.IntRange(1, 300).Draw(t, "graph")
			c.Launch = rapid.SampledFrom([]string{"stream", "graph"}).Draw(t, "launch")
			c.Wait = rapid.SampledFrom([]string{"event", "stream", "poll"}).Draw(t, "wait")
			if c.SyncEvery != 0 {
				c.Iterations = min(c.Iterations, 40*c.SyncEvery+1) // Syncs are slow on a busy machine.
			}
		})
		result, err := Dispatch(context.Background(), options, config)
		if err != nil {
			t.Fatal(err)
		}
		for _, w := range result.Runs[0].Workers {
			want := results.Counts{Dispatched: config.Iterations, Executed: config.Iterations, WarmupDispatched: config.Warmup, WarmupExecuted: config.Warmup}
			if w.Counts != want || w.Timings.Kernel.Count != config.Iterations || w.Timings.Latency.Count != w.Timings.Launch.Count {
				t.Fatalf("worker %d: %+v %+v", w.Index, w.Counts, w.Timings)
			}
			// Stream 0 has the largest share, and so sets the number of syncs.
			syncs := uint64(1)
			if config.SyncEvery != 0 {
				syncs = (w.Streams[0].Executed + config.SyncEvery - 1) / config.SyncEvery
			}
			if w.Timings.Sync.Count != syncs || (w.EventNs != nil) && config.Wait != "event" {
				t.Fatalf("worker %d made %d syncs, want %d", w.Index, w.Timings.Sync.Count, syncs)
			}
		}
		checkRecords(t, result)
	})
}

// checkRecords wants every dispatch once and in order, after its launch and before its sync.
func checkRecords(t rapid.TB, result *results.Result) {
	next, ends, workerEnds := map[int]uint64{}, map[int]int64{}, map[int]int64{}
	for batch, err := range result.Batches() {
		if err != nil {
			t.Fatal(err)
		}
		kernels := batch.Kernels
		for _, launch := range batch.Launches {
			for _, k := range kernels[:launch.Dispatches] {
				if k.Stream != launch.Stream || k.Sequence != next[k.Stream] || k.StartUnixNs < launch.BeginUnixNs {
					t.Fatalf("%+v is not dispatch %d, of %+v", k, next[k.Stream], launch)
				}
				if k.StartUnixNs < ends[k.Stream] {
					t.Fatalf("%+v starts before the previous kernel's end at %d", k, ends[k.Stream])
				}
				next[k.Stream]++
				ends[k.Stream] = k.StartUnixNs + k.DurationNs
				workerEnds[batch.Worker] = max(workerEnds[batch.Worker], ends[k.Stream])
			}
			kernels = kernels[launch.Dispatches:]
		}
		if batch.SyncedUnixNs != 0 && workerEnds[batch.Worker] > batch.SyncedUnixNs {
			t.Fatalf("a kernel ends at %d, after its sync at %d", workerEnds[batch.Worker], batch.SyncedUnixNs)
		}
		if last := batch.Launches[len(batch.Launches)-1]; len(batch.Kernels)-last.Dispatches >= live.BatchSize || batch.SyncedUnixNs == 0 && len(batch.Kernels) < live.BatchSize {
			t.Fatalf("a batch of %d ends at neither a sync nor the limit", len(batch.Kernels))
		}
	}
	for _, w := range result.Runs[0].Workers {
		for _, s := range w.Streams {
			if next[s.Index] != s.Executed {
				t.Fatalf("stream %d has %d records for %d dispatches", s.Index, next[s.Index], s.Executed)
			}
		}
	}
}

// These runs take many windows of the clock mapping, each of which ends with work in flight.
func TestRecordsShowNoOverlapWhereTheOffsetChanges(t *testing.T) {
	for _, cadence := range []uint64{0, 5000} {
		config := quick(func(c *results.DispatchConfig) {
			c.Iterations, c.Streams, c.SpinNs, c.SyncEvery = 60_000, 2, 2000, cadence
		})
		result, err := Dispatch(t.Context(), Options{Backend: "cpu", Records: filepath.Join(t.TempDir(), "records")}, config)
		if err != nil {
			t.Fatal(err)
		}
		checkRecords(t, result)
	}
}

func TestDriftMovesAKernelOnlyPastOneThatItFollowed(t *testing.T) {
	var s streamStats
	for _, k := range []struct{ start, duration, offset, want int64 }{
		{-5, 105, 1000, 995}, {110, 100, 970, 1100}, {220, 100, 970, 1200}, {330, 100, 970, 1300}, {400, 100, 970, 1370},
	} {
		if got := s.place(k.start, k.duration, k.offset); got != k.want {
			t.Errorf("%+v is placed at %d", k, got)
		}
	}
}

func TestRingsWrapAndAreNeverOverwritten(t *testing.T) {
	for _, wait := range []string{"stream", "poll"} {
		run := onCPU(t, func(c *results.DispatchConfig) {
			c.Iterations, c.Threads, c.SyncEvery, c.Launch, c.GraphSize, c.Wait = 1_000_003, 1, 0, "graph", 1000, wait
		})
		s := run.Workers[0].Streams[0]
		if s.Executed != 1_000_003 || s.RingRecords != 1<<16 || s.PeakBacklog == 0 || s.PeakBacklog > 1<<16 {
			t.Errorf("%s: %+v", wait, s)
		}
		var sum uint64
		for _, count := range run.Series.Executed {
			sum += count
		}
		if sum != s.Executed {
			t.Errorf("the series adds up to %d", sum)
		}
	}
}

func TestSpinIsAtLeastWhatWasAsked(t *testing.T) {
	run := onCPU(t, func(c *results.DispatchConfig) { c.Iterations, c.SpinNs, c.SpinSteps = 9, 200_000, 3 })
	if k := run.Totals.Timings.Kernel; k.MinNs < 200_000 || k.MeanNs < 400_000 || k.MaxNs < 600_000 || *run.Totals.EventNs < 18*400_000 {
		t.Errorf("kernels %+v, events %d", k, *run.Totals.EventNs)
	}
}

func TestNothingIsLaunchedAfterASyncThatOutlastsTheDuration(t *testing.T) {
	run := onCPU(t, func(c *results.DispatchConfig) { c.Threads, c.DurationNs, c.SpinNs = 1, 50e6, 60e6 })
	if got := run.Totals.Executed; got != 1 {
		t.Errorf("%d kernels of 60 ms were launched within 50 ms", got)
	}
}

func TestPacingKeepsToItsSchedule(t *testing.T) {
	// The last launch is due 250 ms before the deadline, so a busy machine still makes it.
	config := quick(func(c *results.DispatchConfig) { c.DurationNs, c.Rate = int64(time.Second), 4 })
	result, err := Dispatch(t.Context(), Options{Backend: "cpu", Records: filepath.Join(t.TempDir(), "records")}, config)
	if err != nil {
		t.Fatal(err)
	}
	run := &result.Runs[0]
	if got := run.Totals.Executed; got != 4 {
		t.Errorf("%d dispatches in a schedule of 4", got)
	}
	for batch, err := range result.Batches() {
		if err != nil {
			t.Fatal(err)
		}
		launch := batch.Launches[0]
		due := time.Duration(2*int(launch.Sequence)+batch.Worker) * 250 * time.Millisecond
		if at := time.Duration(launch.BeginUnixNs - *run.StartUnixNs); at < due {
			t.Errorf("worker %d launched at %v, and was due at %v", batch.Worker, at, due)
		}
	}
}

func TestPacedLatencyCountsFromTheSchedule(t *testing.T) {
	// Launch i is due at i ms, and cannot be made before 5i ms.
	run := onCPU(t, func(c *results.DispatchConfig) { c.Iterations, c.Threads, c.Rate, c.SpinNs = 11, 1, 1000, 5e6 })
	if got := run.Totals.Timings.Latency.MaxNs; got < 40e6-run.Clocks[0].MaxErrorNs {
		t.Errorf("the longest latency is %d ns, and hides a delay of 40 ms", got)
	}
}

func TestPacedWorkersAreStaggeredByTheGraphsThatRun(t *testing.T) {
	for _, c := range []struct {
		iterations, cadence uint64
		want                float64
	}{{5000, 0, 1024e6}, {5000, 10, 10e6}, {9, 0, 5e6}} {
		d := dispatchRun{config: results.DispatchConfig{Iterations: c.iterations, SyncEvery: c.cadence, GraphSize: 1024, Threads: 2, Streams: 2, Rate: 1000}}
		if got := d.schedule(&worker{index: 1}, 0).OffsetNs; got != c.want {
			t.Errorf("%+v: worker 1 starts at %v ns", c, got)
		}
	}
}

func TestSlowPaceIsNotAStall(t *testing.T) {
	config := quick(func(c *results.DispatchConfig) { c.Iterations, c.Threads, c.Streams, c.Rate = 2, 1, 2, 0.8 })
	if _, err := Dispatch(t.Context(), Options{Backend: "cpu", StallTimeout: time.Second}, config); err != nil {
		t.Error(err)
	}
}

func TestRepeatsInterleaveAndARefusedPointLosesNoOther(t *testing.T) {
	plain := quick(func(c *results.DispatchConfig) { c.Iterations = 5 })
	overlapped := plain
	overlapped.Overlap = true
	result, err := Dispatch(t.Context(), Options{Backend: "cpu", Repeat: 2}, overlapped, plain)
	if exit.Of(err) != exit.Usage || !strings.Contains(setting.ForCommandLine(err), "--overlap") || result.Status != results.Failed {
		t.Fatalf("%v", err)
	}
	var got []results.Status
	for i, run := range result.Runs {
		got = append(got, run.Status)
		if run.Point != i%2 || run.Repeat != i/2 {
			t.Errorf("run %d is point %d, repeat %d", i, run.Point, run.Repeat)
		}
	}
	if !slices.Equal(got, []results.Status{results.Failed, results.OK, results.Failed, results.OK}) || result.Summaries[0].Repeats != 2 {
		t.Errorf("%v %+v", got, result.Summaries)
	}
}

func TestCancellingGivesAPartialResult(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	options := Options{Backend: "cpu", Repeat: 3, Progress: func(done float64) {
		if done > 0 {
			cancel()
		}
	}}
	result, err := Dispatch(ctx, options, quick(func(c *results.DispatchConfig) { c.Iterations = 1e12 }))
	if !errors.Is(err, context.Canceled) || result.Status != results.Interrupted || len(result.Runs) != 1 {
		t.Fatalf("%v, %+v", err, result)
	}
	if c := result.Runs[0].Totals.Counts; c.Executed == 0 || c.Executed > c.Dispatched || c.Lost+c.Doubled != 0 {
		t.Errorf("%+v", c)
	}
}

func TestSettingsThatNoFlagCanGiveAreRefusedToo(t *testing.T) {
	for field, change := range map[string]func(*results.DispatchConfig){
		"Rate":      func(c *results.DispatchConfig) { c.Rate = math.NaN() },
		"SpinNs":    func(c *results.DispatchConfig) { c.SpinNs = -1 },
		"Threads":   func(c *results.DispatchConfig) { c.Threads = -1 },
		"GraphSize": func(c *results.DispatchConfig) { c.Launch = "graph" },
	} {
		if result, err := Dispatch(t.Context(), Options{Backend: "cpu"}, quick(change)); result != nil || err == nil || !strings.HasPrefix(err.Error(), field) {
			t.Errorf("%s: %v", field, err)
		}
	}
}
