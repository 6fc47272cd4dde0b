// Package shrink cuts a failing stress program down to a small one that fails
// the same check.
//
// A try costs a process, and under a profiler several seconds, so candidates
// are tried side by side. Edits name operations by their first line numbers, so
// those that succeeded one by one can be tried together in the next round.
package shrink

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// A Shrinker holds the smallest program so far that fails.
type Shrinker struct {
	// fails runs a program once. It is false once its context is done.
	fails func(context.Context, program.Program) bool
	// width is how many candidates to try side by side.
	width func() int
	best  candidate
	// tries is how many runs a candidate gets to fail in, since a fault may come and go.
	tries int
	// tidies is true once deleting unused objects has kept the fault, so every candidate is tidied.
	tidies bool
	// passed holds the text of each candidate that did not fail.
	passed map[string]bool
}

// A candidate is a legal program, with the edits that made it from the best one.
type candidate struct {
	program    program.Program
	text       string
	runsKernel bool
	// size orders programs: features, then operations, then steps, then text.
	size  [4]int
	edits []*edit
}

// New starts from a legal program that has failed once.
func New(p program.Program, width func() int, fails func(context.Context, program.Program) bool) *Shrinker {
	s := &Shrinker{fails: fails, width: width, tries: 1, passed: map[string]bool{}}
	s.best, _ = s.newCandidate(p.Renumbered())
	return s
}

// Program is the smallest so far.
func (s *Shrinker) Program() program.Program { return s.best.program.Renumbered() }

func (s *Shrinker) newCandidate(p program.Program, edits ...*edit) (c candidate, usable bool) {
	for _, e := range edits {
		p = e.apply(p)
	}
	p, plan, err := model.Prune(p)
	if err == nil && s.tidies {
		p, plan, err = model.Prune(tidied(p))
	}
	if err != nil {
		return c, false
	}
	text := p.String()
	c = candidate{p, text, plan.Count(model.KernelRun) > 0, [4]int{p.Features().Count(), p.Operations(), plan.Steps(), len(text)}, edits}
	// Without its last kernel a program may leave no trace, which would be another fault.
	return c, len(p) > 0 && (c.runsKernel || !s.best.runsKernel)
}

// Count runs the smallest program that many times, and returns how many failed.
func (s *Shrinker) Count(ctx context.Context, runs int) int {
	return inParallel(runs, func() bool { return s.fails(ctx, s.Program()) })
}

func inParallel(runs int, run func() bool) int {
	var (
		held    atomic.Int64
		running sync.WaitGroup
	)
	for range runs {
		running.Go(func() {
			if run() {
				held.Add(1)
			}
		})
	}
	running.Wait()
	return int(held.Load())
}

// Confirm runs the program again, to learn how many tries a candidate needs. It
// returns how often it failed. One that never fails again cannot be shrunk.
func (s *Shrinker) Confirm(ctx context.Context) (failed, runs int) {
	const batch, mostRuns, mostTries = 3, 9, 6
	for failed == 0 && runs < mostRuns && ctx.Err() == nil {
		failed, runs = s.Count(ctx, batch), runs+batch
	}
	if failed < runs {
		s.tries = min(2*runs/max(failed, 1), mostTries)
	}
	return failed, runs
}

// Narrow takes out whole features, and then all threads but one.
func (s *Shrinker) Narrow(ctx context.Context) {
	features := s.best.program.Features()
	s.apply(ctx, append(featureEdits(features), threadEdits(s.best.program)...))
	// Taking out a graph feature can leave plain graphs, which count as another.
	s.apply(ctx, featureEdits(s.best.program.Features()&^features))
}

