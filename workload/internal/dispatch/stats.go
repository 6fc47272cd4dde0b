package dispatch

import (
	"math"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/workload/internal/histogram"
)

// workerStats are what the collector keeps for one worker.
type workerStats struct {
	worker  *worker
	visit   func(*hip.Launch)
	streams []streamStats
	measures
	// tripBegan is when the first launch after a sync was due, or 0.
	tripBegan int64
	// latestEnd is the device time by which all its kernels so far had ended.
	latestEnd int64
	batcher   batcher
}

type streamStats struct {
	// lastEnd is the device time of the end of the previous kernel, if ended.
	lastEnd int64
	ended   bool
	// recorded is the latest end of a kernel in the records, on both clocks.
	recorded struct{ device, host int64 }

	// The watchdog's.
	records      uint64
	waitingSince time.Duration
}

func newWorkerStats(w *worker, streams int) *workerStats {
	return &workerStats{worker: w, streams: make([]streamStats, streams), latestEnd: math.MinInt64}
}

// measures can be merged, from workers into totals.
type measures struct {
	histogram.Set
	overlaps uint64
	// occupiedNs is the time for which streams had work running or long queued.
	occupiedNs int64
}

func (m *measures) merge(other *measures) {
	m.Merge(&other.Set)
	m.overlaps += other.overlaps
	m.occupiedNs += other.occupiedNs
}

// addHostTimes takes the figures that need only the host's clock.
func (a *workerStats) addHostTimes(launch *hip.Launch) {
	a.Launch.Add(launch.End - launch.Begin)
	if a.tripBegan == 0 {
		a.tripBegan = launch.Due
	}
	if launch.Synced != 0 {
		a.Sync.Add(launch.Synced - launch.End)
		a.RoundTrip.Add(launch.Synced - a.tripBegan)
		a.tripBegan = 0
	}
}

// addKernel takes the figures that need only the device's clock.
func (a *workerStats) addKernel(s *streamStats, start, duration int64) {
	a.Kernel.Add(duration)
	switch {
	case !s.ended:
	case start < s.lastEnd:
		a.overlaps++
	default:
		a.Gap.Add(start - s.lastEnd)
	}
	s.lastEnd, s.ended = start+duration, true
}

// place returns the start on the host's clock of the stream's next kernel in
// the records. Where drift has lowered the offset, the kernel is moved up to
// the end of one that it really followed.
func (s *streamStats) place(start, duration, offset int64) int64 {
	placed, first := start+offset, s.recorded.host == 0
	if !first && start >= s.recorded.device {
		placed = max(placed, s.recorded.host)
	}
	if first || start+duration >= s.recorded.device {
		s.recorded.device = start + duration
	}
	s.recorded.host = max(s.recorded.host, placed+duration)
	return placed
}
