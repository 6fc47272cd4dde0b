package report

import (
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// A view is the part of a report that depends on the workload.
type view struct {
	// addSections adds the tables for one point, or for the points of a sweep.
	addSections func(*document, []metric.Point)
	// check says whether the work was all done, and done right.
	check func([]metric.Point) headline
	// addFigures adds a run's own columns to its CSV record.
	addFigures func(*record, *results.Run)
	// sweepCharts follow the chart of a sweep's rate.
	sweepCharts []metricChart
}

type metricChart struct{ metric, title string }

// views has a row for each workload.
var views = map[results.Workload]view{
	results.Dispatch: {addSections: (*document).addDispatch, check: ledgerHeadline, addFigures: (*record).ledger},
	results.Copy:     {addSections: (*document).addCopy, check: dataHeadline("bytes"), addFigures: (*record).transfer},
	results.Stress:   {addSections: (*document).addStress, check: ledgerHeadline, addFigures: (*record).ledger},
	results.Collective: {
		addSections: (*document).addCollective, check: dataHeadline("elements"), addFigures: (*record).transfer,
		sweepCharts: []metricChart{{"time", "Time per operation"}},
	},
}

func checkHeadline(points []metric.Point) headline { return views[points[0].Workload].check(points) }
