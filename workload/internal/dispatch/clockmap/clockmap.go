// Package clockmap puts a device's times on the host's clock without a
// calibration kernel.
//
// A kernel starts after its launch began, and ends before its record was seen.
// Each fact bounds the offset between the clocks from one side. The clocks
// drift, so the offset is settled anew for each short window.
package clockmap

import "math"

// Drift is 4 to 14 parts per million on an H100. This allows for NTP as well.
const maxDrift = 100e-6

const unbounded = math.MaxInt64 / 4

// Mapper finds the offset to add to a device time. Use [New].
type Mapper struct {
	low, high int64 // this window's bounds
	// The last window's outcome.
	lastLow, lastHigh, offset, closedAt int64
	// tightest is the least half-width so far: about how far the truth lies
	// from a bound that is as good as they get.
	tightest int64
	// held is the last offset for records if work was in flight at the end of its window.
	held int64

	// Windows counts the windows closed, and MaxError is the most that any of
	// their offsets can be wrong by.
	Windows  int
	MaxError int64
}

// New returns a mapper that knows nothing yet.
func New() *Mapper {
	return &Mapper{low: -unbounded, high: unbounded, lastLow: -unbounded, lastHigh: unbounded, tightest: unbounded, held: -unbounded}
}

// After notes that a device time came after a host time.
func (m *Mapper) After(device, host int64) { m.low = max(m.low, host-device) }

// Before notes that a device time came before a host time.
func (m *Mapper) Before(device, host int64) { m.high = min(m.high, host-device) }

// Close ends a window, which has a bound on each side, and returns its offset.
func (m *Mapper) Close(now int64) int64 {
	// Behind a backlog no kernel starts soon after its launch, so an earlier
	// window's bound may be the better one, even when widened for drift.
	slack := int64(float64(now-m.closedAt)*maxDrift) + 1
	low, high := max(m.low, m.lastLow-slack), min(m.high, m.lastHigh+slack)
	if low > high {
		low, high = m.low, m.high
	}
	if low > high {
		// A coarse or misreported clock. No kernel then starts before its launch.
		m.offset = low
		m.MaxError = max(m.MaxError, low-high)
		m.lastLow, m.lastHigh = -unbounded, unbounded
	} else {
		m.tightest = min(m.tightest, (high-low)/2)
		m.offset = min(max(m.offset, low+m.tightest), high-m.tightest)
		m.MaxError = max(m.MaxError, m.offset-low, high-m.offset)
		m.lastLow, m.lastHigh = low, high
	}
	m.low, m.high, m.closedAt = -unbounded, unbounded, now
	m.Windows++
	return m.offset
}

// ForRecords follows Close, and returns the window's offset for times that are
// written down. inFlight says that some of its kernels have not been synced yet.
//
// Close's estimate may be too high. If it then fell while a stream was busy, a
// kernel would seem to start before the one ahead of it had ended. So work in
// flight gets the lower bound, which only drift can prove too high.
func (m *Mapper) ForRecords(inFlight bool) int64 {
	offset := m.offset
	if m.lastLow != -unbounded {
		if inFlight {
			offset = m.lastLow
		}
		offset = max(offset, min(m.held, m.lastHigh))
		m.MaxError = max(m.MaxError, offset-m.lastLow, m.lastHigh-offset)
	}
	m.held = -unbounded
	if inFlight {
		m.held = offset
	}
	return offset
}
