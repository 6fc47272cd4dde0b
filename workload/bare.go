package workload

import (
	"context"
	"time"

	"github.com/gpuspin/gpuspin/workload/internal/dispatch"
)

// BareConfig is the settings of [DispatchBare].
type BareConfig struct {
	// Backend is as in Options.
	Backend    string
	Iterations uint64
	Threads    int
	SpinCycles uint32
	// SyncEvery of 0 or 1 brackets each launch with events.
	SyncEvery uint64
	// Found, if set, is called with the number of devices, before any work.
	Found func(devices int)
	// Finished, if set, is called by each thread at its end, with its summed
	// event time, or its wall time if it used no events.
	Finished func(thread int, dispatched uint64, took time.Duration)
}

// DispatchBare is Dispatch as ROCm's reproducible-dispatch-count does it: the
// kernel signs no ledger, threads start on their own, and nothing is watched.
// It ends by resetting the devices, which the process cannot use afterwards.
func DispatchBare(ctx context.Context, config BareConfig) error {
	return dispatch.Bare(config).Run(ctx)
}
