package verify

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/results"
)

// checkCalls holds each copy to a call of its own, and to a sync on that call's thread.
func (r *copyRun) checkCalls() {
	c := &r.check
	dma, kernels := &linker{byID: true}, &linker{byID: true}
	for _, h := range r.hosts {
		for list, n := range map[*callList]*linker{&h.copies: dma, &h.launches: kernels} {
			if len(list.calls) > 0 && list.linked {
				n.all = append(n.all, list)
			}
		}
	}
	source := r.copies[0].lane.source
	complete := r.anySource(func(s profile.Source) bool { return s.Calls && s.AllCalls })
	linkerOf := func(copied tracedCopy) *linker {
		if copied.lane.direction == byKernel {
			return kernels
		}
		return dma
	}
	first, _ := linkerOf(r.copies[0]).find(r.copies[0].call)
	switch {
	case !r.anySource(func(s profile.Source) bool { return s.Calls }):
		return
	case !r.fields.Has(profile.HasCorrelation) && !source.AllCalls || source.LooseCorrelation && first == nil ||
		!complete && slices.ContainsFunc(r.copies, func(copied tracedCopy) bool { return len(linkerOf(copied).all) == 0 }):
		c.calls.skip("the trace does not link its copies to their calls")
		c.timeline.skip("the trace does not link its copies to their calls")
		return
	}
	var unlinked, shared, failed, early, late, tangled uint64
	var worst int64
	r.calls = map[uint32]span{}
	lastEnd, lastCall := map[*hostThread]int64{}, map[*hostThread]int64{}
	for _, copied := range r.copies {
		list, at := linkerOf(copied).find(copied.call)
		switch {
		case list == nil:
			unlinked++
			continue
		case !list.claimed.add(at):
			shared++
			continue
		case list.failed[copied.call]:
			failed++
		}
		start := list.calls[at].start
		r.calls[copied.call] = span{start, list.end(at) - start}
		if list.tangled(at, hostNs+source.ResolutionNs) {
			tangled++
		}
		r.firstCall, r.lastReturn = min(cmp.Or(r.firstCall, start), start), max(r.lastReturn, list.end(at))
		if copied.lane.fields.Has(profile.HasThread) && list.host.fields.Has(profile.HasThread) && copied.lane.thread != list.host.thread {
			unlinked++
		}
		lastEnd[list.host], lastCall[list.host] = max(lastEnd[list.host], copied.end()), max(lastCall[list.host], start)
		if start-copied.start > deviceNs+source.ResolutionNs {
			early, worst = early+1, max(worst, start-copied.start)
		}
	}
	syncsTraced := complete && r.otherCalls || r.eventSyncs && r.streamSyncs
	for h, end := range lastEnd {
		if r.source.Status != results.OK || !syncsTraced {
			break
		}
		returned := h.waitedUntil(lastCall[h], end-deviceNs-source.ResolutionNs)
		r.lastReturn = max(r.lastReturn, returned)
		switch {
		case returned == 0:
			c.syncs.echo("%s%s: no sync call follows the last copy", r.prefix, h.name())
		case end-returned > deviceNs+source.ResolutionNs:
			late, worst = late+1, max(worst, end-returned)
		}
	}
	switch {
	case unlinked > 0:
		c.calls.echo("%s%s a correlation id that no call of its thread has", r.prefix, have(unlinked, "copy"))
	case shared > 0:
		c.calls.echo("%s%s the call of another", r.prefix, have(shared, "copy"))
	case failed > 0:
		c.calls.echo("%s%s a call that returns an error", r.prefix, have(failed, "copy"))
	case early > 0:
		c.timeline.echo("%s%s a start before the call, by up to %s", r.prefix, have(early, "copy"), nanoseconds(worst))
	case tangled > 0:
		c.timeline.echo("%s%s a call that overlaps the thread's call before it, or one of its syncs", r.prefix, have(tangled, "copy"))
	case late > 0:
		c.timeline.echo("%sthe last copy of %s ends up to %s after the sync that waited for it", r.prefix, quantity.Plural(late, "thread"), nanoseconds(worst))
	}
	c.calls.hold(uint64(len(r.copies)), "copy", ", each with one call of its own")
	c.timeline.hold(uint64(len(r.copies)), "copy", " with cause before effect, among calls, syncs and copies")
}

// tangled reports whether a call overlaps the one before it or a sync, which one thread cannot do.
func (l *callList) tangled(at int, tolerance int64) bool {
	if !l.host.fields.Has(profile.HasThread) {
		return false
	}
	start, syncs := l.calls[at].start, &l.host.syncs
	next := syncs.from(l.end(at) - tolerance)
	return at > 0 && l.end(at-1)-start > tolerance || next > 0 && syncs.end(next-1)-start > tolerance
}

// waitedUntil looks at the thread's syncs between a call and its next copy call. It gives
// the first return that is not before done, or else the last, or 0 if there is none.
func (h *hostThread) waitedUntil(after, done int64) (returned int64) {
	until := int64(math.MaxInt64)
	for _, list := range []*callList{&h.copies, &h.launches, &h.replays} {
		for _, c := range list.calls {
			if c.start > after {
				until = min(until, c.start)
			}
		}
	}
	for at := h.syncs.from(after); at < len(h.syncs.calls) && h.syncs.calls[at].start < until && returned < done; at++ {
		returned = h.syncs.end(at)
	}
	return returned
}

