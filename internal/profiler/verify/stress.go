package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/profiler/profile"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/results"
)

// stressChecks are made only for stress programs, whose kernels and ranges differ from each other.
var stressChecks = []string{"names", "nesting"}

func isStressCheck(typed string) bool {
	return slices.ContainsFunc(stressChecks, func(check string) bool { return names(typed, check) })
}

// mostStressRecords bounds memory. Programs are irregular, so each record of the trace is kept whole.
const mostStressRecords = 4_000_000

// A stressVerification holds a trace to the programs in a result's records.
// Each program's model says what a trace must show of it.
type stressVerification struct {
	// The checks and notes are those of any verification.
	*verification
	names, nesting tally
	programs       []*stressProgram
	// threads has the OS id of each thread that ran.
	threads map[int64]bool

	kernels, markers, copyRecords, calls []*profile.Record
	// kernelFields are those that every kernel has.
	kernelFields profile.Fields
	ours         uint64
	otherKernels map[string]uint64
	omissions    map[*tally][]omission
}

// A stressProgram is one program that ran, with the records of the trace that are known to be its own.
type stressProgram struct {
	*results.ProgramRun
	plan    *model.Plan
	process int64
	device  int
	// prefix tells it from the result's other programs in a message.
	prefix string
	// ledger and traced are by work, and marked by marker.
	ledger map[int]results.Kernel
	traced map[int]*profile.Record
	marked map[int]*profile.Record
	called map[model.StepID]*profile.Record
	// unpaired says why a kernel is not in traced. unpairedRecords has the records of such look-alikes, by the first one's work.
	unpaired        map[int]*stressGap
	unpairedRecords map[int][]*profile.Record
}

func (p *stressProgram) describe(work int) phrase {
	w := &p.plan.Work[work]
	return phrase{text: p.prefix + p.plan.Describe(w), lines: p.plan.Lines(w)}
}

func (p *stressProgram) describeStep(id model.StepID) phrase {
	step := p.plan.Step(id)
	return phrase{text: fmt.Sprintf("%sline %d (%.80s)", p.prefix, step.Line, step.Op), lines: []int{step.Line}}
}

func (p *stressProgram) thread(index int) int64 { return int64(p.Threads[index].OSThreadID) }

// follows is false for the programs of several devices or ranks, which run side by side.
func (p *stressProgram) follows(other *stressProgram) bool {
	return p.process == other.process && p.StartUnixNs >= other.EndUnixNs
}

// bounds are the times before and after a step.
func (p *stressProgram) bounds(id model.StepID) (begin, end int64) {
	times := p.Threads[id.Thread].BoundsUnixNs
	return times[id.Index], times[id.Index+1]
}

func isStress(result *results.Result) bool {
	return slices.ContainsFunc(result.Runs, func(run results.Run) bool { return run.Workload == results.Stress })
}

func stressFiles(ctx context.Context, result *results.Result, paths []string, options Options) (*Verdict, error) {
	if options.Window {
		return nil, exit.Usage.Errorf("--window does not apply to stress programs, which open windows of their own with pause and resume")
	}
	q := &stressVerification{
		verification: &verification{options: options, expectation: &expectation{result: result}},
		threads:      map[int64]bool{}, kernelFields: ^profile.Fields(0), otherKernels: map[string]uint64{}, omissions: map[*tally][]omission{},
	}
	tallies := q.allTallies()
	if err := q.loadPrograms(); err != nil {
		return nil, exit.Usage.Wrap(err)
	}
	listing, err := profile.Read(ctx, paths, q.keep)
	if err != nil {
		return nil, err
	}
	q.sources, q.notes = listing.Sources, listing.AllNotes()
	if result.Status != results.OK {
		q.note("the result's own status is %s", result.Status)
	}
	for _, records := range [][]*profile.Record{q.kernels, q.markers, q.copyRecords, q.calls} {
		slices.SortStableFunc(records, func(a, b *profile.Record) int { return cmp.Compare(a.StartNs, b.StartNs) })
	}
	expected := q.matchKernels()
	q.checkPresence(listing, expected)
	q.checkStressStamps()
	q.matchMarkers()
	q.reportOmissions(&q.check.marks)
	q.reportOmissions(&q.check.ranges)
	q.matchCalls()
	q.matchStressCopies()
	for _, p := range q.programs {
		q.omitUnpaired(p)
		q.checkPlaces(p)
		q.checkStressStreams(p)
		q.checkStressOrder(p)
		q.checkStressDurations(p)
		q.checkClocks(p)
		q.checkNesting(p)
	}
	for _, t := range tallies {
		q.reportOmissions(t)
	}
	q.inheritGaps()
	v := &Verdict{
		Expected: expected.all(), Optional: expected.all() - expected.required, Found: q.ours, Others: []Other{},
		Traces: append([]profile.Source{}, q.sources...), Notes: q.notes, DurationError: q.durationError(),
	}
	for name, count := range q.otherKernels {
		v.Others = append(v.Others, Other{name, count})
	}
	slices.SortFunc(v.Others, commonestFirst)
	v.judge(tallies, options, q)
	return v, ctx.Err()
}

// applies is asked of a check that did not pass. One that was never skipped
// lacked nothing that a trace could give: a program need not have copies or markers.
func (q *stressVerification) applies(t *tally) bool { return t.skipped != "" }

