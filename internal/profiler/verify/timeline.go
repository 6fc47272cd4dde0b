package verify

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/results"
)

// A timeline is the walks through one process.
type timeline struct {
	*verification
	process *process
	walkers []*walker
	// whole is true if every launch of the process is walked, so that no call may be left over.
	whole bool
	// earlier is the end of the last kernel of the runs so far. Marks before it are theirs.
	earlier int64
}

// checkTimelines matches each launch with its mark, call and sync, and checks their order and their times.
func (q *verification) checkTimelines(ctx context.Context) error {
	if len(q.hosts) == 0 && !q.anySource(func(s profile.Source) bool { return s.Calls }) {
		q.check.timeline.skip("the trace holds no markers or calls")
	}
	var timelines []*timeline
	recorded := map[streamKey]*walker{}
	for _, p := range q.processes {
		t := &timeline{verification: q, process: p, whole: true}
		for _, r := range p.runs {
			t.addRun(r)
			for _, l := range r.sets {
				t.earlier = max(t.earlier, l.kernels[len(l.kernels)-1].end())
			}
		}
		for _, w := range t.walkers {
			if w.followsRecords() {
				lead := w.lanes[0].stream
				recorded[streamKey{lead.source.ID, lead.worker.index}] = w
			}
		}
		timelines = append(timelines, t)
	}
	if len(recorded) > 0 {
		_, err := eachBatch(ctx, q.result, func(batch *results.Batch) {
			if w := recorded[streamKey{batch.Run, batch.Worker}]; w != nil {
				w.follow(batch)
			}
		})
		if err != nil {
			return err
		}
	}
	for _, t := range timelines {
		for _, w := range t.walkers {
			w.finish()
			t.report(w)
		}
		t.checkSpareCalls()
		q.checkAnchors(t.process.anchors)
	}
	return ctx.Err()
}

// followsRecords is true if the walker's lanes are known to be one worker's, in its order.
func (w *walker) followsRecords() bool {
	lead := w.lanes[0].stream
	return w.run.noLedger == "" && !w.alone && !slices.ContainsFunc(w.lanes, func(l *lane) bool {
		return l.stream.worker != lead.worker || l.vague || !l.identified(w.run)
	})
}

func (t *timeline) skipAll(why string) {
	t.whole = false
	calls := t.anySource(func(s profile.Source) bool { return s.Calls })
	if calls {
		t.check.calls.skip("%s", why)
		t.check.syncs.skip("%s", why)
	}
	t.check.timeline.skip("%s", why)
}

func (t *timeline) addRun(r *run) {
	t.whole = t.whole && r.kernels.exact() && r.config.Profiler != "paused" && !r.stopped
	switch {
	case r.unseen || r.kernels.most == 0 || r.optional() && r.found == 0:
		return
	case r.found == 0:
		t.whole = false
		return
	case !r.fields.Has(profile.HasTimes):
		t.skipAll("the trace gives no times")
		return
	case t.zero+t.backwards > 0:
		t.skipAll("some records have senseless times")
		return
	case r.misplaced || r.pooled != "" || len(r.tracks) < len(r.streams) && r.kernels.miss(r.found) > 0 ||
		slices.ContainsFunc(r.tracks, func(k *track) bool { return !k.placed }):
		t.whole = false
		if !r.optional() {
			t.skipAll("the kernels cannot be matched with their launches one by one")
		}
		return
	}
	for _, tracks := range r.byWorker() {
		w := &walker{run: r, resolution: r.resolution(), sureTo: math.MaxInt64, openEnd: r.stopped || r.lastSeen || r.config.Profiler == "pause"}
		for _, k := range tracks {
			w.lanes = append(w.lanes, &lane{track: k, disorders: map[[2]event]*disorder{}})
		}
		w.alone = !r.isWholeWorker(tracks)
		if slices.ContainsFunc(tracks, func(k *track) bool { return len(k.kernels) > 0 }) {
			w.findEdges()
			t.findCalls(w)
			t.findMarkers(w)
			w.begin()
			t.walkers = append(t.walkers, w)
		}
	}
}

