package model

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// A graph's nodes each come after those that they depend on.
type graph struct {
	nodes []node
	// owner is the graph's object. A conditional node's body has that of its graph.
	owner *object
	// byHand means that the order of its nodes is known, which pairs them in an update.
	byHand                    bool
	conditional, instantiated bool
	// size counts nodes at every depth.
	size int
}

// A node is an action, a body that runs some times, or empty.
type node struct {
	after    []int
	action   action
	body     *graph
	times    int
	disabled bool
}

// A nodeName is a node that the program can refer to.
type nodeName struct {
	graph *graph
	index int
}

type exec struct {
	*graph
	from *graph
	// at is the end of its last replay, which the next one waits for.
	at point
}

const maxNodes, maxCopiedNodes = 4096, 1 << 20

func (b *builder) copyGraph(g *graph, owner *object) *graph {
	b.copiedNodes += g.size
	return g.copyFor(owner)
}

func (g *graph) copyFor(owner *object) *graph {
	copied := &graph{nodes: slices.Clone(g.nodes), owner: owner, byHand: g.byHand, conditional: g.conditional, size: g.size}
	for i := range copied.nodes {
		if n := &copied.nodes[i]; n.body != nil {
			n.body = n.body.copyFor(owner)
		}
	}
	return copied
}

func (t *thread) playGraph(c *call) error {
	first, second := c.objects[0], c.objects[1]
	switch c.Code {
	case program.NewGraph:
		first.graph = &graph{owner: first, byHand: true}
	case program.Clone:
		if second.graph.conditional {
			return errors.New("a graph with a conditional node cannot be cloned")
		}
		first.graph = t.copyGraph(second.graph, first)
		first.graph.byHand = false
		hold(first, first.graph.nodes)
	case program.Instantiate:
		if second.graph.conditional && second.graph.instantiated {
			return errors.New("a graph with a conditional node can be instantiated only once")
		}
		second.graph.instantiated = true
		first.exec = &exec{graph: t.copyGraph(second.graph, first), from: second.graph}
		hold(first, first.exec.nodes)
	case program.Replay:
		end, err := t.replay(first.exec.graph, c, t.add(Work{}, append(t.ready(second), first.exec.at)...))
		if err != nil {
			return err
		}
		first.exec.at = end
		t.advance(second, end)
	case program.Update:
		return update(first, second.graph)
	case program.SetNode, program.EditNode, program.Enable, program.Disable:
		return t.changeNode(c)
	default:
		return t.addNode(c)
	}
	return nil
}

// ownGraph refuses the use of a node or body whose graph is gone, or is another thread's.
func (t *thread) ownGraph(g *graph) error {
	if g.owner.ended != 0 {
		return fmt.Errorf("its graph %s is gone since line %d", g.owner.name, g.owner.ended)
	}
	return t.own(g.owner)
}

func (t *thread) addNode(c *call) error {
	made, g := c.objects[0], c.objects[1].graph
	if err := t.ownGraph(g); err != nil {
		return err
	}
	n, err := t.newNode(c, g)
	if err != nil {
		return err
	}
	for _, name := range c.After {
		earlier, err := t.use(c.scope, name, program.Node|program.Body)
		if err != nil {
			return err
		}
		if earlier.node.graph != g {
			return fmt.Errorf("%s is in another graph", name)
		}
		n.after, c.Dependencies = append(n.after, earlier.node.index), append(c.Dependencies, earlier.index)
	}
	root := g.owner.graph
	size := root.size + 1
	if n.body != nil {
		size += n.body.size
	}
	if size > maxNodes {
		return fmt.Errorf("%w of %d nodes in a graph", errTooLarge, maxNodes)
	}
	root.size, made.node, g.nodes = size, &nodeName{g, len(g.nodes)}, append(g.nodes, n)
	if made.kind == program.Body {
		made.graph, g.conditional = n.body, true
	}
	hold(g.owner, g.nodes[len(g.nodes)-1:])
	return nil
}

