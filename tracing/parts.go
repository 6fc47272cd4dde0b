package tracing

import (
	"fmt"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
)

// A part is a further trace that holds consecutive batches of one run. It has
// all the workers of that stretch side by side, since how they interleave is
// what people look for.
//
//	part > worker > batch > kernel or copy
//
// Its root and a "part link" span in the trace above it link to each other, and
// each worker span links to its run span. An interval's trace is a part too.
type part struct {
	number  uint64
	run     *runNode
	seed    seed
	traceID trace.TraceID
	// workers are in the order of their first batches, and extents hold their batches.
	workers       []*workerNode
	extents       map[*workerNode]extent
	spans, events uint64
}

func newPart(number uint64, run *runNode, s seed, traceID trace.TraceID) *part {
	return &part{number: number, run: run, seed: s, traceID: traceID, spans: 1, extents: map[*workerNode]extent{}}
}

func (p *part) workerSeed(l *workerNode) seed {
	return p.seed.child(seedWorker, uint64(l.worker.Index))
}

const workerSpan = 1

func (w *walk) hasRoom(p *part, spans, events uint64) bool {
	return p.spans+workerSpan+spans <= w.limits.traceSpans && p.events+events <= w.limits.traceEvents
}

// enterPart returns a part with room for a batch, and books the batch in it. A
// batch is never cut, so one that is over the limit alone gets a part to itself.
func (w *walk) enterPart(l *workerNode, within extent, spans, events uint64) (*part, error) {
	if open := w.part; open != nil && (open.run != l.run || !w.hasRoom(open, spans, events)) {
		if err := w.closePart(); err != nil {
			return nil, err
		}
	}
	p := w.part
	switch in := w.interval; {
	case p != nil:
	case in != nil && in.parts == 0 && w.hasRoom(in.part, spans, events):
		p = in.part
	default:
		w.parts++
		number, above := w.parts, l.run.seed
		if in != nil {
			in.parts++
			number, above = in.parts, in.seed
		}
		s := above.child(seedPart, number)
		// Another detail fills the parts differently, and must not share their ids.
		p = newPart(number, l.run, s, traceIDOf("part", fmt.Sprintf("%s %s %d", w.traceID, w.detail, s)))
		w.part = p
	}
	held, known := p.extents[l]
	if !known {
		p.workers = append(p.workers, l)
		p.spans += workerSpan
	}
	held.join(within)
	p.extents[l], p.spans, p.events = held, p.spans+spans, p.events+events
	return p, nil
}

// writeWorkers writes the spans above a part's batches, and returns what they cover.
func (w *walk) writeWorkers(p *part) (whole extent, err error) {
	for _, l := range p.workers {
		within := p.extents[l]
		whole.join(within)
		err := w.write(l.resource, &otlp.Span{
			Trace: p.traceID, ID: p.workerSeed(l).spanID(), Parent: p.seed.spanID(), Name: "worker",
			Start: within.start, End: within.end, Attributes: l.appendWorker(nil),
			Links: []otlp.Link{{Trace: w.traceID, Span: l.seed.spanID()}},
		})
		if err != nil {
			return whole, err
		}
	}
	return whole, nil
}

// closePart writes the rest of the open part, whose extents are now known.
func (w *walk) closePart() error {
	p := w.part
	if p == nil {
		return nil
	}
	w.part = nil
	whole, err := w.writeWorkers(p)
	if err != nil {
		return err
	}
	link := w.overviewSpan("part link", p.seed.child(seedPartLink, uint64(slices.Index([]Detail{Batch, Kernel}, w.detail))), p.run.parent)
	if in := w.interval; in != nil {
		link.Trace, link.TraceState, link.Parent = in.traceID, "", in.seed.spanID()
		in.extent.join(whole)
	}
	link.Start, link.End = whole.start, whole.end
	link.Attributes = p.run.appendPosition([]otlp.Attribute{otlp.Count("gpuspin.part", p.number), otlp.Count("gpuspin.spans", p.spans)})
	link.Links = []otlp.Link{{Trace: p.traceID, Span: p.seed.spanID()}}
	if err := w.writeRoot(p, "part", link, otlp.Link{Trace: link.Trace, Span: link.ID}); err != nil {
		return err
	}
	return w.write(w.resources.shared([]*runNode{p.run}), &link)
}

// writeRoot writes a part's root span, which has all that its link span has.
func (w *walk) writeRoot(p *part, name string, like otlp.Span, above otlp.Link) error {
	return w.write(w.resources.shared([]*runNode{p.run}), &otlp.Span{
		Trace: p.traceID, ID: p.seed.spanID(), Name: name, Start: like.Start, End: like.End, Events: like.Events, Error: like.Error,
		Attributes: append(slices.Clip(like.Attributes), otlp.String("gpuspin.overview", w.trace.ID)),
		Links:      []otlp.Link{above},
	})
}
