package verify

import (
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
)

// checkDuplicates takes repeated records out of the tracks, and counts them.
func (q *verification) checkDuplicates(r *run) (doubled uint64) {
	t := &q.check.duplicates
	numbered := r.pooled == "" && r.fields.Has(profile.HasDispatch)
	if !numbered && !r.fields.Has(profile.HasTimes) {
		if r.found > 0 {
			t.skip("the trace gives no times or dispatch ids")
		}
		return 0
	}
	for _, k := range r.tracks {
		doubled += q.removeTwins(r, k, numbered)
	}
	q.doubled += doubled
	if numbered {
		if repeats, _ := r.repeats(); repeats > doubled {
			t.fault("%s%s the dispatch id of another", r.prefix, have(repeats-doubled, "record"))
			q.doubled += repeats - doubled
		}
	}
	t.hold(r.found, "record", ", none repeated")
	return doubled
}

func have(n uint64, noun string) string {
	if n == 1 {
		return quantity.Plural(n, noun) + " has"
	}
	return quantity.Plural(n, noun) + " have"
}

// removeTwins deals with records that are equal in every field. Kernels of
// different streams can be, and so can overlapping ones on a coarse clock.
func (q *verification) removeTwins(r *run, k *track, numbered bool) uint64 {
	var twins, deepest, depth uint64
	var which dispatchList
	for i := 1; i < len(k.kernels); i++ {
		if k.kernels[i] != k.kernels[i-1] || !k.kernels[i].timed() && !numbered {
			depth = 0
			continue
		}
		twins, depth = twins+1, depth+1
		deepest = max(deepest, depth)
		which.add(uint64(i)-twins, uint64(i)-twins+1)
	}
	if twins == 0 {
		return 0
	}
	t, where := &q.check.duplicates, r.prefix
	if k.stream != nil && (r.tagged || k.stream.certain()) {
		where = phrasef("%s: ", k.stream.name)
	}
	innocent := k.stream == nil && deepest < uint64(len(r.streams)) || r.config.Overlap && r.resolution() > 0
	switch {
	case !numbered && innocent && r.found <= r.kernels.most:
		t.skip("%s the times of another, which only a stream or dispatch id would explain", have(twins, "record"))
		return 0
	case k.stream != nil && uint64(len(k.kernels))-twins == k.stream.records.most:
		t.fault("%s%s the same times and ids as another, at %s", where, have(twins, "record"), which.name(k.stream))
	default:
		t.fault("%s%s the same times and ids as another", where, have(twins, "record"))
	}
	k.kernels = slices.CompactFunc(slices.Clone(k.kernels), func(a, b tracedKernel) bool { return a == b && (a.timed() || numbered) })
	return twins
}

// repeatedSerials counts the records whose serial an earlier one has, and those
// of them that lie on another stream.
func repeatedSerials(sets []*kernelSet) (repeats, shared uint64) {
	if serialsDistinct(sets) {
		return 0, 0
	}
	var total uint64
	for _, l := range sets {
		total += l.count
	}
	serials := make([]uint64, 0, total)
	for at, l := range sets {
		for _, k := range l.kernels {
			serials = append(serials, uint64(k.serial)<<32|uint64(at))
		}
	}
	slices.Sort(serials)
	for i := 1; i < len(serials); i++ {
		if serials[i]>>32 != serials[i-1]>>32 {
			continue
		}
		repeats++
		if a, b := sets[uint32(serials[i])], sets[uint32(serials[i-1])]; a.owner != b.owner || a.streamID() != b.streamID() {
			shared++
		}
	}
	return repeats, shared
}

// serialsDistinct settles the usual case, of ids that lie close together, with a bit for each.
func serialsDistinct(sets []*kernelSet) bool {
	least, most, total := ^uint32(0), uint32(0), uint64(0)
	for _, l := range sets {
		for _, k := range l.kernels {
			least, most = min(least, k.serial), max(most, k.serial)
		}
		total += l.count
	}
	if total == 0 || uint64(most-least)/64 > total {
		return false
	}
	seen := newBitSet(int(most-least) + 1)
	for _, l := range sets {
		for _, k := range l.kernels {
			if !seen.add(int(k.serial - least)) {
				return false
			}
		}
	}
	return true
}

func (q *verification) checkCorrelation(r *run, doubled uint64) {
	t := &q.check.correlation
	if r.lacks(t, profile.HasCorrelation, "correlation id that is unique to a launch") {
		return
	}
	repeats, shared := r.repeats()
	repeats -= min(repeats, doubled)
	switch graphs := batched(r.config); {
	case !graphs && repeats > 0:
		t.fault("%s%s the correlation id of another launch", r.prefix, have(repeats, "kernel"))
	case graphs && shared > 0:
		t.fault("%s%s the correlation id of a replay on another stream", r.prefix, have(shared, "kernel"))
	case graphs && slices.ContainsFunc(r.sets, func(l *kernelSet) bool { return l.owner == nil }):
		t.skip("a graph's kernels share an id, and the trace gives no stream")
	case graphs:
		for _, k := range r.tracks {
			q.checkReplays(r, k)
		}
	}
	t.hold(r.found, "kernel", ", and no id shared between launches")
}

// checkReplays holds each replay of a graph to an id of its own, and each of its kernels to a node of its own.
func (q *verification) checkReplays(r *run, k *track) {
	t, s := &q.check.correlation, k.stream
	if !k.placed {
		if len(k.kernels) > 0 && !r.optional() {
			t.skip("the kernels cannot be told apart by replay")
		}
		return
	}
	var split, reused, sameNode dispatchList
	calls, nodes := map[uint32]bool{}, []uint32{}
	for from := k.first; from < k.end(); {
		to := min(s.launchEnd(from), k.end())
		replay := k.kernels[from-k.first : to-k.first]
		if slices.ContainsFunc(replay, func(n tracedKernel) bool { return n.call != replay[0].call }) {
			split.add(from, to)
		} else if calls[replay[0].call] {
			reused.add(from, to)
		}
		if len(calls) < 1<<20 {
			calls[replay[0].call] = true
		}
		nodes = nodes[:0]
		for _, n := range replay {
			if n.node != 0 {
				nodes = append(nodes, n.node)
			}
		}
		slices.Sort(nodes)
		if len(slices.Compact(nodes)) < len(nodes) {
			sameNode.add(from, to)
		}
		from = to
	}
	switch {
	case reused.count > 0:
		t.fault("%s: %s have the correlation id of an earlier replay", k.name(r), reused.name(s))
	case split.count > 0:
		t.echo("%s: the kernels of one replay differ in their correlation id, within %s", k.name(r), split.name(s))
	case sameNode.count > 0:
		t.echo("%s: kernels of one replay share a graph node's id, within %s", k.name(r), sameNode.name(s))
	}
}
