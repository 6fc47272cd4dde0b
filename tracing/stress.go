package tracing

import (
	"slices"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
	"github.com/gpuspin/gpuspin/results"
)

const keyLine = "gpuspin.line"

// writeProgram writes a stress program, with its threads, ranges and kernels nested below it.
func (w *walk) writeProgram(l *workerNode, batch *results.Batch) error {
	timeline, err := model.Timeline(batch.Program)
	if err != nil {
		return err
	}
	// A kernel may outlast the range of its launch, and a span must hold its children.
	var within extent
	within.add(batch.Program.StartUnixNs, batch.Program.EndUnixNs)
	extents := make([]extent, len(timeline))
	for i, s := range slices.Backward(timeline) {
		extents[i].add(s.StartUnixNs, s.EndUnixNs)
		within.join(extents[i])
		if s.Parent != model.None {
			extents[s.Parent].join(extents[i])
		}
	}
	if w.detail != Kernel {
		// Kernels come last, so no parent moves.
		timeline = slices.DeleteFunc(timeline, func(s model.Slice) bool { return s.Kind == model.KernelSlice })
	}
	spans := uint64(1 + len(timeline))
	top, err := w.placeBatch(l, batch.Index, within, spans, 0)
	if err != nil || w.out == nil {
		w.made += spans
		return err
	}
	idOf := func(index int) seed {
		if index == model.None {
			return top
		}
		return top.child(seedSlice, uint64(index))
	}
	span := &w.span
	span.Name, span.Events, span.Attributes = "program", span.Events[:0], l.appendWorker(span.Attributes[:0])
	common := len(span.Attributes)
	span.Attributes = append(span.Attributes, otlp.Count("gpuspin.batch", batch.Index), otlp.Int("gpuspin.kernels", len(batch.Program.Kernels)),
		otlp.String("gpuspin.program", batch.Program.Text))
	err = w.write(l.resource, span)
	for i := 0; i < len(timeline) && err == nil; i++ {
		s := &timeline[i]
		span.ID, span.Parent, span.Name = idOf(i).spanID(), idOf(s.Parent).spanID(), otlp.Text(s.Name)
		span.Start, span.End = extents[i].start, extents[i].end
		span.Attributes = append(span.Attributes[:common], otlp.Int("thread.id", batch.Program.Threads[s.Thread].OSThreadID))
		switch s.Kind {
		case model.MarkerSlice:
			span.Attributes = append(span.Attributes, otlp.Int(keyLine, s.Line), otlp.Int("gpuspin.range_ns", s.EndUnixNs-s.StartUnixNs))
		case model.KernelSlice:
			span.Start, span.End = stretch(s.StartUnixNs, s.EndUnixNs-s.StartUnixNs)
			span.Attributes = append(span.Attributes, otlp.Int(keyLine, s.Line), otlp.Int(keyStream, s.Stream))
		}
		err = w.write(l.resource, span)
	}
	return err
}
