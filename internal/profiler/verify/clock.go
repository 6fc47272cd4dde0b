package verify

import (
	"cmp"
	"slices"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
)

// A trace has a clock of its own. Each thing that both it and the records timed
// bounds the offset between the two, and in a right trace one offset, drifting
// slowly, meets all those bounds. A thread that is preempted only makes a bound
// wider, so load cannot raise an alarm.

// unbounded stands for a side on which an offset has no bound.
const unbounded = 1 << 62

// An offsetRange is the trace's time less the records', at one time of the records.
type offsetRange struct{ at, least, most int64 }

// A clockFit narrows the offset, with bounds that come in order of time.
type clockFit struct {
	first, last offsetRange
	begun       bool
	// worst is the largest step that the offset had to take.
	worst int64
}

// add reports whether the bounds leave an offset. If not, the fit goes on from them.
func (f *clockFit) add(at, least, most int64) bool {
	step := least - most
	if least == -unbounded || most == unbounded {
		step = 0
	}
	now := offsetRange{at, min(least, most), max(least, most)}
	if f.begun {
		drift := abs(at-f.last.at) / driftShare
		low, high := max(f.last.least-drift, now.least), min(f.last.most+drift, now.most)
		if low <= high {
			now.least, now.most = low, high
		} else {
			step = max(step, low-high)
		}
	}
	// The first range is left to settle for a moment, since one bound may be open on one side.
	if !f.begun || f.first.least == -unbounded || f.first.most == unbounded {
		f.first = now
	}
	f.last, f.begun, f.worst = now, true, max(f.worst, step)
	return step <= 0
}

// An anchor is a bound from one stream or thread, which those of the rest of its process must agree with.
type anchor struct {
	offsetRange
	session int
	what    phrase
}

func (p *process) anchor(f *clockFit, source *profile.Source, what phrase) {
	if f.begun {
		p.anchors = append(p.anchors, anchor{f.first, source.Group, what}, anchor{f.last, source.Group, what})
	}
}

// runAnchors hold a span of the trace inside a run that the result times.
func runAnchors(s span, beginNs, endNs int64, source *profile.Source, what phrase) []anchor {
	if beginNs == 0 || endNs == 0 || !s.timed() {
		return nil
	}
	return []anchor{
		{offsetRange{beginNs, -unbounded, s.start - beginNs + runNs}, source.Group, what},
		{offsetRange{endNs, s.end() - endNs - runNs, unbounded}, source.Group, what},
	}
}

// checkAnchors finds a stream, thread or run that is shifted as a whole.
func (q *verification) checkAnchors(anchors []anchor) {
	slices.SortStableFunc(anchors, func(a, b anchor) int { return cmp.Or(cmp.Compare(a.session, b.session), cmp.Compare(a.at, b.at)) })
	var fit clockFit
	for i, a := range anchors {
		if i > 0 && a.session != anchors[i-1].session {
			fit = clockFit{}
		}
		if !fit.add(a.at, a.least, a.most) {
			q.check.times.echo("against the records, %s and %s are at least %s out of step", anchors[max(i, 1)-1].what, a.what, nanoseconds(fit.worst))
			return
		}
	}
}
