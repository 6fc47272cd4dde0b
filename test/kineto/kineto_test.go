//go:build integration

// Package kineto_test loads the library of `make build` into a real Python, with
// a mock of PyTorch that traces nothing.
package kineto_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
)

var (
	built     = filepath.Join(programs.Root, "bin")
	mockTorch = filepath.Join(programs.Root, "test", "kineto", "testdata")
	withTorch = []string{"PYTHONPATH=" + mockTorch, "PYTHONDONTWRITEBYTECODE=1", "MOCK_TORCH_LOG=calls"}
)

func underKineto(t *testing.T, code int, bin string, env []string, args ...string) programs.Outcome {
	t.Helper()
	argv := []string{filepath.Join(bin, "gpuspin"), "validate", "--profiler", "kineto", "--backend", "cpu", "--dir", ".", "--format", "json"}
	return programs.Run(t, code, programs.Command(t, env, slices.Concat(argv, args)...))
}

func TestWorkloadRunsInsidePython(t *testing.T) {
	t.Parallel()
	for name, want := range map[string][]string{
		"single":    {"start", "stop", "export"},
		"pause":     {"start", "pause", "resume", "stop", "export"},
		"processes": slices.Repeat([]string{"start", "stop", "export"}, 5),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			outcome := underKineto(t, 1, built, withTorch, "--scenario", name, "-n", "20")
			var report validate.Report
			if err := json.Unmarshal([]byte(outcome.Stdout), &report); err != nil {
				t.Fatal(err)
			}
			attempt := report.Workloads[0].Attempts[0]
			if attempt.Failure != validate.Wrong || attempt.Trace.Found != 0 || *report.ProfilerVersion != "2.11.0+mock" {
				t.Fatalf("an empty trace of a good run gave:\n%s", outcome.Stdout)
			}
			calls := strings.Fields(programs.ReadFile(t, outcome.Dir, "calls"))
			if name == "processes" {
				slices.Sort(calls)
				slices.Sort(want)
			}
			if !slices.Equal(calls, want) {
				t.Errorf("PyTorch got %v, want %v", calls, want)
			}
			result, err := results.Read(filepath.Join(*attempt.Dir, "result.json"))
			if err != nil {
				t.Fatal(err)
			}
			// Each trace is named for the Python that wrote it.
			for _, run := range result.Runs {
				pid, _ := json.Marshal(run.Host.PID)
				programs.ReadFile(t, *attempt.Dir, "trace", "kineto-"+string(pid)+".json")
			}
		})
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	t.Parallel()
	programs.WantText(t, underKineto(t, 3, built, append([]string{"MOCK_TORCH_NO_GPU=1"}, withTorch...), "-n", "5").Stderr, "can profile no GPU")
	programs.WantText(t, underKineto(t, 2, built, withTorch, "--profiler-path", "/no/such/python").Stderr, "--profiler-path")

	// This hides any PyTorch that the machine has.
	hidden := t.TempDir()
	if err := os.WriteFile(filepath.Join(hidden, "torch.py"), []byte(`raise ImportError("No module named 'torch'")`), 0o666); err != nil {
		t.Fatal(err)
	}
	programs.WantText(t, underKineto(t, 3, built, []string{"PYTHONPATH=" + hidden}, "-n", "5").Stderr, "cannot import PyTorch", "--profiler-path")
}

func TestLibraryIsFoundWhereItIsInstalled(t *testing.T) {
	t.Parallel()
	prefix := t.TempDir()
	install := func(name, dir string) {
		programs.Run(t, 0, programs.Command(t, nil, "install", "-D", "-t", filepath.Join(prefix, dir), filepath.Join(built, name)))
	}
	install("gpuspin", "bin")
	programs.WantText(t, underKineto(t, 3, filepath.Join(prefix, "bin"), withTorch).Stderr, "libgpuspin.so", "make build")
	install("libgpuspin.so", "lib/gpuspin")
	programs.WantText(t, underKineto(t, 1, filepath.Join(prefix, "bin"), withTorch, "-n", "5").Stdout, "2.11.0+mock")
}

func TestScriptIsWellTyped(t *testing.T) {
	t.Parallel()
	script := filepath.Join(programs.Root, "internal", "profiler", "validate", "kineto.py")
	programs.Run(t, 0, programs.Command(t, []string{"MYPYPATH=" + mockTorch}, "mypy", "--strict", script))
}
