package validate

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/system/backend"
)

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
	// These options ask for marks and ranges, for launch calls, and for copies.
	markers, calls, copies option
	serialises             bool
	// pausing makes the tool obey the pause control.
	pausing []option
	// output is the option that says where to write, and takes that file in out.
	output option
	// places are patterns to try after PATH.
	places func() []string
	// adapt, unless nil, fits the tool to the release at path. It may set env and libraries.
	adapt     func(t *tool, path string, args []string)
	env       []string
	libraries string
}

func tools() map[string]tool {
	nsysTrace := option{"--trace", "cuda,nvtx", []string{"-t"}}
	return map[string]tool{
		"rocprofv3": rocprofv3(),
		"nsys": {
			backend: backend.CUDA.Name, cost: tracerCost, lead: []string{"profile"},
			options: []option{
				{"--sample", "none", []string{"-s"}}, {name: "--cpuctxsw", value: "none"},
				{name: "--cuda-graph-trace", value: "node"}, {name: "--export", value: "sqlite"},
			},
			markers: nsysTrace, calls: nsysTrace, copies: nsysTrace,
			pausing: []option{{"--capture-range", "cudaProfilerApi", []string{"-c"}}, {name: "--capture-range-end", value: "repeat"}},
			output:  option{"--output", "trace", []string{"-o"}},
			places:  nsysPlaces,
		},
		"ncu": {
			backend: backend.CUDA.Name, cost: cost{tracerCost.fixed, 200 * time.Millisecond}, serialises: true,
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

// profiler finds the tool, and lays the user's options over gpuspin's.
func (t tool) profiler(name, path string, args []string) (*Profiler, error) {
	if t.output.setIn(args) {
		return nil, exit.Usage.Errorf("--profiler-arg: gpuspin sets %s, so that it finds the trace: choose the place with --dir", t.output.name)
	}
	path, err := t.find(name, path)
	if err != nil {
		return nil, err
	}
	if t.adapt != nil {
		t.adapt(&t, path, args)
	}
	argv := func(out string, pauses bool, target []string) []string {
		output := option{name: t.output.name, value: filepath.Join(out, t.output.value)}
		options := slices.Concat(t.options, []option{t.markers, t.calls, t.copies, output})
		if pauses {
			options = append(options, t.pausing...)
		}
		argv := append([]string{path}, t.lead...)
		for _, o := range options {
			switch {
			case o.name == "" || o.setIn(args) || slices.Contains(argv, o.name):
			case o.value == "":
				argv = append(argv, o.name)
			default:
				argv = append(argv, o.name, o.value)
			}
		}
		return slices.Concat(argv, args, t.tail, target)
	}
	asked := func(o option) bool { return o.name != "" && !o.setIn(args) }
	return &Profiler{
		Name: name, Backend: t.backend, argv: argv, env: t.env, libraries: t.libraries,
		markers: asked(t.markers), calls: asked(t.calls), copies: asked(t.copies), serialises: t.serialises,
		cost: t.cost, program: path,
	}, nil
}
