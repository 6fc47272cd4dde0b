package compare

import (
	"fmt"
	"math"
	"slices"

	"golang.org/x/perf/benchmath"

	"github.com/gpuspin/gpuspin/internal/gate/metric"
)

const alpha = 0.05

// Options say what counts as a regression.
type Options struct {
	Metrics          []metric.Metric
	ThresholdPercent float64
	// AllowDifferent holds any of backend, gpu, cpu, quota and all.
	AllowDifferent []string
}

// Compare judges next against base. Its only error is for unlike machines.
func Compare(base, next Input, options Options) (*Comparison, error) {
	c, err := begin(Side{Path: base.Path, Results: len(base.Files)}, Side{Path: next.Path, Results: len(next.Files)}, base.traits(), next.traits(), options)
	if err != nil {
		return nil, err
	}
	c.Reasons, c.Warnings, c.repeatFlag = append([]string{}, next.troubles("NEW")...), warnings(base, next), "--repeat"
	c.decide(pair(base, next), options.Metrics)
	return c, nil
}

// begin describes the two sides, unless their machines are too unlike.
func begin(base, next Side, baseTraits, nextTraits traits, options Options) (*Comparison, error) {
	if err := refuseUnlike(baseTraits, nextTraits, options.AllowDifferent); err != nil {
		return nil, err
	}
	describe := func(side Side, t traits) Side {
		side.Backend, side.GPU, side.CPU = t.text(backendName), t.text(gpuModel), t.text(cpuModel)
		return side
	}
	return &Comparison{
		Version: Version, ThresholdPercent: options.ThresholdPercent, Alpha: alpha,
		Base: describe(base, baseTraits), New: describe(next, nextTraits),
		Differences: differences(baseTraits, nextTraits), Changes: []Change{},
	}, nil
}

func (c *Comparison) decide(pairs []pairing, chosen []metric.Metric) {
	metrics, common := c.addChanges(pairs, chosen)
	for i := range c.Changes {
		c.judge(&c.Changes[i], metrics[i])
	}
	c.conclude(metrics, common)
}

func warnings(base, next Input) []string {
	found := slices.Concat([]string{}, base.Warnings, next.Warnings)
	for _, trouble := range base.troubles("BASE") {
		found = append(found, trouble+"; only its runs that ended ok count")
	}
	lone := ""
	switch {
	case len(base.Files) == 1 && len(next.Files) == 1:
		lone = "each side"
	case len(base.Files) == 1:
		lone = "BASE"
	case len(next.Files) == 1:
		lone = "NEW"
	}
	if lone != "" {
		found = append(found, lone+" is one process, whose repeats share its luck, so a false alarm is likelier than p says: "+
			"give each side a folder of results from separate processes")
	}
	if base.shares(next) {
		found = append(found, "BASE and NEW hold some of the very same runs")
	}
	return append([]string{}, found...)
}

// A pairing is one point, with its samples on each side that has it.
type pairing struct {
	// point has the fields of a Change that name the point.
	point      Change
	base, next func(metric.Metric) []float64
}

// pair lists the points that either side has.
func pair(base, next Input) (pairs []pairing) {
	all, inBase := base.series()
	added, inNext := next.series()
	all = append(all, slices.DeleteFunc(added, func(s *series) bool { return inBase[s.key] != nil })...)
	points := make([]metric.Point, len(all))
	for i, s := range all {
		points[i] = s.byFile[0]
	}
	labels := metric.Labels(points)
	for i, s := range all {
		ranks := ""
		if s.key.ranks > 1 {
			ranks = fmt.Sprint(" ranks=", s.key.ranks)
		}
		p := pairing{point: Change{Workload: points[i].Workload, Settings: metric.Join(metric.Notable(s.key.config)) + ranks, Label: labels[i] + ranks}}
		if before := inBase[s.key]; before != nil {
			p.base = before.values
		}
		if after := inNext[s.key]; after != nil {
			p.next = after.values
		}
		pairs = append(pairs, p)
	}
	return pairs
}

