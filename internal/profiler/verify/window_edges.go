package verify

import (
	"math"
	"slices"
	"sort"
)

// checkEdges finds what one stream lacks from a time at which another shows the profiler to have been on.
func (q *verification) checkEdges(r *run) {
	opened, closed := int64(math.MaxInt64-edgeNs), int64(0)
	for _, k := range r.tracks {
		if kernels, from := k.timedPart(); len(kernels) > 0 {
			opened, closed = min(opened, k.stream.ledger[from].start), max(closed, k.stream.launched[from+len(kernels)-1])
		}
	}
	if !r.cutStart {
		opened = 0
	}
	if !r.cutEnd {
		closed = math.MaxInt64
	}
	for _, k := range r.tracks {
		q.checkCovers(k, opened, closed)
	}
}

// checkCovers finds what a stream lacks between two times of the records.
func (q *verification) checkCovers(k *track, opened, closed int64) {
	s := k.stream
	from := s.warmup + uint64(sort.Search(len(s.launched), func(i int) bool { return s.launched[i] > opened+edgeNs }))
	to := s.warmup + uint64(sort.Search(len(s.ledger), func(i int) bool { return s.ledger[i].end() >= closed-edgeNs }))
	var lost dispatchList
	lost.add(from, min(to, k.first))
	lost.add(max(from, k.end()), to)
	if lost.count > 0 {
		q.check.count.fault("%s lost %s, which ran while the profiler was on", s.name, lost.name(s))
	}
}

// checkAbsentStreams is checkEdges for a run without records. It can tell only
// that a worker was still at work when the window had opened.
func (q *verification) checkAbsentStreams(r *run) {
	opened := int64(math.MaxInt64)
	for _, k := range r.tracks {
		if end := k.stream.worker.endNs; end != nil && len(k.kernels) > 0 {
			opened = min(opened, *end-(k.kernels[len(k.kernels)-1].start-k.kernels[0].start))
		}
	}
	for _, k := range r.tracks {
		end := k.stream.worker.endNs
		if len(k.kernels) == 0 && k.stream.records.most > 0 && (!r.cutEnd && !r.cutStart || end == nil || *end-edgeNs > opened) {
			q.check.count.fault("%s has no kernel in the window, but was at work in it", k.stream.name)
		}
	}
	if len(r.tracks) > 1 {
		q.check.count.skip("each stream's stretch is unbroken, but only their places in the records would show that they cover the same time")
	}
}

// checkHostEdges finds kernels that every stream lacks from a time at which marks
// or calls show the profiler to have been on, as after a last flush that it missed.
func (q *verification) checkHostEdges(p *process) {
	first, last := p.hostSpan()
	if first > last {
		return
	}
	opened, closed := int64(math.MaxInt64), int64(0)
	began, ended := opened, closed
	var cut []*track
	for _, r := range p.runs {
		if r.paused() {
			continue
		}
		if r.unseen {
			for _, s := range r.streams {
				cut = append(cut, &track{stream: s, placed: true})
			}
		} else if r.partial() {
			cut = append(cut, r.tracks...)
		}
		for _, k := range r.tracks {
			if n := len(k.kernels); n > 0 {
				began, ended = min(began, k.kernels[0].start), max(ended, k.kernels[n-1].end())
			}
			if !k.inLedger() {
				continue
			}
			// A kernel that is in both ties the trace's clock to the records'.
			if kernels, from := k.timedPart(); len(kernels) > 0 {
				n, ledger := len(kernels)-1, k.stream.ledger[from:]
				opened, closed = min(opened, first-kernels[0].start+ledger[0].start), max(closed, last-kernels[n].start+ledger[n].start)
			}
		}
	}
	if ended == 0 {
		return
	}
	firstRun, lastRun := p.runs[0], p.runs[len(p.runs)-1]
	reachesPast := first < began-edgeNs && (firstRun.unseen || firstRun.cutStart) || last > ended+edgeNs && (lastRun.unseen || lastRun.cutEnd)
	for _, k := range cut {
		switch {
		case k.inLedger() && closed > 0:
			q.checkCovers(k, opened, closed)
		case reachesPast:
			q.check.count.skip("the marks or calls reach past the kernels, and only --records would show whether kernels were lost there")
		}
	}
}

// inLedger reports whether the track's place in its stream's records is known.
func (k *track) inLedger() bool { return k.placed && !k.vague && len(k.stream.ledger) > 0 }

// hostSpan is a time in which the profiler was surely tracing the process's marks and calls.
// A call may reach out of the window, so only its inner end counts.
func (p *process) hostSpan() (first, last int64) {
	first = math.MaxInt64
	for _, h := range p.hosts {
		if !slices.ContainsFunc(p.sets, func(l *kernelSet) bool { return l.source.Group == h.source.Group }) {
			continue
		}
		if n := len(h.marks); n > 0 && !h.untimedMarks {
			first, last = min(first, h.marks[0]), max(last, h.marks[n-1])
		}
		for _, list := range []*callList{&h.launches, &h.replays, &h.syncs} {
			if n := len(list.calls); n > 0 {
				first, last = min(first, list.end(0)), max(last, list.calls[n-1].start)
			}
		}
	}
	return first, last
}
