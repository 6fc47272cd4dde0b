//go:build integration

package hip_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/montanaflynn/stats"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
)

const (
	dispatchPacket = 2
	systemAcquire  = 2 << 9
)

// The long runs lap the ring of 16,384 packets, with a batch that does not divide it and one that is longer.
func TestQueueCountsAreExact(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, r runtime) {
		runs := machine{runtime: r}.run(t, "sweep --launch queue -n 131 --warmup 9 --spin 0 --tag --graph-size 32 --wait event,stream,poll --sync-every 0,1,50 --streams 2")
		runs = append(runs, machine{runtime: r}.run(t, "sweep --launch queue -n 21000 -t 1 --spin 0 --tag --graph-size 1000,20000 --sync-every 0")...)
		for _, run := range runs {
			if run.Totals.Executed != run.config.Iterations*uint64(run.config.Threads) || run.Totals.Marks < run.Totals.Timings.Launch.Count {
				t.Errorf("%+v: %+v", run.config, run.Totals)
			}
		}
	})
}

func TestQueueFencesOnceAndOverlapsOnRequest(t *testing.T) {
	t.Parallel()
	for _, run := range (machine{}).run(t, "sweep --launch queue -n 30 -t 1 --graph-size 10 --overlap=off,on --grid 3 --block 48") {
		for i, packet := range run.streams[0] {
			want := dispatchPacket
			if i == 0 {
				want |= systemAcquire
			}
			if !run.config.Overlap || i%10 == 0 {
				want |= barrierBit
			}
			if packet.Header != want {
				t.Errorf("overlap %v: packet %d has the header %#x, want %#x", run.config.Overlap, i, packet.Header, want)
			}
		}
	}
}

func TestQueueEventsBracketTheKernels(t *testing.T) {
	t.Parallel()
	totals := machine{}.run(t, "run --launch queue -n 5 -t 1 --spin 2ms --sync-every 1")[0].Totals
	if got := *totals.EventNs; got < 10e6 || got > *totals.WallNs {
		t.Errorf("five kernels of 2 ms have %d ns between their events, in a run of %d", got, *totals.WallNs)
	}
}

func TestQueueHasTheMasksOfHIPsStreams(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, r runtime) {
		// RDNA's masks differ by version.
		chips := []chip{gfx1030}
		if r == runtimes[0] {
			chips = append(chips, gfx90a)
		}
		for _, c := range chips {
			runs := machine{runtime: r, chip: c}.run(t, "sweep --launch stream,queue -n 8 -t 1 --streams 4 --partitions 4 --tag")
			for i, stream := range runs[1].streams {
				if got, want := stream[0].Mask, runs[0].streams[i][0].Mask; got != want || got == "" {
					t.Errorf("%s: queue %d has the mask %q, and HIP's stream %q", c.name, i, got, want)
				}
			}
		}
	})
}

// HIP's device 0 is ROCr's second GPU, and the chip's code comes from hiprtc.
func TestQueueFindsTheDevicesOwnAgent(t *testing.T) {
	t.Parallel()
	run := machine{chip: gfx90c, gpus: 2, env: []string{"HIP_VISIBLE_DEVICES=1,0"}}.run(t, "run --launch queue -n 20 -t 3 --tag")[0]
	if got := []int{run.streams[0][0].GPU, run.streams[1][0].GPU, run.streams[2][0].GPU}; !slices.Equal(got, []int{1, 0, 1}) {
		t.Errorf("the workers ran on GPUs %v", got)
	}
}

func TestQueueFaultsAreCaught(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, r runtime) {
		const line = "run --backend hip --launch queue -n 100 -t 1 --spin 0 -o result.json "
		routes := []string{"--graph-size 16 --sync-every 0"}
		if r == runtimes[0] {
			routes = append(routes, "--graph-size 1 --wait poll")
		}
		for _, flags := range routes {
			outcome := machine{runtime: r, env: []string{"MOCK_KFD_DROP=41", "MOCK_KFD_DOUBLE=77"}}.gpuspin(t, 1, line+flags)
			programs.WantText(t, outcome.Stderr, "dispatched 100, executed 100, 1 lost (first at dispatch 40), 1 doubled (first at dispatch 76)")
		}
		// The timeout also covers set-up, in which the runtime compiles its own kernels.
		outcome := machine{runtime: r, env: []string{"MOCK_KFD_HOLD=41"}}.gpuspin(t, 4, line+"--graph-size 16 --stall-timeout 8s")
		programs.WantText(t, outcome.Stderr, "worker 0 stalled", "in hsa_signal_wait_scacquire", "40 of 48 have executed")
	})
}

