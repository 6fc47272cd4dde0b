package hip

// #include "loop.h"
import "C"

import (
	"sync/atomic"
	"unsafe"
)

// peek returns the stream's next record, if both its halves have arrived.
func (s *streamLedger) peek(shift uint32) (Record, bool) {
	slot := uint32(s.lane.first_slot) + uint32(s.read)
	at := &s.ring[slot&uint32(len(s.ring)-1)]
	record := Record{atomic.LoadUint64(&at.start), atomic.LoadUint64(&at.duration)}
	lap := uint64(uint8(slot>>shift + 1))
	return record, record.start>>C.GS_LAP_SHIFT == lap && record.duration>>C.GS_LAP_SHIFT == lap
}

// drain files each of a stream's new records under the dispatch that it names.
func (g *ledger) drain(stream int, final bool) {
	s, shift := &g.streams[stream], uint32(g.loop.ring_shift)
	for {
		record, ok := s.peek(shift)
		if !ok {
			return
		}
		record.start |= present
		round, node := g.locate(stream, record)
		// A kernel can finish before its launch is in the log. With overlap it
		// can also overtake others, and so be several rounds past the last look.
		if round >= g.logged {
			g.refresh()
			if round < g.logged {
				continue
			}
			if round == g.logged && !final {
				s.awaited = g.logged + 1
				return
			}
		}
		before := s.read
		s.read, s.awaited = s.read+1, 0
		if g.file(stream, round, node, record) && g.graphs {
			g.fileReplay(s, shift)
		}
		if round < g.timedFrom {
			s.tally.WarmupExecuted += s.read - before
		} else {
			s.tally.Executed += s.read - before
		}
	}
}

// fileReplay is the fast path: it files the records that plainly continue the
// last replay, and leaves any other to locate.
func (g *ledger) fileReplay(s *streamLedger, shift uint32) {
	place := s.last.round % g.window
	filed, before, firstID := s.filed[place*g.nodes:][:s.last.nodes], s.read, s.last.firstID
	for ; ; s.read++ {
		record, ok := s.peek(shift)
		node := record.node(firstID)
		if !ok || node >= uint64(len(filed)) || filed[node].Present() {
			break
		}
		filed[node] = Record{record.start | present, record.duration}
	}
	s.got[place] += uint32(s.read - before)
	s.placed += s.read - before
}

// node returns the record's place in a launch whose ids begin at firstID.
func (r Record) node(firstID uint64) uint64 { return (r.id() - firstID) & C.GS_ID_MASK }

// locate finds the dispatch that a record came from.
func (g *ledger) locate(stream int, record Record) (round, node uint64) {
	if !g.graphs {
		const unused = 64 - (C.GS_LAP_SHIFT - C.GS_ID_SHIFT)
		return g.retired + uint64(int64((record.id()-g.retired)<<unused)>>unused), 0
	}
	// No graph runs twice in a row, so one of the last replay's ids is that replay's or a double.
	s := &g.streams[stream]
	node = record.node(s.last.firstID)
	if node < s.last.nodes && g.loop.turns > 1 {
		return s.last.round, node
	}
	if node < s.last.nodes && s.last.round >= g.retired && !s.filed[s.last.round%g.window*g.nodes+node].Present() {
		return s.last.round, node
	}
	// Any replay that this passes over was lost.
	for round = max(s.next, g.retired); round < g.logged; round++ {
		entry := g.entry(round%g.window, stream)
		node = record.node(uint64(entry.first_id))
		if node < uint64(entry.dispatches) {
			return round, node
		}
	}
	if s.awaited != 0 && g.logged >= s.awaited {
		return s.last.round, g.nodes // No launch owes this record.
	}
	return g.logged, 0
}

// file reports whether the record found a dispatch that had none.
func (g *ledger) file(stream int, round, node uint64, record Record) bool {
	s := &g.streams[stream]
	if round >= g.retired && round < g.logged {
		place := round % g.window
		entry := g.entry(place, stream)
		if node < uint64(entry.dispatches) && !s.filed[place*g.nodes+node].Present() {
			s.filed[place*g.nodes+node] = record
			s.last, s.next = filing{round, uint64(entry.sequence), uint64(entry.first_id), uint64(entry.dispatches)}, round+1
			s.got[place]++
			s.placed++
			return true
		}
	}
	// A loop that was stopped inside a round has launches that it never logged.
	if round == g.logged && g.stopped() {
		return false
	}
	s.tally.Doubled++
	switch {
	case s.tally.FirstDoubled != nil || round < g.timedFrom || round >= g.logged:
	case !g.graphs:
		s.tally.FirstDoubled = new(round - g.timedFrom)
	case node < s.last.nodes:
		s.tally.FirstDoubled = new(s.last.sequence + node)
	}
	return false
}

func (g *ledger) stopped() bool {
	return atomic.LoadUint32((*uint32)(unsafe.Pointer(&g.loop.stop))) != 0
}
