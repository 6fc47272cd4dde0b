package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
	"github.com/gpuspin/gpuspin/test/sample"
)

func writeFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// inFolder returns a function that runs a line in dir, where ” is an empty argument.
func inFolder(t *testing.T, dir string) func(code int, line string, wants ...string) programs.Outcome {
	return func(code int, line string, wants ...string) programs.Outcome {
		t.Helper()
		args := strings.Fields(line)
		if i := slices.Index(args, "''"); i >= 0 {
			args[i] = ""
		}
		cmd := programs.Command(t, nil, append([]string{programs.Path(t, "gpuspin")}, args...)...)
		cmd.Dir = dir
		out := programs.Run(t, code, cmd)
		programs.WantText(t, regexp.MustCompile(`\s+`).ReplaceAllString(out.Stdout+out.Stderr, " "), wants...)
		return out
	}
}

// gpus are 8 rates with 2% noise.
func gpus(random *rand.Rand, rate float64) []float64 {
	rates := make([]float64, 8)
	for i := range rates {
		rates[i] = rate * (1 + 0.02*random.NormFloat64())
	}
	return rates
}

func TestAFleet(t *testing.T) {
	t.Parallel()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	for host := range 64 {
		name := fmt.Sprintf("rack%d/%d.json", host/16, host)
		sample.Save(t, dir, "base/"+name, sample.Host(host, 0, gpus(random, 1e5)...))
		sample.Save(t, dir, "new/"+name, sample.Host(host, 1, gpus(random, map[bool]float64{true: 7e4, false: 1e5}[host == 41])...))
	}
	gpuspin := inFolder(t, dir)
	gpuspin(0, "report base --expect rate>=90%", "ok: 64 results from 64 hosts", "64 of 64 are ok")
	gpuspin(0, "report new", "outliers: 64 results", "node41 slow", "all 8 GPUs are slow")
	gpuspin(1, "report new --expect rate>=90%", "not ok", "node41 (new/rack2/41.json): expected rate>=90%")
	gpuspin(1, "report new --expect rate>=90% --format junit", `tests="64" failures="1"`, `name="node41" classname="gpuspin.fleet"> <failure`)
	gpuspin(1, "compare base new -o c.json", "node41: rate regressed", "1 of 64 regressed")
	gpuspin(0, "report c.json --format junit", `name="host node41" classname="gpuspin.compare.cuda"> <failure`)
	gpuspin(1, "compare base new/rack0", "node63 is missing from NEW")
	writeFiles(t, dir, map[string]string{"new/rack0/3.json": `{"version": 1, "status": "ok", "runs": [`})
	gpuspin(2, "report new", "not ok: 63 results", "new/rack0/3.json unreadable", "node41 slow")
	gpuspin(2, "report new --format csv", "unreadable", "node41")
	gpuspin(1, "compare base new", "node03 is missing", "3.json: the result is cut off", "node41: rate regressed")
	if out := gpuspin(1, "report new --expect rate>=1e9,devices==9,rate>=200%", "node63 failed"); strings.Count(out.Stdout, "\n") > 120 {
		t.Errorf("over 120 lines:\n%s", out.Stdout)
	}
}

func TestATrend(t *testing.T) {
	t.Parallel()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	for night := range 60 {
		result := sample.Host(0, night, 1e5*(1-0.12*float64(night/40))*(1+0.01*random.NormFloat64()))
		result.Labels = map[string]string{"image": fmt.Sprint("v", night/40)}
		if night == 7 {
			result.Status, result.Runs = results.Stalled, nil
		}
		sample.Save(t, dir, fmt.Sprint(random.Int(), ".json"), result)
	}
	gpuspin := inFolder(t, dir)
	gpuspin(0, "report .", "slower: 60 results from node00", "last step -12.", "2023-12-24", "label image v0 -> v1", "1 result did not end ok")
	gpuspin(0, "report . --format html", "Rate by date", "<svg")
	gpuspin(0, "report . --expect rate>=80%")
	gpuspin(1, "report . --expect rate>=95% --format junit", `failures="1"`)
	lines := strings.Split(gpuspin(0, "report . --format csv", ",host,", ",time,driver,runtime,gpuspin,label_image").Stdout, "\n")
	programs.WantText(t, lines[60], "node00", "2024-01-12T22:13:20.000Z,1.0,13.0,sample,v1")
}