// byWorker groups the tracks by the thread that launched on them, in the order
// of its turns. Where that is unknown, each track stands alone.
func (r *run) byWorker() (groups [][]*track) {
	vague := slices.ContainsFunc(r.tracks, func(k *track) bool { return k.vague })
	ordered := r.tagged || r.fields&(profile.HasCorrelation|profile.HasDispatch) != 0
	places := map[id]int{}
	for i, k := range r.tracks {
		key := id{0, int64(i)}
		switch {
		case vague || !ordered:
		case r.tagged || len(r.workers) == 1:
			key = id{1, int64(k.stream.worker.index)}
		case r.fields.Has(profile.HasThread):
			key = id{2, k.sets[0].thread}
		}
		if _, ok := places[key]; !ok {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], k)
	}
	for _, group := range groups {
		if !r.tagged && !slices.ContainsFunc(group, func(k *track) bool { return len(k.kernels) == 0 }) {
			slices.SortStableFunc(group, func(a, b *track) int {
				return cmp.Or(cmp.Compare(b.stream.records.most, a.stream.records.most), cmp.Compare(a.kernels[0].serial, b.kernels[0].serial))
			})
		}
	}
	return groups
}

// isWholeWorker reports whether the tracks are all the streams on which one worker launched.
func (r *run) isWholeWorker(tracks []*track) bool {
	used := 0
	for _, s := range tracks[0].stream.worker.streams {
		if s.records.most > 0 {
			used++
		}
	}
	return len(tracks) >= used && !tracks[0].vague
}

// findEdges spares the launches at the edges of a window.
func (w *walker) findEdges() {
	first, last := w.kernelSpan()
	if w.run.cutStart {
		w.sureFrom = first + edgeNs
	}
	if w.run.cutEnd {
		w.sureTo = last - edgeNs
	}
}

func (w *walker) kernelSpan() (first, last int64) {
	first = math.MaxInt64
	for _, l := range w.lanes {
		if n := len(l.kernels); n > 0 {
			first, last = min(first, l.kernels[0].start), max(last, l.kernels[n-1].end())
		}
	}
	return first, last
}

// someSet is the largest set of a lane that has kernels.
func (w *walker) someSet() *kernelSet {
	return largest(w.lanes[slices.IndexFunc(w.lanes, func(l *lane) bool { return len(l.kernels) > 0 })].sets)
}

// hostOf finds the walker's thread among those that has accepts. A thread with
// no id serves only where the run has one worker.
func (t *timeline) hostOf(w *walker, has func(*hostThread) bool) *hostThread {
	set, lead := w.someSet(), w.lanes[0].stream
	var ids []int64
	if set.fields.Has(profile.HasThread) {
		ids = append(ids, set.thread)
	} else if w.calls != nil && w.calls.own != nil && w.calls.own.host.fields.Has(profile.HasThread) {
		ids = append(ids, w.calls.own.host.thread)
	}
	if w.run.tagged || lead.certain() || len(w.run.workers) == 1 {
		ids = append(ids, lead.worker.thread)
	}
	var found *hostThread
	rank := len(ids) + 1
	for _, h := range t.process.hosts {
		at := slices.Index(ids, h.thread)
		if !h.fields.Has(profile.HasThread) && len(w.run.workers) == 1 {
			at = len(ids)
		} else if at < 0 || !h.fields.Has(profile.HasThread) {
			continue
		}
		if has(h) && (at < rank || at == rank && h.source.Group == set.source.Group) {
			found, rank = h, at
		}
	}
	return found
}

