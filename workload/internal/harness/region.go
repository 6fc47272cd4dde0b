package harness

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/system/cgroup"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/histogram"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// A Region is the timed part of a run. Workers enter it together, with those of
// the other ranks, and none goes on to other work until all have left it. The
// machine's conditions are read just outside it.
type Region struct {
	h       *Harness
	devices []results.Device
	// Idle is a rest before the start.
	Idle time.Duration
	// Lead puts the start a little ahead, for workers that can wait for it
	// more exactly than goroutines wake.
	Lead time.Duration
	// Before and After, if set, run on one worker just outside the region.
	Before, After func(*watchdog.Task) error
	// Live, if set, fills in a copy of the run with its figures so far: Workers
	// and Totals. It also merges all the durations so far into timings. If that
	// is nil, only the count in Totals is wanted. It is called a few times a
	// second from the start until Record, on the goroutine that is in Await. It
	// must not call the driver, or change anything that the copy points to.
	Live func(run *results.Run, timings *histogram.Set)

	entry, exit *watchdog.Barrier
	start, end  atomic.Int64

	mu         sync.Mutex
	conditions *results.Conditions
	throttled  *int64
}

// NewRegion follows Use, and is for a group of that many workers.
func (h *Harness) NewRegion(run *results.Run, workers int) *Region {
	r := &Region{h: h, devices: run.Devices}
	r.entry, r.exit = watchdog.NewBarrier(workers, r.open), watchdog.NewBarrier(workers, r.close)
	if h.current != nil {
		h.current.region = r
		h.keepAllIfItFits(run, workers)
	}
	allowed := float64(run.Host.CPUs)
	if quota := run.Host.CPUQuota; quota != nil {
		allowed = min(allowed, *quota)
	}
	if float64(workers) > allowed {
		h.Warn(fmt.Sprintf("%d workers share %.3g CPUs, so the host may limit the figures", workers, allowed))
	}
	return r
}

// Start is the common start on the clock of hip.Now, or 0 before it is set.
func (r *Region) Start() int64 { return r.start.Load() }

// Enter returns the common start, on the clock of hip.Now.
func (r *Region) Enter(t *watchdog.Task) (int64, error) {
	err := r.entry.Wait(t)
	return r.start.Load(), err
}

// Leave follows a worker's final sync.
func (r *Region) Leave(t *watchdog.Task) error { return r.exit.Wait(t) }

func (r *Region) open(t *watchdog.Task) error {
	conditions := &results.Conditions{Devices: []results.DeviceConditions{}}
	for _, device := range r.devices {
		conditions.Devices = append(conditions.Devices, results.DeviceConditions{Device: device.Index, Before: readClocks(device)})
		t.Tick()
	}
	err := t.Rest(func() error {
		select {
		case <-time.After(r.Idle):
		case <-t.Context().Done():
		}
		return r.h.job.Barrier()
	})
	if err == nil && r.Before != nil {
		err = r.Before(t)
	}
	if err != nil || t.Context().Err() != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.conditions, r.throttled = conditions, cgroup.ThrottledNs()
	r.start.Store(hip.Now() + int64(r.Lead))
	return nil
}

func (r *Region) close(t *watchdog.Task) error {
	r.end.Store(hip.Now())
	throttled := cgroup.ThrottledNs()
	if r.After != nil {
		if err := r.After(t); err != nil {
			return err
		}
	}
	r.mu.Lock()
	conditions := results.Conditions{Devices: slices.Clone(r.conditions.Devices)}
	if throttled != nil && r.throttled != nil {
		conditions.CPUThrottledNs = new(*throttled - *r.throttled)
	}
	r.mu.Unlock()
	for i, device := range r.devices {
		conditions.Devices[i].After = readClocks(device)
		t.Tick()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.conditions = &conditions
	return nil
}

// Record puts the start and the conditions in the run, once its group is over.
func (r *Region) Record(run *results.Run) {
	r.end.CompareAndSwap(0, hip.Now())
	if f := r.h.current; f != nil && r.h.watched() {
		f.recorded = new(f.read(new(histogram.Set)))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.conditions == nil {
		return
	}
	run.StartUnixNs, run.Conditions = new(UnixNs(min(r.start.Load(), hip.Now()))), r.conditions
	for _, warning := range conditionWarnings(r.conditions) {
		r.h.Warn(warning)
	}
}

// conditionWarnings leaves the figures to the run, so that a long sweep warns once.
func conditionWarnings(conditions *results.Conditions) (warnings []string) {
	moved := func(before, after *int) bool {
		const tolerance = 0.02
		return before != nil && after != nil && float64(max(*before-*after, *after-*before)) > tolerance*float64(*before)
	}
	for _, d := range conditions.Devices {
		if d.Before == nil || d.After == nil {
			continue
		}
		if moved(d.Before.CoreMHz, d.After.CoreMHz) || moved(d.Before.MemoryMHz, d.After.MemoryMHz) {
			warnings = append(warnings, fmt.Sprintf("device %d's clocks moved during a run (see its conditions): a --warmup may settle them", d.Device))
		}
		if reasons := slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.Before.Throttling, d.After.Throttling)))); len(reasons) > 0 {
			warnings = append(warnings, throttledWarning(d.Device, reasons))
		}
	}
	if ns := conditions.CPUThrottledNs; ns != nil && *ns > 0 {
		warnings = append(warnings, "the cgroup's CPU quota stopped the process during a run: raise the quota, or use fewer threads")
	}
	return warnings
}
