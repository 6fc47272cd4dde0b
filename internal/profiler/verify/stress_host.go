package verify

import (
	"cmp"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// A markerRef is one marker of one program.
type markerRef struct {
	*stressProgram
	index int
}

func (r markerRef) marker() *model.Marker { return &r.plan.Markers[r.index] }

// owns reports whether a record is on the thread that began the marker, or ended it.
func (r markerRef) owns(record *profile.Record) bool {
	return record.Thread == r.thread(r.marker().Begin.Thread) || record.Thread == r.thread(r.marker().End.Thread)
}

func (q *stressVerification) markerCheck(m *model.Marker) (t *tally, noun string) {
	if m.Begin == m.End {
		return &q.check.marks, "mark"
	}
	return &q.check.ranges, "range"
}

// matchMarkers finds each marker by its text, which is unique in its program.
// Another program may have the same text, and for the other kind of marker.
func (q *stressVerification) matchMarkers() {
	traced, expected, texts := map[string][]*profile.Record{}, map[string][]markerRef{}, []string{}
	for _, r := range q.markers {
		traced[r.Name] = append(traced[r.Name], r)
	}
	for _, p := range q.programs {
		for i, m := range p.plan.Markers {
			if expected[m.Text] == nil {
				texts = append(texts, m.Text)
			}
			expected[m.Text] = append(expected[m.Text], markerRef{p, i})
		}
	}
	collected, byThread := q.anySource(func(s profile.Source) bool { return s.Markers }), q.knowsThreads(q.markers)
	for _, text := range texts {
		refs, records := expected[text], traced[text]
		var should presence
		sideBySide := false
		for i, r := range refs {
			should.add(r.marker().Traced)
			sideBySide = sideBySide || i > 0 && !r.follows(refs[i-1].stressProgram)
		}
		wrongCount := collected && should.bounds().miss(uint64(len(records))) > 0
		if wrongCount {
			t, noun := q.markerCheck(refs[0].marker())
			t.fault("the trace has the %s %q of %s %s, and should have it %v", noun, text, refs[0].describeStep(refs[0].marker().Begin), quantity.Plural(len(records), "time"), should.bounds())
		}
		whole := len(records) == len(refs)
		for _, r := range refs {
			t, noun := q.markerCheck(r.marker())
			switch {
			case whole && (byThread || !sideBySide):
				at := max(slices.IndexFunc(records, func(record *profile.Record) bool { return !sideBySide || r.owns(record) }), 0)
				q.checkMarker(r, records[at], byThread)
				records = slices.Delete(records, at, at+1)
			case r.marker().Traced != model.Required:
			case !collected:
				t.skip("the trace holds no markers")
			case wrongCount:
				q.omit(t, 1, noun, gapFailed)
			case whole:
				q.omit(t, 1, noun, gapNoThreads)
			default:
				q.omit(t, 1, noun, gapPause)
			}
		}
	}
}

func (q *stressVerification) checkMarker(r markerRef, record *profile.Record, byThread bool) {
	m := r.marker()
	t, noun := q.markerCheck(m)
	// A range may be open at a pause. Without a clock's step between its ends it reads as a mark.
	switch {
	case record.Unclosed && m.Traced == model.Required:
		t.fault("the range %q of %s has no end in the trace", m.Text, r.describeStep(m.Begin))
	case (record.Kind == profile.Mark) != (m.Begin == m.End) && record.StartNs != record.EndNs:
		t.fault("the mark %q of %s is a range in the trace", m.Text, r.describeStep(m.Begin))
	case byThread && !r.owns(record):
		t.fault("the %s %q of %s is on thread %d, and should be on %d", noun, m.Text, r.describeStep(m.Begin), record.Thread, r.thread(m.Begin.Thread))
	case m.Traced == model.Required:
		r.marked[r.index] = record
		t.hold(1, noun, ", each once and with its own text")
	}
}

var stepRoles = map[program.Code]profile.Role{
	program.Launch: profile.Launch, program.Replay: profile.GraphLaunch, program.Copy: profile.CopyCall, program.Sync: profile.Sync,
}

// A callKey finds a call from the kernel or copy that it made.
type callKey struct{ process, correlation int64 }

const noCalls = "the trace holds no calls"

// matchCalls pairs steps with calls: by their order on each thread, and through the kernels that they launched.
func (q *stressVerification) matchCalls() {
	collected := slices.ContainsFunc(q.calls, func(r *profile.Record) bool { return r.Role == profile.Launch || r.Role == profile.GraphLaunch }) ||
		q.anySource(func(s profile.Source) bool { return s.Calls && s.AllCalls })
	type list struct {
		thread int64
		role   profile.Role
	}
	lists, byID := map[list][]*profile.Record{}, map[callKey]*profile.Record{}
	for _, r := range q.calls {
		lists[list{r.Thread, r.Role}] = append(lists[list{r.Thread, r.Role}], r)
		if r.Role != profile.Sync && r.Fields.Has(profile.HasCorrelation) {
			byID[callKey{r.Process, r.Correlation}] = r
		}
	}
	for _, p := range q.programs {
		for thread := range p.Threads {
			for _, role := range []profile.Role{profile.Launch, profile.GraphLaunch, profile.CopyCall, profile.Sync} {
				q.pairCalls(p, thread, role, lists[list{p.thread(thread), role}], collected)
			}
		}
		q.linkKernels(p, byID, collected)
	}
}

func (q *stressVerification) pairCalls(p *stressProgram, thread int, role profile.Role, calls []*profile.Record, collected bool) {
	t, noun := &q.check.calls, "call"
	// The main thread also syncs before its first step and after its last.
	around := 0
	if role == profile.Sync {
		t, noun = &q.check.syncs, "sync"
		if thread == 0 {
			around = 1
		}
	}
	var steps []model.StepID
	for i, step := range p.plan.Threads[thread].Steps {
		if stepRoles[step.Code] == role {
			steps = append(steps, model.StepID{Thread: thread, Index: i})
		}
	}
	switch found := len(calls) - 2*around; {
	case len(steps) == 0:
	case p.plan.Pauses && found <= len(steps):
		t.excuse("the program pauses the profiler, so its calls cannot be counted")
	case !collected:
		t.skip(noCalls)
	case !q.knowsThreads(q.calls):
		t.skip("the trace does not give each call the operating system's id of its thread")
	case found == len(steps):
		for i, id := range steps {
			p.called[id] = calls[around+i]
			if p.called[id].Failed {
				t.fault("the %s of %s returns an error in the trace, but succeeded", noun, p.describeStep(id))
			}
		}
		t.hold(uint64(len(steps)), noun, ", one for each step")
	case found > len(steps):
		t.fault("thread %s made %s such as %s, and the trace has %d", p.plan.Threads[thread].Name, quantity.Plural(len(steps), noun), p.describeStep(steps[0]), found)
	case !q.anySource(func(s profile.Source) bool { return s.AllCalls }):
		t.skip("this profiler leaves some kinds of call out")
	default:
		t.fault("thread %s made %s such as %s, and the trace has %d", p.plan.Threads[thread].Name, quantity.Plural(len(steps), noun), p.describeStep(steps[0]), max(found, 0))
	}
}

// linkKernels asks that each kernel's correlation id leads to its own step's call, and to no other step's.
func (q *stressVerification) linkKernels(p *stressProgram, byID map[callKey]*profile.Record, collected bool) {
	t, owners := &q.check.correlation, map[*profile.Record]model.StepID{}
	for i := range p.plan.Work {
		kernel, step := p.traced[i], p.plan.Work[i].Call
		if kernel == nil {
			continue
		}
		call := byID[callKey{kernel.Process, kernel.Correlation}]
		owner, owned := owners[call]
		switch own := p.called[step]; {
		case call == nil && p.plan.Work[i].Traced != model.Required:
			// It may have been launched before the profiler resumed.
		case !collected:
			t.skip(noCalls)
		case !kernel.Fields.Has(profile.HasCorrelation) && kernel.Source.Lacks&profile.NoCorrelation != 0, call == nil && kernel.Source.LooseCorrelation:
			t.skip("the trace does not link each kernel to its call")
		case call == nil && !kernel.Source.AllCalls:
			t.skip("this profiler leaves some kinds of call out")
		case call == nil && own == nil:
			t.echo("%s links to no call", p.describe(i))
		case call == nil:
			t.fault("%s links to no call", p.describe(i))
		case own != nil && own != call, owned && owner != step, call.Role != stepRoles[p.plan.Step(step).Code]:
			t.fault("%s links to the call of another step", p.describe(i))
		default:
			owners[call], p.called[step] = step, call
			t.hold(1, "kernel", " linked to its own call")
		}
	}
}

// matchStressCopies counts the copies of each direction and size, and pairs those that link to a known call.
func (q *stressVerification) matchStressCopies() {
	type kind struct {
		direction string
		bytes     int64
	}
	c := &q.check
	sized := !slices.ContainsFunc(q.copyRecords, func(r *profile.Record) bool { return !r.Fields.Has(profile.HasBytes) || r.BytesError > 0 })
	kindOf := func(direction string, bytes int64) kind {
		if !sized {
			bytes = 0
		}
		return kind{direction, bytes}
	}
	found, byID := map[kind]uint64{}, map[callKey]*profile.Record{}
	for _, r := range q.copyRecords {
		found[kindOf(r.Name, r.Bytes)]++
		byID[callKey{r.Process, r.Correlation}] = r
	}
	should, first, kinds := map[kind]*presence{}, map[kind]workRef{}, []kind{}
	for _, p := range q.programs {
		for i := range p.plan.Work {
			w := &p.plan.Work[i]
			if w.Kind != model.CopyRun {
				continue
			}
			direction, bytes := p.plan.Copy(w)
			k := kindOf(direction, int64(bytes))
			if should[k] == nil {
				should[k], first[k], kinds = new(presence), workRef{p, i}, append(kinds, k)
			}
			should[k].add(w.Traced)
			if call := p.called[w.Call]; call != nil && !w.InGraph() && call.Fields.Has(profile.HasCorrelation) {
				if r := byID[callKey{call.Process, call.Correlation}]; r != nil && kindOf(r.Name, r.Bytes) == k {
					p.traced[i] = r
				}
			}
		}
	}
	var byKernels uint64
	for _, n := range q.otherKernels {
		byKernels += n
	}
	for _, k := range kinds {
		bounds := should[k].bounds()
		switch missing := bounds.least - min(found[k], bounds.least); {
		case bounds.least == 0 && found[k] == 0:
		case !q.anySource(func(s profile.Source) bool { return s.Copies }):
			c.copies.skip("the trace holds no copies")
		case missing > 0 && missing <= byKernels:
			byKernels -= missing
			c.copies.skip("the runtime did some copies with kernels of its own, which have no direction or size")
		case bounds.miss(found[k]) > 0:
			c.copies.fault("the trace has %s such as %s, and should have %v", quantity.Plural(found[k], k.direction+" copy"), first[k].describe(first[k].index), bounds)
		case sized:
			c.bytes.hold(bounds.least*uint64(k.bytes), "byte", ", in copies of the right sizes")
			fallthrough
		default:
			c.copies.hold(bounds.least, "copy", ", with the right count in each direction")
		}
	}
	if len(kinds) > 0 && (!sized || c.copies.skipped != "") {
		c.bytes.skip("%s", cmp.Or(c.copies.skipped, "the trace gives no exact size for its copies"))
	} else if c.copies.failed() {
		c.bytes.excuse(gapFailed.why)
	}
}

// checkNesting asks that each pushed range holds the markers and calls that its thread made inside it.
func (q *stressVerification) checkNesting(p *stressProgram) {
	// finder is the check that should have found r.
	inside := func(parent int, r *profile.Record, finder *tally, step model.StepID, whole bool) {
		if parent == model.None || p.plan.Markers[parent].Traced != model.Required {
			return
		}
		outer := p.marked[parent]
		if outer == nil {
			finder = &q.check.ranges
		}
		if outer == nil || r == nil {
			q.nesting.inheritGap(finder)
			return
		}
		g := cmp.Or(timesGap(outer), timesGap(r))
		if g == nil && outer.Source.Group != r.Source.Group {
			g = gapSessions
		}
		if g != nil {
			q.omit(&q.nesting, 1, "marker or call", g)
			return
		}
		slack := hostNs + outer.Source.ResolutionNs
		if r.StartNs < outer.StartNs-slack || r.StartNs > outer.EndNs+slack || whole && r.EndNs > outer.EndNs+slack {
			q.nesting.fault("%s lies outside the range %q around it", p.describeStep(step), outer.Name)
		}
		q.nesting.hold(1, "marker or call", " inside the range around it")
	}
	for i, m := range p.plan.Markers {
		finder, _ := q.markerCheck(&m)
		if m.Traced == model.Required {
			// A start/stop range may outlast the range in which it began.
			inside(m.Parent, p.marked[i], finder, m.Begin, p.plan.Step(m.Begin).Code != program.BeginRange)
		}
	}
	for i := range p.plan.Work {
		w := &p.plan.Work[i]
		hasCall := (w.Kind == model.KernelRun || w.Kind == model.CopyRun) && w.Traced == model.Required && len(q.calls) > 0
		if call := p.called[w.Call]; w.Kind != model.Meeting && (call != nil || hasCall) {
			inside(w.Range, call, &q.check.calls, w.Call, true)
		}
	}
	if q.check.ranges.skipped != "" {
		q.nesting.inheritGap(&q.check.ranges)
	}
}
