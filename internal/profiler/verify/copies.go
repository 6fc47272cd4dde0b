package verify

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/results"
)

// traffic sums the copies of one direction.
type traffic struct {
	copies, bytes uint64
	// In a trace, unsized copies have no byte count, and the others' sum is good to slack.
	unsized, slack uint64
}

func (t *traffic) comesTo(bytes uint64) bool {
	return max(t.bytes, bytes)-min(t.bytes, bytes) <= t.slack
}

func trafficOf(ways map[string]*traffic, direction string) *traffic {
	if ways[direction] == nil {
		ways[direction] = new(traffic)
	}
	return ways[direction]
}

func (e *expectation) addCopies(source *results.Run) {
	config, _ := source.Config.(results.CopyConfig)
	e.staged = e.staged || e.backend().StagesPageableCopies && config.Memory == "pageable"
	e.copyCount += copiesOf(source)
	for _, group := range source.Copy.Copies {
		switch {
		case group.Count == 0:
		case group.Engine == "kernel" && source.Kernel != nil:
			e.copyKernelNames = addName(e.copyKernelNames, *source.Kernel)
			e.copyLaunches += group.Count
		default:
			way := trafficOf(e.copies, group.Direction)
			way.copies, way.bytes = way.copies+group.Count, way.bytes+group.Bytes
		}
	}
}

func (e *expectation) backend() *backend.Backend { return backend.Of(e.result.Backend) }

func (o *observation) addCopy(r *profile.Record) error {
	way := trafficOf(o.copied, r.Name)
	way.copies++
	if r.Fields.Has(profile.HasBytes) {
		way.bytes, way.slack = way.bytes+uint64(r.Bytes), way.slack+uint64(r.BytesError)
	} else {
		way.unsized++
	}
	if len(o.expected.copies) == 0 {
		return nil
	}
	if o.stamp(r) && r.EndNs-r.StartNs+r.Source.ResolutionNs == 0 {
		o.instantCopies++
	}
	return o.keepCopy(r, r.Name)
}

// blits counts the kernels by which the HIP runtime does some copies.
func (o *observation) blits() (n uint64) {
	for name, count := range o.others {
		if strings.HasPrefix(name, "__amd_rocclr_copy") {
			n += *count
		}
	}
	return n
}

const copiesInWindow = "copies carry no tag, so a part of them cannot be shown to be unbroken"

// copyBounds is how many of n copies a right trace has.
func (q *verification) copyBounds(n uint64) bounds {
	if q.options.Window {
		return bounds{0, n}
	}
	return bounds{n, n}
}

func (q *verification) checkCopies(ctx context.Context) error {
	q.checkCopyTotals()
	if q.instantCopies > 0 {
		q.check.copies.fault("%s a duration of zero", have(q.instantCopies, "copy"))
	}
	if c := &q.check; c.copies.failed() || c.count.failed() || c.times.faults > 0 {
		return nil
	}
	return q.matchCopies(ctx)
}

func (q *verification) checkCopyTotals() {
	copies, bytes := &q.check.copies, &q.check.bytes
	skip := func(format string, args ...any) {
		copies.skip(format, args...)
		bytes.skip(format, args...)
	}
	switch {
	case len(q.copies) == 0:
		var n uint64
		for _, way := range q.copied {
			n += way.copies
		}
		if n > 0 {
			q.note("the trace also has %s, which the result does not list", quantity.Plural(n, "copy"))
		}
		return
	case !q.anySource(func(s profile.Source) bool { return s.Copies }):
		skip("the trace holds no copies")
		return
	case q.copied[""] != nil && (len(q.copied) > 1 || q.anySource(func(s profile.Source) bool { return s.AllCalls })):
		copies.fault("%s no direction", have(q.copied[""].copies, "copy"))
		return
	case q.copied[""] != nil:
		q.checkCopyTotal()
		skip("the trace gives no direction for its copies")
		return
	}
	// Some formats call a copy between two GPUs device to device.
	if peer := q.copies["peer"]; peer != nil && q.copied["peer"] == nil && q.backend().PeerCopiesLookLocal {
		way := trafficOf(q.copies, "d2d")
		way.copies, way.bytes = way.copies+peer.copies, way.bytes+peer.bytes
		delete(q.copies, "peer")
		copies.skip("the trace does not tell peer copies from those within a device")
	}
	blits := q.blits()
	directions := slices.AppendSeq(slices.Collect(maps.Keys(q.copies)), maps.Keys(q.copied))
	slices.Sort(directions)
	for _, direction := range slices.Compact(directions) {
		ran, found := cmp.Or(q.copies[direction], &traffic{}), cmp.Or(q.copied[direction], &traffic{})
		switch {
		case found.copies < ran.copies && ran.copies-found.copies <= blits:
			blits -= ran.copies - found.copies
			skip("the runtime did some copies with kernels of its own, which have no direction or size")
			continue
		case found.copies < ran.copies && q.options.Window:
			skip(copiesInWindow)
			continue
		case found.copies > ran.copies && ran.copies > 0 && q.staged:
			copies.skip("the runtime splits copies of pageable memory into pieces")
		case found.copies != ran.copies:
			copies.fault("the trace has %s, and should have %s", quantity.Plural(found.copies, direction+" copy"), count(ran.copies))
		}
		copies.hold(ran.copies, "copy", ", with the right count in each direction")
		switch {
		case found.unsized > 0:
			bytes.skip("the trace gives no size for its copies")
		case !found.comesTo(ran.bytes):
			bytes.echo("the trace's %s copies come to %s, and should come to %s", direction, quantity.Plural(found.bytes, "byte"), count(ran.bytes))
		default:
			bytes.hold(ran.bytes, "byte", ", with the right share in each direction")
		}
	}
}

// checkCopyTotal is for a trace that gives no directions.
func (q *verification) checkCopyTotal() {
	var ran traffic
	for _, way := range q.copies {
		ran.copies, ran.bytes = ran.copies+way.copies, ran.bytes+way.bytes
	}
	switch found := q.copied[""]; {
	case found.copies+q.blits() < q.copyBounds(ran.copies).least || found.copies > ran.copies && !q.staged:
		q.check.copies.fault("the trace has %s, and should have %s", quantity.Plural(found.copies, "copy"), count(ran.copies))
	case found.copies >= ran.copies && found.unsized == 0 && !found.comesTo(ran.bytes):
		q.check.bytes.fault("the trace's copies come to %s, and should come to %s", quantity.Plural(found.bytes, "byte"), count(ran.bytes))
	}
}
