package hip

// #include "loop.h"
import "C"

import (
	"sync/atomic"
	"unsafe"
)

// Record is one dispatch's entry in the ledger, in ticks of the device's wall
// clock. The zero Record stands for a dispatch that left none.
type Record struct {
	start, duration uint64
}

// present takes the place of the lap once a record is out of its ring.
const present = 1 << 63

// Present reports whether the dispatch left a record.
func (r Record) Present() bool { return r.start&present != 0 }

// Ticks returns the kernel's duration.
func (r Record) Ticks() int64 { return int64(r.duration & C.GS_DURATION_MASK) }

func (r Record) id() uint64 { return r.duration >> C.GS_ID_SHIFT & C.GS_ID_MASK }

// Since returns the ticks from other's start to this record's. A record holds
// too few bits of the clock for its start to mean anything alone.
func (r Record) Since(other Record) int64 {
	const unused = 64 - C.GS_LAP_SHIFT
	return int64((r.start-other.start)<<unused) >> unused
}

// Launch is one launch call, with the records of its dispatches. Times are on
// the clock of [Now].
type Launch struct {
	Stream int
	// Sequence is that of its first dispatch, on its stream, without warm-up.
	Sequence uint64
	// Due is when it was scheduled, or in an unpaced loop when its turn came.
	// Begin and End bracket the call.
	Due, Begin, End int64
	// Synced is when the wait that followed this launch returned, or 0.
	Synced int64
	// Seen is a time by which all its records had been written.
	Seen    int64
	Records []Record
}

// Tally is one stream's account.
type Tally struct {
	Dispatched, Executed             uint64
	WarmupDispatched, WarmupExecuted uint64
	// Lost and Doubled include warm-up. FirstLost and FirstDoubled are sequence
	// numbers, and nil where none is known.
	Lost, Doubled           uint64
	FirstLost, FirstDoubled *uint64
	PeakBacklog             uint64
	RingRecords             int
	// Waiting is true while the stream owes a record.
	Waiting bool
}

// A ledger first files each record under the dispatch that it names. It then
// retires rounds in order, once they are complete or known to be over.
type ledger struct {
	loop    *C.gs_loop
	streams []streamLedger
	log     []C.gs_launch
	synced  []C.int64_t
	window  uint64
	nodes   uint64 // per launch
	graphs  bool
	retired uint64
	// logged and timedFrom are the loop's, as last read.
	logged, timedFrom uint64
	launch            Launch
}

type streamLedger struct {
	lane  *C.gs_lane
	ring  []Record
	read  uint64
	filed []Record // by round in the window, then by node
	got   []uint32 // records filed, by round in the window
	// Graphs take turns, so an id does not name its round. last is the launch of the
	// latest record filed, and next the round after it.
	last filing
	next uint64
	// awaited is the length that the log needs for the next record's launch to be in it, or 0.
	awaited uint64
	placed  uint64
	tally   Tally
}

// A filing is a launch that records went to. The zero value takes none.
type filing struct {
	round, sequence, firstID, nodes uint64
}

func (g *ledger) open(loop *C.gs_loop, lanes []C.gs_lane) {
	*g = ledger{
		loop: loop, window: uint64(loop.window), nodes: max(uint64(loop.graph_size), 1),
		graphs: loop.graph_size > 0,
		log:    unsafe.Slice(loop.log, int(loop.window)*len(lanes)),
		synced: unsafe.Slice(loop.synced, loop.window),
	}
	for i := range lanes {
		s := streamLedger{
			lane:  &lanes[i],
			ring:  unsafe.Slice((*Record)(unsafe.Pointer(lanes[i].ring)), 1<<loop.ring_shift),
			filed: make([]Record, g.window*g.nodes),
			got:   make([]uint32, g.window),
		}
		clear(s.filed) // The page faults then come before the timed region.
		g.streams = append(g.streams, s)
	}
}

func (g *ledger) read(stream int) uint64 {
	if g.streams == nil {
		return 0
	}
	return g.streams[stream].read
}

