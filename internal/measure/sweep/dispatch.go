package sweep

import (
	"slices"
	"strconv"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/flagvalue"
	"github.com/gpuspin/gpuspin/results"
)

const defaultGraphSize = 1024

// ErrGraphSize refuses a graph size where no point launches graphs or batches of packets.
var ErrGraphSize = exit.Usage.Errorf("--graph-size needs --launch graph or queue")

// Dispatch has the flags of the dispatch workload. Each is a list, and
// the lists expand to configs: a run is a sweep of one point.
type Dispatch struct {
	Iterations       flagvalue.Counts    `short:"n" placeholder:"N" xor:"length" group:"work" help:"Dispatches (kernel launches) per worker (default 1000)."`
	Duration         flagvalue.Durations `placeholder:"TIME" xor:"length" group:"work" help:"Launch for this long, in place of --iterations."`
	Threads          flagvalue.Counts    `short:"t" placeholder:"N" xor:"workers" group:"work" help:"Workers, each a host thread; worker i uses device i mod the device count (default 2)."`
	ThreadsPerDevice flagvalue.Counts    `placeholder:"N" xor:"workers" group:"work" help:"Workers for each device, in place of --threads."`
	Spin             flagvalue.Spins     `placeholder:"N|TIME" group:"kernel" help:"Each kernel's length: cycles, or a time such as 20us (default 40000)."`
	SpinSteps        flagvalue.Counts    `placeholder:"N" group:"kernel" help:"Cycle through kernels of 1 to N times --spin (default 1)."`
	Launch           flagvalue.Words     `placeholder:"stream|graph|queue" group:"launch" help:"Launch kernels one by one, replay graphs of them, or write them to AMD's hardware queue (default stream)."`
	GraphSize        flagvalue.Counts    `placeholder:"N" group:"launch" help:"Kernels in a graph, or packets to a doorbell (default 1024)."`
	SyncEvery        flagvalue.Counts    `placeholder:"N" group:"launch" help:"Dispatches on a stream between syncs; 0 is only at the end (default 1, or the graph size)."`
	Wait             flagvalue.Words     `placeholder:"auto|event|stream|poll" group:"launch" help:"How to sync; auto is event with --sync-every 1, else stream. poll watches the ledger and calls no sync."`
	Streams          flagvalue.Counts    `placeholder:"N" group:"launch" help:"Streams per worker, which share its iterations (default 1)."`
	Overlap          flagvalue.Switches  `group:"launch" help:"Let a stream's kernels overlap: programmatic dependent launch, or any-order launch on HIP."`
	EarlyRelease     flagvalue.Switches  `group:"launch" help:"With --overlap, let the next kernel start as soon as this one has (sm_90 and later)."`
	Partitions       flagvalue.Counts    `placeholder:"N" group:"launch" help:"Split each GPU's multiprocessors in N, and deal them to its streams."`
	Grid             flagvalue.Counts    `placeholder:"N" group:"kernel" help:"Blocks in a launch (default 128)."`
	Block            flagvalue.Counts    `placeholder:"N" group:"kernel" help:"Threads in a block (default 32)."`
	Warmup           flagvalue.Counts    `placeholder:"N" group:"work" help:"Untimed dispatches per worker, listed apart (default 0)."`
	Rate             flagvalue.Numbers   `placeholder:"N" group:"work" help:"Pace to this many dispatches a second in all (default 0, unpaced)."`
	Markers          flagvalue.Switches  `group:"kernel" help:"Emit roctx and NVTX marks and ranges: on (the default) or off."`
	Tag              flagvalue.Switches  `group:"kernel" help:"Name each dispatch in its grid and block, so that verify can say which one a profiler lost."`
}

