package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/results"
)

const defaultGraphSize = 1024

var errGraphSize = exit.Usage.Errorf("--graph-size needs --launch graph")

// dispatchFlags are the settings of the dispatch workload. Each is a list, and
// the lists expand to configs: a run is a sweep of one point.
type dispatchFlags struct {
	Iterations       counts    `short:"n" placeholder:"N" xor:"length" help:"Dispatches per worker, such as 1e6 or 10k (default 1000)."`
	Duration         durations `placeholder:"TIME" xor:"length" help:"Launch for this long, in place of --iterations."`
	Threads          counts    `short:"t" placeholder:"N" xor:"workers" help:"Workers; worker i uses device i mod the device count (default 2)."`
	ThreadsPerDevice counts    `placeholder:"N" xor:"workers" help:"Workers for each device, in place of --threads."`
	Spin             spins     `placeholder:"N|TIME" help:"Each kernel's length: cycles, or a time such as 20us (default 40000)."`
	SpinSteps        counts    `placeholder:"N" help:"Cycle through kernels of 1 to N times --spin (default 1)."`
	Launch           words     `placeholder:"stream|graph" help:"Launch kernels one by one, or replay graphs of them (default stream)."`
	GraphSize        counts    `placeholder:"N" help:"Kernels in a graph (default 1024)."`
	SyncEvery        counts    `placeholder:"N" help:"Dispatches on a stream between syncs; 0 is only at the end (default 1, or the graph size)."`
	Wait             words     `placeholder:"auto|event|stream|poll" help:"How to sync; auto is event at cadence 1, else stream."`
	Streams          counts    `placeholder:"N" help:"Streams per worker, which share its iterations (default 1)."`
	Overlap          switches  `help:"Let a stream's kernels overlap: programmatic dependent launch, or any-order launch on HIP."`
	EarlyRelease     switches  `help:"With --overlap, let the next kernel start as soon as this one has (sm_90 and later)."`
	Partitions       counts    `placeholder:"N" help:"Split each GPU's multiprocessors in N, and deal them to its streams."`
	Grid             counts    `placeholder:"N" help:"Blocks in a launch (default 128)."`
	Block            counts    `placeholder:"N" help:"Threads in a block (default 32)."`
	Warmup           counts    `placeholder:"N" help:"Untimed dispatches per worker, listed apart (default 0)."`
	Rate             numbers   `placeholder:"N" help:"Pace to this many dispatches a second in all (default 0, unpaced)."`
	Markers          switches  `help:"Emit roctx and NVTX marks and ranges: on (the default) or off."`
	Tag              switches  `help:"Name each dispatch in its grid and block, so that verify can say which one a profiler lost."`
}

// An axis ties a flag to its field of a config, in both directions.
type axis struct {
	flag string
	// values has a setter for each value that was given.
	values []func(*results.DispatchConfig)
	// text is the flag's value for a config, or "" where the flag does not apply.
	text func(results.DispatchConfig) string
}

func newAxis[T any](flag string, values []T, set func(*results.DispatchConfig, T), text func(results.DispatchConfig) string) axis {
	a := axis{flag: flag, text: text}
	for _, value := range values {
		a.values = append(a.values, func(c *results.DispatchConfig) { set(c, value) })
	}
	return a
}

func fieldAxis[T int | uint64 | string | bool](flag string, values []T, field func(*results.DispatchConfig) *T) axis {
	return newAxis(flag, values,
		func(c *results.DispatchConfig, value T) { *field(c) = value },
		func(c results.DispatchConfig) string { return fmt.Sprint(*field(&c)) })
}

// only leaves the flag out for configs that it would not apply to.
func (a axis) only(applies func(results.DispatchConfig) bool) axis {
	text := a.text
	a.text = func(c results.DispatchConfig) string {
		if !applies(c) {
			return ""
		}
		return text(c)
	}
	return a
}

func (l counts) ints() []int {
	var values []int
	for _, n := range l {
		values = append(values, int(n))
	}
	return values
}

