// Package cli_test runs the built programs on the CPU device, as a user would.
package cli_test

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/report/inventory"
	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
)

var onCPU = []string{"GPUSPIN_BACKEND=cpu"}

func gpuspin(t *testing.T, code int, line string) programs.Outcome {
	t.Helper()
	return programs.Gpuspin(t, code, onCPU, strings.Fields(line)...)
}

func needNoGPU(t *testing.T) {
	t.Helper()
	for _, node := range []string{"/dev/kfd", "/dev/nvidiactl"} {
		if _, err := os.Stat(node); err == nil {
			t.Skip("this machine has a GPU driver")
		}
	}
}

func dispatchConfig(run results.Run) results.DispatchConfig {
	return run.Config.(results.DispatchConfig)
}

func TestBareCommandRunsTheDefaults(t *testing.T) {
	outcome := programs.Gpuspin(t, 0, append(onCPU, "CI_JOB_TOKEN=secret", "HIP_VISIBLE_DEVICES=1"), "-o", "r.json")
	result := outcome.Result(t, "r.json")
	run := result.Runs[0]
	want := results.DefaultDispatch()
	want.Wait = "event"
	if run.Config != want || run.Totals.Executed != 2000 || *result.Backend != "cpu" || *run.Kernel != "gpuspin_spin" {
		t.Errorf("%+v", run)
	}
	if run.Workers[0].OSThreadID == run.Workers[1].OSThreadID || *run.Totals.SetupNs <= 0 || *run.Totals.FirstLaunchNs <= 0 {
		t.Errorf("%+v", run.Workers)
	}
	if environment := strings.Join(result.Host.Environment, " "); strings.Contains(environment, "secret") || !strings.Contains(environment, "HIP_VISIBLE_DEVICES=1") {
		t.Errorf("recorded %q", environment)
	}
	programs.WantText(t, outcome.Stdout, "cpu", "2,000 of 2,000", "p99.9")
	if long := regexp.MustCompile(`.{101}`).FindString(outcome.Stdout); long != "" || strings.Contains(outcome.Stderr, "\r") {
		t.Errorf("a line is too long, or progress went to a pipe: %q %q", long, outcome.Stderr)
	}
}

func TestOnlyAutoFallsBackToTheCPU(t *testing.T) {
	needNoGPU(t)
	outcome := programs.Gpuspin(t, 0, nil, "-n", "5", "-o", "r.json")
	programs.WantText(t, outcome.Stderr, "no GPU driver")
	programs.WantText(t, strings.Join(outcome.Result(t, "r.json").Warnings, "\n"), "no GPU driver")
	for _, backend := range []string{"gpu", "hip", "cuda"} {
		result := programs.Gpuspin(t, 3, nil, "--backend", backend, "-o", "r.json").Result(t, "r.json")
		if result.Status != results.Failed || result.Backend != nil || len(result.Runs) != 0 {
			t.Errorf("%s: %+v", backend, result)
		}
		programs.Gpuspin(t, 3, nil, "devices", "--backend", backend)
	}
}

func TestFlagsBeatTheEnvironment(t *testing.T) {
	env := slices.Concat(onCPU, []string{"GPUSPIN_ITERATIONS=1_0", "GPUSPIN_THREADS=7", "GPUSPIN_MARKERS=off", "GPUSPIN_SPIN=2us"})
	got := dispatchConfig(programs.Gpuspin(t, 0, env, "-t", "3", "-o", "r.json").Result(t, "r.json").Runs[0])
	if got.Iterations != 10 || got.Threads != 3 || got.Markers || got.SpinNs != 2000 {
		t.Errorf("%+v", got)
	}
}

func TestEmptyAndReplacedVariablesAreIgnored(t *testing.T) {
	env := append([]string{"GPUSPIN_DURATION=1h", "GPUSPIN_THREADS=7", "GPUSPIN_SPIN=", "GPUSPIN_FORMAT=", "GPUSPIN_STALL_TIMEOUT="}, onCPU...)
	got := dispatchConfig(programs.Gpuspin(t, 0, env, "-n", "4", "--threads-per-device", "3", "-o", "r.json").Result(t, "r.json").Runs[0])
	if got.Iterations != 4 || got.DurationNs != 0 || got.Threads != 3 || got.SpinCycles != 40000 {
		t.Errorf("%+v", got)
	}
	programs.WantText(t, programs.Gpuspin(t, 2, append(onCPU, "GPUSPIN_DURATION=1s", "GPUSPIN_ITERATIONS=1")).Stderr, "--iterations and --duration")
}

