package verify

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/system/kernel"
)

// checkTrace asks whether there is a trace of this result at all.
func (q *verification) checkTrace(listing profile.Listing) {
	t := &q.check.trace
	for _, missing := range listing.Missing {
		t.fault("%s", missing)
	}
	var others uint64
	for _, n := range q.others {
		others += *n
	}
	ran := q.kernels.most + q.copyLaunches + uint64(len(q.copies))
	switch ours := q.found+q.copyKernels > 0 || len(q.copies) > 0 && (len(q.copied) > 0 || q.blits() > 0); {
	case len(listing.Sources) == 0 && t.faults > 0:
	case q.records == 0:
		t.fault("the trace holds no record")
	case ours || ran == 0:
	case len(q.kernelNames) == 0:
		t.fault("the trace holds none of the result's copies")
	case others == 0:
		t.fault("the trace holds no kernel")
	default:
		t.fault("none of the trace's %s is %s", quantity.Plural(others, "kernel"), strings.Join(q.kernelNames, " or "))
	}
	t.hold(q.records, "record", " in "+quantity.Plural(len(listing.Sources), "file"))
	if q.renamed {
		q.note("kernels named %q were taken for the result's, as rocprofv3 --kernel-rename writes them", kernel.Mark)
	}
	q.checkDropped(listing.Sources)
}

func (q *verification) checkDropped(sources []profile.Source) {
	t := &q.check.dropped
	for _, source := range sources {
		switch {
		case source.Dropped == nil:
			t.skip("the trace does not say how many records the profiler dropped")
		case *source.Dropped > 0:
			t.fault("%s: the profiler dropped %s", source.Path, quantity.Plural(*source.Dropped, "record"))
		default:
			t.hold(1, "file", " in which the profiler reports no dropped record")
		}
	}
}

func (q *verification) checkCount() {
	t := &q.check.count
	if !q.applies(t) {
		return
	}
	q.sumBounds()
	found, ran := q.found+q.copyKernels, q.kernels
	ran.add(q.copyBounds(q.copyLaunches))
	tagged := true
	for _, p := range q.processes {
		for _, r := range p.runs {
			tagged = tagged && r.config.Tag
			if r.pooled != "" && !r.optional() && !r.kernels.exact() {
				t.skip("%s, so a paused kernel could stand in for a lost one", r.pooled)
			}
			q.checkRunCount(r)
		}
	}
	if q.foreign > 0 {
		t.fault("%s a process that the result does not list", have(q.foreign, "kernel"))
	}
	summary := fmt.Sprintf("the trace has %s, and should have %v", quantity.Plural(found, "kernel"), ran)
	switch {
	case found < ran.least:
		t.headline = fmt.Sprintf("%s: %s missing", summary, count(ran.least-found))
		if !tagged && found > 0 {
			q.note("run with --tag to learn which dispatches are missing")
		}
		if q.check.trace.failed() {
			t.sameAs = &q.check.trace
		}
	case found > ran.most:
		t.headline = fmt.Sprintf("%s: %s too many", summary, count(found-ran.most))
		if q.doubled > 0 && ran.miss(found-q.doubled) == 0 {
			t.sameAs = &q.check.duplicates
		}
	case q.unfinished:
		t.skip("a run stopped before its ledger was whole; %s", summary)
	case q.options.Window && !ran.exact() && len(q.covered) > 0:
		t.hold(found, "kernel", " in one unbroken stretch, of "+count(ran.most)+" that ran")
	case q.options.Window && !ran.exact() && q.copyLaunches > 0:
		t.skip(copiesInWindow)
	case ran.least == 0 && ran.most > 0:
		t.skip("the profiler may have been paused throughout")
	case ran.exact():
		t.hold(found, "kernel", " ran, and the trace has as many")
	default:
		t.hold(ran.least, "kernel", " ran with the profiler on, and the trace has as many")
	}
}

func (q *verification) checkRunCount(r *run) {
	t := &q.check.count
	switch {
	case q.found == 0:
	case r.lost > 0 && r.found > r.kernels.most-min(r.lost, r.kernels.most):
		t.fault("%sthe ledger lost %s, so nothing shows that all %s in the trace ran", r.prefix, quantity.Plural(r.lost, "dispatch"), quantity.Plural(r.found, "kernel"))
	case r.config.Profiler == "paused" && r.found > 0 && r.pooled == "":
		t.fault("%s has %s in the trace, but ran while the profiler was paused", r.name(), quantity.Plural(r.found, "kernel"))
	case r.prefix.text != "" && r.kernels.miss(r.found) > 0 && !r.lossNamed:
		t.fault("%s has %s in the trace, and should have %v", r.name(), quantity.Plural(r.found, "kernel"), r.kernels)
	}
}

// checkStamps reports the times that were senseless in themselves.
func (q *verification) checkStamps() {
	t := &q.check.times
	if q.zero > 0 {
		t.fault("%s a timestamp of zero", have(q.zero, "record"))
	}
	if q.backwards > 0 {
		t.fault("%s an end before the start, or a negative time", have(q.backwards, "record"))
	}
	switch {
	case q.found > 0 && !q.fields.Has(profile.HasTimes):
		t.skip("the trace gives no start and end for its kernels")
	case q.found > 0 || len(q.copies) > 0 && q.stamped > 0:
		t.hold(q.stamped, "record", " with a sane start and end")
	}
}

// checkSpan looks for times that the run's own length rules out by a wide margin.
func (q *verification) checkSpan(r *run) {
	wall := r.endNs - r.beginNs
	if r.beginNs == 0 || wall <= 0 || !r.fields.Has(profile.HasTimes) {
		return
	}
	first, last, longest := int64(math.MaxInt64), int64(0), int64(0)
	for _, l := range r.sets {
		for _, k := range l.kernels {
			if k.timed() {
				first, last, longest = min(first, k.start), max(last, k.end()), max(longest, k.duration)
			}
		}
	}
	// Processes that were pooled may each have a clock of their own.
	switch t := &q.check.times; {
	case longest > wall+int64(time.Second):
		t.echo("%sa kernel takes %s, and the whole run took %s", r.prefix, nanoseconds(longest), nanoseconds(wall))
	case r.pooled == "" && last-first > 10*wall+int64(time.Minute):
		t.echo("%sthe kernels span %s, and the whole run took %s", r.prefix, nanoseconds(last-first), nanoseconds(wall))
	}
}
