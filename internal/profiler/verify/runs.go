package verify

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
)

// placeInRuns shares a process's kernels out among its runs: by thread id where
// that settles it, and otherwise by time, since runs follow one another.
func (q *verification) placeInRuns(p *process) {
	adoptThreads(p.sets)
	byThread := sole[int64, *run]{}
	for _, r := range p.runs {
		for _, w := range r.workers {
			byThread.add(w.thread, r)
		}
	}
	delete(byThread, 0)
	p.sameThreads = sameThreads(p, byThread)
	isPlaced := func(l *kernelSet) bool {
		return p.sameThreads && l.fields.Has(profile.HasThread) && byThread[l.thread] != nil
	}
	switch fields := sharedFields(p.sets); {
	case p.runs[0].pooled != "":
	case len(p.runs) == 1:
		for _, l := range p.sets {
			p.runs[0].take(l)
		}
	case !slices.ContainsFunc(p.sets, func(l *kernelSet) bool { return !isPlaced(l) }):
		for _, l := range p.sets {
			(*byThread[l.thread]).take(l)
		}
	case fields&(profile.HasStart|profile.HasDispatch) == 0:
		p.runs = []*run{pool(p.runs, p.sets, "the trace does not tell the runs apart")}
	default:
		if !fields.Has(profile.HasStart) {
			q.poolPaused(p, fields)
		}
		cutSets(p, fields.Has(profile.HasStart))
	}
}

// poolPaused joins the runs from the first paused one to the last, for a trace
// with no clock to cut by. The others are then counted off from its two ends.
func (q *verification) poolPaused(p *process, fields profile.Fields) {
	isOpen := func(r *run) bool { return !r.kernels.exact() || r.config.Profiler == "paused" }
	first, end := slices.IndexFunc(p.runs, isOpen), len(p.runs)
	if first < 0 {
		return
	}
	for !isOpen(p.runs[end-1]) {
		end--
	}
	paused := pool(p.runs[first:end], nil, untimedPause)
	paused.prefix = p.runs[first].prefix
	p.runs = slices.Replace(p.runs, first, end, paused)
	// Only a stream id would show that a paused kernel had made up for a lost one.
	if !fields.Has(profile.HasStream) {
		q.check.count.skip(untimedPause)
	}
}

const untimedPause = "the trace has no times to tell where a pause begins and ends"

// sameThreads tells whether the trace has the system's thread ids. In another pid
// namespace a few may be equal by chance, but then the process id differs.
func sameThreads(p *process, workers sole[int64, *run]) bool {
	var known, unknown bool
	look := func(o origin) {
		if o.fields.Has(profile.HasThread) {
			_, ok := workers[o.thread]
			known, unknown = known || ok, unknown || !ok
		}
	}
	for _, l := range p.sets {
		look(l.origin)
	}
	if !known && !unknown {
		for _, m := range p.hosts {
			if len(m.marks)+len(m.ranges) > 0 {
				look(m.origin)
			}
		}
	}
	renumbered := p.paired && p.id.scope >= 0 && p.id.number != p.pid
	return known && (!unknown || !renumbered)
}

func (r *run) take(l *kernelSet) {
	r.sets = append(r.sets, l)
	r.found += l.count
}

func cutSets(p *process, timed bool) {
	var total uint64
	for _, l := range p.sets {
		total += l.count
	}
	starts := make([]int64, 0, total)
	for _, l := range p.sets {
		for _, k := range l.kernels {
			starts = append(starts, k.start)
		}
	}
	slices.Sort(starts)
	var cuts []int64
	paused := slices.ContainsFunc(p.runs, func(r *run) bool { return r.config.Profiler == "paused" })
	if timed && (total != p.records.most || paused) && p.runs[0].beginNs != 0 {
		cuts = cutsByClock(p, starts)
	} else {
		cuts = cutsByCount(p, starts)
	}
	for _, l := range p.sets {
		for rest := *l; len(rest.kernels) > 0; {
			// The run is the one before the first cut that lies past the kernel.
			at, _ := slices.BinarySearchFunc(cuts, rest.kernels[0].start, func(cut, start int64) int {
				return cmp.Or(cmp.Compare(cut, start), -1)
			})
			part, end := rest, len(rest.kernels)
			if at < len(cuts) {
				end = rest.from(cuts[at])
			}
			part.kernels, part.count, rest.kernels = rest.kernels[:end], uint64(end), rest.kernels[end:]
			p.runs[at].take(&part)
		}
	}
}

