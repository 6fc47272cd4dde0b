package tracing

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"testing"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/receiver"
)

func TestMain(m *testing.M) {
	receiver.ClearEnvironment()
	os.Exit(m.Run())
}

const (
	epoch = int64(1_790_000_000_000_000_123)
	// A synthetic worker launches once a period, and each kernel lasts kernelNs.
	period   = 3001
	kernelNs = 800
)

// shape describes a made-up result. A field left zero counts as one.
type shape struct {
	points, repeats, ranks, workers, dispatches, cadence int
}

// synthetic makes a result and its records, with a file for each rank.
func synthetic(t testing.TB, s shape) *results.Result {
	t.Helper()
	for _, field := range []*int{&s.points, &s.repeats, &s.ranks, &s.workers, &s.dispatches, &s.cadence} {
		*field = cmp.Or(*field, 1)
	}
	result := &results.Result{
		Version: results.Version, Status: results.OK, Backend: new("cuda"), Gpuspin: "0.1.0", Command: "run",
		StartUnixNs: epoch, Host: results.Host{Name: "node0", PID: 100},
	}
	for rank := range s.ranks {
		first := len(result.Runs)
		now := epoch
		for i := range s.points * s.repeats {
			run := syntheticRun(s, now, rank)
			run.ID, run.Point, run.Repeat = fmt.Sprintf("rank%d-run%d", rank, i), i%s.points, i/s.points
			result.Runs, now = append(result.Runs, run), run.EndUnixNs
		}
		result.EndUnixNs = now
		runs := result.Runs[first:]
		path := writeRecords(t, syntheticBatches(s, runs))
		for i := range runs {
			runs[i].Records = &path
		}
	}
	return result
}

func syntheticRun(s shape, begin int64, rank int) results.Run {
	start := begin + 50_000
	end := start + int64(s.dispatches+1)*period
	config := results.DefaultDispatch()
	config.Iterations, config.Threads = uint64(s.dispatches), s.workers
	run := results.Run{
		Workload: results.Dispatch, Status: results.OK, Rank: rank, Config: config, Kernel: new("gpuspin_spin"),
		Host:        results.Host{Name: fmt.Sprint("node", rank), PID: 100 + rank},
		Devices:     []results.Device{{Index: 3, Backend: "cuda", Name: "Made-up GPU", PCIBusID: new("0000:01:00.0")}},
		BeginUnixNs: begin, StartUnixNs: &start, EndUnixNs: end + 50_000,
	}
	run.Totals.Executed, run.Totals.DispatchesPerSecond = uint64(s.dispatches*s.workers), new(1e9/period)
	run.Totals.Dispatched = run.Totals.Executed
	for i := range s.workers {
		worker := results.Worker{Index: i, Device: 3, OSThreadID: 200 + i, EndUnixNs: &end, Streams: []results.Stream{{Index: i}}}
		worker.Dispatched, worker.Executed = uint64(s.dispatches), uint64(s.dispatches)
		worker.Streams[0].Counts = worker.Counts
		worker.Timings.Kernel = &results.Distribution{Count: uint64(s.dispatches), MeanNs: kernelNs, P99Ns: kernelNs}
		run.Workers = append(run.Workers, worker)
	}
	return run
}

func syntheticBatches(s shape, runs []results.Run) iter.Seq[*results.Batch] {
	return func(yield func(*results.Batch) bool) {
		var b results.Batch
		for _, run := range runs {
			for first := 0; first < s.dispatches; first += s.cadence {
				for worker := range s.workers {
					b = results.Batch{Run: run.ID, Worker: worker, Index: uint64(first / s.cadence), Launches: b.Launches[:0], Kernels: b.Kernels[:0]}
					for i := first; i < min(first+s.cadence, s.dispatches); i++ {
						at := *run.StartUnixNs + int64(i)*period
						b.Launches = append(b.Launches, results.Launch{Stream: worker, Sequence: uint64(i), Dispatches: 1, BeginUnixNs: at, CallNs: 1000})
						b.Kernels = append(b.Kernels, results.Kernel{Stream: worker, Sequence: uint64(i), StartUnixNs: at + 1500, DurationNs: kernelNs})
						b.SyncedUnixNs = at + 2500
					}
					if !yield(&b) {
						return
					}
				}
			}
		}
	}
}

func writeRecords(t testing.TB, batches iter.Seq[*results.Batch]) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "records"))
	if err != nil {
		t.Fatal(err)
	}
	records := results.NewRecordsWriter(file)
	for batch := range batches {
		err = cmp.Or(err, records.Write(batch))
	}
	if err := errors.Join(err, records.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Name()
}
