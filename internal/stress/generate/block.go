package generate

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// mostSteps bounds what one repeat expands to, so that a program takes well under a second.
const mostSteps = 6000

// A block is operations under construction, with the objects that they may use.
type block struct {
	*generator
	ops program.Program
	// passes is how often the block runs, over all copies of its thread.
	passes int
	// depth counts the repeats, ranges and other nested blocks around it.
	depth int

	kernels    []kernel
	loopKernel kernel
	streams    []stream
	execs      []*exec
	// own are the streams, events and graphs that the block made and has not destroyed.
	own []string
}

type kernel struct {
	name         string
	hasArguments bool
}

type stream struct {
	name       string
	capturable bool
}

func (b *block) add(op program.Op) {
	b.ops = append(b.ops, op)
	b.left--
}

func (g *generator) name(prefix string) string {
	g.names[prefix]++
	return fmt.Sprint(prefix, g.names[prefix])
}

// make adds an operation that defines an object, and returns the object's name.
func (b *block) make(code program.Code, prefix string, names ...string) string {
	name := b.name(prefix)
	b.add(program.New(code, append([]string{name}, names...)...))
	b.own = append(b.own, name)
	return name
}

func (b *block) do(code program.Code, names ...string) { b.add(program.New(code, names...)) }

// inner returns a block that may use this one's objects.
func (b *block) inner() *block {
	return &block{
		generator: b.generator, passes: b.passes, depth: b.depth + 1, loopKernel: b.loopKernel,
		kernels: slices.Clone(b.kernels), streams: slices.Clone(b.streams), execs: slices.Clone(b.execs),
	}
}

// destroy ends one of the block's own objects.
func (b *block) destroy(name string) {
	b.do(program.Destroy, name)
	b.own = slices.DeleteFunc(b.own, func(own string) bool { return own == name })
	b.streams = slices.DeleteFunc(b.streams, func(s stream) bool { return s.name == name })
	b.execs = slices.DeleteFunc(b.execs, func(x *exec) bool { return x.name == name })
	for _, x := range b.execs {
		if x.graph == name {
			x.nodes = nil
		}
	}
}

// close destroys what the block made, so that a repeat does not pile objects up.
func (b *block) close() {
	for len(b.own) > 0 {
		b.destroy(b.own[len(b.own)-1])
	}
}

func (b *block) syncAll() {
	for _, s := range b.streams {
		b.do(program.Sync, s.name)
	}
}

// fill writes about that many lines, most of them in repeats. A race needs many tries.
func (b *block) fill(lines int) {
	for until := b.left - max(lines, 1); b.left > until; {
		if b.chance(0.35) {
			b.act(1)
			continue
		}
		op := program.New(program.Repeat)
		op.Number = min(pick(b.generator, 2, 5, 20, 50, 100, 200), mostSteps/20/b.passes+1)
		body := b.inner()
		body.passes *= op.Number
		body.act(b.between(1, 3))
		if b.chance(0.5) {
			body.syncAll()
		}
		body.close()
		op.Body, op.Number = body.ops, max(2, min(op.Number, mostSteps/b.passes/(body.ops.Operations()+1)))
		b.add(op)
	}
}

// act writes that many random actions.
func (b *block) act(count int) {
	total := 0
	weights := make([]int, len(actions))
	for i, a := range actions {
		if (a.features == 0 || b.has(a.features)) && (!a.nests || b.depth < 3) {
			weights[i] = b.weights[i]
			total += weights[i]
		}
	}
	for range count {
		i := 0
		for n := b.IntN(total); n >= weights[i]; i++ {
			n -= weights[i]
		}
		actions[i].write(b)
	}
}

// symbolPool is the number of distinct kernels. It is small so that the driver's cache of compiled code helps.
const symbolPool = 64

