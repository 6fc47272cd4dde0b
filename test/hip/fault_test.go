//go:build integration

package hip_test

import (
	"bytes"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
)

func TestLostAndDoubledDispatches(t *testing.T) {
	t.Parallel()
	const drop, double = "MOCK_KFD_DROP=41", "MOCK_KFD_DOUBLE=77"
	for _, c := range []struct {
		name, env, flags string
		lost, doubled    uint64
	}{
		{"dropped", drop, "", 1, 0},
		{"doubled", double, "", 0, 1},
		{"both", drop + " " + double, "", 1, 1},
		{"both, with no sync", drop + " " + double, "--sync-every 0", 1, 1},
		{"both, polling", drop + " " + double, "--wait poll", 1, 1},
		{"both, in graphs", drop + " " + double, "--launch graph --graph-size 16 --sync-every 0", 1, 1},
		{"the last", "MOCK_KFD_DROP=100", "--wait poll", 1, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			outcome := machine{env: strings.Fields(c.env)}.gpuspin(t, 1, "run --backend hip -n 100 -t 1 -o result.json "+c.flags)
			result := outcome.Result(t, "result.json")
			want := results.Counts{Dispatched: 100, Executed: 100 - c.lost + c.doubled, Lost: c.lost, Doubled: c.doubled}
			if got := result.Runs[0].Totals.Counts; got != want || result.Status != results.Failed {
				t.Errorf("status %s and %+v, want %+v\n%s", result.Status, got, want, outcome.Stderr)
			}
		})
	}
}

// The runtime has threads of its own, which Go's handling of a crash does not expect.
func TestCrashInTheRuntimeExits3(t *testing.T) {
	t.Parallel()
	crash := programs.Library(t, "crash.so", "test/hip/crash/crash.c")
	for _, how := range []string{"stack", "thread"} {
		outcome := machine{preload: crash, env: []string{"CRASH=" + how, "GOTRACEBACK="}}.gpuspin(t, 3, "run --backend hip -t 1")
		programs.WantText(t, outcome.Stderr, "SIGSEGV", "gpuspin: crashed")
	}
}

func TestHeldDispatchIsAStall(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, r runtime) {
		// The timeout also covers set-up, in which the runtime compiles its own kernels.
		m := machine{runtime: r, env: []string{"MOCK_KFD_HOLD=41"}}
		outcome := m.gpuspin(t, 4, "run --backend hip -n 100 -t 1 --stall-timeout 8s -o result.json")
		result := outcome.Result(t, "result.json")
		if got := result.Runs[0].Totals.Counts; result.Status != results.Stalled || got.Dispatched != 41 || got.Executed != 40 || got.Lost != 0 {
			t.Errorf("status %s and %+v", result.Status, got)
		}
		programs.WantText(t, outcome.Stderr, "worker 0", "hipEventSynchronize")
	})
}

func TestInterruptDoesNotWaitOutTheBacklog(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, r runtime) {
		// Hours of work, and more packets than a hardware queue holds.
		cmd := machine{runtime: r}.command(t, "gpuspin", strings.Fields("run --backend hip -n 50k --spin 1000000000 --sync-every 0 -o result.json")...)
		var stderr bytes.Buffer
		cmd.Stderr = &stderr
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
			if journals := journalsIn(t, cmd.Dir); len(journals) > 0 && len(journals[0].dispatches) > 2 {
				break
			} else if time.Now().After(deadline) {
				t.Fatal("no kernel ended")
			}
		}
		begin := time.Now()
		if err := cmd.Process.Signal(syscall.SIGINT); err != nil {
			t.Fatal(err)
		}
		_ = cmd.Wait() // the code is checked below
		took := time.Since(begin)
		t.Logf("gone %v after the signal", took)
		// The limit leaves room for a busy machine.
		if code := cmd.ProcessState.ExitCode(); code != 130 || took > 10*time.Second {
			t.Fatalf("exit %d after %v\n%s", code, took, &stderr)
		}
		result, err := results.Read(cmd.Dir + "/result.json")
		if err != nil {
			t.Fatal(err)
		}
		if got := result.Runs[0].Totals.Counts; result.Status != results.Interrupted || got.Executed == 0 || got.Dispatched < 100*got.Executed || got.Lost != 0 {
			t.Errorf("status %s and %+v", result.Status, got)
		}
	})
}
