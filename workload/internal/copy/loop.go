package copy

import (
	"cmp"
	"context"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// A cadence says how far a worker runs ahead of its streams. It records an
// event on each stream after every window of rounds, and waits for the one
// that is depth windows back. That bounds what a signal must wait for, and
// shows the watchdog progress. It is the same with and without records, so
// tracing does not change the device's work.
type cadence struct {
	window, depth uint64
}

func newCadence(config results.CopyConfig) cadence {
	// An event holds up a stream's copies, so small ones have few.
	const mostRounds, queuedRounds, windowBytes, queuedBytes = 1024, 2048, 64 << 20, 256 << 20
	// A copy of this many bytes is long enough to be worth an event of its own.
	var timedBytes uint64 = 4 << 20
	if config.Memory == "device" {
		timedBytes = 32 << 20
	}
	window := min(windowBytes/config.SizeBytes, mostRounds)
	if config.SizeBytes >= timedBytes {
		window = 1
	}
	return cadence{window, min(max(queuedBytes/(window*config.SizeBytes), 2), queuedRounds/window, 8)}
}

// timesEachCopy reports whether every copy has an event of its own.
func (c cadence) timesEachCopy() bool { return c.window == 1 }

func (c *copier) newLoop() error {
	config := hip.CopyLoopConfig{
		Places: c.layout.CopyPlaces, ByKernel: c.run.config.Engine == "kernel",
		Window: c.run.cadence.window, Depth: c.run.cadence.depth, Log: c.run.h.Records() != nil,
	}
	for _, l := range c.streams {
		config.Lanes = append(config.Lanes, hip.CopyLane{Stream: l.stream, To: l.to, From: l.from})
	}
	loop, err := c.device().NewCopyLoop(config)
	if err == nil {
		c.loop.Store(loop)
		c.releases = append(c.releases, loop.Close)
	}
	return err
}

// progress is that of the worker's loop, and zero until it has one.
func (c *copier) progress() (warmup, timed, arrived uint64) {
	loop := c.loop.Load()
	if loop == nil {
		return 0, 0, 0
	}
	return loop.Progress()
}

// arrived counts the timed copies that are done.
func (c *copier) arrived() uint64 {
	_, _, arrived := c.progress()
	return arrived
}

// copyRounds makes the warm-up and the timed copies.
func (c *copier) copyRounds(t *watchdog.Task) error {
	loop, config := c.loop.Load(), c.run.config
	stopped := make(chan struct{})
	detach := context.AfterFunc(t.Context(), func() {
		loop.Stop()
		close(stopped)
	})
	defer func() {
		if !detach() {
			<-stopped // The loop must outlive a Stop that has begun.
		}
	}()
	if err := cmp.Or(loop.Warm(config.Warmup), t.Stopped()); err != nil {
		return err
	}
	start, err := c.run.region.Enter(t)
	err = cmp.Or(err, t.Stopped())
	if err != nil {
		return err
	}
	rounds, schedule := config.Iterations, hip.Schedule{Start: start}
	if config.DurationNs != 0 {
		rounds, schedule.Deadline = hip.Unlimited, start+config.DurationNs
	}
	finishLog := startLog(c, loop)
	// Records that wait for their queue are not this worker's stall. The queue has its own watchdog.
	err = t.Rest(func() error {
		end, err := loop.Run(rounds, schedule)
		c.note(func(f *workerState) { f.end = end })
		finishLog(end)
		return err
	})
	return cmp.Or(err, t.Stopped())
}
