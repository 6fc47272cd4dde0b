package verify

import (
	"math"
	"slices"
)

// A linker finds the call that started a kernel or a copy.
type linker struct {
	// own is the list of the thread that should have made the calls, or nil while
	// that is unknown. all are those of the whole process.
	own *callList
	all []*callList
	// byID is false where calls have to be taken in turn.
	byID bool
	// nested is true where an id is that of a call inside the launch call, which is a later one.
	nested bool
	// strict is true where each kernel of a replay has the id of its call.
	strict bool
	next   int
}

// find gives a nil list if there is no such call.
func (n *linker) find(id uint32) (*callList, int) {
	if !n.byID {
		for n.own != nil && n.next < len(n.own.calls) {
			n.next++
			if !n.own.claimed.has(n.next - 1) {
				return n.own, n.next - 1
			}
		}
		return nil, 0
	}
	if id == 0 {
		return nil, 0
	}
	if n.own != nil {
		if at, exact := n.own.find(id, n.next); exact || n.nested && at >= 0 {
			n.next = at + 1
			return n.own, at
		}
	}
	for _, list := range n.all {
		if at, exact := list.find(id, -1); exact {
			if n.own == nil {
				n.own, n.next = list, at+1
			}
			return list, at
		}
	}
	return nil, 0
}

// matchCall finds the call of a launch, which no other launch may have.
func (w *walker) matchCall(l *lane, from, to uint64, kernels []tracedKernel, sure bool) (*callList, int) {
	if w.calls == nil {
		return nil, 0
	}
	list, at := w.calls.find(kernels[0].call)
	// With nested ids a replay's kernels may differ, but all lie ahead of the next call.
	if list != nil && w.calls.nested && at+1 < len(list.calls) &&
		slices.ContainsFunc(kernels, func(k tracedKernel) bool { return k.call >= list.calls[at+1].id || k.call < list.calls[at].id }) {
		list = nil
	}
	if w.calls.strict && slices.ContainsFunc(kernels, func(k tracedKernel) bool { return k.call != kernels[0].call }) {
		list = nil
	}
	switch {
	case list == nil && sure:
		l.noCall.add(from, to)
		return nil, 0
	case list == nil:
		return nil, 0
	case !list.claimed.add(at):
		l.sharedCall.add(from, to)
		return nil, 0
	case list.host.thread != w.calls.own.host.thread:
		l.foreignCall.add(from, to)
		return nil, 0
	case list.failed[list.calls[at].id]:
		l.failedCall.add(from, to)
	}
	w.matchedCalls++
	if start := list.calls[at].start; sure {
		if w.firstCall == 0 {
			w.firstCall = start
		}
		w.lastCall = start
	}
	return list, at
}

// matchMark takes the thread's next mark. After a part of the run that the trace
// lacks, the mark is found by the launch's call, or by the sync ahead of it.
func (w *walker) matchMark(l *lane, from, to uint64, calls *callList, call int, waited []*lane, sure bool) (int64, bool) {
	if w.marks == nil || !sure {
		return 0, false
	}
	if !w.marksAligned {
		switch {
		case calls != nil:
			after, _ := slices.BinarySearch(w.marks, calls.calls[call].start+1)
			w.nextMark = max(after-1, 0)
		case len(waited) > 0 && !slices.ContainsFunc(waited, func(l *lane) bool { return l.last.event == noEvent }):
			latest := int64(0)
			for _, l := range waited {
				latest = max(latest, l.lastStart)
			}
			w.nextMark, _ = slices.BinarySearch(w.marks, latest+1)
		default:
			return 0, false
		}
		w.marksAligned = true
	}
	if w.nextMark >= len(w.marks) {
		l.noMark.add(from, to)
		return 0, false
	}
	w.nextMark++
	w.matchedMarks++
	return w.marks[w.nextMark-1], true
}

// settleWait matches the syncs between the last launch and the given call, which
// is nil at the end. It gives the lanes that were waited for with no sync to show for it.
func (w *walker) settleWait(calls *callList, call int) (waited []*lane) {
	if w.wait.due && !w.alone {
		waited = w.wait.lanes
	}
	due, final := w.wait.due, w.wait.due && w.wait.final
	w.wait.due = false
	if w.syncs == nil {
		return waited
	}
	until := int64(math.MaxInt64)
	if calls != nil {
		until = calls.calls[call].start
	}
	if !w.syncsAligned {
		w.nextSync, w.syncsAligned = w.syncs.from(until), calls != nil
		return waited
	}
	last, want := w.host, 0
	if due && (final || !w.polls()) {
		want = len(waited)
	}
	rest := w.syncs.calls[w.nextSync:]
	found := 0
	for found < len(rest) && (rest[found].start < until || found < want && rest[found].start == until) {
		// What follows a phase's syncs belongs to the next phase or run, unless it repeats one.
		if final && found >= want && found > 0 && rest[found].start >= w.syncs.end(w.nextSync+found-1) {
			break
		}
		found++
	}
	switch {
	case found < want:
		last.lane.noSync.add(last.from, last.to)
	case found > want:
		last.lane.extraSync.add(last.from, last.to)
	case want > 0:
		for i, l := range waited {
			w.matchSync(w.nextSync+i, l, last)
		}
		waited = nil
	}
	w.nextSync += found
	if final && calls != nil {
		w.nextSync = max(w.nextSync, w.syncs.from(until))
	}
	return waited
}

// matchSync checks the sync that waited for one lane, after the launch last.
func (w *walker) matchSync(at int, l *lane, last moment) {
	start, end, only := last, last, []*lane{l}
	start.event, start.at = syncStart, w.syncs.calls[at].start
	end.event, end.at = syncEnd, w.syncs.end(at)
	w.onHost(start, new([]*lane))
	w.onHost(end, &only)
	if w.syncs.failed[w.syncs.calls[at].id] {
		last.lane.failedSync.add(last.from, last.to)
	}
	// A worker that polls has noted the end of its wait before it syncs.
	if w.synced != 0 && !w.polls() {
		w.againstRecords(end, w.synced, end.at-w.synced, start.at, w.returned)
	}
	w.matchedSyncs++
}
