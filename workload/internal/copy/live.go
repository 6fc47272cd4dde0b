package copy

import (
	"slices"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
	"github.com/gpuspin/gpuspin/workload/internal/histogram"
)

// live is the region's Live. The bytes are checked only at the end.
func (c *copyRun) live(run *results.Run, timings *histogram.Set) {
	totals := new(results.Transfer)
	run.Totals.Transfer = totals
	for _, w := range c.workers {
		totals.Bytes += w.arrived() * w.layout.Size
	}
	if timings == nil {
		return
	}
	run.Copy, run.Workers = new(*run.Copy), nil
	run.Copy.Routes = slices.Clip(run.Copy.Routes)
	if c.cadence.timesEachCopy() {
		run.Copy.Timing = "device"
	}
	for _, w := range c.workers {
		var state workerState
		w.note(func(f *workerState) { state = *f })
		worker := c.describeWorker(w, state)
		run.Workers, run.Copy.Routes = append(run.Workers, worker), append(run.Copy.Routes, c.describeRoute(w, nil, worker.WallNs))
	}
	run.Totals.Figures = harness.TotalFigures(run.Workers)
	run.Totals.DispatchesPerSecond, totals.GigabytesPerSecond = nil, gigabytesPerSecond(totals.Bytes, run.Totals.WallNs)
}
