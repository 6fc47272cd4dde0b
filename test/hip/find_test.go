//go:build integration

package hip_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
)

const unnamed = "GPUSPIN_HIP_LIBRARY="

// hide makes the loader overlook every library with text in its path.
func hide(t *testing.T, text string) []string {
	t.Helper()
	return []string{"LD_AUDIT=" + programs.Library(t, "hide.so", "test/hip/loader/hide.c"), "HIDE=" + text}
}

// install makes a ROCm prefix whose library of that soname is built from the compiler's arguments.
func install(t *testing.T, soname string, args ...string) (prefix string) {
	t.Helper()
	prefix = t.TempDir()
	library := programs.Library(t, soname, append([]string{"-Wl,--no-as-needed,-soname," + soname}, args...)...)
	if err := os.Rename(filepath.Dir(library), filepath.Join(prefix, "lib")); err != nil {
		t.Fatal(err)
	}
	return prefix
}

func TestFindsTheRuntime(t *testing.T) {
	t.Parallel()
	lib := filepath.Dir(runtimes[0].library)
	prefix := filepath.Dir(lib)
	// A library that is no runtime, which must lose to the real one.
	decoy := install(t, "libamdhip64.so.7", "-lm")
	cases := map[string]machine{
		"GPUSPIN_HIP_LIBRARY": {env: []string{"ROCM_PATH=" + decoy}},
		"ROCM_PATH":           {env: []string{unnamed, "ROCM_PATH=" + prefix, "HIP_PATH=" + decoy}},
		"HIP_PATH":            {env: []string{unnamed, "ROCM_PATH=/nowhere", "HIP_PATH=" + prefix, "CONDA_PREFIX=" + decoy}},
		"LD_LIBRARY_PATH":     {env: []string{unnamed, "LD_LIBRARY_PATH=" + lib + ":" + decoy + "/lib"}},
		"CONDA_PREFIX":        {env: []string{unnamed, "CONDA_PREFIX=" + prefix}},
		"already loaded":      {env: []string{unnamed, "ROCM_PATH=" + decoy}, preload: runtimes[0].library},
		"loaded and named":    {preload: runtimes[0].library},
	}
	if !runtimes[0].atLeast(7, 0) {
		forwarder := install(t, "libamdhip64.so.7", runtimes[0].library, "-Wl,-rpath,"+lib)
		cases["soname 7"] = machine{env: []string{unnamed, "ROCM_PATH=" + forwarder}}
	}
	for _, r := range runtimes {
		if strings.HasPrefix(r.library, "/usr/lib/") {
			cases["the loader's path"] = machine{runtime: r, env: []string{unnamed}}
		}
	}
	for name, m := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if m.runtime.library == "" {
				m.runtime = runtimes[0]
			}
			// With no --backend, which must choose the GPU.
			device := m.gpuspin(t, 0, "run -n 1 -t 1 -o result.json").Result(t, "result.json").Devices[0]
			got, _ := os.Stat(*device.Library)
			if want, _ := os.Stat(m.runtime.library); device.Backend != "hip" || !os.SameFile(got, want) {
				t.Errorf("ran on %s from %s, want %s", device.Backend, *device.Library, m.runtime.library)
			}
		})
	}
}

