package expect

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/internal/gate/fleet"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// peers are the groups whose medians a percentage is a share of.
type peers struct {
	superseded map[*results.Result]bool
	// current has each result's samples that no later check has replaced.
	current map[*results.Result][]member
	hosts   map[string]bool
	medians map[medianKey]float64
}

type member struct {
	fleet.Sample
	group *fleet.Group
	stale bool
}

type medianKey struct {
	group  *fleet.Group
	metric string
}

func newPeers(files []resultset.File) *peers {
	groups := fleet.Grouping{}.Groups(files)
	p := &peers{fleet.Superseded(files, groups), map[*results.Result][]member{}, map[string]bool{}, map[medianKey]float64{}}
	for _, g := range groups {
		stale := g.Stale()
		for _, s := range g.Current().Samples {
			p.current[s.File.Result], p.hosts[s.Host] = append(p.current[s.File.Result], member{s, g, !stale[s.Host].IsZero()}), true
		}
	}
	return p
}

// judge gives an outcome for each host of a result. It gives none for one that
// a later check has replaced, so that an old bad night does not fail every new one.
func (p *peers) judge(g Gate, result *results.Result) (outcomes []outcome) {
	if p.superseded[result] {
		return nil
	}
	byHost := map[string][]member{}
	for _, m := range p.current[result] {
		byHost[m.Host] = append(byHost[m.Host], m)
	}
	if len(byHost) == 0 {
		return []outcome{g.conclude(nil, nil)}
	}
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		o := p.judgeHost(g, byHost[host])
		if len(byHost) > 1 {
			o.Host, o.Detail = host, host+": "+o.Detail
		}
		outcomes = append(outcomes, o)
	}
	// A job has one line for all its hosts that passed.
	failed := slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool { return o.Passed })
	if len(failed) == 0 && len(outcomes) > 1 {
		return []outcome{{Gate: results.Gate{Expression: g.text, Passed: true, Detail: fmt.Sprintf("met on all %d hosts", len(outcomes))}}}
	}
	if len(failed) > 0 {
		return failed
	}
	return outcomes
}

func (p *peers) judgeHost(g Gate, members []member) outcome {
	seen, groups := make([][]observation, len(members)), make([]*fleet.Group, len(members))
	for i, m := range members {
		median := p.median(m.group, g.metric)
		seen[i], groups[i] = g.observe(m.Point, median), m.group
		for j := range seen[i] {
			if m.stale {
				seen[i][j].scale, seen[i][j].why = math.NaN(), "but that was on "+m.Time().Format(time.DateOnly)+", and the host missed the latest check"
			} else if seen[i][j].Known() && math.IsNaN(median) {
				seen[i][j].why = "but no other result has this GPU model, these settings and as many ranks, so there is no median"
			}
		}
	}
	return g.conclude(seen, func() []string { return fleet.Labels(groups) })
}

// median is over the current figures of a group's hosts, or over all of a lone
// host's. It is NaN if a host would only be set against itself.
func (p *peers) median(g *fleet.Group, m metric.Metric) float64 {
	key := medianKey{g, m.Name}
	if median, known := p.medians[key]; known {
		return median
	}
	var pool []float64
	switch hosts := g.Current().ByHost(); {
	case len(hosts) > 1:
		// A host counts once, however many results it has.
		for _, host := range hosts {
			if own := readings(host, m); own != nil {
				pool = append(pool, metric.Median(own))
			}
		}
	case len(p.hosts) == 1 || !g.Samples[0].Current:
		pool = readings(g, m)
	default:
		// In a fleet, a host that is like no other has only its own GPUs to go by.
		pool = readings(&fleet.Group{Samples: g.Samples[:1]}, m)
	}
	p.medians[key] = math.NaN()
	if len(pool) > 1 {
		p.medians[key] = metric.Median(pool)
	}
	return p.medians[key]
}

func readings(g *fleet.Group, m metric.Metric) (values []float64) {
	for _, s := range g.Samples {
		for _, place := range s.Places(m) {
			if value := place.Median(); !math.IsNaN(value) {
				values = append(values, value)
			}
		}
	}
	return values
}
