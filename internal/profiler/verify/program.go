package verify

import (
	"fmt"
	"strings"

	"github.com/gpuspin/gpuspin/results"
)

// What a worker does follows from its settings. A dispatch's place counts its
// stream's dispatches from the first of the warm-up.

// batched is true where one launch holds many dispatches.
func batched(c results.DispatchConfig) bool { return c.Launch != "stream" && c.GraphSize > 0 }

// hasCalls is false where launches and waits bypass the runtime.
func hasCalls(c results.DispatchConfig) bool { return c.Launch != "queue" }

// unknownWait is the Wait of a run that does not say how or when it waited.
const unknownWait = "unknown"

// phase gives the places that begin and end the warm-up or the timed region.
func (s *stream) phase(warm bool) (from, to uint64) {
	if warm {
		return 0, min(s.warmup, s.records.most)
	}
	return min(s.warmup, s.records.most), s.records.most
}

// position is what a tag counts: a dispatch's node in its graph, or else its sequence number.
func (s *stream) position(place uint64) uint64 {
	if place >= s.warmup {
		place -= s.warmup
	}
	if c := &s.config; c.GraphSize > 0 && c.Launch != "stream" {
		if c.SyncEvery > 0 {
			place %= c.SyncEvery
		}
		place %= uint64(c.GraphSize)
	}
	return place
}

// launchEnd is the place after the launch that holds place. A launch never runs
// past a sync or the end of its phase.
func (s *stream) launchEnd(place uint64) uint64 {
	c := &s.config
	if c.GraphSize <= 0 || c.Launch == "stream" {
		return place + 1
	}
	from, to := s.phase(place < s.warmup)
	size := uint64(c.GraphSize) - s.position(place)
	if c.SyncEvery > 0 {
		size = min(size, c.SyncEvery-(place-from)%c.SyncEvery)
	}
	return max(min(place+size, to), place+1)
}

// grid is what the trace should show for the stream's kernel at that place.
func (s *stream) grid(place uint64) uint32 {
	return uint32(s.config.Shape(s.index, s.position(place)).Grid)
}

func (s *stream) block() int64 { return int64(s.config.Shape(s.index, 0).Block) }

// dispatches names the kernels from one place up to another, as the records number them.
func (s *stream) dispatches(from, to uint64) string {
	switch {
	case from < s.warmup && to > s.warmup:
		return s.dispatches(from, s.warmup) + " and " + s.dispatches(s.warmup, to)
	case from < s.warmup:
		return "warm-up " + stretch(from, to)
	}
	return stretch(from-s.warmup, to-s.warmup)
}

func stretch(from, to uint64) string {
	if to == from+1 {
		return fmt.Sprintf("dispatch %d", from)
	}
	return fmt.Sprintf("dispatches %d to %d", from, to-1)
}

// A dispatchList counts places on one stream, and remembers the first few stretches of them.
type dispatchList struct {
	count, last uint64
	stretches   []gap
}

// add takes places in rising order, and passes over those that it already has.
func (l *dispatchList) add(from, to uint64) {
	const mostStretches = 3
	from = max(from, l.last)
	if from >= to {
		return
	}
	if n := len(l.stretches); n > 0 && l.stretches[n-1].to == from {
		l.stretches[n-1].to = to
	} else if n < mostStretches {
		l.stretches = append(l.stretches, gap{from, to})
	}
	l.count, l.last = l.count+to-from, to
}

func (l *dispatchList) name(s *stream) string {
	var parts []string
	rest := l.count
	for _, g := range l.stretches {
		parts, rest = append(parts, s.dispatches(g.from, g.to)), rest-(g.to-g.from)
	}
	if rest > 0 {
		return strings.Join(parts, ", ") + " and " + count(rest) + " more"
	}
	return strings.Join(parts, ", ")
}
