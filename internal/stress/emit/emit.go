// Package emit writes a stress program as one C++ file, which a vendor can
// build and run with no part of gpuspin. The file makes the same calls as the
// interpreter, and checks what its kernels signed.
package emit

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/internal/stress/ptx"
)

//go:embed parts.txtar
var partsText []byte

// Source returns the file for a legal program. title, if any, says what it shows.
func (d *Dialect) Source(p program.Program, plan *model.Plan, title string) (string, error) {
	features := p.Features()
	if lacking := features & d.Lacking; lacking != 0 {
		return "", fmt.Errorf("the program uses %s, which %s does not have", lacking, d.Name)
	}
	w := &writer{Dialect: d, plan: plan, parts: txtar.Parse(partsText), made: map[string]*program.Op{}}
	w.heading(p, title)
	w.part("includes", true)
	w.part("marker-includes", features.Has(program.Markers))
	w.part("window-includes", features.Has(program.ProfilerWindows))
	w.part("common", true)
	w.line("")
	w.line("static bool listing;")
	w.part("device", true)
	w.part("nodes", p.Has(program.KernelNode, program.WhileNode))
	w.part("conditionals", p.Has(program.IfNode, program.WhileNode))
	w.part("partitions", features.Has(program.Partitions))
	w.part("buffers", p.Has(program.HostBuffer, program.DeviceBuffer))
	w.part("host-functions", p.Has(program.Callback, program.Check))
	w.part("overwrite", slices.ContainsFunc(slices.Collect(p.All()), func(op *program.Op) bool { return op.Overwrite }))
	w.part("markers", p.Has(program.Mark, program.Push, program.BeginRange))
	w.part("roctx", features&(program.Markers|program.ProfilerWindows) != 0)
	w.part("threads", p.Has(program.NewThread))
	w.codes()
	checks := w.checks()
	w.line("")
	w.line("// This is the program. Each comment has the number and text of a step.")
	w.line("static void run() {")
	w.block(p)
	w.line("}")
	w.main(features, checks)
	return w.text.String(), nil
}

type writer struct {
	*Dialect
	plan   *model.Plan
	parts  *txtar.Archive
	text   strings.Builder
	indent string
	// made has the latest operation that defined each name.
	made map[string]*program.Op
}

func (w *writer) line(format string, args ...any) {
	w.text.WriteString(strings.TrimRight(w.indent+fmt.Sprintf(format, args...), " ") + "\n")
}

// comment drops backslashes at the end, with which C++ would take the next line for more of the comment.
func (w *writer) comment(text string) { w.line("// %s", strings.TrimRight(text, "\\ \t\r\n")) }

// part writes the part of that name, if it is wanted and the dialect has one.
func (w *writer) part(name string, wanted bool) {
	for _, file := range w.parts.Files {
		if wanted && (file.Name == name || file.Name == w.Name+"/"+name) {
			w.text.WriteString(strings.Replace(string(file.Data), "<ptx>", ptx.Template(w.plan.Kernels...), 1))
		}
	}
}

func (w *writer) heading(p program.Program, title string) {
	for line := range strings.Lines(title) {
		w.comment(line)
	}
	w.line("// A stress program of %d operations, written by gpuspin. Its steps are in run(), near the end.", p.Operations())
	w.line("//")
	w.line("//   %s", w.build)
	w.line("//   ./program           prints how often each kernel ran, and exits 1 if their records show a fault")
	w.line("//   ./program --list    also prints each kernel, in the order that they started")
}

func (w *writer) codes() {
	w.line("")
	w.line("static std::vector<Code> codes = {")
	for _, k := range w.plan.Kernels {
		w.line("    {%s, %du, %d, %t, {}},", symbolText(k.Symbol), k.ID(), k.ArgBytes, k.Loops)
	}
	w.line("};")
}

func symbolText(symbol string) string {
	const mostWritten = 16
	if start := strings.TrimRight(symbol, "x"); len(symbol)-len(start) > mostWritten {
		return fmt.Sprintf("%q + std::string(%d, 'x')", start, len(symbol)-len(start))
	}
	return fmt.Sprintf("%q", symbol)
}

func (w *writer) main(features program.Features, checks []string) {
	w.line("")
	w.line("int main(int argc, char **argv) {")
	w.indent = "  "
	w.line(`listing = argc > 1 && std::strcmp(argv[1], "--list") == 0;`)
	w.line("openDevice();")
	w.line("ledger.capacity = %d;", 2*w.plan.Count(model.KernelRun)+1024)
	w.line("ledger.records = (Record *)std::memset(allocate(true, ledger.capacity * sizeof(Record)), 0, ledger.capacity * sizeof(Record));")
	w.line("ledger.counters = allocate(false, %d);", 4*(1+w.plan.Loops))
	w.check("memset", "(%s)ledger.counters, 0, %d, nullptr", w.pointer, 4*(1+w.plan.Loops))
	w.check("sync-stream", "nullptr")
	if w.plan.HostBytes > 0 {
		w.line("hostMemory = allocate(true, %d);", w.plan.HostBytes)
	}
	if w.plan.DeviceBytes > 0 {
		w.line("deviceMemory = allocate(false, %d);", w.plan.DeviceBytes)
	}
	if features.Has(program.Partitions) {
		w.line("makePartitions();")
	}
	w.line("for (Code &code : codes) compile(code);")
	w.line("auto start = std::chrono::steady_clock::now();")
	w.line("run();")
	w.check("sync-device", "")
	w.line("double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();")
	w.line("return %s ? 0 : 1;", strings.Join(checks, " && "))
	w.indent = ""
	w.line("}")
}

// Names such as k1 cannot clash with C++ or the parts. Any other gets an ending.
var safeName = regexp.MustCompile(`^[a-z][0-9]+$`)

func (w *writer) name(name string) string {
	switch {
	case name == program.DefaultStream:
		return "nullptr"
	case name == program.PerThreadStream:
		return w.perThread
	case name == "" || safeName.MatchString(name):
		return name
	}
	return name + "_V"
}
