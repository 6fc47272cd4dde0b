package verify

import (
	"cmp"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/results"
)

// matchStreams reports whether each stream's copies follow one another, and are those of one of the result's.
func (r *copyRun) matchStreams() bool {
	t, places := &r.check.copies, map[id]int{}
	faults := t.faults
	for _, c := range r.copies {
		who := id{c.lane.device, c.lane.stream}
		if _, ok := places[who]; !ok {
			places[who], r.streams = len(r.streams), append(r.streams, nil)
		}
		r.streams[places[who]] = append(r.streams[places[who]], c)
	}
	for _, copies := range r.streams {
		var twins, overlaps, early, strays uint64
		for i := 1; i < len(copies); i++ {
			switch last, c := copies[i-1], copies[i]; {
			case last.span == c.span:
				twins++
			case last.end()-c.start > overlapToleranceNs+2*c.lane.source.ResolutionNs:
				overlaps++
			case int32(c.call-last.call) < 0 && r.fields.Has(profile.HasCorrelation) && !c.lane.source.LooseCorrelation:
				early++
			case r.fields.Has(profile.HasThread) && last.lane.thread != c.lane.thread:
				strays++
			}
		}
		switch where := phrasef("%sthe trace's stream %d", r.prefix, copies[0].lane.stream); {
		case twins > 0:
			t.fault("%s: %s the same times as another", where, have(twins, "copy"))
		case overlaps > 0:
			t.fault("%s: %s a start before the end of the one ahead", where, have(overlaps, "copy"))
		case early > 0:
			t.fault("%s: %s a start after one that the trace's ids say was made later", where, have(early, "copy"))
		case strays > 0:
			t.fault("%s has copies of more than one thread", where)
		}
	}
	if t.faults == faults && r.source.Status == results.OK {
		r.pairStreams()
	}
	if t.faults == faults && r.source.Status == results.OK {
		r.checkUntimed()
	}
	return t.faults == faults
}

// pairStreams finds each of the result's streams in the trace, by its timed and warm-up copies.
func (r *copyRun) pairStreams() {
	r.timed = map[int][]tracedCopy{}
	free := slices.Clone(r.streams)
	for _, route := range r.source.Copy.Routes {
		at := slices.IndexFunc(r.source.Workers, func(w results.Worker) bool { return w.Index == route.Worker })
		if at < 0 || len(r.source.Workers[at].Streams) == 0 {
			continue
		}
		w := r.source.Workers[at]
		kind, timed, warm := r.share(route, w)
		if timed == 0 {
			continue
		}
		ownThread := r.fields.Has(profile.HasThread) && slices.ContainsFunc(r.copies, func(c tracedCopy) bool { return c.lane.thread == int64(w.OSThreadID) })
		var mine [][]tracedCopy
		free = slices.DeleteFunc(free, func(stream []tracedCopy) bool {
			if len(mine) == len(w.Streams) || ownThread && stream[0].lane.thread != int64(w.OSThreadID) {
				return false
			}
			own := slices.DeleteFunc(slices.Clone(stream), func(c tracedCopy) bool { return !kind.fits(c.lane) })
			if uint64(len(own)) == timed+warm {
				mine = append(mine, own)
			}
			return uint64(len(own)) == timed+warm
		})
		if len(mine) < len(w.Streams) {
			r.check.copies.fault("%sworker %d: the trace lacks %s of its %s with %s each", r.prefix, w.Index,
				count(len(w.Streams)-len(mine)), quantity.Plural(len(w.Streams), "stream"), quantity.Plural(timed+warm, kind.String()))
			continue
		}
		// A worker takes its streams in turn. Only ids show that order, and only threads tell like workers apart.
		if r.fields.Has(profile.HasCorrelation) && !mine[0][0].lane.source.LooseCorrelation && (ownThread || len(r.source.Workers) == 1) {
			slices.SortFunc(mine, func(a, b []tracedCopy) int { return cmp.Compare(a[0].call, b[0].call) })
			for i, s := range w.Streams {
				r.timed[s.Index] = mine[i][warm:]
			}
		}
		r.checkRate(route, kind, mine)
	}
}

