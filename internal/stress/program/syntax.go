package program

import "strings"

// Code says what an operation does.
type Code uint8

// The operations. docs/stress.md describes each.
const (
	Load Code = iota
	Unload
	Launch
	NewStream
	NewEvent
	Record
	Wait
	Sync
	Destroy
	HostBuffer
	DeviceBuffer
	Copy
	Memset
	Check
	Callback
	NewGraph
	KernelNode
	EmptyNode
	ChildNode
	IfNode
	WhileNode
	BeginCapture
	EndCapture
	Clone
	Instantiate
	Replay
	SetNode
	EditNode
	Update
	Enable
	Disable
	Mark
	Push
	Pop
	BeginRange
	EndRange
	Pause
	Resume
	Repeat
	NewThread
	Join
	codes
)

// Kind is a set of kinds of object.
type Kind uint16

// The kinds. A conditional node is also the graph of its body.
const (
	Kernel Kind = 1 << iota
	Stream
	Event
	Buffer
	Graph
	Node
	Body
	Exec
	Range
	Thread
)

func (k Kind) String() string {
	var words []string
	for i, word := range []string{"kernel", "stream", "event", "buffer", "graph", "node", "conditional node", "executable graph", "range", "thread"} {
		if k&(1<<i) != 0 {
			words = append(words, word)
		}
	}
	return strings.Join(words, " or ")
}

// Operand is one word after an operation's own. It names an object if it has a
// Kind, is a number if it has a range, and is otherwise a text.
type Operand struct {
	// Label stands for it in a usage line.
	Label string
	Kind  Kind
	// New means that the operation makes the object.
	New       bool
	low, high int
}

func (o Operand) isNumber() bool { return o.high > 0 }

type syntax struct {
	word     string
	operands []Operand
	options  []*option
	// feature is the one that every use of the operation needs, if any.
	feature Features
}

func uses(label string, kind Kind) Operand  { return Operand{Label: label, Kind: kind} }
func makes(label string, kind Kind) Operand { return Operand{Label: label, Kind: kind, New: true} }

