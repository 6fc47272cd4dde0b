package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// addCharts chooses the charts for the points of one workload.
func (d *document) addCharts(points []metric.Point) {
	shown, label := points[0], ""
	if len(points) == 1 {
		d.addChart(shareChart(shown))
	} else {
		d.addChart(sweepChart(points, metric.Rate, "Rate"))
		for _, c := range views[shown.Workload].sweepCharts {
			d.addChart(sweepChart(points, metricsNamed(c.metric)[0], c.title))
		}
		best := max(metric.Best(points), 0)
		shown, label = points[best], metric.Labels(points)[best]
	}
	run, where := slowest(shown.Typical()), strings.Trim(which(shown, label), " ()")
	d.addChart(percentileChart(run, where))
	d.addChart(timeChart(run, where))
	d.addHealthCharts(run, where)
}

func (d *document) addChart(c chart) {
	c.lines = slices.DeleteFunc(c.lines, func(l line) bool { return len(l.marks) == 0 })
	if len(c.lines) > 0 || len(c.bars) > 0 {
		d.charts = append(d.charts, c)
	}
}

func formatOf(m metric.Metric, workload results.Workload) func(float64) string {
	return func(value float64) string { return m.Format(workload, value) }
}

// shareChart splits a lone point's rate by rank, or else by repeat or worker.
func shareChart(point metric.Point) chart {
	c, trial := chart{format: formatOf(metric.Rate, point.Workload)}, point.Typical()
	switch {
	case len(trial) > 1:
		c.title = "Rate by rank"
		for _, r := range ranksOf([]metric.Point{point}) {
			c.addBar(fmt.Sprintf("rank %d on %s", r.run.Rank, r.run.Host.Name), metric.SpreadOf(r.rates).Median)
		}
	case len(point.Trials) > 1:
		c.title = "Rate by repeat"
		for _, t := range point.Trials {
			if rate, _ := metric.Rate.Worst(t); t.Status() == results.OK {
				c.addBar(fmt.Sprint("repeat ", t[0].Repeat), rate.Value)
			}
		}
	case metric.TraitsOf(point.Workload).CountsDispatches:
		c.title = "Rate by worker"
		for _, reading := range metricsNamed("worker.rate")[0].Readings(trial) {
			c.addBar(reading.Where, reading.Value)
		}
	default:
		c.title = "Rate"
		c.addBar(metric.Join(metric.Notable(point.Config)), point.Median(metric.Rate))
	}
	if len(c.bars) > mostRows {
		c.sortBars()
	}
	return c
}

// magnitude reads back a setting that is a number. Only the order matters.
func magnitude(text string) (float64, bool) {
	if n, err := quantity.ParseNumber(text); err == nil {
		if size, err := quantity.ParseSize(text); err == nil {
			return float64(size), true
		}
		return n, true
	}
	ns, err := quantity.ParseDuration(text)
	return float64(ns), err == nil
}

// sweptSetting picks the numeric setting with the most values, and returns its
// position and those values in order. The position is -1 if none varies.
func sweptSetting(varying [][]metric.Setting) (axis int, values []string) {
	axis = -1
	for field := range varying[0] {
		var texts []string
		for _, settings := range varying {
			texts = append(texts, settings[field].Text)
		}
		texts = unique(texts)
		if len(texts) > len(values) && !slices.ContainsFunc(texts, func(text string) bool { _, ok := magnitude(text); return !ok }) {
			axis, values = field, texts
		}
	}
	slices.SortStableFunc(values, func(a, b string) int {
		x, _ := magnitude(a)
		y, _ := magnitude(b)
		return cmp.Compare(x, y)
	})
	return axis, values
}

// lineNames names each point's line by the settings that do not follow from
// the swept one, as a copy's count follows from its size.
func lineNames(varying [][]metric.Setting, axis int) []string {
	named := make([][]metric.Setting, len(varying))
	for field := range varying[0] {
		at := map[string]string{}
		for _, settings := range varying {
			at[settings[axis].Text] = settings[field].Text
		}
		if slices.ContainsFunc(varying, func(s []metric.Setting) bool { return at[s[axis].Text] != s[field].Text }) {
			for i := range varying {
				named[i] = append(named[i], varying[i][field])
			}
		}
	}
	names := make([]string, len(named))
	for i := range named {
		names[i] = metric.Join(metric.Distinct(named[i]))
	}
	return names
}

