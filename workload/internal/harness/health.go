package harness

import (
	"fmt"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/internal/system/smi"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

const healthPeriod = int64(time.Second)

// A healthWatch reads the devices on a goroutine of its own, since a call takes
// milliseconds, and for ever if the driver is wedged.
type healthWatch struct {
	// all has each device that was used, and nil for one that no library knows.
	all map[int]*smi.Watch
	// current are those of this run.
	current []*smi.Watch
	due     int64
	// done is closed when the reading under way is over. It is nil before the first.
	done chan struct{}
}

func nowUnixNs() int64 { return UnixNs(hip.Now()) }

// watchHealth starts a run's watch. A device's first run reads its counters, and
// each later one counts from where the last ended.
func (h *Harness) watchHealth(devices []results.Device) error {
	w := &h.health
	if h.options.Live.NoHealth || h.current == nil || !h.Backend().IsGPU() {
		return nil
	}
	if w.all == nil {
		w.all = map[int]*smi.Watch{}
	}
	w.current = nil
	for _, device := range devices {
		if _, known := w.all[device.Index]; !known {
			var watch *smi.Watch
			err := h.Guard("reading the device's health", func(*watchdog.Task) error {
				watch = smi.Open(device).Watch()
				if watch != nil {
					watch.Read(nowUnixNs, false)
				}
				return nil
			})
			if err != nil {
				return err
			}
			w.all[device.Index] = watch
		}
		if watch := w.all[device.Index]; watch != nil {
			watch.Restart(device.Index)
			w.current = append(w.current, watch)
		}
	}
	return nil
}

func (w *healthWatch) read(underLoad bool) {
	done, watches := make(chan struct{}), w.current
	w.done = done
	go func() {
		defer close(done)
		for _, watch := range watches {
			watch.Read(nowUnixNs, underLoad)
		}
	}()
}

func (w *healthWatch) busy() bool {
	select {
	case <-w.done:
		return false
	default:
		return w.done != nil
	}
}

// sampleHealth reads half-way through each second, so that an interval has a fresh sample.
func (h *Harness) sampleHealth(start int64) {
	w, now := &h.health, hip.Now()
	if len(w.current) == 0 || now < max(w.due, start+healthPeriod/2) || w.busy() {
		return
	}
	h.warnOfHealth(h.healthSoFar())
	w.due = now + healthPeriod - (now-start-healthPeriod/2)%healthPeriod
	w.read(true)
}

func (h *Harness) healthSoFar() (all []results.Health) {
	for _, watch := range h.health.current {
		all = append(all, watch.Health())
	}
	return all
}

// finishHealth reads once more, however the run ended, since a fault is most likely after a failure.
func (h *Harness) finishHealth() []results.Health {
	w := &h.health
	if len(w.current) == 0 {
		return nil
	}
	wait := 2*time.Second + time.Duration(len(w.current))*250*time.Millisecond
	if h.leftBusy || h.ctx.Err() != nil {
		wait /= 8
	}
	w.read(false)
	select {
	case <-w.done:
	case <-time.After(wait):
		h.options.Live.NoHealth = true
		h.Warn(h.Backend().Management.Name + " stopped answering, so the devices' health is unknown from then on")
		all := h.healthSoFar()
		for i := range all {
			// A count of none would claim that the whole run was checked.
			for _, count := range []**uint64{&all[i].CorrectedECC, &all[i].UncorrectedECC, &all[i].RetiredRows, &all[i].PCIeReplays, &all[i].EventCount} {
				if *count != nil && **count == 0 {
					*count = nil
				}
			}
		}
		w.current = nil
		return all
	}
	all := h.healthSoFar()
	h.warnOfHealth(all)
	w.current = nil
	return all
}

// warnOfHealth leaves the figures to the run, so that a long one warns once.
func (h *Harness) warnOfHealth(all []results.Health) {
	for i := range all {
		health := &all[i]
		for _, kind := range live.HardwareErrors(health) {
			if kind.Count > 0 {
				h.Warn(fmt.Sprintf("device %d had a new %s during a run (see its health)", health.Device, kind.Noun))
			}
		}
		for _, event := range health.Events {
			h.Warn(fmt.Sprintf("device %d's driver reported: %s", health.Device, event.Name))
		}
		if len(health.Throttling) > 0 {
			h.Warn(throttledWarning(health.Device, health.Throttling))
		}
	}
}

func throttledWarning(device int, reasons []string) string {
	return fmt.Sprintf("device %d was throttled: %s", device, strings.Join(reasons, ", "))
}
