package gpu_test

import (
	"encoding/json"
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
	switch backend := needGPU(t); {
	case name == "kineto":
		if exec.Command(needTool(t, "python3"), "-c", "import importlib.metadata as m; m.version('torch')").Run() != nil {
			t.Skip("python3 has no PyTorch")
		}
	case (name == "rocprofv3") != (backend == "hip"):
		t.Skipf("%s does not trace the %s backend", name, backend)
	case name != "cupti":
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
		"kineto":    {"--require", "processes,streams,geometry,order,durations"},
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
func TestValidateRaisesNoFalseAlarm(t *testing.T) {
	changes := map[string][]string{
		// nsys 2025.3 crashes a long replay of graphs from two threads, in plain CUDA too.
		"nsys/soak": {"-t", "1"},
		// Kineto keeps every record in memory, and writes about 700 bytes of JSON for each.
		"kineto/soak": {"-n", "100k"},
		// Kineto can give two of 64 threads one id. See docs/findings.md.
		"kineto/threads": {"-t", "16"},
	}
	for _, profiler := range []string{"ncu", "kineto", "nsys", "cupti", "rocprofv3"} {
		t.Run(profiler, func(t *testing.T) {
			needProfiler(t, profiler)
			t.Parallel()
			for _, s := range scenario.All() {
				// These hold the faults of docs/findings.md, and have tests of their own. That of overwritten-name is rocprofv3's alone.
				if s.Command != nil && s.Command.Name == "stress" && (s.Name != "overwritten-name" || profiler == "rocprofv3") {
					continue
				}
				args := append([]string{"--scenario", s.Name, "--attempts", "3"}, changes[profiler+"/"+s.Name]...)
				if profiler == "ncu" {
					// ncu is slow, sees no copies, and runs one kernel at a time.
					if s.Concurrent || s.Command != nil {
						continue
					}
					args = append(args, "-n", "10")
				}
				t.Run(s.Name, func(t *testing.T) {
					if s.Name == "small-copies" && needGPU(t) == "hip" {
						t.Skip("HIP does small copies with kernels, which cannot be checked as copies")
					}
					// One ncu waits for every other on the machine, which looks like a hang.
					if profiler != "ncu" {
						t.Parallel()
					}
					if report := validated(t, 0, profiler, args...); report.ProfilerVersion == nil && profiler != "rocprofv3" {
						t.Error("the profiler's version is unknown")
					}
				})
			}
		})
	}
}

// ncu really does run one kernel at a time. Under --command, gpuspin does not know to excuse it.
func TestValidateCatchesSerialisedStreams(t *testing.T) {
	needProfiler(t, "ncu")
	outcome := programs.Gpuspin(t, 1, nil, "validate", "--backend", "cuda", "--scenario", "concurrent", "-n", "4", "--dir", ".",
		"--command", "ncu --csv --metrics gpu__time_duration.sum --clock-control none --log-file {out}/trace.csv {cmd}")
	programs.WantText(t, outcome.Stderr, "serialised the kernels")
}

func TestValidateFindsALimit(t *testing.T) {
	report := validated(t, 0, "cupti", "--find-limit", "--duration", "200ms")
	if report.Verdict != verify.Pass || report.Limit.Held == nil {
		t.Error("no rate held")
	}
}
