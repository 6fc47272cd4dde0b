package dispatch

import (
	"slices"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/dispatch/clockmap"
	"github.com/gpuspin/gpuspin/workload/internal/sink"
)

const (
	// A window ends at whichever comes first.
	windowNs       = int64(100 * time.Millisecond)
	windowLaunches = 1 << 13
	windowKernels  = 1 << 16

	// A launch that returned this long before the previous kernel ended was
	// waiting for the device, and not just on its way there.
	queuedNs = int64(20 * time.Microsecond)
)

// A timeline puts one device's kernels on the host's clock. The offset between
// the clocks is known only at the end of a window, so whatever needs both
// clocks waits here until then.
type timeline struct {
	runID          string
	records        *sink.Queue
	paced          bool
	longestBatchNs int64
	// nsPerTick is 0 if the device's rate is unknown, and then so are its times.
	nsPerTick float64
	// Device times are nanoseconds since origin started.
	origin hip.Record
	clock  *clockmap.Mapper

	opened   int64
	bounded  bool
	launches []heldLaunch
	// raw has the records of those launches, if a sink takes batches.
	raw []hip.Record
	// made is the last batch that a sink wanted.
	made results.Batch
}

type heldLaunch struct {
	stats                   *workerStats
	stream, dispatches      int
	sequence                uint64
	due, begin, end, synced int64
	// kernels counts its records. The rest is device time: the start of the
	// first, the end of the last, and the end of the stream's previous kernel.
	kernels               int
	first, last, previous int64
}

func newTimeline(runID string, wallClockKHz int, paced bool, records *sink.Queue, longestBatchNs int64) *timeline {
	t := &timeline{runID: runID, records: records, paced: paced, longestBatchNs: longestBatchNs, clock: clockmap.New(), launches: make([]heldLaunch, 0, windowLaunches)}
	if wallClockKHz != 0 {
		t.nsPerTick = 1e6 / float64(wallClockKHz)
	}
	return t
}

func (t *timeline) add(a *workerStats, launch *hip.Launch) {
	a.addHostTimes(launch)
	held := heldLaunch{
		stats: a, stream: a.worker.index*len(a.streams) + launch.Stream, dispatches: len(launch.Records),
		sequence: launch.Sequence, due: launch.Due, begin: launch.Begin, end: launch.End, synced: launch.Synced,
	}
	if t.nsPerTick != 0 {
		t.addKernels(&held, &a.streams[launch.Stream], launch.Records)
		if t.records != nil {
			t.raw = append(t.raw, launch.Records...)
		}
	}
	if held.kernels > 0 {
		t.bounded = true
		t.clock.After(held.first, launch.Begin)
		t.clock.Before(held.last, launch.Seen)
		// A sync waits for all of the worker's streams.
		a.latestEnd = max(a.latestEnd, held.last)
		if launch.Synced != 0 {
			t.clock.Before(a.latestEnd, launch.Synced)
		}
	}
	if len(t.launches) == 0 {
		t.opened = launch.Seen
	}
	t.launches = append(t.launches, held)
	if len(t.launches) == windowLaunches || len(t.raw) >= windowKernels {
		t.closeWindow(launch.Seen)
	}
}

func (t *timeline) addKernels(held *heldLaunch, s *streamStats, records []hip.Record) {
	for _, record := range records {
		if !record.Present() {
			s.ended = false // The gap around a lost kernel is unknown.
			continue
		}
		if !t.origin.Present() {
			t.origin = record
		}
		start, duration := t.deviceTimes(record)
		if held.kernels == 0 {
			held.first, held.last, held.previous = start, start, start
			if s.ended {
				held.previous = s.lastEnd
			}
		}
		held.kernels++
		held.first, held.last = min(held.first, start), max(held.last, start+duration)
		held.stats.addKernel(s, start, duration)
	}
}

func (t *timeline) deviceTimes(record hip.Record) (start, duration int64) {
	return int64(float64(record.Since(t.origin)) * t.nsPerTick), int64(float64(record.Ticks()) * t.nsPerTick)
}

// advance closes a window that has grown old.
func (t *timeline) advance(now int64) {
	if len(t.launches) > 0 && now-t.opened >= windowNs {
		t.closeWindow(now)
	}
}

func (t *timeline) closeWindow(now int64) {
	var offset, recordOffset int64
	if t.bounded {
		offset = t.clock.Close(now)
	}
	if t.bounded && t.records != nil {
		recordOffset = t.clock.ForRecords(slices.ContainsFunc(t.launches, func(held heldLaunch) bool { return held.stats.tripBegan != 0 }))
	}
	raw := t.raw
	for i := range t.launches {
		held := &t.launches[i]
		if held.kernels > 0 {
			t.addMappedTimes(held, offset)
		}
		if t.records != nil {
			count := min(held.dispatches, len(raw))
			t.addToBatch(held, raw[:count], recordOffset)
			raw = raw[count:]
		}
	}
	t.launches, t.raw, t.bounded = t.launches[:0], t.raw[:0], false
}

func (t *timeline) addMappedTimes(held *heldLaunch, offset int64) {
	// Counting from the schedule keeps a stall from hiding the launches that it delayed.
	from := held.begin
	if t.paced {
		from = held.due
	}
	held.stats.Latency.Add(held.first + offset - from)
	busyFrom := max(held.first, held.previous)
	if held.end+queuedNs < held.previous+offset {
		busyFrom = held.previous
	}
	held.stats.occupiedNs += max(held.last-busyFrom, 0)
}

// finish closes the last window, and writes the batches that a stop left open.
func (t *timeline) finish(stats []*workerStats) {
	t.closeWindow(hip.Now())
	for _, a := range stats {
		t.closeBatch(a)
	}
}
