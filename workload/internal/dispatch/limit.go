package dispatch

import (
	"fmt"

	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/results"
)

// findLimit says what held a finished run's rate down, from where its workers
// and streams spent their time. It returns nil where the records cannot tell.
func findLimit(run *results.Run, all *measures) *results.Limit {
	config := run.Config.(results.DispatchConfig)
	var workerNs float64
	for i := range run.Workers {
		if wall := run.Workers[i].WallNs; wall != nil {
			workerNs += float64(*wall)
		}
	}
	rate := run.Totals.DispatchesPerSecond
	if rate == nil || run.Totals.Timings.Kernel == nil {
		return nil
	}
	occupied := min(float64(all.occupiedNs)/workerNs/float64(config.Streams), 1)
	launching, syncing, held := all.Launch.Total()/workerNs, all.Sync.Total()/workerNs, float64(run.Totals.HeldNs)/workerNs
	limit := func(by, format string, share float64) *results.Limit {
		return &results.Limit{By: by, Reason: fmt.Sprintf(format, 100*share)}
	}
	device := "gpu"
	if backend.Named(run.Devices[0].Backend).IsCPU() {
		device = "device"
	}
	// A launch call also blocks when the device is behind, so that comes first.
	switch {
	case config.Rate != 0 && *rate > 1.05*config.Rate:
		return limit("pace", "too few launches to average out, so over --rate; streams had work for %.0f%% of the time", occupied)
	case config.Rate != 0 && *rate >= 0.95*config.Rate:
		return limit("pace", "the run kept to --rate, and streams had work for %.0f%% of the time", occupied)
	case occupied >= 0.6:
		return limit(device, "the device had work running or queued for %.0f%% of the streams' time", occupied)
	case max(held, launching, syncing) < 0.25:
		return limit("host", "workers spent %.0f%% of their time outside launch calls and waits: in markers or events, or without a CPU", 1-held-launching-syncing)
	case held > max(launching, syncing):
		return limit("collector", "workers waited for the ledger to be read for %.0f%% of their time", held)
	case syncing > launching:
		return limit("sync", "workers waited on sync round trips for %.0f%% of their time", syncing)
	}
	return limit("launch", "workers were in the host's launch call for %.0f%% of their time", launching)
}
