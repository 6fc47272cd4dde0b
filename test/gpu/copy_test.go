package gpu_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
)

// copyOnGPU runs `gpuspin copy` on device 0 under a wrapper, which may be empty.
func copyOnGPU(t testing.TB, wrapper []string, args string) (programs.Outcome, *results.Result) {
	t.Helper()
	argv := slices.Concat(wrapper, []string{programs.Path(t, "gpuspin"), "copy", "--backend", needGPU(t), "--devices", "0", "-o", "result.json"}, strings.Fields(args))
	outcome := programs.Run(t, 0, programs.Command(t, nil, argv...))
	return outcome, outcome.Result(t, "result.json")
}

func TestCopyEveryMode(t *testing.T) {
	needGPU(t)
	t.Parallel()
	outcome, result := copyOnGPU(t, nil, "--direction h2d,d2h,both,d2d --memory pinned,pageable --engine dma,kernel --size 1001,40000003 --streams 2 -n 3")
	t.Logf("\n%s%s", outcome.Stderr, outcome.Stdout)
	for _, run := range result.Runs {
		if *run.Totals.Wrong != 0 || run.Copy.Routes[0].CheckedBytes < 2*run.Config.(results.CopyConfig).SizeBytes {
			t.Errorf("%+v: %+v", run.Config, run.Copy.Routes)
		}
	}
}

func TestCopyPeersOrSaysWhyNot(t *testing.T) {
	backend := needGPU(t)
	t.Parallel()
	outcome := programs.Try(t, programs.Command(t, nil, programs.Path(t, "gpuspin"), "copy", "--backend", backend, "--gpu-to-gpu", "--size", "16M"))
	t.Logf("\n%s%s", outcome.Stderr, outcome.Stdout)
	if refused := outcome.Code == 3 && strings.Contains(outcome.Stderr, "peer copies need"); outcome.Code != 0 && !refused {
		t.Errorf("exit %d", outcome.Code)
	}
}

func TestCopyKeepsSizesBeforeOnePastTheMemory(t *testing.T) {
	backend := needGPU(t)
	t.Parallel()
	outcome := programs.Gpuspin(t, 3, nil, "copy", "--backend", backend, "--direction", "d2d", "--size", "1M,1T", "-n", "2", "-o", "result.json")
	if runs := outcome.Result(t, "result.json").Runs; len(runs) != 2 || runs[0].Status != results.OK || !strings.Contains(outcome.Stderr, "--size 1T") {
		t.Errorf("%d runs\n%s", len(runs), outcome.Stderr)
	}
}

// It does not run in parallel, since the counters see every process.
func TestCopyPCIeCounters(t *testing.T) {
	// Packet headers add to the payload, and the smallest payloads add most.
	const mostOverhead = 1.35
	outcome, result := copyOnGPU(t, nil, "-n 8,64")
	t.Logf("\n%s%s", outcome.Stderr, outcome.Stdout)
	if err := result.Write(filepath.Join(artifacts(t), "counters.json")); err != nil {
		t.Fatal(err)
	}
	for _, run := range result.Runs {
		config, traffic := run.Config.(results.CopyConfig), run.Copy.Traffic[0]
		if traffic.Unavailable != nil {
			t.Logf("%s: %s", config.Direction, *traffic.Unavailable)
			continue
		}
		payload := float64(run.Copy.Routes[0].Bytes)
		in, out := float64(*traffic.ReceivedBytes)/payload, float64(*traffic.TransmittedBytes)/payload
		t.Logf("%s, %d copies a stream: received %.4f and transmitted %.4f of the payload", config.Direction, config.Iterations, in, out)
		for _, share := range map[string][]float64{"h2d": {in}, "d2h": {out}, "both": {in, out}}[config.Direction] {
			if share < 0.99 || share > mostOverhead {
				t.Errorf("%s: the counter saw %.3f of the payload", config.Direction, share)
			}
		}
	}
	if !slices.ContainsFunc(result.Runs, func(run results.Run) bool { return run.Copy.Traffic[0].Unavailable == nil }) {
		t.Skip("this GPU gave no PCIe byte counts")
	}
}

func TestCopyUnderNsys(t *testing.T) {
	needGPU(t)
	nsys := needTool(t, "nsys")
	t.Parallel()
	trace := filepath.Join(artifacts(t), "copies")
	_, result := copyOnGPU(t, []string{nsys, "profile", "-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none", "--export=sqlite", "-f", "true", "-o", trace},
		"--direction h2d,d2h,both,d2d --memory pinned,pageable --engine dma,kernel --size 4K,40M --streams 2 -n 5 --records "+trace+".records")
	if err := result.Write(trace + ".json"); err != nil {
		t.Fatal(err)
	}
	t.Log(programs.Gpuspin(t, 0, nil, "verify", trace+".json", trace+".sqlite", "--require", "copies").Stdout)
}
