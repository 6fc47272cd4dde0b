package verify

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/results"
)

// byKernel stands for the direction of a copy that a kernel did. The trace gives it no size.
const byKernel = "kernel"

type copyKey struct {
	origin
	stream, device int64
	direction      string
	bytes, slack   int64
}

// A copyLane is the trace's copies that agree in every id and in size.
type copyLane struct {
	copyKey
	read pile[tracedCopy]
}

type tracedCopy struct {
	span
	lane *copyLane
	call uint32
}

func (o *observation) keepCopy(r *profile.Record, direction string) error {
	// Past this many the counts fail, and nothing is matched.
	if o.keptCopies >= o.expected.copyCount+1 {
		return nil
	}
	o.keptCopies++
	key := copyKey{origin{r.Source, r.Process, r.Thread, r.Fields}, r.Stream, r.Device, direction, r.Bytes, r.BytesError}
	lane := o.copyLanes[key]
	if lane == nil {
		if len(o.copyLanes) == profile.MaxPlaces {
			return profile.ErrPlaces
		}
		lane = &copyLane{copyKey: key}
		o.copyLanes[key] = lane
	}
	lane.read.add(tracedCopy{span{r.StartNs, r.EndNs - r.StartNs}, lane, uint32(r.Correlation)})
	return nil
}

// A copyKind is a direction and a size.
type copyKind struct {
	direction string
	bytes     int64
}

func (k copyKind) String() string {
	if k.bytes == 0 {
		return k.direction + " copy"
	}
	return fmt.Sprintf("%d-byte %s copy", k.bytes, k.direction)
}

func (k copyKind) fits(l *copyLane) bool {
	return l.direction == k.direction && (k.bytes == 0 || abs(l.bytes-k.bytes) <= l.slack)
}

// A copyRun is one run's copies in the trace, in order of time.
type copyRun struct {
	*verification
	source *results.Run
	prefix phrase
	copies []tracedCopy
	// fields are those that all of them have.
	fields profile.Fields
	hosts  []*hostThread
	// streams has each stream's copies, if the trace gives streams.
	streams [][]tracedCopy
	// timed has the timed copies of the streams that are known, by the result's index.
	timed map[int][]tracedCopy
	// calls has the call of each copy, by its id.
	calls                 map[uint32]span
	firstCall, lastReturn int64
}

// matchCopies takes each copy run's share of the trace, which runs follow one another in, and checks it copy by copy.
func (q *verification) matchCopies(ctx context.Context) error {
	if q.keptCopies != q.copyCount || q.copyCount == 0 || q.check.copies.skipped != "" {
		return nil
	}
	byPID := map[int64][]*results.Run{}
	for i := range q.result.Runs {
		if source := &q.result.Runs[i]; source.Copy != nil {
			pid := int64(cmp.Or(source.Host.PID, q.result.Host.PID))
			byPID[pid] = append(byPID[pid], source)
		}
	}
	ours := func(o origin, pid int64) bool {
		return len(byPID) == 1 || o.fields.Has(profile.HasProcess) && o.process == pid
	}
	runs := map[string]*copyRun{}
	var order []*copyRun
	for _, pid := range slices.Sorted(maps.Keys(byPID)) {
		var copies []tracedCopy
		for _, lane := range q.copyLanes {
			if ours(lane.origin, pid) {
				copies = append(copies, lane.read.take(new(releaser))...)
			}
		}
		slices.SortFunc(copies, func(a, b tracedCopy) int {
			return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.call, b.call), cmp.Compare(a.lane.stream, b.lane.stream))
		})
		hosts := slices.DeleteFunc(slices.Clone(q.hosts), func(h *hostThread) bool { return !ours(h.origin, pid) })
		var total uint64
		for _, source := range byPID[pid] {
			total += copiesOf(source)
		}
		if total != uint64(len(copies)) {
			q.note("the trace's copies were counted, but not matched one by one: its process ids are not the result's")
			return nil
		}
		for i, source := range byPID[pid] {
			r := &copyRun{verification: q, source: source, hosts: hosts, copies: copies[:copiesOf(source)], fields: ^profile.Fields(0)}
			copies = copies[len(r.copies):]
			if len(byPID) > 1 {
				r.prefix = phrasef("process %d, ", pid)
			}
			if len(byPID[pid]) > 1 {
				r.prefix = runPrefix(r.prefix, i)
			}
			runs[source.ID], order = r, append(order, r)
		}
	}
	for _, r := range order {
		r.match()
	}
	if !slices.ContainsFunc(order, func(r *copyRun) bool { return r.calls == nil }) {
		q.checkSpareCopyCalls()
	}
	if q.anyFailed() {
		return nil
	}
	return q.checkCopyRecords(ctx, runs)
}

