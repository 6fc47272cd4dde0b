// Package model says whether a stress program is legal, and what it must do.
//
// [Build] plays the program once. It unrolls repeats and copies of threads into
// steps for the interpreter, and notes each piece of work that those steps put
// on the device, with the work that must end before it. A program is legal only
// if the vendors' documentation allows it and leaves no doubt about that work.
// [Plan.Check] then holds a ledger to the plan.
package model

import (
	"hash/fnv"

	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// Limits of what a program expands to.
const (
	MaxSteps = 200_000
	MaxWork  = 400_000
	// MaxThreads counts all threads, and MaxRunning those not yet joined.
	MaxThreads = 4096
	MaxRunning = 256
	// MaxStreams counts those that are never destroyed.
	MaxStreams     = 1024
	MaxBufferBytes = 256 << 20
	MaxLoops       = 4096
)

// None stands for no index.
const None = -1

// The objects of the streams that every program has.
const (
	DefaultStream = iota
	PerThreadStream
)

// Plan is a legal program, unrolled.
type Plan struct {
	// Threads begin with the main one.
	Threads []Thread
	// Objects has the kind of each object that a step makes.
	Objects []program.Kind
	Kernels []Kernel
	// Buffers are by object. They lie side by side in one host and one device allocation.
	Buffers                map[int]*Buffer
	HostBytes, DeviceBytes int
	// Loops counts the while nodes, each of which has a counter on the device.
	Loops int
	// Work is in an order in which it could run.
	Work    []Work
	Markers []Marker
	// Pauses reports whether it pauses or resumes a profiler.
	Pauses bool

	// steps is by tag.
	steps []StepID
}

// Thread is one copy of a thread's block.
type Thread struct {
	Name  string
	Steps []Step
}

// StepID locates a step.
type StepID struct{ Thread, Index int }

// Step returns the step at id.
func (p *Plan) Step(id StepID) *Step { return &p.Threads[id.Thread].Steps[id.Index] }

// Step is one operation as one thread does it once.
type Step struct {
	*program.Op
	// Tag is unique, and never 0. Kernels and host functions sign with it.
	Tag uint32
	// Objects follow Op.Names, and Dependencies follow Op.After.
	Objects      [3]int
	Dependencies []int
	// Kernel is the index of the one that it loads, launches or puts in a node.
	Kernel int
	// Buffer is the object of Op.Reads, or None.
	Buffer int
	// Index is the first of the threads that it starts or joins, its while
	// node's counter, its marker, or the work that its sync waits for.
	// Count is the number of those threads.
	Index, Count int
}

// Kernel is one piece of device code.
type Kernel struct {
	Symbol   string
	ArgBytes int
	// Loops means that it can end a while node.
	Loops bool
}

// ID is compiled into the kernel, so that its record tells which code ran.
func (k Kernel) ID() uint32 {
	h := fnv.New32a()
	_, _ = h.Write([]byte(k.Symbol))
	return h.Sum32() + uint32(k.ArgBytes)
}

// Buffer is a part of the host's or the device's allocation.
type Buffer struct {
	OnHost        bool
	Offset, Bytes int
	// Content is what it holds in the end.
	Content Content
	Line    int
}

// WorkKind says what a piece of work is.
type WorkKind uint8

// The kinds of work.
const (
	// Meeting is no work: it only carries order, such as that of an event wait.
	Meeting WorkKind = iota
	KernelRun
	// HostRun is a host function on a stream, or a check on a thread.
	HostRun
	CopyRun
	MemsetRun
)

// Work is one run of a kernel, host function, copy or memset.
type Work struct {
	Kind WorkKind
	// After lists the earlier work that must have ended.
	After []int
	// Step gave it its parameters, and Call submitted it. They differ in a graph.
	Step, Call StepID
	// Stream is the object that it was submitted to.
	Stream int
	// Updated means that its node had other parameters before.
	Updated bool
	// Read is what it must find in the buffer that it reads.
	Read Content
	// Range is the innermost marker that was pushed at its call, or None.
	Range  int
	Traced Presence
	// Signed is the work that signs the ledger as this does. Shown is the
	// kernels of this thread that look the same in a trace.
	Signed, Shown *Series
	// OfLine is the kernels or host functions that one line of text gave their parameters.
	OfLine *Series

	position position
	window   int
}

// InGraph reports whether a replay submitted the work.
func (w *Work) InGraph() bool { return w.Step != w.Call }

// Series is work that cannot be told apart.
type Series struct {
	Work []int
	// Ordered means that each must end before the next starts, so that the nth
	// to start is the nth here.
	Ordered bool
}

// Presence says whether a profiler that obeys pause and resume records something.
type Presence uint8

// The presences.
const (
	Required Presence = iota
	// Optional work or markers may overlap a pause or a resume.
	Optional
	Forbidden
)

// Marker is a mark or a range. A mark begins and ends in one step.
type Marker struct {
	// Text is unique in the plan.
	Text       string
	Begin, End StepID
	// Parent is the innermost marker that was pushed at its beginning, or None.
	Parent int
	Traced Presence

	position position
	window   int
}

// Count is the amount of work of one kind.
func (p *Plan) Count(kind WorkKind) (n int) {
	for i := range p.Work {
		if p.Work[i].Kind == kind {
			n++
		}
	}
	return n
}

// Steps counts the steps of all threads.
func (p *Plan) Steps() int { return len(p.steps) }

// Copy returns a copy's direction, which is h2d, d2h or d2d, and its size.
func (p *Plan) Copy(w *Work) (direction string, bytes int) {
	step := p.Step(w.Step)
	switch to, from := p.Buffers[step.Objects[0]], p.Buffers[step.Objects[1]]; {
	case from.OnHost:
		return "h2d", to.Bytes
	case to.OnHost:
		return "d2h", to.Bytes
	default:
		return "d2d", to.Bytes
	}
}
