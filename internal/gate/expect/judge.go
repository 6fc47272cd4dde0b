package expect

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// An observation is a gate's figure at one point and place.
type observation struct {
	metric.Reading
	workload results.Workload
	point    string
	repeats  int
	// scale is what the gate's limit is multiplied by: 1, or the group's median.
	// Where the gate cannot be judged it is NaN, and why says so.
	scale float64
	why   string
}

func (g Gate) holdsFor(o observation) bool {
	return o.Known() && !math.IsNaN(o.scale) && g.holds(o.Value, o.scale)
}

// judge holds points to an absolute limit.
func (g Gate) judge(points []metric.Point) outcome {
	seen := make([][]observation, len(points))
	for i, point := range points {
		seen[i] = g.observe(point, 1)
	}
	return g.conclude(seen, func() []string { return metric.Labels(points) })
}

// conclude takes the observations of each point.
func (g Gate) conclude(byPoint [][]observation, labels func() []string) outcome {
	var all []observation
	names, unfinished := make([]string, len(byPoint)), 0
	if len(byPoint) > 1 {
		names = labels()
	}
	for i, seen := range byPoint {
		if seen == nil {
			unfinished++
		}
		for _, o := range seen {
			o.point = names[i]
			all = append(all, o)
		}
	}
	slices.SortStableFunc(all, func(a, b observation) int { return cmp.Compare(g.margin(a.Value/a.scale), g.margin(b.Value/b.scale)) })
	failing := slices.DeleteFunc(slices.Clone(all), g.holdsFor)
	outcome := outcome{broken: len(failing) > 0}
	outcome.Expression = g.text
	switch {
	case len(failing) > 0:
		const most = 4
		var details []string
		for _, o := range failing[:min(len(failing), most)] {
			details = append(details, g.describe(o))
		}
		if len(failing) > most {
			details = append(details, fmt.Sprintf("and %d more of %d", len(failing)-most, len(all)))
		}
		outcome.Detail = strings.Join(details, "; ")
	case len(all) == 0:
		outcome.Detail = "no run that ended ok"
	case unfinished > 0:
		outcome.Detail = fmt.Sprintf("no run that ended ok at %d of %d points", unfinished, len(byPoint))
	case len(all) > 1 && !g.relative && all[0].Value == all[len(all)-1].Value:
		outcome.Passed, outcome.Detail = true, g.metric.Format(all[0].workload, all[0].Value)+" throughout"
	default:
		outcome.Passed, outcome.Detail = true, g.describe(all[0])
		if len(all) > 1 {
			outcome.Detail += fmt.Sprintf(", the closest of %d", len(all))
		}
	}
	return outcome
}

func (g Gate) observe(point metric.Point, scale float64) []observation {
	var seen []observation
	for _, place := range point.Places(g.metric) {
		o := observation{Reading: metric.Reading{Value: place.Median(), Where: place.Where}, workload: point.Workload, scale: scale}
		if g.metric.Kind == metric.Count && o.Known() {
			// A count has no noise, so every repeat must meet it.
			o.Value = place.Values[max(slices.IndexFunc(place.Values, func(v float64) bool { return !g.holds(v, scale) }), 0)]
		} else if o.Known() {
			o.repeats = len(place.Values)
		}
		seen = append(seen, o)
	}
	return seen
}

func (g Gate) describe(o observation) string {
	text := g.metric.Format(o.workload, o.Value)
	switch {
	case !o.Known():
		text = "no value"
	case !g.relative && o.Value != g.limit && text == g.metric.Format(o.workload, g.limit):
		// Rounding would hide which side of the limit it is on.
		text = strconv.FormatFloat(o.Value, 'f', -1, 64) + " " + g.metric.Unit(o.workload)
	}
	if o.Where != "" {
		text += " on " + o.Where
	}
	if o.point != "" {
		text += " at " + o.point
	}
	if o.repeats > 1 {
		text += fmt.Sprintf(" (median of %d)", o.repeats)
	}
	switch {
	case o.why != "":
		text += ", " + o.why
	case g.relative && o.Known() && o.scale != 0:
		text += fmt.Sprintf(", %.1f%% of the median %s", 100*o.Value/o.scale, g.metric.Format(o.workload, o.scale))
	}
	return text
}
