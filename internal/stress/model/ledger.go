package model

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// Ledger is what a program's run left behind.
type Ledger struct {
	// Kernels are in the order that they started, and HostRuns too.
	Kernels  []KernelRecord
	HostRuns []HostRecord
	// Host is the host's buffers at the end.
	Host []byte
}

// KernelRecord is what one kernel signed.
type KernelRecord struct {
	ID, Tag uint32
	Shape   program.Shape
	// Checksum is of its arguments past the header, and Read of the buffer that it read.
	Checksum, Read uint32
	// Ticket counts the kernels that started before it. Started counts those that had by its end.
	Ticket, Started int
	// The times are in ticks of the device's wall clock.
	Start, End uint64
}

// HostRecord is what one host function or check signed.
type HostRecord struct {
	Tag, Checksum uint32
	// Every kernel with a ticket below Whole had signed, and none from Newest up.
	Whole, Newest int
}

// The checks of a program. The last three are of its calls, and the rest of its ledger.
const (
	CountCheck     = "count"
	FunctionCheck  = "function"
	ArgumentsCheck = "arguments"
	OrderCheck     = "order"
	DataCheck      = "data"
	ErrorCheck     = "error"
	HangCheck      = "hang"
	CrashCheck     = "crash"
)

// Failure is the first fault that one check found.
type Failure struct {
	Check, Detail string
	// Lines are those of the program that it concerns.
	Lines []int
}

// Outcome is how a ledger compares with its plan.
type Outcome struct {
	// Failures have the most telling one first.
	Failures      []Failure
	Lost, Doubled int
	// Records has the index of each piece of work's record, or None. Within a
	// series that is not ordered that is a guess, so its order goes unchecked.
	Records []int
}

func (o *Outcome) fail(check string, lines []int, format string, args ...any) {
	if !slices.ContainsFunc(o.Failures, func(f Failure) bool { return f.Check == check }) {
		o.Failures = append(o.Failures, Failure{check, fmt.Sprintf(format, args...), lines})
	}
}

// Check holds a ledger to the plan.
func (p *Plan) Check(ledger *Ledger) *Outcome {
	o := &Outcome{Records: slices.Repeat([]int{None}, len(p.Work))}
	p.checkCounts(ledger, o)
	// With work missing or doubled, wrong data and order only follow from that.
	if len(o.Failures) == 0 {
		p.checkOrder(ledger, o)
	}
	if len(o.Failures) == 0 {
		p.checkData(ledger, o)
	}
	return o
}

// Describe names a piece of work for a person who has the program's text.
func (p *Plan) Describe(w *Work) string {
	step := p.Step(w.Step)
	text := fmt.Sprintf("line %d (%.80s)", step.Line, step.Op)
	if w.InGraph() {
		text += fmt.Sprintf(", replayed by line %d", p.Step(w.Call).Line)
	}
	if w.Call.Thread != 0 {
		text += ", on thread " + p.Threads[w.Call.Thread].Name
	}
	return text
}

