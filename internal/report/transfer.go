package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

const unchecked = "unchecked"

// wrongData adds up the wrong bytes or elements, and counts unchecked runs.
func wrongData(points []metric.Point) (wrong uint64, checked, skipped int) {
	for run := range runsOf(points) {
		if run.Totals.Transfer == nil || run.Totals.Wrong == nil {
			skipped++
		} else {
			wrong, checked = wrong+*run.Totals.Wrong, checked+1
		}
	}
	return wrong, checked, skipped
}

// dataHeadline counts wrong data in the given unit.
func dataHeadline(unit string) func([]metric.Point) headline {
	return func(points []metric.Point) headline {
		wrong, checked, skipped := wrongData(points)
		h := headline{"data check", quantity.Count(wrong), "wrong " + unit}
		switch {
		case checked == 0:
			h.figure, h.rest = "not checked", ""
		case skipped > 0:
			h.rest += ", and " + quantity.Plural(skipped, "run") + " not checked"
		}
		return h
	}
}

func wrongCell(point metric.Point) string {
	if wrong, _, skipped := wrongData([]metric.Point{point}); wrong > 0 || skipped == 0 {
		return quantity.Count(wrong)
	}
	return unchecked
}

func (d *document) addCollective(points []metric.Point) {
	columns := slices.Concat(numbers("time", "algbw", "busbw", "in-place time", "algbw", "busbw"),
		[]column{{name: "spread", spare: true}, {name: "wrong"}, {name: "actual bytes", spare: true}, {name: "rows"}})
	notes := []string{"Bandwidths are in GB/s, out of place and then in place."}
	if detail := points[0].Trials[0][0].Collective; detail != nil {
		notes[0] += fmt.Sprintf(" %s, with %s.", quantity.Plural(detail.Ranks, "rank"), cmp.Or(orEmpty(detail.Library), "no library"))
	}
	d.sections = append(d.sections, section{heading: "Operations",
		notes: append(notes, repeatNotes(points)...),
		table: pointTable(points, columns, func(point metric.Point) []string {
			return slices.Concat(
				collectiveCells(point, unknown, func(c *results.CollectiveDetail) *results.CollectiveTiming { return c.OutOfPlace }),
				collectiveCells(point, absent, func(c *results.CollectiveDetail) *results.CollectiveTiming { return c.InPlace }),
				[]string{rateCells(point)[1], wrongCell(point)}, roundedCells(point))
		})})
}

// roundedCells give the size that ran if it is not the one asked for, and the
// rows of a dynamic transfer.
func roundedCells(point metric.Point) []string {
	cells := []string{absent, absent}
	config, _ := point.Config.(results.CollectiveConfig)
	for _, run := range point.Trials[0] {
		if detail := run.Collective; detail != nil {
			if detail.SizeBytes != config.SizeBytes {
				cells[0] = quantity.Count(detail.SizeBytes)
			}
			if detail.Rows != nil {
				cells[1] = quantity.Count(*detail.Rows)
			}
		}
	}
	return cells
}

func collectiveCells(point metric.Point, without string, pick func(*results.CollectiveDetail) *results.CollectiveTiming) []string {
	var times, algorithm, bus []float64
	for _, trial := range point.Trials {
		if detail := slowest(trial).Collective; detail != nil && pick(detail) != nil {
			timing := pick(detail)
			times = append(times, timing.TimeNs)
			algorithm = append(algorithm, timing.AlgorithmGigabytesPerSecond)
			bus = append(bus, timing.BusGigabytesPerSecond)
		}
	}
	if times == nil {
		return []string{without, without, without}
	}
	return []string{duration(metric.SpreadOf(times).Median), bandwidth(metric.SpreadOf(algorithm).Median), bandwidth(metric.SpreadOf(bus).Median)}
}

// bandwidth prints GB/s without the unit.
func bandwidth(rate float64) string {
	if math.IsNaN(rate) {
		return unknown
	}
	text := metric.Rate.Format(results.Copy, rate)
	return text[:len(text)-len(" GB/s")]
}
