package gpu_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
)

// knownFaults keeps programs clear of the CUDA driver's faults in docs/findings.md.
const knownFaults = "graph-conditional,partitions,arguments+graph-update"

func TestGeneratedProgramsPass(t *testing.T) {
	t.Parallel()
	onGPU(t, "stress --programs 10 --without "+knownFaults)
	onGPU(t, "stress --programs 10 --seed 100 --features partitions,streams,events,copies")
}

// Each scenario must fail under a profiler that is known to have its fault.
func TestStressScenariosShowTheirFaults(t *testing.T) {
	for name, check := range map[string]string{"reload": "names", "toggle": "count", "conditional": "correlation", "conditional-threads": ""} {
		t.Run(name, func(t *testing.T) {
			needProfiler(t, "nsys")
			if version := programs.Run(t, 0, programs.Command(t, nil, needTool(t, "nsys"), "--version")).Stdout; !strings.Contains(version, "2025.3.") {
				t.Skip("the faults are known only for nsys 2025.3")
			}
			t.Parallel()
			a := validated(t, 1, "nsys", "--scenario", name, "--attempts", "3").Workloads[0].Representative()
			if check == "" && a.Failure != "hung" || check != "" && (a.Trace == nil || !slices.Contains(a.Trace.Failed(), check)) {
				t.Errorf("%s: %s", a.Failure, a.Detail)
			}
		})
	}
}

// emitted builds the C++ form of a program, and returns its path.
func emitted(t testing.TB, flags ...string) string {
	t.Helper()
	backend := needGPU(t)
	compiler := map[string][]string{"cuda": {"nvcc", "-x", "cu", "-lcuda"}, "hip": {"hipcc", "-x", "hip", "-lhiprtc"}}[backend]
	source := programs.Gpuspin(t, 0, nil, append([]string{"stress", "--emit", backend}, flags...)...).Stdout
	path := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(path+".cpp", []byte(source), 0o666); err != nil {
		t.Fatal(err)
	}
	programs.Run(t, 0, programs.Command(t, nil, needTool(t, compiler[0]), "-O2", "-std=c++17", compiler[1], compiler[2], path+".cpp", compiler[3], "-o", path))
	return path
}

var lastLine = regexp.MustCompile(`(\d+) kernels ran in ([\d.]+) s`)

func runEmitted(t testing.TB, path string) (kernels, seconds float64) {
	t.Helper()
	output := programs.Run(t, 0, programs.Command(t, nil, path)).Stdout
	match := lastLine.FindStringSubmatch(output)
	if match == nil {
		t.Fatalf("it printed %s", output)
	}
	kernels, _ = strconv.ParseFloat(match[1], 64)
	seconds, _ = strconv.ParseFloat(match[2], 64)
	return kernels, seconds
}

func TestEmittedSourceRunsWhatTheInterpreterDoes(t *testing.T) {
	for seed := range 3 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			flags := fmt.Sprintf("--seed %d --without %s", seed, knownFaults)
			if needGPU(t) == "hip" {
				flags = fmt.Sprintf("--seed %d --features names,arguments,events,copies,graph-shapes", seed)
			}
			kernels, _ := runEmitted(t, emitted(t, strings.Fields(flags)...))
			if result, _ := onGPU(t, "stress --programs 1 "+flags); uint64(kernels) != result.Runs[0].Totals.Executed {
				t.Errorf("the source ran %v kernels, and the interpreter %d", kernels, result.Runs[0].Totals.Executed)
			}
		})
	}
}

// BenchmarkInterpreter has programs whose time is all in the host's calls, where an interpreter would show most.
func BenchmarkInterpreter(b *testing.B) {
	for name, text := range map[string]string{
		"launches": "load k small\nstream s\nrepeat 300\nrepeat 500\nlaunch k s\nend\nsync s\nend\n",
		"events": "load k small\nthread t copies=4\nstream a\nstream b\nevent e\nrepeat 12000\n" +
			"launch k a\nrecord e a\nwait b e\nlaunch k b grid=2\nend\nend\n",
		"graphs": "load k small\nstream s\nrepeat 10000\ngraph g\nnode a g k\nnode b g k grid=2 after=a\ninstantiate x g\n" +
			"replay x s\nset-node x b k grid=3\nreplay x s\nsync s\ndestroy x\ndestroy g\nend\n",
	} {
		b.Run(name, func(b *testing.B) {
			file := programs.Save(b, text)
			native := emitted(b, "--program", file)
			medians := alternate(21, func() float64 {
				result, _ := onGPU(b, "stress --program "+file)
				return rates(result)[0]
			}, func() float64 {
				kernels, seconds := runEmitted(b, native)
				return kernels / seconds
			})
			b.ReportMetric(medians[0], "kernels/s")
			b.ReportMetric(medians[0]/medians[1], "of-emitted")
		})
	}
}
