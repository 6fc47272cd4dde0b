package verify

import (
	"cmp"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
)

const inOrder = " in order within each stream"

// checkSequence checks one stream's order, and names the dispatches that it lost.
func (q *verification) checkSequence(r *run, k *track) {
	t, s := &q.check.order, k.stream
	switch {
	case s == nil && r.optional(), r.kernels.most == 0:
		return
	case r.pooled != "":
		t.skip("%s", r.pooled)
		return
	case s == nil:
		t.skip("the trace does not tell which stream a kernel ran on")
		return
	case len(k.kernels) == 0:
		if s.records.least > 0 {
			q.check.count.fault("%s lost %s, which is all", s.name, s.dispatches(0, s.records.least))
		}
		k.placed = s.records.least == 0
		return
	}
	timed := r.fields.Has(profile.HasTimes)
	tags := s.config.Tag && r.fields.Has(profile.HasGrid)
	switch {
	case s.config.EarlyRelease:
		t.skip("with an early release, a stream's kernels may pass each other")
		k.placeByLaunch(r)
	case timed && slices.ContainsFunc(k.kernels, func(k tracedKernel) bool { return !k.timed() }):
		t.skip("some kernels have senseless times")
	case !timed && !r.fields.Has(profile.HasDispatch):
		t.skip("the trace gives no times or dispatch ids")
	default:
		numbered := timed && r.fields&(profile.HasDispatch|profile.HasCorrelation) != 0
		serial := timed && !s.config.Overlap
		if numbered {
			q.checkSerials(r, k)
		}
		if serial {
			q.checkOverlaps(r, k)
		}
		k.placed = s.records.exact() && uint64(len(k.kernels)) == s.records.most
		if r.config.Profiler == "pause" && !r.partial() {
			q.placeBeforePause(r, k, tags)
		} else if tags && !r.partial() && q.checkTags(r, k) {
			return
		}
		if !tags && !numbered && !serial {
			t.skip("only --tag would show the order of these kernels")
		} else {
			t.hold(uint64(len(k.kernels)), "kernel", inOrder)
		}
	}
	if found := uint64(len(k.kernels)); s.records.miss(found) > 0 && (r.tagged || s.certain()) {
		q.check.count.fault("%s has %s in the trace, and should have %v", s.name, quantity.Plural(found, "kernel"), s.records)
	}
}

// placeByLaunch orders kernels that may pass each other by their launches.
func (k *track) placeByLaunch(r *run) {
	s := k.stream
	if s.records.exact() && uint64(len(k.kernels)) == s.records.most && r.fields.Has(profile.HasTimes|profile.HasCorrelation) &&
		!slices.ContainsFunc(k.kernels, func(n tracedKernel) bool { return !n.timed() }) {
		k.kernels = slices.Clone(k.kernels)
		slices.SortStableFunc(k.kernels, func(a, b tracedKernel) int { return cmp.Compare(a.call, b.call) })
		k.placed, k.unordered = true, true
	}
}

// at names positions among the track's kernels, if it holds all of its stream's.
func (k *track) at(positions *dispatchList) string {
	if uint64(len(k.kernels)) != k.stream.records.most {
		return ""
	}
	return ", at " + positions.name(k.stream)
}

func (q *verification) checkSerials(r *run, k *track) {
	var early dispatchList
	for i := 1; i < len(k.kernels); i++ {
		// The difference is right where the low bits have wrapped.
		if int32(k.kernels[i].serial-k.kernels[i-1].serial) < 0 {
			early.add(uint64(i), uint64(i+1))
		}
	}
	if early.count > 0 {
		q.check.order.echo("%s: in %s, a kernel starts after one that the trace's ids say was launched later%s",
			k.name(r), quantity.Plural(early.count, "place"), k.at(&early))
	}
}

func (q *verification) checkOverlaps(r *run, k *track) {
	tolerance := overlapToleranceNs + 2*r.resolution()
	endsLate := k.stream.config.Launch == "graph" && q.endsLate()
	var overlaps dispatchList
	var shortest, longest int64
	if endsLate {
		shortest = slices.MinFunc(k.kernels, func(a, b tracedKernel) int { return cmp.Compare(a.duration, b.duration) }).duration
	}
	for i := 1; i < len(k.kernels); i++ {
		ahead, start := k.kernels[i-1], k.kernels[i].start
		overlap := ahead.end() - start
		// A late end leaves room for a kernel between the two starts, and an early start does not.
		lateEnd := endsLate && overlap <= longerNs && ahead.start+shortest-start <= tolerance
		if overlap > tolerance && !lateEnd {
			overlaps.add(uint64(i), uint64(i+1))
			longest = max(longest, overlap)
		}
	}
	if overlaps.count > 0 {
		q.check.order.fault("%s: %s a start before the end of the one ahead, by up to %s (%s is allowed)%s",
			k.name(r), have(overlaps.count, "kernel"), nanoseconds(longest), nanoseconds(tolerance), k.at(&overlaps))
	}
}

// checkTags compares the order of a stream's grids with that of its launches. It
// reports whether it has said all there is to say of the stream's order and count.
func (q *verification) checkTags(r *run, k *track) bool {
	t, s, found := &q.check.order, k.stream, uint64(len(k.kernels))
	held := func() bool {
		t.hold(found, "kernel", inOrder)
		return true
	}
	if found < s.records.most {
		gaps, ok := findGaps(s, k.kernels, 0)
		if ok && s.records.exact() && (r.tagged || s.certain()) {
			q.reportGaps(s, k.kernels, gaps)
			return held()
		}
		if !ok && s.records.least > 0 {
			t.skip("the tags of a stream that lost kernels are out of step")
		}
		return false
	}
	first := matchingPrefix(s, k.kernels)
	if first == s.records.most && found == first {
		return held()
	}
	k.placed = false
	switch {
	case found > s.records.most && r.tagged && !q.check.duplicates.failed():
		q.check.count.fault("%s has %s in the trace, and should have %v; the first extra one follows %s",
			s.name, quantity.Plural(found, "kernel"), s.records, s.dispatches(max(first, 1)-1, max(first, 1)))
		t.skip("the tags of a stream are not those of its launches")
		return true
	case found > s.records.most || !sameGrids(s, k.kernels):
		t.skip("the tags of a stream are not those of its launches")
	case first+1 < found && k.kernels[first].start == k.kernels[first+1].start:
		t.skip("some kernels of a stream start at the same instant")
	default:
		t.echo("%s: the kernels are out of order from %s on", k.name(r), s.dispatches(first, first+1))
	}
	return false
}

func matchingPrefix(s *stream, kernels []tracedKernel) uint64 {
	n := uint64(0)
	for n < min(uint64(len(kernels)), s.records.most) && kernels[n].grid == s.grid(n) {
		n++
	}
	return n
}

func sameGrids(s *stream, kernels []tracedKernel) bool {
	balance := map[uint32]int{}
	for i, k := range kernels {
		balance[k.grid]++
		balance[s.grid(uint64(i))]--
	}
	for _, n := range balance {
		if n != 0 {
			return false
		}
	}
	return true
}
