package model

import (
	"errors"
	"fmt"

	"github.com/gpuspin/gpuspin/internal/stress/program"
)

var errTooLarge = errors.New("the program is past the limit")

// Build unrolls a program. If it is not legal, the error is a *program.Error.
func Build(p program.Program) (*Plan, error) {
	b := newBuilder()
	if err := b.main(p); err != nil {
		return nil, err
	}
	return b.plan, nil
}

// Parse reads a program's text and builds it.
func Parse(text string) (program.Program, *Plan, error) {
	p, err := program.Parse(text)
	if err != nil {
		return nil, nil, err
	}
	plan, err := Build(p)
	return p, plan, err
}

// File is a legal program that was read from a file.
type File struct {
	Text    string
	Program program.Program
	Plan    *Plan
}

// Read reads and builds a program. An error begins with FILE:LINE.
func Read(path string) (*File, error) {
	text, err := program.ReadText(path)
	if err != nil {
		return nil, err
	}
	p, plan, err := Parse(text)
	if atLine, ok := errors.AsType[*program.Error](err); ok {
		return nil, fmt.Errorf("%s:%d: %s", path, atLine.Line, atLine.Reason)
	}
	return &File{text, p, plan}, err
}

// Prune deletes illegal operations until none is left. It fails only if the
// program is too large. The operations must have distinct lines.
func Prune(p program.Program) (program.Program, *Plan, error) {
	for {
		b := newBuilder()
		b.illegal = map[int]bool{}
		if err := b.main(p); err != nil || len(b.illegal) == 0 {
			return p, b.plan, err
		}
		p = p.Edit(func(op *program.Op) bool { return !b.illegal[op.Line] })
	}
}

// A builder plays a program. It plays each thread whole where it is started,
// which is one of the orders that can happen. That is enough, because any two
// uses of an object whose order matters must be ordered by the program.
type builder struct {
	plan *Plan
	// chains has the length of each.
	chains           []int32
	running, streams int
	// copiedNodes counts the nodes of clones, child graphs and executable graphs.
	copiedNodes int
	kernels     map[Kernel]int
	signed      map[signature]*Series
	shown       map[appearance]*Series
	ofLine      map[int]*Series
	controls    []control
	// illegal, if set, collects the lines of illegal operations, which are then skipped.
	illegal map[int]bool
}

func newBuilder() *builder {
	return &builder{
		plan:    &Plan{Objects: []program.Kind{program.Stream, program.Stream}, Buffers: map[int]*Buffer{}},
		kernels: map[Kernel]int{}, signed: map[signature]*Series{}, shown: map[appearance]*Series{}, ofLine: map[int]*Series{},
	}
}

func (b *builder) main(p program.Program) error {
	if err := b.newThread("main", point{}, None).block(p, nil); err != nil {
		return err
	}
	b.settleWindows()
	return nil
}

// An object is what a name stands for. Its kind says which of the pointers is set.
type object struct {
	name  string
	kind  program.Kind
	index int
	// made is the operation that made it, and ended the line that destroyed it, or 0.
	made  *program.Op
	ended int
	// users are the threads' places at its uses.
	users clock

	kernel  *kernel
	stream  *stream
	event   *event
	buffer  *buffer
	graph   *graph
	node    *nodeName
	exec    *exec
	marker  int
	threads *threadGroup
}

// A scope holds the names that one pass through a block has defined.
type scope struct {
	outer   *scope
	objects map[string]*object
	// order is the objects as they were made.
	order []*object
	// pushed is the ranges that it has pushed and not popped.
	pushed []int
}

func (s *scope) find(name string) *object {
	for ; s != nil; s = s.outer {
		if o := s.objects[name]; o != nil {
			return o
		}
	}
	return nil
}

// block plays operations in a scope of their own.
func (t *thread) block(ops program.Program, outer *scope) error {
	s := &scope{outer: outer, objects: map[string]*object{}}
	for i := range ops {
		op := &ops[i]
		var err error
		if op.Code == program.Repeat {
			err = t.repeat(op, s)
		} else {
			err = t.do(op, s)
		}
		if err := t.refuse(op, err); err != nil {
			return err
		}
	}
	return t.closeScope(s)
}

// repeat stops after a pass with no step, since no limit would end nested repeats of nothing.
func (t *thread) repeat(op *program.Op, s *scope) error {
	for range op.Number {
		before := t.plan.Steps()
		if err := t.block(op.Body, s); err != nil || t.plan.Steps() == before {
			return err
		}
	}
	return nil
}

// refuse turns an operation's failure into the builder's, unless it is pruning.
func (b *builder) refuse(op *program.Op, err error) error {
	if _, located := errors.AsType[*program.Error](err); located || err == nil {
		return err
	}
	if b.illegal != nil && !errors.Is(err, errTooLarge) {
		b.illegal[op.Line] = true
		return nil
	}
	return &program.Error{Line: op.Line, Reason: fmt.Sprintf("%s: %v", op.Code, err)}
}

