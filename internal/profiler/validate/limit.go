package validate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
)

const (
	// A search starts this far below the bare rate, and goes as far again below its start.
	searchDepth = 32
	// searchPrecision is how close the rates on the two sides of the limit end up.
	searchPrecision = 1.1
)

// Effect is what happened at one rate.
type Effect string

// The effects.
const (
	Held   Effect = "held"
	Failed Effect = "failed"
	Slowed Effect = "slowed"
	// Unreached is a rate that the workload misses with no profiler too.
	Unreached Effect = "unreached"
)

// Limit is the result of a search for the highest rate that a profiler takes.
// Rates are dispatches a second.
type Limit struct {
	// Bare is the rate with no pacing and no profiler.
	Bare float64 `json:"bare_per_second"`
	// Held is the highest rate with a right trace and no slowing.
	Held *float64 `json:"held_per_second"`
	// Broke is the lowest rate that failed or was slowed, as By says. It is nil
	// if the workload ran out of speed first.
	Broke       *float64 `json:"broke_per_second"`
	By          *Effect  `json:"broken_by"`
	MaxSlowdown float64  `json:"max_slowdown"`
	Steps       []Step   `json:"steps"`
}

// Step is one rate that was tried.
type Step struct {
	Rate float64 `json:"asked_per_second"`
	// Reached is nil if the profiled workload did not finish.
	Reached *float64 `json:"reached_per_second"`
	Effect  Effect   `json:"effect"`
	// Workload names the entry of the report that has the details.
	Workload string `json:"workload"`
}

// Search describes a search for the limit.
type Search struct {
	// At returns the workload paced at a rate. Zero is unpaced.
	At func(rate float64) Workload
	// Start is the first rate. Zero derives it from the bare rate.
	Start float64
	// MaxSlowdown is the share of the rate that a profiler may cost.
	MaxSlowdown float64
}

// FindLimit raises the rate until the profiler fails or slows the workload.
func (s *Session) FindLimit(ctx context.Context, search Search) error {
	unpaced, err := s.runBare(ctx, search.At(0))
	if err != nil {
		return err
	}
	if unpaced.DispatchesPerSecond < 1 {
		return errors.New("the workload does less than one dispatch a second, which leaves no rate to search")
	}
	s.report.Limit = &Limit{Bare: unpaced.DispatchesPerSecond, MaxSlowdown: search.MaxSlowdown, Steps: []Step{}}
	return s.report.Limit.search(search.Start, func(rate float64) (Step, error) {
		step, err := s.step(ctx, search, rate)
		// One slow process may be the machine's doing.
		if err == nil && step.Effect == Slowed {
			step, err = s.step(ctx, search, rate)
		}
		if err == nil {
			s.options.Notice(fmt.Sprintf("%s dispatches a second: %s", quantity.Rate(rate), step.Effect))
		}
		return step, err
	})
}

// search doubles or quarters the rate until it has one on each side of the
// limit, and then narrows the gap.
func (l *Limit) search(start float64, try func(rate float64) (Step, error)) error {
	top := round(l.Bare)
	rate := round(min(cmp.Or(start, top/searchDepth), top))
	floor, ceiling := max(rate/searchDepth, 1), top
	for {
		step, err := try(rate)
		if err != nil {
			return err
		}
		l.Steps = append(l.Steps, step)
		switch step.Effect {
		case Held:
			l.Held = &step.Rate
		case Unreached:
			ceiling = rate
		default:
			ceiling, l.Broke, l.By = rate, &step.Rate, &step.Effect
		}
		var done bool
		switch {
		case l.Held == nil:
			done, rate = rate/4 < floor, round(rate/4)
		case l.Broke != nil:
			done, rate = ceiling <= *l.Held*searchPrecision, round(math.Sqrt(*l.Held*ceiling))
		default:
			// With no fault in sight, a rate out of the workload's reach ends the search.
			done, rate = ceiling < top || rate == top, round(min(2*rate, top))
		}
		if done {
			return nil
		}
	}
}

// round keeps three digits, so that a rate can be typed again.
func round(rate float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(max(rate, 1), 'g', 3, 64), 64)
	return rounded
}

func (s *Session) step(ctx context.Context, search Search, rate float64) (Step, error) {
	w := search.At(rate)
	w.Name = fmt.Sprintf("step-%d", len(s.report.Workloads)+1)
	step := Step{Rate: rate, Effect: Held, Workload: w.Name}
	outcome, err := s.judge(ctx, w, false)
	if err != nil {
		return step, err
	}
	reached, share := outcome.profiled().DispatchesPerSecond, 1-search.MaxSlowdown
	if reached > 0 {
		step.Reached = &reached
	}
	if outcome.Verdict != verify.Pass {
		step.Effect = Failed
		return step, nil
	}
	if reached >= share*rate {
		return step, nil
	}
	// Only a bare run at the same pace can say whose fault the shortfall is.
	bare, err := s.runBare(ctx, w)
	if err != nil {
		return step, err
	}
	outcome.bare = append(outcome.bare, bare)
	outcome.conclude(nil)
	step.Effect = Unreached
	if reached < share*bare.DispatchesPerSecond {
		step.Effect = Slowed
	}
	return step, nil
}
