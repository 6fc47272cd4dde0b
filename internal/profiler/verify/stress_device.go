package verify

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// checkPlaces asks that the trace gives all of the program's kernels one process and one device.
func (q *stressVerification) checkPlaces(p *stressProgram) {
	var first *profile.Record
	for i := range p.plan.Work {
		records := p.unpairedRecords[i]
		if r := p.traced[i]; r != nil && p.plan.Work[i].Kind == model.KernelRun {
			records = []*profile.Record{r}
		}
		for _, r := range records {
			first = cmp.Or(first, r)
			same := func(t *tally, field profile.Fields, noun string, alike bool) {
				switch {
				case !r.Fields.Has(field):
					t.skip("the trace gives no %s", noun)
				case !alike:
					t.fault("%s is given another %s than the program's other kernels", p.describe(i), noun)
				default:
					t.hold(1, "kernel", " in the program's one "+noun)
				}
			}
			same(&q.check.processes, profile.HasProcess, "process", r.Process == first.Process)
			same(&q.check.devices, profile.HasDevice, "device", r.Device == first.Device)
		}
	}
}

// checkStressStreams asks that the trace's streams stand for the program's, one to one.
func (q *stressVerification) checkStressStreams(p *stressProgram) {
	type stream struct{ object, thread int }
	type use struct {
		id          int64
		first, last int64
		work        int
	}
	c, streams := &q.check, map[stream]*use{}
	for _, i := range slices.Sorted(maps.Keys(p.traced)) {
		w, r := &p.plan.Work[i], p.traced[i]
		// A graph's kernels may run on streams of the runtime's own.
		if w.Kind != model.KernelRun || w.InGraph() {
			continue
		}
		if !r.Fields.Has(profile.HasStream) || r.Stream == 0 && r.Source.ZeroStream {
			c.streams.skip("the trace gives no stream for some kernels")
			continue
		}
		key := stream{object: w.Stream}
		if w.Stream == model.PerThreadStream {
			key.thread = w.Call.Thread
		}
		called, _ := p.bounds(w.Call)
		if streams[key] == nil {
			streams[key] = &use{r.Stream, called, called, i}
		}
		u := streams[key]
		u.first, u.last = min(u.first, called), max(u.last, called)
		if u.id != r.Stream {
			c.streams.fault("%s is on stream %d, and %s, which was launched on the same, is on %d", p.describe(i), r.Stream, p.describe(u.work), u.id)
		}
		c.streams.hold(1, "kernel", " outside graphs, each on the stream of its launch")
	}
	// A destroyed stream's id may come again, but two that are in use at one time differ.
	uses := slices.SortedFunc(maps.Values(streams), func(a, b *use) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.first, b.first)) })
	for i := 1; i < len(uses); i++ {
		if a, b := uses[i-1], uses[i]; a.id == b.id && b.first < a.last {
			c.streams.fault("%s and %s were launched on two streams, and are both on %d", p.describe(a.work), p.describe(b.work), a.id)
		}
	}
}

// stressOverlapNs is how far work may seem to start before the end of what it
// waited for. Right traces show up to 4.3 us where several processes share the GPU.
const stressOverlapNs = deviceNs

// checkStressOrder asks that the trace's times keep the order that streams,
// events and graph edges demand, and that calls come before their work and syncs after it.
func (q *stressVerification) checkStressOrder(p *stressProgram) {
	c := &q.check
	// latest is, for each piece of work, that with the last traced end among it and all before it.
	latest := slices.Repeat([]int{model.None}, len(p.plan.Work))
	// early is how long before the end of that work a time lies. Sessions of one process may differ in their clocks.
	early := func(r *profile.Record, time int64, work int) (int64, bool) {
		if work == model.None || p.traced[work].Source.Group != r.Source.Group {
			return 0, false
		}
		return p.traced[work].EndNs - time - r.Source.ResolutionNs, true
	}
	for i := range p.plan.Work {
		w, r := &p.plan.Work[i], p.traced[i]
		for _, earlier := range w.After {
			if other := latest[earlier]; other != model.None && (latest[i] == model.None || p.traced[other].EndNs > p.traced[latest[i]].EndNs) {
				latest[i] = other
			}
		}
		if !timed(r) {
			continue
		}
		if by, known := early(r, r.StartNs, latest[i]); known {
			c.order.hold(1, "record", " after all the work that it had to wait for")
			ahead := &p.plan.Work[latest[i]]
			lateEnd := q.endsLate() && ahead.InGraph() && by <= longerNs && p.traced[latest[i]].StartNs < r.StartNs
			if by > stressOverlapNs && !lateEnd {
				c.order.fault("%s starts %s before the end of %s, which it waited for", p.describe(i), nanoseconds(by), p.describe(latest[i]))
			}
		} else if latest[i] != model.None {
			q.omitWork(&c.order, w, gapSessions)
		}
		latest[i] = i
		if call := p.called[w.Call]; timed(call) && call.StartNs-r.StartNs > deviceNs+r.Source.ResolutionNs {
			c.timeline.fault("%s starts %s before its own call", p.describe(i), nanoseconds(call.StartNs-r.StartNs))
		}
	}
	for thread := range p.plan.Threads {
		for index, step := range p.plan.Threads[thread].Steps {
			id := model.StepID{Thread: thread, Index: index}
			if call := p.called[id]; step.Code == program.Sync && timed(call) {
				if by, _ := early(call, call.EndNs, latest[step.Index]); by > deviceNs {
					c.timeline.fault("%s ends %s after the return of %s, which waited for it", p.describe(latest[step.Index]), nanoseconds(by), p.describeStep(id))
				}
			}
		}
	}
}