// cutsByCount gives the time at which each run but the first begins. What is
// missing is taken from the runs that may lack it, and then from the last.
func cutsByCount(p *process, starts []int64) []int64 {
	var cuts []int64
	missing := p.records.most - min(p.records.most, uint64(len(starts)))
	for _, r := range p.runs[:len(p.runs)-1] {
		spared := min(missing, r.kernels.most-r.kernels.least)
		missing -= spared
		starts = starts[min(r.kernels.most-spared, uint64(len(starts))):]
		if len(starts) == 0 {
			cuts = append(cuts, math.MaxInt64)
		} else {
			cuts = append(cuts, starts[0])
		}
	}
	return cuts
}

// cutsByClock lays the runs' own beginnings over the trace, at the offset between
// the two clocks that fits their counts best. At such an offset some run begins
// just as its first kernel does, so only those are tried.
func cutsByClock(p *process, starts []int64) []int64 {
	cutsAt := func(offset int64) []int64 {
		cuts := make([]int64, len(p.runs)-1)
		for i := range cuts {
			cuts[i] = p.runs[i+1].beginNs + offset
		}
		slices.Sort(cuts)
		return cuts
	}
	miss := func(offset int64) (total uint64) {
		from := 0
		for i, cut := range cutsAt(offset) {
			to, _ := slices.BinarySearch(starts, cut)
			total += p.runs[i].kernels.miss(uint64(to - from))
			from = to
		}
		return total + p.runs[len(p.runs)-1].kernels.miss(uint64(len(starts)-from))
	}
	// Many profilers use the system's clock. Then the counts must not be made to fit.
	if onSystemClock(p.runs, starts) {
		return cutsAt(0)
	}
	best, least := int64(0), miss(0)
	const mostRunsTried = 64
	for _, first := range likelyFirsts(p.sets, starts) {
		for i := 0; i < len(p.runs) && least > 0; i += 1 + len(p.runs)/mostRunsTried {
			if offset := first - p.runs[i].beginNs; miss(offset) < least {
				best, least = offset, miss(offset)
			}
		}
	}
	return cutsAt(best)
}

// onSystemClock reports whether each kernel starts while some worker was at work.
func onSystemClock(runs []*run, starts []int64) bool {
	inside := 0
	for _, r := range runs {
		from, to := r.beginNs, r.beginNs
		for _, w := range r.workers {
			to = max(to, *cmp.Or(w.endNs, &r.endNs))
		}
		if len(r.streams) > 0 && r.config.Warmup == 0 {
			from = *cmp.Or(r.streams[0].source.StartUnixNs, &from)
		}
		first, _ := slices.BinarySearch(starts, from-startNs)
		end, _ := slices.BinarySearch(starts, to+startNs)
		inside += end - first
	}
	return inside == len(starts)
}

// likelyFirsts picks the starts that follow the longest gaps, of all kernels and
// of those that open a set.
func likelyFirsts(sets []*kernelSet, starts []int64) []int64 {
	const most = 128
	gap := func(at int) int64 {
		if at == 0 {
			return math.MaxInt64
		}
		return starts[at] - starts[at-1]
	}
	keep := func(longest []int, at int) []int {
		if len(longest) == most && gap(at) <= gap(longest[most-1]) {
			return longest
		}
		place, _ := slices.BinarySearchFunc(longest, at, func(a, b int) int { return cmp.Compare(gap(b), gap(a)) })
		return slices.Insert(longest, place, at)[:min(len(longest)+1, most)]
	}
	var opening, all []int
	for _, l := range sets {
		at, _ := slices.BinarySearch(starts, l.kernels[0].start)
		opening = keep(opening, at)
	}
	for at := range starts {
		all = keep(all, at)
	}
	var firsts []int64
	for _, at := range append(opening, all...) {
		firsts = append(firsts, starts[at])
	}
	return firsts
}
