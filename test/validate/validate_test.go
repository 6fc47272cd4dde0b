package validate_test

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gpuspin/gpuspin/internal/profiler/scenario"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/test/programs"
)

var onCPU = []string{"validate", "--backend", "cpu", "--dir", "kept", "-o", "report.json"}

func validateWith(t *testing.T, code int, env []string, args ...string) (programs.Outcome, *validate.Report) {
	t.Helper()
	outcome := programs.Gpuspin(t, code, env, slices.Concat(onCPU, args)...)
	report := new(validate.Report)
	if err := json.Unmarshal([]byte(programs.ReadFile(t, outcome.Dir, "report.json")), report); err != nil {
		t.Fatal(err)
	}
	if (report.Verdict == verify.Pass) != (code == 0) {
		t.Errorf("verdict %q with exit %d", report.Verdict, code)
	}
	return outcome, report
}

func unwrapped(table string) string { return strings.Join(strings.Fields(table), " ") }

func TestRightProfilerPasses(t *testing.T) {
	t.Parallel()
	// The variables are for validate. The processes that it starts must not act on them.
	env := []string{"GPUSPIN_ITERATIONS=40", "GPUSPIN_JUNIT=junit.xml", "GPUSPIN_TRACE_FILE=spans.json",
		"RANK=1", "WORLD_SIZE=2", "OMPI_COMM_WORLD_RANK=1", "OMPI_COMM_WORLD_SIZE=2"}
	outcome, report := validateWith(t, 0, env, "--command", fake(t, "none"), "-t", "3", "--repeat", "2", "--tag", "--require", "threads,durations")
	w := report.Workloads[0]
	if trace := w.Attempts[0].Trace; trace.Expected != 240 || trace.Found != 240 {
		t.Errorf("%d of %d kernels, want 240", trace.Found, trace.Expected)
	}
	if h := w.Overhead; h == nil || h.AddedPeakBytes == nil || h.Slowdown != h.Bare.DispatchesPerSecond/h.Profiled.DispatchesPerSecond {
		t.Errorf("overhead: %+v", h)
	}
	programs.WantText(t, outcome.Stdout, "command on cpu", "Overhead", "pass (1 of 1 attempts passed)")
	if left, _ := filepath.Glob(filepath.Join(outcome.Dir, "*", "*")); len(left) > 0 || report.Dir != nil {
		t.Errorf("a pass left %v", left)
	}
	if _, err := os.Stat(filepath.Join(outcome.Dir, "spans.json")); err == nil {
		t.Error("the workload read a variable that was not meant for it")
	}
}

func TestFaultyProfilersFail(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, command string
		failure       validate.Failure
		text          string
	}{
		{"loss", fake(t, "lose"), validate.Wrong, "lost dispatches 10 to 14"},
		{"doubled record", fake(t, "double"), validate.Wrong, "duplicates"},
		{"no trace", fake(t, "silent"), validate.Wrong, "trace"},
		{"no {out}", "{cmd}", validate.Wrong, "has no {out}"},
		{"cut off", fake(t, "cut"), validate.Unreadable, "trace.csv"},
		{"crash", "{cmd}; kill -SEGV $$", validate.Crashed, "killed by SIGSEGV"},
		{"failure after a right trace", fake(t, "none") + "; echo cannot merge >&2; exit 7", validate.Crashed, "cannot merge"},
		{"workload never run", "echo {cmd} {out}", validate.Disturbed, "left no result"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			outcome, report := validateWith(t, 1, nil, "--command", c.command, "-n", "40", "-t", "1", "--tag", "--junit", "junit.xml")
			attempt := report.Workloads[0].Attempts[0]
			if attempt.Failure != c.failure {
				t.Errorf("failure %q, want %q: %s", attempt.Failure, c.failure, attempt.Detail)
			}
			programs.WantText(t, unwrapped(outcome.Stdout), c.text)
			programs.WantText(t, outcome.Stdout, *report.Dir, report.Workloads[0].Reproduce)
			programs.ReadFile(t, *attempt.Dir, "output.log")
			var suites struct {
				Failures int `xml:"failures,attr"`
			}
			if err := xml.Unmarshal([]byte(programs.ReadFile(t, outcome.Dir, "junit.xml")), &suites); err != nil || suites.Failures == 0 {
				t.Errorf("JUnit has %d failures: %v", suites.Failures, err)
			}
			if c.failure == validate.Wrong {
				programs.Gpuspin(t, 1, nil, "verify", filepath.Join(*attempt.Dir, "result.json"), filepath.Join(*attempt.Dir, "trace"))
			}
		})
	}
}

