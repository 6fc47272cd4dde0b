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
// Its root and a "part link" span in the overview link to each other, and each
// worker span links to its run span.
type part struct {
	number        uint64
	run           *runNode
	seed          seed
	traceID       trace.TraceID
	workers       []*laneWalk
	spans, events uint64
}

func (p *part) workerSeed(l *laneWalk) seed { return p.seed.child(seedWorker, uint64(l.worker.Index)) }

// enterPart makes sure that the open part has room for a batch, and books it.
// A batch is never cut, so one that is over the limit alone gets a part to itself.
func (w *walk) enterPart(l *laneWalk, within extent, spans, events uint64) error {
	const workerSpan = 1
	if open := w.part; open != nil && (open.run != l.run ||
		open.spans+workerSpan+spans > w.limits.traceSpans || open.events+events > w.limits.traceEvents) {
		if err := w.closePart(); err != nil {
			return err
		}
	}
	if w.part == nil {
		w.parts++
		s := l.run.seed.child(seedPart, w.parts)
		// Another detail fills the parts differently, and must not share their ids.
		w.part = &part{number: w.parts, run: l.run, seed: s, spans: 1, traceID: traceIDOf("part", fmt.Sprintf("%s %s %d", w.traceID, w.detail, s))}
	}
	if l.inPart == (extent{}) {
		w.part.workers = append(w.part.workers, l)
		w.part.spans += workerSpan
	}
	l.inPart.join(within)
	w.part.spans += spans
	w.part.events += events
	return nil
}

// closePart writes the spans above the part's batches, whose extents are now known.
func (w *walk) closePart() error {
	p := w.part
	if p == nil {
		return nil
	}
	w.part = nil
	var whole extent
	for _, l := range p.workers {
		worker := otlp.Span{
			Trace: p.traceID, ID: p.workerSeed(l).spanID(), Parent: p.seed.spanID(), Name: "worker",
			Start: l.inPart.start, End: l.inPart.end, Attributes: l.appendWorker(nil),
			Links: []otlp.Link{{Trace: w.traceID, Span: l.seed.spanID()}},
		}
		whole.join(l.inPart)
		l.inPart = extent{}
		if err := w.out.Write(l.resource, &worker); err != nil {
			return err
		}
	}
	attributes := p.run.appendPosition([]otlp.Attribute{otlp.Count("gpuspin.part", p.number), otlp.Count("gpuspin.spans", p.spans)})
	link := w.overviewSpan("part link", p.seed.child(seedPartLink, uint64(slices.Index([]Detail{Batch, Kernel}, w.detail))), p.run.parent)
	link.Start, link.End, link.Attributes = whole.start, whole.end, attributes
	link.Links = []otlp.Link{{Trace: p.traceID, Span: p.seed.spanID()}}
	root := otlp.Span{
		Trace: p.traceID, ID: p.seed.spanID(), Name: "part", Start: whole.start, End: whole.end,
		Attributes: append(slices.Clip(attributes), otlp.String("gpuspin.overview", w.trace.ID)),
		Links:      []otlp.Link{{Trace: w.traceID, Span: link.ID}},
	}
	resource := w.resources.shared([]*runNode{p.run})
	if err := w.out.Write(resource, &root); err != nil {
		return err
	}
	return w.out.Write(resource, &link)
}
