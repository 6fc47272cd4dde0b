package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/gpuspin/gpuspin/internal/gate/metric"
)

// addSweep shows several points of one workload, a row each.
func (d *document) addSweep(points []metric.Point, apart bool) {
	shared, _ := metric.Contrast(metric.Configs(points))
	best, labels := metric.Best(points), metric.Labels(points)
	if best >= 0 {
		h := rateHeadline("best rate", points[best], apart)
		h.rest += " at " + labels[best]
		d.headlines = append(d.headlines, h)
		d.addLimit("limited by", slowest(points[best].Typical()))
	}
	d.headlines = append(d.headlines, checkHeadline(points))
	about := section{facts: conditionFacts(points)}
	if len(shared) > 0 {
		about.facts = slices.Insert(about.facts, 0, fact{"settings", metric.Join(shared)})
	}
	d.sections = append(d.sections, about)
	views[points[0].Workload].addSections(d, points)
}

// addDispatch shows a lone point in full. A sweep gets a row for each point,
// and on the HTML page its best point in full.
func (d *document) addDispatch(points []metric.Point) {
	if len(points) == 1 {
		d.sections = append(d.sections, dispatchSections(slowest(points[0].Typical()), which(points[0], ""))...)
		return
	}
	d.sections = append(d.sections, dispatchPoints(points))
	if best := metric.Best(points); best >= 0 {
		for _, s := range dispatchSections(slowest(points[best].Typical()), which(points[best], metric.Labels(points)[best])) {
			s.pageOnly = true
			d.sections = append(d.sections, s)
		}
	}
}

// pointTable has a row for each point: the settings that vary, the given
// figures, and the status if any point went wrong.
func pointTable(points []metric.Point, columns []column, figures func(metric.Point) []string) *table {
	_, varying := metric.Contrast(metric.Configs(points))
	t, apart := &table{}, len(varying[0]) <= metric.FewSettings
	if apart {
		for _, setting := range varying[0] {
			name := setting.Name
			if name == "rate" {
				name = "paced at"
			}
			t.columns = append(t.columns, column{name: name})
		}
	} else {
		t.columns = []column{{name: "settings", words: true}}
	}
	t.columns = slices.Concat(t.columns, columns, []column{{name: "status", words: true}})
	for i, point := range points {
		var cells []string
		if apart {
			for _, setting := range varying[i] {
				cells = append(cells, setting.Text)
			}
		} else {
			cells = []string{metric.Join(metric.Distinct(varying[i]))}
		}
		t.add(alarm(point.Status()), slices.Concat(cells, figures(point), []string{trouble(point.Status())})...)
	}
	return t.compact()
}

var rateColumns = []column{{name: "rate"}, {name: "spread"}}

func rateCells(point metric.Point) []string {
	spread := metric.SpreadOf(point.Values(metric.Rate))
	return []string{metric.Rate.Format(point.Workload, spread.Median), percent(spread.Variation)}
}

func repeatNotes(points []metric.Point) []string {
	fewest, most := math.MaxInt, 0
	for _, point := range points {
		fewest, most = min(fewest, len(point.Trials)), max(most, len(point.Trials))
	}
	count := fmt.Sprint(most)
	switch {
	case most == 1:
		return nil
	case fewest < most:
		count = fmt.Sprint(fewest, " to ", most)
	}
	return []string{"Each figure is the median of " + count + " repeats. Spread is the standard deviation over the mean."}
}

func dispatchPoints(points []metric.Point) section {
	timings := metricsNamed("launch.p50", "latency.p50", "latency.p99", "round_trip.p50")
	columns := slices.Concat(rateColumns, []column{{name: "limited by", words: true}})
	for _, m := range timings {
		columns = append(columns, column{name: m.Name, spare: true})
	}
	return section{heading: "Points", notes: repeatNotes(points), table: pointTable(points, columns, func(point metric.Point) []string {
		cells := append(rateCells(point), limitOf(slowest(point.Typical())))
		for _, m := range timings {
			cells = append(cells, optionalDuration(point.Median(m)))
		}
		return cells
	})}
}

func metricsNamed(names ...string) []metric.Metric {
	return slices.DeleteFunc(slices.Clone(metric.All()), func(m metric.Metric) bool { return !slices.Contains(names, m.Name) })
}
