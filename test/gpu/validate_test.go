package gpu_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpuspin/gpuspin/internal/profiler/scenario"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/test/programs"
)

func needProfiler(t testing.TB, name string) {
	t.Helper()
	backend := "cuda"
	if name == "rocprofv3" {
		backend = "hip"
	}
	if needGPU(t) != backend {
		t.Skipf("%s needs the %s backend", name, backend)
	}
	if name != "cupti" {
		needTool(t, name)
	}
}

func validated(t *testing.T, code int, profiler string, args ...string) *validate.Report {
	t.Helper()
	needProfiler(t, profiler)
	args = append([]string{programs.Path(t, "gpuspin"), "validate", "--profiler", profiler,
		"--dir", "files", "-o", "report.json", "--stall-timeout", "20s", "--timeout", "90s"}, args...)
	began := time.Now()
	outcome := programs.Try(t, programs.Command(t, nil, args...))
	t.Logf("%.1f s\n%s%s", time.Since(began).Seconds(), outcome.Stdout, outcome.Stderr)

	if outcome.Code != code {
		saveFiles(t, outcome.Dir)
		t.Fatalf("exit %d, want %d", outcome.Code, code)
	}
	report := new(validate.Report)
	text, err := os.ReadFile(filepath.Join(outcome.Dir, "report.json"))
	if err == nil {
		err = json.Unmarshal(text, report)
	}
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// saveFiles keeps what a failure left, unless it is large.
func saveFiles(t *testing.T, dir string) {
	archive := filepath.Join(t.TempDir(), strings.ReplaceAll(t.Name(), "/", "-")+".tar.gz")
	pack := `find . -type f -size -24M ! -name '*.nsys-rep' | tar -czf "$0" -T - && find "$0" -size -4M -exec cp {} "$1" ';'`
	save := exec.Command("sh", "-c", pack, archive, artifacts(t))
	save.Dir = dir
	if output, err := save.CombinedOutput(); err != nil {
		t.Logf("the files were not saved: %v\n%s", err, output)
	}
}

func TestValidatePasses(t *testing.T) {
	for profiler, args := range map[string][]string{
		"rocprofv3": {"--require", "geometry,durations"},
		"nsys":      {"--require", "processes,threads,streams,geometry,order,durations"},
		"cupti":     {"--require", "processes,threads,streams,geometry,order,durations,dropped"},
		"ncu":       {"--require", "processes,streams,geometry", "-n", "50"},
	} {
		t.Run(profiler, func(t *testing.T) {
			t.Parallel()
			validated(t, 0, profiler, append(args, "--tag")...)
		})
	}
}

func TestValidateCatchesARealLoss(t *testing.T) {
	for profiler, args := range map[string][]string{
		"nsys":  {"--profiler-arg=--cuda-graph-trace=graph", "--launch", "graph", "--graph-size", "100"},
		"cupti": {"--profiler-arg=--buffer-size=4K", "--profiler-arg=--max-buffers=2", "--spin", "0", "--sync-every", "1000", "-n", "20k", "--tag"},
	} {
		t.Run(profiler, func(t *testing.T) {
			t.Parallel()
			trace := validated(t, 1, profiler, args...).Workloads[0].Attempts[0].Trace
			if trace == nil || trace.Found >= trace.Expected || !slices.Contains(trace.Failed(), "count") {
				t.Fatal("it failed for another reason than lost kernels")
			}
			if profiler == "cupti" && !slices.Contains(trace.Failed(), "dropped") {
				t.Error("CUPTI's own count of dropped records was not reported")
			}
		})
	}
}

// The scenarios share the GPU here, so their slowdowns mean nothing.
func TestValidateScenarios(t *testing.T) {
	for _, profiler := range []string{"rocprofv3", "nsys", "cupti"} {
		for _, name := range scenario.Names() {
			t.Run(profiler+"-"+name, func(t *testing.T) {
				needProfiler(t, profiler)
				t.Parallel()
				args := []string{"--scenario", name}
				if profiler == "nsys" && name == "soak" {
					// nsys 2025.3 crashes a long replay of graphs from two threads, in plain CUDA too.
					args = append(args, "-t", "1")
				}
				validated(t, 0, profiler, args...)
			})
		}
	}
	for _, name := range []string{"graphs", "pause", "processes"} {
		t.Run("ncu-"+name, func(t *testing.T) {
			t.Parallel()
			validated(t, 0, "ncu", "--scenario", name, "-n", "10")
		})
	}
}

func TestValidateFindsALimit(t *testing.T) {
	report := validated(t, 0, "cupti", "--find-limit", "--duration", "200ms")
	if report.Verdict != verify.Pass || report.Limit.Held == nil {
		t.Error("no rate held")
	}
}

// BenchmarkValidateSuite runs the suite as a user does, with the GPU to itself.
func BenchmarkValidateSuite(b *testing.B) {
	for _, profiler := range []string{"rocprofv3", "nsys", "cupti"} {
		b.Run(profiler, func(b *testing.B) {
			needProfiler(b, profiler)
			for b.Loop() {
				outcome := programs.Try(b, programs.Command(b, nil, programs.Path(b, "gpuspin"), "validate", "--suite", "--profiler", profiler, "--dir", "."))
				// A benchmark's log is cut to ten lines.
				fmt.Print(outcome.Stdout)
				if outcome.Code != 0 {
					b.Errorf("exit %d\n%s", outcome.Code, outcome.Stderr)
				}
			}
		})
	}
}