// closeScope joins the block's threads, and refuses what it left open.
func (t *thread) closeScope(s *scope) error {
	var open []*program.Op
	for _, o := range s.order {
		if o.threads != nil && o.ended == 0 {
			join := program.New(program.Join, o.name)
			join.Line = o.made.Line
			if err := t.refuse(&join, t.do(&join, s)); err != nil {
				return err
			}
		}
	}
	for _, o := range s.order {
		if o.kind == program.Range && o.ended == 0 {
			open = append(open, o.made)
		}
	}
	for _, marker := range s.pushed {
		open = append(open, t.plan.Step(t.plan.Markers[marker].Begin).Op)
		t.pushed = t.plan.Markers[s.pushed[0]].Parent
	}
	if t.capture != nil && t.capture.scope == s {
		open = append(open, t.capture.began)
		t.dropCapture()
	}
	for _, op := range open {
		if err := t.refuse(op, errors.New("it is still open at the end of its block")); err != nil {
			return err
		}
	}
	return nil
}

// A call is one step while it is being played.
type call struct {
	*Step
	id    StepID
	scope *scope
	// objects follow Op.Names. A new one is defined only once the step has succeeded.
	objects [3]*object
	reads   *object
}

func (t *thread) do(op *program.Op, s *scope) error {
	steps := &t.plan.Threads[t.index].Steps
	c := call{
		Step: &Step{Op: op, Tag: uint32(len(t.plan.steps) + 1), Objects: [3]int{None, None, None}, Kernel: None, Buffer: None},
		id:   StepID{t.index, len(*steps)}, scope: s,
	}
	if err := t.resolve(&c); err != nil {
		return err
	}
	if t.capture != nil && !allowedInCapture(op.Code) {
		return fmt.Errorf("the thread is still in the capture of line %d", t.capture.began.Line)
	}
	made := c.objects[0]
	if op.Makes() != "" {
		made.index, t.plan.Objects = len(t.plan.Objects), append(t.plan.Objects, made.kind)
		c.Objects[0] = made.index
	}
	// The step is listed first, since the work that it submits refers to it.
	*steps, t.plan.steps = append(*steps, *c.Step), append(t.plan.steps, c.id)
	err := t.play(&c)
	*t.plan.Step(c.id) = *c.Step
	if err != nil {
		return err
	}
	if op.Makes() != "" {
		s.objects[made.name], s.order = made, append(s.order, made)
	}
	return t.checkSize()
}

func (t *thread) resolve(c *call) (err error) {
	i := 0
	for name, operand := range c.Op.Objects() {
		switch earlier := t.find(c.scope, name); {
		case operand.New && earlier != nil && earlier.made == nil:
			return fmt.Errorf("%s is the name of a stream that every program has", name)
		case operand.New && earlier != nil:
			return fmt.Errorf("the name %s is taken by line %d", name, earlier.made.Line)
		case operand.New:
			c.objects[i] = &object{name: name, kind: operand.Kind, made: c.Op}
		default:
			c.objects[i], err = t.use(c.scope, name, operand.Kind)
			if err != nil {
				return err
			}
			c.Objects[i] = c.objects[i].index
			if k := c.objects[i].kernel; k != nil {
				c.Kernel = k.index
			}
		}
		i++
	}
	if c.Reads != "" {
		c.reads, err = t.use(c.scope, c.Reads, program.Buffer)
		if err != nil {
			return err
		}
		c.Buffer = c.reads.index
	}
	return nil
}

func (t *thread) find(s *scope, name string) *object {
	switch name {
	case program.DefaultStream:
		return t.defaultStream
	case program.PerThreadStream:
		return t.perThreadStream
	}
	return s.find(name)
}

// use finds a live object. Threads may share kernels and buffers. Any other
// object must be handed over, by starting or joining a thread.
func (t *thread) use(s *scope, name string, kind program.Kind) (*object, error) {
	o := t.find(s, name)
	switch {
	case o == nil:
		return nil, fmt.Errorf("there is no %s called %s here", kind, name)
	case o.kind&kind == 0:
		return nil, fmt.Errorf("%s is a name for %s, where %s is needed", name, article(o.kind), article(kind))
	case o.ended != 0:
		return nil, fmt.Errorf("%s is gone since line %d", name, o.ended)
	case o.kind&(program.Kernel|program.Buffer) != 0:
		o.users.add(t.place.position)
		return o, nil
	}
	return o, t.own(o)
}

func (t *thread) own(o *object) error {
	if !t.at.clock.coversAll(o.users) {
		return fmt.Errorf("another thread may be using %s at the same time: join it first", o.name)
	}
	o.users = o.users[:0]
	o.users.add(t.place.position)
	return nil
}

func article(kind program.Kind) string {
	if text := kind.String(); text[0] == 'e' {
		return "an " + text
	}
	return "a " + kind.String()
}

func (t *thread) play(c *call) error {
	switch c.Code {
	case program.Load, program.Unload, program.Launch:
		return t.playKernel(c)
	case program.NewStream, program.NewEvent, program.Record, program.Wait, program.Sync, program.Destroy:
		return t.playStream(c)
	case program.HostBuffer, program.DeviceBuffer, program.Copy, program.Memset, program.Check, program.Callback:
		return t.playMemory(c)
	case program.Mark, program.Push, program.Pop, program.BeginRange, program.EndRange, program.Pause, program.Resume:
		return t.playMarker(c)
	case program.BeginCapture:
		return t.beginCapture(c)
	case program.EndCapture:
		return t.endCapture(c)
	case program.NewThread:
		return t.start(c)
	case program.Join:
		return t.join(c)
	}
	return t.playGraph(c)
}
