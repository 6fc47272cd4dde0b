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

// A group is a folder and all below it, less the groups that have a longer name.
type group struct {
	folder string
	// mayImport lists other groups. Every group may import those of everywhere.
	mayImport []string
}

const (
	harness  = "workload/internal/harness"
	watchdog = "workload/internal/watchdog"
	sink     = "workload/internal/sink"
	ranks    = "workload/internal/ranks"
	// engines stands for every other folder there, each of which is a group of its own.
	engines = "workload/internal"
)

var everywhere = []string{"results", "internal/cli", "internal/files", "internal/live", "internal/stress"}

var groups = []group{
	{"cmd", []string{"workload", "internal/gate", "internal/measure", "internal/profiler", "internal/report", "internal/system", "internal/telemetry"}},
	{"workload", []string{harness, ranks, engines}},
	{engines, []string{harness, ranks, sink, watchdog, "workload/internal/histogram", "hip", "internal/system"}},
	{harness, []string{ranks, sink, watchdog, "workload/internal/histogram", "hip", "internal/system"}},
	{sink, []string{watchdog}},
	{watchdog, []string{"hip", "internal/system"}},
	{ranks, []string{"internal/system"}},
	{"workload/internal/histogram", nil},
	{"hip", []string{"internal/system"}},
	{"tracing", []string{"internal/system", "internal/telemetry"}},
	{"results", nil},
	{"internal/cli", nil},
	{"internal/stress", []string{"internal/system"}},
	{"internal/files", nil},
	{"internal/live", nil},
	{"internal/system", nil},
	{"internal/gate", []string{"internal/system"}},
	{"internal/profiler", []string{"internal/system"}},
	{"internal/telemetry", []string{"tracing", "internal/system"}},
	{"internal/report", []string{"internal/gate", "internal/profiler", "internal/system"}},
	{"internal/measure", []string{"workload", "internal/gate", "internal/profiler", "internal/report", "internal/system", "internal/telemetry"}},
}

func groupOf(path string) (found group) {
	for _, g := range groups {
		if strings.HasPrefix(path+"/", g.folder+"/") && len(g.folder) > len(found.folder) {
			found = g
		}
	}
	return found
}

func mayImport(from, to string) bool {
	importer, imported := groupOf(from), groupOf(to).folder
	if importer.folder == engines && imported == engines {
		return strings.Split(from, "/")[2] == strings.Split(to, "/")[2]
	}
	return importer.folder == imported || slices.Contains(everywhere, imported) || slices.Contains(importer.mayImport, imported)
}

func TestImports(t *testing.T) {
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
		if strings.HasPrefix(name, "test/") {
			continue
		}
		if groupOf(name).folder == "" {
			t.Errorf("%s is in no group of the architecture", name)
		}
		deps[name] = append(strings.Fields(fields[2]), module+name)
		if slices.Contains(imports, "C") {
			withCgo = append(withCgo, module+name)
		}
		for _, path := range imports {
			if own, ours := strings.CutPrefix(path, module); ours && !mayImport(name, own) {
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
