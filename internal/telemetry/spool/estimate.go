package spool

import (
	"cmp"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/results"
)

// CheckRoom returns a warning if dir's disk has less than need bytes free.
func CheckRoom(dir string, need float64) string {
	var system unix.Statfs_t
	if unix.Statfs(dir, &system) != nil || system.Blocks == 0 {
		return ""
	}
	free := float64(system.Bavail) * float64(system.Bsize)
	if need <= free {
		return ""
	}
	return fmt.Sprintf("the trace's records may take %.0f MB, and %s has %.0f MB free: set TMPDIR or --records to a larger disk, or choose --trace-detail run",
		need/1e6, dir, free/1e6)
}

// LargestSample is about the most bytes that the records of a default trace take.
const LargestSample = 32 * live.SpanBudget

// Estimate predicts the bytes of a command's records.
func Estimate(points []results.Config, deviceCount, repeat int) (total float64) {
	const batchBytes, launchBytes, kernelBytes, copyBytes = 42, 8, 9, 20
	devices := float64(max(deviceCount, 1))
	for _, point := range points {
		switch config := point.(type) {
		case results.DispatchConfig:
			perLaunch := 1.0
			if batched(config) {
				perLaunch = float64(max(config.GraphSize, 1))
			}
			perBatch := float64(min(cmp.Or(config.SyncEvery, live.BatchSize), live.BatchSize))
			workers := cmp.Or(float64(config.ThreadsPerDevice)*devices, float64(config.Threads))
			total += likelyDispatches(config, workers) * (kernelBytes + launchBytes/perLaunch + batchBytes/perBatch)
		case results.CopyConfig:
			total += float64(config.Iterations) * float64(config.Streams) * devices * copyBytes
		}
	}
	return total * float64(max(repeat, 1))
}

func batched(config results.DispatchConfig) bool {
	return config.Launch == "graph" || config.Launch == "queue"
}

// likelyDispatches has to guess the rate of a run that is set by its duration.
// The guesses are round figures for one worker on a fast GPU.
func likelyDispatches(config results.DispatchConfig, workers float64) float64 {
	if config.DurationNs == 0 {
		return float64(config.Iterations) * workers
	}
	rate := 300e3
	switch {
	case batched(config):
		rate = 1e6 * float64(config.Streams)
	case config.SyncEvery == 1:
		rate = 100e3
	}
	// A cycle is taken as half a nanosecond.
	if spinNs := cmp.Or(float64(config.SpinNs), float64(config.SpinCycles)/2); spinNs > 0 {
		rate = min(rate, float64(config.Streams)*1e9/spinNs)
	}
	rate *= workers
	if config.Rate > 0 {
		rate = min(rate, config.Rate)
	}
	return rate * float64(config.DurationNs) / 1e9
}
