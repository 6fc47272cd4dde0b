package compare

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"golang.org/x/perf/benchmath"

	"github.com/gpuspin/gpuspin/internal/gate/fleet"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
)

// Options say what counts as a regression.
type Options struct {
	Metrics          []metric.Metric
	ThresholdPercent float64
	// AllowDifferent holds any of backend, gpu, cpu, quota and all.
	AllowDifferent []string
	// Strict makes every undecided verdict an error.
	Strict bool
}

// Compare judges next against base. Its only error is for unlike machines.
func Compare(baseInput, nextInput Input, options Options) (*Comparison, error) {
	base, next := newSide(baseInput, options), newSide(nextInput, options)
	paired := sameHosts(base, next)
	if err := options.refuseUnlike(base, next, paired); err != nil {
		return nil, err
	}
	c := begin(describe(base.Path, len(base.Files), base.traits), describe(next.Path, len(next.Files), next.traits), base.traits, next.traits, options)
	c.Reasons, c.Warnings, c.repeatFlag = append([]string{}, next.troubles("NEW")...), warnings(base, next, paired), "--repeat"
	tests, common := c.addChanges(pairPoints(base, next), options.Metrics)
	var pairings map[test]*pairing
	if paired {
		pairings = c.compareHosts(base, next, options.Metrics)
	}
	for i, t := range tests {
		t.Ranks = 0
		if p := pairings[t]; p != nil && c.Changes[i].Base != nil && c.Changes[i].New != nil {
			p.settle(c, &c.Changes[i])
		}
	}
	c.conclude(common, slices.Concat(base.Unreadable, next.Unreadable), options.Strict)
	return c, nil
}

func describe(path string, files int, t fleet.Traits) Side {
	return Side{path, files, t.Text(fleet.BackendName), t.Text(fleet.GPUModel), t.Text(fleet.CPUModel)}
}

func begin(base, next Side, baseTraits, nextTraits fleet.Traits, options Options) *Comparison {
	return &Comparison{
		Version: Version, ThresholdPercent: options.ThresholdPercent, Alpha: alpha,
		Base: base, New: next, Differences: fleet.Differences(baseTraits, nextTraits), Changes: []Change{},
	}
}

func warnings(base, next *side, paired bool) []string {
	found := slices.Concat([]string{}, base.Warnings, next.Warnings)
	for _, trouble := range base.troubles("BASE") {
		found = append(found, trouble+"; only its runs that ended ok count")
	}
	lone := ""
	switch {
	case paired:
	case base.lone() && next.lone():
		lone = "each side"
	case base.lone():
		lone = "BASE"
	case next.lone():
		lone = "NEW"
	}
	if lone != "" {
		found = append(found, lone+" is one process, whose repeats are not independent, so a false alarm is likelier than p says: "+
			"give each side a folder of results from separate processes")
	}
	if base.shares(next.Input) {
		found = append(found, "BASE and NEW hold some of the very same runs")
	}
	return append([]string{}, found...)
}

// A test is one metric of one group.
type test struct {
	fleet.Key
	metricName string
}

var metricsByName = sync.OnceValue(func() map[string]metric.Metric {
	byName := map[string]metric.Metric{}
	for _, m := range slices.Concat(metric.Overheads(), metric.All()) {
		byName[m.Name] = m
	}
	return byName
})

// Measured returns the change's metric. One of a later release has plain numbers.
func (c Change) Measured() metric.Metric { return metricsByName()[c.Metric] }

// union returns the groups of BASE and those that only NEW has, each with a
// Change that says which point it is.
func union(base, next []*fleet.Group) ([]*fleet.Group, []Change) {
	inBase := byKey(base)
	all := slices.Concat(base, slices.DeleteFunc(slices.Clone(next), func(g *fleet.Group) bool { return inBase[g.Key] != nil }))
	mixed := slices.ContainsFunc(all, func(g *fleet.Group) bool { return g.Key.Machine != all[0].Key.Machine })
	changes := make([]Change, len(all))
	for i, label := range fleet.Labels(all) {
		point, key := all[i].Point(), all[i].Key
		changes[i] = Change{Workload: point.Workload, Settings: metric.Join(metric.Notable(point.Config)) + key.RanksSuffix(), Label: label}
		if mixed {
			changes[i].Settings += " on " + key.Name()
		}
	}
	return all, changes
}

func (c Change) of(m metric.Metric, base, next []float64) Change {
	c.Metric, c.Unit, c.Base, c.New = m.Name, m.Unit(c.Workload), summarize(base), summarize(next)
	return c
}

// A pairedPoint is one point, with its samples on each side that has it.
type pairedPoint struct {
	key fleet.Key
	// point has the fields of a Change that name the point.
	point      Change
	base, next func(metric.Metric) []float64
}

func pairPoints(base, next *side) []pairedPoint {
	all, points := union(base.points, next.points)
	inBase, inNext := byKey(base.points), byKey(next.points)
	pairs := make([]pairedPoint, len(all))
	for i, g := range all {
		pairs[i] = pairedPoint{g.Key, points[i], base.values(inBase[g.Key]), next.values(inNext[g.Key])}
	}
	return pairs
}

// addChanges makes and judges a Change for each point and metric. It returns
// the test of each, and the number of points in common.
func (c *Comparison) addChanges(pairs []pairedPoint, chosen []metric.Metric) (tests []test, common int) {
	unmeasured := map[string]int{}
	for _, p := range pairs {
		if p.base != nil && p.next != nil {
			common++
		}
		for _, m := range chosen {
			var values [2][]float64
			for side, read := range []func(metric.Metric) []float64{p.base, p.next} {
				if read != nil {
					values[side] = read(m)
				}
			}
			change := p.point.of(m, values[0], values[1])
			switch {
			case p.base == nil:
				change.Outcome = Added
			case p.next == nil || change.Base != nil && change.New == nil:
				change.Outcome = Missing
			case change.Base == nil && change.New == nil:
				unmeasured[m.Name]++
				continue
			default:
				c.Tests++
			}
			c.Changes, tests = append(c.Changes, change), append(tests, test{p.key, m.Name})
		}
	}
	for i := range c.Changes {
		c.judge(&c.Changes[i])
	}
	for _, m := range chosen {
		if n := unmeasured[m.Name]; n > 0 {
			c.Warnings = append(c.Warnings, fmt.Sprintf("neither side measured %s at %d of %d points", m.Name, n, common))
		}
	}
	return tests, common
}

func summarize(values []float64) *Sample {
	if len(values) == 0 {
		return nil
	}
	summary := benchmath.AssumeNothing.Summary(benchmath.NewSample(values, &benchmath.DefaultThresholds), 1-alpha)
	return &Sample{Median: summary.Center, Low: finite(summary.Lo), High: finite(summary.Hi), Values: values}
}

func finite(value float64) *float64 {
	if math.IsInf(value, 0) || math.IsNaN(value) {
		return nil
	}
	return &value
}