func TestAttemptsCountALossThatComesAndGoes(t *testing.T) {
	t.Parallel()
	outcome, report := validateWith(t, 1, nil, "--command", fake(t, "lose@attempt-2/"), "-n", "30", "--attempts", "4")
	programs.WantText(t, outcome.Stdout, "1 of 4 attempts failed")
	w := report.Workloads[0]
	for _, attempt := range w.Attempts {
		if failed := attempt.Number == 2; failed != (attempt.Verdict == verify.Fail) || failed != (attempt.Dir != nil) {
			t.Errorf("attempt %d: %s, kept in %v", attempt.Number, attempt.Verdict, attempt.Dir)
		}
	}
	path := "PATH=" + filepath.Dir(programs.Path(t, "gpuspin")) + ":" + os.Getenv("PATH")
	again := programs.Run(t, 1, programs.Command(t, []string{path, "TMPDIR=" + t.TempDir()}, "sh", "-c", w.Reproduce))
	programs.WantText(t, again.Stdout, "1 of 4 attempts failed")
}

// A hang with a child in its group, and one that has left both group and parent.
const hanging = `(setsid sleep 600 & echo $! >>pids); sleep 600 & echo $! $$ >>pids; trap '' TERM; : {cmd} {out}; `

func wantGone(t *testing.T, dir string) {
	t.Helper()
	pids := strings.Fields(programs.ReadFile(t, dir, "pids"))
	for _, text := range pids {
		if pid, _ := strconv.Atoi(text); syscall.Kill(pid, 0) == nil {
			t.Errorf("process %d of %v was left running", pid, pids)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

func TestHungProfilerIsEnded(t *testing.T) {
	t.Parallel()
	for flag, end := range map[string]string{"--stall-timeout": "wait", "--timeout": "while echo busy; do sleep 0.1; done"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			outcome, report := validateWith(t, 1, nil, "--command", hanging+end, "-n", "5", flag, "2s")
			if attempt := report.Workloads[0].Attempts[0]; attempt.Failure != validate.Hung || !strings.Contains(attempt.Detail, flag) {
				t.Errorf("%s: %s", attempt.Failure, attempt.Detail)
			}
			wantGone(t, outcome.Dir)
		})
	}
}

func TestProfilerThatStillWritesHasNotHung(t *testing.T) {
	t.Parallel()
	slow := fake(t, "none") + "; for i in $(seq 30); do echo writing; sleep 0.1; done"
	validateWith(t, 0, nil, "--command", slow, "-n", "5", "--stall-timeout", "2s")
}

func TestInterruptEndsTheProfiler(t *testing.T) {
	t.Parallel()
	// The profiler's parent is validate.
	outcome, report := validateWith(t, 130, nil, "--command", hanging+"kill -INT $PPID; wait", "-n", "5")
	if report.Error == nil || report.Dir != nil {
		t.Errorf("error %v, files in %v", report.Error, report.Dir)
	}
	wantGone(t, outcome.Dir)
}

func TestSuite(t *testing.T) {
	t.Parallel()
	outcome, report := validateWith(t, 0, nil, "--suite", "--command", fake(t, "none"), "-n", "32", "--require", "processes,threads,streams")
	var names []string
	for _, w := range report.Workloads {
		names = append(names, w.Name)
	}
	if !slices.Equal(names, scenario.Names()) {
		t.Errorf("ran %v", names)
	}
	programs.WantText(t, outcome.Stdout, append(names, "not checkable in any pass: ", "marks", "copies is not checkable")...)
}

func TestSuiteGoesOnAfterAFault(t *testing.T) {
	t.Parallel()
	for fault, failure := range map[string]validate.Failure{"crash": validate.Crashed, "hang": validate.Hung, "first-process": validate.Wrong} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			outcome, report := validateWith(t, 1, nil, "--scenario", "processes,single", "-n", "20", "--stall-timeout", "3s",
				"--command", fake(t, fault+"@=processes"))
			first, second := report.Workloads[0], report.Workloads[1]
			if first.Attempts[0].Failure != failure || second.Verdict != verify.Pass {
				t.Error(outcome.Stdout)
			}
			programs.WantText(t, first.Reproduce, "--scenario=processes", "--iterations=20")
		})
	}
}

func TestListsGiveARowForEachPoint(t *testing.T) {
	t.Parallel()
	_, report := validateWith(t, 1, nil, "--command", fake(t, "lose@--threads=3"), "-n", "20", "-t", "1,3")
	if a, b := report.Workloads[0], report.Workloads[1]; a.Name != "threads=1" || a.Failed != 0 || b.Name != "threads=3" || b.Failed != 1 {
		t.Errorf("%+v\n%+v", a, b)
	}
}

func TestFindLimit(t *testing.T) {
	t.Parallel()
	// Whether a run was slowed is a matter of timing, so no slowdown counts here.
	flags := []string{"--find-limit", "--rate", "100", "--duration", "100ms", "--max-slowdown", "99%", "--command"}
	outcome, report := validateWith(t, 0, nil, append(flags, fake(t, "lose-above-300"))...)
	if l := report.Limit; *l.Held > 300 || *l.Broke <= 300 || *l.Broke > 1.1**l.Held || *l.By != validate.Failed || *l.FailedAt != *l.Broke {
		t.Errorf("the limit is 300:\n%s", outcome.Stdout)
	}
	_, report = validateWith(t, 1, nil, append(flags, fake(t, "silent"))...)
	if report.Limit.Held != nil {
		t.Errorf("a profiler that writes nothing held at %v", *report.Limit.Held)
	}
}