func TestBadFlagsAreRefusedByName(t *testing.T) {
	for line, want := range map[string]string{
		"--launch queue": "--launch queue needs an AMD GPU", "-n -5": `--iterations: "-5" is negative`, "--spin -1": "negative", "peak --launch stream --graph-size 8": "--launch graph",
		"--iterations=-5": "negative", "-n 0": "--iterations", "-n 1e30": "--iterations", "-n 5x": "--iterations",
		"-n 1,2": "gpuspin sweep", "-n 5 --duration 1s": "--duration", "--duration 0": "--duration", "--duration 5": "--duration",
		"-t 0": "--threads", "-t 1025": "--threads", "--threads-per-device 1025": "--threads-per-device", "-t 1024 --streams 5": "--streams",
		"--spin 11s": "--spin", "--spin 1e11": "--spin", "--spin=-1us": "--spin", "--grid 0": "--grid", "--block 1025": "--block",
		"--wait soon": "--wait", "--launch rocket": "--launch", "--graph-size 8": "--launch graph", "--launch graph --graph-size 0": "--graph-size",
		"--overlap": "--overlap", "--partitions 2": "--partitions", "--early-release": "--overlap", "--markers=maybe": "--markers",
		"--rate=-1": "--rate", "--repeat 0": "--repeat", "--stall-timeout 0s": "--stall-timeout", "--tag --grid 4": "--tag",
		"--devices 1": "--devices", "--devices 0,0": "--devices", "--backend tpu": "--backend", "--format xml": "--format",
		"-o missing/r.json": "--output", "-o .": "--output", "--records missing/r": "--records", "--records r.json": "--records",
		"sweep -n 1..200 -t 1..200": "limit", "peak --grid 1,2": "--grid", "peak --budget 0s": "--budget", "--bogus": "--bogus",
	} {
		if !strings.Contains(line, "-o ") {
			line += " -o r.json"
		}
		outcome := gpuspin(t, 2, line)
		if left, _ := os.ReadDir(outcome.Dir); !strings.Contains(outcome.Stderr, want) || outcome.Stdout != "" || len(left) != 0 {
			t.Errorf("%s: want %q and no output, got %q %q %v", line, want, outcome.Stderr, outcome.Stdout, left)
		}
	}
}

func TestSweepRunsEachDistinctPoint(t *testing.T) {
	result := gpuspin(t, 0, "sweep -n 50 --spin 0 -t 1..2 --launch stream,graph --graph-size 8,16 --markers on,off --repeat 2 -o r.json").Result(t, "r.json")
	var cadences []uint64
	for _, run := range result.Runs {
		config := dispatchConfig(run)
		if cadences = append(cadences, config.SyncEvery); run.Totals.Executed != uint64(50*config.Threads) || (run.Totals.Marks > 0) != config.Markers {
			t.Errorf("%+v: %+v", config, run.Totals.Figures)
		}
	}
	if len(result.Runs) != 24 || len(result.Summaries) != 12 || !slices.Equal(slices.Compact(cadences), []uint64{1, 8, 16, 1, 8, 16}) {
		t.Errorf("%d runs with cadences %v", len(result.Runs), cadences)
	}
}

func TestPeakPrintsALineThatReproducesIt(t *testing.T) {
	outcome := gpuspin(t, 0, "peak --budget 500ms --streams 1,2 --grid 7 -o r.json")
	peak := outcome.Result(t, "r.json")
	programs.WantText(t, outcome.Stdout, "\n"+peak.Peak.Command+"\n")
	winner := dispatchConfig(peak.Runs[0])
	if len(peak.Runs) != 5 || winner.Grid != 7 || winner.SpinCycles != 0 || winner.Streams > 2 {
		t.Errorf("%d runs of %+v", len(peak.Runs), winner)
	}
	again := programs.Gpuspin(t, 0, nil, append(strings.Fields(peak.Peak.Command)[1:], "-o", "r.json")...).Result(t, "r.json")
	if again.Runs[0].Config != winner {
		t.Errorf("%s ran %+v, want %+v", peak.Peak.Command, again.Runs[0].Config, winner)
	}
}

// Even the smallest graph would queue seconds of work at this spin.
func TestPeakLeavesOutWhatItsBudgetCannotHold(t *testing.T) {
	result := gpuspin(t, 0, "peak --budget 1s --spin 20ms --repeat 1 -o r.json").Result(t, "r.json")
	if winner := dispatchConfig(result.Runs[0]); len(result.Runs) != 1 || winner.Launch != "stream" {
		t.Errorf("%d runs of %+v", len(result.Runs), winner)
	}
	programs.WantText(t, strings.Join(result.Warnings, "\n"), "a longer --budget")
}

func TestDevicesListsEveryBackendWithItsCure(t *testing.T) {
	needNoGPU(t)
	var found inventory.Inventory
	if err := json.Unmarshal([]byte(programs.Gpuspin(t, 0, nil, "devices", "--format", "json").Stdout), &found); err != nil {
		t.Fatal(err)
	}
	if len(found.Backends) != 3 || found.Backends[0].Error == nil || len(found.Backends[2].Devices) != 1 || *found.Backend != "cpu" {
		t.Errorf("%+v", found)
	}
	programs.WantText(t, programs.Gpuspin(t, 0, nil, "devices").Stdout, "hip: not available", "cuda: not available", "device 0: cpu")
}

func TestTheMostThreads(t *testing.T) {
	run := gpuspin(t, 0, "-t 1024 -n 3 --spin 0 -o r.json").Result(t, "r.json").Runs[0]
	threads := map[int]bool{}
	for _, w := range run.Workers {
		threads[w.OSThreadID] = true
	}
	if run.Totals.Executed != 3072 || len(threads) != 1024 {
		t.Errorf("%d threads executed %d", len(threads), run.Totals.Executed)
	}
}

func TestMemoryIsFlat(t *testing.T) {
	peak := func(n string) int64 {
		process.ForgetPeakMemory()
		return gpuspin(t, 0, "--spin 0 --launch graph --sync-every 0 --records /dev/null -n "+n).PeakBytes
	}
	if short, long := peak("500k"), peak("5M"); long-short > max(short/10, 8<<20) {
		t.Errorf("%d bytes at 1 million dispatches, and %d at 10 million", short, long)
	}
}
