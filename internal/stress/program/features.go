package program

import (
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strings"
)

// Features is a set of features. Launches from several threads, each on streams
// of its own, need none.
type Features uint16

// The features.
const (
	Names Features = 1 << iota
	Arguments
	ModuleReload
	Streams
	Threads
	Events
	Copies
	HostFunctions
	GraphShapes
	GraphUpdate
	GraphNodeToggle
	GraphConditional
	Partitions
	Cooperative
	Markers
	ProfilerWindows

	AllFeatures Features = 1<<iota - 1
	// Graphs are the features that bring a plain chain of kernel nodes with them.
	Graphs = GraphShapes | GraphUpdate | GraphNodeToggle | GraphConditional
	// NeedGPU are the features that the CPU device lacks.
	NeedGPU = Partitions | Cooperative
)

var featureNames = []string{
	"names", "arguments", "module-reload", "streams", "threads", "events", "copies", "host-functions",
	"graph-shapes", "graph-update", "graph-node-toggle", "graph-conditional", "partitions", "cooperative", "markers", "profiler-windows",
}

// ParseFeatures reads the names of features.
func ParseFeatures(names ...string) (set Features, err error) {
	for _, name := range names {
		name = strings.ToLower(strings.TrimSpace(name))
		i := slices.Index(featureNames, name)
		if i < 0 {
			return 0, fmt.Errorf("there is no feature %q: choose from %s", name, strings.Join(featureNames, ", "))
		}
		set |= 1 << i
	}
	return set, nil
}

// Has reports whether the set holds all of want.
func (f Features) Has(want Features) bool { return f&want == want }

// Count is the number of features in the set.
func (f Features) Count() int { return bits.OnesCount16(uint16(f)) }

// Each yields the features one by one.
func (f Features) Each() iter.Seq[Features] {
	return func(yield func(Features) bool) {
		for i := range featureNames {
			if f.Has(1<<i) && !yield(1<<i) {
				return
			}
		}
	}
}

// List names the features. It is never nil.
func (f Features) List() []string {
	names := []string{}
	for feature := range f.Each() {
		names = append(names, featureNames[bits.TrailingZeros16(uint16(feature))])
	}
	return names
}

func (f Features) String() string { return strings.Join(f.List(), ",") }

// Features returns those that the program uses.
func (p Program) Features() Features {
	_, used := p.strip(0)
	if used&Graphs == 0 && p.Has(NewGraph) {
		used |= GraphShapes
	}
	return used
}

// FirstUse returns the line of the first operation that by itself uses one of the features, or 0.
func (p Program) FirstUse(features Features) int {
	for op := range p.All() {
		if op.Body != nil {
			continue
		}
		if _, used := (Program{*op}).strip(0); used&features != 0 {
			return op.Line
		}
	}
	return 0
}

// Without returns a copy that does not use the given features. Operations that
// depended on deleted ones remain, for model.Prune to delete.
func (p Program) Without(unwanted Features) Program {
	stripped, _ := p.strip(unwanted)
	if unwanted.Has(GraphShapes) && stripped.Features().Has(GraphShapes) {
		return stripped.Edit(func(op *Op) bool { return op.Code != NewGraph })
	}
	return stripped
}

// strip finds the features in use and takes the unwanted ones out. One function
// does both, so that the two cannot disagree.
func (p Program) strip(unwanted Features) (_ Program, used Features) {
	var (
		kinds = map[string]Kind{}
		// lastNode is each graph's newest node, which the next one follows in a chain.
		lastNode = map[string][]string{}
		handsOff = map[int]bool{}
	)
	p.findHandOffs(handsOff, false)
	stripped := p.Edit(func(op *Op) bool {
		// refuses notes a use of a feature, and reports whether it must go.
		refuses := func(feature Features, inUse bool) bool {
			if inUse {
				used |= feature
			}
			return inUse && unwanted&feature != 0
		}
		if name := op.Makes(); name != "" {
			kinds[name], lastNode[name] = op.Code.Operands()[0].Kind, nil
		}
		builtIn := slices.Contains(op.Names[:], DefaultStream) || slices.Contains(op.Names[:], PerThreadStream)
		if refuses(syntaxes[op.Code].feature, true) || refuses(GraphConditional, op.Loops) ||
			refuses(Streams, builtIn || op.Code == Destroy && kinds[op.Names[0]] == Stream) {
			return false
		}
		if refuses(Names, op.Code == Load && (op.Length > 0 || op.Overwrite || op.Text[0] == '_' || strings.Contains(op.Text, "$"))) {
			op.Text, op.Length, op.Overwrite = "kernel_"+op.Names[0], 0, false
		}
		plain := Shape{Grid: [3]int{op.Shape.Grid[0], 1, 1}, Block: [3]int{op.Shape.Block[0], 1, 1}}
		if refuses(Arguments, op.ArgBytes != HeaderBytes || op.Shape != plain) {
			op.ArgBytes, op.Shape = HeaderBytes, plain
		}
		if refuses(Streams, op.Priority != 0 || op.Blocking) {
			op.Priority, op.Blocking = 0, false
		}
		if refuses(Copies, op.Reads != "") {
			op.Reads = ""
		}
		if refuses(Partitions, op.Partition != 0) {
			op.Partition = 0
		}
		if refuses(Cooperative, op.Cooperative) {
			op.Cooperative = false
		}
		if refuses(Threads, handsOff[op.Line]) {
			*op = op.Inlined()
		}
		if graph := op.Names[1]; op.Code.IsNode() {
			if refuses(GraphShapes, !slices.Equal(op.After, lastNode[graph])) {
				op.After = lastNode[graph]
			}
			lastNode[graph] = []string{op.Names[0]}
		}
		return true
	})
	return stripped, used
}

// Inlined is a thread's block as one that its parent runs once.
func (op *Op) Inlined() Op {
	once := New(Repeat)
	once.Line, once.Number, once.Body = op.Line, 1, op.Body
	return once
}

// findHandOffs notes the threads that are started inside a block, or that use
// another thread's object other than a kernel.
func (p Program) findHandOffs(lines map[int]bool, nested bool) {
	for _, op := range p {
		if op.Code == NewThread {
			lines[op.Line] = nested || op.Body.borrows()
		}
		op.Body.findHandOffs(lines, true)
	}
}

func (p Program) borrows() bool {
	own := map[string]bool{DefaultStream: true, PerThreadStream: true}
	for op := range p.All() {
		own[op.Makes()] = true
		for name, operand := range op.Objects() {
			if operand.Kind != Kernel && !own[name] {
				return true
			}
		}
	}
	return false
}

// Objects yields each name among the operands, with its operand.
func (op *Op) Objects() iter.Seq2[string, Operand] {
	return func(yield func(string, Operand) bool) {
		names := op.Names[:]
		for _, operand := range op.Code.Operands() {
			if operand.Kind == 0 {
				continue
			}
			if !yield(names[0], operand) {
				return
			}
			names = names[1:]
		}
	}
}
