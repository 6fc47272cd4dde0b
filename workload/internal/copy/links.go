package copy

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuspin/gpuspin/internal/system/smi"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// settleTime lets a driver's counters catch up with the copies.
const settleTime = 2 * smi.SampleInterval

// A linkWatch follows one device's byte counters through the timed region.
type linkWatch struct {
	device results.Device
	// over is closed when the region is.
	over chan struct{}
	// pcie is the link's state just after the copies, before it can idle.
	pcie atomic.Pointer[results.PCIe]

	mu     sync.Mutex
	gpu    *smi.Device
	meters []*smi.Meter
}

type linkWatches []*linkWatch

func newLinkWatches(devices []results.Device) (watches linkWatches) {
	for _, device := range devices {
		if device.PCIBusID != nil {
			watches = append(watches, &linkWatch{device: device, over: make(chan struct{})})
		}
	}
	return watches
}

// follow is a task of the run's group, so that a hung library is a stall.
func (w *linkWatch) follow(t *watchdog.Task) error {
	ticker := time.NewTicker(smi.SampleInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			w.sample(t)
		case <-w.over:
			return nil
		case <-t.Context().Done():
			return nil
		}
	}
}

// sample reports whether any counter answers.
func (w *linkWatch) sample(t *watchdog.Task) bool {
	defer t.Tick()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, meter := range w.meters {
		meter.Sample()
	}
	return slices.ContainsFunc(w.meters, (*smi.Meter).Live)
}

// restart sets new meters to zero.
func (w *linkWatch) restart(t *watchdog.Task) bool {
	w.mu.Lock()
	if w.gpu == nil {
		w.gpu = smi.Open(w.device)
	}
	if w.gpu != nil {
		w.meters = w.gpu.Meters(w.device)
	}
	w.mu.Unlock()
	return w.sample(t)
}

// settle waits if any of the watches has a counter that answers.
func (watches linkWatches) settle(t *watchdog.Task, live func(*linkWatch, *watchdog.Task) bool) {
	wait := false
	for _, w := range watches {
		wait = live(w, t) || wait
	}
	if wait {
		time.Sleep(settleTime)
	}
}

// begin comes just before the common start. Its first reading is thrown away:
// it is slow, and may lack the end of the warm-up.
func (watches linkWatches) begin(t *watchdog.Task) {
	watches.settle(t, (*linkWatch).restart)
	for _, w := range watches {
		w.restart(t)
	}
}

// end follows the last worker's final sync.
func (watches linkWatches) end(t *watchdog.Task, wall time.Duration) []results.Traffic {
	watches.settle(t, func(w *linkWatch, t *watchdog.Task) bool {
		if w.gpu != nil {
			w.pcie.Store(w.gpu.PCIe())
		}
		return w.sample(t)
	})
	traffic := []results.Traffic{}
	for _, w := range watches {
		close(w.over)
		w.sample(t)
		w.mu.Lock()
		for _, meter := range w.meters {
			traffic = append(traffic, meter.Traffic(wall))
		}
		w.meters = nil
		w.mu.Unlock()
	}
	return traffic
}