// checkSpareCopyCalls finds calls that are doubled, and copy calls that copied nothing.
func (q *verification) checkSpareCopyCalls() {
	t := &q.check.calls
	if t.held == 0 || t.failed() || t.skipped != "" {
		return
	}
	for _, h := range q.hosts {
		var spare, doubled uint64
		for at := 1; at < len(h.syncs.calls) && h.fields.Has(profile.HasThread); at++ {
			if h.syncs.end(at-1)-h.syncs.calls[at].start > hostNs+h.source.ResolutionNs {
				doubled++
			}
		}
		if doubled > 0 {
			q.check.syncs.echo("%s: %s a start before the return of the one ahead", h.name(), have(doubled, "sync call"))
		}
		for at, c := range h.copies.calls {
			if !h.copies.claimed.has(at) && !h.copies.failed[c.id] {
				spare++
			}
		}
		if twins := h.copies.twins + h.launches.twins; twins > 0 {
			t.fault("%s: %s the correlation id of another", h.name(), have(twins, "call"))
		} else if spare > 0 {
			t.fault("%s has %s that copied nothing", h.name(), quantity.Plural(spare, "copy call"))
		}
	}
}

// checkCopyRecords holds each timed copy, or its call, to the time that the records give it.
func (q *verification) checkCopyRecords(ctx context.Context, runs map[string]*copyRun) error {
	type lane struct {
		fit   clockFit
		steps uint64
		first uint64
	}
	lanes := map[streamKey]*lane{}
	var order []streamKey
	_, err := eachBatch(ctx, q.result, func(batch *results.Batch) {
		r := runs[batch.Run]
		for _, record := range batch.Copies {
			if r == nil || record.Sequence >= uint64(len(r.timed[record.Stream])) {
				continue
			}
			key := streamKey{batch.Run, record.Stream}
			if lanes[key] == nil {
				lanes[key], order = new(lane), append(order, key)
			}
			l := lanes[key]
			least, most := r.offsets(r.timed[record.Stream][record.Sequence], record, batch.SyncedUnixNs)
			if !l.fit.add(record.StartUnixNs, least, most) {
				if l.steps == 0 {
					l.first = record.Sequence
				}
				l.steps++
			}
		}
	})
	anchors := map[int]*process{}
	anchored := map[*copyRun]bool{}
	for _, key := range order {
		l, r := lanes[key], runs[key.run]
		name := phrasef("%sstream %d", r.prefix, key.stream)
		if l.steps > 0 {
			q.check.times.echo("%s: the copies stray from the records', in %s of up to %s, from copy %d on", name, quantity.Plural(l.steps, "step"), nanoseconds(l.fit.worst), l.first)
			continue
		}
		if anchors[r.source.Host.PID] == nil {
			anchors[r.source.Host.PID] = new(process)
		}
		anchors[r.source.Host.PID].anchor(&l.fit, r.copies[0].lane.source, phrasef("the copies of %s", name))
		if !anchored[r] {
			anchored[r] = true
			anchors[r.source.Host.PID].anchors = append(anchors[r.source.Host.PID].anchors, r.ends()...)
		}
	}
	for _, pid := range slices.Sorted(maps.Keys(anchors)) {
		q.checkAnchors(anchors[pid].anchors)
	}
	return err
}

// ends hold all the run's copies and their calls, timed or not, inside the run.
func (r *copyRun) ends() []anchor {
	first, last := min(r.copies[0].start, cmp.Or(r.firstCall, math.MaxInt64)), r.lastReturn
	for _, c := range r.copies {
		last = max(last, c.end())
	}
	return runAnchors(span{first, last - first}, r.source.BeginUnixNs, r.source.EndUnixNs, r.copies[0].lane.source, phrasef("the copies of %s", runName(r.prefix)))
}

// offsets bounds the trace's time less the records' by one copy. synced is the time of a sync after it, or 0.
func (r *copyRun) offsets(c tracedCopy, record results.Copied, synced int64) (least, most int64) {
	// A record's end may come from the device's events, which are tied to the host's clock by one sync.
	const eventNs = 1_000_000
	slack := recordNs + c.lane.source.ResolutionNs
	least, most = -unbounded, c.start-*cmp.Or(r.source.StartUnixNs, &r.source.BeginUnixNs)+slack+deviceNs
	call, linked := r.calls[c.call]
	switch end := record.StartUnixNs + record.DurationNs; {
	case r.source.Copy.Timing == "device":
		least = c.end() - end - eventNs
	case linked:
		least, most = call.end()-end-slack, call.start-record.StartUnixNs+slack
	default:
		most = c.start - record.StartUnixNs + slack + deviceNs
	}
	if synced != 0 && least == -unbounded {
		least = c.end() - synced - slack - deviceNs - (synced-record.StartUnixNs)/driftShare
	}
	return least, most
}
