package dispatch

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
)

// A batch that the sampler asks for late is made from records that were kept for it.
func TestASampleHasWholeBatchesAndCountsTheRest(t *testing.T) {
	const workers, each, cadence, budget = 2, 20_000, 100, 5000
	path := filepath.Join(t.TempDir(), "spool")
	options := harness.Options{Backend: "cpu", MPI: "off", Records: path, Live: live.Options{Spool: path, Budget: budget}}
	config := quick(func(c *results.DispatchConfig) {
		c.Threads, c.Iterations, c.Launch, c.GraphSize, c.SyncEvery = workers, each, "graph", cadence/2, cadence
	})
	if _, err := harness.Measure(t.Context(), options, results.Dispatch, Engine{}, []results.DispatchConfig{config}); err != nil {
		t.Fatal(err)
	}
	var spans, kernels uint64
	var last [workers]uint64
	// The error says that the file is a sample.
	_ = results.ScanRecords(path, 0, func(batch *results.Batch, data []byte, _ int64) bool {
		var note live.Note
		if batch == nil && json.Unmarshal(data, &note) == nil {
			kernels += note.Omitted.Items
			return true
		}
		for i, kernel := range batch.Kernels {
			if kernel.Sequence != batch.Index*cadence+uint64(i) || kernel.Stream != batch.Worker || kernel.StartUnixNs < batch.Launches[0].BeginUnixNs-1e9 {
				t.Fatalf("batch %d of worker %d has the kernel %+v at %d", batch.Index, batch.Worker, kernel, i)
			}
		}
		spans, kernels, last[batch.Worker] = spans+1+uint64(len(batch.Kernels)), kernels+uint64(len(batch.Kernels)), batch.Index
		return true
	})
	if spans > budget || spans < budget/5 || kernels != workers*each || last != [workers]uint64{each/cadence - 1, each/cadence - 1} {
		t.Errorf("%d spans account for %d kernels, and end with the batches %v", spans, kernels, last)
	}
}
