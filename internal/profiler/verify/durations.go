package verify

import (
	"context"
	"slices"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
)

// loadLedger reads the records of each run that the trace holds in full.
func (q *verification) loadLedger(ctx context.Context) error {
	type key struct {
		run    string
		stream int
	}
	streams := map[key]*stream{}
	var runs []*run
	for _, p := range q.processes {
		for _, r := range p.runs {
			r.noLedger = q.whyNoLedger(p, r)
			if r.noLedger != "" {
				continue
			}
			runs = append(runs, r)
			for _, s := range r.streams {
				s.ledger = slices.Repeat([]span{{duration: -1}}, int(s.records.most-s.warmup))
				streams[key{s.source.ID, s.index}] = s
			}
		}
	}
	if len(runs) == 0 {
		return nil
	}
	why := "the records lack some kernels"
	for batch, err := range q.result.Batches() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			why = "the records cannot be read: " + err.Error()
			continue
		}
		var s *stream
		for _, k := range batch.Kernels {
			if s == nil || s.index != k.Stream {
				s = streams[key{batch.Run, k.Stream}]
			}
			if s != nil && k.Sequence < uint64(len(s.ledger)) {
				s.ledger[k.Sequence] = span{k.StartUnixNs, k.DurationNs}
			}
		}
	}
	for _, r := range runs {
		for _, s := range r.streams {
			if slices.ContainsFunc(s.ledger, func(k span) bool { return !k.timed() }) {
				r.noLedger = why
			}
		}
		for _, s := range r.streams {
			if r.noLedger != "" {
				s.ledger = nil
			}
		}
	}
	return nil
}

func (q *verification) whyNoLedger(p *process, r *run) string {
	switch {
	case q.result.Records == nil && !slices.ContainsFunc(r.streams, func(s *stream) bool { return s.source.Records != nil }):
		return "the result has no records: run with --records"
	case slices.ContainsFunc(r.sets, func(l *kernelSet) bool { return l.source.Replayed }):
		return "this profiler stops or replays kernels to read counters, which changes their length"
	case !sharedFields(r.sets).Has(profile.HasTimes):
		return "the trace gives no times"
	case !r.kernels.exact() || r.found != r.kernels.most:
		return "the trace does not hold each kernel once"
	case p.guessed:
		return "the trace's processes cannot be told from one another"
	}
	return ""
}

func (q *verification) checkDurations(r *run, tracks []*track) {
	t := &q.check.durations
	if r.noLedger != "" {
		if r.kernels.least > 0 {
			t.skip("%s", r.noLedger)
		}
		return
	}
	a := q.allowance(r)
	if slices.ContainsFunc(tracks, func(k *track) bool { return !k.whole || len(k.kernels) != int(k.stream.warmup)+len(k.stream.ledger) }) {
		q.compareSorted(r, a)
		t.skip("the kernels cannot be paired with the ledger's one by one; run with --tag, and trace the geometry")
		return
	}
	widest := &q.widest
	*widest = allowance{shorter: max(widest.shorter, a.shorter), longer: max(widest.longer, a.longer), unbounded: widest.unbounded || a.unbounded}
	claim := " within -" + nanoseconds(widest.shorter) + " and +" + nanoseconds(widest.longer) + " of the ledger's, give or take 2%"
	if widest.unbounded {
		claim = " no shorter than the ledger's; with overlap, any longer one is allowed"
	}
	for _, k := range tracks {
		q.compareWithLedger(r, k, a)
		t.hold(uint64(len(k.stream.ledger)), "duration", claim)
	}
}

func (q *verification) compareWithLedger(r *run, k *track, a allowance) {
	s := k.stream
	kernels := k.kernels[s.warmup:]
	var wrong, stalls, strays uint64
	worst, worstError, furthest := 0, int64(0), int64(0)
	for i, entry := range s.ledger {
		traced := kernels[i]
		if a.tooShort(traced.duration, entry.duration) || a.tooLong(traced.duration, entry.duration) {
			if traced.duration > entry.duration && !a.tooLong(traced.duration, s.room(i)) {
				stalls++
			}
			wrong++
			if abs(traced.duration-entry.duration) > worstError {
				worst, worstError = i, abs(traced.duration-entry.duration)
			}
		}
		elapsed := entry.start - s.ledger[0].start
		stray := abs(traced.start - kernels[0].start - elapsed)
		if stray > strayNs+elapsed/strayShare+traced.duration+kernels[0].duration+s.clockErrorNs() {
			strays, furthest = strays+1, max(furthest, stray)
		}
	}
	if wrong > 0 && wrong == stalls && stalls <= a.mostStalls(len(kernels)) {
		q.note("some durations are past the tolerance, but each lies within a stall that the ledger shows too, as on a shared GPU")
	} else if wrong > 0 {
		q.check.durations.fault("%s: %s a duration outside the tolerance; the worst is dispatch %d, with %s in the trace and %s in the ledger",
			k.name(r), have(wrong, "kernel"), worst, nanoseconds(kernels[worst].duration), nanoseconds(s.ledger[worst].duration))
	}
	if strays > 0 {
		q.check.times.fault("%s: %s a start that strays from the ledger's, by up to %s", k.name(r), have(strays, "kernel"), nanoseconds(furthest))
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
	if wrong > 0 && q.check.duplicates.faults == 0 {
		q.check.durations.fault("%s%s a duration outside the tolerance, with trace and ledger each sorted by length", r.prefix, have(wrong, "kernel"))
	}
}
