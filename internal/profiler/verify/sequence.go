package verify

import (
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
)

// overlapToleranceNs is how far a kernel may seem to start before the last on its
// stream has ended. Healthy traces show up to 568 ns on AMD and 1,056 on NVIDIA.
const overlapToleranceNs = 2000

const inOrder = " in order within each stream"

// checkSequence checks one stream's order, and names the dispatches that it lost.
func (q *verification) checkSequence(r *run, k *track) {
	t, s := &q.check.order, k.stream
	switch {
	case s == nil && r.kernels.least == 0:
		return
	case r.pooled != "":
		t.skip("%s", r.pooled)
		return
	case s == nil:
		t.skip("the trace does not tell which stream a kernel ran on")
		return
	case len(k.kernels) == 0:
		if s.records.least > 0 {
			q.check.count.fault("%s lost %s, which is all", s.name, s.dispatches(0, s.records.most))
		}
		return
	}
	timed := r.fields.Has(profile.HasTimes)
	tags := s.config.Tag && r.fields.Has(profile.HasGrid)
	switch {
	case s.config.EarlyRelease:
		t.skip("with an early release, a stream's kernels may pass each other")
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
		k.whole = s.records.exact() && uint64(len(k.kernels)) == s.records.most
		if tags && q.checkTags(r, k) {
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

func (k *track) name(r *run) string {
	if r.tagged || k.stream.certain() {
		return k.stream.name
	}
	return r.prefix + "one stream"
}

func (q *verification) checkSerials(r *run, k *track) {
	early := 0
	for i := 1; i < len(k.kernels); i++ {
		// The difference is right where the low bits have wrapped.
		if int32(k.kernels[i].serial-k.kernels[i-1].serial) < 0 {
			early++
		}
	}
	if early > 0 {
		q.check.order.fault("%s: in %s, a kernel starts after one that the trace's ids say was launched later", k.name(r), quantity.Plural(early, "place"))
	}
}

func (q *verification) checkOverlaps(r *run, k *track) {
	tolerance := overlapToleranceNs + 2*r.resolution()
	var overlaps uint64
	var longest int64
	for i := 1; i < len(k.kernels); i++ {
		if overlap := k.kernels[i-1].end() - k.kernels[i].start; overlap > tolerance {
			overlaps, longest = overlaps+1, max(longest, overlap)
		}
	}
	if overlaps > 0 {
		q.check.order.fault("%s: %s a start before the end of the one ahead, by up to %s (%s is allowed)",
			k.name(r), have(overlaps, "kernel"), nanoseconds(longest), nanoseconds(tolerance))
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
		gaps, ok := findGaps(s, k.kernels)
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
	k.whole = false
	switch {
	case found > s.records.most || !sameGrids(s, k.kernels):
		t.skip("the tags of a stream are not those of its launches")
	case first+1 < found && k.kernels[first].start == k.kernels[first+1].start:
		t.skip("some kernels of a stream start at the same instant")
	default:
		t.fault("%s: the kernels are out of order from %s on", k.name(r), s.dispatches(first, first+1))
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
