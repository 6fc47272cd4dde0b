package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/results"
)

// Options adjust the checks. The zero value is the default.
type Options struct {
	// Require names checks that fail where they would be not checkable. "all"
	// stands for every check that applies to the result.
	Require []string
	// Tolerance replaces the time by which a trace's duration may exceed the ledger's.
	Tolerance time.Duration
}

// Validate refuses a check that does not exist.
func (o Options) Validate() error {
	for _, name := range o.Require {
		if name != "all" && !slices.ContainsFunc(CheckNames(), func(check string) bool { return names(name, check) }) {
			return exit.Usage.Errorf("--require: there is no check %q: choose from all, %s", name, strings.Join(CheckNames(), ", "))
		}
	}
	if o.Tolerance < 0 {
		return exit.Usage.Errorf("--tolerance: must not be negative")
	}
	return nil
}

// names takes a check's name in the singular too.
func names(typed, check string) bool {
	typed = strings.ToLower(strings.TrimSpace(typed))
	return slices.Contains([]string{typed, typed + "s", typed + "es", strings.TrimSuffix(typed, "y") + "ies"}, check)
}

// CheckNames lists the checks in the order of a verdict.
func CheckNames() []string {
	var list []string
	for _, t := range new(verification).tallies() {
		list = append(list, t.name)
	}
	return list
}

// A verification is one comparison of a trace with a result.
type verification struct {
	options Options
	*expectation
	*observation
	// foreign counts kernels of processes that the result does not list.
	foreign uint64
	notes   []string
	// shared caches sharesGPU.
	shared *bool
	// widest covers the allowance of every run so far.
	widest allowance

	check struct {
		trace, count, dropped, processes, threads, streams, devices, duplicates, correlation tally
		geometry, marks, ranges, order, times, durations, copies, bytes                      tally
	}
}

func (q *verification) tallies() []*tally {
	c := &q.check
	named := func(t *tally, name string) *tally {
		t.name = name
		return t
	}
	return []*tally{
		named(&c.trace, "trace"), named(&c.count, "count"), named(&c.dropped, "dropped"),
		named(&c.processes, "processes"), named(&c.threads, "threads"), named(&c.streams, "streams"), named(&c.devices, "devices"),
		named(&c.duplicates, "duplicates"), named(&c.correlation, "correlation"), named(&c.geometry, "geometry"),
		named(&c.marks, "marks"), named(&c.ranges, "ranges"),
		named(&c.order, "order"), named(&c.times, "times"), named(&c.durations, "durations"),
		named(&c.copies, "copies"), named(&c.bytes, "bytes"),
	}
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
	expected, err := expect(result)
	if err != nil {
		return nil, err
	}
	q := &verification{options: options, expectation: expected, observation: newObservation(expected)}
	listing, err := profile.Read(ctx, paths, q.observe)
	if err != nil {
		return nil, err
	}
	q.settle()
	q.notes = listing.AllNotes()
	if result.Status != results.OK {
		q.note("the result's own status is %s", result.Status)
	}
	q.checkTrace(listing)
	if q.found > 0 || len(q.markers) > 0 {
		if err := q.checkDispatches(ctx, listing.Sources); err != nil {
			return nil, err
		}
	}
	q.checkCount()
	q.checkStamps()
	q.checkCopies(listing.Sources)
	return q.verdict(listing.Sources), nil
}

func (q *verification) checkDispatches(ctx context.Context, sources []profile.Source) error {
	q.placeInProcesses()
	for _, p := range q.processes {
		q.placeInRuns(p)
	}
	if err := q.loadLedger(ctx); err != nil {
		return err
	}
	for _, p := range q.processes {
		for _, r := range p.runs {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if q.found > 0 {
				q.checkRun(p, r)
			}
		}
		q.checkMarkers(p, slices.ContainsFunc(sources, func(s profile.Source) bool { return s.Markers }))
	}
	return nil
}

func (q *verification) checkRun(p *process, r *run) {
	adoptThreads(r.sets)
	r.fields = q.fields
	if len(r.sets) > 0 {
		r.fields = sharedFields(r.sets)
	}
	r.readTags()
	q.checkThreads(p, r)
	q.checkStreams(r)
	q.checkDevices(r)
	tracks := r.tracks()
	doubled := q.checkDuplicates(r, tracks)
	q.checkGeometry(r, doubled)
	for _, t := range tracks {
		q.checkSequence(r, t)
	}
	q.checkSpan(r)
	q.checkDurations(r, tracks)
}

func (q *verification) verdict(sources []profile.Source) *Verdict {
	v := &Verdict{
		Verdict: Pass, Found: q.found + q.copyKernels, Others: []Other{}, Traces: append([]profile.Source{}, sources...), Notes: q.notes,
		Expected: q.kernels.most + q.copyLaunches, Optional: q.kernels.most - q.kernels.least,
	}
	for _, t := range q.tallies() {
		check := t.conclude(q.whyIdle(t))
		required := slices.ContainsFunc(q.options.Require, func(name string) bool {
			return names(name, t.name) || name == "all" && q.applies(t)
		})
		if required && check.Status == NotCheckable {
			check.Status, check.Detail = Fail, "required, but not checkable: "+check.Detail
		}
		if check.Status == Fail {
			v.Verdict = Fail
		}
		v.Checks = append(v.Checks, check)
	}
	for name, count := range q.others {
		v.Others = append(v.Others, Other{name, *count})
	}
	slices.SortFunc(v.Others, func(a, b Other) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name)) })
	return v
}

// applies is false for a check of a workload that the result does not hold.
func (q *verification) applies(t *tally) bool {
	switch c := &q.check; t {
	case &c.trace, &c.dropped, &c.times:
		return true
	case &c.copies, &c.bytes:
		return len(q.copies) > 0
	case &c.count:
		return len(q.processes) > 0 || q.copyLaunches > 0
	}
	return len(q.processes) > 0
}

// whyIdle explains a check that met nothing to look at.
func (q *verification) whyIdle(t *tally) string {
	switch {
	case !q.applies(t) && len(q.copies) == 0:
		return "the result lists no copies"
	case !q.applies(t):
		return "the result lists no dispatches"
	case q.found == 0:
		return "the trace has none of the result's kernels"
	}
	return "no kernel had to be in the trace"
}
