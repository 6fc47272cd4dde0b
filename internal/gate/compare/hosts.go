package compare

import (
	"math"

	"github.com/aclements/go-moremath/stats"

	"github.com/gpuspin/gpuspin/internal/gate/fleet"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
)

const (
	// fewestHosts can give the noise of hosts that have one sample each.
	fewestHosts = 4
	// manyHosts give it well enough to overrule the noise between a host's own samples.
	manyHosts = 8
	// leastNoise keeps figures that happen to be equal from proving any change.
	leastNoise = 0.001
)

// sameHosts reports whether NEW is another check of BASE's fleet, perhaps with
// hosts missing. Runners drawn from a pool overlap less than that.
func sameHosts(base, next *side) bool {
	baseHosts, nextHosts := base.parts(true), next.parts(true)
	common := 0
	for name := range nextHosts {
		if baseHosts[name] != nil {
			common++
		}
	}
	return len(baseHosts) > 1 && (2*common > len(baseHosts) || common > 0 && common == len(nextHosts))
}

// A pairing is the hosts that both sides have for one test.
type pairing struct {
	metric metric.Metric
	// at are positions in Comparison.Hosts, and losses are in the same order.
	at     []int
	losses []float64
	// across is the noise of the losses from host to host.
	across noise
}

// noise is a standard deviation of logarithms, and the degrees of freedom of that estimate.
type noise struct{ deviation, freedom float64 }

// fleetNoise is not swayed by the hosts that did change. Its estimator makes
// less of its values than a standard deviation does, so it has fewer degrees of freedom.
func fleetNoise(values []float64) noise {
	if len(values) < fewestHosts {
		return noise{}
	}
	return noise{max(metric.Noise(values), leastNoise), 0.6 * float64(min(len(values), 256)-1)}
}

// exceeds reports whether n is larger than other by more than its own error explains.
func (n noise) exceeds(other noise) bool {
	return n.deviation > other.deviation*(1+3/math.Sqrt(2*n.freedom))
}

// above is the chance that noise alone gives more than value.
func (n noise) above(value float64) float64 {
	return stats.TDist{V: n.freedom}.CDF(-value / n.deviation)
}

// compareHosts fills in c.Hosts. It returns the pairings by test, with Ranks 0,
// since a job has more ranks than any of its hosts.
func (c *Comparison) compareHosts(base, next *side, chosen []metric.Metric) map[test]*pairing {
	all, points := union(base.hosts, next.hosts)
	inBase, inNext := byKey(base.hosts), byKey(next.hosts)
	var pairings []*pairing
	byTest, tests := map[test]*pairing{}, 0
	for i, g := range all {
		for _, m := range chosen {
			p := c.pairHosts(points[i], m, inBase[g.Key], inNext[g.Key])
			pairings, tests = append(pairings, p), tests+len(p.at)
			t := test{g.Key, m.Name}
			t.Ranks = 0
			if _, twice := byTest[t]; twice {
				p = nil // Hosts with different numbers of ranks do not stand for one point.
			}
			byTest[t] = p
		}
	}
	if tests == 0 {
		// The sides ran different things, which is no fault of any host.
		c.Hosts = nil
	}
	for _, p := range pairings {
		p.judgeHosts(c, tests)
	}
	return byTest
}

func (c *Comparison) pairHosts(point Change, m metric.Metric, base, next *fleet.Group) *pairing {
	var hosts []string
	values := map[string]*[2][]float64{}
	for side, g := range []*fleet.Group{base, next} {
		if g == nil {
			continue
		}
		for _, host := range g.ByHost() {
			if values[host.Host()] == nil {
				hosts, values[host.Host()] = append(hosts, host.Host()), new([2][]float64)
			}
			values[host.Host()][side] = host.Values(m)
		}
	}
	p := &pairing{metric: m}
	for _, host := range hosts {
		change := point.of(m, values[host][0], values[host][1])
		change.Host = host
		switch {
		case change.Base == nil && change.New == nil:
			continue
		case change.Base == nil:
			change.Outcome = Added
		case change.New == nil:
			change.Outcome = Missing
		default:
			p.at, p.losses = append(p.at, len(c.Hosts)), append(p.losses, lossOf(m, change.Base.Median, change.New.Median))
		}
		c.Hosts = append(c.Hosts, change)
	}
	p.across = fleetNoise(p.losses)
	return p
}

