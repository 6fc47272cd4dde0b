package verify

import (
	"cmp"
	"slices"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
)

// checks has a tally for each check of a verdict.
type checks struct {
	trace, count, dropped, processes, threads, streams, devices, duplicates, correlation tally
	geometry, marks, ranges, order, times, durations, copies, bytes                      tally
	calls, syncs, timeline                                                               tally
}

// tallies lists the checks in the order of a verdict. Each comes with what it
// needs of a format, and the checks whose failure would explain its echoes.
func (q *verification) tallies() []*tally {
	c := &q.check
	row := func(t *tally, name string, needs profile.Lacks, follows ...*tally) *tally {
		t.name, t.needs, t.follows = name, needs, follows
		return t
	}
	return []*tally{
		row(&c.trace, "trace", 0),
		row(&c.count, "count", 0),
		row(&c.dropped, "dropped", profile.NoDropCount),
		row(&c.processes, "processes", profile.NoProcess, &c.count),
		row(&c.threads, "threads", profile.NoThread, &c.count, &c.processes),
		row(&c.streams, "streams", profile.NoStream, &c.count, &c.threads),
		row(&c.devices, "devices", 0, &c.count, &c.threads, &c.streams),
		row(&c.duplicates, "duplicates", profile.NoTimes),
		row(&c.correlation, "correlation", profile.NoCorrelation, &c.count, &c.order),
		row(&c.geometry, "geometry", profile.NoGeometry, &c.count),
		row(&c.marks, "marks", profile.NoMarks, &c.count),
		row(&c.ranges, "ranges", profile.NoRanges, &c.count),
		row(&c.order, "order", profile.NoTimes, &c.duplicates, &c.count),
		row(&c.times, "times", profile.NoTimes, &c.timeline, &c.durations, &c.order, &c.calls, &c.count),
		row(&c.durations, "durations", profile.NoTimes, &c.count),
		row(&c.copies, "copies", profile.NoCopies),
		row(&c.bytes, "bytes", profile.NoCopySizes, &c.copies),
		row(&c.calls, "calls", profile.NoLaunchCalls, &c.correlation, &c.order, &c.count),
		row(&c.syncs, "syncs", profile.NoSyncCalls, &c.calls, &c.timeline, &c.times),
		row(&c.timeline, "timeline", profile.NoTimes, &c.durations, &c.correlation, &c.calls, &c.order, &c.marks, &c.count),
	}
}

// CheckNames lists the checks in the order of a verdict.
func CheckNames() []string {
	var list []string
	for _, t := range new(verification).tallies() {
		list = append(list, t.name)
	}
	return list
}

// A scope says what the checks mean for one kind of result.
type scope interface {
	// applies is false for a check that the result gives nothing to look for.
	applies(*tally) bool
	// inAll is true for a check that applies, and that the trace's format can support.
	inAll(*tally) bool
	// whyIdle explains a check that met nothing to look at.
	whyIdle(*tally) string
}

// judge concludes each check, and sets the verdict by them.
func (v *Verdict) judge(tallies []*tally, options Options, s scope) {
	v.Verdict = Pass
	all := slices.ContainsFunc(slices.Concat(options.Require, options.RequireIfPresent), isAll)
	for _, t := range tallies {
		check := t.conclude(s.whyIdle(t))
		required := options.Requires(t.name) || listed(options.RequireIfPresent, t.name) && s.applies(t) || all && s.inAll(t)
		if required && check.Status == NotCheckable {
			check.Status, check.Detail = Fail, "required, but not checkable: "+check.Detail
			// With no trace, nothing can be checked.
			if first := tallies[0]; first.failed() {
				check.SameAs = first.name
			}
		}
		if check.Status == Fail {
			v.Verdict = Fail
		}
		v.Checks = append(v.Checks, check)
	}
}

