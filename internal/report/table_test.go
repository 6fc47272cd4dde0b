package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rivo/uniseg"

	"github.com/gpuspin/gpuspin/internal/files/resultset"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/sample"
)

func rendered(t testing.TB, format string, subjects ...Subject) string {
	t.Helper()
	var out strings.Builder
	if err := Render(&out, format, subjects...); err != nil {
		t.Fatalf("%s: %v", format, err)
	}
	return out.String()
}

func of(result *results.Result) Subject { return resultSubject{Result: result} }

func threadSweep() *results.Result {
	return sample.Result(sample.Dispatch(1, 100e3), sample.Dispatch(8, 400e3), sample.Dispatch(1, 110e3), sample.Dispatch(8, 440e3))
}

func wideSweep() *results.Result {
	fast := sample.Dispatch(8, 14.6e6)
	config := fast.Config.(results.DispatchConfig)
	config.Launch, config.GraphSize, config.Overlap, config.EarlyRelease, config.Partitions = "graph", 1024, true, true, 4
	config.Streams, config.Grid, config.SyncEvery, config.Wait, config.SpinCycles, config.SpinNs = 20, 1, 0, "stream", 0, 20_000
	fast.Config = config
	return sample.Result(sample.Dispatch(1, 100e3), fast)
}

func manyWorkers() *results.Result {
	run := sample.Dispatch(1024, 1e6)
	run.Workers[700].DispatchesPerSecond = new(1.0)
	run.Workers[333].Executed--
	run.Totals.Dispatched, run.Totals.Executed = 1e12, 1e12-1
	return sample.Result(run)
}

func mergedJob(size int, ranks ...int) *results.Result {
	var files []resultset.File
	for _, rank := range ranks {
		files = append(files, resultset.File{Result: sample.Rank(rank, size, 100e3-20e3*float64(rank%3))})
	}
	merged, _ := resultset.MergeRanks(files)
	return merged[0].Result
}

func peers() *results.Result {
	return sample.Result(sample.Copy("peer", results.Pair{To: 1}, 1<<20, 32), sample.Copy("peer", results.Pair{From: 1}, 1<<20, 16))
}