// addChanges makes a Change for each point and metric. It returns the metric of
// each, and the number of points in common.
func (c *Comparison) addChanges(pairs []pairing, chosen []metric.Metric) (metrics []metric.Metric, common int) {
	unmeasured := map[string]int{}
	for _, p := range pairs {
		if p.base != nil && p.next != nil {
			common++
		}
		for _, m := range chosen {
			change := p.point
			change.Metric, change.Unit = m.Name, m.Unit(change.Workload)
			if p.base != nil {
				change.Base = summarize(p.base(m))
			}
			if p.next != nil {
				change.New = summarize(p.next(m))
			}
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
			c.Changes, metrics = append(c.Changes, change), append(metrics, m)
		}
	}
	for _, m := range chosen {
		if n := unmeasured[m.Name]; n > 0 {
			c.Warnings = append(c.Warnings, fmt.Sprintf("neither side measured %s at %d of %d points", m.Name, n, common))
		}
	}
	return metrics, common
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

func (c *Comparison) judge(change *Change, m metric.Metric) {
	if change.Outcome != "" {
		return
	}
	change.Outcome = TooFew
	if change.Base == nil {
		return
	}
	percent := 0.0
	if change.New.Median != change.Base.Median {
		percent = 100 * (change.New.Median - change.Base.Median) / math.Abs(change.Base.Median)
	}
	change.Percent = finite(percent)
	least := leastP(len(change.Base.Values), len(change.New.Values))
	if least*float64(c.Tests) > alpha {
		return
	}
	test := benchmath.AssumeNothing.Compare(
		benchmath.NewSample(change.Base.Values, &benchmath.DefaultThresholds),
		benchmath.NewSample(change.New.Values, &benchmath.DefaultThresholds))
	change.P = new(min(max(test.P, least)*float64(c.Tests), 1))
	switch {
	case math.Abs(percent) <= c.ThresholdPercent:
		change.Outcome = Same
	case *change.P > alpha:
		change.Outcome = Noisy
	case percent*float64(m.Better) > 0:
		change.Outcome = Improved
	default:
		change.Outcome = Regressed
	}
}

// leastP is the p-value of two samples that do not overlap at all: two of the
// ways to deal n+m values into hands of n and m.
func leastP(n, m int) float64 {
	p := 2.0
	for i := 1; i <= min(n, m); i++ {
		p *= float64(i) / float64(max(n, m)+i)
	}
	if max(n, m) <= 50 {
		return p
	}
	// Past 50 values the test uses a normal approximation, with a higher floor.
	pairs := float64(n) * float64(m)
	return max(p, math.Erfc((pairs-1)/2/math.Sqrt(pairs*float64(n+m+1)/6)))
}

// samplesNeeded is the fewest on each side that can show a loss in so many tests.
func samplesNeeded(tests int) int {
	n := 1
	for leastP(n, n)*float64(tests) > alpha {
		n++
	}
	return n
}

func (c *Comparison) conclude(metrics []metric.Metric, common int) {
	tooFew, noisy := 0, 0
	for i, change := range c.Changes {
		m := metrics[i]
		switch {
		case change.Outcome == Regressed:
			c.Reasons = append(c.Reasons, fmt.Sprintf("%s regressed from %s to %s (%s) at %s", m.Name,
				m.Format(change.Workload, change.Base.Median), m.Format(change.Workload, change.New.Median), change.Signed(), change.Label))
		case change.Outcome == Missing && common > 0:
			c.Reasons = append(c.Reasons, fmt.Sprintf("%s is missing from NEW at %s", m.Name, change.Label))
		case change.Outcome == TooFew:
			tooFew++
		case change.Outcome == Noisy && (change.New.Median-change.Base.Median)*float64(m.Better) < 0:
			noisy++
		}
	}
	if noisy > 0 {
		c.Warnings = append(c.Warnings, fmt.Sprintf(
			"%d of %d medians are worse by more than %g%%, but within the noise: more or longer runs would tell", noisy, c.Tests, c.ThresholdPercent))
	}
	failed := len(c.Reasons) > 0
	switch {
	case common == 0:
		c.Reasons = append(c.Reasons, "BASE and NEW have no point in common: run both with the same command, settings and ranks"+c.examples())
	case c.Tests == 0 && !failed:
		c.Reasons = append(c.Reasons, "neither side measured the metric: choose another --metric, or run settings that measure it")
	case tooFew > 0:
		n := samplesNeeded(c.Tests)
		c.Reasons = append(c.Reasons, fmt.Sprintf("too few samples to decide %d of %d tests: each side needs at least %d, and %d is safer. "+
			"Run each build %[4]d times with -o into a folder of its own, or once with %[5]s %[4]d", tooFew, c.Tests, n, max(n+3, 10), c.repeatFlag))
	}
	switch {
	case failed:
		c.Verdict = Fail
	case len(c.Reasons) > 0:
		c.Verdict = Undecided
	default:
		c.Verdict = Pass
	}
}

// examples shows a point of each side, for sides that have none in common.
func (c *Comparison) examples() string {
	text := ""
	for i, outcome := range []Outcome{Missing, Added} {
		if at := slices.IndexFunc(c.Changes, func(change Change) bool { return change.Outcome == outcome }); at >= 0 {
			text += fmt.Sprintf("; %s has %s %s", []string{"BASE", "NEW"}[i], c.Changes[at].Workload, c.Changes[at].Settings)
		}
	}
	return text
}

// Signed prints the change of the median, such as -12.5%.
func (c Change) Signed() string {
	if c.Percent == nil {
		return "-"
	}
	return fmt.Sprintf("%+.1f%%", *c.Percent)
}
