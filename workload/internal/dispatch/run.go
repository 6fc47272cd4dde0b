package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/system/kernel"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// A dispatchRun is the workers of one run, and a collector for each device.
type dispatchRun struct {
	h          *harness.Harness
	config     results.DispatchConfig
	region     *harness.Region
	workers    []*worker
	collectors []*collector
	series     harness.Series
}

// A worker publishes through atomics, since it may be left behind in the driver.
type worker struct {
	index     int
	collector *collector
	threadID  atomic.Int64
	// ready is set once the worker has its loop.
	ready  atomic.Pointer[readyWorker]
	ranges atomic.Uint64
	// end is the time of the final sync, or 0.
	end atomic.Int64
}

type readyWorker struct {
	task    *watchdog.Task
	loop    *hip.Loop
	binding *results.Binding
	setup   time.Duration
}

func newDispatchRun(h *harness.Harness, config results.DispatchConfig, run *results.Run, devices []*hip.Device) *dispatchRun {
	d := &dispatchRun{h: h, config: config}
	d.region = h.NewRegion(run, d.config.Threads)
	d.region.Live = d.live
	d.region.Idle = time.Duration(d.config.IdleNs)
	d.region.Lead = 500*time.Microsecond + time.Duration(d.config.Threads)*50*time.Microsecond
	for _, device := range devices {
		d.collectors = append(d.collectors, newCollector(d, run.ID, device))
		if device.Info().WallClockKHz == 0 {
			h.Warn(fmt.Sprintf("device %d does not report its wall clock's rate, so its kernel times are unknown: GPUSPIN_WALL_CLOCK_KHZ can supply it", device.Info().Ordinal))
		}
	}
	for index := range d.config.Threads {
		w := &worker{index: index, collector: d.collectors[index%len(devices)]}
		w.collector.add(w)
		d.workers = append(d.workers, w)
	}
	return d
}

func (d *dispatchRun) setUpDevices(*watchdog.Task) (err error) {
	for _, c := range d.collectors {
		if d.config.Profiler == "resume" || d.config.Profiler == "pause" {
			err = c.device.ResumeProfiler()
		}
		if d.config.Partitions != 0 && err == nil {
			c.partitions, err = c.device.Partition(d.config.Partitions)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// execute runs the workers and fills in the run, however they end.
func (d *dispatchRun) execute(run *results.Run) error {
	if err := d.h.CheckThreads(d.config.Threads, d.config.Streams); err != nil {
		return err
	}
	group := d.h.NewGroup()
	for _, w := range d.workers {
		group.Start(harness.WorkerName(w.index), func(t *watchdog.Task) error { return d.work(t, w) })
	}
	var collecting sync.WaitGroup
	workersDone := make(chan struct{})
	for _, c := range d.collectors {
		collecting.Go(func() { c.run(group, workersDone) })
	}
	err := d.h.Await(group, d.share)
	close(workersDone)
	collecting.Wait()
	for _, c := range d.collectors {
		if c.leftWaiting {
			d.h.LeaveBusy()
		}
		err = errors.Join(err, c.err)
	}
	d.region.Record(run)
	return d.report(run, err)
}

func (d *dispatchRun) work(t *watchdog.Task, w *worker) error {
	w.threadID.Store(int64(t.ThreadID()))
	loop, err := d.setUp(t, w)
	if err != nil {
		return err
	}
	endRange := func() {}
	if d.config.Markers {
		endRange = sync.OnceFunc(hip.StartRange(kernel.Range))
		w.ranges.Add(1)
	}
	defer endRange()
	// The collector watches the streams, and a paced loop may rest for long.
	if err := t.Rest(loop.Warm); err != nil {
		return err
	}
	start, err := d.region.Enter(t)
	if err != nil || t.Context().Err() != nil {
		return err
	}
	err = t.Rest(func() error {
		end, err := loop.Run(d.schedule(w, start))
		w.end.Store(end)
		return err
	})
	endRange()
	if err != nil {
		return err
	}
	return d.region.Leave(t)
}

// setUp pins first, so that the rings are allocated near the worker.
func (d *dispatchRun) setUp(t *watchdog.Task, w *worker) (*hip.Loop, error) {
	begin, device := time.Now(), w.collector.device
	binding, err := d.h.Pin(device)
	if err != nil {
		return nil, err
	}
	config := loopConfig(d.config, w.index, device.Info())
	config.Partitions, config.FirstPartition = w.collector.partitions, d.firstPartition(w)
	loop, err := device.NewLoop(config)
	if err != nil {
		return nil, err
	}
	w.ready.Store(&readyWorker{t, loop, binding, time.Since(begin)})
	// A loop that comes too late for the collector to stop must not start.
	return loop, t.Stopped()
}

// firstPartition deals the partitions to all of a device's streams in turn.
func (d *dispatchRun) firstPartition(w *worker) int {
	return w.index / len(d.collectors) * d.config.Streams
}

// schedule staggers paced workers, so that together they launch evenly.
func (d *dispatchRun) schedule(w *worker, start int64) hip.Schedule {
	schedule := hip.Schedule{Start: start}
	if d.config.DurationNs != 0 {
		schedule.Deadline = start + d.config.DurationNs
	}
	if d.config.Rate != 0 {
		step := 1e9 / d.config.Rate
		schedule.OffsetNs = step * float64(w.index*firstLaunchSize(d.config))
		schedule.IntervalNs = step * float64(d.config.Threads)
	}
	return schedule
}

func (d *dispatchRun) share() float64 {
	start := d.region.Start()
	switch {
	case start == 0:
		return 0
	case d.config.DurationNs != 0:
		return float64(hip.Now()-start) / float64(d.config.DurationNs)
	}
	return float64(d.series.Total()) / float64(d.config.Iterations) / float64(d.config.Threads)
}

func (d *dispatchRun) tearDown(*watchdog.Task) error {
	var first error
	for _, w := range d.workers {
		if ready := w.ready.Load(); ready != nil {
			first = cmp.Or(first, ready.loop.Close())
		}
	}
	for _, c := range d.collectors {
		if c.partitions != nil {
			first = cmp.Or(first, c.partitions.Close())
		}
	}
	return first
}
