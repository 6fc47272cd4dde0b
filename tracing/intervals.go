package tracing

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
)

// An interval is the trace of the records between two notes. It depends on
// nothing that follows it, so it is the same whether it is sent while the run
// lasts or afterwards. Batches that it has no room for go to parts of its own.
//
//	interval > worker > batch > kernel or copy
//	interval > part link
type interval struct {
	*part
	parts  uint64
	extent extent
}

// enterInterval makes sure that the open interval is one of this run.
func (w *walk) enterInterval(run *runNode) error {
	if w.interval != nil && w.interval.run != run {
		if err := w.closeInterval(nil); err != nil {
			return err
		}
	}
	if w.interval != nil {
		return nil
	}
	if w.at.Run != run.ID {
		w.at.Run, w.at.Number = run.ID, 0
	}
	traceID, spanID := live.IntervalIDs(w.trace.ID, run.ID, w.at.Number)
	w.interval = &interval{part: newPart(uint64(w.at.Number), run, seed(binary.BigEndian.Uint64(spanID[:])), traceID)}
	w.parts++
	return nil
}

// closeInterval writes the rest of the open interval. It has no figures if its process was killed in it.
func (w *walk) closeInterval(figures *live.Interval) error {
	in := w.interval
	if in == nil {
		return nil
	}
	if err := w.closePart(); err != nil {
		return err
	}
	whole, err := w.writeWorkers(in.part)
	if err != nil {
		return err
	}
	whole.join(in.extent)
	link := w.overviewSpan("interval link", in.seed.child(seedPartLink, 0), w.seed.spanID())
	link.Links = []otlp.Link{{Trace: in.traceID, Span: in.seed.spanID()}}
	link.Attributes = in.run.appendPosition([]otlp.Attribute{otlp.String(keyWorkload, string(in.run.Workload))})
	if figures != nil {
		whole.add(figures.StartUnixNs, figures.EndUnixNs)
		describeInterval(&link, figures)
	}
	whole.add(cmp.Or(whole.start, validTime(in.run.BeginUnixNs)), whole.end)
	link.Start, link.End = whole.start, whole.end
	w.intervals.join(whole)
	w.interval, w.at.Number, w.at.Intervals = nil, w.at.Number+1, w.at.Intervals+1

	// The overview must stay small enough to open, however long the run.
	if ranks := max(deref(w.result.Job).Size, 1); uint64(w.at.Intervals) > w.limits.traceSpans/2/uint64(ranks) {
		return w.writeRoot(in.part, "interval", link, otlp.Link{Trace: w.traceID, Span: link.Parent})
	}
	if err := w.writeRoot(in.part, "interval", link, otlp.Link{Trace: w.traceID, Span: link.ID}); err != nil {
		return err
	}
	return w.write(w.resources.shared([]*runNode{in.run}), &link)
}

func describeInterval(span *otlp.Span, figures *live.Interval) {
	span.Attributes = appendFields(span.Attributes, "gpuspin.", figures)
	if figures.Errors > 0 {
		span.Error = fmt.Sprintf("%d lost, doubled or wrong", figures.Errors)
	}
	for i := range figures.Health {
		health := &figures.Health[i]
		prefix := fmt.Sprintf("gpuspin.health.%d.", health.Device)
		span.Attributes = appendHealth(span.Attributes, prefix, health)
		if len(health.Samples) > 0 {
			span.Attributes = appendFields(span.Attributes, prefix, health.Samples[0])
		}
		span.Events = appendHealthEvents(span.Events, health, figures.StartUnixNs, figures.EndUnixNs)
	}
}

// spansAtOnce is about how many go in one delivery, when there is a backlog.
const spansAtOnce = 50_000

// sendIntervals delivers the finished intervals of a running result that come
// after the cursor, and moves it past them. They stay in the records, so a
// receiver that is slow or down costs no memory, and gets them in a later call.
func (p *spanTree) sendIntervals(ctx context.Context, receiver *otlp.Receiver, at *live.Cursor) error {
	for at.Path != "" && receiver != nil {
		end, err := p.finishedUpTo(ctx, at)
		if err != nil || end == at.Offset {
			return err
		}
		var w *walk
		receipt, err := receiver.Send(ctx, func(out otlp.Writer) error {
			w = p.newWalk(out)
			w.at = at.Place
			return p.scan(ctx, at.Path, at.Offset, func(r *record) error {
				if err := w.record(r); err != nil || r.end < end {
					return err
				}
				return errEnough
			})
		})
		// OTLP forbids a retry of what a receiver has rejected.
		if err != nil && !errors.Is(err, otlp.ErrRejected) {
			return err
		}
		at.Place, at.Offset, at.Delivered, at.Rejection = w.at, end, at.Delivered+receipt.Delivered, cmp.Or(at.Rejection, err)
	}
	return nil
}

// finishedUpTo returns the end of the last interval for the next delivery.
func (p *spanTree) finishedUpTo(ctx context.Context, at *live.Cursor) (end int64, err error) {
	end, spans := at.Offset, 0
	err = p.scan(ctx, at.Path, at.Offset, func(r *record) error {
		spans++
		if r.batch != nil {
			spans += len(r.batch.Kernels) + len(r.batch.Copies)
		}
		if r.Interval == nil {
			return nil
		}
		if r.Interval.EndUnixNs > p.result.EndUnixNs {
			return errEnough // The result may not list its workers yet.
		}
		end = r.end
		if spans >= spansAtOnce {
			return errEnough
		}
		return nil
	})
	return end, err
}