func TestBadUse(t *testing.T) {
	t.Parallel()
	const command = "--command=x {out} {cmd}"
	for text, args := range map[string][]string{
		"--profiler or --command":  {},
		"not both":                 {"--profiler=nsys", command},
		"unknown profiler":         {"--profiler=perf"},
		"--profiler-path":          {"--profiler=nsys", "--profiler-path=/no/such/nsys"},
		"libcupti.so":              {"--profiler=cupti", "--backend=cuda", "--profiler-path=/no/such/libcupti.so"},
		"--buffer-size":            {"--profiler=cupti", "--backend=cuda", "--profiler-arg=--buffer-size=3"},
		"gpuspin sets --output":    {"--profiler=nsys", "--profiler-arg=-o", "--profiler-arg=x"},
		"--profiler-arg":           {command, "--profiler-arg=x"},
		"has no {cmd}":             {"--command=mytool {out}"},
		"not a line of shell":      {"--command=mytool '{out} {cmd}"},
		"could not be started":     {"--command=no-such-profiler {out} {cmd}", "-n", "5"},
		"traces CUDA":              {"--profiler=cupti"},
		"--attempts":               {command, "--attempts=0"},
		"unknown scenario":         {command, "--scenario=grahps"},
		"--require":                {command, "--require=cuont"},
		"--threads":                {command, "--threads=5000"},
		"--find-limit":             {command, "--find-limit", "--suite"},
		"--max-slowdown":           {command, "--find-limit", "--max-slowdown=100"},
		"no metric \"launch.p50\"": {command, "--expect=launch.p50<1us"},
		"the only figure":          {command, "--find-limit", "--expect=slowdown<2"},
		"--junit":                  {command, "--junit=/no/such/junit.xml"},
		"--dir":                    {command, "--dir=100%"},
	} {
		outcome := programs.Gpuspin(t, 2, nil, slices.Concat(onCPU, args)...)
		programs.WantText(t, outcome.Stderr, text)
		if _, err := os.Stat(filepath.Join(outcome.Dir, "report.json")); err == nil {
			t.Errorf("%v wrote a report", args)
		}
	}
}

func TestScenarioRunsAlone(t *testing.T) {
	t.Parallel()
	// 1000 is the flag's default, and still replaces the scenario's own count.
	outcome := programs.Gpuspin(t, 0, []string{"GPUSPIN_OUTPUT=r.json"},
		"run", "--backend", "cpu", "--scenario", "processes", "-n", "1000", "--records", "r.bin")
	result := outcome.Result(t, "r.json")
	pids := map[int]bool{result.Host.PID: true}
	for rank, run := range result.Runs {
		pids[run.Host.PID] = true
		if run.Rank != rank || run.Totals.Executed != 2000 {
			t.Errorf("run %d: rank %d executed %d", rank, run.Rank, run.Totals.Executed)
		}
	}
	kernels := 0
	for batch, err := range result.Batches() {
		if err != nil {
			t.Fatal(err)
		}
		kernels += len(batch.Kernels)
	}
	if len(pids) != 5 || kernels != 8000 {
		t.Errorf("%d processes left %d records, want 1+4 and 8000", len(pids), kernels)
	}
	other := programs.Gpuspin(t, 0, nil, "run", "--backend", "cpu", "--scenario", "durations", "-n", "10", "--grid", "9", "-o", "r.json")
	for _, run := range other.Result(t, "r.json").Runs {
		if c := run.Config.(results.DispatchConfig); c.Tag || c.Grid != 9 || c.Iterations != 10 || c.SpinSteps != 5 {
			t.Errorf("flags over a scenario gave %+v", c)
		}
	}
	stalled := programs.Gpuspin(t, 4, nil, "run", "--backend", "cpu", "--scenario", "processes", "-t", "1", "--spin", "2s", "--stall-timeout", "200ms", "-o", "r.json")
	if status := stalled.Result(t, "r.json").Status; status != "stalled" {
		t.Errorf("status %s", status)
	}
}

func TestBareFailureIsNotTheProfilers(t *testing.T) {
	t.Parallel()
	_, report := validateWith(t, 4, nil, "--command", fake(t, "none"), "-t", "1", "--spin", "2s", "--stall-timeout", "200ms")
	if w := report.Workloads[0]; w.BareFailure == nil || w.BareFailure.ExitCode != 4 || w.BareFailure.Message == "" || len(w.Attempts) > 0 {
		t.Errorf("%+v", w)
	}
}
