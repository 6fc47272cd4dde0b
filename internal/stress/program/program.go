// Package program is the language of stress programs: runtime operations on
// named objects, for one or more threads, in a text that a person can edit.
//
// This package knows only the syntax. Package model decides whether a program
// is legal, and what it must do.
package program

import (
	"iter"
	"slices"
	"strings"
	"time"
)

// Limits of a program's text. Package model limits what it expands to.
const (
	MaxBytes      = 1 << 20
	MaxOperations = 10_000
	MaxDepth      = 8
	MaxRepeat     = 100_000
	MaxCopies     = 64
	MaxSymbol     = 8192
	MaxText       = 200
	MaxBuffer     = 1 << 20
	MaxShared     = 32 << 10
	MaxSpin       = 100 * time.Millisecond
	// A kernel takes no argument, or from HeaderBytes to MaxArgBytes. The header
	// tells it where the ledger is.
	HeaderBytes = 64
	MaxArgBytes = 4096
)

// The streams that every program has.
const (
	DefaultStream   = "default"
	PerThreadStream = "per-thread"
)

// Program is the operations of the main thread. Other threads are blocks in it.
type Program []Op

// Op is one line of a program, with its block if it has one.
type Op struct {
	Code Code
	// Line is where the operation was read. It tells operations apart through edits.
	Line int
	// Names are the objects that it makes or uses, in the order of its operands.
	Names  [3]string
	Text   string
	Number int

	Shape Shape
	Spin  time.Duration
	// Reads is a buffer whose content the kernel or host function signs for.
	Reads string
	// After lists the nodes that a new node depends on.
	After []string

	// ArgBytes is the size of a kernel's arguments, and Length pads its symbol.
	ArgBytes, Length int
	// Priority is -1 for high and 1 for low. Partition counts from 1.
	Priority, Partition          int
	Copies                       int
	Blocking, Cooperative, Loops bool
	// Overwrite means that a load writes over its copy of the symbol once it has looked the kernel up.
	Overwrite bool

	Body Program
}

// Shape is the geometry of a launch.
type Shape struct {
	Grid, Block [3]int
	SharedBytes int
}

// New returns an operation with every option at its default.
func New(code Code, names ...string) Op {
	op := Op{Code: code, Shape: Shape{Grid: [3]int{1, 1, 1}, Block: [3]int{32, 1, 1}}, ArgBytes: HeaderBytes, Copies: 1}
	copy(op.Names[:], names)
	return op
}

// Symbol is the name of the kernel that a load defines, as a profiler sees it.
func (op *Op) Symbol() string {
	return op.Text + strings.Repeat("x", max(op.Length-len(op.Text), 0))
}

// Makes is the name that the operation defines, or "".
func (op *Op) Makes() string {
	if operands := op.Code.Operands(); len(operands) > 0 && operands[0].New {
		return op.Names[0]
	}
	return ""
}

// All yields every operation, each block after its first line.
func (p Program) All() iter.Seq[*Op] {
	return func(yield func(*Op) bool) { p.walk(yield) }
}

func (p Program) walk(yield func(*Op) bool) bool {
	for i := range p {
		if !yield(&p[i]) || !p[i].Body.walk(yield) {
			return false
		}
	}
	return true
}

// Operations counts the program's lines, less those that only end a block.
func (p Program) Operations() (n int) {
	for range p.All() {
		n++
	}
	return n
}

// Has reports whether any operation has that code.
func (p Program) Has(codes ...Code) bool {
	for op := range p.All() {
		if slices.Contains(codes, op.Code) {
			return true
		}
	}
	return false
}

// Edit returns a copy of the program without the operations for which keep is
// false. keep may change its copy of an operation, and sees the operations in
// order. A node that depended on a deleted one inherits its dependencies.
func (p Program) Edit(keep func(*Op) bool) Program {
	return p.edit(keep, map[string][]string{})
}

func (p Program) edit(keep func(*Op) bool, deleted map[string][]string) Program {
	var edited Program
	for _, op := range p {
		var after []string
		for _, name := range op.After {
			replacements, gone := deleted[name]
			if !gone {
				replacements = []string{name}
			}
			for _, name := range replacements {
				if !slices.Contains(after, name) {
					after = append(after, name)
				}
			}
		}
		op.After = after
		if !keep(&op) {
			deleted[op.Makes()] = op.After
			continue
		}
		delete(deleted, op.Makes())
		op.Body = op.Body.edit(keep, deleted)
		// A block that runs once is its body.
		if op.Code == Repeat && (op.Number == 1 || len(op.Body) == 0) {
			edited = append(edited, op.Body...)
		} else {
			edited = append(edited, op)
		}
	}
	return edited
}

// Renumbered returns a copy whose lines are those of its text.
func (p Program) Renumbered() Program {
	line := 0
	return p.renumbered(&line)
}

func (p Program) renumbered(line *int) Program {
	ops := slices.Clone(p)
	for i := range ops {
		*line++
		ops[i].Line = *line
		ops[i].Body = ops[i].Body.renumbered(line)
		if ops[i].Code.HasBlock() {
			*line++
		}
	}
	return ops
}
