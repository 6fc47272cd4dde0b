package tracing

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/internal/system/kernel"
	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
	"github.com/gpuspin/gpuspin/results"
)

// A walk is one pass over the records, which makes the spans below the run
// spans. The counting pass and each delivery take the same walk, so they agree.
type walk struct {
	*spanTree
	// out is nil while the spans are only counted.
	out otlp.Writer
	// next has the index of each worker's next batch.
	next     map[*workerNode]uint64
	part     *part
	interval *interval
	at       live.Place

	// made counts all its spans, and spans those in or below batches.
	made, spans, events, parts uint64
	// intervals holds them all.
	intervals extent

	// These are reused from span to span.
	span            otlp.Span
	eventAttributes []otlp.Attribute
}

func (p *spanTree) newWalk(out otlp.Writer) *walk {
	return &walk{spanTree: p, out: out, next: map[*workerNode]uint64{}}
}

func (w *walk) write(resource *otlp.Resource, span *otlp.Span) error {
	w.made++
	if w.out == nil {
		return nil
	}
	return w.out.Write(resource, span)
}

// all walks every file. What lies before sent is only counted.
func (w *walk) all(ctx context.Context, sent live.Cursor) error {
	out := w.out
	for _, path := range w.files() {
		w.at = live.Place{}
		err := w.scan(ctx, path, 0, func(r *record) error {
			w.out = out
			if path == sent.Path && r.end <= sent.Offset {
				w.out = nil
			}
			return w.record(r)
		})
		if err == nil {
			err = w.closeInterval(nil)
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(context.Cause(ctx), w.closePart())
}

func (w *walk) record(r *record) error {
	if r.batch != nil {
		if r.batch.Index < w.next[r.worker] {
			return nil // The audit reports it.
		}
		w.next[r.worker] = r.batch.Index + 1
		if chosen := r.run.chosen; chosen != nil && !chosen[batchKey{r.batch.Worker, r.batch.Index}] {
			return nil
		}
	}
	if w.trace.Live && r.Omitted == nil {
		if err := w.enterInterval(r.run); err != nil {
			return err
		}
	}
	switch {
	case r.batch != nil:
		return w.writeBatch(r.worker, r.batch)
	case r.Interval != nil:
		return w.closeInterval(r.Interval)
	}
	return nil
}

// writeBatch is where a batch of any workload becomes spans, in a live trace
// and in any other. At kernel detail it makes as many as sample.Describe counts.
func (w *walk) writeBatch(l *workerNode, batch *results.Batch) error {
	if batch.Program != nil {
		return w.writeProgram(l, batch)
	}
	within := batchExtent(batch)
	if within == (extent{}) {
		return nil
	}
	spans := uint64(1)
	if w.detail == Kernel {
		spans += uint64(len(batch.Kernels) + len(batch.Copies))
	}
	id, err := w.placeBatch(l, batch.Index, within, spans, uint64(len(batch.Launches)))
	if err != nil || w.out == nil {
		w.made += spans
		return err
	}
	w.describeBatch(l, batch)
	if err := w.write(l.resource, &w.span); err != nil || w.detail != Kernel {
		return err
	}
	return w.leaves(l, batch, id)
}

// placeBatch books a batch of that many spans and events, and makes w.span its
// top span, without attributes. It returns the seed for the spans below.
func (w *walk) placeBatch(l *workerNode, index uint64, within extent, spans, events uint64) (seed, error) {
	l.extent.join(within)
	w.spans, w.events = w.spans+spans, w.events+events
	span := &w.span
	span.Trace, span.TraceState, span.Parent = w.traceID, w.state, l.seed.spanID()
	if w.split || w.trace.Live {
		p, err := w.enterPart(l, within, spans, events)
		if err != nil {
			return 0, err
		}
		span.Trace, span.TraceState, span.Parent = p.traceID, "", p.workerSeed(l).spanID()
	}
	id := l.seed.child(seedBatch, index)
	span.ID, span.Name, span.Start, span.End = id.spanID(), "batch", within.start, within.end
	return id, nil
}

// batchExtent holds everything in a batch. Where the clock mapping's error puts
// a kernel outside the host's calls, the batch gives way and the kernel keeps
// its times.
func batchExtent(batch *results.Batch) (within extent) {
	first, last := int64(math.MaxInt64), int64(0)
	include := func(start, end int64) { first, last = min(first, start), max(last, end) }
	for i := range batch.Launches {
		include(stretch(batch.Launches[i].BeginUnixNs, batch.Launches[i].CallNs))
	}
	for i := range batch.Kernels {
		include(stretch(batch.Kernels[i].StartUnixNs, batch.Kernels[i].DurationNs))
	}
	for i := range batch.Copies {
		include(stretch(batch.Copies[i].StartUnixNs, batch.Copies[i].DurationNs))
	}
	if last > 0 {
		within.add(first, last)
	}
	within.add(batch.SyncedUnixNs, batch.SyncedUnixNs)
	return within
}

func (w *walk) describeBatch(l *workerNode, batch *results.Batch) {
	const mostPerEvent = 4
	span := &w.span
	span.Events = span.Events[:0]
	attributes := slices.Grow(w.eventAttributes[:0], mostPerEvent*len(batch.Launches))
	var dispatched, bytes uint64
	// Each attribute costs a receiver more than the event does, so a stream
	// that is the same for all goes on the batch.
	oneStream := !slices.ContainsFunc(batch.Launches, func(l results.Launch) bool { return l.Stream != batch.Launches[0].Stream })
	for _, launch := range batch.Launches {
		dispatched += uint64(launch.Dispatches)
		from := len(attributes)
		attributes = append(attributes, otlp.Count(keySequence, launch.Sequence), otlp.Int("gpuspin.launch_ns", launch.CallNs))
		if !oneStream {
			attributes = append(attributes, otlp.Int(keyStream, launch.Stream))
		}
		if launch.Dispatches != 1 {
			attributes = append(attributes, otlp.Int("gpuspin.dispatched", launch.Dispatches))
		}
		span.Events = append(span.Events, otlp.Event{Name: kernel.Mark, Time: validTime(launch.BeginUnixNs), Attributes: attributes[from:]})
	}
	w.eventAttributes = attributes

	span.Attributes = append(l.appendWorker(span.Attributes[:0]), otlp.Count("gpuspin.batch", batch.Index))
	if len(batch.Copies) > 0 {
		for i := range batch.Copies {
			bytes += batch.Copies[i].Bytes
		}
		span.Attributes = append(span.Attributes, otlp.Int("gpuspin.copies", len(batch.Copies)), otlp.Count("gpuspin.bytes", bytes))
	} else {
		span.Attributes = append(span.Attributes, otlp.Count("gpuspin.dispatched", dispatched), otlp.Int("gpuspin.kernels", len(batch.Kernels)))
	}
	if len(batch.Launches) == 0 {
		return
	}
	if first := batch.Launches[0]; oneStream {
		span.Attributes = append(span.Attributes, otlp.Int(keyStream, first.Stream), otlp.Count(keySequence, first.Sequence))
	}
	if last := batch.Launches[len(batch.Launches)-1]; batch.SyncedUnixNs != 0 {
		span.Attributes = append(span.Attributes, otlp.Int("gpuspin.sync_ns", max(batch.SyncedUnixNs-last.BeginUnixNs-last.CallNs, 0)))
	}
}

// leaves writes the kernels and copies of a batch.
func (w *walk) leaves(l *workerNode, batch *results.Batch, parent seed) error {
	span := &w.span
	span.Parent, span.Events = parent.spanID(), span.Events[:0]
	span.Attributes = l.appendWorker(span.Attributes[:0])
	common := len(span.Attributes)
	for i, kernel := range batch.Kernels {
		span.ID, span.Name = parent.child(seedKernel, uint64(i)).spanID(), "kernel"
		span.Start, span.End = stretch(kernel.StartUnixNs, kernel.DurationNs)
		span.Attributes = append(span.Attributes[:common], otlp.Int(keyStream, kernel.Stream), otlp.Count(keySequence, kernel.Sequence))
		if err := w.write(l.resource, span); err != nil {
			return err
		}
	}
	for i, copied := range batch.Copies {
		span.ID, span.Name = parent.child(seedCopy, uint64(i)).spanID(), "copy"
		span.Start, span.End = stretch(copied.StartUnixNs, copied.DurationNs)
		span.Attributes = append(span.Attributes[:common], otlp.Int(keyStream, copied.Stream), otlp.Count(keySequence, copied.Sequence),
			otlp.String("gpuspin.direction", copied.Direction), otlp.Count("gpuspin.bytes", copied.Bytes))
		if l.run.Copy != nil {
			span.Attributes = append(span.Attributes, otlp.String("gpuspin.timing", l.run.Copy.Timing))
		}
		if err := w.write(l.resource, span); err != nil {
			return err
		}
	}
	return nil
}
