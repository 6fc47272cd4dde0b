package model

import (
	"fmt"
	"slices"
)

// The work forms a graph, and the builder asks all the time whether one piece
// must end before another. To answer that quickly, the work is dealt into
// chains, and each place in the program has a vector clock over the chains.

// maxChains bounds the work that may be in flight side by side.
const maxChains = 4096

// A position is a piece of work's place in its chain. The zero value comes before everything.
type position struct{ chain, count int32 }

// A clock has, for each chain, how much of it has ended. It is never changed once it is in a point.
type clock []int32

func (c clock) covers(p position) bool {
	return p.count == 0 || int(p.chain) < len(c) && c[p.chain] >= p.count
}

func (c clock) coversAll(other clock) bool {
	for chain, count := range other {
		if !c.covers(position{int32(chain), count}) {
			return false
		}
	}
	return true
}

func (c *clock) add(p position) {
	if missing := int(p.chain) + 1 - len(*c); missing > 0 {
		*c = append(*c, make(clock, missing)...)
	}
	(*c)[p.chain] = max((*c)[p.chain], p.count)
}

// A point is the end of one piece of work, and so of all that came before it.
// The zero value is the start of the program.
type point struct {
	clock    clock
	work     int
	position position
}

// add appends work that follows all the points.
func (b *builder) add(work Work, after ...point) point {
	var merged clock
	// A later point tends to cover the earlier ones, which then need no edge.
	for _, p := range slices.Backward(after) {
		if merged.covers(p.position) {
			continue
		}
		work.After = append(work.After, p.work)
		if len(p.clock) > len(merged) {
			merged = append(merged, make(clock, len(p.clock)-len(merged))...)
		}
		for chain, count := range p.clock {
			merged[chain] = max(merged[chain], count)
		}
	}
	chain := 0
	for chain < len(b.chains) && !merged.covers(position{int32(chain), b.chains[chain]}) {
		chain++
	}
	if chain == len(b.chains) {
		b.chains = append(b.chains, 0)
	}
	b.chains[chain]++
	work.position = position{int32(chain), b.chains[chain]}
	merged.add(work.position)
	b.plan.Work = append(b.plan.Work, work)
	return point{merged, len(b.plan.Work) - 1, work.position}
}

// meet returns the point at which all the points are reached.
func (b *builder) meet(points ...point) point {
	for _, p := range points {
		if !slices.ContainsFunc(points, func(other point) bool { return !p.clock.covers(other.position) }) {
			return p
		}
	}
	return b.add(Work{}, points...)
}

// checkSize refuses a program that has grown past a limit.
func (b *builder) checkSize() error {
	for _, limit := range []struct {
		count, most int
		what        string
	}{
		{len(b.plan.steps), MaxSteps, "operations, counting each repeat and each copy of a thread"},
		{len(b.plan.Work), MaxWork, "kernels, copies and waits on the device"},
		{len(b.chains), maxChains, "streams and branches that nothing has waited for"},
		{len(b.plan.Threads), MaxThreads, "threads"},
		{b.running, MaxRunning, "threads at one time"},
		{b.streams, MaxStreams, "streams at one time"},
		{b.plan.HostBytes + b.plan.DeviceBytes, MaxBufferBytes, "bytes of buffers"},
		{b.plan.Loops, MaxLoops, "while nodes"},
		{b.copiedNodes, maxCopiedNodes, "nodes in all clones, child graphs and executable graphs"},
	} {
		if limit.count > limit.most {
			return fmt.Errorf("%w of %d %s", errTooLarge, limit.most, limit.what)
		}
	}
	return nil
}

// join puts the latest work in the series with that key.
func join[Key comparable](b *builder, all map[Key]*Series, key Key, at point) *Series {
	series := all[key]
	if series == nil {
		series = &Series{Ordered: true}
		all[key] = series
	} else if last := series.Work[len(series.Work)-1]; !at.clock.covers(b.plan.Work[last].position) {
		series.Ordered = false
	}
	series.Work = append(series.Work, at.work)
	return series
}
