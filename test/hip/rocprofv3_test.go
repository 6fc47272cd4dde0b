//go:build integration && rocprofv3

package hip_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/profiler/scenario"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/test/programs"
)

// validateRocprofv3 judges the real profiler, so a failure may well be its own.
// The files of one stay in build/rocprofv3.
func validateRocprofv3(t *testing.T, args ...string) *validate.Report {
	t.Helper()
	dir := filepath.Join(programs.Root, "build", "rocprofv3")
	if err := os.MkdirAll(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	saved := filepath.Join(dir, filepath.Base(t.Name())+".json")
	if err := os.RemoveAll(saved); err != nil {
		t.Fatal(err)
	}
	// Where streams share a hardware queue, rocprofv3 gives some kernels to the wrong thread.
	m := machine{chip: gfx942, env: []string{"GPU_MAX_HW_QUEUES=64"}}
	prepared := m.command(t, "gpuspin", append([]string{"validate", "--profiler", "rocprofv3",
		"--profiler-path", os.Getenv("GPUSPIN_TEST_ROCPROFV3"), "--dir", dir, "-o", saved}, args...)...)
	// This takes longer than other commands may, and validate has limits of its own.
	cmd := exec.CommandContext(t.Context(), prepared.Path, prepared.Args[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = prepared.Env, prepared.Dir, os.Stdout, os.Stderr
	// The callers judge the rows of a report that failed.
	if err := cmd.Run(); err != nil && cmd.ProcessState.ExitCode() != 1 {
		t.Fatal(err)
	}
	report := new(validate.Report)
	if err := json.Unmarshal([]byte(programs.ReadFile(t, saved)), report); err != nil {
		t.Fatal(err)
	}
	return report
}

func abortedInSQL(w *validate.Outcome) bool {
	a := w.Representative()
	return a != nil && a.Failure == validate.Crashed && strings.Contains(a.Detail, "SQLite3 error")
}

func TestRocprofv3Suite(t *testing.T) {
	report := validateRocprofv3(t, "--suite")
	if len(report.Workloads) != len(scenario.All()) {
		t.Fatalf("only %d scenarios ran", len(report.Workloads))
	}
	for i, s := range scenario.All() {
		t.Run(s.Name, func(t *testing.T) {
			w, want := report.Workloads[i], verify.Pass
			switch {
			case s.Name == "overwritten-name" && report.Title() == "rocprofv3 1.0.0":
				// kname is what rocprofv3 calls that argument of hipModuleGetFunction.
				if !abortedInSQL(w) || !strings.Contains(strings.Join(w.Representative().Output, "\n"), "'kname'") {
					t.Errorf("the verdict is %s, with no SQL error on the name", w.Verdict)
				}
				return
			// HIP does small copies with kernels, and has no conditional nodes.
			case s.Name == "small-copies" || strings.HasPrefix(s.Name, "conditional"):
				want = verify.NotCheckable
			// Any stress program frees its names, so it can meet that fault by chance.
			// The message then depends on what the memory held.
			case s.Command != nil && s.Command.Name == "stress":
				for retry := 0; retry < 5 && abortedInSQL(w); retry++ {
					w = validateRocprofv3(t, "--scenario", s.Name).Workloads[0]
				}
			}
			if w.Verdict != want {
				t.Errorf("the verdict is %s, want %s", w.Verdict, want)
			}
		})
	}
}