// sweepChart draws a metric against the swept setting, with a line for each
// choice of the others. Where that would be a tangle, it ranks the points.
func sweepChart(points []metric.Point, m metric.Metric, title string) chart {
	c := chart{format: formatOf(m, points[0].Workload)}
	_, varying := metric.Contrast(metric.Configs(points))
	if axis, values := sweptSetting(varying); axis >= 0 {
		names := lineNames(varying, axis)
		if distinct := unique(names); len(distinct) <= len(palette) && len(distinct) < len(points) {
			c.title, c.categories, c.log = title+" against "+varying[0][axis].Name, values, m.Kind == metric.Duration
			for _, name := range distinct {
				c.lines = append(c.lines, line{name: name})
			}
			for i, point := range points {
				spread, l := metric.SpreadOf(point.Values(m)), &c.lines[slices.Index(distinct, names[i])]
				if spread.Median > 0 {
					x := float64(slices.Index(values, varying[i][axis].Text))
					l.marks = append(l.marks, mark{x, spread.Median, spread.Median - spread.Min, spread.Max - spread.Median})
				}
				if spread.N > 1 {
					c.caption = "Medians, with whiskers from the lowest repeat to the highest."
				}
			}
			return c
		}
	}
	c.title = title + " by point"
	for i, label := range metric.Labels(points) {
		c.addBar(label, points[i].Median(m))
	}
	if len(c.bars) > mostRows {
		slices.SortStableFunc(c.bars, func(a, b bar) int { return m.Better * cmp.Compare(b.value, a.value) })
		c.bars, c.caption = c.bars[:mostRows], fmt.Sprintf("The best %d of %d.", mostRows, len(c.bars))
	}
	return c
}

func percentileChart(run *results.Run, where string) chart {
	c := chart{title: "Latency percentiles", caption: where, format: duration, log: true, categories: []string{"min", "p50", "p90", "p99", "p99.9", "max"}}
	for _, timing := range metric.Timings {
		l, values := line{name: timing.Name}, metric.Describe(timing.Of(&run.Totals.Timings))
		for x, statistic := range c.categories {
			// An empty kernel can read as 0, which a log axis has no place for.
			if ns := values[slices.Index(metric.Statistics, statistic)]; ns > 0 {
				l.marks = append(l.marks, mark{x: float64(x), y: ns})
			}
		}
		c.lines = append(c.lines, l)
	}
	return c
}

func timeChart(run *results.Run, where string) chart {
	c := chart{title: "Rate over time", caption: where, format: formatOf(metric.Rate, results.Dispatch), formatX: duration}
	series := run.Series
	if series == nil || series.IntervalNs <= 0 || len(series.Executed) < 3 {
		return c
	}
	interval, curve := float64(series.IntervalNs), line{}
	// The last interval is partial, and would look like a collapse.
	for i, executed := range series.Executed[:len(series.Executed)-1] {
		curve.marks = append(curve.marks, mark{x: (float64(i) + 0.5) * interval, y: float64(executed) / interval * 1e9})
	}
	c.lines = []line{curve}
	c.caption = strings.TrimPrefix(where+"; ledger records collected in each "+duration(interval), "; ")
	return c
}

func (c *chart) addBar(label string, value float64) {
	if value >= 0 && !math.IsInf(value, 0) {
		c.bars = append(c.bars, bar{label: label, value: value})
	}
}

// sortBars makes many bars into a dense list from the slowest, each still with its label.
func (c *chart) sortBars() {
	const most = 256
	slices.SortStableFunc(c.bars, func(a, b bar) int { return cmp.Compare(a.value, b.value) })
	c.dense, c.caption = true, fmt.Sprintf("All %d, from the slowest to the fastest.", len(c.bars))
	if len(c.bars) > most {
		c.bars, c.caption = c.bars[:most], fmt.Sprintf("The slowest %d of %d.", most, len(c.bars))
	}
}
