package validate_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/profiler/verify"
	"github.com/gpuspin/gpuspin/test/mock"
	"github.com/gpuspin/gpuspin/test/programs"
)

func TestSIGTERMMustLeaveAWholeTrace(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		command string
		failure validate.Failure
		text    string
	}{
		"no trace":     {fake(t, "silent"), validate.Wrong, "trace"},
		"a short one":  {fake(t, "lose-last"), validate.Wrong, "count"},
		"signal taken": {": {cmd} {out}; kill -TERM $$", validate.Disturbed, "took the signal"},
		// The second --scenario stands for a run that the signal never reached.
		"signal kept": {": {out}; {cmd} --scenario=single", validate.Disturbed, "never got its SIGTERM"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, report := validateWith(t, 1, nil, "--scenario", "sigterm", "--command", c.command)
			if a := report.Workloads[0].Attempts[0]; a.Failure != c.failure || !strings.Contains(a.Detail, c.text) {
				t.Errorf("%s: %s", a.Failure, a.Detail)
			}
		})
	}
}

func TestSerialisedStreamsFail(t *testing.T) {
	t.Parallel()
	// Kernels that outlast the scheduler's slices overlap on the CPU device, however few its cores.
	flags := []string{"--scenario", "concurrent", "--spin", "60ms", "-n", "5", "--junit", "junit.xml", "--command"}
	outcome, report := validateWith(t, 1, nil, append(flags, fake(t, "serialise"))...)
	if a := report.Workloads[0].Attempts[0]; a.Failure != validate.Serialised || a.Concurrency.Profiled != 1 {
		t.Errorf("%s: %s", a.Failure, a.Detail)
	}
	programs.WantText(t, programs.ReadFile(t, outcome.Dir, "junit.xml"), `failures="1"`, "serialised")

	_, report = validateWith(t, 1, nil, append(flags, fake(t, "none"), "-t", "1")...)
	if verdict := report.Workloads[0].Verdict; verdict != verify.NotCheckable {
		t.Errorf("one stream shows nothing about serialising, and gave %q", verdict)
	}
}

func TestCopiesAreNotCheckableWithATracerOfKernels(t *testing.T) {
	t.Parallel()
	flags := []string{"--scenario", "copies,single", "-n", "3", "--command", fake(t, "none")}
	_, report := validateWith(t, 0, nil, flags...)
	if w := report.Workloads[0]; w.Verdict != verify.NotCheckable || w.Overhead == nil {
		t.Errorf("%+v", w)
	}
	_, report = validateWith(t, 1, nil, append(flags, "--require", "copies")...)
	if report.Workloads[0].Verdict != verify.Fail || report.Workloads[1].Verdict != verify.Pass {
		t.Errorf("with copies required: %s and %s", report.Workloads[0].Verdict, report.Workloads[1].Verdict)
	}
	programs.WantText(t, programs.Gpuspin(t, 2, nil, "run", "--scenario", "copies").Stderr, "gpuspin copy --direction")
}

func TestFailureShowsItsPhaseInOneLayout(t *testing.T) {
	t.Parallel()
	outcome, report := validateWith(t, 1, nil, "--scenario", "waits,single", "-n", "20", "--command", fake(t, "lose-last@=waits"))
	phases := report.Workloads[0].Attempts[0].Phases
	if len(phases) != 1 || phases[0].FirstRun != 2 || !strings.Contains(phases[0].Settings, "wait=poll") {
		t.Fatalf("the last phase lost kernels, and the report names %+v", phases)
	}
	programs.WantText(t, outcome.Stdout, phases[0].Settings)
	if strings.Contains(outcome.Stdout, "as a result of") {
		t.Errorf("one loss is shown as several:\n%s", outcome.Stdout)
	}
	if saved := programs.Gpuspin(t, 0, nil, "report", outcome.Dir+"/report.json"); saved.Stdout != outcome.Stdout {
		t.Errorf("validate printed\n%s\nand report\n%s", outcome.Stdout, saved.Stdout)
	}
}

// Under ncu a process waits for the others' kernels, so only validate can tell a
// hang from that wait. The test is not parallel, since it writes a script.
func TestProcessesThatTakeTurnsAreWatchedAsOne(t *testing.T) {
	ncu := filepath.Join(t.TempDir(), "ncu")
	script := `#!/bin/sh
[ "$1" = --version ] && exit
while [ "$1" != --log-file ]; do shift; done; shift 2
MOCK_HOLD=1 exec "$@"`
	if err := os.WriteFile(ncu, []byte(script), 0o777); err != nil {
		t.Fatal(err)
	}
	_, report := validateWith(t, 1, mock.GPUs(t), "--backend", "cuda", "--profiler", "ncu", "--profiler-path", ncu,
		"--scenario", "processes", "-n", "2", "--stall-timeout", "2s", "--timeout", "5s")
	a := report.Workloads[0].Attempts[0]
	if a.Failure != validate.Hung {
		t.Errorf("%s: %s", a.Failure, a.Detail)
	}
	programs.WantText(t, a.Detail, "its processes were ended")
}
