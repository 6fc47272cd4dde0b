package dispatch

import (
	"cmp"
	"math"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
)

const (
	maxThreads    = 1024
	maxSpin       = 10 * time.Second
	maxSpinSteps  = 64
	maxGraphSize  = 1 << 16
	maxGraphNodes = 1 << 22 // over all streams

	// A stream's backlog shrinks once the streams together would pass the budget.
	usualBacklog  = 1 << 16
	backlogBudget = 1 << 21
)

// Check refuses bad settings. It resolves auto and clears
// what does not apply, so that the result states what ran.
func (Engine) Check(c results.DispatchConfig) (results.DispatchConfig, error) {
	c.SpinSteps, c.Wait, c.Launch = cmp.Or(c.SpinSteps, 1), cmp.Or(c.Wait, "auto"), cmp.Or(c.Launch, "stream")
	if c.Wait == "auto" {
		c.Wait = setting.AutoWait(c.SyncEvery)
	}
	leastGraph := 1
	if c.Launch != "graph" && c.Launch != "queue" {
		c.GraphSize, leastGraph = 0, 0
	}
	if c.SpinNs != 0 {
		c.SpinCycles = 0
	}
	var leastIterations uint64 = 1
	if c.DurationNs != 0 {
		c.Iterations, leastIterations = 0, 0
	}
	threadsField := setting.Field("Threads")
	if c.ThreadsPerDevice != 0 {
		c.Threads, threadsField = c.ThreadsPerDevice, "ThreadsPerDevice"
	}
	longestSpin := maxSpin / time.Duration(max(c.SpinSteps, 1))
	err := cmp.Or(
		setting.Within("Iterations", c.Iterations, leastIterations, harness.MaxCount),
		setting.Within("DurationNs", time.Duration(c.DurationNs), 0, harness.MaxDuration),
		setting.Within("Warmup", c.Warmup, 0, harness.MaxCount),
		setting.Within(threadsField, c.Threads, 1, maxThreads),
		setting.Within("Streams", c.Streams, 1, hip.MaxStreams),
		setting.Within("SpinSteps", c.SpinSteps, 1, maxSpinSteps),
		setting.Within("SpinNs", time.Duration(c.SpinNs), 0, longestSpin),
		setting.Within("SpinCycles", c.SpinCycles, 0, uint64(longestSpin)),
		setting.Within("GraphSize", c.GraphSize, leastGraph, maxGraphSize),
		setting.Within("Partitions", c.Partitions, 0, hip.MaxStreams),
		setting.Within("Grid", c.Grid, 1, math.MaxInt32),
		setting.Within("Block", c.Block, 1, 1024),
		setting.Within("IdleNs", time.Duration(c.IdleNs), 0, harness.MaxDuration),
		setting.OneOf("Wait", c.Wait, "auto", "event", "stream", "poll"),
		setting.OneOf("Launch", c.Launch, "stream", "graph", "queue"),
		setting.OneOf("Profiler", c.Profiler, "", "resume", "pause", "paused"),
	)
	switch {
	case err != nil:
		return c, err
	case math.IsNaN(c.Rate) || c.Rate != 0 && (c.Rate < 1e-3 || c.Rate > 1e12):
		return c, setting.Errorf("%s: %v is not 0, or from 0.001 to 1e12", setting.Field("Rate"), c.Rate)
	case c.EarlyRelease && !c.Overlap:
		return c, setting.Errorf("%s needs %s", setting.Field("EarlyRelease"), setting.Field("Overlap"))
	}
	return c, checkTotals(c)
}

// checkTotals holds the limits that depend on the number of workers.
func checkTotals(c results.DispatchConfig) error {
	switch streams := c.Threads * c.Streams; {
	case c.Threads > maxThreads:
		return setting.Errorf("%s: %d threads in all is past the limit of %d", setting.Field("ThreadsPerDevice"), c.Threads, maxThreads)
	case streams > hip.MaxStreams:
		return setting.Errorf("%s: %d streams in all is past the limit of %d", setting.Field("Streams"), streams, hip.MaxStreams)
	case streams*c.GraphSize > maxGraphNodes:
		return setting.Errorf("%s: %d nodes over all streams is past the limit of %d", setting.Field("GraphSize"), streams*c.GraphSize, maxGraphNodes)
	}
	return nil
}

var waits = map[string]hip.Wait{"event": hip.WaitEvent, "stream": hip.WaitStream, "poll": hip.WaitPoll}

// loopConfig is one worker's part of a run, less its partitions.
func loopConfig(c results.DispatchConfig, worker int, device hip.DeviceInfo) hip.LoopConfig {
	loop := hip.LoopConfig{
		WallClockSpin: c.SpinNs != 0, Warmup: c.Warmup, Dispatches: c.Iterations, SyncEvery: c.SyncEvery,
		Wait: waits[c.Wait], GraphSize: replaySize(c), Overlap: c.Overlap, EarlyRelease: c.EarlyRelease,
		Queue: c.Launch == "queue", Backlog: backlog(c), Marks: c.Markers, PauseProfiler: c.Profiler == "pause",
	}
	if c.DurationNs != 0 {
		loop.Dispatches = hip.Unlimited
	}
	spin := c.SpinCycles
	if c.SpinNs != 0 {
		spin = uint64(math.Ceil(float64(c.SpinNs) * float64(device.WallClockKHz) / 1e6))
	}
	for stream := range c.Streams {
		loop.Blocks = append(loop.Blocks, c.Shape(worker*c.Streams+stream, 0).Block)
	}
	for position := range uint64(c.ShapePeriod()) {
		shape := c.Shape(0, position)
		loop.Shapes = append(loop.Shapes, hip.Shape{Grid: shape.Grid, Spin: spin * uint64(shape.SpinFactor)})
	}
	return loop
}

// replaySize is the longest graph that a cadence allows, or 0 without graphs.
func replaySize(c results.DispatchConfig) int {
	return int(min(uint64(c.GraphSize), cmp.Or(c.SyncEvery, math.MaxUint64)))
}

// firstLaunchSize is the dispatches in a worker's first timed launch.
func firstLaunchSize(c results.DispatchConfig) int {
	size := max(replaySize(c), 1)
	if c.DurationNs == 0 {
		size = min(size, int((c.Iterations-1)/uint64(c.Streams)+1))
	}
	return size
}

func backlog(c results.DispatchConfig) int {
	most := uint64(min(usualBacklog, backlogBudget/(c.Threads*c.Streams)))
	if c.DurationNs == 0 {
		// A short run needs no large ring.
		return int(min(most, 2*(c.Iterations+c.Warmup)/uint64(c.Streams)+64))
	}
	// Whatever is queued at the deadline still has to run. A cycle is taken as
	// a nanosecond, which is near enough to bound that.
	overrun := max(uint64(c.DurationNs)/10, uint64(50*time.Millisecond))
	return int(min(most, overrun/max((uint64(c.SpinNs)+c.SpinCycles)*uint64(c.SpinSteps), 1)))
}