var syntaxes = func() [codes]syntax {
	var (
		kernel, stream, event = uses("KERNEL", Kernel), uses("STREAM", Stream), uses("EVENT", Event)
		graph, exec, node     = uses("GRAPH", Graph), uses("EXEC", Exec), uses("NODE", Node)
		buffer, parent        = uses("BUFFER", Buffer), uses("GRAPH", Graph|Body)
		newNode, newGraph     = makes("NODE", Node), makes("GRAPH", Graph)
		newBuffer, newBody    = makes("BUFFER", Buffer), makes("BODY", Body)
		size, text            = Operand{Label: "BYTES", low: 4, high: MaxBuffer}, Operand{Label: "TEXT"}
	)
	type operands = []Operand
	launch := func(more ...*option) []*option {
		return append([]*option{gridOption, blockOption, sharedOption, spinOption, readsOption}, more...)
	}
	after := []*option{afterOption}
	return [codes]syntax{
		Load:   {"load", operands{makes("KERNEL", Kernel), {Label: "SYMBOL"}}, []*option{argsOption, lengthOption, overwriteOption, loopsOption}, 0},
		Unload: {"unload", operands{kernel}, nil, ModuleReload},
		Launch: {"launch", operands{kernel, stream}, launch(cooperativeOption), 0},

		NewStream: {"stream", operands{makes("STREAM", Stream)}, []*option{priorityOption, blockingOption, partitionOption}, 0},
		NewEvent:  {"event", operands{makes("EVENT", Event)}, nil, Events},
		Record:    {"record", operands{event, stream}, nil, Events},
		Wait:      {"wait", operands{stream, event}, nil, Events},
		Sync:      {"sync", operands{uses("STREAM|EVENT", Stream|Event)}, nil, 0},
		Destroy:   {"destroy", operands{uses("STREAM|EVENT|GRAPH|EXEC", Stream|Event|Graph|Exec)}, nil, 0},

		HostBuffer:   {"host-buffer", operands{newBuffer, size}, nil, Copies},
		DeviceBuffer: {"device-buffer", operands{newBuffer, size}, nil, Copies},
		Copy:         {"copy", operands{uses("TO", Buffer), uses("FROM", Buffer), stream}, nil, Copies},
		Memset:       {"memset", operands{buffer, {Label: "BYTE", high: 255}, stream}, nil, Copies},
		Check:        {"check", operands{buffer}, nil, Copies},
		Callback:     {"callback", operands{stream}, []*option{readsOption}, HostFunctions},

		NewGraph:     {"graph", operands{newGraph}, nil, 0},
		KernelNode:   {"node", operands{newNode, parent, kernel}, launch(afterOption), 0},
		EmptyNode:    {"empty", operands{newNode, parent}, after, GraphShapes},
		ChildNode:    {"child", operands{newNode, parent, uses("CHILD", Graph)}, after, GraphShapes},
		IfNode:       {"if", operands{newBody, graph, {Label: "0|1", high: 1}}, after, GraphConditional},
		WhileNode:    {"while", operands{newBody, graph, {Label: "TIMES", low: 1, high: 1000}, kernel}, launch(afterOption), GraphConditional},
		BeginCapture: {"begin-capture", operands{stream}, nil, GraphShapes},
		EndCapture:   {"end-capture", operands{newGraph, stream}, nil, GraphShapes},
		Clone:        {"clone", operands{newGraph, uses("ORIGINAL", Graph)}, nil, GraphShapes},
		Instantiate:  {"instantiate", operands{makes("EXEC", Exec), graph}, nil, 0},
		Replay:       {"replay", operands{exec, stream}, nil, 0},
		SetNode:      {"set-node", operands{exec, node, kernel}, launch(), GraphUpdate},
		EditNode:     {"edit-node", operands{node, kernel}, launch(), GraphUpdate},
		Update:       {"update", operands{exec, graph}, nil, GraphUpdate},
		Enable:       {"enable", operands{exec, node}, nil, GraphNodeToggle},
		Disable:      {"disable", operands{exec, node}, nil, GraphNodeToggle},

		Mark:       {"mark", operands{text}, nil, Markers},
		Push:       {"push", operands{text}, nil, Markers},
		Pop:        {"pop", nil, nil, Markers},
		BeginRange: {"begin-range", operands{makes("RANGE", Range), text}, nil, Markers},
		EndRange:   {"end-range", operands{uses("RANGE", Range)}, nil, Markers},
		Pause:      {"pause", nil, nil, ProfilerWindows},
		Resume:     {"resume", nil, nil, ProfilerWindows},

		Repeat:    {"repeat", operands{{Label: "TIMES", low: 1, high: MaxRepeat}}, nil, 0},
		NewThread: {"thread", operands{makes("THREAD", Thread)}, []*option{copiesOption}, 0},
		Join:      {"join", operands{uses("THREAD", Thread)}, nil, 0},
	}
}()

// Codes lists every operation.
func Codes() []Code {
	all := make([]Code, codes)
	for i := range all {
		all[i] = Code(i)
	}
	return all
}

func (c Code) String() string { return syntaxes[c].word }

// Operands lists what follows the operation's word, before its options.
func (c Code) Operands() []Operand { return syntaxes[c].operands }

// HasBlock reports whether the operation's line begins a block.
func (c Code) HasBlock() bool { return c == Repeat || c == NewThread }

// IsNode reports whether the operation adds a node to a graph by hand.
func (c Code) IsNode() bool { return c >= KernelNode && c <= WhileNode }

// Usage is the operation's line, with a placeholder for each operand and option.
func (c Code) Usage() string {
	words := []string{c.String()}
	for _, operand := range c.Operands() {
		words = append(words, operand.Label)
	}
	for _, o := range syntaxes[c].options {
		words = append(words, "["+strings.TrimSuffix(o.name+"="+o.placeholder, "=")+"]")
	}
	return strings.Join(words, " ")
}
