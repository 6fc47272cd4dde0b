package smi

import (
	"cmp"
	"slices"
	"sync"

	"github.com/gpuspin/gpuspin/results"
)

// A reading is a device's sensors, and its counters since its driver started.
type reading struct {
	results.HealthSample
	correctedECC, uncorrectedECC, retiredRows, pcieReplays *uint64
	// throttled has a counter for each cause that the library keeps one for. They
	// are in nanoseconds or, if ticks is not 0, in steps of that counter.
	throttled []throttleCounter
	ticks     uint64
	// events are the faults since the last reading, and nil if they are unknown.
	events []string
}

type throttleCounter struct {
	reason string
	count  uint64
}

const (
	mostSamples = 200
	mostEvents  = 32
	// leastThrottled is the share of the time from which a counter names its cause.
	leastThrottled = 0.01
)

// A Watch adds up one device's health over a run. It is safe for concurrent use.
type Watch struct {
	gpu managed
	// reading is held over a call to the library, which may block, and mu never is.
	reading, mu sync.Mutex
	last        *reading
	health      results.Health
	// Of the samples so far, one in every stride is kept, and the latest.
	samples, stride int
	latest          *results.HealthSample
}

// Watch returns nil without a management library. Its first reading only sets
// the counters' starting values.
func (d *Device) Watch() *Watch {
	if d == nil || d.gpu == nil {
		return nil
	}
	return &Watch{gpu: d.gpu, stride: 1}
}

// Restart begins a new run, which counts from the last reading.
func (w *Watch) Restart(device int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.health, w.samples, w.stride, w.latest = results.Health{Device: device}, 0, 1, nil
}

// Read takes a reading. Unless the device is under load, its sensors count only if there are no others.
func (w *Watch) Read(now func() (unixNs int64), underLoad bool) {
	w.reading.Lock()
	defer w.reading.Unlock()
	r := w.gpu.health()
	r.UnixNs = now()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.last == nil {
		w.last = &r
		return
	}
	w.addCounts(&r)
	w.addThrottling(&r)
	if underLoad || w.latest == nil {
		w.addSample(r.HealthSample)
	}
	w.last = &r
}

func (w *Watch) addCounts(r *reading) {
	// A reading that failed keeps the earlier value, so the next one makes up for it.
	add := func(sum **uint64, before *uint64, after **uint64) {
		if before != nil && *after != nil {
			added := **after
			if added >= *before { // Otherwise a reset has cleared the counter.
				added -= *before
			}
			*sum = plus(*sum, added)
		}
		*after = cmp.Or(*after, before)
	}
	h := &w.health
	add(&h.CorrectedECC, w.last.correctedECC, &r.correctedECC)
	add(&h.UncorrectedECC, w.last.uncorrectedECC, &r.uncorrectedECC)
	add(&h.RetiredRows, w.last.retiredRows, &r.retiredRows)
	add(&h.PCIeReplays, w.last.pcieReplays, &r.pcieReplays)
	if r.events == nil {
		return
	}
	h.EventCount, h.Events = plus(h.EventCount, uint64(len(r.events))), append([]results.HealthEvent{}, h.Events...)
	for _, name := range r.events[:min(len(r.events), mostEvents-len(h.Events))] {
		h.Events = append(h.Events, results.HealthEvent{UnixNs: r.UnixNs, Name: name})
	}
}

// plus makes a new value, since copies of the health share the old one.
func plus[T int64 | uint64](sum *T, more T) *T {
	if sum != nil {
		more += *sum
	}
	return &more
}

// addThrottling takes the largest of the counters, because causes overlap.
// Without counters, a reading that shows a cause stands for the time since the last.
func (w *Watch) addThrottling(r *reading) {
	elapsed := max(r.UnixNs-w.last.UnixNs, 1)
	whole := float64(elapsed)
	if r.ticks != 0 {
		whole = max(float64(r.ticks)-float64(w.last.ticks), 1)
	}
	share, counted, reasons := 0.0, false, slices.Clone(r.Throttling)
	for _, after := range r.throttled {
		i := slices.IndexFunc(w.last.throttled, func(c throttleCounter) bool { return c.reason == after.reason })
		if i < 0 {
			continue
		}
		own := min((float64(after.count)-float64(w.last.throttled[i].count))/whole, 1)
		share, counted = max(share, own), true
		if own >= leastThrottled {
			reasons = append(reasons, after.reason)
		}
	}
	if !counted && r.Throttling == nil {
		return
	}
	if !counted && len(reasons) > 0 {
		share = 1
	}
	union := func(a, b []string) []string {
		all := append(append([]string{}, a...), b...)
		slices.Sort(all)
		return slices.Compact(all)
	}
	r.Throttling = union(reasons, nil)
	w.health.ThrottledNs, w.health.Throttling = plus(w.health.ThrottledNs, int64(share*float64(elapsed))), union(w.health.Throttling, reasons)
}

func (w *Watch) addSample(sample results.HealthSample) {
	higher := func(a, b *float64) *float64 {
		if a == nil || b != nil && *b > *a {
			return b
		}
		return a
	}
	h := &w.health
	h.MaxTemperatureC, h.MaxPowerW = higher(h.MaxTemperatureC, sample.TemperatureC), higher(h.MaxPowerW, sample.PowerW)
	if w.latest != nil && (w.samples-1)%w.stride == 0 {
		h.Samples = append(h.Samples, *w.latest)
	}
	if len(h.Samples) == mostSamples {
		for i := range mostSamples / 2 {
			h.Samples[i] = h.Samples[2*i]
		}
		h.Samples, w.stride = h.Samples[:mostSamples/2], 2*w.stride
	}
	w.latest, w.samples = &sample, w.samples+1
}

// Health is that of the run so far. It never waits for the library.
func (w *Watch) Health() results.Health {
	w.mu.Lock()
	defer w.mu.Unlock()
	health := w.health
	health.Samples = append([]results.HealthSample{}, health.Samples...)
	if w.latest != nil {
		health.Samples = append(health.Samples, *w.latest)
	}
	return health
}