// Axes are in the order of a sweep, whose last axis moves fastest. Launch and
// graph size come before the cadence, whose default they change.
func (f *Dispatch) Axes() []Axis[results.DispatchConfig] {
	type config = results.DispatchConfig
	return []Axis[results.DispatchConfig]{
		Field("iterations", f.Iterations, func(c *config) *uint64 { return &c.Iterations }).
			Only(func(c config) bool { return c.DurationNs == 0 }),
		NewAxis("duration", f.Duration,
			func(c *config, d time.Duration) { c.DurationNs = int64(d) },
			func(c config) string { return durationText(c.DurationNs) }).
			Only(func(c config) bool { return c.DurationNs != 0 }),
		NewAxis("launch", f.Launch, setLaunch, func(c config) string { return c.Launch }),
		NewAxis("graph-size", f.GraphSize.Ints(), setGraphSize, func(c config) string { return strconv.Itoa(c.GraphSize) }).
			Only(func(c config) bool { return Batches(c.Launch) }),
		Field("sync-every", f.SyncEvery, func(c *config) *uint64 { return &c.SyncEvery }),
		Field("wait", f.Wait, func(c *config) *string { return &c.Wait }),
		Field("overlap", f.Overlap, func(c *config) *bool { return &c.Overlap }),
		Field("early-release", f.EarlyRelease, func(c *config) *bool { return &c.EarlyRelease }),
		NewAxis("spin", f.Spin, func(c *config, s flagvalue.Spin) { c.SpinCycles, c.SpinNs = s.Cycles, int64(s.Time) }, spinText),
		Field("spin-steps", f.SpinSteps.Ints(), func(c *config) *int { return &c.SpinSteps }),
		Field("grid", f.Grid.Ints(), func(c *config) *int { return &c.Grid }).Only(func(c config) bool { return !c.Tag }),
		Field("block", f.Block.Ints(), func(c *config) *int { return &c.Block }).Only(func(c config) bool { return !c.Tag }),
		Field("warmup", f.Warmup, func(c *config) *uint64 { return &c.Warmup }),
		Field("markers", f.Markers, func(c *config) *bool { return &c.Markers }),
		Field("tag", f.Tag, func(c *config) *bool { return &c.Tag }),
		NewAxis("rate", f.Rate,
			func(c *config, rate float64) { c.Rate = rate },
			func(c config) string { return strconv.FormatFloat(c.Rate, 'f', -1, 64) }),
		Field("partitions", f.Partitions.Ints(), func(c *config) *int { return &c.Partitions }),
		Field("streams", f.Streams.Ints(), func(c *config) *int { return &c.Streams }),
		Field("threads", f.Threads.Ints(), func(c *config) *int { return &c.Threads }).
			Only(func(c config) bool { return c.ThreadsPerDevice == 0 }),
		Field("threads-per-device", f.ThreadsPerDevice.Ints(), func(c *config) *int { return &c.ThreadsPerDevice }).
			Only(func(c config) bool { return c.ThreadsPerDevice != 0 }),
	}
}

// Batches reports whether a way to launch makes --graph-size dispatches at a time.
func Batches(launch string) bool { return launch == "graph" || launch == "queue" }

func setLaunch(c *results.DispatchConfig, launch string) {
	c.Launch = launch
	setGraphSize(c, defaultGraphSize)
}

func setGraphSize(c *results.DispatchConfig, size int) {
	if Batches(c.Launch) {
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

// Check refuses flags that would otherwise be ignored, or be taken for absent.
func (f *Dispatch) Check() error {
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

// Configs returns every distinct combination of the values given.
func (f *Dispatch) Configs() ([]results.DispatchConfig, error) {
	if f.GraphSize != nil && !slices.ContainsFunc(f.Launch, Batches) {
		return nil, ErrGraphSize
	}
	configs, err := f.Over(results.DefaultDispatch())
	if slices.Contains(f.Overlap, true) {
		// In a sweep over both switches, early release without overlap is left out.
		configs = slices.DeleteFunc(configs, func(c results.DispatchConfig) bool { return c.EarlyRelease && !c.Overlap })
	}
	return configs, err
}

// Over is like Configs, but starts from base instead of the defaults.
func (f *Dispatch) Over(base results.DispatchConfig) ([]results.DispatchConfig, error) {
	if err := f.Check(); err != nil {
		return nil, err
	}
	return Expand(f.Axes(), base)
}
