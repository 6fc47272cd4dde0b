package model

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/internal/stress/program"
)

type stream struct {
	// at is the end of its work so far.
	at        point
	blocking  bool
	partition bool
	destroyed bool
	// captured is set while it is part of a capture.
	captured *branch
}

type event struct {
	at       point
	recorded bool
	// captured is set if it was last recorded in a capture.
	captured *capturedEvent
}

func (t *thread) playStream(c *call) error {
	first, second := c.objects[0], c.objects[1]
	switch c.Code {
	case program.NewStream:
		if c.Partition != 0 && (c.Blocking || c.Priority != 0) {
			return errors.New("a partition's stream takes no other option")
		}
		first.stream = &stream{blocking: c.Blocking, partition: c.Partition != 0}
		t.streams++
	case program.NewEvent:
		first.event = new(event)
	case program.Record:
		return t.record(first.event, second)
	case program.Wait:
		return t.wait(first, second)
	case program.Sync:
		err := t.sync(first)
		c.Index = t.at.work
		return err
	case program.Destroy:
		return t.destroy(first, c.Line)
	}
	return nil
}

// ready returns the points that a stream's next work must follow.
//
// The default stream and the blocking streams wait for each other. Between
// threads that depends on who comes first, so only a thread's own work counts.
func (t *thread) ready(o *object) []point {
	points := []point{t.at, o.stream.at}
	if o.stream.blocking {
		points = append(points, t.defaultStream.stream.at)
	}
	if o == t.defaultStream {
		for _, s := range t.blocking {
			if !s.destroyed {
				points = append(points, t.blockingEnds[s])
			}
		}
	}
	return points
}

// advance moves a stream on to the end of its latest work.
func (t *thread) advance(o *object, to point) {
	o.stream.at = to
	if o == t.defaultStream {
		t.blocking = t.blocking[:0]
	}
	if o.stream.blocking {
		if !slices.Contains(t.blocking, o.stream) {
			t.blocking = append(t.blocking, o.stream)
		}
		t.blockingEnds[o.stream] = to
	}
}

func (t *thread) record(e *event, on *object) error {
	if on.stream.captured != nil {
		*e = event{captured: on.stream.captured.record()}
		return nil
	}
	if t.capture != nil {
		return errOutsideCapture
	}
	// Whether an event alone makes the default stream wait is not documented, so the model does not count on it.
	*e = event{at: t.meet(t.at, on.stream.at), recorded: true}
	return nil
}

func (t *thread) wait(on, e *object) error {
	if t.capture != nil {
		return t.capture.wait(on, e)
	}
	if !e.event.recorded {
		return notRecorded(e)
	}
	on.stream.at = t.meet(on.stream.at, e.event.at)
	return nil
}

func notRecorded(e *object) error {
	return fmt.Errorf("%s has not been recorded, other than in a capture", e.name)
}

func (t *thread) sync(o *object) error {
	switch {
	case o.stream != nil:
		t.at = t.meet(t.at, o.stream.at)
	case !o.event.recorded:
		return notRecorded(o)
	default:
		t.at = t.meet(t.at, o.event.at)
	}
	return nil
}

// destroy needs no sync: the runtime frees an object once its work has ended.
func (t *thread) destroy(o *object, line int) error {
	switch {
	case o.made == nil:
		return fmt.Errorf("the %s stream cannot be destroyed", o.name)
	case o.stream != nil:
		o.stream.destroyed = true
		t.streams--
	}
	o.ended = line
	return nil
}
