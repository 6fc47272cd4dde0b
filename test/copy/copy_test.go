// Package copy_test runs `gpuspin copy` on the CPU device and on a mock driver.
package copy_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/mock"
	"github.com/gpuspin/gpuspin/test/programs"
)

// A machine runs gpuspin on mock GPUs. Package mock lists its settings.
type machine struct{ libraries string }

func newMachine(t *testing.T, nvmlDefines ...string) machine {
	return machine{filepath.Dir(programs.Library(t, "libnvidia-ml.so.1", append(nvmlDefines, "internal/system/smi/testdata/nvml.c")...))}
}

func (m machine) copy(t *testing.T, code int, settings, args string) programs.Outcome {
	t.Helper()
	return programs.Gpuspin(t, code, append(mock.GPUs(t, strings.Fields(settings)...), "LD_LIBRARY_PATH="+m.libraries),
		strings.Fields("copy --backend cuda -o result.json "+args)...)
}

func onCPU(t *testing.T, code int, args string) programs.Outcome {
	t.Helper()
	return programs.Gpuspin(t, code, nil, strings.Fields("copy --backend cpu -o result.json "+args)...)
}

// points names each run by the settings that tell it apart, and its status.
func points(result *results.Result) (names []string) {
	for _, run := range result.Runs {
		c := run.Config.(results.CopyConfig)
		names = append(names, fmt.Sprintf("%s%v %s %s %d %s", c.Direction, c.Pair, c.Memory, c.Engine, c.SizeBytes, run.Status))
	}
	return names
}

func wantPoints(t *testing.T, result *results.Result, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, points(result)); diff != "" {
		t.Fatal(diff)
	}
}

// matchJournal checks that the driver saw the listed copies and no others, and
// that all was released.
func matchJournal(t *testing.T, outcome programs.Outcome) {
	t.Helper()
	journal := mock.ReadJournal(t, outcome)
	if len(journal.Leaks)+len(journal.Misuse) > 0 {
		t.Errorf("leaks %q, misuse %q", journal.Leaks, journal.Misuse)
	}
	seen, listed := map[string]uint64{}, map[string]uint64{}
	for _, line := range journal.Copies {
		seen[line]++
	}
	for _, run := range outcome.Result(t, "result.json").Runs {
		for _, g := range run.Copy.Copies {
			listed[fmt.Sprintf("%s %s %d %d", g.Engine, g.Direction, g.Device, g.Bytes/g.Count)] += g.Count
		}
	}
	if diff := cmp.Diff(seen, listed); diff != "" {
		t.Errorf("the driver's copies against the result's:\n%s", diff)
	}
}

func TestEveryModeOnTheCPU(t *testing.T) {
	t.Parallel()
	outcome := onCPU(t, 0, "--direction h2d,d2h,both,d2d --memory pinned,pageable --engine dma,kernel --size 1,100003 --streams 2 -n 3")
	programs.WantText(t, outcome.Stderr, "pageable")
	programs.WantText(t, outcome.Stdout, "cpu", "GB/s")
	result := outcome.Result(t, "result.json")
	if want := (3*3 + 2) * 2; len(result.Runs) != want {
		t.Fatalf("got %q, want %d points", points(result), want)
	}
	for _, run := range result.Runs {
		config := run.Config.(results.CopyConfig)
		each := 2 * 3 * config.SizeBytes
		if (len(run.Copy.Routes) == 2) != (config.Direction == "both") || run.Totals.Bytes != each*uint64(len(run.Copy.Routes)) ||
			*run.Totals.Wrong != 0 || *run.Totals.GigabytesPerSecond <= 0 || len(run.Copy.Traffic) != 0 {
			t.Errorf("%+v: %+v %+v", config, run.Totals.Transfer, run.Copy)
		}
		for _, route := range run.Copy.Routes {
			if route.Bytes != each || route.CheckedBytes != each || route.Link != nil || route.LimitGigabytesPerSecond != nil {
				t.Errorf("%+v: %+v", config, route)
			}
		}
	}
}

func TestDefaultsAreCutToTheMemory(t *testing.T) {
	t.Parallel()
	outcome := newMachine(t).copy(t, 0, "MOCK_MEMORY=60000000", "-n 1")
	programs.WantText(t, outcome.Stderr, "cut from 64M to 2M", "a quarter of the free memory")
	wantPoints(t, outcome.Result(t, "result.json"), "h2d pinned dma 2097152 ok", "d2h pinned dma 2097152 ok", "both pinned dma 1048576 ok")
	matchJournal(t, outcome)
}

