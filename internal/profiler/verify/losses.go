package verify

import "github.com/gpuspin/gpuspin/internal/cli/quantity"

// A gap is the places of a stream's kernels that a trace lacks, up to but not including to.
type gap struct{ from, to uint64 }

// findGaps matches each kernel with the earliest dispatch from next on that has its tag. It
// fails if the kernels are not a part of what ran, in order.
func findGaps(s *stream, kernels []tracedKernel, next uint64) (gaps []gap, ok bool) {
	// A tag comes again within a period, or after the short replays at a sync or a phase's end.
	reach := 4 * tagPeriod
	for _, k := range kernels {
		at := next
		for at < s.records.most && s.grid(at) != k.grid {
			at++
			if at-next > reach {
				return nil, false
			}
		}
		if at == s.records.most {
			return nil, false
		}
		if at > next {
			gaps = append(gaps, gap{next, at})
		}
		next = at + 1
	}
	if next < s.records.most {
		gaps = append(gaps, gap{next, s.records.most})
	}
	return gaps, true
}

// reportGaps names what a stream lost. Tags repeat, so a whole period can go
// missing anywhere without a break in them. If one gap explains the trace, that
// is the one named.
func (q *verification) reportGaps(s *stream, kernels []tracedKernel, gaps []gap) {
	t, found := &q.check.count, uint64(len(kernels))
	lost := s.records.most - found
	prefix, suffix := matchingPrefix(s, kernels), uint64(0)
	for suffix < found && kernels[found-1-suffix].grid == s.grid(s.records.most-1-suffix) {
		suffix++
	}
	switch {
	case prefix+suffix == found:
		t.fault("%s lost %s", s.name, s.dispatches(prefix, prefix+lost))
		if (prefix == 0 || suffix == 0) && lost > s.records.most/10 && !q.options.Window {
			q.note("if the profiler was on for only a part of the run, pass --window")
		}
		return
	case prefix+suffix > found:
		t.fault("%s lost %s; the place is ambiguous, since tags repeat: it lies within %s",
			s.name, quantity.Plural(lost, "dispatch"), s.dispatches(found-suffix, prefix+lost))
		return
	}
	// What the earliest match leaves at the end may as well belong to any earlier gap.
	if last := gaps[len(gaps)-1]; last.to == s.records.most && canShift(s, kernels, last) {
		t.fault("%s lost %s in several gaps; the place of %s is ambiguous, since tags repeat, so each gap below may be longer or later",
			s.name, quantity.Plural(lost, "dispatch"), count(last.to-last.from))
		for _, g := range gaps[:len(gaps)-1] {
			t.fault("%s lost at least %s, at the earliest %s", s.name, count(g.to-g.from), s.dispatches(g.from, g.to))
		}
		return
	}
	for _, g := range gaps {
		t.fault("%s lost %s", s.name, s.dispatches(g.from, g.to))
	}
}

// canShift reports whether the last kernel could be a later dispatch as well.
func canShift(s *stream, kernels []tracedKernel, tail gap) bool {
	for at := tail.from; at < min(tail.to, tail.from+4*tagPeriod); at++ {
		if s.grid(at) == kernels[len(kernels)-1].grid {
			return true
		}
	}
	return false
}