func TestExplainsALibraryThatWillNotDo(t *testing.T) {
	t.Parallel()
	empty := install(t, "libamdhip64.so.6", "-lm") + "/lib/libamdhip64.so.6"
	dependency := programs.Library(t, "libgone.so", "-lm", "-Wl,-soname,libgone.so")
	broken := install(t, "libamdhip64.so.6", dependency)
	for name, c := range map[string]struct {
		backend string
		machine machine
		want    []string
	}{
		"no library": {"hip", machine{env: append(hide(t, "libamdhip64"), unnamed)},
			[]string{"no hip library", "libamdhip64.so.6", "the loader's path", "ROCM_PATH", "GPUSPIN_HIP_LIBRARY"}},
		"no CUDA library": {"cuda", machine{env: hide(t, "libcuda")},
			[]string{"no cuda library", "libcuda.so.1", "--gpus all", "GPUSPIN_CUDA_LIBRARY"}},
		"a wrong name":      {"hip", machine{env: []string{unnamed + "/nowhere.so"}}, []string{"GPUSPIN_HIP_LIBRARY: /nowhere.so", "No such file"}},
		"a lost dependency": {"hip", machine{env: []string{unnamed, "ROCM_PATH=" + broken}}, []string{broken, "does not load", "libgone.so"}},
		"a missing symbol":  {"hip", machine{env: []string{unnamed + empty}}, []string{empty, "lacks the symbol hipInit", "GPUSPIN_HIP_LIBRARY"}},
		"a missing CUDA symbol": {"cuda", machine{env: []string{"GPUSPIN_CUDA_LIBRARY=" + empty}},
			[]string{empty, "lacks the symbol cuInit", "GPUSPIN_CUDA_LIBRARY"}},
		"a second runtime": {"hip", machine{env: []string{unnamed + empty}, preload: runtimes[0].library}, []string{empty, "already loaded", "unset it"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			programs.WantText(t, c.machine.gpuspin(t, 3, "run --backend "+c.backend).Stderr, c.want...)
		})
	}
}

func TestExplainsWhyThereIsNoDevice(t *testing.T) {
	errno := func(variable string, number syscall.Errno) []string {
		return []string{fmt.Sprintf("%s=%d", variable, number)}
	}
	onEachRuntime(t, func(t *testing.T, r runtime) {
		for name, c := range map[string]struct {
			machine machine
			want    []string
		}{
			"no driver":         {machine{env: errno("MOCK_KFD_ERRNO", syscall.ENOENT)}, []string{"no /dev/kfd", "amdgpu", "--device /dev/kfd"}},
			"no permission":     {machine{env: errno("MOCK_KFD_ERRNO", syscall.EACCES)}, []string{"may not open /dev/kfd", "render", "--group-add"}},
			"a broken driver":   {machine{env: errno("MOCK_KFD_ERRNO", syscall.EINVAL)}, []string{"/dev/kfd does not open", "kernel's log"}},
			"no render node":    {machine{env: errno("MOCK_KFD_DRI_ERRNO", syscall.ENOENT)}, []string{"no /dev/dri/renderD128", "--device /dev/dri"}},
			"a closed one":      {machine{env: errno("MOCK_KFD_DRI_ERRNO", syscall.EACCES)}, []string{"may not open /dev/dri/renderD128", "render"}},
			"hidden from HIP":   {machine{env: []string{"HIP_VISIBLE_DEVICES=-1"}}, []string{`HIP_VISIBLE_DEVICES="-1" hides every device`}},
			"hidden as on CUDA": {machine{env: []string{"CUDA_VISIBLE_DEVICES=3"}}, []string{`CUDA_VISIBLE_DEVICES="3" hides every device`}},
			"hidden from ROCr":  {machine{env: []string{"ROCR_VISIBLE_DEVICES=5"}}, []string{`ROCR_VISIBLE_DEVICES="5" hides every device`, "below 1"}},
			"hidden by the two": {machine{gpus: 2, env: []string{"ROCR_VISIBLE_DEVICES=1", "HIP_VISIBLE_DEVICES=1"}},
				[]string{`HIP_VISIBLE_DEVICES="1" hides every device`, "ROCR_VISIBLE_DEVICES leaves"}},
			"an unsupported chip": {machine{chip: chip{name: "gfx9f0", clockKHz: 1}, env: []string{"HIP_VISIBLE_DEVICES=0"}},
				[]string{"gfx9f0", "unsupported chip", "install a ROCm"}},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				c.machine.runtime = r
				programs.WantText(t, c.machine.gpuspin(t, 3, "run --backend hip").Stderr, append(c.want, "no hip device")...)
			})
		}
	})
}