func TestTables(t *testing.T) {
	cpu := sample.Repeats(1e5)
	cpu.Backend = new("cpu")
	unmeasured := sample.Repeats(1e5)
	unmeasured.Status, unmeasured.Runs[0].Status, unmeasured.Runs[0].Error = results.Stalled, results.Stalled, new("worker 1 stalled")
	unmeasured.Runs[0].Totals.Figures = results.Figures{}
	unchecked := sample.Result(sample.Copy("h2d", results.Pair{}, 64<<20, 48))
	unchecked.Runs[0].Totals.Wrong = nil
	oddRank := mergedJob(3, 0, 1, 2)
	oddRank.Runs[2].Config = sample.Dispatch(1, 1).Config
	for name, c := range map[string]struct {
		result *results.Result
		want   []string
	}{
		"one run": {sample.Repeats(56e3), []string{
			"ok: dispatch on cuda (Sample GPU)", "rate 56.0k dispatches/s", "executed 2,000 of 2,000 dispatched", "limited by sync",
			"1 cuda:0 1,000 1,000 28.0k/s 35.7 ms 400 us 90.0 us", "total 2,000 2,000 56.0k/s",
			"launch 2,000 1.50 us 3.30 us 750 ns 3.00 us 4.50 us 6.00 us 12.0 us 90.0 us", "No samples of gap.",
		}},
		"repeats":       {sample.Repeats(90e3, 110e3, 100e3), []string{"100k dispatches/s (median of 3 repeats, 90.0k/s to 110k/s, spread 10.0%)", "Workers (repeat 2)"}},
		"the CPU":       {cpu, []string{"on cpu (the CPU device: these are not GPU figures)"}},
		"a stall":       {unmeasured, []string{"stalled: dispatch", "! worker 1 stalled", "rate unknown", "total 0 0 unknown unknown"}},
		"no device":     {&results.Result{Status: results.Failed, Command: "run", Error: new("no GPU")}, []string{"failed: run with no device ! no GPU"}},
		"a sweep":       {threadSweep(), []string{"best rate 420k dispatches/s", "at threads=8", "threads rate spread", "1 105k/s 6.7% sync"}},
		"a wide sweep":  {wideSweep(), []string{"spin=20us", "early_release=true", "14.6M/s"}},
		"1,024 workers": {manyWorkers(), []string{"Of 1,024 workers", "700 cuda:0 1,000 1,000 1.00/s", "333 cuda:0 1,000 999", "999,999,999,999"}},
		"a job": {mergedJob(4, 0, 1, 2), []string{
			"rank 3 of 4 is missing", "1 node1 cuda:0 Sample GPU", "The slowest is rank 2 on node2, at 75.0%", "did not start together",
		}},
		"a rank with other flags": {oddRank, []string{"The slowest is rank 2 on node2, at 75.0%"}},
		"a rank alone":            {sample.Rank(1, 2, 1e5), []string{"rank 1 of 2 alone"}},
		"a copy":                  {unchecked, []string{"48.0 GB/s pcie 75.0% unchecked", "data check not checked", "nvlink: unavailable (not supported)"}},
		"peers":                   {peers(), []string{"from to 0 to 1 0 - 32.0 1 16.0 -"}},
		"a collective": {sample.Result(sample.Collective(0, 2, 1<<20, 10), sample.Collective(1, 2, 1<<20, 10)), []string{
			"rate 10.0 GB/s", "105 us 10.0 15.0 105 us 10.0 15.0 0", "2 ranks, with Sample CCL",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			text := rendered(t, "table", of(c.result))
			t.Log("\n" + text)
			checkFits(t, text)
			if lines := strings.Count(text, "\n"); lines > 50 {
				t.Errorf("%d lines", lines)
			}
			for _, want := range c.want {
				if !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
					t.Errorf("no %q", want)
				}
			}
		})
	}
}

func TestTablesOfVerdicts(t *testing.T) {
	for want, subject := range map[string]Subject{
		"102/s 2.4% 82.5/s 3.0% -19.5% 0.002 6+6 REGRESSED": regression(),
		"! count: 9 of 10 ! lost 4 kernels found":           verdictSubject{Verdict: lostKernel()},
		"burst FAIL 0/1 10 9 count idle FAIL 0/1 - - hung":  failedValidation(),
	} {
		text := rendered(t, "table", subject)
		checkFits(t, text)
		if !strings.HasPrefix(text, "fail: ") || !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}

func checkFits(t *testing.T, text string) {
	t.Helper()
	for line := range strings.Lines(text) {
		if uniseg.StringWidth(line) > textWidth {
			t.Errorf("too wide: %q", line)
		}
	}
}

func TestLongNamesWrapAndAreNotCut(t *testing.T) {
	result := mergedJob(2, 0, 1)
	result.Runs[1].Host.Name = strings.Repeat("界", 150)
	text := rendered(t, "table", of(result))
	checkFits(t, text)
	// The name stands in the table, and in the note on the slowest rank.
	if n := strings.Count(text, "界"); n != 300 {
		t.Errorf("%d of 300 letters in\n%s", n, text)
	}
}

func TestAFailureAmongSeveralFilesIsAtTheTop(t *testing.T) {
	var subjects []Subject
	for i, result := range []*results.Result{sample.Repeats(1e5), mergedJob(2, 0)} {
		subjects = append(subjects, resultSubject{Result: result, source: source{fmt.Sprint(i, ".json")}})
	}
	if text := rendered(t, "table", subjects...); !strings.HasPrefix(text, "not ok: 1 of 2") || !strings.Contains(text, "== 1.json\nfailed") {
		t.Error(text)
	}
}
