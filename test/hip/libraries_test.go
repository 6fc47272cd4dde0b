//go:build integration && rocm

package hip_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
)

// These tests need the real roctx, RCCL and AMD SMI beside the runtime, as `make test-hip7` has them.

func beside(file string) string { return filepath.Join(filepath.Dir(runtimes[0].library), file) }

func TestABIAgreesWithRoctxsHeader(t *testing.T) {
	t.Parallel()
	if output, err := compileCheck("roctx.c", shim); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestGfx950NeedsNoHiprtc(t *testing.T) {
	t.Parallel()
	if got := (machine{chip: gfx950, env: hide(t, "libhiprtc")}).run(t, "run -n 10")[0].streams[0][0].Machine; got != gfx950.machine {
		t.Errorf("ran code for machine %#x", got)
	}
}

func TestRealRoctx(t *testing.T) {
	t.Parallel()
	m := machine{preload: programs.Library(t, "tracer.so", "test/hip/roctx/tracer.c"), env: []string{"ROCTX=" + beside("libroctx64.so.4")}}
	got := programs.ReadFile(t, m.gpuspin(t, 0, "run --backend hip -n 2 -t 1").Dir, "markers.txt")
	if want := "start run,mark iteration,mark iteration,stop 1,"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRealRCCL(t *testing.T) {
	t.Parallel()
	const line = "collective all-reduce --backend hip -b 4K -e 4K -w 1 -n 5 -o result.json "
	loopback := []string{"NCCL_SOCKET_IFNAME=lo", "NCCL_IB_DISABLE=1", "NCCL_RAS_ENABLE=0"}
	for _, flags := range []string{"", "-G 3"} {
		outcome := machine{chip: gfx942, env: append(loopback, "HSA_NO_SCRATCH_RECLAIM=1")}.gpuspin(t, 0, line+flags)
		if run := outcome.Result(t, "result.json").Runs[0]; *run.Totals.Wrong != 0 || !strings.Contains(outcome.Stdout, "RCCL 2.") {
			t.Errorf("%q: %d wrong elements\n%s", flags, *run.Totals.Wrong, outcome.Stdout)
		}
	}
	// The mock has no firmware version for RCCL to read.
	refusal := *machine{chip: gfx942, env: loopback}.gpuspin(t, 3, line).Result(t, "result.json").Error
	if !strings.Contains(refusal, "HSA_NO_SCRATCH_RECLAIM=1") || strings.Contains(refusal, "iommu") {
		t.Error(refusal)
	}
}

// AMD SMI reads files that the mock does not show, so it can only load and find no GPU.
func TestRealAMDSMI(t *testing.T) {
	t.Parallel()
	got := machine{}.gpuspin(t, 0, "devices").Stdout
	if !regexp.MustCompile(`management library: (AMD SMI \d|amdsmi_init)`).MatchString(got) {
		t.Errorf("AMD SMI did not load:\n%s", got)
	}
}
