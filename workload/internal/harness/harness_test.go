package harness

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// waitingEngine waits in Prepare, as a collective does while it connects.
type waitingEngine struct{ batches int }

func (waitingEngine) Check(c results.CopyConfig) (results.CopyConfig, error) { return c, nil }
func (waitingEngine) Close(*Harness) error                                   { return nil }

func (waitingEngine) Prepare(h *Harness, configs []results.CopyConfig) ([]results.CopyConfig, error) {
	group, watched := h.NewGroup(), make(chan struct{})
	group.Start("connecting", func(*watchdog.Task) error { <-watched; return nil })
	release := sync.OnceFunc(func() { close(watched) })
	return configs, h.Await(group, func() float64 { release(); return 0 })
}

func (e waitingEngine) Run(h *Harness, _ results.CopyConfig, run *results.Run) error {
	for i := range e.batches {
		h.Records().Put(&results.Batch{Run: run.ID, Index: uint64(i), Kernels: make([]results.Kernel, 1000)})
	}
	return nil
}

func measure(ctx context.Context, options Options, batches int) (*results.Result, error) {
	options.Backend = "cpu"
	return Measure(ctx, options, results.Copy, waitingEngine{batches}, make([]results.CopyConfig, 2))
}

func TestProgressIsAlwaysAShare(t *testing.T) {
	var shares []float64
	if _, err := measure(t.Context(), Options{Progress: func(done float64) { shares = append(shares, done) }}, 0); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(shares, []float64{0.5, 1}) {
		t.Errorf("progress was %v", shares)
	}
}

func TestEveryBatchReachesTheFileInOrder(t *testing.T) {
	const batches = 500 // several times what the queue holds
	result, err := measure(t.Context(), Options{Records: filepath.Join(t.TempDir(), "records")}, batches)
	if err != nil {
		t.Fatal(err)
	}
	var seen uint64
	for batch, err := range result.Batches() {
		if err != nil || batch.Index != seen%batches || len(batch.Kernels) != 1000 {
			t.Fatalf("batch %d: %v", seen, err)
		}
		seen++
	}
	if seen != 2*batches {
		t.Errorf("the file has %d batches", seen)
	}
}

func TestRecordsThatBlockEndTheMeasurement(t *testing.T) {
	for _, c := range []struct {
		name           string
		reader, cancel bool
		batches        int
	}{
		{name: "no reader"},
		{name: "in the run", reader: true, batches: 500},
		{name: "at the close", reader: true, batches: 12},
		{name: "after a signal", reader: true, cancel: true, batches: 500},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			options := Options{Records: filepath.Join(t.TempDir(), "pipe"), StallTimeout: time.Second}
			if err := syscall.Mkfifo(options.Records, 0o600); err != nil {
				t.Fatal(err)
			}
			if c.reader {
				reader, err := os.OpenFile(options.Records, os.O_RDONLY|syscall.O_NONBLOCK, 0)
				if err != nil {
					t.Fatal(err)
				}
				defer reader.Close()
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if c.cancel {
				options.StallTimeout = time.Hour
				time.AfterFunc(time.Second, cancel)
			}
			result, err := measure(ctx, options, c.batches)
			if exit.Of(err) != exit.Stall || !strings.Contains(err.Error(), "the records stalled") || result.Status == results.OK || result.Records != nil {
				t.Errorf("%v, with the result %+v", err, result)
			}
		})
	}
}
