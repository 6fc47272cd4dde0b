package tracing

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gpuspin/gpuspin/internal/system/kernel"
	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
	"github.com/gpuspin/gpuspin/results"
)

// A walk is one pass over the records, which makes the spans below the run
// spans. The counting pass and each delivery take the same walk, so they agree.
type walk struct {
	*spanTree
	out      otlp.Writer
	counting bool
	workers  map[laneKey]*laneWalk
	part     *part
	// room is how many more batch, kernel and copy spans the limit allows.
	room uint64

	// spans counts the batch, kernel and copy spans.
	spans, events, omitted, parts uint64

	// These are reused from span to span.
	span            otlp.Span
	eventAttributes []otlp.Attribute
}

type laneKey struct {
	run    string
	worker int
}

type laneWalk struct {
	*workerNode
	batches uint64
	// inPart is the extent of the worker's batches in the open part.
	inPart extent
}

func (p *spanTree) newWalk(out otlp.Writer, counting bool) *walk {
	w := &walk{spanTree: p, out: out, counting: counting, workers: map[laneKey]*laneWalk{}, room: p.limits.defaultSpans}
	if p.trace.DetailChosen {
		w.room = math.MaxUint64
	}
	for _, run := range p.runs {
		for _, l := range run.workers {
			if l.worker != nil {
				w.workers[laneKey{run.ID, l.worker.Index}] = &laneWalk{workerNode: l}
			}
		}
	}
	return w
}

func (w *walk) all(ctx context.Context) error {
	if w.detail == Run {
		return context.Cause(ctx)
	}
	for batch, err := range w.result.Batches() {
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, results.ErrCutShort):
			if w.counting {
				w.options.notice("%v, so the trace lacks the batches that followed", err)
			}
			continue
		case err != nil:
			return fmt.Errorf("cannot read the records, which only run detail does without: %w", err)
		}
		if err := w.batch(batch); err != nil {
			return err
		}
		if w.room == 0 && !w.counting {
			break
		}
	}
	return w.closePart()
}

func (w *walk) batch(batch *results.Batch) error {
	l := w.workers[laneKey{batch.Run, batch.Worker}]
	if l == nil {
		return fmt.Errorf("the records hold a batch of worker %d, which run %s does not have", batch.Worker, batch.Run)
	}
	within := batchExtent(batch)
	if within == (extent{}) {
		return nil
	}
	wanted := uint64(1)
	if w.detail == Kernel {
		wanted += uint64(len(batch.Kernels) + len(batch.Copies))
	}
	allowed := min(wanted, w.room)
	if w.counting {
		l.extent.join(within)
		l.omitted += wanted - allowed
		w.omitted += wanted - allowed
	}
	if allowed == 0 {
		return nil
	}
	events := uint64(len(batch.Launches))
	w.room, w.spans, w.events = w.room-allowed, w.spans+allowed, w.events+events

	span := &w.span
	span.Trace, span.TraceState, span.Parent = w.traceID, w.state, l.seed.spanID()
	if w.split {
		if err := w.enterPart(l, within, allowed, events); err != nil {
			return err
		}
		span.Trace, span.TraceState, span.Parent = w.part.traceID, "", w.part.workerSeed(l).spanID()
	}
	id := l.seed.child(seedBatch, l.batches)
	l.batches++
	span.ID, span.Name, span.Start, span.End = id.spanID(), "batch", within.start, within.end
	w.describeBatch(l.workerNode, batch)
	if err := w.out.Write(l.resource, span); err != nil {
		return err
	}
	return w.leaves(l.workerNode, batch, id, int(allowed-1))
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

// leaves writes the first n kernels and copies of a batch.
func (w *walk) leaves(l *workerNode, batch *results.Batch, parent seed, n int) error {
	span := &w.span
	span.Parent, span.Events = parent.spanID(), span.Events[:0]
	span.Attributes = l.appendWorker(span.Attributes[:0])
	common := len(span.Attributes)
	kernels := batch.Kernels[:min(n, len(batch.Kernels))]
	for i, kernel := range kernels {
		span.ID, span.Name = parent.child(seedKernel, uint64(i)).spanID(), "kernel"
		span.Start, span.End = stretch(kernel.StartUnixNs, kernel.DurationNs)
		span.Attributes = append(span.Attributes[:common], otlp.Int(keyStream, kernel.Stream), otlp.Count(keySequence, kernel.Sequence))
		if err := w.out.Write(l.resource, span); err != nil {
			return err
		}
	}
	for i, copied := range batch.Copies[:n-len(kernels)] {
		span.ID, span.Name = parent.child(seedCopy, uint64(i)).spanID(), "copy"
		span.Start, span.End = stretch(copied.StartUnixNs, copied.DurationNs)
		span.Attributes = append(span.Attributes[:common], otlp.Int(keyStream, copied.Stream), otlp.Count(keySequence, copied.Sequence),
			otlp.String("gpuspin.direction", copied.Direction), otlp.Count("gpuspin.bytes", copied.Bytes))
		if l.run.Copy != nil {
			span.Attributes = append(span.Attributes, otlp.String("gpuspin.timing", l.run.Copy.Timing))
		}
		if err := w.out.Write(l.resource, span); err != nil {
			return err
		}
	}
	return nil
}
