package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/test/programs"
	"github.com/gpuspin/gpuspin/test/traces"
)

func TestSmallTraces(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		why, args string
		code      int
		says      string
	}{
		{"a HIP API table is no marker table", "verify two.result.json hiptrace_only --require calls,timeline", 0, "verdict: pass"},
		{"kernels start before their launch", "verify two.result.json kineto_kernel_before_launch.json", 1, `600 us before the launch call`},
		{"each dispatch is counted twice", "verify three.result.json counter_doubled.csv", 1, `these checks: duplicates\n`},
		{"all that followed a resume is lost", "verify lost_after_resume/pz.json lost_after_resume/t.csv", 1, `run 3, worker 0 lost dispatches 0 to 19`},
		{"three files list the same kernels", "inspect compute_workload --format json", 0, `"kernels": ?2,`},
		{"two ranks", "inspect two_ranks --format json", 0, `"kernels": ?100,`},
		{"rocmProfileData", "inspect rpd_like.rpd --format json", 0, `(?s)"kernels": ?2,.*"copies": ?1,`},
		{"nvprof", "inspect nvprof_like.db", 2, "an nvprof trace"},
		{"the profiler's own warning", "inspect nsys_diagnostic.sqlite", 0, "driver is newer"},
		{"bad JSON", "inspect kineto_bare_quote.json", 2, `line 2: .*"mode": "x"`},
		{"an unset variable", "verify two.result.json hiptrace_only/9_kernel_trace.csv --require ", 0, "warning: --require has an empty value"},
		{"a window", "verify ../nsys-window/result.json ../nsys-window/trace --window --require all", 0, "dispatches 1563 to 2999"},
	} {
		t.Run(c.why, func(t *testing.T) {
			cmd := programs.Command(t, nil, append([]string{programs.Path(t, "gpuspin")}, strings.Split(c.args, " ")...)...)
			cmd.Dir = traces.Inputs
			got := programs.Run(t, c.code, cmd)
			if text := got.Stdout + got.Stderr; !regexp.MustCompile(c.says).MatchString(text) || strings.Contains(text, "warning:") != strings.HasPrefix(c.says, "warning:") {
				t.Errorf("%s: want %q in\n%s", c.args, c.says, text)
			}
		})
	}
}
