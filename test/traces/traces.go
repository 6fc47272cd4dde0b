// Package traces finds the real profiler traces in testdata, each with the
// result and records of the run that it watched. README.md lists them.
package traces

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strconv"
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

// Inputs is the folder of small made-up traces and their results.
var Inputs = filepath.Join(root, "inputs")

// A Sample is a real trace with no result, and its true counts.
type Sample struct {
	Name, Path, Format string
	Kernels, Markers   uint64
}

// Samples lists those in testdata, and any in the folder that GPUSPIN_TEST_TRACES names.
func Samples(t testing.TB) []Sample {
	t.Helper()
	samples := samplesIn(t, filepath.Join(root, "samples"))
	if dir := os.Getenv("GPUSPIN_TEST_TRACES"); dir != "" {
		samples = append(samples, samplesIn(t, dir)...)
	}
	return samples
}

func samplesIn(t testing.TB, dir string) (samples []Sample) {
	t.Helper()
	file, err := os.Open(filepath.Join(dir, "EXPECTED.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	table := csv.NewReader(file)
	table.Comma = '\t'
	rows, err := table.ReadAll()
	if err != nil || len(rows) < 2 || len(rows[0]) < 3 {
		t.Fatalf("%s lists no trace: %v", file.Name(), err)
	}
	count := func(cell string) uint64 {
		n, err := strconv.ParseUint(cell, 10, 64)
		if err != nil {
			t.Fatalf("%s: %v", file.Name(), err)
		}
		return n
	}
	for _, row := range rows[1:] {
		samples = append(samples, Sample{row[0], filepath.Join(dir, row[0]), filepath.Dir(row[0]), count(row[1]), count(row[2])})
	}
	return samples
}

func glob(t testing.TB, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no file matches %s: %v", pattern, err)
	}
	return paths
}
