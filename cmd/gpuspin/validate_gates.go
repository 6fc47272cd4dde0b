package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/gpuspin/gpuspin/internal/measure/overhead"
	"github.com/gpuspin/gpuspin/internal/measure/sweep"
)

// overheadFlags hold a profiler's overhead to limits.
type overheadFlags struct {
	MaxSlowdown slowdownPercent `default:"5" placeholder:"PERCENT" help:"Exit 1 if the profiler costs more than this share of the rate, such as 5%. With --find-limit, the share that counts as slowed (default 5%)."`
	Expect      []string        `placeholder:"GATE" env:"-" config:"section" help:"Exit 1 unless this holds in every row, such as 'slowdown<=1.5' or 'added_time<2us'. May be repeated."`
}

// slowdownPercent differs from flagvalue.Percentage in that 0.5 has always meant 0.5% here.
type slowdownPercent float64

func (p *slowdownPercent) UnmarshalText(text []byte) error {
	value, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(string(text), "%")), 64)
	if err != nil || !(value > 0 && value < 100) {
		return fmt.Errorf("%s is not a percentage between 0 and 100", text)
	}
	*p = slowdownPercent(value)
	return nil
}

// gates also returns the flags that ask for them again.
func (f *overheadFlags) gates(parsed *kong.Context, searching bool) (gates overhead.Gates, again sweep.Flags, err error) {
	maxSlowdown := 0.0
	if !searching && given(parsed, "max-slowdown") {
		maxSlowdown = float64(f.MaxSlowdown)
		again.Add("max-slowdown", fmt.Sprintf("%g%%", maxSlowdown))
	}
	gates, err = overhead.NewGates(f.Expect, maxSlowdown, searching)
	// A step of a search is reproduced alone, where a gate on the limit has no meaning.
	if !searching {
		for _, text := range f.Expect {
			again.Add("expect", text)
		}
	}
	return gates, again, err
}
