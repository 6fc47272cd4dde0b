package compare

import (
	"math"

	"github.com/aclements/go-moremath/stats"
	"golang.org/x/perf/benchmath"

	"github.com/gpuspin/gpuspin/internal/gate/metric"
)

const (
	alpha = 0.05
	// HostAlpha is the significance level that all the tests of hosts share. It is
	// lower than a point's, since a false alarm has someone take a host out of service.
	HostAlpha = 0.01
	// MostRuns stands for a change so close to the threshold that no number of runs may settle it.
	MostRuns = 1000
)

// evidence is what a statistical test found out about a change.
type evidence struct {
	// p is already corrected for the tests that share the level.
	p, level float64
	tests    int
	// ruledOut means that the loss is less than the threshold, with 95% confidence.
	// A pass needs that of every test, and so no correction.
	ruledOut bool
	// standardError is that of the loss, as a logarithm, with so many runs on each side.
	standardError float64
	runs          int
}

// lossOf is the logarithm of how much worse next is.
func lossOf(m metric.Metric, base, next float64) float64 {
	return float64(m.Better) * (metric.Log(base) - metric.Log(next))
}

// worstTolerated is the threshold as a factor.
func (c *Comparison) worstTolerated(m metric.Metric) float64 {
	return 1 - float64(m.Better)*c.ThresholdPercent/100
}

func percentOf(base, next float64) float64 {
	if next == base {
		return 0
	}
	return 100 * (next - base) / math.Abs(base)
}

// decide gives a change its outcome, from how far it moved and the evidence for that.
func (c *Comparison) decide(change *Change, m metric.Metric, percent float64, e evidence) {
	change.Percent, change.P = finite(percent), new(min(e.p, 1))
	past := math.Abs(percent) > c.ThresholdPercent
	switch {
	case past && e.p <= e.level && percent*float64(m.Better) > 0:
		change.Outcome = Improved
	case past && e.p <= e.level:
		change.Outcome = Regressed
	case !e.ruledOut:
		change.Outcome, change.MoreRuns = Unsettled, e.moreRuns(lossOf(m, 1, 1+percent/100), lossOf(m, 1, c.worstTolerated(m)))
	case past:
		change.Outcome = Noisy
	default:
		change.Outcome = Same
	}
}

// moreRuns estimates the runs to add for four chances in five of a decision, if
// the loss and the noise stay as they are.
func (e evidence) moreRuns(loss, limit float64) int {
	gap, z := limit-loss, stats.StdNormal.InvCDF(1-alpha)
	if loss > limit {
		gap, z = loss, stats.StdNormal.InvCDF(1-e.level/2/float64(e.tests))
	}
	ratio := e.standardError * (z + stats.StdNormal.InvCDF(0.8)) / gap
	more := math.Ceil(float64(e.runs) * (ratio*ratio - 1))
	if math.IsNaN(more) {
		return MostRuns
	}
	return int(min(max(more, 1), MostRuns))
}

// judge tests one side's samples against the other's, whichever hosts they are from.
func (c *Comparison) judge(change *Change) {
	m := change.Measured()
	if change.Outcome != "" {
		return
	}
	change.Outcome = TooFew
	if change.Base == nil {
		return
	}
	base, next, percent := change.Base.Values, change.New.Values, percentOf(change.Base.Median, change.New.Median)
	change.Percent = finite(percent)
	least := leastP(len(base), len(next))
	if least*float64(c.Tests) > alpha {
		return
	}
	c.decide(change, m, percent, evidence{
		p: max(mannWhitney(base, next), least) * float64(c.Tests), level: alpha, tests: c.Tests,
		ruledOut:      rulesOut(m, base, next, c.worstTolerated(m)),
		standardError: math.Hypot(errorOfMedian(deviation(base), len(base)), errorOfMedian(deviation(next), len(next))),
		runs:          min(len(base), len(next)),
	})
}

func mannWhitney(a, b []float64) float64 {
	return benchmath.AssumeNothing.Compare(benchmath.NewSample(a, &benchmath.DefaultThresholds), benchmath.NewSample(b, &benchmath.DefaultThresholds)).P
}

// rulesOut reports whether next is significantly better than base would be at the threshold.
func rulesOut(m metric.Metric, base, next []float64, factor float64) bool {
	worsened, wins := make([]float64, len(base)), 0
	for i := range base {
		worsened[i] = base[i] + math.Abs(base[i])*(factor-1)
		for _, value := range next {
			if float64(m.Better)*(value-worsened[i]) >= 0 {
				wins++
			}
		}
	}
	// The first case covers values that are all equal, which the test cannot rank.
	pairs := len(base) * len(next)
	return wins == pairs || 2*wins > pairs && mannWhitney(worsened, next) <= 2*alpha
}

// deviation is the standard deviation of the values' logarithms, and 0 for one value.
func deviation(values []float64) float64 {
	logs := make([]float64, len(values))
	for i, value := range values {
		logs[i] = metric.Log(value)
	}
	return stats.StdDev(logs)
}

// errorOfMedian is for normal noise. The median of one or two values is their mean.
func errorOfMedian(deviation float64, n int) float64 {
	if n > 2 {
		deviation *= math.Sqrt(math.Pi / 2)
	}
	return deviation / math.Sqrt(float64(n))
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
