package histogram

import "github.com/gpuspin/gpuspin/results"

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
