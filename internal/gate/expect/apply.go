package expect

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// Apply records each gate's outcome in the result, and fails the result if one
// did not hold. A gate with nothing to judge because the runs went wrong is not
// passed, but adds no error: the exit code should name what went wrong first.
func Apply(result *results.Result, gates []Gate) error {
	points := metric.Points(result)
	labels := metric.Labels(points)
	var failures []error
	for _, gate := range gates {
		outcome, broken := gate.judge(points, labels)
		result.Gates = append(result.Gates, outcome)
		if broken || !outcome.Passed && result.Status == results.OK {
			failures = append(failures, fmt.Errorf("expected %s, saw %s", gate.text, outcome.Detail))
		}
	}
	err := errors.Join(failures...)
	if err != nil {
		result.Status = result.Status.Worse(results.Failed)
		if result.Error == nil {
			result.Error = new(err.Error())
		} else {
			result.Error = new(*result.Error + "\n" + err.Error())
		}
	}
	return exit.Check.Wrap(err)
}

// An observation is a gate's figure at one point and place.
type observation struct {
	metric.Reading
	workload results.Workload
	point    string
	repeats  int
}

// judge also reports whether a run that ended ok broke the gate.
func (g Gate) judge(points []metric.Point, labels []string) (outcome results.Gate, broken bool) {
	var all []observation
	unfinished := 0
	for i, point := range points {
		seen := g.observe(point)
		if seen == nil {
			unfinished++
		}
		for _, o := range seen {
			if len(points) > 1 {
				o.point = labels[i]
			}
			all = append(all, o)
		}
	}
	return g.conclude(all, unfinished, len(points))
}

// conclude judges what was seen at so many points, of which some had no run that ended ok.
func (g Gate) conclude(all []observation, unfinished, points int) (outcome results.Gate, broken bool) {
	slices.SortStableFunc(all, func(a, b observation) int { return cmp.Compare(g.margin(a.Value), g.margin(b.Value)) })
	failing := slices.DeleteFunc(slices.Clone(all), func(o observation) bool { return o.Known() && g.holds(o.Value) })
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
		outcome.Detail = fmt.Sprintf("no run that ended ok at %d of %d points", unfinished, points)
	case len(all) > 1 && all[0].Value == all[len(all)-1].Value:
		outcome.Passed, outcome.Detail = true, g.metric.Format(all[0].workload, all[0].Value)+" throughout"
	default:
		outcome.Passed, outcome.Detail = true, g.describe(all[0])
		if len(all) > 1 {
			outcome.Detail += fmt.Sprintf(", the closest of %d", len(all))
		}
	}
	return outcome, len(failing) > 0
}

func (g Gate) observe(point metric.Point) []observation {
	var places []string
	values := map[string][]float64{}
	for _, trial := range point.Trials {
		if trial.Status() != results.OK {
			continue
		}
		for _, reading := range g.metric.Readings(trial) {
			if values[reading.Where] == nil {
				places = append(places, reading.Where)
			}
			values[reading.Where] = append(values[reading.Where], reading.Value)
		}
	}
	var seen []observation
	for _, place := range places {
		o := observation{Reading: metric.Reading{Where: place}, workload: point.Workload}
		switch repeats := values[place]; {
		case slices.ContainsFunc(repeats, math.IsNaN):
			o.Value = math.NaN()
		case g.metric.Kind == metric.Count:
			// A count has no noise, so every repeat must meet it.
			o.Value = repeats[max(slices.IndexFunc(repeats, func(v float64) bool { return !g.holds(v) }), 0)]
		default:
			o.Value, o.repeats = metric.SpreadOf(repeats).Median, len(repeats)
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
	case o.Value != g.limit && text == g.metric.Format(o.workload, g.limit):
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
	return text
}
