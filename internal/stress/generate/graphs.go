package generate

import (
	"slices"

	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// An exec is an executable graph, with what is needed to change it.
type exec struct {
	name, graph string
	// nodes are its kernel nodes, as long as their graph lives.
	nodes []string
	// recipe is its graph's nodes, if a graph of the same shape may update it.
	recipe []program.Op
}

// useGraph replays a new or an earlier graph a few times, and changes it in between.
func (b *block) useGraph() {
	if len(b.execs) == 0 || b.chance(0.5) {
		b.instantiate()
	}
	x, s := b.execs[len(b.execs)-1], b.anyStream()
	if b.chance(0.3) {
		x = pick(b.generator, b.execs...)
	}
	for range b.between(1, 4) {
		b.do(program.Replay, x.name, s.name)
		switch b.IntN(8) {
		case 0:
			b.do(program.Sync, s.name)
		case 1:
			b.add(b.launch(s))
		case 2:
			s = b.anyStream()
		}
		b.change(x)
	}
}

// dropGraph destroys a graph or an executable one, whatever it has in flight.
func (b *block) dropGraph() {
	if len(b.execs) == 0 {
		return
	}
	x := pick(b.generator, b.execs...)
	if name := pick(b.generator, x.name, x.graph); slices.Contains(b.own, name) {
		b.destroy(name)
	}
}

func (b *block) instantiate() {
	x := new(exec)
	if b.uses(program.GraphShapes, 0.4) {
		x.graph = b.capture()
	} else {
		x = b.build(true)
	}
	if b.uses(program.GraphShapes, 0.2) && (x.recipe != nil || x.nodes == nil) {
		x = &exec{graph: b.make(program.Clone, "g", x.graph)}
	}
	x.name = b.make(program.Instantiate, "x", x.graph)
	b.execs = append(b.execs, x)
}

// build makes a graph by hand. Only a graph at the top may have conditional nodes.
func (b *block) build(top bool) *exec {
	x := &exec{graph: b.make(program.NewGraph, "g")}
	updatable, count := true, b.between(1, 3)
	if top {
		count = b.between(2, 7)
	}
	conditionalAt := -1
	if top && b.uses(program.GraphConditional, 0.7) {
		conditionalAt = b.IntN(count)
	}
	var earlier []string
	for i := range count {
		name, after := b.name("n"), b.dependencies(earlier)
		var op program.Op
		switch {
		case i == conditionalAt:
			b.conditional(name, x.graph, after)
			earlier, updatable = append(earlier, name), false
			continue
		case top && b.uses(program.GraphShapes, 0.15):
			op, updatable = program.New(program.ChildNode, name, x.graph, b.build(false).graph), false
		case b.uses(program.GraphShapes, 0.1):
			op = program.New(program.EmptyNode, name, x.graph)
		default:
			op, x.nodes = b.kernelNode(name, x.graph), append(x.nodes, name)
		}
		op.After = after
		b.add(op)
		earlier, x.recipe = append(earlier, name), append(x.recipe, op)
	}
	if !updatable {
		x.recipe = nil
	}
	return x
}

func (b *block) kernelNode(name, graph string) program.Op {
	k := b.anyKernel()
	return b.withKernel(program.KernelNode, k, name, graph, k.name)
}

// dependencies makes a chain, or with graph-shapes a tree with joins.
func (b *block) dependencies(earlier []string) (after []string) {
	if len(earlier) == 0 || !b.has(program.GraphShapes) {
		return slices.Clone(earlier[max(len(earlier)-1, 0):])
	}
	for _, i := range b.Perm(len(earlier))[:min(len(earlier), pick(b.generator, 0, 1, 1, 1, 2, 3))] {
		after = append(after, earlier[i])
	}
	return after
}

func (b *block) conditional(name, graph string, after []string) {
	op := program.New(program.IfNode, name, graph)
	op.Number = pick(b.generator, 0, 1, 1)
	if b.chance(0.5) {
		op = b.withKernel(program.WhileNode, b.loopKernel, name, graph, b.loopKernel.name)
		op.Number = b.between(1, 4)
	}
	op.After = after
	b.add(op)
	var earlier []string
	for range b.between(1, 2) {
		node := b.kernelNode(b.name("n"), name)
		node.After = b.dependencies(earlier)
		b.add(node)
		earlier = append(earlier, node.Names[0])
	}
}

// capture records a graph from a stream, with a branch on another if there are events.
func (b *block) capture() string {
	streams := slices.DeleteFunc(slices.Clone(b.streams), func(s stream) bool { return !s.capturable })
	if len(streams) == 0 {
		return b.build(true).graph
	}
	origin, branch := streams[0], streams[len(streams)-1]
	var event string
	if branch != origin && b.uses(program.Events, 0.8) {
		event = b.make(program.NewEvent, "e")
	}
	var f flow
	if b.uses(program.Copies, 0.7) {
		f = b.newFlow()
	}
	b.do(program.BeginCapture, origin.name)
	b.launches(origin)
	if event != "" {
		b.do(program.Record, event, origin.name)
		b.do(program.Wait, branch.name, event)
		b.launches(branch)
	}
	if f.to != "" {
		b.run(f, origin, nil)
	}
	if b.uses(program.HostFunctions, 0.6) {
		b.do(program.Callback, origin.name)
	}
	if event != "" {
		b.do(program.Record, event, branch.name)
		b.do(program.Wait, origin.name, event)
	}
	b.add(b.launch(origin))
	return b.make(program.EndCapture, "g", origin.name)
}

// change may alter an executable graph, with its replays in flight.
func (b *block) change(x *exec) {
	if len(x.nodes) == 0 {
		return
	}
	node, k := pick(b.generator, x.nodes...), b.anyKernel()
	if b.uses(program.GraphNodeToggle, 0.7) {
		b.do(pick(b.generator, program.Enable, program.Disable), x.name, node)
	}
	switch {
	case !b.uses(program.GraphUpdate, 0.7):
	case x.recipe == nil || b.chance(0.5):
		b.add(b.withKernel(program.SetNode, k, x.name, node, k.name))
	case b.chance(0.6):
		b.add(b.withKernel(program.EditNode, k, node, k.name))
		b.do(program.Update, x.name, x.graph)
	default:
		b.do(program.Update, x.name, b.twin(x.recipe))
	}
}

// twin builds a graph of the same shape, with other kernels.
func (b *block) twin(recipe []program.Op) string {
	graph, renamed := b.make(program.NewGraph, "g"), map[string]string{}
	for _, original := range recipe {
		name := b.name("n")
		op := program.New(program.EmptyNode, name, graph)
		if original.Code == program.KernelNode {
			op = b.kernelNode(name, graph)
		}
		for _, earlier := range original.After {
			op.After = append(op.After, renamed[earlier])
		}
		renamed[original.Names[0]] = name
		b.add(op)
	}
	return graph
}
