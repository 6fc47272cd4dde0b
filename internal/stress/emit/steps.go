package emit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
)

func (w *writer) block(ops program.Program) {
	outer := w.indent
	w.indent += "  "
	for i := range ops {
		op := &ops[i]
		if name := op.Makes(); name != "" {
			w.made[name] = op
		}
		w.comment(fmt.Sprintf("%d: %.100s", op.Line, op))
		w.step(op)
	}
	w.indent = outer
}

// check writes one call whose status is checked.
func (w *writer) check(call term, format string, args ...any) {
	w.line("CHECK(%s(%s));", w.word(call), fmt.Sprintf(format, args...))
}

// create is check for a call that makes the operation's object, through its first parameter.
func (w *writer) create(kind, call term, op *program.Op, format string, args ...any) {
	w.line("%s %s;", w.word(kind), w.name(op.Names[0]))
	w.check(call, "&%s, %s", w.name(op.Names[0]), fmt.Sprintf(format, args...))
}

func (w *writer) step(op *program.Op) {
	a, b, c := w.name(op.Names[0]), w.name(op.Names[1]), w.name(op.Names[2])
	own := term(op.Code.String())
	switch op.Code {
	case program.Load:
		code := slices.Index(w.plan.Kernels, model.Kernel{Symbol: op.Symbol(), ArgBytes: op.ArgBytes, Loops: op.Loops})
		w.line("%s %sModule;", w.word("Module"), a)
		w.check(own, "&%sModule, codes[%d].image.c_str()", a, code)
		symbol := fmt.Sprintf("codes[%d].symbol", code)
		if op.Overwrite {
			symbol = "Overwritten(" + symbol + ")"
		}
		w.create("Function", "function", op, "%sModule, %s.c_str()", a, symbol)
	case program.Unload:
		w.check(own, "%sModule", a)
	case program.Launch:
		w.launch(op, a, b)
	case program.NewStream:
		w.stream(op, a)
	case program.NewEvent:
		w.create("Event", own, op, "%s", w.word("no-timing"))
	case program.Record, program.Replay:
		w.check(own, "%s, %s", a, b)
	case program.Wait:
		w.check(own, "%s, %s, 0", a, b)
	case program.Sync, program.Destroy:
		suffix := map[program.Kind]term{program.Stream: "-stream", program.Event: "-event", program.Graph: "-graph", program.Exec: "-exec"}
		w.check(own+suffix[w.kind(op.Names[0])], "%s", a)
	case program.HostBuffer, program.DeviceBuffer, program.Copy, program.Memset, program.Check, program.Callback:
		w.memory(op, a, b, c)
	case program.Mark, program.Push:
		w.line(w.word(own), op.Text)
	case program.BeginRange:
		w.line(w.word(own), a, op.Text)
	case program.EndRange:
		w.line(w.word(own), a)
	case program.Pop, program.Pause, program.Resume:
		w.line("%s", w.word(own))
	case program.Repeat:
		w.line("for (int i = 0; i < %d; i++) {", op.Number)
		w.block(op.Body)
		w.line("}")
	case program.NewThread:
		w.line("Threads %s(%d, [=] {", a, op.Copies)
		w.block(op.Body)
		w.line("});")
	case program.Join:
		w.line("%s.join();", a)
	default:
		w.graph(op, a, b, c)
	}
}

func axes(of [3]int) string { return fmt.Sprintf("%d, %d, %d", of[0], of[1], of[2]) }

func (w *writer) args(op *program.Op, kernel string) string {
	text := fmt.Sprintf("Args(%d, %d", w.made[kernel].ArgBytes, op.Line)
	switch {
	case op.Reads != "":
		text += fmt.Sprintf(", %d, %s", op.Spin.Microseconds(), w.name(op.Reads))
	case op.Spin != 0:
		text += fmt.Sprintf(", %d", op.Spin.Microseconds())
	}
	return text + ")"
}

func (w *writer) launch(op *program.Op, kernel, stream string) {
	call, extra := term("launch"), ", nullptr"
	if op.Cooperative {
		call, extra = "cooperative", ""
	}
	w.check(call, "%s, %s, %s, %d, %s, %s.params%s", kernel, axes(op.Shape.Grid), axes(op.Shape.Block), op.Shape.SharedBytes, stream, w.args(op, op.Names[0]), extra)
}

