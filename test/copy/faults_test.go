package copy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
)

// With one stream, no warm-up and three rounds, the mock's copies are a fill if
// a device is the source, the timed three, and a check if one is the target.
func TestWrongDataIsCaught(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	for direction, firstTimed := range map[string]int{"h2d": 1, "d2h": 2, "d2d": 2, "peer": 2} {
		for round := range 3 {
			engine := []string{"dma", "kernel"}[round%2]
			devices := 1 + strings.Count(direction, "peer")
			outcome := m.copy(t, 1, fmt.Sprintf("MOCK_DEVICES=%d MOCK_FLIP=%d", devices, firstTimed+round),
				"--size 1001 --streams 1 --warmup 0 -n 3 --engine "+engine+" --direction "+direction)
			programs.WantText(t, outcome.Stderr, fmt.Sprintf("1 of 3,003 bytes are wrong: byte 1000 of copy %d on stream 0", round))
			if run := outcome.Result(t, "result.json").Runs[0]; *run.Totals.Wrong != 1 || run.Status != "failed" {
				t.Errorf("%s, round %d: %s, %+v", direction, round, run.Status, run.Totals.Transfer)
			}
		}
	}
}

func TestCheckAllSeesACopyThatWouldBeOverwritten(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	const args = "--direction h2d --size 12M --streams 1 --warmup 0 -n 3"
	if route := m.copy(t, 0, "MOCK_FLIP=1", args).Result(t, "result.json").Runs[0].Copy.Routes[0]; route.CheckedBytes != route.Bytes/3 {
		t.Errorf("checked %d of %d bytes", route.CheckedBytes, route.Bytes)
	}
	programs.WantText(t, m.copy(t, 1, "MOCK_FLIP=1", args+" --check-all").Stderr, "1 of 37,748,736 bytes are wrong", "of copy 0")
}

// 100 copies of 1M do not all fit side by side.
func TestALongRunKeepsItsLastCopies(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	const args = "--direction h2d --size 1M --streams 1 --warmup 0 "
	for _, round := range []int{96, 99} {
		programs.WantText(t, m.copy(t, 1, fmt.Sprint("MOCK_FLIP=", round+1), args+"-n 100").Stderr, fmt.Sprintf("1 of 4,194,304 bytes are wrong: byte 1048575 of copy %d", round))
	}
	programs.WantText(t, m.copy(t, 1, "MOCK_FLIP=1", args+"--duration 50ms").Stderr, "byte 1048575 of copy 0")
}

func TestStaleBuffersAreCaught(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	for name, test := range map[string]struct{ drop, args string }{
		"the round before": {"3", "--size 9M --warmup 0 -n 3"},
		"the warm-up":      {"2", "--size 4K -n 1"},
		"the last repeat":  {"3", "--size 4K --warmup 0 -n 1 --repeat 2"},
		"no check":         {"4", "--size 4K --warmup 0 -n 1 --repeat 2"},
	} {
		t.Run(name, func(t *testing.T) {
			programs.WantText(t, m.copy(t, 1, "MOCK_DROP="+test.drop, "--direction h2d --streams 1 "+test.args).Stderr, "bytes are wrong")
		})
	}
}

func TestEarlierSizesAreKept(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	const sizes = "--direction h2d --streams 1 --warmup 0 --size 1K,2K "
	for name, test := range map[string]struct {
		code                   int
		settings, args, status string
		message                []string
	}{
		"past the memory":   {3, "MOCK_MEMORY=1500", "-n 1", "failed", []string{"--size 2K", "on device 0, which has 1,500 free"}},
		"failed allocation": {3, "MOCK_FAIL=cuMemAlloc_v2:2", "-n 1", "failed", []string{"cannot allocate 2048 bytes", "cuMemAlloc_v2", "lower --size"}},
		"stall":             {4, "MOCK_HANG=cuMemcpyHtoDAsync_v2:2", "-n 1 --stall-timeout 2s", "stalled", []string{"2K from the host to device 0", "cuMemcpyHtoDAsync"}},
		// The copy that sends the signal then hangs, so the run cannot finish first.
		"interrupt": {130, "MOCK_INTERRUPT=cuMemcpyHtoDAsync_v2:2 MOCK_HANG=cuMemcpyHtoDAsync_v2:2", "-n 1", "interrupted", []string{"SIGINT"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			outcome := m.copy(t, test.code, test.settings, sizes+test.args)
			programs.WantText(t, outcome.Stderr, test.message...)
			result := outcome.Result(t, "result.json")
			wantPoints(t, result, "h2d pinned dma 1024 ok", "h2d pinned dma 2048 "+test.status)
			if wrong := result.Runs[1].Totals.Wrong; wrong != nil {
				t.Errorf("a run that was not checked has %d wrong bytes", *wrong)
			}
		})
	}
	outcome := onCPU(t, 3, "--direction d2h --size 1K,100T,2K -n 1")
	programs.WantText(t, outcome.Stderr, "--size 100T")
	wantPoints(t, outcome.Result(t, "result.json"), "d2h pinned dma 1024 ok", "d2h pinned dma 109951162777600 failed", "d2h pinned dma 2048 ok")
}

func TestInterruptEndsALongRun(t *testing.T) {
	t.Parallel()
	outcome := newMachine(t).copy(t, 130, "MOCK_INTERRUPT=cuMemcpyHtoDAsync_v2:100", "--direction h2d --size 1K --duration 1h")
	if run := outcome.Result(t, "result.json").Runs[0]; run.Status != "interrupted" || run.Totals.Wrong != nil {
		t.Errorf("%s, %+v", run.Status, run.Totals.Transfer)
	}
}

// Package faults fails every call. Here the result must also list just the copies that were made.
func TestAFailedRunListsItsCopies(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "-DBROKEN")
	for _, failure := range []string{
		"cuMemAlloc_v2:2", "cuMemcpyHtoDAsync_v2:1", "cuStreamSynchronize:1", "cuMemcpyDtoDAsync_v2:1", "cuMemcpyDtoDAsync_v2:2",
		"cuLaunchKernel:2", "cuEventRecord:2", "cuEventSynchronize:2", "cuMemcpyDtoHAsync_v2:1", "cuStreamSynchronize:3",
	} {
		matchJournal(t, m.copy(t, 3, "MOCK_DEVICES=2 MOCK_FAIL="+failure, "--gpu-to-gpu --size 1K --streams 1 -n 1"))
	}
}
