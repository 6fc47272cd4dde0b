package verify

import (
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
)

// A track is the kernels of one stream, or a set whose stream is unknown.
type track struct {
	stream  *stream
	kernels []tracedKernel
	// whole is true once the kernels are known to be the stream's, one for one and in order.
	whole bool
}

// merge puts the kernels of several sets in order. It shares a sole set's memory.
func merge(sets []*kernelSet) []tracedKernel {
	if len(sets) == 1 {
		return sets[0].kernels
	}
	var parts [][]tracedKernel
	for _, l := range sets {
		parts = append(parts, l.kernels)
	}
	kernels := slices.Concat(parts...)
	slices.SortFunc(kernels, inTime)
	return kernels
}

func (r *run) tracks() []*track {
	var tracks []*track
	sets := map[*stream][]*kernelSet{}
	for _, l := range r.sets {
		if l.owner == nil {
			tracks = append(tracks, &track{kernels: l.kernels})
		} else {
			sets[l.owner] = append(sets[l.owner], l)
		}
	}
	for _, s := range r.streams {
		if len(sets[s]) > 0 || r.tagged {
			tracks = append(tracks, &track{stream: s, kernels: merge(sets[s])})
		}
	}
	return tracks
}

// resolution is the coarsest step of the run's timestamps.
func (r *run) resolution() (ns int64) {
	for _, l := range r.sets {
		ns = max(ns, l.source.ResolutionNs)
	}
	return ns
}

// checkDuplicates takes repeated records out of the tracks, and counts them.
func (q *verification) checkDuplicates(r *run, tracks []*track) (doubled uint64) {
	t := &q.check.duplicates
	numbered := r.pooled == "" && r.fields.Has(profile.HasDispatch)
	var repeats, shared uint64
	if r.pooled == "" && r.fields&(profile.HasDispatch|profile.HasCorrelation) != 0 {
		repeats, shared = repeatedSerials(r.sets)
	}
	if numbered && repeats > 0 {
		t.fault("%s%s the dispatch id of another", r.prefix, have(repeats, "record"))
	}
	if !numbered && !r.fields.Has(profile.HasTimes) {
		if r.found > 0 {
			t.skip("the trace gives no times or dispatch ids")
		}
	} else {
		for _, k := range tracks {
			doubled += q.removeTwins(r, k, numbered)
		}
		t.hold(r.found, "record", ", none repeated")
	}
	q.checkCorrelation(r, repeats-min(repeats, doubled), shared)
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
	for i := 1; i < len(k.kernels); i++ {
		if k.kernels[i] != k.kernels[i-1] || !k.kernels[i].timed() && !numbered {
			depth = 0
			continue
		}
		twins, depth = twins+1, depth+1
		deepest = max(deepest, depth)
	}
	if twins == 0 {
		return 0
	}
	t, where := &q.check.duplicates, r.prefix
	if k.stream != nil && (r.tagged || k.stream.certain()) {
		where = k.stream.name + ": "
	}
	innocent := k.stream == nil && deepest < uint64(len(r.streams)) || r.config.Overlap && r.resolution() > 0
	switch {
	case numbered:
	case innocent && r.found <= r.kernels.most:
		t.skip("%s the times of another, which only a stream or dispatch id would explain", have(twins, "record"))
		return 0
	default:
		t.fault("%s%s the same times and ids as another", where, have(twins, "record"))
	}
	k.kernels = slices.CompactFunc(slices.Clone(k.kernels), func(a, b tracedKernel) bool { return a == b && (a.timed() || numbered) })
	return twins
}

// repeatedSerials counts the records whose serial an earlier one has, and those
// of them that lie on another stream.
func repeatedSerials(sets []*kernelSet) (repeats, shared uint64) {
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

func (q *verification) checkCorrelation(r *run, repeats, shared uint64) {
	t := &q.check.correlation
	if r.lacks(t, profile.HasCorrelation, "correlation id that is unique to a launch") {
		return
	}
	switch graphs := r.config.Launch == "graph"; {
	case !graphs && repeats > 0:
		t.fault("%s%s the correlation id of another launch", r.prefix, have(repeats, "kernel"))
	case graphs && shared > 0:
		t.fault("%s%s the correlation id of a replay on another stream", r.prefix, have(shared, "kernel"))
	case graphs && slices.ContainsFunc(r.sets, func(l *kernelSet) bool { return l.owner == nil }):
		t.skip("a graph's kernels share an id, and the trace gives no stream")
	}
	t.hold(r.found, "kernel", ", and no id shared between launches")
}
