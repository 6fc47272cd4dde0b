package metric

import (
	"math"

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
