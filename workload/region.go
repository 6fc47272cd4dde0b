package workload

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/system/cgroup"
	"github.com/gpuspin/gpuspin/results"
)

// A region is the timed part of a run. Workers enter it together, with those of
// the other ranks, and none goes on to other work until all have left it. The
// machine's conditions are read just outside it.
type region struct {
	h       *harness
	devices []results.Device
	// idle is a rest before the start.
	idle time.Duration
	// lead puts the start a little ahead, for workers that can wait for it
	// more exactly than goroutines wake.
	lead time.Duration
	// before and after, if set, run on one worker just outside the region.
	before, after func(*task) error

	entry, exit *barrier
	start       atomic.Int64

	mu         sync.Mutex
	conditions *results.Conditions
	throttled  *int64
}

// newRegion follows h.use, and is for a crew of that many workers.
func (h *harness) newRegion(run *results.Run, workers int) *region {
	r := &region{h: h, devices: run.Devices}
	r.entry, r.exit = newBarrier(workers, r.open), newBarrier(workers, r.close)
	allowed := float64(run.Host.CPUs)
	if quota := run.Host.CPUQuota; quota != nil {
		allowed = min(allowed, *quota)
	}
	if float64(workers) > allowed {
		h.warn(fmt.Sprintf("%d workers share %.3g CPUs, so the host may limit the figures", workers, allowed))
	}
	return r
}

// enter returns the common start, on the clock of hip.Now.
func (r *region) enter(t *task) (int64, error) {
	err := r.entry.meet(t)
	return r.start.Load(), err
}

// leave follows a worker's final sync.
func (r *region) leave(t *task) error { return r.exit.meet(t) }

func (r *region) open(t *task) error {
	conditions := &results.Conditions{Devices: []results.DeviceConditions{}}
	for _, device := range r.devices {
		conditions.Devices = append(conditions.Devices, results.DeviceConditions{Device: device.Index, Before: readClocks(device)})
		t.tick()
	}
	err := t.rest(func() error {
		select {
		case <-time.After(r.idle):
		case <-t.crew.ctx.Done():
		}
		return r.h.job.barrier()
	})
	if err == nil && r.before != nil {
		err = r.before(t)
	}
	if err != nil || t.crew.ctx.Err() != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.conditions, r.throttled = conditions, cgroup.ThrottledNs()
	r.start.Store(hip.Now() + int64(r.lead))
	return nil
}

func (r *region) close(t *task) error {
	throttled := cgroup.ThrottledNs()
	if r.after != nil {
		if err := r.after(t); err != nil {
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
		t.tick()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.conditions = &conditions
	return nil
}

// record puts the start and the conditions in the run, once its crew is over.
func (r *region) record(run *results.Run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.conditions == nil {
		return
	}
	run.StartUnixNs, run.Conditions = new(unixNs(min(r.start.Load(), hip.Now()))), r.conditions
	for _, warning := range conditionWarnings(r.conditions) {
		r.h.warn(warning)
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
			warnings = append(warnings, fmt.Sprintf("device %d was throttled: %s", d.Device, strings.Join(reasons, ", ")))
		}
	}
	if ns := conditions.CPUThrottledNs; ns != nil && *ns > 0 {
		warnings = append(warnings, "the cgroup's CPU quota stopped the process during a run: raise the quota, or use fewer threads")
	}
	return warnings
}