func TestPeerMatrix(t *testing.T) {
	t.Parallel()
	outcome := newMachine(t).copy(t, 0, "MOCK_DEVICES=3 MOCK_ISOLATED=2", "--gpu-to-gpu --size 1K -n 2")
	programs.WantText(t, outcome.Stderr, "no peer access", "0to2 1to2 2to0 2to1")
	result := outcome.Result(t, "result.json")
	wantPoints(t, result, "peer0to1 device dma 1024 ok", "peer1to0 device dma 1024 ok", "peer0to1 device kernel 1024 ok", "peer1to0 device kernel 1024 ok")
	matchJournal(t, outcome)

	run := result.Runs[0]
	if route := run.Copy.Routes[0]; *route.From != 0 || *route.To != 1 || *route.Link != "nvlink" || *route.LimitGigabytesPerSecond != 50 {
		t.Errorf("route %+v", route)
	}
	// The mock's NVLink counters gain 10 and 20 KiB at each reading.
	i := slices.IndexFunc(run.Copy.Traffic, func(traffic results.Traffic) bool { return traffic.Device == 1 && traffic.Link == "nvlink" })
	if traffic := run.Copy.Traffic[i]; *traffic.TransmittedBytes == 0 || *traffic.TransmittedBytes%(10<<10) != 0 ||
		*traffic.ReceivedBytes != 2**traffic.TransmittedBytes {
		t.Errorf("traffic %+v", traffic)
	}
}

func TestPeerIsRefusedWithoutPeers(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	programs.WantText(t, onCPU(t, 3, "--gpu-to-gpu").Stderr, "need two GPUs")
	programs.WantText(t, m.copy(t, 3, "MOCK_DEVICES=2", "--direction peer --devices 1").Stderr, "only device 1")
	programs.WantText(t, m.copy(t, 3, "MOCK_DEVICES=2 MOCK_ISOLATED=0", "--direction peer").Stderr, "need peer access")
	wantPoints(t, m.copy(t, 3, "", "--direction peer,d2d --size 1K -n 1").Result(t, "result.json"),
		"peer device dma 1024 failed", "d2d device dma 1024 ok")
}

func TestSlowLinkAndMissingCounters(t *testing.T) {
	t.Parallel()
	outcome := newMachine(t, "-DWIDTH=4", "-DOLD").copy(t, 0, "MOCK_DEVICES=2", "--direction both --size 64 -n 2")
	programs.WantText(t, outcome.Stderr, "device 1's PCIe link ran at gen 4 x4, below its highest of gen 4 x16")
	detail := outcome.Result(t, "result.json").Runs[0].Copy
	if len(detail.Routes) != 4 || len(detail.Traffic) != 4 || int(*detail.Routes[3].LimitGigabytesPerSecond) != 31 {
		t.Fatalf("%+v", detail)
	}
	for _, traffic := range detail.Traffic {
		if traffic.TransmittedBytes != nil || traffic.ReceivedGigabytesPerSecond != nil || traffic.Unavailable == nil {
			t.Errorf("%+v", traffic)
		}
	}
	matchJournal(t, outcome)
}

func TestRecordsHoldEveryTimedCopy(t *testing.T) {
	t.Parallel()
	for args, timing := range map[string]string{"--size 64 -n 1500": "call", "--size 4M -n 11": "device", "--size 64 --duration 20ms": "call"} {
		result := onCPU(t, 0, "--direction both --streams 2 --records copies.bin "+args).Result(t, "result.json")
		run := result.Runs[0]
		var (
			bytes      uint64
			next, ends = map[int]uint64{}, map[int]int64{}
		)
		for batch, err := range result.Batches() {
			if err != nil {
				t.Fatal(err)
			}
			for _, c := range batch.Copies {
				if c.Sequence != next[c.Stream] || c.Direction != run.Copy.Routes[batch.Worker].Direction || c.DurationNs < 0 ||
					c.StartUnixNs < max(*run.StartUnixNs, ends[c.Stream]) || c.StartUnixNs+c.DurationNs > *run.Workers[batch.Worker].EndUnixNs {
					t.Fatalf("%s: %+v is out of order or outside the run", args, c)
				}
				bytes, next[c.Stream], ends[c.Stream] = bytes+c.Bytes, c.Sequence+1, c.StartUnixNs+c.DurationNs
			}
		}
		if bytes != run.Totals.Bytes || len(next) != 4 || run.Copy.Timing != timing {
			t.Errorf("%s: records of %d bytes on %d streams, timed by %s, for a run of %d", args, bytes, len(next), run.Copy.Timing, run.Totals.Bytes)
		}
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"--size 0": "--size", "--size=-1": "--size", "--size 1000T": "--size", "--size 4M..1M": "--size",
		"--streams 0": "--streams", "--streams 5000": "--streams", "--streams 4000 --direction both": "--streams",
		"-n 0": "--iterations", "-n 5 --duration 1s": "--duration", "--direction up": "--direction", "--engine fast": "--engine",
		"--memory device": "--memory", "--engine kernel --memory pageable": "pageable", "--devices 7": "--devices",
		"--check-all --duration 1s": "--check-all", "--check-all -n 1e15": "--check-all", "--size 1..200 --streams 1..200": "limit of 10000 points",
	} {
		programs.WantText(t, onCPU(t, 2, args).Stderr, want)
	}
}
