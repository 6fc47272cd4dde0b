package hip

// #include "loop.h"
import "C"

import (
	"errors"
	"math"
	"math/bits"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/gpuspin/gpuspin/internal/system/kernel"
)

// Wait is how a loop learns that its work is done.
type Wait int

// The ways to wait.
const (
	// WaitEvent brackets the work with events, and sums the time between them.
	WaitEvent  Wait = C.GS_WAIT_EVENT
	WaitStream Wait = C.GS_WAIT_STREAM
	// WaitPoll watches the ledger, and calls the driver only to catch errors.
	WaitPoll Wait = C.GS_WAIT_POLL
)

// Unlimited is the Dispatches of a loop that runs until its deadline.
const Unlimited = math.MaxUint64

// Shape is the grid, in blocks, and the spin of one dispatch.
type Shape struct {
	Grid int
	Spin uint64
}

// LoopConfig describes one thread's launches.
type LoopConfig struct {
	// Blocks has an entry for each stream: the threads in its kernels' blocks.
	Blocks []int
	// Shapes repeat along a stream, or along the nodes of a graph.
	Shapes []Shape
	// WallClockSpin makes a shape's spin wall clock ticks, and not cycles.
	WallClockSpin bool
	// Warmup and Dispatches are each shared evenly by the streams.
	Warmup, Dispatches uint64
	// SyncEvery is dispatches per stream between waits; 0 waits only at the end.
	SyncEvery uint64
	Wait      Wait
	// GraphSize is the nodes in a replay, or 0 to launch kernels one by one.
	GraphSize    int
	Overlap      bool
	EarlyRelease bool
	// Queue writes packets to AMD's hardware queues, below HIP, GraphSize of them to a doorbell.
	Queue bool
	// Partitions, if set, go to the streams in turn, from FirstPartition on.
	Partitions     *Partitions
	FirstPartition int
	// Backlog is how many dispatches a stream may be ahead of the collector.
	// It is raised to two launches, and sizes the ring.
	Backlog int
	// Marks puts an `iteration` mark before each launch.
	Marks bool
	// PauseProfiler pauses a profiler after the last launch, before its wait.
	// Loops that are open together pause it once, when all have made theirs.
	PauseProfiler bool
	// Bare launches BareKernel. There is no ledger and nothing to collect.
	Bare bool
}

// Loop is a thread's streams, rings and graphs, and the timed loop over them.
// One goroutine runs it and one other collects it. Stop and Progress are safe
// from any, up to Close.
type Loop struct {
	device *Device
	c      *C.gs_loop
	lanes  []C.gs_lane
	ledger ledger
	// inFlight is true while work may be on the device.
	inFlight bool
}

