package shrink

import (
	"slices"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// An edit makes a program simpler. Pruning then deletes whatever it has made illegal.
type edit struct {
	apply func(program.Program) program.Program
	// weakens means that the program gives a race fewer chances.
	weakens bool
}

// changing returns an edit that changes every operation.
func changing(change func(*program.Op)) *edit {
	return &edit{apply: func(p program.Program) program.Program {
		return p.Edit(func(op *program.Op) bool {
			change(op)
			return true
		})
	}}
}

// atLine returns an edit that changes one operation.
func atLine(line int, change func(*program.Op)) *edit {
	return changing(func(op *program.Op) {
		if op.Line == line {
			change(op)
		}
	})
}

func deleting(lines ...int) *edit {
	return &edit{apply: func(p program.Program) program.Program {
		return p.Edit(func(op *program.Op) bool { return !slices.Contains(lines, op.Line) })
	}}
}

func featureEdits(features program.Features) (edits []*edit) {
	for feature := range features.Each() {
		edits = append(edits, &edit{apply: func(p program.Program) program.Program { return p.Without(feature) }})
	}
	return edits
}

// inline makes a thread's parent do the work of all its copies.
func inline(op *program.Op) {
	if op.Code == program.NewThread {
		copies := op.Copies
		*op = op.Inlined()
		op.Number = copies
	}
}

func threadEdits(p program.Program) []*edit {
	if !p.Has(program.NewThread) {
		return nil
	}
	return []*edit{changing(inline)}
}

// blockEdits delete each block, or let a thread's parent do its work.
func blockEdits(p program.Program) (edits []*edit) {
	for op := range p.All() {
		if op.Code.HasBlock() {
			edits = append(edits, deleting(op.Line))
		}
		if op.Code == program.NewThread {
			edits = append(edits, atLine(op.Line, inline))
		}
	}
	return edits
}

// focusEdits delete every block that holds none of the lines, and then all work beside the blocks that do.
func focusEdits(p program.Program, lines []int) []*edit {
	named := func(op *program.Op) bool {
		for inner := range (program.Program{*op}).All() {
			if slices.Contains(lines, inner.Line) {
				return true
			}
		}
		return false
	}
	var blocks, beside []int
	var visit func(ops program.Program)
	visit = func(ops program.Program) {
		deeper := slices.ContainsFunc(ops, func(op program.Op) bool { return op.Code.HasBlock() && named(&op) })
		for _, op := range ops {
			switch {
			case op.Code.HasBlock() && named(&op):
				visit(op.Body)
			case op.Code.HasBlock():
				blocks = append(blocks, op.Line)
			case deeper && op.Makes() == "" && !named(&op):
				beside = append(beside, op.Line)
			}
		}
	}
	visit(p)
	if len(lines) == 0 {
		return nil
	}
	return []*edit{deleting(slices.Concat(blocks, beside)...), deleting(blocks...)}
}

// repeated puts the work of each thread, or else of the whole program, in a repeat.
func repeated(p program.Program) program.Program {
	wrap := func(ops program.Program) program.Program {
		again := program.New(program.Repeat)
		again.Number, again.Body = 10, ops
		return program.Program{again}
	}
	if !slices.ContainsFunc(p, func(op program.Op) bool { return op.Code == program.NewThread }) {
		return wrap(p)
	}
	p = slices.Clone(p)
	for i := range p {
		if p[i].Code == program.NewThread {
			p[i].Body = wrap(p[i].Body)
		}
	}
	return p
}

// tidied deletes the objects that no work uses, with their nodes and whatever syncs or destroys them.
func tidied(p program.Program) program.Program {
	for {
		used := map[string]bool{}
		for op := range p.All() {
			names := op.Names[:]
			switch {
			case slices.Contains([]program.Code{program.Sync, program.Destroy, program.Unload, program.Join}, op.Code):
				continue
			case op.Code.IsNode():
				// A node is of use if its graph is.
				names = []string{op.Names[0], op.Names[2]}
			case op.Code == program.EndCapture, op.Code == program.NewThread && len(op.Body) > 0:
			case op.Makes() != "":
				names = names[1:]
			}
			for _, name := range names {
				used[name] = true
			}
			used[op.Reads] = true
		}
		next, _, err := model.Prune(p.Edit(func(op *program.Op) bool { return op.Makes() == "" || used[op.Makes()] }))
		if err != nil || next.Operations() == p.Operations() {
			return p
		}
		p = next
	}
}

// kindDeletions each delete all the operations of one code, such as every sync.
func kindDeletions(p program.Program) (edits []*edit) {
	for _, code := range program.Codes() {
		var lines []int
		for op := range p.All() {
			if op.Code == code && !code.HasBlock() && (op.Makes() == "" || code.IsNode()) {
				lines = append(lines, op.Line)
			}
		}
		if len(lines) > 1 {
			edits = append(edits, deleting(lines...))
		}
	}
	return edits
}

// deletions delete that many neighbours at a time, the last first. A chunk
// spares the objects that others need, whose loss would take much of the program with it.
func deletions(p program.Program, chunk int) (edits []*edit) {
	var lines []int
	for op := range p.All() {
		if !op.Code.HasBlock() && (chunk == 1 || op.Makes() == "" || op.Code == program.KernelNode) {
			lines = append(lines, op.Line)
		}
	}
	slices.Reverse(lines)
	for some := range slices.Chunk(lines, chunk) {
		edits = append(edits, deleting(some...))
	}
	return edits
}

// simplifications reset options, and use one kernel or stream in the place of another.
func simplifications(p program.Program) []*edit {
	plain := program.New(program.Launch)
	edits := []*edit{
		changing(func(op *program.Op) { op.Spin = 0 }),
		changing(func(op *program.Op) { op.Shape.Block, op.Shape.SharedBytes, op.Priority = plain.Shape.Block, 0, 0 }),
	}
	var earlier []*program.Op
	for op := range p.All() {
		if op.Code == program.WhileNode {
			edits = append(edits, atLine(op.Line, func(op *program.Op) {
				branch := program.New(program.IfNode, op.Names[0], op.Names[1])
				branch.Line, branch.Number, branch.After = op.Line, 1, op.After
				*op = branch
			}))
		}
		if op.Code != program.Load && op.Code != program.NewStream {
			continue
		}
		alike := slices.DeleteFunc(slices.Clone(earlier), func(other *program.Op) bool { return other.Code != op.Code || other.Loops != op.Loops })
		if len(alike) > 0 {
			edits = append(edits, replacing(op, alike[len(alike)-1].Names[0]))
		}
		earlier = append(earlier, op)
	}
	return slices.Concat(edits, graphEdits(p), featureEdits(p.Features()))
}

// graphEdits launch a kernel in the place of each replay, and delete the nth node
// of every graph at once, since an update needs graphs of one shape.
func graphEdits(p program.Program) []*edit {
	edits := []*edit{{apply: withoutReplays}}
	if !p.Has(program.Update) {
		return edits
	}
	var nth [][]int
	counts := map[string]int{}
	for op := range p.All() {
		if graph := op.Names[1]; op.Code.IsNode() {
			if counts[graph] == len(nth) {
				nth = append(nth, nil)
			}
			nth[counts[graph]] = append(nth[counts[graph]], op.Line)
			counts[graph]++
		}
	}
	for _, lines := range slices.Backward(nth) {
		edits = append(edits, deleting(lines...))
	}
	return edits
}

// withoutReplays launches the kernel of the latest node in the place of each replay.
func withoutReplays(p program.Program) program.Program {
	var kernel string
	return p.Edit(func(op *program.Op) bool {
		if op.Code == program.KernelNode {
			kernel = op.Names[2]
		}
		if op.Code == program.Replay && kernel != "" {
			op.Code, op.Names[0] = program.Launch, kernel
		}
		return true
	})
}

// replacing deletes an object, and gives its uses to another.
func replacing(made *program.Op, other string) *edit {
	line, name := made.Line, made.Names[0]
	return &edit{apply: func(p program.Program) program.Program {
		return p.Edit(func(op *program.Op) bool {
			if i := slices.Index(op.Names[:], name); i >= 0 {
				op.Names[i] = other
			}
			return op.Line != line
		})
	}}
}

// countEdits lower repeats and copies, the boldest first.
func countEdits(p program.Program) (edits []*edit) {
	for op := range p.All() {
		count, counts := op.Number, []int{1, op.Number / 10, op.Number / 3}
		if op.Code == program.NewThread {
			count, counts = op.Copies, []int{1, 2, op.Copies / 2}
		} else if op.Code != program.Repeat {
			continue
		}
		for i, lower := range counts {
			if lower < 1 || lower >= count || slices.Contains(counts[:i], lower) {
				continue
			}
			e := atLine(op.Line, func(op *program.Op) {
				if op.Code == program.NewThread {
					op.Copies = min(op.Copies, lower)
				} else {
					op.Number = min(op.Number, lower)
				}
			})
			e.weakens = true
			edits = append(edits, e)
		}
	}
	return edits
}
