package verify

import (
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/stress/model"
)

// knowsThreads reports whether the records give the thread ids of the operating system.
func (q *stressVerification) knowsThreads(records []*profile.Record) bool {
	return !slices.ContainsFunc(records, func(r *profile.Record) bool { return !r.Fields.Has(profile.HasThread) }) &&
		slices.ContainsFunc(records, func(r *profile.Record) bool { return q.threads[r.Thread] })
}

// callsWerePaused reports whether a pause explains a look's kernels with no thread.
// A profiler takes the thread from the launch call, and may have missed only that.
func (q *stressVerification) callsWerePaused(g *lookalikes) bool {
	unknown := slices.DeleteFunc(slices.Clone(g.traced), func(r *profile.Record) bool { return r.Fields.Has(profile.HasThread) && q.threads[r.Thread] })
	return uint64(len(unknown)) <= g.presence.optional
}

// pairKernels splits a look's kernels by thread. Where a thread's must run one
// after another, the nth in the trace is the nth in the program.
func (q *stressVerification) pairKernels(g *lookalikes) {
	if len(g.traced) == 0 {
		return // None had to be in the trace.
	}
	type part struct {
		expected []workRef
		presence presence
		traced   []*profile.Record
	}
	byThread, parts := q.knowsThreads(g.traced), map[int64]*part{}
	var order []int64
	partOf := func(thread int64) *part {
		if !byThread {
			thread = 0
		}
		if parts[thread] == nil {
			parts[thread], order = new(part), append(order, thread)
		}
		return parts[thread]
	}
	for _, w := range g.expected {
		p := partOf(w.thread(w.work().Call.Thread))
		p.presence.add(w.work().Traced)
		if w.work().Traced != model.Forbidden {
			p.expected = append(p.expected, w)
		}
	}
	for _, r := range g.traced {
		partOf(r.Thread).traced = append(partOf(r.Thread).traced, r)
	}
	// The operating system may give an ended thread's id to another.
	threadGap := gapAlike
	switch {
	case byThread:
		q.check.threads.hold(uint64(len(g.traced)), "kernel", " on the thread that launched it")
	case q.callsWerePaused(g):
		threadGap = gapPause
		q.check.threads.excuse("some kernels were launched while the profiler may have been paused")
	default:
		threadGap = gapNoThreads
		q.check.threads.skip("the trace does not give each kernel the operating system's id of its thread")
	}
	for _, thread := range order {
		p := parts[thread]
		if should := p.presence.bounds(); should.miss(uint64(len(p.traced))) > 0 {
			q.check.threads.echo("thread %d has %s of %s in the trace, and should have %v",
				thread, quantity.Plural(len(p.traced), "run"), g.describe(), should)
			q.leaveUnpaired(g.expected, g.traced, gapFailed)
			return
		}
	}
	for _, thread := range order {
		p := parts[thread]
		disorder := q.disorder(p.expected, threadGap)
		q.checkTwins(p.traced, disorder == nil, g)
		// One with no time has no place among the others.
		unplaced := slices.IndexFunc(p.traced, func(r *profile.Record) bool { return r.StartNs <= 0 })
		switch {
		case disorder != nil:
			q.leaveUnpaired(p.expected, p.traced, disorder)
		case len(p.traced) != len(p.expected):
			q.leaveUnpaired(p.expected, p.traced, gapPause)
		case unplaced >= 0 && len(p.traced) > 1:
			q.leaveUnpaired(p.expected, p.traced, timesGap(p.traced[unplaced]))
		default:
			for i, w := range p.expected {
				w.traced[w.index] = p.traced[i]
			}
		}
	}
}

// disorder is nil if each of the kernels must end before the next starts.
// threadGap is why those of several threads are in one list.
func (q *stressVerification) disorder(kernels []workRef, threadGap *stressGap) *stressGap {
	if !slices.ContainsFunc(kernels, func(w workRef) bool { return w.work().Shown.Ordered }) && len(kernels) > 0 {
		return gapAlike
	}
	for i, w := range kernels {
		before := kernels[max(i, 1)-1]
		switch {
		case w.stressProgram != before.stressProgram:
			if !w.follows(before.stressProgram) {
				return threadGap
			}
		case w.work().Call.Thread != before.work().Call.Thread:
			return threadGap
		case w.work().Shown == before.work().Shown:
		case !q.kernelFields.Has(profile.HasGrid | profile.HasBlock):
			return gapNoGeometry
		default:
			return gapAlike
		}
	}
	if slices.ContainsFunc(kernels, func(w workRef) bool { return !w.work().Shown.Ordered }) {
		return gapAlike
	}
	return nil
}

// leaveUnpaired notes why it is not known which record is which kernel. Their
// process and device can still be checked, if all should have the same.
func (q *stressVerification) leaveUnpaired(kernels []workRef, records []*profile.Record, why *stressGap) {
	onePlace := !slices.ContainsFunc(kernels, func(w workRef) bool { return w.process != kernels[0].process || w.device != kernels[0].device })
	for _, w := range kernels {
		w.unpaired[w.index] = why
		if !onePlace {
			q.omitWork(&q.check.processes, w.work(), why)
			q.omitWork(&q.check.devices, w.work(), why)
		}
	}
	if onePlace && len(kernels) > 0 {
		first := kernels[0]
		first.unpairedRecords[first.index] = records
	}
}

// checkTwins looks for a doubled record where the count is right, as it is when
// another was lost or was optional. Kernels that overlap may have equal records by chance.
func (q *stressVerification) checkTwins(records []*profile.Record, inOrder bool, g *lookalikes) {
	t, seen := &q.check.duplicates, map[profile.Record]bool{}
	for _, r := range records {
		switch {
		case len(records) == 1:
		case !r.Fields.Has(profile.HasTimes) && !r.Fields.Has(profile.HasDispatch):
			q.omit(t, 1, "kernel", gapNoTimes)
		case !seen[*r]:
			seen[*r] = true
		case r.Fields.Has(profile.HasDispatch), inOrder && r.EndNs-r.StartNs > r.Source.ResolutionNs:
			t.fault("a record of %s has the times and ids of another", g.describe())
		default:
			q.omit(t, 1, "kernel", gapAlike)
		}
	}
}