// Collect reads new records, and passes visit each timed launch that is over,
// in launch order. The Launch is valid during the call. The loop stops when it
// is a backlog ahead, so Collect must be called every millisecond or so. It
// returns the number of timed records read.
//
// The last call has final set. It also passes on the launches of a stopped
// loop that are still incomplete.
func (l *Loop) Collect(final bool, visit func(*Launch)) (executed uint64) {
	g := &l.ledger
	// This is read before the rings, so that a settled round has nothing more to come.
	settled := shared(&g.loop.settled)
	g.refresh()
	for i := range g.streams {
		s := &g.streams[i]
		before := s.tally.Executed
		launched := shared(&s.lane.dispatched[0]) + shared(&s.lane.dispatched[1])
		if accounted := s.read + s.tally.Lost; launched > accounted {
			s.tally.PeakBacklog = max(s.tally.PeakBacklog, launched-accounted)
		}
		g.drain(i, final)
		executed += s.tally.Executed - before
	}
	if g.retired < g.logged {
		seen := Now()
		for g.retired < g.logged && (final || g.over(settled)) {
			g.retire(g.retired < settled, seen, visit)
		}
		atomic.StoreUint64((*uint64)(unsafe.Pointer(&g.loop.retired)), g.retired)
	}
	return executed
}

func (g *ledger) refresh() {
	g.logged = shared(&g.loop.logged)
	g.timedFrom = shared(&g.loop.timed_from)
}

func (g *ledger) entry(place uint64, stream int) *C.gs_launch {
	return &g.log[int(place)*len(g.streams)+stream]
}

// over reports whether the oldest round needs nothing more.
func (g *ledger) over(settled uint64) bool {
	place := g.retired % g.window
	if int64(shared(&g.synced[place])) == C.GS_SYNC_PENDING {
		return false
	}
	for i := 0; i < len(g.streams) && g.retired >= settled; i++ {
		if g.streams[i].got[place] != uint32(g.entry(place, i).dispatches) {
			return false
		}
	}
	return true
}

func (g *ledger) retire(settled bool, seen int64, visit func(*Launch)) {
	place, timed := g.retired%g.window, g.retired >= g.timedFrom
	last := len(g.streams) - 1
	for last > 0 && g.entry(place, last).dispatches == 0 {
		last--
	}
	for i := range last + 1 {
		s, entry := &g.streams[i], g.entry(place, i)
		records := s.filed[place*g.nodes:][:entry.dispatches]
		if settled && int(s.got[place]) < len(records) {
			s.noteLost(records, uint64(entry.sequence), timed)
			if g.retired >= s.next {
				s.last = filing{} // Its graph's turn may have come again.
			}
		}
		if timed && len(records) > 0 {
			g.launch = Launch{
				Stream: i, Sequence: uint64(entry.sequence), Seen: seen, Records: records,
				Due: int64(entry.due), Begin: int64(entry.begin), End: int64(entry.end),
			}
			if i == last {
				g.launch.Synced = max(int64(shared(&g.synced[place])), 0)
			}
			visit(&g.launch)
		}
		clear(records)
		s.got[place] = 0
	}
	g.retired++
}

func (s *streamLedger) noteLost(records []Record, sequence uint64, timed bool) {
	for node, record := range records {
		if record.Present() {
			continue
		}
		if s.tally.Lost++; s.tally.FirstLost == nil && timed {
			s.tally.FirstLost = new(sequence + uint64(node))
		}
	}
}

// Tally returns a stream's account. It belongs to the goroutine that collects.
func (l *Loop) Tally(stream int) Tally {
	s := &l.ledger.streams[stream]
	tally := s.tally
	tally.Dispatched, tally.WarmupDispatched = shared(&s.lane.dispatched[0]), shared(&s.lane.dispatched[1])
	tally.RingRecords = len(s.ring)
	_, unread := s.peek(uint32(l.c.ring_shift))
	tally.Waiting = !unread && tally.Dispatched+tally.WarmupDispatched > s.placed+tally.Lost
	return tally
}
