package histogram

import (
	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/results"
)

// A Set has a histogram for each of a run's timings.
type Set struct {
	Launch, Latency, Kernel, Gap, Sync, RoundTrip Histogram
}

// Timings returns the summaries.
func (s *Set) Timings() results.Timings {
	return results.Timings{
		Launch: s.Launch.Distribution(), Latency: s.Latency.Distribution(), Kernel: s.Kernel.Distribution(),
		Gap: s.Gap.Distribution(), Sync: s.Sync.Distribution(), RoundTrip: s.RoundTrip.Distribution(),
	}
}

type named struct {
	name string
	*Histogram
}

func (s *Set) all() [6]named {
	return [6]named{
		{"launch", &s.Launch}, {"latency", &s.Latency}, {"kernel", &s.Kernel},
		{"gap", &s.Gap}, {"sync", &s.Sync}, {"round_trip", &s.RoundTrip},
	}
}

// Merge adds all of other's durations.
func (s *Set) Merge(other *Set) {
	for i, h := range s.all() {
		h.Merge(other.all()[i].Histogram)
	}
}

// Since returns the durations that s has and an earlier copy of it lacks. Their
// minimum and maximum are within 1%.
func (s *Set) Since(earlier *Set) *Set {
	added := new(Set)
	for i, h := range s.all() {
		*added.all()[i].Histogram = h.since(earlier.all()[i].Histogram)
	}
	return added
}

func (h *Histogram) since(earlier *Histogram) Histogram {
	h.flush()
	earlier.flush()
	if h.count <= earlier.count {
		return Histogram{}
	}
	counts := h.buckets.Export()
	if earlier.buckets != nil {
		for i, count := range earlier.buckets.Export().Counts {
			counts.Counts[i] = max(counts.Counts[i]-count, 0)
		}
	}
	buckets := hdr.Import(counts)
	shift, n := float64(earlier.origin-h.origin), float64(earlier.count)
	return Histogram{
		buckets: buckets, count: h.count - earlier.count, origin: h.origin,
		min: max(buckets.Min(), h.min), max: min(buckets.Max(), h.max),
		sum:     h.sum - earlier.sum - n*shift,
		squares: h.squares - earlier.squares - 2*shift*earlier.sum - n*shift*shift,
	}
}

// Histograms returns those that are not empty, bar by bar.
func (s *Set) Histograms() (histograms []live.Histogram) {
	for _, h := range s.all() {
		summary := h.Distribution()
		if summary == nil {
			continue
		}
		described := live.Histogram{Name: h.name, Summary: *summary}
		for _, bar := range h.buckets.Distribution() {
			if bar.Count > 0 {
				described.Bars = append(described.Bars, live.Bar{Ns: bar.From, Count: uint64(bar.Count)})
			}
		}
		histograms = append(histograms, described)
	}
	return histograms
}
