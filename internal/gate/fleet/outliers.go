package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/results"
)

// A rate is an outlier if it is surelySlow below the median, or slightlySlow
// below it and further than noise explains in a fleet of hundreds.
const (
	surelySlow   = 0.10
	slightlySlow = 0.03
	deviations   = 5
	// fewestForNoise rates give an estimate of the noise that is worth using.
	fewestForNoise = 8
)

// Standing is the current rate of a host, or of one of its GPUs.
type Standing struct {
	Host string
	// GPU is such as "GPU 3 (0000:1b:00.0)", and is empty for the whole host.
	GPU  string
	Rate float64
	// Share is of the median of the group's hosts, or of all their GPUs.
	Share   float64
	Outlier bool
}

// Ranking is the standings of a group, slowest first.
type Ranking struct {
	Hosts []Standing
	// GPUs has those of hosts that used several.
	GPUs []Standing
	// Spread is of the hosts' rates. Its Variation is not swayed by outliers, given enough hosts.
	Spread metric.Spread
}

// Rank sets each host's current rate against the others'. A host with no run
// that ended ok is left out.
func (g *Group) Rank() Ranking {
	var r Ranking
	for _, host := range g.Current().ByHost() {
		if values := host.Values(metric.Rate); len(values) > 0 {
			r.Hosts = append(r.Hosts, Standing{Host: host.Host(), Rate: metric.Median(values)})
			r.GPUs = append(r.GPUs, host.gpuStandings()...)
		}
	}
	r.Spread = rank(r.Hosts)
	rank(r.GPUs)
	return r
}

func (g *Group) gpuStandings() (standings []Standing) {
	// A collective's ranks all wait for the slowest, so their rates do not tell them apart.
	if metric.TraitsOf(g.Point().Workload).JobWide {
		return nil
	}
	rates := map[string][]float64{}
	for _, s := range g.Samples {
		for _, trial := range s.Trials {
			for _, share := range trial.Devices() {
				if trial.Status() == results.OK && !math.IsNaN(share.Rate) {
					name := gpuName(share.Device)
					rates[name] = append(rates[name], share.Rate)
				}
			}
		}
	}
	if len(rates) < 2 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(rates)) {
		standings = append(standings, Standing{Host: g.Host(), GPU: name, Rate: metric.Median(rates[name])})
	}
	return standings
}

func gpuName(device *results.Device) string {
	if device.PCIBusID == nil {
		return fmt.Sprint("GPU ", device.Index)
	}
	return fmt.Sprintf("GPU %d (%s)", device.Index, *device.PCIBusID)
}

// rank sorts standings and fills in their shares.
func rank(standings []Standing) metric.Spread {
	rates := make([]float64, len(standings))
	for i, s := range standings {
		rates[i] = s.Rate
	}
	spread, limit := metric.SpreadOf(rates), surelySlow
	if len(rates) >= fewestForNoise {
		spread.Variation = metric.Noise(rates) / spread.Median
		limit = min(max(deviations*spread.Variation, slightlySlow), surelySlow)
	}
	for i := range standings {
		standings[i].Share = rates[i] / spread.Median
		standings[i].Outlier = standings[i].Share < 1-limit
	}
	slices.SortStableFunc(standings, func(a, b Standing) int { return cmp.Compare(a.Rate, b.Rate) })
	return spread
}

// Oddities lists, by host, the traits in which it is unlike most of the group.
// In each, Base is what most hosts have.
func (g *Group) Oddities() map[string][]Difference {
	hosts := g.Current().ByHost()
	traits, names := make([]Traits, len(hosts)), Traits{}
	for i, host := range hosts {
		traits[i] = TraitsOf(host.Samples).steady()
		maps.Copy(names, traits[i])
	}
	odd := map[string][]Difference{}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		texts, counts, usual := make([]string, len(hosts)), map[string]int{}, ""
		for i := range hosts {
			texts[i] = traits[i].Text(name)
			counts[texts[i]]++
			if 2*counts[texts[i]] > len(hosts) {
				usual = texts[i]
			}
		}
		for i, text := range texts {
			if usual != "" && text != usual {
				odd[hosts[i].Host()] = append(odd[hosts[i].Host()], Difference{name, usual, text})
			}
		}
	}
	return odd
}
