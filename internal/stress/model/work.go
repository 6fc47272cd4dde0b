package model

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/internal/stress/program"
)

type kernel struct {
	index int
	// runs are the ends of its launches, and holders the graphs that have had a node with it.
	runs    clock
	holders []*object
}

// An action is a kernel, copy, memset or host function with its parameters. It
// runs once on a stream, or at each replay of a graph.
type action struct {
	kind WorkKind
	step StepID
	// kernel, reads and writes are nil where it has none.
	kernel, reads, writes *object
	updated               bool
}

// A signature is all that a run puts in the ledger to say who it is.
type signature struct {
	kind    WorkKind
	id, tag uint32
	shape   program.Shape
}

// An appearance is what a trace shows of a kernel.
type appearance struct {
	thread      int
	symbol      string
	grid, block [3]int
}

func (t *thread) playKernel(c *call) error {
	o := c.objects[0]
	switch c.Code {
	case program.Load:
		if c.Loops && c.ArgBytes == 0 {
			return errors.New("a kernel that loops needs arguments")
		}
		code := Kernel{c.Symbol(), c.ArgBytes, c.Loops}
		if _, known := t.kernels[code]; !known {
			t.kernels[code], t.plan.Kernels = len(t.plan.Kernels), append(t.plan.Kernels, code)
		}
		c.Kernel = t.kernels[code]
		o.kernel = &kernel{index: c.Kernel}
		return nil
	case program.Unload:
		return t.unload(o, c.Line)
	}
	a, err := t.kernelAction(c, o)
	switch {
	case err != nil:
		return err
	case !c.Cooperative:
	case t.capture != nil || c.objects[1].stream.partition:
		return errors.New("a cooperative launch cannot be captured, or run on a partition")
	case program.Volume(c.Shape.Grid) > MaxCooperativeBlocks:
		return fmt.Errorf("a cooperative grid must fit on any GPU at once, so it has at most %d blocks", MaxCooperativeBlocks)
	}
	return t.submit(a, c.objects[1], c.id)
}

// MaxCooperativeBlocks is the grid of a cooperative launch.
const MaxCooperativeBlocks = 4

func (t *thread) unload(o *object, line int) error {
	if err := t.own(o); err != nil {
		return err
	}
	if !t.at.clock.coversAll(o.kernel.runs) {
		return fmt.Errorf("%s may still be running: sync its streams first", o.name)
	}
	for _, holder := range o.kernel.holders {
		if holder.ended == 0 || !t.at.clock.coversAll(holder.users) {
			return fmt.Errorf("%s has had a node with %s: destroy it first", holder.name, o.name)
		}
	}
	o.ended = line
	return nil
}

func (t *thread) kernelAction(c *call, k *object) (action, error) {
	code := t.plan.Kernels[k.kernel.index]
	switch {
	case code.Loops != (c.Code == program.WhileNode):
		return action{}, errors.New("a while node needs a kernel that was loaded with `loops`, and nothing else may use one")
	case code.ArgBytes == 0 && (c.reads != nil || c.Spin != 0):
		return action{}, fmt.Errorf("%s takes no argument, so it cannot be told to spin or read", k.name)
	}
	return action{kind: KernelRun, step: c.id, kernel: k, reads: c.reads}, nil
}

// submit puts an action on a stream, or in the graph that the stream is capturing.
func (t *thread) submit(a action, on *object, call StepID) error {
	if on.stream.captured != nil {
		on.stream.captured.add(a)
		return nil
	}
	if t.capture != nil {
		return errOutsideCapture
	}
	end, err := t.run(a, call, on.index, t.ready(on)...)
	if err == nil {
		t.advance(on, end)
	}
	return err
}

// run notes one run of an action, and returns its end.
func (t *thread) run(a action, call StepID, stream int, after ...point) (point, error) {
	step := t.plan.Step(a.step)
	end := t.add(Work{Kind: a.kind, Step: a.step, Call: call, Stream: stream, Updated: a.updated, Range: t.pushed, window: t.window()}, after...)
	read, err := access(a, step, end)
	if err != nil {
		return end, err
	}
	work := &t.plan.Work[end.work]
	work.Read = read
	switch a.kind {
	case KernelRun:
		code := t.plan.Kernels[a.kernel.kernel.index]
		a.kernel.kernel.runs.add(end.position)
		work.Shown = join(t.builder, t.shown, appearance{t.index, code.Symbol, step.Shape.Grid, step.Shape.Block}, end)
		fallthrough
	case HostRun:
		work.Signed = join(t.builder, t.signed, t.plan.signature(work), end)
		work.OfLine = join(t.builder, t.ofLine, step.Line, end)
	}
	return end, nil
}

func (p *Plan) signature(w *Work) signature {
	step := p.Step(w.Step)
	if w.Kind == HostRun {
		return signature{kind: HostRun, tag: step.Tag}
	}
	code := p.Kernels[step.Kernel]
	if code.ArgBytes == 0 {
		return signature{KernelRun, code.ID(), 0, step.Shape}
	}
	return signature{KernelRun, code.ID(), step.Tag, step.Shape}
}

// hold notes that a graph, or an executable one, refers to the kernels of these nodes.
func hold(holder *object, nodes []node) {
	for i := range nodes {
		if k := nodes[i].action.kernel; k != nil && !slices.Contains(k.kernel.holders, holder) {
			k.kernel.holders = append(k.kernel.holders, holder)
		}
		if body := nodes[i].body; body != nil {
			hold(holder, body.nodes)
		}
	}
}