func (t *timeline) findCalls(w *walker) {
	c, config, set := &t.check, w.run.config, w.someSet()
	switch {
	case !t.anySource(func(s profile.Source) bool { return s.Calls }):
		return
	case !hasCalls(config):
		c.calls.skip("these launches go straight to a queue, with no call")
		c.syncs.skip("these launches go straight to a queue, with no call")
		return
	}
	listOf := func(h *hostThread) *callList {
		if batched(config) {
			return &h.replays
		}
		return &h.launches
	}
	launched := func(h *hostThread) bool { return len(listOf(h).calls) > 0 }
	synced := func(h *hostThread) bool { return len(h.syncs.calls) > 0 }
	n := new(linker)
	for _, h := range t.process.hosts {
		if launched(h) {
			n.all = append(n.all, listOf(h))
		}
	}
	n.byID = (set.fields.Has(profile.HasCorrelation) || set.source.AllCalls) &&
		(len(n.all) == 0 || slices.ContainsFunc(n.all, func(l *callList) bool { return l.linked }))
	n.strict = n.byID && !set.source.LooseCorrelation
	complete := t.anySource(func(s profile.Source) bool { return s.Calls && s.AllCalls })
	// A tool that traces a worker's syncs traces its launches too.
	if !complete && !slices.ContainsFunc(t.hosts, launched) && t.hostOf(w, synced) == nil {
		c.calls.skip("the trace holds no calls of the kind that this run launched with")
		c.syncs.skip("the trace holds no calls of the kind that this run launched with")
		t.whole = false
		return
	}
	if h := t.hostOf(w, launched); h != nil {
		n.own = listOf(h)
	} else if set.fields.Has(profile.HasThread) && !slices.ContainsFunc(n.all, func(l *callList) bool { return !l.host.fields.Has(profile.HasThread) }) {
		// Any call that is found now is another thread's.
		n.own = &callList{host: &hostThread{origin: set.origin}}
	}
	if !n.byID && len(n.all) > 0 {
		if n.own == nil || w.alone || !t.whole || len(t.others) > 0 {
			c.calls.skip("the trace gives no correlation ids, and its calls cannot be taken in turn")
			c.syncs.skip("the trace gives no correlation ids, and its calls cannot be taken in turn")
			t.whole = false
			return
		}
		n.next = t.callsTaken(n.own)
	}
	head := set.kernels[:min(len(set.kernels), fewKernels)]
	if n.byID && n.own == nil {
		n.find(head[len(head)-1].call)
	}
	n.nested = n.byID && set.source.LooseCorrelation && n.own != nil && !slices.ContainsFunc(head, func(k tracedKernel) bool {
		_, exact := n.own.find(k.call, -1)
		return exact || t.otherIDs[id{n.own.host.thread, int64(k.call)}]
	})
	w.calls = n

	// A trace with nothing but launches may have been filtered.
	traced := complete && t.otherCalls || config.Wait == "event" && t.eventSyncs || config.Wait != "event" && t.streamSyncs
	switch h := t.hostOf(w, synced); {
	case config.Wait == unknownWait:
		c.syncs.skip("the result does not say when its threads waited")
	case !traced:
		c.syncs.skip("the trace holds no syncs of the kind that this run waited with")
	case w.alone || h == nil && slices.ContainsFunc(t.process.hosts, func(h *hostThread) bool { return !h.fields.Has(profile.HasThread) }):
		c.syncs.skip("the trace does not tell which syncs waited for which stream")
	case h == nil:
		w.syncs = new(callList)
	default:
		w.syncs = &h.syncs
	}
}

// callsTaken counts the launches of the earlier runs that take their calls from the same list.
func (t *timeline) callsTaken(list *callList) (n int) {
	for _, w := range t.walkers {
		for _, l := range w.lanes {
			for place := l.first; w.calls != nil && w.calls.own == list && place < l.end(); place = l.stream.launchEnd(place) {
				n++
			}
		}
	}
	return n
}

func (t *timeline) findMarkers(w *walker) {
	if !w.run.config.Markers {
		return
	}
	first, last := w.kernelSpan()
	switch h := t.hostOf(w, func(h *hostThread) bool { return len(h.ranges) > 0 }); {
	case h == nil || t.check.ranges.failed():
	case w.run.partial() && t.servesOneWorker(h):
		// A profiler may cut a range at the edges of its window.
		if s := h.ranges[0]; s.start > first+edgeNs || s.timed() && s.end() < last-edgeNs {
			t.check.timeline.echo("the run range of %s does not enclose its kernels", h.name())
		}
	case w.run.kernels.exact():
		// A thread's id may serve again in a later run.
		later, _ := slices.BinarySearchFunc(h.ranges, last, func(s span, at int64) int { return cmp.Compare(s.start, at) })
		w.enclosing = &h.ranges[max(later-1, 0)]
		if w.run.noLedger == "" {
			t.process.anchors = append(t.process.anchors, runAnchors(*w.enclosing, w.run.beginNs, w.run.endNs, h.source, phrasef("the run range of %s", h.name()))...)
		}
	}
	h := t.hostOf(w, func(h *hostThread) bool { return len(h.marks) > 0 })
	switch {
	case !slices.ContainsFunc(t.process.hosts, func(h *hostThread) bool { return len(h.marks) > 0 }):
	case t.process.marksWrong:
		t.check.timeline.skip("the marks cannot be matched with their launches one by one")
	case h == nil && w.run.partial() && w.someSet().fields.Has(profile.HasThread):
		w.marks = []int64{}
	case h == nil || w.alone || h.untimedMarks:
		t.check.timeline.skip("the trace does not tell which marks go with which stream")
	default:
		// Marks are taken in turn if the thread has none from a part of the run that is not walked.
		w.marks, w.marksAligned = h.marks, !w.run.cutStart && (t.whole || t.servesOneWorker(h))
		w.nextMark, _ = slices.BinarySearch(h.marks, t.earlier)
	}
}

func (t *timeline) servesOneWorker(h *hostThread) bool {
	workers := 0
	for _, r := range t.process.runs {
		for _, w := range r.workers {
			if w.thread == h.thread {
				workers++
			}
		}
	}
	return workers == 1 && t.process.sameThreads
}
