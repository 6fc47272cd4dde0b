package metric

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/gpuspin/gpuspin/internal/cli/nearest"
	"github.com/gpuspin/gpuspin/results"
)

// Rate is the headline figure. Ranks add up, except in a collective, where it
// is the job's algorithm bandwidth out of place.
var Rate = Metric{Name: "rate", Kind: Throughput, Better: 1, read: func(trial Trial) []Reading {
	return TraitsOf(trial[0].Workload).rate(trial)
}}

// Find returns the metric of that name, or an error that names the nearest.
func Find(name string) (Metric, error) {
	all := All()
	if i := slices.IndexFunc(all, func(m Metric) bool { return m.Name == name }); i >= 0 {
		return all[i], nil
	}
	return Metric{}, fmt.Errorf("unknown metric %.64q: the nearest is %s", name, nearest.Name(name, Names()))
}

// Names lists the name of every metric.
func Names() []string {
	var names []string
	for _, m := range All() {
		names = append(names, m.Name)
	}
	return names
}

// Timing is one of a run's distributions.
type Timing struct {
	Name string
	Of   func(*results.Timings) *results.Distribution
}

// Timings lists the distributions in the order of a dispatch's life.
var Timings = []Timing{
	{"launch", func(t *results.Timings) *results.Distribution { return t.Launch }},
	{"latency", func(t *results.Timings) *results.Distribution { return t.Latency }},
	{"kernel", func(t *results.Timings) *results.Distribution { return t.Kernel }},
	{"gap", func(t *results.Timings) *results.Distribution { return t.Gap }},
	{"sync", func(t *results.Timings) *results.Distribution { return t.Sync }},
	{"round_trip", func(t *results.Timings) *results.Distribution { return t.RoundTrip }},
}

// Statistics names the values that [Describe] returns.
var Statistics = []string{"min", "mean", "stddev", "p50", "p90", "p99", "p99.9", "max"}

// Describe returns a distribution's [Statistics], all NaN if it is absent.
func Describe(d *results.Distribution) []float64 {
	if d == nil {
		return slices.Repeat([]float64{math.NaN()}, len(Statistics))
	}
	return []float64{float64(d.MinNs), d.MeanNs, d.StdDevNs, float64(d.P50Ns), float64(d.P90Ns),
		float64(d.P99Ns), float64(d.P999Ns), float64(d.MaxNs)}
}

// All lists every metric. The slice is shared.
var All = sync.OnceValue(catalog)

func catalog() []Metric {
	dispatch := countingDispatches()
	collective := []results.Workload{results.Collective}
	metrics := []Metric{
		Rate,
		{"device.rate", Throughput, 1, nil, eachDevice(func(d DeviceShare) float64 { return d.Rate })},
		{"worker.rate", Throughput, 1, dispatch, workerRates},
		{"devices", Count, 0, nil, func(t Trial) []Reading { return []Reading{{Value: float64(len(t.Devices()))}} }},
		{"ranks", Count, 0, nil, func(t Trial) []Reading { return []Reading{{Value: float64(t.Ranks())}} }},
		{"executed", Count, 0, dispatch, func(t Trial) []Reading { return []Reading{{Value: float64(t.Counts().Executed)}} }},
		{"wall", Duration, -1, nil, eachRank(func(r *results.Run) float64 { return Number(r.Totals.WallNs) })},
		{"event", Duration, -1, dispatch, eachRank(func(r *results.Run) float64 { return Number(r.Totals.EventNs) })},
		{"setup", Duration, -1, dispatch, eachRank(func(r *results.Run) float64 { return Number(r.Totals.SetupNs) })},
		{"first_launch", Duration, -1, dispatch, eachRank(func(r *results.Run) float64 { return Number(r.Totals.FirstLaunchNs) })},
		{"time", Duration, -1, collective, outOfPlace(func(t *results.CollectiveTiming) float64 { return t.TimeNs })},
		{"busbw", Throughput, 1, collective, outOfPlace(func(t *results.CollectiveTiming) float64 { return t.BusGigabytesPerSecond })},
		{"pcie.generation", Count, 0, nil, eachPCIe(func(link *results.PCIe) *int { return link.Generation })},
		{"pcie.width", Count, 0, nil, eachPCIe(func(link *results.PCIe) *int { return link.Width })},
	}
	metrics = append(metrics, soakMetrics()...)
	for _, timing := range Timings {
		for i, statistic := range Statistics {
			metrics = append(metrics, Metric{timing.Name + "." + statistic, Duration, -1, dispatch,
				eachRank(func(r *results.Run) float64 { return Describe(timing.Of(&r.Totals.Timings))[i] })})
		}
	}
	return metrics
}

func eachRank(figure func(*results.Run) float64) func(Trial) []Reading {
	return func(trial Trial) []Reading {
		readings := make([]Reading, len(trial))
		for i, run := range trial {
			readings[i].Value = figure(run)
			if len(trial) > 1 {
				readings[i].Where = fmt.Sprint("rank ", run.Rank)
			}
		}
		return readings
	}
}

func eachDevice(figure func(DeviceShare) float64) func(Trial) []Reading {
	return func(trial Trial) []Reading {
		var readings []Reading
		for _, share := range trial.Devices() {
			readings = append(readings, Reading{figure(share), share.Label})
		}
		return readings
	}
}

func eachPCIe(figure func(*results.PCIe) *int) func(Trial) []Reading {
	return eachDevice(func(share DeviceShare) float64 {
		if share.Device.PCIe == nil {
			return math.NaN()
		}
		return Number(figure(share.Device.PCIe))
	})
}

// outOfPlace reads a figure of the whole job, which every rank holds.
func outOfPlace(figure func(*results.CollectiveTiming) float64) func(Trial) []Reading {
	return func(trial Trial) []Reading {
		if detail := trial[0].Collective; detail != nil && detail.OutOfPlace != nil {
			return []Reading{{Value: figure(detail.OutOfPlace)}}
		}
		return nil
	}
}

// slowestRank stands in for a collective's rate where a result has only totals.
func slowestRank(trial Trial) []Reading {
	rate := math.Inf(1)
	for _, run := range trial {
		if run.Rate() == nil {
			return nil
		}
		rate = min(rate, *run.Rate())
	}
	return []Reading{{Value: rate}}
}

func workerRates(trial Trial) []Reading {
	var readings []Reading
	for _, run := range trial {
		for i := range run.Workers {
			where := fmt.Sprint("worker ", run.Workers[i].Index)
			if len(trial) > 1 {
				where += fmt.Sprint(" of rank ", run.Rank)
			}
			readings = append(readings, Reading{Number(run.Workers[i].DispatchesPerSecond), where})
		}
	}
	return readings
}
