package verify

import (
	"fmt"
	"slices"
)

func (q *verification) checkDurations(p *process, r *run) {
	t := &q.check.durations
	if r.noLedger != "" {
		if !r.optional() {
			t.skip("%s", r.noLedger)
		}
		return
	}
	a := q.allowance(r)
	if slices.ContainsFunc(r.tracks, func(k *track) bool { return !k.paired() }) {
		if r.found == r.kernels.most {
			q.compareSorted(r, a)
		}
		if !r.optional() {
			t.skip("the kernels cannot be paired with the ledger's one by one; run with --tag, and trace the geometry")
		}
		return
	}
	widest := &q.widest
	*widest = allowance{shorter: max(widest.shorter, a.shorter), longer: max(widest.longer, a.longer), unbounded: widest.unbounded || a.unbounded}
	for _, k := range r.tracks {
		if compared := q.compareDurations(r, k, a); compared > 0 {
			t.hold(compared, "duration", "")
			q.compareStarts(p, r, k)
		}
	}
}

// paired reports whether each of the track's timed kernels has its own entry in the ledger.
func (k *track) paired() bool {
	return k.placed && !k.vague && !k.unordered && k.end() <= k.stream.warmup+uint64(len(k.stream.ledger))
}

// timedPart gives the kernels that the ledger has, and the ledger's position of the first.
func (k *track) timedPart() ([]tracedKernel, int) {
	from := min(max(k.first, k.stream.warmup), k.end())
	return k.kernels[from-k.first:], int(from - min(from, k.stream.warmup))
}

// durationError sums up all the runs, and completes the claim of their check.
func (q *verification) durationError() *DurationError {
	if len(q.durationErrors) == 0 {
		return nil
	}
	e, a := &DurationError{middle(q.durationErrors), q.errorRange[0], q.errorRange[1]}, q.widest
	limits := signed(-a.shorter) + " to " + signed(a.longer)
	if a.unbounded {
		limits = "with overlap, anything from " + signed(-a.shorter)
	}
	q.check.durations.claim = fmt.Sprintf(", off the ledger's by a median of %s, and %s to %s in all (allowed: %s, and 2%%)",
		signed(e.MedianNs), signed(e.MinNs), signed(e.MaxNs), limits)
	return e
}

func signed(ns int64) string {
	if ns < 0 {
		return "-" + nanoseconds(-ns)
	}
	return "+" + nanoseconds(ns)
}

func (q *verification) compareDurations(r *run, k *track, a allowance) (compared uint64) {
	t, s := &q.check.durations, k.stream
	kernels, from := k.timedPart()
	if len(kernels) == 0 {
		return 0
	}
	ledger := s.ledger[from:]
	errorAt := func(i int) int64 { return kernels[i].duration - ledger[i].duration }
	if len(q.durationErrors) == 0 {
		q.errorRange = [2]int64{errorAt(0), errorAt(0)}
	}
	var wrong dispatchList
	var stalls uint64
	worst, coarse := -1, true
	for i, traced := range kernels {
		entry := ledger[i]
		q.errorRange = [2]int64{min(q.errorRange[0], errorAt(i)), max(q.errorRange[1], errorAt(i))}
		// A clock in whole microseconds rounds a short kernel down to nothing.
		rounded := (traced.start-kernels[0].start)%1000 == 0 && traced.duration%1000 == 0
		coarse = coarse && rounded
		instant := traced.duration == 0 && entry.duration > 0 && !rounded
		if !instant && !a.tooShort(traced.duration, entry.duration) && !a.tooLong(traced.duration, entry.duration) {
			continue
		}
		if traced.duration > entry.duration && !a.tooLong(traced.duration, s.room(from+i)) {
			stalls++
		}
		place := s.warmup + uint64(from+i)
		wrong.add(place, place+1)
		if worst < 0 || abs(errorAt(i)) > abs(errorAt(worst)) {
			worst = i
		}
	}
	errors := sample(len(kernels), errorAt)
	q.durationErrors = append(q.durationErrors, errors...)
	median, typical := middle(errors), middle(sample(len(kernels), func(i int) int64 { return ledger[i].duration }))
	least, most := -medianShorterNs-typical/(4*rateShare)-r.resolution(), a.median+typical/rateShare
	if coarse {
		least -= 1000
	}
	switch {
	case wrong.count > 0 && (wrong.count != stalls || stalls > a.mostStalls(len(kernels))):
		t.fault("%s: %s a duration outside the tolerance, at %s; the worst is dispatch %d, with %s in the trace and %s in the ledger", k.name(r),
			have(wrong.count, "kernel"), wrong.name(s), from+worst, nanoseconds(kernels[worst].duration), nanoseconds(ledger[worst].duration))
	case len(kernels) >= medianKernels && (median < least || median > most && !a.unbounded):
		t.fault("%s: the durations are off the ledger's by a median of %s (%s to %s is allowed)", k.name(r), signed(median), signed(least), signed(most))
	case wrong.count > 0:
		q.note("some durations are past the tolerance, but each lies within a stall that the ledger shows too, as on a shared GPU")
	}
	return uint64(len(kernels))
}

