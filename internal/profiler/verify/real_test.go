package verify

import (
	"testing"

	"github.com/gpuspin/gpuspin/internal/system/kernel"
	"github.com/gpuspin/gpuspin/test/traces"
)

func TestRealTraces(t *testing.T) {
	const (
		kernels = "trace count processes threads streams devices duplicates geometry order times"
		copies  = "trace times copies bytes"
		window  = "trace duplicates geometry order times"
	)
	want := map[traces.Run]struct{ failed, passed string }{
		"kineto-stream":          {"", kernels + " correlation durations"},
		"nsys-copy":              {"", copies},
		"nsys-graphs":            {"", kernels + " correlation marks ranges durations"},
		"nsys-stream":            {"", kernels + " correlation marks ranges durations"},
		"nsys-window":            {"count processes threads streams devices marks ranges", window},
		"rocprofv3-api":          {"", kernels + " marks ranges durations"},
		"rocprofv3-copy":         {"", copies},
		"rocprofv3-counters":     {"", kernels},
		"rocprofv3-window":       {"count processes threads streams devices marks", window},
		"rocprofv3-wrong-thread": {"threads streams", "trace count processes devices duplicates geometry marks ranges order times"},
	}
	for _, run := range traces.All(t) {
		t.Run(string(run), func(t *testing.T) {
			checks, listed := want[run]
			if !listed {
				t.Fatal("the run has no row")
			}
			v := verifyFiles(t, run.Result(t), Options{}, run.Dir())
			wantFailed(t, v, checks.failed)
			wantStatus(t, v, Pass, checks.passed)
		})
	}
}

// The drop-in's output has no times or ids, only a count for each thread.
func TestARealTraceAgainstTheDropInsOutput(t *testing.T) {
	against := func(iterations int) *Verdict {
		result, err := ReadResult(write(t, "out.txt", dropInText(7, 2, iterations)))
		if err != nil {
			t.Fatal(err)
		}
		// The traced program launched the kernel that signs the ledger.
		result.Runs[0].Kernel = new(kernel.Spin)
		return verifyFiles(t, result, Options{}, traces.Run("nsys-stream").Dir())
	}
	right := against(1000)
	// The traced run was tagged, so its grids are not the drop-in's.
	wantFailed(t, right, "geometry")
	wantStatus(t, right, Pass, "count processes threads streams devices duplicates correlation marks ranges order times")
	wrong := against(1001)
	wantFailed(t, wrong, lossFails+" geometry marks")
	wantStatus(t, wrong, Pass, "ranges")
}