// signedAs returns the ledger's record of a traced kernel, if there is no doubt which it is.
func (p *stressProgram) signedAs(work int) (start, end int64, known bool) {
	k, signed := p.ledger[work]
	return k.StartUnixNs, k.StartUnixNs + k.DurationNs, signed && p.plan.Work[work].Signed.Ordered
}

// checkStressDurations holds each kernel to the ledger from below, and their
// median from above. Any one may be longer by far, since programs are tried side by side on one GPU.
func (q *stressVerification) checkStressDurations(p *stressProgram) {
	t := &q.check.durations
	var errors []int64
	for _, i := range slices.Sorted(maps.Keys(p.traced)) {
		r := p.traced[i]
		start, end, known := p.signedAs(i)
		switch traced := r.EndNs - r.StartNs; {
		case p.plan.Work[i].Kind != model.KernelRun:
		case r.Source.Replayed || !r.Fields.Has(profile.HasDuration):
			t.skip("the trace does not give the durations of this run")
		case !known || r.EndNs <= 0:
		case allowance{shorter: shorterNs + r.Source.ResolutionNs}.tooShort(traced, end-start):
			t.fault("%s takes %s in the trace, and %s by the ledger", p.describe(i), nanoseconds(traced), nanoseconds(end-start))
		default:
			errors = append(errors, traced-(end-start))
			t.hold(1, "kernel", " no shorter than in the ledger, with a median close to it")
		}
	}
	if len(errors) == 0 {
		return
	}
	if len(q.durationErrors) == 0 {
		q.widest = allowance{shorter: shorterNs, unbounded: true}
		q.errorRange = [2]int64{errors[0], errors[0]}
	}
	q.errorRange = [2]int64{min(q.errorRange[0], slices.Min(errors)), max(q.errorRange[1], slices.Max(errors))}
	q.durationErrors = append(q.durationErrors, errors...)
	if median := middle(errors); len(errors) >= medianKernels && median > cmp.Or(int64(q.options.Tolerance), longerNs) {
		t.fault("%sthe median kernel takes %s longer in the trace than by the ledger", p.prefix, nanoseconds(median))
	}
}

// A sighting is one event that both the trace and the records have timed.
type sighting struct {
	offsetRange
	// Each session has a clock of its own, and the ledger's is not the host's.
	session  int
	onDevice bool
	name     func() phrase
}

// checkClocks asks for one offset at which every call and marker lies inside its
// step, and another at which every kernel encloses what it signed.
func (q *stressVerification) checkClocks(p *stressProgram) {
	var sightings []sighting
	inStep := func(r *profile.Record, from, to int64, id model.StepID) {
		begin, end := p.bounds(id)
		slack := recordNs + r.Source.ResolutionNs + (end-begin)/driftShare
		sightings = append(sightings, sighting{offsetRange{begin, to - end - slack, from - begin + slack}, r.Source.Group, false, func() phrase { return p.describeStep(id) }})
	}
	for thread := range p.plan.Threads {
		for index := range p.plan.Threads[thread].Steps {
			id := model.StepID{Thread: thread, Index: index}
			if call := p.called[id]; timed(call) {
				inStep(call, call.StartNs, call.EndNs, id)
			}
		}
	}
	for i, m := range p.plan.Markers {
		if r := p.marked[i]; timed(r) {
			inStep(r, r.StartNs, r.StartNs, m.Begin)
			inStep(r, r.EndNs, r.EndNs, m.End)
		}
	}
	for i := range p.plan.Work {
		start, end, known := p.signedAs(i)
		if r := p.traced[i]; known && timed(r) {
			slack := startNs + r.Source.ResolutionNs + (end-start)/driftShare
			sightings = append(sightings, sighting{offsetRange{start, r.StartNs - start - slack, r.EndNs - end + slack}, r.Source.Group, true, func() phrase { return p.describe(i) }})
		}
	}
	slices.SortStableFunc(sightings, func(a, b sighting) int { return cmp.Compare(a.at, b.at) })
	type clock struct {
		session  int
		onDevice bool
	}
	fits := map[clock]*clockFit{}
	for _, s := range sightings {
		key := clock{s.session, s.onDevice}
		if fits[key] == nil {
			fits[key] = new(clockFit)
		}
		if fit := fits[key]; !fit.add(s.at, s.least, s.most) {
			q.check.timeline.echo("against the records, %s is %s out of step with what came before it", s.name(), nanoseconds(fit.worst))
			fit.worst = 0
		}
		q.check.timeline.hold(1, "event", " at its time in the records")
	}
}
