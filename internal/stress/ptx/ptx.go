// Package ptx holds the kernel of stress programs for NVIDIA's GPUs. Each copy
// needs a name and a size of arguments of its own, so it is a text that the
// driver compiles as it loads. It does what hip/program_kernel.h says.
package ptx

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// A word in angle brackets is replaced. At the start of a line it is a
// condition, which becomes nothing or the start of a comment.
//
//go:embed kernel.ptx
var template string

// Ledger is what a kernel with no argument has compiled in. Other kernels leave
// it out, so that their text is the same in every run, and the driver's cache has it.
type Ledger struct {
	Records, Counters uintptr
	Capacity          uint32
}

var conditions = []struct {
	word  string
	holds func(model.Kernel) bool
}{
	{"<args>", func(k model.Kernel) bool { return k.ArgBytes > 0 }},
	{"<no-args>", func(k model.Kernel) bool { return k.ArgBytes == 0 }},
	{"<more-args>", func(k model.Kernel) bool { return k.ArgBytes > program.HeaderBytes }},
	{"<loops>", func(k model.Kernel) bool { return k.Loops }},
}

// Template returns the text for some kernels. It keeps only the conditions in which they differ.
func Template(kernels ...model.Kernel) string {
	var text strings.Builder
lines:
	for line := range strings.Lines(template) {
		for _, c := range conditions {
			rest, conditional := strings.CutPrefix(line, c.word)
			switch {
			case !conditional:
			case !slices.ContainsFunc(kernels, c.holds):
				continue lines
			case !slices.ContainsFunc(kernels, func(k model.Kernel) bool { return !c.holds(k) }):
				line = rest
			}
		}
		text.WriteString(line)
	}
	return text.String()
}

// Text returns one kernel's module.
func Text(k model.Kernel, ledger Ledger) string {
	space := "param"
	if k.ArgBytes == 0 {
		space = "const"
	}
	return strings.NewReplacer(
		"<symbol>", k.Symbol, "<id>", fmt.Sprint(k.ID()), "<bytes>", fmt.Sprint(k.ArgBytes), "<space>", space,
		"<records>", fmt.Sprint(ledger.Records), "<counters>", fmt.Sprint(ledger.Counters), "<capacity>", fmt.Sprint(ledger.Capacity),
	).Replace(Template(k))
}
