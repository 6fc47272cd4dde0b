// Package histogram summarises durations in constant memory.
package histogram

import (
	"math"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/gpuspin/gpuspin/results"
)

// Longer durations share the top bucket. The maximum stays exact.
const longest = int64(time.Hour)

const recentSlots = 64

// Histogram keeps two digits of each duration, beside an exact count, minimum,
// maximum, mean and deviation. The zero value is empty.
type Histogram struct {
	buckets  *hdr.Histogram
	count    uint64
	min, max int64
	// The sums are of differences from the first value, which keeps the
	// deviation of long, steady durations from drowning in rounding.
	origin       int64
	sum, squares float64
	// A device's clock moves in steps, so at millions a second its durations
	// take few values. Counting those here first keeps the collector ahead.
	recent [recentSlots]repeat
}

// A repeat is a duration that has not been recorded yet.
type repeat struct{ ns, times int64 }

// Add records a duration in nanoseconds. A negative one counts as 0.
func (h *Histogram) Add(ns int64) {
	if r := &h.recent[(ns^ns>>5)&(recentSlots-1)]; r.ns == ns {
		r.times++
	} else {
		h.record(*r)
		*r = repeat{ns, 1}
	}
}

func (h *Histogram) record(r repeat) {
	if r.times == 0 {
		return
	}
	ns := max(r.ns, 0)
	if h.buckets == nil {
		h.start(ns)
	}
	_ = h.buckets.RecordValues(min(ns, longest), r.times) // It fails only out of range.
	h.count += uint64(r.times)
	h.min, h.max = min(h.min, ns), max(h.max, ns)
	d, times := float64(ns-h.origin), float64(r.times)
	h.sum += d * times
	h.squares += d * d * times
}

func (h *Histogram) flush() {
	for _, r := range h.recent {
		h.record(r)
	}
	clear(h.recent[:])
}

func (h *Histogram) start(origin int64) {
	h.buckets, h.min, h.origin = hdr.New(1, longest, 2), math.MaxInt64, origin
}

// Merge adds all of other's durations.
func (h *Histogram) Merge(other *Histogram) {
	if other.flush(); other.count == 0 {
		return
	}
	if h.buckets == nil {
		h.start(other.origin)
	}
	h.buckets.Merge(other.buckets)
	shift, n := float64(other.origin-h.origin), float64(other.count)
	h.squares += other.squares + 2*shift*other.sum + n*shift*shift
	h.sum += other.sum + n*shift
	h.count += other.count
	h.min, h.max = min(h.min, other.min), max(h.max, other.max)
}

// Total returns the sum of the durations.
func (h *Histogram) Total() float64 {
	h.flush()
	return h.sum + float64(h.count)*float64(h.origin)
}

// Distribution returns the summary, or nil if there is no duration. The
// deviation is the sample form.
func (h *Histogram) Distribution() *results.Distribution {
	if h.flush(); h.count == 0 {
		return nil
	}
	n := float64(h.count)
	at := func(percent float64) int64 { return min(max(h.buckets.ValueAtPercentile(percent), h.min), h.max) }
	return &results.Distribution{
		Count: h.count, MinNs: h.min, MaxNs: h.max, MeanNs: h.Total() / n,
		StdDevNs: math.Sqrt(max(h.squares-h.sum*h.sum/n, 0) / max(n-1, 1)),
		P50Ns:    at(50), P90Ns: at(90), P99Ns: at(99), P999Ns: at(99.9),
	}
}
