package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
)

// ledgerTrace is the plain CSV that a faultless profiler would write, as rows.
func ledgerTrace(t *testing.T, result *results.Result) []string {
	runs := map[string]*results.Run{}
	for i := range result.Runs {
		runs[result.Runs[i].ID] = &result.Runs[i]
	}
	rows := []string{"name,start_ns,end_ns,tid,grid,block"}
	for batch, err := range result.Batches() {
		if err != nil {
			t.Fatal(err)
		}
		run := runs[batch.Run]
		for _, k := range batch.Kernels {
			shape := run.Config.(results.DispatchConfig).Shape(k.Stream, k.Sequence)
			rows = append(rows, fmt.Sprintf("%s,%d,%d,%d,%d,%d", *run.Kernel, k.StartUnixNs, k.StartUnixNs+k.DurationNs,
				run.Workers[batch.Worker].OSThreadID, shape.Grid, shape.Block))
		}
	}
	return rows
}

func TestInspectAndVerify(t *testing.T) {
	t.Parallel()
	ran := programs.Gpuspin(t, 0, nil, strings.Fields("run --backend cpu -n 300 --streams 2 --repeat 2 --spin 5us --sync-every 50 --tag -o r.json --records r.bin")...)
	rows := ledgerTrace(t, ran.Result(t, "r.json"))
	dropIn := programs.Run(t, 0, programs.Command(t, []string{"GPUSPIN_BACKEND=cpu"}, programs.Path(t, "reproducible-dispatch-count"), "1", "2", "100"))
	for name, text := range map[string]string{
		"right.csv": strings.Join(rows, "\n") + "\n",
		"lossy.csv": strings.Join(rows[:len(rows)-1], "\n") + "\n",
		"cut.csv":   strings.Join(rows[:5], "\n") + "\ngpuspin_spin,17",
		"empty.csv": "",
		"out.txt":   dropIn.Stdout,
		"bare.csv":  "name,start_ns,end_ns,grid,block\n_Z27reproducible_dispatch_countj.kd,1,2,128,32\nreproducible_dispatch_count(unsigned int),3,4,128,32\n",
	} {
		if err := os.WriteFile(filepath.Join(ran.Dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	run := func(code int, args string) programs.Outcome {
		t.Helper()
		cmd := programs.Command(t, nil, append([]string{programs.Path(t, "gpuspin")}, strings.Fields(args)...)...)
		cmd.Dir = ran.Dir
		return programs.Run(t, code, cmd)
	}
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"verify r.json right.csv --require count,threads --require order,durations", 0, "verdict: pass"},
		{"verify r.json right.csv --require streams", 1, "required, but not checkable"},
		{"verify r.json lossy.csv --junit report.xml", 1, "lost dispatch 149"},
		{"verify r.json absent.csv", 1, "absent.csv does not exist"},
		{"verify r.json empty.csv", 1, "empty.csv is empty"},
		{"verify r.json cut.csv", 2, "cut.csv: line 6: the file is cut off"},
		{"verify right.csv r.json", 2, "the result comes before the trace"},
		{"verify r.json right.csv --require speed", 2, "--require"},
		{"verify r.json right.csv --tolerance soon", 2, "--tolerance"},
		{"verify r.json right.csv --junit r.json", 2, "would replace r.json"},
		{"verify r.json right.csv --junit /dev/full", 3, "no space"},
		{"verify out.txt bare.csv --require geometry", 0, "verdict: pass"},
		{"verify out.txt right.csv", 1, "none of the trace's 1,200 kernels is reproducible_dispatch_count"},
		{"inspect right.csv", 0, "kernels  1,200"},
		{"inspect absent.csv", 2, "absent.csv"},
		{"inspect r.bin", 2, "not a known trace format"},
	} {
		if got := run(c.code, c.args); !strings.Contains(got.Stdout+got.Stderr, c.want) {
			t.Errorf("%s: want %q in\n%s%s", c.args, c.want, got.Stdout, got.Stderr)
		}
	}
	if report, err := os.ReadFile(filepath.Join(ran.Dir, "report.xml")); strings.Count(string(report), "<testcase ") != len(verify.CheckNames()) {
		t.Errorf("%v\n%s", err, report)
	}
	var verdict verify.Verdict
	if err := json.Unmarshal([]byte(run(1, "verify r.json lossy.csv --format json").Stdout), &verdict); err != nil || verdict.Verdict != "fail" || verdict.Found != 1199 {
		t.Errorf("%v: %+v", err, verdict)
	}
	var summary profile.Summary
	if err := json.Unmarshal([]byte(run(0, "inspect right.csv --format json").Stdout), &summary); err != nil || summary.Format != "csv" || len(summary.ByThread) != 4 {
		t.Errorf("%v: %+v", err, summary)
	}
}
