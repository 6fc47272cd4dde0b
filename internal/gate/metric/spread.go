package metric

import (
	"math"
	"slices"

	"github.com/montanaflynn/stats"
)

// Spread describes repeated values. What cannot be known is NaN.
type Spread struct {
	N                int
	Median, Min, Max float64
	// Variation is the sample standard deviation over the mean.
	Variation float64
}

// SpreadOf describes values.
func SpreadOf(values stats.Float64Data) Spread {
	// On empty data each of these gives NaN beside its error.
	s := Spread{N: len(values), Variation: math.NaN()}
	s.Median, _ = values.Median()
	s.Min, _ = values.Min()
	s.Max, _ = values.Max()
	if mean, _ := values.Mean(); len(values) > 1 && mean != 0 {
		deviation, _ := values.StandardDeviationSample()
		s.Variation = deviation / mean
	}
	return s
}

// Median is NaN for no values.
func Median(values stats.Float64Data) float64 {
	median, _ := values.Median()
	return median
}

// Log puts a value on the scale where equal steps are equal percentages. A time
// can read 0, which has no place there, so that becomes a very small one.
func Log(value float64) float64 { return math.Log(max(value, 1e-9)) }

// Noise estimates the standard deviation of values of which up to half may be
// outliers. It is Qn, from Rousseeuw and Croux, "Alternatives to the Median
// Absolute Deviation" (1993), and is NaN for fewer than two values.
func Noise(values []float64) float64 {
	// Qn looks at all pairs, and this many values already fix it to 5%.
	const most = 256
	n := min(len(values), most)
	if n < 2 {
		return math.NaN()
	}
	distances := make([]float64, 0, n*(n-1)/2)
	for i := range n {
		for j := range i {
			distances = append(distances, math.Abs(values[i*len(values)/n]-values[j*len(values)/n]))
		}
	}
	slices.Sort(distances)
	bias := float64(n) / (float64(n) + []float64{3.8, 1.4}[n%2])
	if n < 10 {
		bias = []float64{0.399, 0.994, 0.512, 0.844, 0.611, 0.857, 0.669, 0.872}[n-2]
	}
	half := n/2 + 1
	return 2.2219 * bias * distances[half*(half-1)/2-1]
}
