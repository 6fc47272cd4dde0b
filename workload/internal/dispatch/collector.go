package dispatch

import (
	"sync"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// Each wake-up takes a core and cache lines from the workers, so the collector
// sleeps long unless the rings are filling fast.
const (
	longSleep  = 2 * time.Millisecond
	shortSleep = 200 * time.Microsecond
)

// A collector drains the ledgers of one device's workers, off their threads,
// and is the watchdog of their streams.
type collector struct {
	dispatch   *dispatchRun
	device     *hip.Device
	partitions *hip.Partitions
	clock      watchdog.Clock

	// mu keeps live figures from being read in the middle of a pass.
	mu       sync.Mutex
	timeline *timeline
	stats    []*workerStats
	// collected is the time of the last pass.
	collected int64

	// These are its outcome.
	leftWaiting bool
	err         error
}

func newCollector(d *dispatchRun, runID string, device *hip.Device) *collector {
	return &collector{
		dispatch: d, device: device,
		timeline: newTimeline(runID, device.Info().WallClockKHz, d.config.Rate != 0, d.h.Records(), d.h.LongestBatchNs()),
	}
}

func (c *collector) add(w *worker) {
	a := newWorkerStats(w, c.dispatch.config.Streams)
	a.visit = func(launch *hip.Launch) { c.timeline.add(a, launch) }
	c.stats = append(c.stats, a)
}

func (c *collector) run(group *watchdog.Group, workersDone <-chan struct{}) {
	c.err = process.Catch(func() error {
		c.follow(group, workersDone)
		c.collect(true)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.timeline.finish(c.stats)
		return nil
	})
	if c.err != nil {
		c.leftWaiting = true
		c.stopLoops()
		group.Fail(c.err)
	}
}

// follow returns once the workers are over and their streams are quiet, or the
// time to wind down has passed.
func (c *collector) follow(group *watchdog.Group, workersDone <-chan struct{}) {
	var watched, giveUp time.Time
	config := c.dispatch.config
	busy := uint64(backlog(config)*config.Streams*len(c.stats)) / 8
	var sleep time.Duration
	for ; ; time.Sleep(sleep) {
		over := false
		select {
		case <-workersDone:
			over = true
		default:
		}
		now := time.Now()
		if group.Context().Err() != nil {
			if giveUp.IsZero() {
				giveUp = now.Add(group.Grace())
			}
			c.stopLoops()
		}
		sleep = longSleep
		if c.collect(false) > busy {
			sleep = shortSleep
		}
		if !over && now.Sub(watched) < watchdog.Interval {
			continue
		}
		watched = now
		c.leftWaiting = c.watchStreams(c.clock.Now(), group.Timeout())
		if over && (!c.leftWaiting || now.After(giveUp)) {
			return
		}
	}
}

func (c *collector) collect(final bool) (executed uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.eachLoop(func(a *workerStats, ready *readyWorker) { executed += ready.loop.Collect(final, a.visit) })
	now := hip.Now()
	if start := c.dispatch.region.Start(); executed > 0 {
		c.dispatch.series.Add(c.collected-start, now-start, executed)
	}
	c.collected = now
	c.timeline.advance(now)
	return executed
}

// watchStreams reports whether any stream still owes a record.
func (c *collector) watchStreams(now, timeout time.Duration) (waiting bool) {
	c.eachLoop(func(a *workerStats, ready *readyWorker) {
		for i := range a.streams {
			s, tally := &a.streams[i], ready.loop.Tally(i)
			waiting = waiting || tally.Waiting
			if records := tally.Executed + tally.WarmupExecuted; records != s.records {
				// The worker may be in one long sync, and is not stuck.
				ready.task.Tick()
				s.records, s.waitingSince = records, 0
			}
			switch {
			case !tally.Waiting:
				s.waitingSince = 0
			case s.waitingSince == 0:
				s.waitingSince = now
			case now-s.waitingSince >= timeout:
				ready.task.Stall()
			}
		}
	})
	return waiting
}

func (c *collector) stopLoops() {
	c.eachLoop(func(_ *workerStats, ready *readyWorker) { ready.loop.Stop() })
}

func (c *collector) eachLoop(visit func(*workerStats, *readyWorker)) {
	for _, a := range c.stats {
		if ready := a.worker.ready.Load(); ready != nil {
			visit(a, ready)
		}
	}
}
