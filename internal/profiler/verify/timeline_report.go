package verify

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
)

// report gives at most one finding to each check for each stream.
func (t *timeline) report(w *walker) {
	c := &t.check
	offRecords := false
	for _, l := range w.lanes {
		name := l.name(w.run)
		first := func(check *tally, faults ...fault) {
			if at := slices.IndexFunc(faults, func(f fault) bool { return f.where.count > 0 }); at >= 0 {
				check.echo("%s: %s %s", name, faults[at].what, faults[at].where.name(l.stream))
			}
		}
		first(&c.calls, fault{&l.noCall, "no launch call has the correlation id of"}, fault{&l.sharedCall, "an earlier launch has the call of"},
			fault{&l.foreignCall, "another thread has the launch call of"}, fault{&l.failedCall, "the launch call returns an error, but the kernel ran, in"},
			fault{&l.instantCall, "the launch call takes no time in"})
		first(&c.syncs, fault{&l.noSync, "no sync call follows"}, fault{&l.extraSync, "more sync calls than were made follow"},
			fault{&l.failedSync, "the sync returns an error after"})
		if w.run.kernels.exact() {
			// The marks have been counted, so it is their times or the kernels' that are wrong.
			first(&c.timeline, fault{&l.noMark, "no mark lies between the last run's kernels and"})
		} else {
			first(&c.marks, fault{&l.noMark, "there is no mark for"})
		}
		first(&c.times, fault{&l.offRecords, "the calls or marks stray from the records', in steps of up to " + nanoseconds(w.fit.worst+2*recordNs) + ", at"})
		offRecords = offRecords || l.offRecords.count > 0
		if len(l.disorders) > 0 {
			pair := slices.MaxFunc(slices.Collect(maps.Keys(l.disorders)), func(a, b [2]event) int {
				return cmp.Or(cmp.Compare(l.disorders[a].count, l.disorders[b].count), cmp.Compare(b[0], a[0]), cmp.Compare(b[1], a[1]))
			})
			d := l.disorders[pair]
			c.timeline.echo("%s: %v comes up to %s before %v, in %s", name, pair[1], nanoseconds(d.worst), pair[0], d.name(l.stream))
		}
	}
	if !offRecords {
		t.process.anchor(&w.fit, w.someSet().source, phrasef("the calls and marks of %s", w.lanes[0].stream.worker.name))
	}
	if w.matchedCalls > 0 {
		c.calls.hold(w.matchedCalls, "launch", ", each with one call of its own")
	}
	if w.matchedSyncs > 0 {
		c.syncs.hold(w.matchedSyncs, "sync", ", each where the worker waited")
	}
	if w.run.partial() && w.matchedMarks > 0 {
		c.marks.hold(w.matchedMarks, "mark", ", one for each launch inside the window")
	}
	if checked := max(w.matchedCalls, w.matchedMarks); checked > 0 {
		c.timeline.hold(checked, "launch", " with cause before effect, among "+t.eventKinds(w))
	} else if !w.run.optional() {
		c.timeline.skip("the trace holds no marks or calls for these launches")
	}
}

type fault struct {
	where *dispatchList
	what  string
}

func (t *timeline) eventKinds(w *walker) string {
	kinds := ""
	for _, kind := range []struct {
		name  string
		found bool
	}{{"ranges, ", w.enclosing != nil}, {"marks, ", w.matchedMarks > 0}, {"calls, ", w.matchedCalls > 0}, {"syncs, ", w.matchedSyncs > 0}} {
		if kind.found {
			kinds += kind.name
		}
	}
	return kinds[:len(kinds)-2] + " and kernels"
}

// checkSpareCalls finds launch calls that are doubled, or that launched nothing.
func (t *timeline) checkSpareCalls() {
	c := &t.check.calls
	if !slices.ContainsFunc(t.walkers, func(w *walker) bool { return w.calls != nil }) {
		return
	}
	// A launch call that is captured into a graph starts no kernel.
	graphs := slices.ContainsFunc(t.process.runs, func(r *run) bool { return batched(r.config) })
	others := t.copyKernels
	for _, n := range t.others {
		others += *n
	}
	for _, w := range t.walkers {
		others += w.absent
	}
	var spare uint64
	var where *hostThread
	for _, h := range t.process.hosts {
		if twins := h.launches.twins + h.replays.twins; twins > 0 {
			c.fault("%s: %s the correlation id of another", h.name(), have(twins, "launch call"))
		}
		for _, list := range []*callList{&h.launches, &h.replays} {
			anywhere := t.whole && (list == &h.replays || !graphs)
			for at, call := range list.calls {
				if !list.claimed.has(at) && !list.failed[call.id] && (anywhere || t.duringWalk(h, call.start)) {
					spare, where = spare+1, h
				}
			}
		}
	}
	if spare > others && !c.failed() {
		c.echo("%s has %s that launched no kernel", where.name(), quantity.Plural(spare-others, "launch call"))
	}
}

// duringWalk reports whether a worker was between two of its launches on that thread.
func (t *timeline) duringWalk(h *hostThread, at int64) bool {
	return h.fields.Has(profile.HasThread) && slices.ContainsFunc(t.walkers, func(w *walker) bool {
		return !w.alone && w.calls != nil && w.calls.own != nil && w.calls.own.host == h && at > w.firstCall && at < w.lastCall
	})
}
