package fleet

import (
	"math"
	"slices"
	"time"

	"github.com/gpuspin/gpuspin/internal/gate/metric"
)

const (
	// fewestRounds make a trend. Results that are all of one check need fewestResults.
	fewestRounds  = 3
	fewestResults = 5
	// FewestForSteps rounds give an estimate of the noise that is worth using.
	FewestForSteps = 8
	// pause ends a lone host's round, so that several builds in a day stay apart.
	pause = 15 * time.Minute
)

// Round is the samples of one check, such as one night's.
type Round struct {
	Group
	// Spread is over the hosts' rates, or over a lone host's samples.
	metric.Spread
	// Level is the median rate between the steps on either side.
	Level float64
}

// Time is when the round began.
func (r Round) Time() time.Time { return r.Samples[0].Time() }

// Step is a lasting change of the rate.
type Step struct {
	// At is the first round at the new level.
	At            int
	Before, After float64
	// Changes are what else differs from the round before. If nothing does, they
	// are those of a round earlier or later, and Nearby is true.
	Changes []Difference
	Nearby  bool
}

// Trend is a group's rate over time.
type Trend struct {
	Rounds []Round
	Steps  []Step
}

// Trend is nil unless the group was measured often enough.
func (g *Group) Trend() *Trend {
	measured := slices.DeleteFunc(slices.Clone(g.Samples), func(s Sample) bool { return len(s.Values(metric.Rate)) == 0 })
	lone := !slices.ContainsFunc(measured, func(s Sample) bool { return s.Host != measured[0].Host })
	t := &Trend{Rounds: rounds(measured, func(first, last, next Sample) bool {
		return next.Time().Sub(first.Time()) > Window || lone && next.Time().Sub(last.Time()) > pause
	})}
	if len(t.Rounds) < fewestRounds && lone && len(measured) >= fewestResults {
		t.Rounds = rounds(measured, func(_, _, _ Sample) bool { return true })
	}
	if len(t.Rounds) < fewestRounds {
		return nil
	}
	rates := make([]float64, len(t.Rounds))
	for i, r := range t.Rounds {
		rates[i] = r.Median
	}
	bounds := slices.Concat([]int{0}, findSteps(rates), []int{len(rates)})
	for i, from := range bounds[:len(bounds)-1] {
		level := metric.Median(rates[from:bounds[i+1]])
		for at := from; at < bounds[i+1]; at++ {
			t.Rounds[at].Level = level
		}
		if i > 0 {
			t.Steps = append(t.Steps, t.step(from))
		}
	}
	return t
}

func rounds(samples []Sample, ends func(first, last, next Sample) bool) (all []Round) {
	for len(samples) > 0 {
		n := 1
		for n < len(samples) && !ends(samples[0], samples[n-1], samples[n]) {
			n++
		}
		r := Round{Group: Group{Samples: samples[:n:n]}}
		rates := r.Values(metric.Rate)
		if hosts := r.ByHost(); len(hosts) > 1 {
			rates = rates[:0]
			for _, host := range hosts {
				rates = append(rates, metric.Median(host.Values(metric.Rate)))
			}
		}
		r.Spread = metric.SpreadOf(rates)
		all, samples = append(all, r), samples[n:]
	}
	return all
}

func (t *Trend) step(at int) Step {
	s := Step{At: at, Before: t.Rounds[at-1].Level, After: t.Rounds[at].Level}
	// Noise can move a step by a round.
	for _, i := range []int{at, at - 1, at + 1} {
		if len(s.Changes) == 0 && i > 0 && i < len(t.Rounds) {
			s.Changes = Differences(TraitsOf(t.Rounds[i-1].Samples).steady(), TraitsOf(t.Rounds[i].Samples).steady())
			s.Nearby = i != at && len(s.Changes) > 0
		}
	}
	return s
}

// Loss is how far the present level is below the best earlier one, as a share
// of that. It is 0 if the loss is too small to be a step.
func (t *Trend) Loss() float64 {
	best := 0.0
	for _, r := range t.Rounds {
		best = max(best, r.Level)
	}
	loss := 1 - t.Rounds[len(t.Rounds)-1].Level/best
	if math.IsNaN(loss) || loss < smallestStep {
		return 0
	}
	return loss
}

// Spread is of the rounds. Its Median is the present level, and its Variation leaves the steps out.
func (t *Trend) Spread() metric.Spread {
	var rates, shares []float64
	for _, r := range t.Rounds {
		rates, shares = append(rates, r.Median), append(shares, r.Median/r.Level)
	}
	spread := metric.SpreadOf(rates)
	spread.Median, spread.Variation = t.Rounds[len(t.Rounds)-1].Level, metric.SpreadOf(shares).Variation
	return spread
}

// Together reports whether some round has several hosts. If none has, the
// hosts are more likely to be runners with changing names than a fleet.
func (t *Trend) Together() bool {
	return slices.ContainsFunc(t.Rounds, func(r Round) bool { return len(r.ByHost()) > 1 })
}
