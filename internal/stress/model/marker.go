package model

import (
	"errors"
	"fmt"
	"sort"

	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// A control is one pause or resume. They take turns, and the program orders them all.
type control struct {
	resumes bool
	// before covers what ended before the call, and after is the thread's place once it has returned.
	before clock
	after  position
}

func (t *thread) playMarker(c *call) error {
	switch c.Code {
	case program.Mark:
		t.beginMarker(c)
	case program.Push:
		t.beginMarker(c)
		t.pushed, c.scope.pushed = c.Index, append(c.scope.pushed, c.Index)
	case program.BeginRange:
		t.beginMarker(c)
		c.objects[0].marker = c.Index
	case program.Pop:
		open := c.scope.pushed
		if len(open) == 0 {
			return errors.New("this block has pushed no range")
		}
		t.endMarker(c, open[len(open)-1])
		t.pushed, c.scope.pushed = t.plan.Markers[c.Index].Parent, open[:len(open)-1]
	case program.EndRange:
		c.objects[0].ended = c.Line
		t.endMarker(c, c.objects[0].marker)
	default:
		return t.control(c.Code == program.Resume)
	}
	return nil
}

// beginMarker ends each text with the thread's number and a count, so that a trace's markers can be told apart.
func (t *thread) beginMarker(c *call) {
	t.markers++
	t.plan.Markers = append(t.plan.Markers, Marker{Text: fmt.Sprintf("%s #%d.%d", c.Text, t.index, t.markers), Begin: c.id, Parent: t.pushed, window: t.window()})
	t.endMarker(c, len(t.plan.Markers)-1)
}

func (t *thread) endMarker(c *call, index int) {
	marker := &t.plan.Markers[index]
	c.Index, marker.End, marker.position = index, c.id, t.place.position
}

func (t *thread) control(resumes bool) error {
	if n := len(t.controls); n > 0 && t.window() < n {
		return errors.New("another thread may pause or resume at the same time: join it first")
	} else if n > 0 && t.controls[n-1].resumes == resumes {
		return errors.New("pause and resume must take turns")
	}
	before := t.at.clock
	t.movePlace()
	t.controls = append(t.controls, control{resumes, before, t.place.position})
	return nil
}

// window counts the controls that the thread knows to have returned.
func (t *thread) window() int {
	return sort.Search(len(t.controls), func(i int) bool { return !t.at.clock.covers(t.controls[i].after) })
}

// presence is for what began in a window and ended at a position. Before the
// first control nothing is certain, since some profilers start paused.
func (b *builder) presence(window int, end position) Presence {
	switch {
	case len(b.controls) == 0:
		return Required
	case window == 0 || window < len(b.controls) && !b.controls[window].before.covers(end):
		return Optional
	case b.controls[window-1].resumes:
		return Required
	}
	return Forbidden
}

func (b *builder) settleWindows() {
	b.plan.Pauses = len(b.controls) > 0
	for i := range b.plan.Work {
		w := &b.plan.Work[i]
		w.Traced = b.presence(w.window, w.position)
	}
	for i := range b.plan.Markers {
		// Not every profiler's pause applies to markers.
		m := &b.plan.Markers[i]
		m.Traced = min(b.presence(m.window, m.position), Optional)
	}
}
