package verify

import "slices"

// A track is the kernels of one stream, or a set whose stream is unknown.
type track struct {
	stream  *stream
	kernels []tracedKernel
	// placed is true once the kernels are known to be the stream's from place first
	// on, one for one and in order. If vague, first is known only up to the tags' period.
	placed, vague bool
	first         uint64
	// unordered is true where launches are in order, and the kernels inside one need not be.
	unordered bool
	// sets are where the kernels came from.
	sets []*kernelSet
}

func (k *track) end() uint64 { return k.first + uint64(len(k.kernels)) }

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

func (r *run) makeTracks() []*track {
	var tracks []*track
	sets := map[*stream][]*kernelSet{}
	for _, l := range r.sets {
		if l.owner == nil {
			tracks = append(tracks, &track{kernels: l.kernels, sets: []*kernelSet{l}})
		} else {
			sets[l.owner] = append(sets[l.owner], l)
		}
	}
	for _, s := range r.streams {
		if len(sets[s]) > 0 || r.tagged {
			tracks = append(tracks, &track{stream: s, kernels: merge(sets[s]), sets: sets[s]})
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

func (k *track) name(r *run) phrase {
	if r.tagged || k.stream.certain() {
		return k.stream.name
	}
	return phrasef("%sone stream", r.prefix)
}

// identified reports whether the track is surely its stream's. A few kernels
// have too little rhythm to be told from those of a like stream.
func (k *track) identified(r *run) bool {
	return r.tagged || k.stream.certain() || len(k.stream.ledger) >= fewKernels
}

const fewKernels = 8

// known reports whether a stream was paired by its tag or thread, and not by
// counts, which say nothing where only a part of a run is traced.
func (s *stream) known(r *run) bool {
	return r.tagged || len(r.streams) == 1 || len(s.worker.streams) == 1 && s.worker.certain() && s.certain()
}