func (t *thread) newNode(c *call, g *graph) (n node, err error) {
	switch c.Code {
	case program.KernelNode:
		n.action, err = t.kernelAction(c, c.objects[2])
	case program.ChildNode:
		child := c.objects[2].graph
		switch {
		case child.conditional || child == g.owner.graph:
			return n, errors.New("a child graph has no conditional node, and is not the graph itself")
		case g != g.owner.graph && child.hasHostFunction():
			return n, errors.New("a conditional node's body cannot hold a host function")
		}
		n.body, n.times = t.copyGraph(child, g.owner), 1
	case program.IfNode:
		n.body, n.times = &graph{owner: g.owner}, c.Number
	case program.WhileNode:
		// The body begins with the kernel that counts its passes, so it cannot run for ever.
		var counts action
		counts, err = t.kernelAction(c, c.objects[2])
		n.body, n.times, c.Index = &graph{owner: g.owner, nodes: []node{{action: counts}}}, c.Number, t.plan.Loops
		t.plan.Loops++
	}
	return n, err
}

func (g *graph) hasHostFunction() bool {
	return slices.ContainsFunc(g.nodes, func(n node) bool { return n.action.kind == HostRun || n.body != nil && n.body.hasHostFunction() })
}

// changeNode changes a kernel node in its graph, or in an executable graph that was made from it.
func (t *thread) changeNode(c *call) error {
	named, holder := c.objects[0], c.objects[0]
	if c.Code != program.EditNode {
		named = c.objects[1]
	}
	g, index := named.node.graph, named.node.index
	if err := t.ownGraph(g); err != nil {
		return err
	}
	switch {
	case g.nodes[index].action.kind != KernelRun || g != g.owner.graph:
		return fmt.Errorf("%s is not a kernel node, or is in a conditional node's body", named.name)
	case c.Code == program.EditNode:
		holder = g.owner
	case holder.exec.from != g || index >= len(holder.exec.nodes):
		return fmt.Errorf("%s was not instantiated from a graph with %s", holder.name, named.name)
	default:
		g = holder.exec.graph
	}
	n := &g.nodes[index]
	if c.Code == program.Enable || c.Code == program.Disable {
		n.disabled = c.Code == program.Disable
		return nil
	}
	k := c.objects[2]
	if c.Code == program.EditNode {
		k = c.objects[1]
	}
	a, err := t.kernelAction(c, k)
	if err != nil {
		return err
	}
	n.action, n.action.updated = a, true
	hold(holder, g.nodes[index:index+1])
	return nil
}

// update leaves each node enabled or disabled as it was.
func update(target *object, from *graph) error {
	x := target.exec
	alike := func(a, b node) bool {
		return a.body == nil && b.body == nil && a.action.kind == b.action.kind && slices.Equal(a.after, b.after)
	}
	if !x.byHand || !from.byHand || !slices.EqualFunc(x.nodes, from.nodes, alike) {
		return errors.New("both graphs must be built by hand from kernel and empty nodes, in the same order and with the same dependencies")
	}
	for i := range x.nodes {
		x.nodes[i].action, x.nodes[i].action.updated = from.nodes[i].action, true
	}
	hold(target, x.nodes)
	return nil
}

// replay notes one run of a graph, and returns its end.
func (t *thread) replay(g *graph, c *call, start point) (_ point, err error) {
	ends, isLeaf := make([]point, len(g.nodes)), slices.Repeat([]bool{true}, len(g.nodes))
	for i, n := range g.nodes {
		after := []point{start}
		for _, earlier := range n.after {
			after, isLeaf[earlier] = append(after, ends[earlier]), false
		}
		if n.action.kind != Meeting && !n.disabled {
			ends[i], err = t.run(n.action, c.id, c.objects[1].index, after...)
		} else {
			ends[i] = t.add(Work{}, after...)
		}
		for pass := 0; pass < n.times && err == nil; pass++ {
			ends[i], err = t.replay(n.body, c, ends[i])
		}
		if err != nil {
			return start, err
		}
	}
	leaves := []point{start}
	for i, end := range ends {
		if isLeaf[i] {
			leaves = append(leaves, end)
		}
	}
	return t.add(Work{}, leaves...), t.checkSize()
}