// NewLoop does all of a loop's set-up, and launches nothing.
func (d *Device) NewLoop(config LoopConfig) (*Loop, error) {
	if len(config.Blocks) == 0 || len(config.Shapes) == 0 || config.GraphSize > C.GS_ID_MASK || config.Bare && config.Wait == WaitPoll {
		return nil, errors.New("a loop needs a stream, a shape, a graph below 2^20 nodes, and a ledger to poll")
	}
	if err := d.CheckLoop(config); err != nil {
		return nil, err
	}
	if config.Queue {
		below, err := counterpart(d, d.openQueues)
		if err != nil {
			return nil, err
		}
		d = below
	}
	l := &Loop{device: d, c: allocate[C.gs_loop](1)}
	if l.c == nil {
		return nil, errNoMemory
	}
	err := l.configure(config)
	if err == nil {
		err = d.check(C.gs_loop_open(l.c))
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	if !config.Bare {
		l.ledger.open(l.c, l.lanes)
	}
	return l, nil
}

var markText = C.CString(kernel.Mark)

var errNoMemory = errors.New("out of host memory for the launch log")

// From this many nodes on, a stream writes each replay's ids where it can, and
// keeps one graph. The write takes about 3 us, which small graphs would feel. But
// an H200 loses a third of its highest rate once all graphs pass 20,000 nodes.
const writeIDsFrom = 128

// turns is how many sets of ids a stream's graphs of one size take turns among.
// It takes three to tell a lost replay from a doubled one. Small graphs cost little
// and get more, so that a few lost in a row are also counted as lost.
func turns(nodes int) int {
	const fewest, cheapNodes = 3, 256
	if fewest*nodes*C.GS_LANE_ROTATIONS > C.GS_ID_MASK {
		return 1 // There are not enough ids.
	}
	return min(max(cheapNodes/nodes, fewest), C.GS_MOST_TURNS)
}

func (l *Loop) configure(config LoopConfig) error {
	// A record's id must tell apart all the rounds of a window.
	const longestWindow = C.GS_ID_MASK / 4
	streams, perLaunch := len(config.Blocks), max(config.GraphSize, 1)
	window := min(max(config.Backlog/perLaunch, 2), longestWindow)
	c := l.c
	c.device = l.device.c
	c.graph_size, c.window = C.uint32_t(config.GraphSize), C.uint64_t(window)
	c.turns = C.uint32_t(turns(perLaunch))
	c.writes_ids = C.bool(!config.Bare && config.GraphSize >= writeIDsFrom && c.device.counters != nil)
	c.ring_shift = C.uint32_t(bits.Len(uint(window*perLaunch - 1)))
	c.sync_every, c.wait = C.uint64_t(config.SyncEvery), C.gs_wait(config.Wait)
	c.phase_dispatches = [2]C.uint64_t{C.uint64_t(config.Dispatches), C.uint64_t(config.Warmup)}
	c.overlap = C.bool(config.Overlap)
	c.bare, c.pause_profiler = C.bool(config.Bare), C.bool(config.PauseProfiler)
	if config.Marks {
		c.mark = markText
	}
	if config.WallClockSpin {
		c.spin_flags |= C.GS_SPIN_WALL_CLOCK
	}
	if config.EarlyRelease {
		c.spin_flags |= C.GS_SPIN_EARLY_RELEASE
	}

	c.lanes, c.shapes = allocate[C.gs_lane](streams), allocate[C.gs_shape](len(config.Shapes))
	c.log, c.synced = allocate[C.gs_launch](window*streams), allocate[C.int64_t](window)
	if c.lanes == nil || c.shapes == nil || c.log == nil || c.synced == nil {
		return errNoMemory
	}
	c.shape_count = C.uint32_t(len(config.Shapes))
	for i, shape := range config.Shapes {
		unsafe.Slice(c.shapes, c.shape_count)[i] = C.gs_shape{spin: C.gs_u64(shape.Spin), grid: C.uint(shape.Grid)}
	}
	for i, block := range config.Blocks {
		lane := C.gs_lane{block: C.uint(block)}
		if !config.Bare {
			counter, err := l.device.counters.take()
			if err != nil {
				return err
			}
			lane.counter, lane.first_slot, lane.id_offset = C.gs_u32(counter.index), C.gs_u32(counter.value), C.gs_u32(counter.idOffset)
		}
		if p := config.Partitions; p != nil {
			lane.partition = &p.parts[(config.FirstPartition+i)%len(p.parts)]
		}
		c.lane_count++
		l.lanes = unsafe.Slice(c.lanes, c.lane_count)
		l.lanes[i] = lane
	}
	return nil
}

// Schedule says when a loop launches. Times are on the clock of [Now].
type Schedule struct {
	// Start is when the first launch may happen.
	Start int64
	// Deadline, if set, is when launching ends.
	Deadline int64
	// IntervalNs, if set, paces the loop: dispatch i is due at
	// Start + OffsetNs + i*IntervalNs.
	OffsetNs, IntervalNs float64
}

// Warm runs the warm-up to its end. It comes before Run.
func (l *Loop) Warm() error {
	_, err := l.run(C.gs_phase{warmup: true})
	return err
}

// Run runs the timed dispatches, once, and returns the time of the final sync.
// After Stop it returns 0, with work in flight.
func (l *Loop) Run(schedule Schedule) (end int64, err error) {
	return l.run(C.gs_phase{
		start: C.int64_t(schedule.Start), deadline: C.int64_t(schedule.Deadline),
		first_due_ns: C.double(schedule.OffsetNs), interval_ns: C.double(schedule.IntervalNs),
	})
}

func (l *Loop) run(phase C.gs_phase) (int64, error) {
	var end C.int64_t
	err := l.device.check(C.gs_loop_run(l.c, phase, &end))
	l.inFlight = end == 0
	return int64(end), err
}

// Stop makes the loop return as soon as it is out of the driver.
func (l *Loop) Stop() { atomic.StoreUint32((*uint32)(unsafe.Pointer(&l.c.stop)), 1) }

// Progress is the host's side of a loop so far.
type Progress struct {
	// Dispatched leaves out warm-up, and Marks includes it.
	Dispatched, Marks uint64
	// Events sums the time between events, and Held the time spent waiting for
	// room in a ring. Both leave out warm-up.
	Events, Held time.Duration
	// FirstLaunch is 0 until the first launch call has returned.
	FirstLaunch, GraphBuild time.Duration
}

// Progress returns the host's side of the loop so far.
func (l *Loop) Progress() Progress {
	p := Progress{
		Marks:       shared(&l.c.mark_count),
		Events:      time.Duration(shared(&l.c.event_ns)),
		Held:        time.Duration(shared(&l.c.held_ns)),
		FirstLaunch: time.Duration(shared(&l.c.first_launch_ns)),
		GraphBuild:  time.Duration(l.c.graph_build_ns),
	}
	for i := range l.lanes {
		p.Dispatched += shared(&l.lanes[i].dispatched[0])
	}
	return p
}

// Close frees the loop, after Run and the last Collect have returned. It waits
// for work in flight, so a caller that must not wait leaves the loop open.
func (l *Loop) Close() error {
	for i := range l.lanes {
		lane := &l.lanes[i]
		// After any doubt a counter is dropped, or its next stream would misread its ring.
		launched := uint64(lane.dispatched[0] + lane.dispatched[1])
		if !bool(l.c.bare) && !l.inFlight && launched == l.ledger.read(i) {
			l.device.counters.give(counter{uint32(lane.counter), uint32(lane.first_slot) + uint32(launched), uint32(lane.id_offset)})
		}
	}
	err := l.device.check(C.gs_loop_close(l.c))
	free(l.c.lanes)
	free(l.c.shapes)
	free(l.c.log)
	free(l.c.synced)
	free(l.c)
	return err
}
