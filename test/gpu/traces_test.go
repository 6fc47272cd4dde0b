package gpu_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/test/programs"
)

// A healthy trace passes every check that it can support, whatever the launch route.
func TestHealthyNsysTraces(t *testing.T) {
	needCUDA(t, "nsys")
	nsys := needTool(t, "nsys")
	const kernels = "count,processes,threads,streams,devices,duplicates,correlation,geometry,marks,ranges,times,calls,syncs,timeline"
	for _, test := range []struct{ name, line, require string }{
		{"streams", "sweep -n 2000 -t 1,4 --streams 1,8 --spin 0,20us --sync-every 100 --warmup 5", kernels + ",order,durations"},
		{"graphs", "sweep -n 3000 -t 1,8 --spin 0,20us --launch graph --graph-size 300 --sync-every 1000 --warmup 5 --tag", kernels + ",order,durations"},
		{"overlap", "sweep -n 3000 -t 1 --streams 1,8 --spin 0,5us --launch graph --graph-size 300 --overlap --partitions 0,4 --tag", kernels},
		{"waves", "sweep -n 200 -t 4 --grid 128,50000 --block 32,1024 --spin 10us --sync-every 50", kernels + ",order,durations"},
		{"copies", "copy --direction h2d,d2h,d2d --size 1000,4M --streams 2 -n 3 --memory pinned,pageable", "copies,bytes,calls,timeline"},
		{"waits", "sweep -n 2000 -t 2 --streams 1,3 --wait event,stream,poll --sync-every 1,7 --warmup 5 --tag", "all"},
		{"long", "run --duration 20s --rate 2000 -t 2 --tag", "all"},
	} {
		// Not in parallel: another process on the GPU would stretch the durations.
		t.Run(test.name, func(t *testing.T) {
			dir := artifacts(t)
			result, trace := filepath.Join(dir, "result.json"), filepath.Join(dir, "trace")
			programs.Run(t, 0, programs.Command(t, nil, slices.Concat(
				[]string{nsys, "profile", "-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none", "--cuda-graph-trace=node", "--export=sqlite", "-o", trace, programs.Path(t, "gpuspin")},
				strings.Fields(test.line), []string{"--backend", "cuda", "-o", result, "--records", filepath.Join(dir, "records")})...))
			if err := os.Remove(trace + ".nsys-rep"); err != nil {
				t.Error(err)
			}
			outcome := programs.Try(t, programs.Command(t, nil, programs.Path(t, "gpuspin"), "verify", result, dir, "--require", test.require))
			if t.Log("\n" + outcome.Stdout + outcome.Stderr); outcome.Code != 0 {
				t.Errorf("exit %d", outcome.Code)
			}
		})
	}
}

func TestNcuLayouts(t *testing.T) {
	needCUDA(t, "ncu")
	ncu, dir := needTool(t, "ncu"), artifacts(t)
	result, report := filepath.Join(dir, "result.json"), filepath.Join(dir, "report.ncu-rep")
	programs.Run(t, 0, programs.Command(t, nil, ncu, "--clock-control", "none", "--section", "SpeedOfLight", "--section", "LaunchStats", "-o", report,
		programs.Path(t, "gpuspin"), "run", "-n", "3", "--repeat", "2", "--tag", "--backend", "cuda", "-o", result))
	for name, options := range map[string]string{"long": "--page details", "raw": "--page raw", "summary": "--print-summary per-kernel"} {
		text := programs.Run(t, 0, programs.Command(t, nil, append([]string{ncu, "--csv", "--import", report}, strings.Fields(options)...)...)).Stdout
		trace := filepath.Join(dir, name+".csv")
		if err := os.WriteFile(trace, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		var summary profile.Summary
		if err := json.Unmarshal([]byte(programs.Gpuspin(t, 0, nil, "inspect", "--format", "json", trace).Stdout), &summary); err != nil || summary.Kernels != 12 {
			t.Errorf("%s: %d kernels, want 12 (%v)", name, summary.Kernels, err)
		}
		programs.Gpuspin(t, 0, nil, "verify", result, trace, "--require", "count,geometry")
	}
}
