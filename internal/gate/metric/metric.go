package metric

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/results"
)

// Kind says what a metric's values are.
type Kind int

// The kinds.
const (
	Count Kind = iota
	// Duration is in nanoseconds.
	Duration
	// Throughput is dispatches a second or GB/s, by [Traits.CountsDispatches].
	Throughput
	Ratio
	Bytes
)

// Metric is a figure that can be gated on or compared.
type Metric struct {
	Name string
	Kind Kind
	// Better is 1 where more is better, -1 where less is, and 0 for a fact
	// such as the number of devices.
	Better int
	// Workloads are those that have the figure; nil means all.
	Workloads []results.Workload
	read      func(Trial) []Reading
}

// Reading is one value of a metric. Where names its rank, device or worker,
// and is empty for a figure of the whole trial. An unknown value is NaN.
type Reading struct {
	Value float64
	Where string
}

// Known is false where the run did not observe the figure.
func (r Reading) Known() bool { return !math.IsNaN(r.Value) }

// Readings returns the trial's values: one, or one for each rank, device or
// worker. It is never empty.
func (m Metric) Readings(trial Trial) []Reading {
	if m.AppliesTo(trial[0].Workload) {
		if readings := m.read(trial); len(readings) > 0 {
			return readings
		}
	}
	return []Reading{{Value: math.NaN()}}
}

// Worst returns the worst of the trial's readings, and whether all are known.
func (m Metric) Worst(trial Trial) (Reading, bool) {
	readings := m.Readings(trial)
	if i := slices.IndexFunc(readings, func(r Reading) bool { return !r.Known() }); i >= 0 {
		return readings[i], false
	}
	sign := float64(cmp.Or(m.Better, 1))
	return slices.MinFunc(readings, func(a, b Reading) int { return cmp.Compare(sign*a.Value, sign*b.Value) }), true
}

// AppliesTo reports whether runs of the workload have the metric.
func (m Metric) AppliesTo(workload results.Workload) bool {
	return m.Workloads == nil || slices.Contains(m.Workloads, workload)
}

// Unit is the unit of the metric's raw values, as Go benchmarks spell it.
func (m Metric) Unit(workload results.Workload) string {
	switch {
	case m.Kind == Duration:
		return "ns"
	case m.Kind == Bytes:
		return "B"
	case m.Kind == Count || m.Kind == Ratio:
		return ""
	case TraitsOf(workload).CountsDispatches:
		return "dispatches/s"
	}
	return "GB/s"
}

// Format prints a value for people, with its unit.
func (m Metric) Format(workload results.Workload, value float64) string {
	switch {
	case math.IsNaN(value):
		return "unknown"
	case m.Kind == Duration:
		return quantity.Nanoseconds(value)
	case m.Kind == Ratio:
		return fmt.Sprintf("%.2fx", value)
	case m.Kind == Bytes:
		return formatBytes(value)
	case m.Kind == Count && value >= 0 && value == math.Trunc(value):
		return quantity.Count(uint64(value))
	case m.Kind == Count:
		return fmt.Sprint(value)
	case TraitsOf(workload).CountsDispatches:
		return quantity.Rate(value) + "/s"
	case value < 1:
		// Small transfers would all round to zero.
		return fmt.Sprintf("%.3g GB/s", value)
	}
	return quantity.Rate(value) + " GB/s"
}

// Number converts a figure that may be absent, which gives NaN.
func Number[T ~int | ~int64 | ~uint64 | ~float64](figure *T) float64 {
	if figure == nil {
		return math.NaN()
	}
	return float64(*figure)
}
