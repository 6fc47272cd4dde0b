//go:build integration

package hip_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
)

var shim = filepath.Join(programs.Root, "hip")

// compileCheck compiles a file of abi/ with the api.h in dir.
func compileCheck(file, dir string) (string, error) {
	compiler := []string{"c++", "-std=c++20"}
	if filepath.Ext(file) == ".c" {
		compiler = []string{"cc"}
	}
	include := filepath.Join(filepath.Dir(runtimes[0].library), "..", "include")
	output, err := exec.Command(compiler[0], append(compiler[1:], "-fsyntax-only", "-iquote", dir, "-iquote", shim,
		"-isystem", os.Getenv("GPUSPIN_TEST_CUDA_INCLUDE"), "-isystem", include, filepath.Join("abi", file))...).CombinedOutput()
	return string(output), err
}

func TestABIAgreesWithTheVendorsHeaders(t *testing.T) {
	t.Parallel()
	checks := ""
	for _, file := range []string{"hip.cpp", "cuda.cpp", "nvtx.c"} {
		if output, err := compileCheck(file, shim); err != nil {
			t.Errorf("%s: %v\n%s", file, err, output)
		}
		checks += programs.ReadFile(t, "abi", file)
	}
	for _, name := range regexp.MustCompile(`\b(GS_[A-Z0-9_]+|gs_cuda_\w+)\b`).FindAllString(programs.ReadFile(t, shim, "api.h"), -1) {
		if !regexp.MustCompile(`\b` + name + `\b`).MatchString(checks) {
			t.Errorf("nothing in abi/ checks %s", name)
		}
	}
}

func TestABICheckFindsMistakes(t *testing.T) {
	t.Parallel()
	mistakes := []struct{ right, wrong, hip, cuda string }{
		{"(size_t *bytes, int device)", "(int *bytes, int device)", "hipDeviceTotalMem", "cuDeviceTotalMem_v2"},
		{"(void *exec, void *stream)", "(void *exec)", "hipGraphLaunch", "cuGraphLaunch"},
		{"size_t shared_bytes", "uint32_t shared_bytes", "hipExtModuleLaunchKernel", ""},
		{"cuMemAlloc_v2", "cuMemAlloc", "", "cuMemAlloc has a later version"},
		{"GS_HOST_MAPPED = 2", "GS_HOST_MAPPED = 4", "GS_HOST_MAPPED", "GS_HOST_MAPPED"},
		{"char internal[92]", "char internal[88]", "", "gs_cuda_resource.multiprocessors"},
	}
	dir, header := t.TempDir(), programs.ReadFile(t, shim, "api.h")
	for _, mistake := range mistakes {
		header = strings.ReplaceAll(header, mistake.right, mistake.wrong)
	}
	if err := os.WriteFile(filepath.Join(dir, "api.h"), []byte(header), 0o666); err != nil {
		t.Fatal(err)
	}
	hip, _ := compileCheck("hip.cpp", dir)
	cuda, _ := compileCheck("cuda.cpp", dir)
	for _, mistake := range mistakes {
		for output, name := range map[string]string{hip: mistake.hip, cuda: mistake.cuda} {
			if !regexp.MustCompile(`static assertion failed.*` + name).MatchString(output) {
				t.Errorf("%q was not caught as %s", mistake.wrong, name)
			}
		}
	}
}

func TestABIAgreesWithTheRunningLibrary(t *testing.T) {
	probe := filepath.Join(t.TempDir(), "properties")
	args := append(strings.Fields(os.Getenv("GPUSPIN_TEST_LDFLAGS")), "-Wall", "-Wextra", "-Werror", "-iquote", shim, "-o", probe, "abi/properties.c", "-ldl")
	if output, err := exec.Command("cc", args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	onEachRuntime(t, func(t *testing.T, r runtime) {
		got := programs.Run(t, 0, machine{runtime: r}.commandAt(t, probe, r.library)).Stdout
		programs.WantText(t, got, "hipGetDeviceProperties: status 0, fits 1, gfx90a\n", "integrated: 0\n", "block: 1024\n",
			fmt.Sprintf("multiprocessors: %d\n", computeUnits))
		if r.atLeast(6, 0) {
			programs.WantText(t, got, "hipGetDevicePropertiesR0600: status 0, fits 1, gfx90a\n", fmt.Sprintf("wall clock: %d\n", gfx90a.clockKHz))
		}
	})
}
