package verify

import (
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
)

// checkMarkers counts a process's marks and ranges, thread by thread where the trace allows.
func (q *verification) checkMarkers(p *process) {
	collected := q.anySource(func(s profile.Source) bool { return s.Markers })
	var workers []*worker
	for _, r := range p.runs {
		workers = append(workers, r.workers...)
	}
	for _, sort := range []struct {
		t      *tally
		unit   string
		should func(*worker) bounds
		found  func(*hostThread) uint64
	}{
		{&q.check.marks, "mark", func(w *worker) bounds { return w.marks }, func(m *hostThread) uint64 { return uint64(len(m.marks)) }},
		{&q.check.ranges, "range", func(w *worker) bounds { return w.ranges }, func(m *hostThread) uint64 { return uint64(len(m.ranges)) }},
	} {
		var should bounds
		for _, w := range workers {
			should.add(sort.should(w))
		}
		markers := slices.DeleteFunc(slices.Clone(p.hosts), func(m *hostThread) bool { return sort.found(m) == 0 })
		var found, unclosed uint64
		for _, m := range markers {
			found, unclosed = found+sort.found(m), unclosed+m.unclosed
		}
		switch t := sort.t; {
		case should.most == 0 && found == 0:
			t.skip("the run set no %ss", sort.unit)
		case !collected:
			t.skip("the trace holds no markers")
		case found == 0 && t == &q.check.ranges && q.lacks()&profile.NoRanges != 0 && q.lacks()&profile.NoMarks == 0:
			t.skip("this profiler records only pushed ranges")
		case t == &q.check.marks && slices.ContainsFunc(workers, func(w *worker) bool { return w.marksUnknown }):
			t.skip("the result does not count the marks of its graph replays")
		default:
			c := markersByThread(p, workers, markers, sort.should, sort.found)
			before := t.echoed
			if c != nil {
				c.compare(t, phrase{}, "thread", sort.unit)
			}
			if should.miss(found) > 0 && t.echoed == before {
				t.echo("%s has %s in the trace, and should have %v", p.name, quantity.Plural(found, sort.unit), should)
			}
			if t == &q.check.marks {
				p.marksWrong = t.echoed > before || q.checkRepeatedMarks(markers)
			}
			if t == &q.check.ranges && unclosed > 0 && should.exact() && !q.unfinished {
				t.fault("%s: %s no end", p.name, have(unclosed, "range"))
			}
			if c != nil {
				t.hold(should.least, sort.unit, ", with the right count on each thread")
			} else {
				t.hold(should.least, sort.unit, ", as many as were set")
			}
		}
	}
}

// checkRepeatedMarks reports whether a thread has two marks at once, with a launch
// between them. A right trace can, if its clock is in whole microseconds.
func (q *verification) checkRepeatedMarks(hosts []*hostThread) (found bool) {
	for _, h := range hosts {
		if !h.fields.Has(profile.HasThread) {
			continue
		}
		var repeats uint64
		coarse := true
		for i, at := range h.marks {
			coarse = coarse && at%1000 == 0
			if i > 0 && at == h.marks[i-1] {
				repeats++
			}
		}
		if repeats > 0 && !h.untimedMarks && (!coarse || repeats == uint64(len(h.marks)-1) && repeats > 8) {
			q.check.marks.fault("thread %d: %s the time of another", h.thread, have(repeats, "mark"))
			found = true
		} else if h.markTime-h.longestMark > h.marks[len(h.marks)-1]-h.marks[0] {
			q.check.marks.fault("thread %d: the marks last up to %s, and overlap each other", h.thread, nanoseconds(h.longestMark))
			found = true
		}
	}
	return found
}

// markersByThread pairs markers' threads as those of the kernels were. It gives
// nil where only the total can be checked.
func markersByThread(p *process, workers []*worker, markers []*hostThread, should func(*worker) bounds, found func(*hostThread) uint64) *pairing {
	if len(markers) == 0 || slices.ContainsFunc(markers, func(m *hostThread) bool { return !m.fields.Has(profile.HasThread) }) {
		return nil
	}
	known := !slices.ContainsFunc(workers, func(w *worker) bool { return !w.paired && should(w).least > 0 || !w.paired && len(p.runs) > 1 })
	if !p.sameThreads && !known && (len(p.runs) > 1 || p.runs[0].pooled != "") {
		return nil
	}
	// One thread id may serve a worker in each of several runs.
	var entities []*entity
	byThread := map[id]*entity{}
	for at, w := range workers {
		thread := id{1, int64(at)}
		if p.sameThreads {
			thread = id{0, w.thread}
		} else if known && w.paired {
			thread = w.id
		}
		if byThread[thread] == nil {
			byThread[thread] = &entity{name: w.name, id: thread, guessed: w.guessed}
			entities = append(entities, byThread[thread])
		}
		byThread[thread].records.add(should(w))
	}
	c := newPairing(entities, func(p *entity) *entity { return p })
	for _, m := range markers {
		c.counts[id{0, m.thread}] += found(m)
	}
	for at, p := range entities {
		if p.id.scope == 0 {
			c.join(at, p.id, p.guessed)
		}
	}
	c.pairByCount(entities, c.freeIDs())
	return c
}
