package harness

import (
	"sync"
	"time"

	"github.com/gpuspin/gpuspin/results"
)

const (
	seriesLength = 200
	// Records are collected every few milliseconds, so finer would show only that.
	finestInterval = int64(4 * time.Millisecond)
)

// A Series counts records over time in fixed memory, by doubling its interval
// whenever it is full. It is safe for concurrent use.
type Series struct {
	mu       sync.Mutex
	doubling int
	counts   [seriesLength]uint64
	used     int
	sum      uint64
}

// Add spreads records evenly over the time in which they arrived, given in
// nanoseconds from the start. Booking them at its end would show the
// collector's rhythm, and not the device's.
func (s *Series) Add(from, to int64, count uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	from, to = max(from, 0), max(to, 0)
	for to/finestInterval>>s.doubling >= seriesLength {
		var halved [seriesLength]uint64
		for i, count := range s.counts {
			halved[i/2] += count
		}
		s.counts, s.used = halved, (s.used+1)/2
		s.doubling++
	}
	s.sum += count
	interval := finestInterval << s.doubling
	last := to / interval
	for at := from / interval; at < last; at++ {
		end := (at + 1) * interval
		part := uint64(float64(count) * float64(end-from) / float64(to-from))
		s.counts[at] += part
		from, count = end, count-part
	}
	s.counts[last] += count
	s.used = max(s.used, int(last)+1)
}

// Total is all that was added.
func (s *Series) Total() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sum
}

// Result is nil if nothing was added.
func (s *Series) Result() *results.Series {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used == 0 {
		return nil
	}
	return &results.Series{IntervalNs: finestInterval << s.doubling, Executed: append([]uint64{}, s.counts[:s.used]...)}
}