// Lines returns the lines that gave some work its parameters, and that submitted it.
func (p *Plan) Lines(work ...*Work) (lines []int) {
	for _, w := range work {
		lines = append(lines, p.Step(w.Step).Line, p.Step(w.Call).Line)
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// A miscount is a signature with more or fewer records than the plan has work.
type miscount struct {
	signature
	ran, should int
	// work is the first that should have it, or nil.
	work *Work
}

func (p *Plan) checkCounts(ledger *Ledger, o *Outcome) {
	records, signatures := map[signature][]int{}, []signature{}
	note := func(s signature, index int) {
		if records[s] == nil {
			signatures = append(signatures, s)
		}
		records[s] = append(records[s], index)
	}
	for i, r := range ledger.Kernels {
		note(signature{KernelRun, r.ID, r.Tag, r.Shape}, i)
	}
	for i, r := range ledger.HostRuns {
		note(signature{kind: HostRun, tag: r.Tag}, i)
	}
	var missing, extra []miscount
	for i := range p.Work {
		w := &p.Work[i]
		if w.Signed == nil || w.Signed.Work[0] != i {
			continue
		}
		s := p.signature(w)
		count := miscount{s, len(records[s]), len(w.Signed.Work), w}
		switch {
		case count.ran < count.should:
			missing = append(missing, count)
		case count.ran > count.should:
			extra = append(extra, count)
		default:
			for n, work := range w.Signed.Work {
				o.Records[work] = records[s][n]
			}
		}
		p.checkArguments(w, ledger, records[s], o)
		delete(records, s)
	}
	for _, s := range signatures {
		if records[s] != nil {
			extra = append(extra, miscount{signature: s, ran: len(records[s])})
		}
	}
	p.explainCounts(missing, extra, o)
}

func (p *Plan) checkArguments(w *Work, ledger *Ledger, records []int, o *Outcome) {
	if w.Kind != KernelRun {
		return
	}
	step := p.Step(w.Step)
	want := Pattern(step.Tag, max(p.Kernels[step.Kernel].ArgBytes-program.HeaderBytes, 0)).Checksum()
	if slices.ContainsFunc(records, func(i int) bool { return ledger.Kernels[i].Checksum != want }) {
		o.fail(ArgumentsCheck, p.Lines(w), "%s got damaged arguments", p.Describe(w))
	}
}

// explainCounts looks for a kernel that ran in the place of a missing one.
func (p *Plan) explainCounts(missing, extra []miscount, o *Outcome) {
	const mostPairs = 1000
	for _, m := range missing[:min(len(missing), mostPairs)] {
		// An update may bring back arguments that the node had before.
		updated := slices.IndexFunc(m.work.Signed.Work, func(i int) bool { return p.Work[i].Updated })
		for _, e := range extra[:min(len(extra), mostPairs)] {
			switch {
			case m.kind != KernelRun || e.kind != KernelRun:
			case m.tag == e.tag && m.shape == e.shape:
				o.fail(FunctionCheck, p.Lines(m.work), "%s ran %s", p.Describe(m.work), p.describeCode(e.id))
			case m.tag == e.tag && m.tag != 0:
				o.fail(ArgumentsCheck, p.Lines(m.work), "%s ran with %s", p.Describe(m.work), describeShape(e.shape))
			case updated >= 0:
				w := &p.Work[m.work.Signed.Work[updated]]
				signer, lines := p.describeSigner(e.signature)
				o.fail(ArgumentsCheck, append(lines, p.Lines(w)...), "%s ran with the arguments of %s", p.Describe(w), signer)
			}
		}
	}
	explained := len(o.Failures) > 0
	for _, c := range slices.Concat(missing, extra) {
		if c.kind == KernelRun {
			o.Lost, o.Doubled = o.Lost+max(c.should-c.ran, 0), o.Doubled+max(c.ran-c.should, 0)
		}
		if explained {
			continue
		}
		who, lines := p.describeSigner(c.signature)
		if c.work != nil {
			who, lines = p.Describe(c.work), p.Lines(c.work)
		}
		o.fail(CountCheck, lines, "%s ran %d times, and should have run %d times", who, c.ran, c.should)
	}
}

func (p *Plan) describeCode(id uint32) string {
	if i := slices.IndexFunc(p.Kernels, func(k Kernel) bool { return k.ID() == id }); i >= 0 {
		return fmt.Sprintf("the code of %.80s", p.Kernels[i].Symbol)
	}
	return "code that this program never loaded"
}

func (p *Plan) describeSigner(s signature) (text string, lines []int) {
	if s.tag == 0 || int(s.tag) > len(p.steps) {
		return p.describeCode(s.id) + " with " + describeShape(s.shape), nil
	}
	step := p.Step(p.steps[s.tag-1])
	return fmt.Sprintf("line %d (%.80s)", step.Line, step.Op), []int{step.Line}
}

func describeShape(s program.Shape) string {
	return fmt.Sprintf("grid=%s block=%s shared=%d", program.AxesText(s.Grid), program.AxesText(s.Block), s.SharedBytes)
}

// A bound is the least that later work may have signed, and the work that sets it.
type bound struct{ least, work int }

func (b *bound) raise(to bound) {
	if to.least > b.least {
		*b = to
	}
}

// checkOrder needs no clock. Kernels take numbered tickets as they start, and
// note at their end how many are gone, so a later kernel's ticket must be no
// lower. A host function notes which kernels have signed.
func (p *Plan) checkOrder(ledger *Ledger, o *Outcome) {
	type bounds struct{ ticket, signed, hostRun bound }
	all := make([]bounds, len(p.Work))
	for i := range p.Work {
		w, b := &p.Work[i], &all[i]
		for _, earlier := range w.After {
			b.ticket.raise(all[earlier].ticket)
			b.signed.raise(all[earlier].signed)
			b.hostRun.raise(all[earlier].hostRun)
		}
		require := func(got int, want bound) {
			if got < want.least {
				o.fail(OrderCheck, p.Lines(w, &p.Work[want.work]), "%s started before the end of %s", p.Describe(w), p.Describe(&p.Work[want.work]))
			}
		}
		switch index := o.Records[i]; {
		case index == None || !w.Signed.Ordered:
		case w.Kind == KernelRun:
			r := &ledger.Kernels[index]
			require(r.Ticket, b.ticket)
			b.ticket.raise(bound{r.Started, i})
			b.signed.raise(bound{r.Ticket + 1, i})
		default:
			r := &ledger.HostRuns[index]
			require(r.Newest, b.signed)
			require(index, b.hostRun)
			b.ticket.raise(bound{r.Whole, i})
			b.hostRun.raise(bound{index + 1, i})
		}
	}
}

func (p *Plan) checkData(ledger *Ledger, o *Outcome) {
	for i := range p.Work {
		w, index := &p.Work[i], o.Records[i]
		if index != None && w.Signed.Ordered && (w.Kind == KernelRun && ledger.Kernels[index].Read != w.Read.Ends() ||
			w.Kind == HostRun && ledger.HostRuns[index].Checksum != w.Read.Checksum()) {
			o.fail(DataCheck, p.Lines(w), "%s read the wrong bytes", p.Describe(w))
		}
	}
	for object := range p.Objects {
		b := p.Buffers[object]
		if b == nil || !b.OnHost {
			continue
		}
		for i := range b.Content.Words {
			if got := binary.LittleEndian.Uint32(ledger.Host[b.Offset+4*i:]); got != b.Content.Word(i) {
				o.fail(DataCheck, []int{b.Line}, "the buffer of line %d has %#08x at byte %d, and should have %#08x", b.Line, got, 4*i, b.Content.Word(i))
				return
			}
		}
	}
}
