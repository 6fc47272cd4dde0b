package verify

import (
	"math"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
)

// partial is true for a run in which the trace begins or ends.
func (r *run) partial() bool { return r.cutStart || r.cutEnd }

// allowWindow asks of each process only that it is in the trace, until its runs are placed.
func (q *verification) allowWindow() {
	for _, p := range q.processes {
		p.records.least = min(p.records.least, 1)
	}
}

// findWindow lets the runs at the ends of the trace, and those outside it, lack
// kernels and markers. The runs between must be whole.
func (p *process) findWindow() {
	seen := func(r *run) bool { return r.found > 0 }
	first, last := slices.IndexFunc(p.runs, seen), len(p.runs)-1
	if first < 0 {
		return
	}
	for !seen(p.runs[last]) {
		last--
	}
	for i, r := range p.runs {
		short := r.found < r.kernels.least
		r.unseen, r.cutStart, r.cutEnd = i < first || i > last, i == first && short, i == last && short
		r.lastSeen = i == last
		for _, w := range r.workers {
			if r.unseen || r.partial() {
				w.marks.least = 0
				for _, s := range w.streams {
					s.records.least = 0
				}
			}
			// A range is traced only if it began, or for some profilers ended, in the window.
			if i <= first || i >= last {
				w.ranges.least = 0
			}
		}
		r.sumBounds()
	}
}

// checkWindow finds the stretch of each stream that the trace holds, and that the stretches belong to one span of time.
func (q *verification) checkWindow(r *run) {
	t := &q.check.count
	tags := r.tagged && r.fields.Has(profile.HasGrid)
	if !tags {
		t.skip("only tags show that a part of a run is unbroken: run with --tag, and trace the geometry")
	}
	faults := t.faults
	for _, k := range r.tracks {
		switch s := k.stream; {
		case s == nil || !s.known(r) || uint64(len(k.kernels)) > s.records.most:
			k.placed = false
		case r.config.EarlyRelease || slices.ContainsFunc(k.kernels, func(n tracedKernel) bool { return !n.timed() }) && r.fields.Has(profile.HasTimes):
			t.skip("the order of the kernels is unknown, so a part of a run cannot be shown to be unbroken")
		case len(k.kernels) > 0:
			q.placeWindow(r, k, tags)
		}
	}
	if t.faults > faults || slices.ContainsFunc(r.tracks, func(k *track) bool { return !k.placed }) {
		return
	}
	if slices.ContainsFunc(r.tracks, func(k *track) bool { return k.vague || uint64(len(k.stream.launched)) < k.stream.timedCount() }) {
		q.checkAbsentStreams(r)
	} else {
		q.checkEdges(r)
	}
	r.cutStart = r.cutStart && slices.ContainsFunc(r.tracks, func(k *track) bool { return k.first > 0 || len(k.kernels) == 0 })
	r.cutEnd = r.cutEnd && slices.ContainsFunc(r.tracks, func(k *track) bool { return k.end() < k.stream.records.most })
}

// tagsMatch counts how many of the first kernels have the tags of the dispatches from a place on.
func tagsMatch(s *stream, kernels []tracedKernel, from uint64) int {
	for i, k := range kernels {
		if k.grid != s.grid(from+uint64(i)) {
			return i
		}
	}
	return len(kernels)
}

