package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/results"
)

// Options adjust the checks. The zero value is the default.
type Options struct {
	// Require names checks that fail where they would be not checkable. "all"
	// stands for every check that applies to the result and that the trace's
	// format can support.
	Require []string
	// RequireIfPresent is Require for a series of unlike workloads. It passes over
	// a check that the result gives nothing to look for.
	RequireIfPresent []string
	// Tolerance replaces the time by which a trace's duration may exceed the ledger's.
	Tolerance time.Duration
	// Window accepts a trace of one unbroken stretch of the run.
	Window bool
}

// Validate refuses a check that does not exist.
func (o Options) Validate() error {
	for _, name := range slices.Concat(o.Require, o.RequireIfPresent) {
		if !isAll(name) && !isStressCheck(name) && !slices.ContainsFunc(CheckNames(), func(check string) bool { return names(name, check) }) {
			return exit.Usage.Errorf("--require: there is no check %q: choose from all, %s", name, strings.Join(CheckNames(), ", "))
		}
	}
	if o.Tolerance < 0 {
		return exit.Usage.Errorf("--tolerance: must not be negative")
	}
	return nil
}

// Requires reports whether Require has a check by its own name.
func (o Options) Requires(check string) bool { return listed(o.Require, check) }

func listed(list []string, check string) bool {
	return slices.ContainsFunc(list, func(typed string) bool { return names(typed, check) })
}

func isAll(typed string) bool { return strings.EqualFold(strings.TrimSpace(typed), "all") }

// names takes a check's name in the singular too.
func names(typed, check string) bool {
	typed = strings.ToLower(strings.TrimSpace(typed))
	return slices.Contains([]string{typed, typed + "s", typed + "es", strings.TrimSuffix(typed, "y") + "ies"}, check)
}

// A verification is one comparison of a trace with a result.
type verification struct {
	options Options
	*expectation
	*observation
	sources []profile.Source
	// foreign counts kernels of processes that the result does not list.
	foreign uint64
	notes   []string
	// shared caches sharesGPU.
	shared *bool
	// widest covers the allowance of every run so far.
	widest allowance
	// durationErrors are a sample of traced less ledger durations, and errorRange the extremes of all.
	durationErrors []int64
	errorRange     [2]int64
	// doubled counts the kernels that repeat another.
	doubled uint64
	covered []Stretch

	check checks
}

func (q *verification) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(q.notes, text) {
		q.notes = append(q.notes, text)
	}
}

// Files checks the trace in the given files and folders against a result. An
// absent or empty trace is a failed verdict. A cut-off or unknown one is an
// error with exit.Usage.
func Files(ctx context.Context, result *results.Result, paths []string, options Options) (*Verdict, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	if isStress(result) {
		return stressFiles(ctx, result, paths, options)
	}
	if i := slices.IndexFunc(options.Require, isStressCheck); i >= 0 {
		return nil, exit.Usage.Errorf("--require: %s is checked only for stress programs", options.Require[i])
	}
	expected, err := expect(result)
	if err != nil {
		return nil, err
	}
	expected.cutOff = expected.cutOff || options.Window
	if err := expected.applyPauses(ctx); err != nil {
		return nil, err
	}
	q := &verification{options: options, expectation: expected, observation: newObservation(expected)}
	q.tallies()
	listing, err := profile.Read(ctx, paths, q.observe)
	if err != nil {
		return nil, err
	}
	q.sources, q.notes = listing.Sources, listing.AllNotes()
	q.settle()
	if result.Status != results.OK {
		q.note("the result's own status is %s", result.Status)
	}
	q.checkTrace(listing)
	q.checkAliases()
	if q.found > 0 || len(q.hosts) > 0 {
		if err := q.checkDispatches(ctx); err != nil {
			return nil, err
		}
	}
	q.checkCount()
	q.checkStamps()
	if err := q.checkCopies(ctx); err != nil {
		return nil, err
	}
	return q.verdict(), nil
}

func (q *verification) checkDispatches(ctx context.Context) error {
	if q.options.Window {
		q.allowWindow()
	}
	q.placeInProcesses()
	for _, p := range q.processes {
		q.placeInRuns(p)
		if q.options.Window {
			p.findWindow()
		}
	}
	if err := q.loadLedger(ctx); err != nil {
		return err
	}
	for _, p := range q.processes {
		for _, r := range p.runs {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if q.found > 0 && !r.unseen {
				q.checkRun(p, r)
			}
		}
		q.checkMarkers(p)
	}
	if err := q.checkTimelines(ctx); err != nil {
		return err
	}
	// Wrong times would misplace a window's edges.
	if q.options.Window && q.zero+q.backwards == 0 && !q.anyFailed() {
		for _, p := range q.processes {
			q.checkHostEdges(p)
		}
	}
	return nil
}

func (q *verification) anyFailed() bool { return slices.ContainsFunc(q.tallies(), (*tally).failed) }

func (q *verification) checkRun(p *process, r *run) {
	forgetZeroStreams(r.sets)
	adoptThreads(r.sets)
	r.fields = q.fields
	if len(r.sets) > 0 {
		r.fields = sharedFields(r.sets)
	}
	r.readTags()
	r.levelPause(p)
	misplaced := q.check.threads.faults + q.check.streams.faults
	q.checkThreads(p, r)
	q.checkStreams(r)
	q.checkDevices(p, r)
	r.misplaced = q.check.threads.faults+q.check.streams.faults > misplaced
	r.tracks = r.makeTracks()
	r.repeats = sync.OnceValues(func() (uint64, uint64) { return repeatedSerials(r.sets) })
	doubled := q.checkDuplicates(r)
	q.checkGeometry(r, doubled)
	losses := q.check.count.faults
	for _, k := range r.tracks {
		q.checkSequence(r, k)
	}
	if r.partial() {
		q.checkWindow(r)
	}
	r.lossNamed = q.check.count.faults > losses
	q.checkCorrelation(r, doubled)
	q.checkSpan(r)
	q.checkDurations(p, r)
}

// anySource reports whether some file of the trace has a property.
func (q *verification) anySource(has func(profile.Source) bool) bool {
	return slices.ContainsFunc(q.sources, has)
}
