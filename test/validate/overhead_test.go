package validate_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/test/programs"
)

func TestOverheadIsMeasuredAndGated(t *testing.T) {
	t.Parallel()
	outcome, report := validateWith(t, 1, nil, "--command", fake(t, "hungry"), "-n", "50", "--attempts", "2", "--keep", "--junit", "junit.xml",
		"--expect", "added_memory<100M", "--expect", "trace_bytes<1K", "--expect", "slowdown<1000x", "--expect", "added_time<1s")
	w := report.Workloads[0]
	for i, gate := range report.Gates {
		if gate.Passed != (i > 0) {
			t.Errorf("a profiler that takes 200 MiB gave %+v", gate)
		}
	}
	trace, err := os.Stat(filepath.Join(*w.Attempts[1].Dir, "trace", "trace.csv"))
	if err != nil {
		t.Fatal(err)
	}
	bare, profiled := w.Attempts[1].Bare.DispatchesPerSecond, w.Attempts[1].Speed.DispatchesPerSecond
	if h := w.Overhead; h.TraceBytesPerRecord.Values[1] != float64(trace.Size())/100 || h.AddedNsPerDispatch.Values[1] != 1e9/profiled-1e9/bare {
		t.Errorf("%+v and %+v", h.TraceBytesPerRecord, h.AddedNsPerDispatch)
	}
	programs.WantText(t, outcome.Stderr, "expected added_memory<100M, saw ")
	programs.WantText(t, outcome.Stdout, " MiB ±", "--expect=added_memory<100M")
	programs.WantText(t, programs.ReadFile(t, outcome.Dir, "junit.xml"), `failures="1"`)
}

func TestMaxSlowdownNeedsNoSearch(t *testing.T) {
	t.Parallel()
	// The profiled run is paced at 50 a second, and the bare one is not paced.
	outcome, _ := validateWith(t, 1, nil, "--command", fake(t, "none")+" --rate=50", "-n", "20", "-t", "1", "--max-slowdown", "5%")
	programs.WantText(t, outcome.Stderr, "expected slowdown<=1.05 (--max-slowdown 5%)")
}

// saved writes a validation whose attempts have about that slowdown.
func saved(t *testing.T, dir, name string, attempts int, slowdown float64, change func(*validate.Report)) string {
	t.Helper()
	row := &validate.Outcome{Name: "waits", Flags: []string{"--scenario=waits"}, Verdict: verify.Pass}
	for i := range attempts {
		row.Attempts = append(row.Attempts, validate.Attempt{
			Number: i + 1, Verdict: verify.Pass,
			Bare: &validate.Speed{DispatchesPerSecond: 1e5, PeakBytes: 1e8}, Speed: &validate.Speed{DispatchesPerSecond: 1e5/slowdown + float64(i), PeakBytes: 2e8},
		})
	}
	report := &validate.Report{Version: 1, Verdict: verify.Pass, Profiler: "nsys", ProfilerVersion: &name, Backend: new("cuda"), Workloads: []*validate.Outcome{row}}
	if change != nil {
		change(report)
	}
	path := filepath.Join(dir, name+".json")
	if err := atomicfile.Write(path, report.Encode); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCompareTakesValidations(t *testing.T) {
	t.Parallel()
	dir, folder := t.TempDir(), t.TempDir()
	base, slower := saved(t, dir, "1.0", 6, 1.25, nil), saved(t, dir, "2.0", 6, 2, nil)
	saved(t, folder, "a", 3, 2, nil)
	saved(t, folder, "b", 3, 2.01, nil)
	saved(t, folder, "copy", 3, 2, func(r *validate.Report) { r.ProfilerVersion = new("a") })
	first := saved(t, dir, "first-release", 6, 1.25, func(r *validate.Report) {
		row := r.Workloads[0]
		row.Flags, row.Overhead = nil, &validate.Overhead{Bare: *row.Attempts[0].Bare}
		for i := range row.Attempts {
			row.Attempts[i].Bare = nil
		}
	})
	failed := saved(t, dir, "failed", 6, 1.25, func(r *validate.Report) { r.Verdict, r.Error = verify.Fail, new("it broke") })
	other := saved(t, dir, "other", 6, 1.25, func(r *validate.Report) { r.Workloads[0].Flags = []string{"--scenario=waits", "--threads=8"} })
	result := programs.Gpuspin(t, 0, nil, "run", "--backend", "cpu", "-n", "5", "-o", "r.json").Dir + "/r.json"
	for _, c := range []struct {
		code int
		args []string
		text string
	}{
		{1, []string{base, slower}, "slowdown regressed from 1.25x to 2.00x"},
		{1, []string{base, folder}, "6+6"},
		{1, []string{first, slower}, "slowdown regressed from 1.25x to 2.00x"},
		{0, []string{slower, base}, "profiler nsys 2.0 nsys 1.0"},
		{0, []string{base, slower, "--metric", "added_memory"}, "95.4 MiB"},
		{1, []string{base, failed}, "did not pass: it broke"},
		{2, []string{base, saved(t, dir, "few", 1, 2, nil)}, "--attempts 10"},
		{2, []string{base, other}, "no point in common"},
		{2, []string{base, dir + "/absent.json"}, "no such file"},
		{2, []string{base, result}, "two of a kind"},
		{2, []string{base, slower, "--metric", "launch.p50"}, "a validation has no metric"},
	} {
		outcome := programs.Gpuspin(t, c.code, nil, append([]string{"compare"}, c.args...)...)
		programs.WantText(t, unwrapped(outcome.Stdout+outcome.Stderr), c.text)
	}
}