func (q *verification) verdict() *Verdict {
	v := &Verdict{
		Found: q.found + q.copyKernels, Others: []Other{}, Traces: append([]profile.Source{}, q.sources...), Notes: q.notes,
		Expected: q.kernels.most + q.paused + q.copyLaunches, Optional: q.kernels.most + q.paused - q.kernels.least,
		DurationError: q.durationError(), Window: q.covered,
	}
	// Where no stream could be named, the count says what the other checks know of the loss.
	if c := &q.check; c.count.headline != "" && c.count.faults == 0 {
		if detail := firstWithEchoes(&c.streams, &c.threads, &c.processes); detail != nil {
			c.count.findings, c.count.faults = detail.echoes, detail.echoed
		}
	}
	v.judge(q.tallies(), q.options, q)
	for name, count := range q.others {
		v.Others = append(v.Others, Other{name, *count})
	}
	slices.SortFunc(v.Others, commonestFirst)
	return v
}

func commonestFirst(a, b Other) int {
	return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name))
}

func firstWithEchoes(tallies ...*tally) *tally {
	for _, t := range tallies {
		if t.echoed > 0 {
			return t
		}
	}
	return nil
}

// lacks is what none of the files can hold.
func (q *verification) lacks() profile.Lacks {
	if len(q.sources) == 0 {
		return 0
	}
	lacks := ^profile.Lacks(0)
	for _, source := range q.sources {
		own := source.Lacks
		if source.LooseCorrelation {
			own |= profile.NoCorrelation
		}
		lacks &= own
	}
	return lacks
}

func (q *verification) anyRun(has func(*run) bool) bool {
	return slices.ContainsFunc(q.processes, func(p *process) bool { return slices.ContainsFunc(p.runs, has) })
}

// canHoldCalls is false for a plain CSV with no calls too, since a tool that writes one need not know of them.
func (q *verification) canHoldCalls() bool {
	return q.lacks()&profile.NoLaunchCalls == 0 && q.anySource(func(s profile.Source) bool { return s.Calls || s.Format != "csv" })
}

func (q *verification) replayed() bool {
	return q.anySource(func(s profile.Source) bool { return s.Replayed })
}

func (q *verification) inAll(t *tally) bool {
	if !q.applies(t) || t.needs&q.lacks() != 0 {
		return false
	}
	markers := q.anyRun(func(r *run) bool { return r.config.Markers })
	calls := q.canHoldCalls()
	switch c := &q.check; t {
	case &c.marks:
		return markers
	case &c.ranges:
		return markers && !q.options.Window
	case &c.durations:
		return !q.replayed() && !q.anyRun(func(r *run) bool { return r.config.EarlyRelease })
	case &c.order:
		return !q.anyRun(func(r *run) bool { return r.config.EarlyRelease })
	case &c.calls, &c.syncs:
		return calls && !q.anyRun(func(r *run) bool { return !hasCalls(r.config) || t == &c.syncs && r.config.Wait == unknownWait })
	case &c.timeline:
		return calls || markers && q.lacks()&profile.NoMarks == 0
	}
	return true
}

func (q *verification) applies(t *tally) bool {
	switch c := &q.check; t {
	case &c.trace, &c.dropped, &c.times, &c.calls, &c.timeline:
		return true
	case &c.copies, &c.bytes:
		return len(q.copies) > 0
	case &c.count:
		return len(q.processes) > 0 || q.copyLaunches > 0
	}
	return len(q.processes) > 0
}

func (q *verification) whyIdle(t *tally) string {
	switch c := &q.check; {
	case !q.applies(t) && (t == &c.copies || t == &c.bytes):
		return "the result lists no copies"
	case !q.applies(t):
		return "the result lists no dispatches"
	case (t == &c.calls || t == &c.syncs || t == &c.timeline) && !q.anySource(func(s profile.Source) bool { return s.Calls }):
		return noCalls
	case len(q.processes) == 0:
		return "the trace's copies cannot be matched one by one"
	case q.found == 0:
		return "the trace has none of the result's kernels"
	case q.options.Window:
		return "the window holds nothing that had to be in the trace"
	}
	return noKernelRequired
}
