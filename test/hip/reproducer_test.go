//go:build integration

package hip_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gpuspin/gpuspin/internal/stress/emit"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/test/mock"
	"github.com/gpuspin/gpuspin/test/programs"
)

// compileReproducer compiles the source of a program that has every operation, less those of some features.
func compileReproducer(t *testing.T, backend string, without program.Features, args ...string) (dir string) {
	t.Helper()
	file, err := model.Read(filepath.Join(programs.Root, "internal/stress/model/testdata/every.txt"))
	if err != nil {
		t.Fatal(err)
	}
	p, plan, err := model.Prune(file.Program.Without(without))
	if err != nil {
		t.Fatal(err)
	}
	source, err := emit.DialectOf(backend).Source(p, plan, "")
	if err != nil {
		t.Fatal(err)
	}
	compile := programs.Command(t, nil, append([]string{"c++", "-std=c++17", "-Wall", "-Werror", "program.cpp"}, args...)...)
	if err := os.WriteFile(filepath.Join(compile.Dir, "program.cpp"), []byte(source), 0o666); err != nil {
		t.Fatal(err)
	}
	return programs.Run(t, 0, compile).Dir
}

func TestEveryOperationCompilesAgainstTheVendorsHeaders(t *testing.T) {
	t.Parallel()
	compileReproducer(t, "cuda", 0, "-fsyntax-only", "-isystem", os.Getenv("GPUSPIN_TEST_CUDA_INCLUDE"))
	include := filepath.Join(filepath.Dir(runtimes[0].library), "..", "include")
	without := emit.DialectOf("hip").Lacking
	// A runtime with no headers of its own gets Debian's, of HIP 5.2, which lacks these.
	if _, err := os.Stat(filepath.Join(include, "hip")); err != nil || !runtimes[0].atLeast(6, 0) {
		without |= program.Cooperative | program.GraphNodeToggle
	}
	compileReproducer(t, "hip", without, "-fsyntax-only", "-D__HIP_PLATFORM_AMD__", "-isystem", include)
}

func TestCUDAReproducerShowsAFaultOfTheDriver(t *testing.T) {
	t.Parallel()
	dir := compileReproducer(t, "cuda", program.Partitions, "-isystem", os.Getenv("GPUSPIN_TEST_CUDA_INCLUDE"), mock.StressLibrary(t), "-pthread", "-ldl")
	run := func(code int, faults ...string) string {
		return programs.Run(t, code, programs.Command(t, mock.StressDriver(t, faults...), filepath.Join(dir, "a.out"))).Stdout
	}
	programs.WantText(t, run(0), " 25 kernels ran")
	for _, fault := range []string{mock.StaleArguments, mock.DisabledNodeRuns} {
		programs.WantText(t, run(1, fault), "WRONG: step ")
	}
}