func (w *writer) stream(op *program.Op, name string) {
	flags := w.word("non-blocking")
	if op.Blocking {
		flags = w.word("blocking")
	}
	switch {
	case op.Partition != 0:
		w.line("%s %s;", w.word("Stream"), name)
		w.line(w.word("partition"), name, op.Partition-1)
	case op.Priority != 0:
		w.create("Stream", "priority", op, "%s, %d", flags, op.Priority)
	default:
		w.create("Stream", "stream", op, "%s", flags)
	}
}

func (w *writer) memory(op *program.Op, a, b, c string) {
	onHost := func(operand int) bool { return w.made[op.Names[operand]].Code == program.HostBuffer }
	switch op.Code {
	case program.HostBuffer, program.DeviceBuffer:
		w.line("Buffer %s = newBuffer(%t, %d, %d);", a, onHost(0), op.Number, op.Line)
	case program.Memset:
		w.check("memset", "(%s)%s.at, %d, %[2]s.bytes, %[4]s", w.pointer, a, op.Number, b)
	case program.Check:
		w.line("hostFunction(new HostCall{%d, %s});", op.Line, a)
	case program.Callback:
		w.check("callback", "%s, hostFunction, new HostCall{%d, {%s}}", a, op.Line, w.name(op.Reads))
	case program.Copy:
		call, to, from := term("copy-on-device"), "("+w.pointer+")"+a, "("+w.pointer+")"+b
		if onHost(0) {
			call, to = "copy-to-host", a
		} else if onHost(1) {
			call, from = "copy-to-device", b
		}
		w.check(call, "%s.at, %s.at, %s.bytes, %s", to, from, a, c)
	}
}

// member picks a conditional node's handle or its body.
func (w *writer) member(name, member string) string {
	if w.kind(name) == program.Body {
		return w.name(name) + "." + member
	}
	return w.name(name)
}

func (w *writer) node(op *program.Op, kernel, args string) string {
	return fmt.Sprintf("Node(%s, {%s}, {%s}, %d, %s).get()", w.name(kernel), axes(op.Shape.Grid), axes(op.Shape.Block), op.Shape.SharedBytes, args)
}

func (w *writer) graph(op *program.Op, a, b, c string) {
	own, kernel := term(op.Code.String()), op.Names[2]
	var after []string
	for _, name := range op.After {
		after = append(after, w.member(name, "node"))
	}
	list, place := strings.Join(after, ", "), w.member(op.Names[1], "body")+", nullptr, 0"
	if after != nil {
		place = fmt.Sprintf("%s, std::vector<%s>{%s}.data(), %d", w.member(op.Names[1], "body"), w.word("Node"), list, len(after))
	}
	switch op.Code {
	case program.NewGraph:
		w.create("Graph", own, op, "0")
	case program.KernelNode:
		w.create("Node", own, op, "%s, %s", place, w.node(op, kernel, w.args(op, kernel)))
	case program.EmptyNode:
		w.create("Node", own, op, "%s", place)
	case program.ChildNode:
		w.create("Node", own, op, "%s, %s", place, c)
	case program.IfNode:
		w.line("Conditional %s(%s, {%s}, CU_GRAPH_COND_TYPE_IF, %d);", a, b, list, op.Number)
	case program.WhileNode:
		w.line("Conditional %s(%s, {%s}, CU_GRAPH_COND_TYPE_WHILE, 1);", a, b, list)
		w.line("%s %sCounter;", w.word("Node"), a)
		w.check("node", "&%sCounter, %[1]s.body, nullptr, 0, %s", a, w.node(op, kernel, fmt.Sprintf("%s.counting(%d, %s)", a, op.Number, w.args(op, kernel))))
	case program.BeginCapture:
		w.check(own, "%s, %s", a, w.word("thread-local"))
	case program.EndCapture:
		w.line("%s %s;", w.word("Graph"), a)
		w.check(own, "%s, &%s", b, a)
	case program.Clone:
		w.create("Graph", own, op, "%s", b)
	case program.Instantiate:
		w.create("Exec", own, op, "%s, 0", b)
	case program.SetNode:
		w.check(own, "%s, %s, %s", a, b, w.node(op, kernel, w.args(op, kernel)))
	case program.EditNode:
		w.check(own, "%s, %s", a, w.node(op, op.Names[1], w.args(op, op.Names[1])))
	case program.Update:
		w.line(w.word(own), a, b)
	case program.Enable, program.Disable:
		w.check("set-node-enable", "%s, %s, %t", a, b, op.Code == program.Enable)
	}
}

func (w *writer) kind(name string) program.Kind {
	if op := w.made[name]; op != nil {
		return op.Code.Operands()[0].Kind
	}
	return program.Stream // default or per-thread
}