// intercepted returns a machine whose queues go through intercept/tool.cpp.
func intercepted(t *testing.T, env ...string) machine {
	t.Helper()
	tool, include := filepath.Join(t.TempDir(), "tool.so"), filepath.Join(filepath.Dir(runtimes[0].library), "..", "include")
	output, err := exec.Command("c++", "-shared", "-fPIC", "-O1", "-Wall", "-Wextra", "-Werror", "-isystem", include, "-o", tool, "intercept/tool.cpp").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return machine{env: append(env, "HSA_TOOLS_LIB="+tool)}
}

func TestQueueUnderAnInterceptor(t *testing.T) {
	t.Parallel()
	m := intercepted(t)
	const line = "run --backend hip --launch queue -n 40000 -t 1 --spin 0 --graph-size 1000 "
	// Each of 40 batches and 40 syncs rings once, and two batches meet the ring's end.
	programs.WantText(t, m.gpuspin(t, 0, line).Stderr, "tool: 40040 packets and 82 doorbells")
	// With no sync the hardware's queue is full, and packets wait in the intercepted one.
	programs.WantText(t, m.gpuspin(t, 0, line+"--sync-every 0").Stderr, "tool: 40001 packets")
	m.env = append(m.env, "INTERCEPT_FAIL=2500")
	programs.WantText(t, m.gpuspin(t, 3, line).Stderr, "HSA_STATUS_ERROR_INVALID_PACKET_FORMAT")
}

func TestQueueABIAgreesWithROCrsHeaders(t *testing.T) {
	t.Parallel()
	if output, err := compileCheck("hsa.cpp", shim); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	mistakes := []struct{ right, wrong, name string }{
		{"uint32_t private_segment_size, group_segment_size", "uint32_t group_segment_size, private_segment_size", "group_segment_size"},
		{"X(HSA_PACKET_HEADER_BARRIER, 8)", "X(HSA_PACKET_HEADER_BARRIER, 7)", "HSA_PACKET_HEADER_BARRIER"},
		{"X(uint64_t, hsa_queue_add", "X(uint32_t, hsa_queue_add", "hsa_queue_add_write_index_relaxed"},
		{"(int status, gs_hsa_queue *queue, void *data)", "(int status, void *data)", "hsa_queue_create"},
	}
	dir, header := t.TempDir(), programs.ReadFile(t, shim, "queue_api.h")
	for _, mistake := range mistakes {
		header = strings.Replace(header, mistake.right, mistake.wrong, 1)
	}
	if err := os.WriteFile(filepath.Join(dir, "queue_api.h"), []byte(header), 0o666); err != nil {
		t.Fatal(err)
	}
	output, _ := compileCheck("hsa.cpp", dir)
	for _, mistake := range mistakes {
		if !regexp.MustCompile(`static assertion failed.*` + mistake.name).MatchString(output) {
			t.Errorf("%q was not caught", mistake.wrong)
		}
	}
}

// BenchmarkQueueHostTime gives the host's time for each dispatch on the queue,
// as a share of HIP's launch call. The repeats of a sweep alternate.
func BenchmarkQueueHostTime(b *testing.B) {
	for _, r := range runtimes {
		line := "sweep --backend hip --launch stream,queue -n 10240 --warmup 1024 -t 1 --spin 0 --sync-every 1024 --repeat 7 -o result.json"
		each := map[string][]float64{}
		for _, run := range (machine{runtime: r}).gpuspin(b, 0, line).Result(b, "result.json").Runs {
			config, _ := run.Config.(results.DispatchConfig)
			each[config.Launch] = append(each[config.Launch], float64(run.Totals.Timings.Launch.P50Ns)/float64(max(config.GraphSize, 1)))
		}
		queue, _ := stats.Median(each["queue"])
		stream, _ := stats.Median(each["stream"])
		b.Logf("HIP %s: %.1f ns on the queue, and %.0f ns in HIP's launch call", r, queue, stream)
		b.ReportMetric(queue/stream, fmt.Sprintf("of-hip-%s", r))
	}
}
