package generate

import (
	"slices"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// An action writes a few operations that belong together.
type action struct {
	// features holds those of which the program must have one, or is empty.
	features program.Features
	weight   int
	// nests means that it writes other actions inside its own.
	nests bool
	write func(*block)
}

// The table is filled in init, because nesting actions refer back to it.
var actions []action

func init() {
	actions = []action{
		{0, 2, false, func(b *block) { b.launches(b.anyStream()) }},
		{0, 1, false, func(b *block) { b.do(program.Sync, b.anyStream().name) }},
		{program.ModuleReload, 4, true, (*block).reload},
		{program.Streams, 3, false, (*block).churnStreams},
		{program.Streams, 2, false, (*block).useBuiltInStreams},
		{program.Threads, 4, true, (*block).handOver},
		{program.Events, 4, false, (*block).crossStreams},
		{program.Copies, 4, false, (*block).moveData},
		{program.HostFunctions, 3, false, (*block).callBack},
		{program.Graphs, 8, false, (*block).useGraph},
		{program.Graphs, 1, false, (*block).dropGraph},
		{program.Cooperative, 3, false, (*block).cooperate},
		{program.Markers, 4, true, (*block).annotate},
	}
}

func (b *block) launch(s stream) program.Op {
	k := b.anyKernel()
	return b.withKernel(program.Launch, k, k.name, s.name)
}

func (b *block) launches(s stream) {
	for range b.between(1, 3) {
		b.add(b.launch(s))
	}
}

// reload loads modules one after another, uses each and unloads it.
func (b *block) reload() {
	for range b.between(1, 3) {
		s, inner := b.anyStream(), b.inner()
		inner.depth = 3
		inner.kernels, inner.streams, inner.execs = []kernel{inner.load(false)}, []stream{s}, nil
		inner.launches(s)
		if b.uses(program.Graphs, 0.4) {
			inner.useGraph()
		}
		inner.syncAll()
		inner.close()
		inner.do(program.Unload, inner.kernels[0].name)
		b.ops = append(b.ops, inner.ops...)
	}
}

func (b *block) churnStreams() {
	s := b.otherStream(b.anyStream())
	b.launches(s)
	if slices.Contains(b.own, s.name) && b.chance(0.7) {
		b.destroy(s.name)
	}
}

func (b *block) useBuiltInStreams() {
	choices := []stream{{name: program.DefaultStream}, {name: program.PerThreadStream}, b.anyStream()}
	for range b.between(1, 4) {
		b.add(b.launch(pick(b.generator, choices...)))
	}
	if b.chance(0.5) {
		b.do(program.Sync, pick(b.generator, choices...).name)
	}
}

// handOver lends a stream and the graphs to a thread that lives for a few actions.
func (b *block) handOver() {
	if b.passes > model.MaxThreads/16 {
		return
	}
	op, body := program.New(program.NewThread, b.name("t")), b.inner()
	lent := b.anyStream()
	body.streams = []stream{lent}
	if b.uses(program.Markers, 0.7) {
		name := b.beginRange()
		body.act(1)
		body.do(program.EndRange, name)
	}
	body.act(b.between(1, 2))
	body.close()
	op.Body = body.ops
	b.add(op)
	if other := b.anyStream(); other != lent {
		b.launches(other)
	}
	b.do(program.Join, op.Names[0])
}

// follow makes one stream wait for the work that another has so far.
func (b *block) follow(waiter, first stream) (event string) {
	event = b.make(program.NewEvent, "e")
	b.do(program.Record, event, first.name)
	b.do(program.Wait, waiter.name, event)
	return event
}

func (b *block) crossStreams() {
	first := b.anyStream()
	second := b.otherStream(first)
	b.launches(first)
	event := b.follow(second, first)
	b.launches(second)
	switch b.IntN(4) {
	case 0:
		b.do(program.Sync, event)
	case 1:
		b.destroy(event)
	case 2:
		b.do(program.Record, event, second.name)
		b.do(program.Wait, first.name, event)
		b.add(b.launch(first))
	}
}

// A flow is buffers that data passes through, from the host and back.
type flow struct{ from, first, second, to string }

func (b *block) newFlow() flow {
	size := pick(b.generator, 4, 60, 4096, 4100, min(program.MaxBuffer, (4<<20)/b.passes&^3))
	buffer := func(code program.Code) string {
		op := program.New(code, b.name("b"))
		op.Number = size
		b.add(op)
		return op.Names[0]
	}
	f := flow{first: buffer(program.DeviceBuffer), to: buffer(program.HostBuffer)}
	if b.chance(0.7) {
		f.from = buffer(program.HostBuffer)
	}
	if b.chance(0.4) {
		f.second = buffer(program.DeviceBuffer)
	}
	return f
}

// run puts a flow on a stream. midway, if set, may move its rest to another stream.
func (b *block) run(f flow, s stream, midway func() stream) stream {
	memset := func(buffer string) {
		op := program.New(program.Memset, buffer, s.name)
		op.Number = b.between(1, 255)
		b.add(op)
	}
	if f.from != "" {
		b.do(program.Copy, f.first, f.from, s.name)
	} else {
		memset(f.first)
	}
	if midway != nil {
		s = midway()
	}
	if k := b.anyKernel(); k.hasArguments {
		op := b.withKernel(program.Launch, k, k.name, s.name)
		op.Reads = f.first
		b.add(op)
	}
	last := f.first
	if f.second != "" {
		b.do(program.Copy, f.second, f.first, s.name)
		memset(f.first)
		last = f.second
	}
	b.do(program.Copy, f.to, last, s.name)
	if b.uses(program.HostFunctions, 0.6) {
		op := program.New(program.Callback, s.name)
		op.Reads = f.to
		b.add(op)
	}
	return s
}

func (b *block) moveData() {
	f, s := b.newFlow(), b.anyStream()
	end := b.run(f, s, func() stream {
		if !b.uses(program.Events, 0.5) {
			return s
		}
		next := b.otherStream(s)
		b.follow(next, s)
		return next
	})
	if b.chance(0.4) {
		b.do(program.Sync, end.name)
		b.do(program.Check, f.to)
	}
}

func (b *block) callBack() {
	s := b.anyStream()
	b.add(b.launch(s))
	b.do(program.Callback, s.name)
	b.add(b.launch(s))
}

func (b *block) cooperate() {
	op := b.launch(b.streams[0])
	op.Cooperative, op.Shape.Grid = true, [3]int{b.between(1, model.MaxCooperativeBlocks), 1, 1}
	b.add(op)
	b.launches(b.anyStream())
}

func (b *block) marker(code program.Code, names ...string) {
	op := program.New(code, names...)
	op.Text = b.name(pick(b.generator, "step ", "load, then run ", `say "go" `, "a/b::c<d> "))
	b.add(op)
}

func (b *block) beginRange() string {
	name := b.name("r")
	b.marker(program.BeginRange, name)
	return name
}

func (b *block) annotate() {
	if b.chance(0.25) {
		b.marker(program.Mark)
		b.add(b.launch(b.anyStream()))
		return
	}
	end := program.New(program.Pop)
	if b.chance(0.7) {
		b.marker(program.Push)
	} else {
		end = program.New(program.EndRange, b.beginRange())
	}
	b.depth++
	b.act(b.between(1, 2))
	b.depth--
	b.add(end)
}