// Reduce takes out operations, and then lowers counts and options. named are
// lines of Program that the fault's message has named. Reduce reports whether
// it ended because no edit was left, and not for lack of time.
func (s *Shrinker) Reduce(ctx context.Context, named []int) bool {
	s.best.program = s.Program()
	s.apply(ctx, focusEdits(s.best.program, named))
	s.amplify(ctx)
	tidy := &edit{apply: tidied}
	s.tidies = tidied(s.best.program).Operations() == s.best.program.Operations() || s.apply(ctx, []*edit{tidy})
	const chunk = 3
	for _, edits := range []func(program.Program) []*edit{
		blockEdits, kindDeletions, simplifications,
		func(p program.Program) []*edit { return deletions(p, chunk) },
		func(p program.Program) []*edit { return deletions(p, 1) },
	} {
		s.apply(ctx, edits(s.best.program))
	}
	s.tidies = false
	// A race needs its repeats, so they are kept until little else can go.
	for progress := true; progress; {
		p := s.best.program
		progress = s.apply(ctx, slices.Concat([]*edit{tidy}, countEdits(p), blockEdits(p), simplifications(p), deletions(p, 1)))
	}
	return ctx.Err() == nil
}

// amplify repeats the whole work of a fault that comes and goes. If it then always comes, each candidate needs one try.
func (s *Shrinker) amplify(ctx context.Context) {
	const runs = 4
	if s.tries == 1 {
		return
	}
	c, usable := s.newCandidate(repeated(s.best.program).Renumbered())
	// The new repeat may be nested too deeply.
	_, err := program.Parse(c.text)
	if usable && err == nil && inParallel(runs, func() bool { return s.fails(ctx, c.program.Renumbered()) }) == runs {
		s.best, s.tries = c, 1
	}
}

// apply keeps as many of the edits as it can, and reports whether it kept any.
func (s *Shrinker) apply(ctx context.Context, fresh []*edit) (kept bool) {
	// promising edits each kept the fault, in a round that another won.
	var promising []*edit
	for len(fresh)+len(promising) > 0 && ctx.Err() == nil {
		var round []candidate
		width := s.width()
		add := func(edits ...*edit) bool {
			c, usable := s.newCandidate(s.best.program, edits...)
			if usable && c.text != s.best.text && !s.passed[c.text] && !slices.ContainsFunc(round, func(other candidate) bool { return other.text == c.text }) {
				round = append(round, c)
				return true
			}
			return false
		}
		// The first is tried with the second, then with the third too, and so on.
		for n := 1; n <= len(promising) && len(round) < width; {
			if add(slices.Clone(promising[:n])...) {
				n++
			} else {
				promising = slices.Delete(promising, n-1, n)
			}
		}
		unions := len(round)
		for ; len(fresh) > 0 && len(round) < width; fresh = fresh[1:] {
			add(fresh[0])
		}
		failing := s.try(ctx, round)
		if i := slices.Index(failing[:unions], false); i >= 0 {
			promising = slices.Delete(promising, i, i+1)
		}
		var winner *candidate
		for i := range round {
			if failing[i] && i >= unions {
				promising = append(promising, round[i].edits[0])
			}
			if failing[i] && (winner == nil || slices.Compare(round[i].size[:], winner.size[:]) < 0) {
				winner = &round[i]
			}
		}
		if winner != nil {
			s.best, kept = *winner, true
			promising = slices.DeleteFunc(promising, func(e *edit) bool { return slices.Contains(winner.edits, e) })
		}
	}
	return kept
}

// try reports which candidates fail.
func (s *Shrinker) try(ctx context.Context, round []candidate) []bool {
	failing := make([]bool, len(round))
	var running sync.WaitGroup
	for i, c := range round {
		running.Go(func() {
			// Fewer repeats make a race rarer, so such a candidate must fail more than once.
			runs := 1
			if slices.ContainsFunc(c.edits, func(e *edit) bool { return e.weakens }) {
				runs = 3
			}
			failing[i] = runs == inParallel(runs, func() bool {
				for range s.tries {
					if s.fails(ctx, c.program.Renumbered()) {
						return true
					}
				}
				return false
			})
		})
	}
	running.Wait()
	for i, c := range round {
		s.passed[c.text] = !failing[i] && ctx.Err() == nil
	}
	return failing
}