// axes are in the order of a sweep, whose last axis moves fastest. Launch and
// graph size come before the cadence, whose default they change.
func (f *dispatchFlags) axes() []axis {
	type config = results.DispatchConfig
	return []axis{
		fieldAxis("iterations", f.Iterations, func(c *config) *uint64 { return &c.Iterations }).
			only(func(c config) bool { return c.DurationNs == 0 }),
		newAxis("duration", f.Duration,
			func(c *config, d time.Duration) { c.DurationNs = int64(d) },
			func(c config) string { return durationText(c.DurationNs) }).
			only(func(c config) bool { return c.DurationNs != 0 }),
		newAxis("launch", f.Launch, setLaunch, func(c config) string { return c.Launch }),
		newAxis("graph-size", f.GraphSize.ints(), setGraphSize, func(c config) string { return strconv.Itoa(c.GraphSize) }).
			only(func(c config) bool { return c.Launch == "graph" }),
		fieldAxis("sync-every", f.SyncEvery, func(c *config) *uint64 { return &c.SyncEvery }),
		fieldAxis("wait", f.Wait, func(c *config) *string { return &c.Wait }),
		fieldAxis("overlap", f.Overlap, func(c *config) *bool { return &c.Overlap }),
		fieldAxis("early-release", f.EarlyRelease, func(c *config) *bool { return &c.EarlyRelease }),
		newAxis("spin", f.Spin, func(c *config, s spin) { c.SpinCycles, c.SpinNs = s.cycles, int64(s.time) }, spinText),
		fieldAxis("spin-steps", f.SpinSteps.ints(), func(c *config) *int { return &c.SpinSteps }),
		fieldAxis("grid", f.Grid.ints(), func(c *config) *int { return &c.Grid }).only(func(c config) bool { return !c.Tag }),
		fieldAxis("block", f.Block.ints(), func(c *config) *int { return &c.Block }).only(func(c config) bool { return !c.Tag }),
		fieldAxis("warmup", f.Warmup, func(c *config) *uint64 { return &c.Warmup }),
		fieldAxis("markers", f.Markers, func(c *config) *bool { return &c.Markers }),
		fieldAxis("tag", f.Tag, func(c *config) *bool { return &c.Tag }),
		newAxis("rate", f.Rate,
			func(c *config, rate float64) { c.Rate = rate },
			func(c config) string { return strconv.FormatFloat(c.Rate, 'f', -1, 64) }),
		fieldAxis("partitions", f.Partitions.ints(), func(c *config) *int { return &c.Partitions }),
		fieldAxis("streams", f.Streams.ints(), func(c *config) *int { return &c.Streams }),
		fieldAxis("threads", f.Threads.ints(), func(c *config) *int { return &c.Threads }).
			only(func(c config) bool { return c.ThreadsPerDevice == 0 }),
		fieldAxis("threads-per-device", f.ThreadsPerDevice.ints(), func(c *config) *int { return &c.ThreadsPerDevice }).
			only(func(c config) bool { return c.ThreadsPerDevice != 0 }),
	}
}

func setLaunch(c *results.DispatchConfig, launch string) {
	c.Launch = launch
	setGraphSize(c, defaultGraphSize)
}

func setGraphSize(c *results.DispatchConfig, size int) {
	if c.Launch == "graph" {
		c.GraphSize, c.SyncEvery = size, uint64(size)
	}
}

func spinText(c results.DispatchConfig) string {
	if c.SpinNs != 0 {
		return durationText(c.SpinNs)
	}
	return strconv.FormatUint(c.SpinCycles, 10)
}

// durationText is exact, and keeps to ASCII.
func durationText(ns int64) string {
	if ns >= 1000 && ns < 1e6 {
		return strconv.FormatFloat(float64(ns)/1000, 'f', -1, 64) + "us"
	}
	return time.Duration(ns).String()
}

// check refuses flags that would otherwise be ignored, or be taken for absent.
func (f *dispatchFlags) check() error {
	switch {
	case slices.Contains(f.Duration, 0):
		return exit.Usage.Errorf("--duration must be more than 0")
	case slices.Contains(f.ThreadsPerDevice, 0):
		return exit.Usage.Errorf("--threads-per-device must be at least 1")
	case slices.Contains(f.SpinSteps, 0):
		return exit.Usage.Errorf("--spin-steps must be at least 1")
	case slices.Contains(f.Tag, true) && (f.Grid != nil || f.Block != nil):
		return exit.Usage.Errorf("--tag chooses the geometry, so it cannot go with --grid or --block")
	}
	return nil
}

// configs returns every distinct combination of the values given.
func (f *dispatchFlags) configs() ([]results.DispatchConfig, error) {
	if f.GraphSize != nil && !slices.Contains(f.Launch, "graph") {
		return nil, errGraphSize
	}
	configs, err := f.expand(results.DefaultDispatch())
	if slices.Contains(f.Overlap, true) {
		// In a sweep over both switches, this corner does not exist.
		configs = slices.DeleteFunc(configs, func(c results.DispatchConfig) bool { return c.EarlyRelease && !c.Overlap })
	}
	return configs, err
}

func (f *dispatchFlags) expand(base results.DispatchConfig) ([]results.DispatchConfig, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	configs := []results.DispatchConfig{base}
	for _, axis := range f.axes() {
		if len(axis.values) == 0 {
			continue
		}
		var expanded []results.DispatchConfig
		seen := map[results.DispatchConfig]bool{}
		for _, config := range configs {
			for _, set := range axis.values {
				point := config
				if set(&point); !seen[point] {
					seen[point], expanded = true, append(expanded, point)
				}
			}
			if len(expanded) > quantity.MaxPoints {
				return nil, exit.Usage.Errorf("--%s takes the sweep past the limit of %d points", axis.flag, quantity.MaxPoints)
			}
		}
		configs = expanded
	}
	return configs, nil
}

// single refuses lists, for a command that runs one point.
func (f *dispatchFlags) single() error {
	for _, axis := range f.axes() {
		if len(axis.values) > 1 {
			return exit.Usage.Errorf("--%s takes one value here: use `gpuspin sweep` for lists and ranges", axis.flag)
		}
	}
	return nil
}

// dispatchArgs returns the flags of `gpuspin run` that give config, each as
// --name=value, those at their default included.
func dispatchArgs(config results.DispatchConfig) []string {
	var args []string
	for _, axis := range new(dispatchFlags).axes() {
		if text := axis.text(config); text != "" {
			args = append(args, "--"+axis.flag+"="+text)
		}
	}
	return args
}

func asPoints[C results.Config](configs []C) []results.Config {
	points := make([]results.Config, len(configs))
	for i, config := range configs {
		points[i] = config
	}
	return points
}