func (q *stressVerification) inAll(t *tally) bool {
	if !q.applies(t) || t.needs&q.lacks() != 0 {
		return false
	}
	switch c := &q.check; t {
	case &c.calls, &c.syncs, &c.correlation:
		return q.canHoldCalls()
	case &c.durations:
		return !q.replayed()
	}
	return true
}

func (q *stressVerification) whyIdle(*tally) string {
	if q.check.count.failed() || q.check.trace.failed() {
		return "no record that it applies to could be matched with a step"
	}
	return "the programs give it nothing that a trace must show"
}

func (q *stressVerification) allTallies() []*tally {
	q.names = tally{name: stressChecks[0]}
	q.nesting = tally{name: stressChecks[1], needs: profile.NoRanges, follows: []*tally{&q.check.ranges, &q.check.timeline}}
	tallies := slices.Insert(append(q.tallies(), &q.nesting), 1, &q.names)
	for _, t := range []*tally{&q.check.count, &q.check.geometry, &q.check.threads} {
		t.follows = append(t.follows, &q.names)
	}
	return tallies
}

func (q *stressVerification) loadPrograms() error {
	runs := map[string]*results.Run{}
	var ran uint64
	for i := range q.result.Runs {
		if run := &q.result.Runs[i]; run.Stress != nil {
			runs[run.ID], ran = run, ran+run.Stress.Programs
		}
	}
	for batch, err := range q.result.Batches() {
		if err != nil {
			return err
		}
		run := runs[batch.Run]
		if batch.Program == nil || run == nil || batch.Worker >= len(run.Workers) {
			continue
		}
		plan, err := model.OfRun(batch.Program)
		if err != nil {
			return err
		}
		p := &stressProgram{
			ProgramRun: batch.Program, plan: plan, process: int64(run.Host.PID), device: run.Workers[batch.Worker].Device,
			ledger: map[int]results.Kernel{}, traced: map[int]*profile.Record{}, marked: map[int]*profile.Record{}, called: map[model.StepID]*profile.Record{},
			unpaired: map[int]*stressGap{}, unpairedRecords: map[int][]*profile.Record{},
		}
		if ran > 1 {
			p.prefix = fmt.Sprintf("program %d, ", len(q.programs)+1)
		}
		for _, k := range p.Kernels {
			p.ledger[int(k.Sequence)] = k
		}
		for i := range p.Threads {
			q.threads[p.thread(i)] = true
		}
		q.programs = append(q.programs, p)
	}
	if uint64(len(q.programs)) != ran || ran == 0 {
		return fmt.Errorf("the records hold %d of the result's %s: a trace can be checked only for a stress run that had --records, and ended",
			len(q.programs), quantity.Plural(ran, "program"))
	}
	return nil
}

func (q *stressVerification) keep(read *profile.Record) error {
	if read.Kind == profile.Call && read.Role == profile.OtherCall {
		return nil
	}
	if len(q.kernels)+len(q.markers)+len(q.copyRecords)+len(q.calls) == mostStressRecords {
		return fmt.Errorf("the trace is past the limit of %s records for stress programs: run fewer in one process", count(mostStressRecords))
	}
	r := new(*read)
	switch r.Kind {
	case profile.Kernel:
		q.kernels = append(q.kernels, r)
	case profile.Copy:
		q.copyRecords = append(q.copyRecords, r)
	case profile.Call:
		q.calls = append(q.calls, r)
	default:
		q.markers = append(q.markers, r)
	}
	return nil
}

// A presence counts what a trace must, may and must not show.
type presence struct{ required, optional, forbidden uint64 }

func (p *presence) add(traced model.Presence) {
	switch traced {
	case model.Required:
		p.required++
	case model.Optional:
		p.optional++
	default:
		p.forbidden++
	}
}

func (p presence) all() uint64 { return p.required + p.optional + p.forbidden }

func (p presence) bounds() bounds { return bounds{p.required, p.required + p.optional} }

const noKernelRequired = "no kernel had to be in the trace"

func (q *stressVerification) checkPresence(listing profile.Listing, expected presence) {
	t := &q.check.trace
	switch {
	case expected.required == 0 && q.ours == 0:
		t.excuse(noKernelRequired)
	case len(listing.Missing) > 0:
		for _, missing := range listing.Missing {
			t.fault("%s", missing)
		}
	case len(q.kernels) == 0:
		t.fault("the trace holds no kernel")
	default:
		t.hold(uint64(len(q.kernels)+len(q.markers)+len(q.copyRecords)+len(q.calls)), "record", " in "+quantity.Plural(len(q.sources), "file"))
	}
	if t.failed() {
		q.check.count.sameAs = t
	}
	q.checkDropped(q.sources)
}

func (q *stressVerification) checkStressStamps() {
	t := &q.check.times
	for _, r := range slices.Concat(q.kernels, q.markers, q.copyRecords, q.calls) {
		switch {
		case r.Unclosed:
		case !r.Fields.Has(profile.HasTimes):
			t.skip("the trace gives no start and end for some records")
		case r.StartNs <= 0 || r.EndNs < r.StartNs:
			t.fault("a record of %.80s starts at %d and ends at %d", r.Name, r.StartNs, r.EndNs)
		default:
			t.hold(1, "record", " with a sane start and end")
		}
	}
}

// timed reports whether a record's times can be set against those of others.
func timed(r *profile.Record) bool {
	return r != nil && r.Fields.Has(profile.HasTimes) && !r.Unclosed && !r.Source.Replayed && r.StartNs > 0 && r.EndNs >= r.StartNs
}