func (q *verification) placeWindow(r *run, k *track, tags bool) {
	s, found := k.stream, uint64(len(k.kernels))
	from, to := uint64(0), s.records.most-found
	timed := len(s.ledger) > 0 && found >= fewKernels
	switch {
	case !r.cutStart:
		to = from
	case !r.cutEnd:
		from = to
	case !tags && !timed:
		return
	case !timed:
		// One period of the tags holds every way in which the stretch can begin.
		to = min(to, s.warmup+max(tagPeriod, s.config.SyncEvery%maxPeriod, uint64(max(s.config.GraphSize, 0))))
	}
	best, fits := k.bestPlace(from, to, tags, timed)
	// The ledger has no warm-up, so it cannot rule out a stretch that lies there.
	for place := from; timed && place <= to && place+found < s.warmup+fewKernels; place++ {
		timed = tags && tagsMatch(s, k.kernels, place) < len(k.kernels)
	}
	if tags && tagsMatch(s, k.kernels, best) < len(k.kernels) {
		q.reportHoles(r, k, best)
		return
	}
	k.first, k.placed = best, true
	k.vague = !timed && r.cutStart && r.cutEnd && (fits > 1 || to < s.records.most-found)
	covers := s.dispatches(best, best+found)
	if k.vague {
		covers += ", or a later stretch with the same tags"
		q.note("the window's place is in doubt, so its syncs and marks are not checked: that takes --records, and more than a few timed kernels on each stream")
	}
	q.covered = append(q.covered, Stretch{s.name.text, found, covers})
}

// maxPeriod bounds the search for a window in a result with senseless settings.
const maxPeriod = 1 << 24

// bestPlace picks where a stretch begins: where most of its first tags match,
// and then where the ledger has its rhythm. fits counts the places with those tags.
func (k *track) bestPlace(from, to uint64, tags, timed bool) (best uint64, fits int) {
	head := k.kernels[:min(uint64(len(k.kernels)), 4*tagPeriod)]
	mostMatched, leastMisfit := -1, int64(math.MaxInt64)
	for place := from; place <= to; place++ {
		matched := 0
		if tags {
			matched = tagsMatch(k.stream, head, place)
		}
		if matched < mostMatched {
			continue
		}
		if matched > mostMatched {
			best, fits, mostMatched, leastMisfit = place, 0, matched, math.MaxInt64
		}
		fits++
		if !timed {
			continue
		}
		// What follows a hole is out of step.
		usable := len(k.kernels)
		if tags && matched < len(head) {
			usable = matched
		}
		if usable < 2 {
			continue
		}
		if misfit := k.misfit(place, usable, leastMisfit); misfit < leastMisfit {
			best, leastMisfit = place, misfit
		}
	}
	return best, fits
}

// misfit compares the time between the first so many kernels with the
// ledger's. Each difference is capped, since the ledger's clock is set anew now
// and then. It stops early at enough.
func (k *track) misfit(place uint64, kernels int, enough int64) (sum int64) {
	const samples, capNs = 96, 5_000
	s, last := k.stream, uint64(kernels-1)
	lag := func(i uint64) int64 { return k.kernels[i].start - s.ledger[place+i-s.warmup].start }
	for n := uint64(0); n < samples && sum < enough; n++ {
		from := n * last / samples
		if place+from >= s.warmup {
			sum += min(abs(lag(max((n+1)*last/samples, from+1))-lag(from)), capNs)
		}
	}
	return sum
}

// reportHoles names what is missing inside a stream's stretch, which begins near place.
func (q *verification) reportHoles(r *run, k *track, place uint64) {
	t, s := &q.check.count, k.stream
	if !r.cutEnd {
		// The stretch was placed by its end, which its holes have shifted.
		place, _ = k.bestPlace(0, place, true, len(s.ledger) > 0)
	}
	gaps, ok := findGaps(s, k.kernels, place)
	if r.cutEnd && len(gaps) > 0 && gaps[len(gaps)-1].to == s.records.most {
		gaps = gaps[:len(gaps)-1]
	}
	if !ok || len(gaps) == 0 || !r.cutEnd && len(s.ledger) == 0 {
		t.fault("%s: the trace's %s are not one unbroken stretch of its dispatches", s.name, quantity.Plural(len(k.kernels), "kernel"))
		return
	}
	hedge := ""
	if r.cutStart && len(s.ledger) == 0 {
		hedge = ", or later ones with the same tags"
	}
	for _, g := range gaps {
		t.fault("%s lost %s inside the window%s", s.name, s.dispatches(g.from, g.to), hedge)
	}
}