func TestNoFalseGreen(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	interrupted, lost := sample.Rank(1, 2, 100), sample.Repeats(100)
	interrupted.Status, lost.Runs[0].Totals.Executed, lost.Runs[0].Totals.Lost = results.Interrupted, 1997, 3
	sample.Save(t, dir, "job/rank0.json", sample.Rank(0, 2, 100))
	sample.Save(t, dir, "job/rank1.json", interrupted)
	sample.Save(t, dir, "lost.json", lost)
	sample.Save(t, dir, "base.json", sample.Repeats(60, 80, 100, 120, 140))
	sample.Save(t, dir, "slow.json", sample.Repeats(45, 61, 75, 90, 105))
	writeFiles(t, dir, map[string]string{"two-gates.yaml": "expect: rate>=1e12\nrun:\n  expect: wall<100s\n"})
	gpuspin := inFolder(t, dir)
	gpuspin(1, "report job --expect rate>=1", "status interrupted", "FAIL")
	gpuspin(2, "report lost.json --expect rate>=1", "its status is ok, but", "3 lost")
	gpuspin(0, "run --backend cpu -n 5 --config two-gates.yaml", "warning: two-gates.yaml: expect under run replaces expect on line 1")
	gpuspin(0, "run --backend cpu -n 5 --config two-gates.yaml --expect rate>0", "--expect or its variable replaces expect on line 3")
	gpuspin(0, "run --backend cpu -n 5 --expect ''", "warning: --expect is empty")
	gpuspin(0, "report base.json --expect ''", "warning: --expect is empty")
	gpuspin(0, "compare base.json slow.json --format junit", `failures="0"`, `<skipped message="undecided"`, "more runs on each side")
	gpuspin(1, "compare base.json slow.json --strict -o c.json", "undecided: ")
	gpuspin(0, "report c.json --format junit", `failures="1"`)
	gpuspin(0, "compare base.json base.json --threshold 60% -o c.json", "pass: ")
	gpuspin(2, "compare base.json absent.json -o c.json")
	gpuspin(0, "report c.json --format markdown", "❌ undecided", "absent.json")
}

func TestLabels(t *testing.T) {
	t.Parallel()
	gpuspin := inFolder(t, t.TempDir())
	got := gpuspin(0, `run --backend cpu -n 5 -o r.json --label commit=1a2b,rack=b7 --label flags=a=1\,b`).Result(t, "r.json").Labels
	if fmt.Sprint(got) != "map[commit:1a2b flags:a=1,b rack:b7]" {
		t.Error(got)
	}
	gpuspin(2, "run --backend cpu --label nightly", "write KEY=VALUE")
	gpuspin(2, "copy --backend cpu --label =1", "a key starts with a letter")
	gpuspin(2, "sweep --backend cpu --label a=1 --label a=2", `--label a is both "1" and "2"`)
}

// BenchmarkReportOn10000Results is of 64 hosts with 8 GPUs each, over 157 nights.
func BenchmarkReportOn10000Results(b *testing.B) {
	dir, random := b.TempDir(), rand.New(rand.NewPCG(1, 2))
	for i := range 10_000 {
		sample.Save(b, dir, fmt.Sprintf("%d/%d.json", i/64, i%64), sample.Host(i%64, i/64, gpus(random, 1e5)...))
	}
	program := programs.Path(b, "gpuspin")
	for b.Loop() {
		process.ForgetPeakMemory()
		cmd := programs.Command(b, nil, program, "report", dir, "--expect", "rate>=90%", "-o", "page.html")
		programs.Run(b, 0, cmd)
		b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB")
		b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), "cpu-s")
	}
}
