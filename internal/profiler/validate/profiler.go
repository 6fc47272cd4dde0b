package validate

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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
	// markers is true if the profiler is asked to record marks and ranges.
	markers bool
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
	// version is nil if it is unknown, or if the profiler announces it in its output.
	version   *string
	announces *regexp.Regexp
}

// A cost is an upper bound on the time that a healthy profiler adds to a
// process: to start and to export, and for each kernel or copy.
type cost struct{ fixed, perRecord time.Duration }

// tracerCost allows for a tracer that exports through a database, on a busy machine.
var tracerCost = cost{15 * time.Second, 500 * time.Microsecond}

// An option is one that gpuspin gives a profiler. The user's own setting of
// it, or of one of its rivals, replaces it: profilers refuse an option twice.
type option struct {
	name, value string
	rivals      []string
}

func (o option) setIn(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		if !strings.HasPrefix(name, "--") && len(name) > 2 {
			name = name[:2] // -tcuda
		}
		return name == o.name || slices.Contains(o.rivals, name)
	})
}

// A tool is a profiler that is a program of its own.
type tool struct {
	backend string
	cost    cost
	// lead comes before the options, and tail between them and the target.
	lead, tail []string
	options    []option
	// markers is the option that asks for marks and ranges.
	markers option
	// pausing makes the tool obey the pause control.
	pausing []option
	// output is the option that says where to write, and takes that file in out.
	output option
	// places are patterns to try after PATH.
	places func() []string
}

func tools() map[string]tool {
	return map[string]tool{
		"rocprofv3": {
			backend: backend.HIP.Name, cost: tracerCost, tail: []string{"--"},
			// CSV is the one format that every release writes.
			options: []option{{name: "--kernel-trace"}, {"--output-format", "csv", []string{"-f"}}, {"--output-file", "trace_%pid%", []string{"-o"}}},
			markers: option{name: "--marker-trace"},
			output:  option{"--output-directory", "", []string{"-d"}},
			places:  func() []string { return append(under("ROCM_PATH", "bin"), "/opt/rocm/bin", "/opt/rocm-*/bin") },
		},
		"nsys": {
			backend: backend.CUDA.Name, cost: tracerCost, lead: []string{"profile"},
			options: []option{
				{"--sample", "none", []string{"-s"}}, {name: "--cpuctxsw", value: "none"},
				{name: "--cuda-graph-trace", value: "node"}, {name: "--export", value: "sqlite"},
			},
			markers: option{"--trace", "cuda,nvtx", []string{"-t"}},
			pausing: []option{{"--capture-range", "cudaProfilerApi", []string{"-c"}}, {name: "--capture-range-end", value: "repeat"}},
			output:  option{"--output", "trace", []string{"-o"}},
			places:  nsysPlaces,
		},
		"ncu": {
			backend: backend.CUDA.Name, cost: cost{tracerCost.fixed, 200 * time.Millisecond},
			// One metric takes one pass. Clocks and caches stay as the bare run has them.
			options: []option{
				{name: "--csv"}, {"--metrics", "gpu__time_duration.sum", []string{"--set", "--section"}},
				{name: "--target-processes", value: "all"}, {name: "--clock-control", value: "none"}, {name: "--cache-control", value: "none"},
			},
			output: option{name: "--log-file", value: "trace.csv"},
			places: func() []string { return slices.Concat(cudaPlaces("bin"), nsightComputePlaces()) },
		},
	}
}

func under(variable, dir string) []string {
	if root := os.Getenv(variable); root != "" {
		return []string{filepath.Join(root, dir)}
	}
	return nil
}

func cudaPlaces(dir string) []string {
	return slices.Concat(under("CUDA_HOME", dir), under("CUDA_PATH", dir), []string{"/usr/local/cuda/" + dir, "/opt/cuda/" + dir})
}

func nsightComputePlaces() []string {
	places := append(cudaPlaces("nsight-compute*"), "/opt/nvidia/nsight-compute/*")
	if ncu, err := exec.LookPath("ncu"); err == nil {
		ncu, err = filepath.EvalSymlinks(ncu)
		if err == nil {
			places = slices.Insert(places, 0, filepath.Dir(ncu), filepath.Join(ncu, "../../nsight-compute*"))
		}
	}
	return places
}

// Nsight Compute carries a whole nsys, which is often a machine's only one.
func nsysPlaces() []string {
	places := append(cudaPlaces("bin"), "/opt/nvidia/nsight-systems*/*/bin")
	for _, dir := range nsightComputePlaces() {
		places = append(places, filepath.Join(dir, "host", "target-linux-*"))
	}
	return places
}

func (t tool) find(name, path string) (string, error) {
	if path != "" {
		found, err := exec.LookPath(path)
		if err != nil {
			return "", exit.Usage.Errorf("--profiler-path: %w", err)
		}
		return filepath.Abs(found)
	}
	if found, err := exec.LookPath(name); err == nil {
		return found, nil
	}
	for _, place := range t.places() {
		matches, _ := filepath.Glob(filepath.Join(place, name))
		for _, match := range slices.Backward(matches) { // the newest release first
			if found, err := exec.LookPath(match); err == nil {
				return found, nil
			}
		}
	}
	return "", fmt.Errorf("cannot find %s on PATH or where it is usually installed: install it, or name it with --profiler-path", name)
}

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
	if t.output.setIn(args) {
		return nil, exit.Usage.Errorf("--profiler-arg: gpuspin sets %s, so that it finds the trace: choose the place with --dir", t.output.name)
	}
	path, err := t.find(name, path)
	if err != nil {
		return nil, err
	}
	argv := func(out string, pauses bool, target []string) []string {
		output := option{name: t.output.name, value: filepath.Join(out, t.output.value)}
		options := slices.Concat(t.options, []option{t.markers, output})
		if pauses {
			options = append(options, t.pausing...)
		}
		argv := append([]string{path}, t.lead...)
		for _, o := range options {
			switch {
			case o.name == "" || o.setIn(args):
			case o.value == "":
				argv = append(argv, o.name)
			default:
				argv = append(argv, o.name, o.value)
			}
		}
		return slices.Concat(argv, args, t.tail, target)
	}
	return &Profiler{
		Name: name, Backend: t.backend, markers: t.markers.name != "" && !t.markers.setIn(args), argv: argv,
		cost: t.cost, version: versionIn(ask(path, "--version"), dottedVersion),
	}, nil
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
		Name: "cupti", Backend: backend.CUDA.Name, markers: true, argv: argv,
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
