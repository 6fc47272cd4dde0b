package metric

import (
	"fmt"
	"math"

	"github.com/gpuspin/gpuspin/results"
)

// soakMetrics say how steady a run was, and how its devices fared.
func soakMetrics() []Metric {
	pace := func(figure func(*results.Pace) float64) func(Trial) []Reading {
		return eachRank(func(r *results.Run) float64 {
			if r.Pace == nil {
				return math.NaN()
			}
			return figure(r.Pace)
		})
	}
	count := func(name string, figure func(*results.Health) *uint64) Metric {
		return Metric{name, Count, -1, nil, eachHealth(func(h *results.Health) float64 { return Number(figure(h)) })}
	}
	return []Metric{
		{"interval.slowest", Throughput, 1, nil, pace(func(p *results.Pace) float64 { return p.SlowestRate })},
		{"interval.decay", Ratio, -1, nil, pace(decay)},
		{"interval.pause", Duration, -1, nil, pace(func(p *results.Pace) float64 { return float64(p.LongestPauseNs) })},
		{"health.temperature", Count, -1, nil, eachHealth(func(h *results.Health) float64 { return Number(h.MaxTemperatureC) })},
		{"health.power", Count, -1, nil, eachHealth(func(h *results.Health) float64 { return Number(h.MaxPowerW) })},
		{"health.throttled", Duration, -1, nil, eachHealth(func(h *results.Health) float64 { return Number(h.ThrottledNs) })},
		count("health.corrected_ecc", func(h *results.Health) *uint64 { return h.CorrectedECC }),
		count("health.uncorrected_ecc", func(h *results.Health) *uint64 { return h.UncorrectedECC }),
		count("health.retired_rows", func(h *results.Health) *uint64 { return h.RetiredRows }),
		count("health.pcie_replays", func(h *results.Health) *uint64 { return h.PCIeReplays }),
		count("health.events", func(h *results.Health) *uint64 { return h.EventCount }),
	}
}

// decay is how many times faster the first interval was than the last. It is unknown if the last did nothing.
func decay(p *results.Pace) float64 {
	if p.LastRate == 0 {
		return math.NaN()
	}
	return p.FirstRate / p.LastRate
}

// eachHealth has a reading for every device, so that one which no library knows is not passed over.
func eachHealth(figure func(*results.Health) float64) func(Trial) []Reading {
	return func(trial Trial) (readings []Reading) {
		for _, run := range trial {
			for _, device := range run.Devices {
				reading := Reading{math.NaN(), fmt.Sprint("device ", device.Index)}
				if len(trial) > 1 {
					reading.Where += fmt.Sprintf(" of rank %d on %s", run.Rank, run.Host.Name)
				}
				for i := range run.Health {
					if run.Health[i].Device == device.Index {
						reading.Value = figure(&run.Health[i])
					}
				}
				readings = append(readings, reading)
			}
		}
		return readings
	}
}