// withinHosts pools the noise between the samples of each host and side.
func (p *pairing) withinHosts(c *Comparison) (pooled noise) {
	for _, at := range p.at {
		for _, sample := range []*Sample{c.Hosts[at].Base, c.Hosts[at].New} {
			freedom := float64(len(sample.Values) - 1)
			pooled.deviation += freedom * math.Pow(deviation(sample.Values), 2)
			pooled.freedom += freedom
		}
	}
	pooled.deviation = max(math.Sqrt(pooled.deviation/pooled.freedom), leastNoise)
	return pooled
}

// noiseOf picks the noise of one host's loss. Its freedom is 0 if nothing gives it.
func (p *pairing) noiseOf(change *Change, within noise) noise {
	if within.freedom < max(fewestHosts, p.across.freedom) {
		return p.across
	}
	own := noise{freedom: within.freedom}
	for _, sample := range []*Sample{change.Base, change.New} {
		used := within
		if alone := (noise{deviation(sample.Values), float64(len(sample.Values) - 1)}); alone.exceeds(within) {
			used = alone
		}
		own.deviation = math.Hypot(own.deviation, errorOfMedian(used.deviation, len(sample.Values)))
	}
	// Hosts also drift from one day to the next, which samples of one day do not show.
	if len(p.at) >= manyHosts && p.across.exceeds(own) {
		return p.across
	}
	return own
}

// judgeHosts makes a t-test of each host's loss. In a fleet of like hosts, BASE
// is mostly noise. So a loss that would be significant in a lone test also
// counts if the host is now significantly worse than the others.
func (p *pairing) judgeHosts(c *Comparison, tests int) {
	m, within := p.metric, p.withinHosts(c)
	levels := make([]float64, len(p.at))
	for i, at := range p.at {
		levels[i] = lossOf(m, 1, c.Hosts[at].New.Median)
	}
	usual, spread := metric.Median(levels), fleetNoise(levels)
	for i, at := range p.at {
		change, loss := &c.Hosts[at], p.losses[i]
		percent := percentOf(change.Base.Median, change.New.Median)
		n := p.noiseOf(change, within)
		if n.freedom == 0 {
			change.Percent, change.Outcome = finite(percent), TooFew
			continue
		}
		alone := 2 * n.above(math.Abs(loss))
		e := evidence{
			p: alone * float64(tests), level: HostAlpha, tests: tests,
			ruledOut:      n.above(lossOf(m, 1, c.worstTolerated(m))-loss) <= alpha,
			standardError: n.deviation, runs: min(len(change.Base.Values), len(change.New.Values)),
		}
		if len(p.at) >= manyHosts && loss > 0 {
			e.p = min(e.p, max(alone, 2*spread.above(levels[i]-usual)*float64(tests)))
		}
		c.decide(change, m, percent, e)
	}
}

// settle lets a point and its hosts make up for what the other's test lacks.
func (p *pairing) settle(c *Comparison, point *Change) {
	switch {
	case len(p.at) == 1 && c.Hosts[p.at[0]].Outcome == TooFew:
		// A group of one host was tested already, by that host's repeats.
		host := &c.Hosts[p.at[0]]
		host.Outcome, host.P, host.MoreRuns = point.Outcome, point.P, point.MoreRuns
	case point.Outcome == TooFew || point.Outcome == Unsettled:
		// Pairs cancel the differences between hosts, which may be all of the noise.
		p.judgeFleet(c, point)
	}
}

// judgeFleet decides a point by the median of its hosts' losses.
func (p *pairing) judgeFleet(c *Comparison, change *Change) {
	if p.across.freedom == 0 {
		return
	}
	m, loss := p.metric, metric.Median(p.losses)
	n := noise{errorOfMedian(p.across.deviation, len(p.losses)), p.across.freedom}
	change.MoreRuns = 0
	c.decide(change, m, 100*math.Expm1(-float64(m.Better)*loss), evidence{
		p: 2 * n.above(math.Abs(loss)) * float64(c.Tests), level: alpha, tests: c.Tests,
		ruledOut:      n.above(lossOf(m, 1, c.worstTolerated(m))-loss) <= alpha,
		standardError: n.deviation, runs: len(c.Hosts[p.at[0]].New.Values),
	})
}