func TestRealRuntimeWithNoGPU(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, r runtime) {
		// With no mock at all, unless this machine has an AMD GPU to hide.
		m := machine{runtime: r, env: []string{"LD_PRELOAD="}}
		if _, err := os.Stat("/dev/kfd"); err == nil {
			m.env = []string{fmt.Sprintf("MOCK_KFD_ERRNO=%d", syscall.ENOENT)}
		}
		outcome := m.gpuspin(t, 3, "run --backend hip -o result.json")
		programs.WantText(t, outcome.Stderr, "hipInit", "no /dev/kfd", "--device /dev/kfd")
		programs.WantText(t, *outcome.Result(t, "result.json").Error, "no /dev/kfd")
		m.env = append(m.env, "GPUSPIN_BACKEND=hip")
		programs.WantText(t, programs.Run(t, 3, m.command(t, dropIn)).Stderr, "no /dev/kfd")
	})
}

func TestBrokenDriverDoesNotFallBackToTheCPU(t *testing.T) {
	t.Parallel()
	m := machine{env: []string{fmt.Sprintf("MOCK_KFD_ERRNO=%d", syscall.EACCES)}}
	programs.WantText(t, m.gpuspin(t, 3, "run").Stderr, "may not open /dev/kfd")
}

// Some builds link comgr, and the others open it once they have found a GPU.
func TestMissingComgrIsNamed(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, r runtime) {
		got := machine{runtime: r, env: hide(t, "libamd_comgr")}.gpuspin(t, 3, "run --backend hip").Stderr
		if !strings.Contains(got, "libamd_comgr.so") || strings.Contains(got, "unsupported chip") {
			t.Error(got)
		}
	})
}

func TestWSL(t *testing.T) {
	t.Parallel()
	onWSL := func(env ...string) machine {
		return machine{env: slices.Concat([]string{"MOCK_KFD_WSL=1"}, hide(t, "libcuda"), env)}
	}
	backendOf := func(m machine) string {
		return m.gpuspin(t, 0, "run -n 1 -t 1 -o result.json").Result(t, "result.json").Devices[0].Backend
	}
	if got := backendOf(onWSL()); got != "hip" {
		t.Errorf("with a working runtime, it ran on %s", got)
	}
	brokenCUDA := "GPUSPIN_CUDA_LIBRARY=" + programs.Library(t, "empty.so", "-lm")
	if got := backendOf(onWSL(brokenCUDA)); got != "hip" {
		t.Errorf("with the other vendor's library too, it ran on %s", got)
	}
	if got := backendOf(onWSL(unnamed, "HIDE=libamdhip64")); got != "cpu" {
		t.Errorf("with no runtime, it ran on %s", got)
	}
	noGPU := onWSL(fmt.Sprintf("MOCK_KFD_ERRNO=%d", syscall.ENOENT))
	programs.WantText(t, noGPU.gpuspin(t, 3, "run").Stderr, "WSL2", "Windows driver")
}

// RCCL would bring a runtime of its own into the process.
func TestRCCLOfAnotherROCmIsRefused(t *testing.T) {
	t.Parallel()
	source := filepath.Join(t.TempDir(), "other.c")
	if err := os.WriteFile(source, []byte("int hipInit(void) { return 0; }"), 0o666); err != nil {
		t.Fatal(err)
	}
	other := install(t, "libamdhip64.so.4", source) + "/lib"
	rccl := programs.Library(t, "librccl.so.1", "test/hip/rccl/one_rank.c", "-Wl,--no-as-needed", other+"/libamdhip64.so.4", "-Wl,-rpath,"+other)
	outcome := machine{env: []string{"GPUSPIN_NCCL_LIBRARY=" + rccl}}.gpuspin(t, 3, "collective all-reduce --backend hip")
	programs.WantText(t, outcome.Stderr, "is built for "+other, "the runtime in use is "+filepath.Dir(runtimes[0].library))
}

func TestUnbundledChipNeedsHiprtc(t *testing.T) {
	t.Parallel()
	m := machine{chip: gfx90c, env: hide(t, "libhiprtc")}
	programs.WantText(t, m.gpuspin(t, 3, "run --backend hip").Stderr, "unsupported chip gfx90c", "no libhiprtc.so", "install a ROCm")
}

func TestDevices(t *testing.T) {
	t.Parallel()
	programs.WantText(t, machine{chip: gfx942, gpus: 2}.gpuspin(t, 0, "devices").Stdout, "Mock AMD GPU", "gfx942", busID(0), busID(1), runtimes[0].String())
}
