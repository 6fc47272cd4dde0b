package gpu_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/test/programs"
)

func TestSpinTimeIsTrue(t *testing.T) {
	result, outcome := onGPU(t, "run --spin 20us -n 2000")
	kernel := result.Runs[0].Totals.Timings.Kernel
	t.Logf("mean %.0f ns\n%s%s", kernel.MeanNs, outcome.Stdout, outcome.Stderr)
	if math.Abs(kernel.MeanNs/20000-1) > 0.05 {
		t.Errorf("a spin of 20 us measured %.0f ns", kernel.MeanNs)
	}
}

func TestEveryModeCountsExactly(t *testing.T) {
	modes := "sweep --spin 0 -n 2503 --warmup 77 --launch stream,graph --graph-size 64 --sync-every 0,1,100 --wait event,stream,poll --streams 3 --partitions 0,2"
	if needGPU(t) == "cuda" {
		modes += " --overlap off,on --early-release off,on"
	}
	result, _ := onGPU(t, modes)
	for i := range result.Runs {
		if got := result.Runs[i].Totals.Executed; got != 2*2503 {
			t.Errorf("%+v executed %d", result.Runs[i].Config, got)
		}
	}
}

type census struct{ Kernels, Marks, Ranges, Copies int }

func TestNsysSeesExactlyWhatRan(t *testing.T) {
	needCUDA(t, "nsys")
	for program, args := range map[string]string{"gpuspin": "run -n 20000 -t 2 --backend cuda", "reproducible-dispatch-count": "20000 2"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			argv := append([]string{needTool(t, "nsys")}, strings.Fields("profile -t cuda,nvtx -s none --cpuctxsw=none --export=sqlite -o trace")...)
			argv = append(append(argv, programs.Path(t, program)), strings.Fields(args)...)
			database := filepath.Join(programs.Run(t, 0, programs.Command(t, nil, argv...)).Dir, "trace.sqlite")
			var got census
			kinds := map[profile.Kind]*int{profile.Kernel: &got.Kernels, profile.Mark: &got.Marks, profile.Range: &got.Ranges, profile.Copy: &got.Copies, profile.Call: new(int)}
			if _, err := profile.Read(t.Context(), []string{database}, func(r *profile.Record) error { *kinds[r.Kind]++; return nil }); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(census{Kernels: 40000, Marks: 40000, Ranges: 2}, got); diff != "" {
				t.Error(diff)
			}
			// nsys makes no table for what it saw none of.
			if data, err := os.ReadFile(database); err != nil || strings.Contains(string(data), "CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET") ||
				!strings.Contains(string(data), "CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL") {
				t.Errorf("want a table of kernels and none of memsets (%v)", err)
			}
		})
	}
}

func TestLedgerSurvivesKernelReplay(t *testing.T) {
	needCUDA(t, "ncu")
	t.Parallel()
	outcome := programs.Run(t, 0, programs.Command(t, nil, needTool(t, "ncu"), "--clock-control", "none", "--section", "SpeedOfLight",
		programs.Path(t, "gpuspin"), "-n", "5", "--backend", "cuda", "-o", "result.json"))
	if totals := outcome.Result(t, "result.json").Runs[0].Totals; totals.Executed != 10 || totals.Dispatched != 10 {
		t.Errorf("executed %d of %d", totals.Executed, totals.Dispatched)
	}
	_, passes, found := strings.Cut(outcome.Stdout, "100% - ")
	if !found || strings.HasPrefix(passes, "1 pass") {
		t.Fatalf("ncu did not replay the kernel:\n%.2000s", outcome.Stdout)
	}
	t.Logf("%.9s", passes)
}

func TestMemoryIsFlat(t *testing.T) {
	for _, lengths := range [][3]string{
		{"-t 8 --sync-every 1000", "125k", "1250k"},
		{"-t 1 --launch graph --streams 8 --sync-every 0", "1M", "100M"},
	} {
		if lengths[2] == "100M" && needGPU(t) == "cuda" {
			lengths[0] += " --overlap --grid 1 --partitions 2"
		}
		process.ForgetPeakMemory()
		_, short := onGPU(t, "run --spin 0 "+lengths[0]+" -n "+lengths[1])
		_, long := onGPU(t, "run --spin 0 "+lengths[0]+" -n "+lengths[2])
		checkFlat(t, strings.Join(lengths[:], ", "), short, long)
	}
}

func checkFlat(t testing.TB, what string, short, long programs.Outcome) {
	t.Logf("%s: peak %.1f MiB, then %.1f MiB", what, float64(short.PeakBytes)/(1<<20), float64(long.PeakBytes)/(1<<20))
	if long.PeakBytes-short.PeakBytes > max(short.PeakBytes/10, 8<<20) {
		t.Error("memory grew with the run's length")
	}
}

func TestThousandThreads(t *testing.T) {
	result, _ := onGPU(t, "run -t 1024 -n 100 --sync-every 50 --spin 0")
	if run := result.Runs[0]; len(run.Workers) != 1024 || run.Totals.Executed != 102400 {
		t.Errorf("%d workers executed %d", len(run.Workers), run.Totals.Executed)
	}
}

func TestLongKernelIsAStall(t *testing.T) {
	outcome := programs.Gpuspin(t, 4, nil, "--backend", needGPU(t), "--spin", "9s", "--stall-timeout", "3s", "-o", "result.json")
	if status := outcome.Result(t, "result.json").Status; status != "stalled" || !strings.Contains(outcome.Stderr, "dispatch 0") {
		t.Errorf("status %s: %s", status, outcome.Stderr)
	}
	t.Log(outcome.Stderr)
}

func TestSignalDoesNotWaitForTheBacklog(t *testing.T) {
	cmd := programs.Command(t, nil, programs.Path(t, "gpuspin"), "--backend", needGPU(t), "--spin", "1s", "--sync-every", "0", "-o", "result.json")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	time.Sleep(3 * time.Second)
	sent := time.Now()
	if err := cmd.Process.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait()
	t.Logf("gone %v after the signal", time.Since(sent))
	result := programs.Outcome{Dir: cmd.Dir}.Result(t, "result.json")
	if totals := result.Runs[0].Totals; cmd.ProcessState.ExitCode() != 130 || result.Status != "interrupted" || totals.Executed >= totals.Dispatched {
		t.Errorf("%v, status %s, executed %d of %d", cmd.ProcessState, result.Status, totals.Executed, totals.Dispatched)
	}
}
