package dispatch

import (
	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
	"github.com/gpuspin/gpuspin/workload/internal/histogram"
)

// live is the region's Live. It holds a collector up for one worker at a time.
func (d *dispatchRun) live(run *results.Run, timings *histogram.Set) {
	if timings == nil {
		run.Totals.Executed = d.series.Total()
		return
	}
	var all measures
	run.Workers = make([]results.Worker, len(d.workers))
	for _, c := range d.collectors {
		for _, a := range c.stats {
			c.mu.Lock()
			run.Workers[a.worker.index] = d.describeWorker(a, hip.Now())
			all.merge(&a.measures)
			c.mu.Unlock()
		}
	}
	*timings = all.Set
	run.Totals.Figures = harness.TotalFigures(run.Workers)
	run.Totals.Timings, run.Series = all.Timings(), d.series.Result()
}