// checkUntimed holds the copies that fill and check to streams that the run had,
// each of which takes an equal part. A worker may have a stream for its fills, and one for its checks.
func (r *copyRun) checkUntimed() {
	streams := 0
	for _, w := range r.source.Workers {
		streams += len(w.Streams)
	}
	for _, route := range r.source.Copy.Routes {
		for _, device := range []*int{route.From, route.To} {
			if device != nil {
				streams++
			}
		}
	}
	if len(r.source.Copy.Routes) > 0 && len(r.streams) > streams {
		r.check.copies.fault("%sthe copies lie on %s, and the run had %d", r.prefix, quantity.Plural(len(r.streams), "stream"), streams)
		return
	}
	groups := slices.DeleteFunc(slices.Clone(r.source.Copy.Copies), func(g results.CopyCount) bool { return g.Count == 0 })
	for i, group := range groups {
		kind := r.kindOf(group)
		alike := func(other results.CopyCount) bool {
			return r.kindOf(other).direction == kind.direction && abs(r.kindOf(other).bytes-kind.bytes) < 2000
		}
		if group.Purpose != "fill" && group.Purpose != "check" || slices.ContainsFunc(groups[:i], alike) || slices.ContainsFunc(groups[i+1:], alike) {
			continue
		}
		var parts []int
		beside := 0
		for _, stream := range r.streams {
			if n := len(slices.DeleteFunc(slices.Clone(stream), func(c tracedCopy) bool { return !kind.fits(c.lane) })); n > 0 {
				parts = append(parts, n)
				if r.hasTimed(stream) {
					beside++
				}
			}
		}
		// All lie beside timed copies, or none does. Only threads show that no stream's id was used again.
		mixed := beside > 0 && beside < len(parts) && r.fields.Has(profile.HasThread)
		if mixed || len(parts) > 0 && slices.Min(parts) != slices.Max(parts) {
			r.check.copies.fault("%ssome of the %s that %s lie on the wrong stream", r.prefix, quantity.Plural(group.Count, kind.String()), group.Purpose)
		}
	}
}

func (r *copyRun) hasTimed(stream []tracedCopy) bool {
	return slices.ContainsFunc(r.source.Copy.Copies, func(group results.CopyCount) bool {
		return group.Purpose == "timed" && group.Count > 0 && slices.ContainsFunc(stream, func(c tracedCopy) bool { return r.kindOf(group).fits(c.lane) })
	})
}

// share gives the kind of a worker's copies, and how many each of its streams made. It
// gives no count where fills or checks could be taken for them, or the result's groups mix workers.
func (r *copyRun) share(route results.Route, w results.Worker) (kind copyKind, timed, warm uint64) {
	for _, other := range r.source.Copy.Routes {
		if other.Worker != route.Worker && other.Direction == route.Direction && route.Direction == "peer" {
			return kind, 0, 0
		}
	}
	for _, group := range r.source.Copy.Copies {
		switch {
		case group.Count == 0 || group.Direction != route.Direction || group.Device != w.Device:
		case group.Purpose == "timed":
			kind, timed = r.kindOf(group), timed+group.Count
		case group.Purpose == "warmup":
			warm += group.Count
		}
	}
	streams := uint64(len(w.Streams))
	if timed%streams != 0 || warm%streams != 0 {
		return kind, 0, 0
	}
	for _, group := range r.source.Copy.Copies {
		// Such a stream would be a look-alike only if it had just as many.
		if group.Count > 0 && group.Purpose != "timed" && group.Purpose != "warmup" && r.kindOf(group) == kind &&
			(group.Count == (timed+warm)/streams || group.Count == timed+warm || group.Count%streams == 0 && group.Count/streams == (timed+warm)/streams) {
			return kind, 0, 0
		}
	}
	return kind, timed / streams, warm / streams
}

// checkRate finds copies that are too short to have crossed their link.
func (r *copyRun) checkRate(route results.Route, kind copyKind, streams [][]tracedCopy) {
	// No GPU's memory moves 20,000 GB/s. A link's own limit is raw, so a quarter more leaves room.
	const leastBytes, fastest = 1 << 20, 20_000.0
	if kind.bytes < leastBytes || !r.hasRecords(r.source) {
		return
	}
	limit := fastest
	if link := route.LimitGigabytesPerSecond; link != nil {
		limit = *link * 1.25
	}
	copies := slices.Concat(streams...)
	typical := middle(sample(len(copies), func(i int) int64 { return copies[i].duration }))
	shortest := slices.MinFunc(copies, func(a, b tracedCopy) int { return cmp.Compare(a.duration, b.duration) })
	if step := shortest.lane.source.ResolutionNs; float64(typical+step)*limit < float64(kind.bytes) || float64(shortest.duration+step)*fastest < float64(kind.bytes) {
		r.check.copies.fault("%sworker %d: a %v takes a median of %s and as little as %s, which is faster than its link or any memory",
			r.prefix, route.Worker, kind, nanoseconds(typical), nanoseconds(shortest.duration))
	}
}
