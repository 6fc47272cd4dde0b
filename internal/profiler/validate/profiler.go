package validate

import (
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/profiler/cupti"
	"github.com/gpuspin/gpuspin/internal/system/backend"
)

// Profiler is a way to run a command under a profiler.
type Profiler struct {
	// Name is a known profiler's, or "command".
	Name string
	// Backend is the one that the profiler traces, or empty if that is unknown.
	Backend string
	// These are true if the profiler is asked for marks and ranges, for launch calls, and for copies.
	markers, calls, copies bool
	// serialises is true if it runs one kernel at a time by design.
	serialises bool
	// env is added to its environment.
	env []string
	// libraries is a folder that it adds to the loader's path. The bare run gets
	// that too, so that both load the same runtime.
	libraries string
	// argv is the command that runs target and leaves its trace in the folder out.
	argv func(out string, pauses bool, target []string) []string
	// prepare, unless nil, writes what argv needs in the attempt's folder.
	prepare func(dir string) error
	// wrapped is true if a shell or a script starts the profiler. Its exit status
	// is then 126 or 127 where it cannot.
	wrapped bool
	// absent says why no trace may have come, if there is a likely cause.
	absent string
	cost   cost
	// program, unless empty, answers --version. A built-in profiler announces its version in its output.
	program   string
	announces *regexp.Regexp
}

// A cost is an upper bound on the time that a healthy profiler adds to a
// process: to start and to export, and for each kernel or copy.
type cost struct{ fixed, perRecord time.Duration }

// tracerCost allows for a tracer that exports through a database, on a busy machine.
var tracerCost = cost{15 * time.Second, 500 * time.Microsecond}

// Known returns rocprofv3, nsys, ncu, cupti or kineto. path is the user's own build, if
// any, and args are their options for it. self is the gpuspin program.
func Known(name, path string, args []string, self string) (*Profiler, error) {
	switch name {
	case "cupti":
		return builtIn(path, args, self)
	case "kineto":
		return kineto(path, args, self)
	}
	t, ok := tools()[name]
	if !ok {
		return nil, exit.Usage.Errorf("--profiler: unknown profiler %q: choose rocprofv3, nsys, ncu, cupti or kineto, or give --command", name)
	}
	return t.profiler(name, path, args)
}

// builtIn is the CUPTI collector, which is a command of gpuspin's own.
func builtIn(path string, args []string, self string) (*Profiler, error) {
	library, err := cupti.Load(path)
	switch {
	case err != nil && path != "":
		return nil, exit.Usage.Errorf("--profiler-path: %w", err)
	case err != nil:
		return nil, err
	}
	argv := func(out string, _ bool, target []string) []string {
		return slices.Concat([]string{self, "cupti", "--library", library, "--out", out}, args, []string{"--"}, target[1:])
	}
	return &Profiler{
		Name: "cupti", Backend: backend.CUDA.Name, markers: true, calls: true, copies: true, argv: argv,
		cost: cost{5 * time.Second, 100 * time.Microsecond}, announces: regexp.MustCompile(`tracing with CUPTI (\S+)`),
	}, nil
}

// Command returns the profiler that a line of shell describes. {cmd} stands for
// the program to profile, and {out} for a folder to leave the trace in.
func Command(template string) (*Profiler, error) {
	if !strings.Contains(template, "{cmd}") {
		return nil, exit.Usage.Wrap(errors.New("--command has no {cmd}: write it like 'mytool -o {out} -- {cmd}'"))
	}
	if complaint, err := exec.Command(shell, "-n", "-c", template).CombinedOutput(); err != nil {
		return nil, exit.Usage.Errorf("--command is not a line of shell (%w): %s", err, strings.TrimSpace(string(complaint)))
	}
	p := &Profiler{Name: "command", wrapped: true, cost: tracerCost, argv: func(out string, _ bool, target []string) []string {
		return []string{shell, "-c", expand(template, out, target)}
	}}
	if !strings.Contains(template, "{out}") {
		p.absent = "--command has no {out}, so the profiler was not told where to write"
	}
	return p, nil
}
