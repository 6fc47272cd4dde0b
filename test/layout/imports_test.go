// Package layout_test holds the tree to docs/architecture.md.
package layout_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
)

const module = "github.com/gpuspin/gpuspin/"

func TestImports(t *testing.T) {
	allowed := map[string][]string{
		"cmd":      {"workload", "hip", "tracing", "results", "internal/"},
		"workload": {"hip", "results", "internal/"},
		"hip":      {"internal/"},
		"tracing":  {"results", "internal/"},
		"results":  {"internal/"},
		"internal": {"results", "internal/", "workload", "tracing"},
	}
	list := exec.Command("go", "list", "-f", `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}`, "./...")
	list.Dir = programs.Root
	output, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	var (
		withCgo []string
		deps    = map[string][]string{}
	)
	for line := range strings.Lines(string(output)) {
		fields := strings.Split(strings.TrimPrefix(line, module), "|")
		name, imports := fields[0], strings.Fields(fields[1])
		top, _, _ := strings.Cut(name, "/")
		if top == "test" {
			continue
		}
		if allowed[top] == nil {
			t.Errorf("%s is in no row of the architecture", name)
		}
		deps[name] = append(strings.Fields(fields[2]), module+name)
		if slices.Contains(imports, "C") {
			withCgo = append(withCgo, module+name)
		}
		for _, path := range imports {
			own, ours := strings.CutPrefix(path, module)
			if ours && !slices.ContainsFunc(allowed[top], func(prefix string) bool { return strings.HasPrefix(own, prefix) }) {
				t.Errorf("%s may not import %s", name, own)
			}
		}
	}
	if !slices.Contains(withCgo, module+"hip") {
		t.Fatalf("go list found no cgo in hip: %v", withCgo)
	}
	for _, name := range []string{"results", "tracing"} {
		for _, path := range withCgo {
			if slices.Contains(deps[name], path) {
				t.Errorf("%s must build without cgo, and depends on %s", name, path)
			}
		}
	}
}
