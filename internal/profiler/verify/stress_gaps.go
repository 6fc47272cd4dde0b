package verify

import (
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/stress/model"
)

// A stressGap is why a check could not be made for something that had to be in the trace.
type stressGap struct {
	why string
	// needs is what a trace could have given to close the gap. Without any, the gap is excused.
	needs profile.Lacks
}

var (
	gapNoThreads  = &stressGap{"the trace has no thread ids to tell look-alikes apart", profile.NoThread}
	gapNoGeometry = &stressGap{"the trace has no grid and block to tell look-alikes apart", profile.NoGeometry}
	gapNoTimes    = &stressGap{"the trace has no start and end for some records", profile.NoTimes}
	gapAlike      = &stressGap{why: "look-alikes may have run at the same time"}
	gapSignAlike  = &stressGap{why: "the ledger cannot tell which run was which"}
	gapPause      = &stressGap{why: "some look-alikes were launched while the profiler may have been paused"}
	gapFailed     = &stressGap{why: "another check failed for the same records"}
	gapReplayed   = &stressGap{why: "the profiler stops or replays kernels"}
	gapGraphCopy  = &stressGap{why: "a graph's copies are only counted"}
	gapLooseCopy  = &stressGap{why: "the trace does not link them to their calls"}
	gapSessions   = &stressGap{why: "the trace has several sessions, whose clocks may differ"}
)

// An omission counts the things of one kind that a check left out for one reason.
type omission struct {
	*stressGap
	noun  string
	count uint64
}

// omit notes that a check left out n more things.
func (q *stressVerification) omit(t *tally, n uint64, noun string, g *stressGap) {
	at := slices.IndexFunc(q.omissions[t], func(o omission) bool { return o.stressGap == g && o.noun == noun })
	if at >= 0 {
		q.omissions[t][at].count += n
	} else if n > 0 {
		q.omissions[t] = append(q.omissions[t], omission{g, noun, n})
	}
}

// omitWork is omit for one piece of work, if that is a kernel or copy that had to be in the trace.
func (q *stressVerification) omitWork(t *tally, w *model.Work, g *stressGap) {
	switch {
	case w.Traced != model.Required:
	case w.Kind == model.KernelRun:
		q.omit(t, 1, "kernel", g)
	case w.Kind == model.CopyRun:
		q.omit(t, 1, "copy", g)
	}
}

// timesGap says why a record's times cannot be used, or is nil.
func timesGap(r *profile.Record) *stressGap {
	switch {
	case timed(r):
		return nil
	case r.Source.Replayed:
		return gapReplayed
	case !r.Unclosed && !r.Fields.Has(profile.HasTimes):
		return gapNoTimes
	}
	return gapFailed
}

// omitCopy tells the checks of times about a copy that they cannot see. A trace may hold no copies at all.
func (q *stressVerification) omitCopy(w *model.Work, r *profile.Record) {
	g := gapLooseCopy
	switch {
	case len(q.copyRecords) == 0:
		return
	case r != nil:
		g = timesGap(r)
	case q.check.copies.failed():
		g = gapFailed
	case w.InGraph():
		g = gapGraphCopy
	}
	if g != nil {
		q.omitWork(&q.check.order, w, g)
		q.omitWork(&q.check.timeline, w, g)
	}
}

// omitUnpaired tells each check that goes record by record of those that it cannot see.
func (q *stressVerification) omitUnpaired(p *stressProgram) {
	c := &q.check
	for i := range p.plan.Work {
		w, r := &p.plan.Work[i], p.traced[i]
		if w.Kind == model.CopyRun {
			q.omitCopy(w, r)
			continue
		}
		if r == nil {
			for _, t := range []*tally{&c.correlation, &c.order, &c.durations, &c.timeline} {
				q.omitWork(t, w, p.unpaired[i])
			}
			if !w.InGraph() {
				q.omitWork(&c.streams, w, p.unpaired[i])
			}
			continue
		}
		g := timesGap(r)
		_, _, signed := p.signedAs(i)
		if g != nil {
			q.omitWork(&c.order, w, g)
		} else if !signed {
			g = gapSignAlike
		}
		if g != nil {
			q.omitWork(&c.durations, w, g)
			q.omitWork(&c.timeline, w, g)
		}
	}
}

// reportOmissions keeps a check that left something out from passing.
func (q *stressVerification) reportOmissions(t *tally) {
	var texts []string
	var needs profile.Lacks
	for _, o := range q.omissions[t] {
		texts, needs = append(texts, quantity.Plural(o.count, o.noun)+" could not be checked, since "+o.why), needs|o.needs
	}
	if text := strings.Join(texts, "; "); needs != 0 {
		t.skip("%s", text)
		t.needs |= needs
	} else {
		t.excuse(text)
	}
}

// inheritGap is for a check that looks only at the records that another has paired with steps.
func (t *tally) inheritGap(from *tally) {
	switch {
	case from.skipped != "":
		t.skip("%s", from.skipped)
		t.needs |= from.needs
	case from.failed():
		t.excuse(gapFailed.why)
	default:
		t.excuse(from.excused)
	}
}

// inheritGaps keeps timeline from passing on some of the calls or markers. A trace may have none of either.
func (q *stressVerification) inheritGaps() {
	c := &q.check
	if len(q.calls) > 0 {
		c.timeline.inheritGap(&c.calls)
		c.timeline.inheritGap(&c.syncs)
	}
	if len(q.markers) > 0 {
		c.timeline.inheritGap(&c.marks)
		c.timeline.inheritGap(&c.ranges)
	}
}
