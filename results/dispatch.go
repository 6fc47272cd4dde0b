package results

// DispatchConfig is the settings of a dispatch run. Start from [DefaultDispatch].
type DispatchConfig struct {
	// Iterations is dispatches per worker. DurationNs, if set, replaces it.
	Iterations uint64 `json:"iterations"`
	DurationNs int64  `json:"duration_ns"`
	// Threads is the number of workers. ThreadsPerDevice, if set, decides it.
	Threads          int `json:"threads"`
	ThreadsPerDevice int `json:"threads_per_device"`
	// SpinNs is time on the device's wall clock. If it is 0, SpinCycles applies.
	SpinCycles uint64 `json:"spin_cycles"`
	SpinNs     int64  `json:"spin_ns"`
	// SpinSteps makes kernels of different, known lengths: see Shape.
	SpinSteps int `json:"spin_steps"`
	// SyncEvery is dispatches per stream between syncs; 0 syncs only at the end.
	SyncEvery uint64 `json:"sync_every"`
	// Wait is event, stream or poll. A result never holds auto.
	Wait string `json:"wait"`
	// Launch is stream, graph or queue. GraphSize is the dispatches in a graph, or
	// in a queue's batch. It is 0 in the result of a stream run.
	Launch    string `json:"launch"`
	GraphSize int    `json:"graph_size"`
	// Streams is per worker. They share its iterations evenly.
	Streams int  `json:"streams"`
	Overlap bool `json:"overlap"`
	// EarlyRelease lets the next kernel start as soon as this one has.
	EarlyRelease bool `json:"early_release"`
	Partitions   int  `json:"partitions"`
	Grid         int  `json:"grid"`
	Block        int  `json:"block"`
	// Warmup is dispatches per worker before the common start.
	Warmup uint64 `json:"warmup"`
	// Rate is dispatches a second over all workers; 0 is unpaced.
	Rate    float64 `json:"rate"`
	Markers bool    `json:"markers"`
	// Tag replaces Grid and Block with a geometry that names the dispatch: see Shape.
	Tag bool `json:"tag"`
	// IdleNs is a rest between the warm-up and the common start.
	IdleNs int64 `json:"idle_ns"`
	// Profiler drives a profiler's pause control. "resume" resumes it before
	// the run. "pause" does too, and pauses it once all workers have launched,
	// with kernels in flight. "paused" notes that an earlier run left it paused.
	Profiler string `json:"profiler"`
}

// DefaultDispatch returns the settings of a bare `gpuspin run`.
func DefaultDispatch() DispatchConfig {
	return DispatchConfig{
		Iterations: 1000, Threads: 2, SpinCycles: 40000, SpinSteps: 1, SyncEvery: 1,
		Wait: "auto", Launch: "stream", Streams: 1, Grid: 128, Block: 32, Markers: true,
	}
}

func (DispatchConfig) workload() Workload { return Dispatch }

// A tag's grid repeats with a prime period, so that a lost buffer of a round
// size cannot go unseen. Its block is limited by the hardware.
const (
	tagGrids  = 251
	tagBlocks = 1024
)

// Shape is what a profiler should see of one dispatch.
type Shape struct {
	// Grid is in blocks and Block in threads, both along x.
	Grid, Block int
	// SpinFactor multiplies the config's spin.
	SpinFactor int
}

// Shape returns the shape of a dispatch on the stream with that Index. For a
// stream launch, position is the dispatch's Sequence, and warm-up has a
// sequence of its own from 0. In a graph it is the node, from 0 in each replay.
//
// A stream's replays hold GraphSize nodes, but none runs past a sync or the
// end of the stream's share.
func (c DispatchConfig) Shape(stream int, position uint64) Shape {
	shape := Shape{c.Grid, c.Block, 1 + int(position%uint64(max(c.SpinSteps, 1)))}
	if c.Tag {
		shape.Grid, shape.Block = 1+int(position%tagGrids), 1+stream%tagBlocks
	}
	return shape
}

// ShapePeriod is the number of positions after which Shape repeats.
func (c DispatchConfig) ShapePeriod() int {
	if c.Tag {
		return tagGrids * max(c.SpinSteps, 1)
	}
	return max(c.SpinSteps, 1)
}
