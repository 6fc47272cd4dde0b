package hunt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/internal/stress/generate"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/results"
)

// A search runs programs under the profiler. Its fields are under the hunt's lock.
type search struct {
	*Hunt
	config  results.StressConfig
	options generate.Options
	tally   validate.Stress
	// started counts the seeds that were taken, and exhausted means that no more can be.
	started   uint64
	exhausted bool
	used      program.Features
	// checked is by the check's name.
	checked map[string]coverage
	// lastTry is how long the latest try that passed took.
	lastTry time.Duration
}

// A coverage counts the traces for which a check was made, in whole and in part.
type coverage struct{ whole, partial uint64 }

// Search runs programs under the profiler for the budget, or until it has run as
// many as the config says if that is not 0. It narrows each fault as it is
// found, and avoids it from then on. Once half of the time left is gone, it
// cuts the faults down, and then searches again.
//
// probe is a bare run's result, which describes the backend and its devices.
func (h *Hunt) Search(ctx context.Context, config results.StressConfig, budget time.Duration) (_ *validate.Stress, probe *results.Result, err error) {
	began := time.Now()
	s := &search{Hunt: h, config: config, checked: map[string]coverage{}}
	probe, err = s.prepare(ctx)
	if err != nil {
		return nil, nil, err
	}
	for reduced := 0; !s.exhausted && ctx.Err() == nil && h.broken == nil && time.Since(began)+s.lastTry < budget; {
		left := budget - time.Since(began)
		halfway := time.Now().Add(left / 2)
		// The last tenth is for counting how often each fault comes.
		shrinking, cancel := context.WithTimeout(ctx, left*9/10)
		s.explore(ctx, shrinking, func() bool {
			return time.Since(began)+s.lastTry < budget && (len(h.findings) == reduced || time.Now().Before(halfway))
		})
		var cutting sync.WaitGroup
		for _, f := range h.findings[reduced:] {
			cutting.Go(func() { h.cutDown(ctx, shrinking, f) })
		}
		cutting.Wait()
		cancel()
		reduced = len(h.findings)
	}
	s.tally.Features, s.tally.ElapsedNs = s.used.List(), int64(time.Since(began))
	s.listGaps()
	if s.tally.Programs == 0 && h.broken == nil && ctx.Err() == nil {
		err = errors.New("no program was run to its end: raise --budget")
	}
	return &s.tally, probe, errors.Join(err, context.Cause(ctx))
}

// listGaps names the checks that a search with no fault would otherwise seem to have passed.
func (s *search) listGaps() {
	s.tally.Unchecked, s.tally.Partial = []string{}, []validate.Partial{}
	for _, name := range slices.Sorted(maps.Keys(s.checked)) {
		c := s.checked[name]
		if c.whole == 0 {
			s.tally.Unchecked = append(s.tally.Unchecked, name)
		}
		if c.partial > 0 {
			s.tally.Partial = append(s.tally.Partial, validate.Partial{Check: name, Programs: c.partial})
		}
	}
}

// prepare asks a process of its own what the backend lacks, so that this one never holds the GPU.
func (s *search) prepare(ctx context.Context) (*results.Result, error) {
	small := s.config
	small.Programs, small.Threads, small.Operations = 1, 1, 1
	args := configArgs(small)
	if s.config.Program != "" {
		args = []string{"--program=" + s.config.Program}
	}
	probe, err := inScratch(func(dir string) (*results.Result, error) { return s.stress(ctx, dir, s.Workload, args...) })
	switch {
	case err != nil:
		return nil, coded(err)
	case len(probe.Runs) == 0 || probe.Runs[0].Stress == nil:
		return nil, fmt.Errorf("with no profiler: %s", *probe.Error)
	}
	s.Workload.Backend, s.tally.Lacking, s.tally.Seed = *probe.Backend, probe.Runs[0].Stress.Lacking, s.config.Seed
	lacking, err := program.ParseFeatures(s.tally.Lacking...)
	if err == nil {
		s.options, err = generate.OptionsOf(s.config, s.Workload.Backend, lacking)
	}
	return probe, exit.Usage.Wrap(err)
}

// explore tries new programs while more holds. A worker that finds a fault narrows it before it goes on.
func (s *search) explore(ctx, narrowing context.Context, more func() bool) {
	var workers sync.WaitGroup
	for range s.Jobs {
		workers.Go(func() {
			for {
				p, seed := s.next(more)
				if p == nil {
					return
				}
				began := time.Now()
				if f := s.note(p, seed, s.try(ctx, s.profiled, p), time.Since(began)); f != nil {
					s.narrow(narrowing, f)
				}
				if ctx.Err() != nil {
					return
				}
			}
		})
	}
	workers.Wait()
}

func (s *search) next(more func() bool) (program.Program, *uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.exhausted || s.broken != nil || !more() {
		return nil, nil
	}
	seed := s.config.Seed + s.started
	s.started++
	s.exhausted = s.started == s.config.Programs || s.config.Program != ""
	if s.config.Program != "" {
		file, err := model.Read(s.config.Program)
		if err != nil {
			s.broken = exit.Usage.Wrap(err)
			return nil, nil
		}
		return file.Program, nil
	}
	options := s.options
	for _, f := range s.findings {
		// A fault in the trace hides only the checks that it fails, so half of the programs may still have its features.
		if f.narrowed && (f.hidesAll() || s.started%2 == 0 && f.avoid != generate.Combination{}) {
			options.Avoid = append(slices.Clip(options.Avoid), f.avoid)
		}
	}
	p, _ := generate.Program(seed, options)
	if p == nil {
		s.exhausted = true
		s.Notice("the search ends, because every program would show a fault that it has found")
	}
	return p, &seed
}

// note counts a verdict, and returns the finding that it starts, if any.
func (s *search) note(p program.Program, seed *uint64, v verdict, took time.Duration) *finding {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !v.judged {
		return nil
	}
	s.tally.Programs++
	s.used |= p.Features()
	for _, check := range v.checks {
		c := s.checked[check.Name]
		if check.Partial {
			c.partial++
		} else if check.Status != verify.NotCheckable {
			c.whole++
		}
		s.checked[check.Name] = c
	}
	if len(v.failures) == 0 {
		s.lastTry = took
		return nil
	}
	s.tally.Failed++
	for _, failure := range v.failures {
		if !s.knows(p, failure.Check) {
			f := s.newFinding(p, seed, v.blame, failure)
			s.findings = append(s.findings, f)
			s.Notice(fmt.Sprintf("program %d failed the %s check, so it is being narrowed", s.tally.Programs, f.Check))
			return f
		}
	}
	return nil
}

// knows reports whether a fault found so far may explain a failure. While one is
// being narrowed it may explain any of its check. Another fault will come again.
func (h *Hunt) knows(p program.Program, check string) bool {
	return slices.ContainsFunc(h.findings, func(f *finding) bool {
		// A runtime's fault that comes and goes may spare the bare run, and then looks like the profiler's doing.
		alike := f.Check == check || f.Blame == results.BlameRuntime && check == failureChecks[validate.Disturbed]
		return alike && (!f.narrowed || f.avoid.In(p))
	})
}