// symbolForms are mangled names, each with one %s for a length and a name.
var symbolForms = []string{
	"_Z%sPfi",                            // name(float*, int)
	"_Z%sIfN2ns4pairIimEEEvT_",           // void name<float, ns::pair<int, unsigned long> >(float)
	"_ZN5outer5inner%sEPd",               // outer::inner::name(double*)
	"_ZN12_GLOBAL__N_1%sEv",              // (anonymous namespace)::name()
	"_Zli%sy",                            // operator"" name(unsigned long long), whose quotes a CSV must escape
	"_Z%sIN1a1bIN1c1dIiEEN1e1fIdEEEEEvv", // void name<a::b<c::d<int>, e::f<double> > >()
}

func (b *block) load(loops bool) kernel {
	op := program.New(program.Load, b.name("k"))
	n := b.names["k"] - 1
	number := b.symbols[n%symbolPool] + n/symbolPool*symbolPool
	op.Text, op.Loops = fmt.Sprint("kernel_", number), loops
	switch form := number % (len(symbolForms) + 2); {
	case !b.uses(program.Names, 0.8):
	case form < len(symbolForms):
		op.Text = fmt.Sprintf(symbolForms[form], fmt.Sprint(len(op.Text), op.Text))
	case form == len(symbolForms):
		op.Text, op.Length = op.Text+"_", pick(b.generator, 255, 1024, 5000)
	default:
		op.Text += "$1"
	}
	if !loops && b.uses(program.Arguments, 0.8) {
		op.ArgBytes = pick(b.generator, 0, 72, 256, 1024, program.MaxArgBytes)
	}
	b.add(op)
	return kernel{op.Names[0], op.ArgBytes > 0}
}

// withKernel completes an operation whose last name is a kernel's, or is followed by more.
func (b *block) withKernel(code program.Code, k kernel, names ...string) program.Op {
	op := program.New(code, names...)
	// Geometries that differ let a trace's kernels be told apart.
	op.Shape.Grid[0], op.Shape.Block[0] = b.between(1, 200), pick(b.generator, 32, 64, 96, 128)
	if b.uses(program.Arguments, 0.6) {
		op.Shape.Grid = [3]int{b.between(1, 12), b.between(1, 6), b.between(1, 4)}
		op.Shape.Block = [3]int{b.between(1, 32), b.between(1, 8), b.between(1, 4)}
		op.Shape.SharedBytes = pick(b.generator, 0, 4, 1024, program.MaxShared)
	}
	// A kernel that takes a while gives later work the chance to overtake it.
	if k.hasArguments && b.chance(0.3) {
		op.Spin = time.Duration(pick(b.generator, 2, 10, 20, min(20+2000/b.passes, 500))) * time.Microsecond
	}
	return op
}

func (b *block) anyKernel() kernel { return pick(b.generator, b.kernels...) }
func (b *block) anyStream() stream { return pick(b.generator, b.streams...) }

// newStream makes a plain stream first, since captures need one.
func (b *block) newStream() stream {
	op := program.New(program.NewStream, b.name("s"))
	switch {
	case len(b.streams) == 0:
	case b.uses(program.Partitions, 0.7):
		op.Partition = b.between(1, 2)
	case b.has(program.Streams):
		op.Priority, op.Blocking = b.between(-1, 1), b.chance(0.3)
	}
	b.add(op)
	s := stream{name: op.Names[0], capturable: op.Partition == 0 && !op.Blocking}
	b.streams = append(b.streams, s)
	if b.has(program.Streams) {
		b.own = append(b.own, s.name)
	}
	return s
}

// mayMakeStream is false in a repeat of a program that may not destroy streams.
func (b *block) mayMakeStream() bool {
	return len(b.streams) < 6 && (b.depth == 0 || b.has(program.Streams))
}

// otherStream returns a stream that is not s, if it can.
func (b *block) otherStream(s stream) stream {
	others := slices.DeleteFunc(slices.Clone(b.streams), func(other stream) bool { return other == s })
	if b.mayMakeStream() && (len(others) == 0 || b.chance(0.2)) {
		return b.newStream()
	}
	if len(others) == 0 {
		return s
	}
	return pick(b.generator, others...)
}

// firstStreams gives a thread the streams that it keeps to its end.
func (b *block) firstStreams() {
	b.newStream()
	if b.has(program.Events|program.Partitions) || b.chance(0.3) {
		b.newStream()
	}
	b.own = nil
}