func copiesOf(source *results.Run) (n uint64) {
	for _, group := range source.Copy.Copies {
		n += min(group.Count, maxCount)
	}
	return n
}

func (r *copyRun) kindOf(group results.CopyCount) copyKind {
	switch {
	case group.Engine == "kernel" && r.source.Kernel != nil:
		return copyKind{byKernel, 0}
	case !r.fields.Has(profile.HasBytes):
		return copyKind{group.Direction, 0}
	}
	return copyKind{group.Direction, int64(group.Bytes / group.Count)}
}

func (r *copyRun) match() {
	for _, c := range r.copies {
		fields := c.lane.fields
		if c.lane.direction == byKernel {
			fields |= profile.HasBytes
		}
		r.fields &= fields
	}
	// rocprofv3 writes stream 0 where it does not know.
	if slices.ContainsFunc(r.copies, func(c tracedCopy) bool { return c.lane.stream == 0 && c.lane.source.ZeroStream }) {
		r.fields &^= profile.HasStream
	}
	if r.fields.Has(profile.HasProcess) && slices.ContainsFunc(r.copies, func(c tracedCopy) bool { return c.lane.process != r.copies[0].lane.process }) {
		r.check.copies.fault("%sthe copies are of more than one process", r.prefix)
		return
	}
	if len(r.copies) == 0 || !r.fields.Has(profile.HasTimes) || !r.checkKinds() {
		return
	}
	if r.fields.Has(profile.HasStream) && !r.matchStreams() {
		return
	}
	r.checkCalls()
}

// checkKinds reports whether the run has as many copies of each direction and size as it made.
func (r *copyRun) checkKinds() bool {
	ran := map[copyKind]uint64{}
	for _, group := range r.source.Copy.Copies {
		if group.Count > 0 {
			ran[r.kindOf(group)] += group.Count
		}
	}
	lanes, right := map[*copyLane]uint64{}, true
	for _, c := range r.copies {
		lanes[c.lane]++
	}
	for _, kind := range slices.SortedFunc(maps.Keys(ran), func(a, b copyKind) int { return cmp.Compare(a.String(), b.String()) }) {
		var found, want, ofDirection, wantOfDirection uint64
		var slack int64
		for lane, n := range lanes {
			if kind.fits(lane) {
				found, slack = found+n, lane.slack
			}
			if lane.direction == kind.direction {
				ofDirection += n
			}
		}
		// Sizes that the format rounds alike count together.
		for other, n := range ran {
			if other.direction == kind.direction {
				wantOfDirection += n
				if other == kind || abs(other.bytes-kind.bytes) <= 2*slack && found > ran[kind] {
					want += n
				}
			}
		}
		if found == want {
			continue
		}
		right = false
		if t := &r.check; ofDirection != wantOfDirection {
			t.copies.fault("%sthe trace has %s, and should have %s", r.prefix, quantity.Plural(found, kind.String()), count(want))
		} else {
			t.bytes.echo("%sthe trace has %s, and should have %s", r.prefix, quantity.Plural(found, kind.String()), count(want))
		}
	}
	return right
}
