package validate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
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
	Broke *float64 `json:"broke_per_second"`
	By    *Effect  `json:"broken_by"`
	// SlowedAt and FailedAt are the lowest rates at which each happened, whether
	// or not the other did.
	SlowedAt    *float64 `json:"slowed_per_second"`
	FailedAt    *float64 `json:"failed_per_second"`
	MaxSlowdown float64  `json:"max_slowdown"`
	Steps       []Step   `json:"steps"`
}

// Step is one rate that was tried.
type Step struct {
	Rate float64 `json:"asked_per_second"`
	// Reached is nil if the profiled workload did not finish.
	Reached *float64 `json:"reached_per_second"`
	Effect  Effect   `json:"effect"`
	// Slowed can be true of a step that failed, too.
	Slowed bool `json:"slowed"`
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

// FindLimit finds the rates at which the profiler slows the workload, and at which it fails.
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
		if err == nil && step.Effect == Slowed && !s.report.Limit.slowedBelow(rate) {
			step, err = s.step(ctx, search, rate)
		}
		if err == nil {
			s.options.Notice(fmt.Sprintf("%s dispatches a second: %s", quantity.Rate(rate), step.Effect))
		}
		return step, err
	})
}

func (l *Limit) slowedBelow(rate float64) bool {
	return slices.ContainsFunc(l.Steps, func(step Step) bool { return step.Slowed && step.Rate < rate })
}

// search finds the first limit of either kind, and then goes on to the other.
func (l *Limit) search(start float64, try func(rate float64) (Step, error)) error {
	once := func(rate float64) (Step, error) {
		if i := slices.IndexFunc(l.Steps, func(step Step) bool { return step.Rate == rate }); i >= 0 {
			return l.Steps[i], nil
		}
		step, err := try(rate)
		if err == nil {
			l.Steps = append(l.Steps, step)
		}
		return step, err
	}
	failed := func(step Step) bool { return step.Effect == Failed }
	slowed := func(step Step) bool { return step.Slowed }

	top := round(l.Bare)
	first := bracket{top: top, breaks: func(step Step) bool { return failed(step) || slowed(step) }}
	err := first.narrow(round(min(cmp.Or(start, top/searchDepth), top)), once)
	l.Held = first.held
	if first.broke == nil {
		return err
	}
	l.Broke, l.By = &first.broke.Rate, &first.broke.Effect
	other := bracket{top: top, held: first.held, breaks: failed}
	if failed(*first.broke) {
		other.breaks = slowed
	}
	// A profiler that fails at every rate has no speed worth measuring.
	if err == nil && (first.held != nil || !failed(*first.broke)) {
		err = other.narrow(first.broke.Rate, once)
	}
	l.SlowedAt, l.FailedAt = l.lowest(slowed), l.lowest(failed)
	return err
}

func (l *Limit) lowest(match func(Step) bool) (rate *float64) {
	for _, step := range l.Steps {
		if match(step) && (rate == nil || step.Rate < *rate) {
			rate = &step.Rate
		}
	}
	return rate
}

// A bracket is the rates on the two sides of one limit. Either may be nil.
type bracket struct {
	top    float64
	breaks func(Step) bool
	held   *float64
	broke  *Step
}

// narrow doubles or quarters the rate until it has one on each side of the
// limit, and then narrows the gap.
func (b *bracket) narrow(rate float64, try func(rate float64) (Step, error)) error {
	floor, ceiling := max(rate/searchDepth, 1), b.top
	for {
		step, err := try(rate)
		switch {
		case err != nil:
			return err
		case b.breaks(step):
			ceiling, b.broke = rate, &step
		case step.Effect == Unreached || step.Reached == nil:
			ceiling = rate
		default:
			b.held = &step.Rate
		}
		var done bool
		switch {
		case b.held == nil:
			done, rate = rate/4 < floor, round(rate/4)
		case b.broke != nil:
			done, rate = ceiling <= *b.held*searchPrecision, round(math.Sqrt(*b.held*ceiling))
		default:
			// With no fault in sight, a rate out of the workload's reach ends the search.
			done, rate = ceiling < b.top || rate == b.top, round(min(2*rate, b.top))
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
	if reached > 0 && reached < share*rate {
		// Only a bare run at the same pace can say whose fault the shortfall is.
		bare, err := s.runBare(ctx, w)
		if err != nil {
			return step, err
		}
		for i := range outcome.Attempts {
			outcome.Attempts[i].Bare = bare
		}
		outcome.measure()
		step.Effect, step.Slowed = Unreached, reached < share*bare.DispatchesPerSecond
	}
	switch {
	case outcome.Verdict == verify.Fail:
		step.Effect = Failed
	case step.Slowed:
		step.Effect = Slowed
	}
	return step, nil
}
