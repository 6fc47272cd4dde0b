package model

import (
	"errors"
	"strconv"

	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// A thread is the state of one copy of a thread's block.
type thread struct {
	*builder
	index int
	// at covers all that the thread knows to have ended.
	at point
	// place stands for the thread's own steps since it last started or joined
	// another. Those are the only ways in which threads learn of each other.
	place                          point
	defaultStream, perThreadStream *object
	// blocking is the streams with work of this thread's that the default stream waits for.
	blocking     []*stream
	blockingEnds map[*stream]point
	capture      *capture
	// pushed is the innermost marker that is pushed, or None.
	pushed  int
	markers int
}

// A threadGroup is the copies that one step starts.
type threadGroup struct {
	parent *thread
	first  int
	ends   []point
}

func (b *builder) newThread(name string, after point, pushed int) *thread {
	t := &thread{builder: b, index: len(b.plan.Threads), at: after, pushed: pushed, blockingEnds: map[*stream]point{}}
	b.plan.Threads = append(b.plan.Threads, Thread{Name: name})
	t.defaultStream = &object{name: program.DefaultStream, kind: program.Stream, index: DefaultStream, stream: &stream{}}
	t.perThreadStream = &object{name: program.PerThreadStream, kind: program.Stream, index: PerThreadStream, stream: &stream{blocking: true}}
	t.movePlace()
	return t
}

// movePlace sets the steps that follow apart from those so far.
func (t *thread) movePlace() {
	t.place = t.add(Work{}, t.at)
	t.at = t.place
}

func (t *thread) start(c *call) error {
	group := &threadGroup{parent: t, first: len(t.plan.Threads)}
	// The copies are made first, so that they are numbered side by side.
	copies := make([]*thread, c.Copies)
	for i := range copies {
		name := c.Names[0]
		if c.Copies > 1 {
			name += "." + strconv.Itoa(i)
		}
		copies[i] = t.newThread(name, t.at, t.pushed)
	}
	t.running += c.Copies
	for _, child := range copies {
		if err := child.block(c.Body, c.scope); err != nil {
			return err
		}
		group.ends = append(group.ends, child.at)
	}
	c.objects[0].threads, c.Index, c.Count = group, group.first, c.Copies
	t.movePlace()
	return nil
}

func (t *thread) join(c *call) error {
	o := c.objects[0]
	if o.threads.parent != t {
		return errors.New("only the thread that started it may join it")
	}
	o.ended, c.Index, c.Count = c.Line, o.threads.first, len(o.threads.ends)
	t.running -= c.Count
	t.at = t.add(Work{}, append(o.threads.ends, t.at)...)
	t.movePlace()
	return nil
}