// compareStarts holds a stream's kernels to the ledger's, each of which lies inside its own in the trace.
func (q *verification) compareStarts(p *process, r *run, k *track) {
	s := k.stream
	kernels, from := k.timedPart()
	slack := startNs + s.clockErrorNs() + r.resolution()
	var fit clockFit
	var steps dispatchList
	for i, traced := range kernels {
		entry := s.ledger[from+i]
		early, late := traced.start-entry.start, traced.end()-entry.end()
		if !fit.add(entry.start, min(early, late)-slack, max(early, late)+slack) {
			place := s.warmup + uint64(from+i)
			steps.add(place, place+1)
		}
	}
	if steps.count > 0 {
		q.check.times.echo("%s: the start strays from the ledger's, in steps of up to %s, at %s", k.name(r), nanoseconds(fit.worst+2*slack), steps.name(s))
	} else if k.identified(r) {
		p.anchor(&fit, k.sets[0].source, phrasef("the kernels of %s", s.name))
	}
}

func (s *stream) clockErrorNs() (ns int64) {
	for _, clock := range s.source.Clocks {
		ns = max(ns, 2*clock.MaxErrorNs)
	}
	return ns
}

// compareSorted can find a fault with no pairing: if each duration were within
// the allowance of its own in the ledger, the sorted ones would be too.
func (q *verification) compareSorted(r *run, a allowance) {
	traced, ledger := make([]int64, 0, r.found), make([]int64, 0, r.found)
	for _, l := range r.sets {
		for _, k := range l.kernels {
			if !k.timed() {
				return
			}
			traced = append(traced, k.duration)
		}
	}
	for _, s := range r.streams {
		for _, k := range s.ledger {
			ledger = append(ledger, k.duration)
		}
	}
	slices.Sort(traced)
	slices.Sort(ledger)
	// The kernels that the ledger lacks are warm-up, and may lie anywhere in the order.
	extra, wrong, long := len(traced)-len(ledger), uint64(0), uint64(0)
	for i, duration := range ledger {
		if a.tooShort(traced[i+extra], duration) {
			wrong++
		} else if a.tooLong(traced[i], duration) {
			long++
		}
	}
	// A stalled kernel moves to the end, and so shifts one more at each step in length.
	if long > a.mostStalls(len(ledger))*uint64(len(r.streams)*max(r.config.SpinSteps, 1)) {
		wrong += long
	}
	if len(ledger) >= medianKernels && !a.unbounded && wrong == 0 {
		if middle := len(ledger) / 2; traced[middle] > ledger[middle]+a.median+ledger[middle]/rateShare {
			q.check.durations.echo("%sthe median duration is %s in the trace, and %s in the ledger", r.prefix, nanoseconds(traced[middle]), nanoseconds(ledger[middle]))
		}
	}
	if wrong > 0 && q.check.duplicates.faults == 0 {
		q.check.durations.fault("%s%s a duration outside the tolerance, with trace and ledger each sorted by length", r.prefix, have(wrong, "kernel"))
	}
}
