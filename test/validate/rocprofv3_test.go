package validate_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/test/programs"
)

// standIn writes a rocprofv3 with that help, which notes its arguments and its
// setting for signals, and then traces as the fake profiler does.
func standIn(t *testing.T, help string) string {
	path := filepath.Join(t.TempDir(), "my rocprofv3")
	script := `#!/bin/sh
[ "$1" = --version ] && echo asked >>"$0.log" && echo "version: 1.0.0" && exit
[ "$1" = --help ] && echo '` + help + `' && exit
echo "signals=$ROCPROF_SIGNAL_HANDLERS $*" >arguments
while [ "$1" != -- ]; do [ "$1" = --output-directory ] && out=$2; shift; done; shift
` + strings.NewReplacer("{out}", `"$out"`, "{cmd}", `"$@"`).Replace(fake(t, "none"))
	if err := os.WriteFile(path, []byte(script), 0o777); err != nil {
		t.Fatal(err)
	}
	return path
}

// This test is not parallel: Linux will not run a script while a forked child holds it open for writing.
func TestRocprofv3GetsWhatItsReleaseHas(t *testing.T) {
	for help, want := range map[string][]string{
		"formats: csv, json":                            {"signals=0 ", "--output-format csv "},
		"formats: csv, rocpd --disable-signal-handlers": {"signals= ", "--output-format rocpd --disable-signal-handlers "},
	} {
		outcome, report := validateWith(t, 0, nil, "--profiler", "rocprofv3", "--profiler-path", standIn(t, help),
			"--profiler-arg=--log-level", "--profiler-arg", "a,b", "-n", "5")
		programs.WantText(t, programs.ReadFile(t, outcome.Dir, "arguments"), append(want, "--kernel-trace", "--hip-runtime-trace", "--log-level a,b -- ")...)
		if v := report.ProfilerVersion; v == nil || *v != "1.0.0" {
			t.Errorf("version %v", v)
		}
	}
}

// It is not parallel either.
func TestSearchAsksForTheVersionOnce(t *testing.T) {
	path := standIn(t, "")
	_, report := validateWith(t, 0, nil, "--profiler", "rocprofv3", "--profiler-path", path, "--stress", "--programs", "2", "--operations", "5", "--features", "events")
	if asked := programs.ReadFile(t, path+".log"); asked != "asked\n" || report.Title() != "rocprofv3 1.0.0" {
		t.Errorf("%s was %q", report.Title(), asked)
	}
}

func TestAbortIsACrashAndNotAHang(t *testing.T) {
	t.Parallel()
	const abort = `: {cmd} {out}; printf 'F20260101 10:00:00.000001 77 tool.cpp:530]  :: [tool.cpp:530]\n\tstop(ctx)\n\npausing failed with error code 2\n'; seq 50; `
	for _, then := range []string{"sleep 600", "while :; do echo busy; sleep 0.1; done", "exit 134"} {
		t.Run(then, func(t *testing.T) {
			t.Parallel()
			// Only the fatal line can end this before the test's own limit.
			outcome, report := validateWith(t, 1, nil, "--command", abort+then, "-n", "5", "--stall-timeout", "1h")
			if a := report.Workloads[0].Attempts[0]; a.Failure != validate.Crashed || !strings.Contains(a.Detail, "tool.cpp:530") {
				t.Errorf("%s: %s", a.Failure, a.Detail)
			}
			programs.WantText(t, outcome.Stdout, "pausing failed with error code 2")
		})
	}
}

func TestRunByHandUnderRocprofv3Warns(t *testing.T) {
	t.Parallel()
	const tool = "ROCP_TOOL_LIBRARIES=/opt/rocm/lib/rocprofiler-sdk/librocprofiler-sdk-tool.so"
	for setting, warns := range map[string]bool{"": true, "1": true, "0": false} {
		outcome := programs.Gpuspin(t, 0, []string{tool, "ROCPROF_SIGNAL_HANDLERS=" + setting}, "run", "--backend", "cpu", "-n", "1")
		if strings.Contains(outcome.Stderr, "--disable-signal-handlers") != warns {
			t.Errorf("with %q: %s", setting, outcome.Stderr)
		}
	}
}
