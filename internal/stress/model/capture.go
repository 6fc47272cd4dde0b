package model

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/internal/stress/program"
)

var errOutsideCapture = errors.New("the thread is capturing, and the stream is not part of the capture")

// A capture is a graph that one thread is recording from its streams.
type capture struct {
	began *program.Op
	scope *scope
	graph *graph
	// branches begin with that of the stream that began it.
	branches []*branch
}

// A branch is one stream's part in a capture.
type branch struct {
	capture *capture
	stream  *object
	// last are the nodes that its next one depends on.
	last []int
	// steps counts what was put on it, and joined how much of that the first stream has waited for.
	steps, joined int
}

type capturedEvent struct {
	branch *branch
	last   []int
	steps  int
}

// allowedInCapture leaves out every call that may wait for the device, which would spoil the capture.
func allowedInCapture(code program.Code) bool {
	return slices.Contains([]program.Code{
		program.Launch, program.Copy, program.Memset, program.Callback, program.Record, program.Wait, program.EndCapture,
		program.Mark, program.Push, program.Pop, program.BeginRange, program.EndRange,
	}, code)
}

func (t *thread) beginCapture(c *call) error {
	started := &capture{began: c.Op, scope: c.scope, graph: new(graph)}
	if err := started.addBranch(c.objects[0]); err != nil {
		return err
	}
	t.capture = started
	return nil
}

// addBranch refuses a blocking stream, whose capture any thread's use of the default stream would spoil.
func (c *capture) addBranch(o *object) error {
	if o.made == nil || o.stream.blocking || o.stream.partition {
		return fmt.Errorf("%s cannot be captured: it must be made with `stream`, and be neither blocking nor a partition's", o.name)
	}
	o.stream.captured = &branch{capture: c, stream: o}
	c.branches = append(c.branches, o.stream.captured)
	return nil
}

func (b *branch) add(a action) {
	g := b.capture.graph
	g.nodes, g.size = append(g.nodes, node{after: b.last, action: a}), g.size+1
	b.last, b.steps = []int{len(g.nodes) - 1}, b.steps+1
}

func (b *branch) record() *capturedEvent { return &capturedEvent{b, b.last, b.steps} }

func (c *capture) wait(on, e *object) error {
	recorded := e.event.captured
	if recorded == nil || recorded.branch.capture != c {
		return fmt.Errorf("%s was not recorded in this capture", e.name)
	}
	if on.stream.captured == nil {
		if err := c.addBranch(on); err != nil {
			return err
		}
	}
	waiter := on.stream.captured
	waiter.last, waiter.steps = slices.Compact(slices.Sorted(slices.Values(slices.Concat(waiter.last, recorded.last)))), waiter.steps+1
	if waiter == c.branches[0] {
		recorded.branch.joined = max(recorded.branch.joined, recorded.steps)
	}
	return nil
}

func (t *thread) endCapture(c *call) error {
	ending, made := t.capture, c.objects[0]
	if ending == nil || ending.branches[0].stream != c.objects[1] || ending.scope != c.scope {
		return fmt.Errorf("this block has begun no capture on %s", c.objects[1].name)
	}
	for _, b := range ending.branches[1:] {
		if b.joined != b.steps {
			return fmt.Errorf("%s has not waited for the end of %s", c.objects[1].name, b.stream.name)
		}
	}
	if ending.graph.size > maxNodes {
		return fmt.Errorf("%w of %d nodes in a graph", errTooLarge, maxNodes)
	}
	t.dropCapture()
	made.graph, ending.graph.owner = ending.graph, made
	hold(made, made.graph.nodes)
	return nil
}

func (t *thread) dropCapture() {
	for _, b := range t.capture.branches {
		b.stream.stream.captured = nil
	}
	t.capture = nil
}
