// Package traces finds the real profiler traces in testdata, each with the
// result and records of the run that it watched. README.md lists them.
package traces

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
)

// Run names one profiled run, such as nsys-stream.
type Run string

var root = filepath.Join(programs.Root, "test", "traces", "testdata")

// All lists every run.
func All(t testing.TB) []Run {
	t.Helper()
	var runs []Run
	for _, path := range glob(t, filepath.Join(root, "*", "result.json")) {
		runs = append(runs, Run(filepath.Base(filepath.Dir(path))))
	}
	return runs
}

// ResultPath is the run's result file.
func (r Run) ResultPath() string { return filepath.Join(root, string(r), "result.json") }

// Result reads the run's result.
func (r Run) Result(t testing.TB) *results.Result {
	t.Helper()
	result, err := results.Read(r.ResultPath())
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// Dir is the profiler's output folder. Its files are gzipped.
func (r Run) Dir() string { return filepath.Join(root, string(r), "trace") }

// Formats gives the trace's files in each format that the profiler wrote, by
// extension: csv, db, json or sqlite.
func (r Run) Formats(t testing.TB) map[string][]string {
	t.Helper()
	formats := map[string][]string{}
	for _, path := range glob(t, filepath.Join(r.Dir(), "*.gz")) {
		extension := filepath.Ext(strings.TrimSuffix(path, ".gz"))[1:]
		formats[extension] = append(formats[extension], path)
	}
	return formats
}

func glob(t testing.TB, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no file matches %s: %v", pattern, err)
	}
	return paths
}
