// Package tracing turns a result and its records into OpenTelemetry spans, and
// delivers them to an OTLP receiver or a file.
//
// Export comes after a run, so it cannot change the run's figures. It streams
// the records at the receiver's pace, in constant memory, and counts what was
// acknowledged: no span is dropped without an error. Every id is derived from
// the result, so exporting again repeats the same spans and can finish a
// delivery that failed.
//
// The spans nest as follows, each inside its parent in time. The levels in
// brackets appear only where there are several.
//
//	command > [point] > [repeat] > [rank] > run > batch > kernel or copy
//
// A viewer cannot open a trace of much over 20,000 spans. Past that, the first
// trace keeps everything down to the run spans, and the batches move to further
// traces that link to it and back. A run that was sent live has a further trace
// for each interval.
//
// The package uses no tracer provider and no global state, and has no cgo.
package tracing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
	"github.com/gpuspin/gpuspin/results"
)

// Detail is how deep a trace goes.
type Detail string

// The details. The last two need the run's records.
const (
	// Run stops at one span for each worker.
	Run Detail = "run"
	// Batch adds a span for each batch, with an event for each launch.
	Batch Detail = "batch"
	// Kernel adds a span for each dispatch or copy.
	Kernel Detail = "kernel"
)

// DefaultDetail is the detail for a result's Command when none is chosen.
func DefaultDetail(command string) Detail {
	switch command {
	case "sweep", "peak", "collective":
		return Run
	}
	return Kernel
}

// Options say where spans go. The standard OTEL_* variables give the headers,
// certificates, compression, timeout, service name and resource attributes.
type Options struct {
	// Endpoint is the URL of an OTLP receiver. If it is empty, the standard
	// variables must name one, unless File is set and Protocol is not. There is
	// no default endpoint.
	Endpoint string
	// Protocol is grpc, http/protobuf or http/json. If empty, the standard
	// variable decides, or else the port: gRPC on 4317, HTTP on any other.
	Protocol string
	// File is a path to write OTLP JSON to.
	File string
	// Detail, if empty, is the one chosen for the result's earlier Trace, or
	// else [DefaultDetail]. A default samples the run to stay within a million
	// spans below the run spans, and a chosen detail has no limit.
	Detail Detail
	// Notice, if set, is told of whatever is left out, and of a receiver's warning.
	Notice func(message string)
	// Progress, if set, is called now and then with the share of the work that
	// is done, from 0 to 1.
	Progress func(done float64)
	// Live is for the gpuspin program, and its type may change in any release.
	Live *live.Cursor
}

// ErrDisabled is wrapped by the error of an export that had only a receiver to
// go to, when OTEL_SDK_DISABLED or OTEL_TRACES_EXPORTER turns export off.
var ErrDisabled = errors.New("no spans were sent")

// Export makes the spans of a result and delivers them. It does not change the
// result: store the returned Trace in it, so that a later export repeats this one.
//
// The root span is a child of the span in ctx, sampled or not. If ctx has none,
// the root takes its place from the result's earlier Trace, or starts a trace.
//
// The error is nil only if every span was delivered, and the records held
// all that the result counts. The Trace is nil if the
// options or the records were refused, and otherwise says how far export got.
func Export(ctx context.Context, result *results.Result, options Options) (*results.Trace, error) {
	return export(ctx, result, options, limits{traceSpans: 20_000, traceEvents: 500_000, defaultSpans: live.SpanBudget})
}

func export(ctx context.Context, result *results.Result, options Options, bounds limits) (*results.Trace, error) {
	receiver, err := options.receiver()
	if err != nil {
		return nil, exit.Usage.Wrap(err)
	}
	p, err := newTree(ctx, result, options, bounds)
	if err == nil && options.Live != nil && result.Status == results.Running {
		return &p.trace, p.sendIntervals(ctx, receiver, options.Live)
	}
	if err == nil {
		err = p.count(ctx)
	}
	switch {
	case err != nil && p != nil && ctx.Err() != nil:
		return &p.trace, err
	case err != nil:
		return nil, exit.Usage.Wrap(err)
	}
	mismatch, sent := exit.Usage.Wrap(p.mismatch), deref(options.Live)
	meter := progress{report: options.Progress, total: p.trace.Spans - min(sent.Delivered, p.trace.Spans)}
	if options.File != "" && receiver != nil {
		meter.total += p.trace.Spans
	}
	produce := func(w otlp.Writer) error { return p.write(ctx, meter.watch(w), live.Cursor{}) }
	// The file has a pass of its own, so that it is whole whatever the receiver does.
	if options.File != "" {
		err = atomicfile.Write(options.File, func(w io.Writer) error { return otlp.WriteJSON(w, produce) })
		if err == nil {
			p.trace.Delivered = p.trace.Spans
		}
	}
	if receiver == nil {
		return &p.trace, errors.Join(err, mismatch)
	}
	receipt, sendErr := receiver.Send(ctx, func(w otlp.Writer) error { return p.write(ctx, meter.watch(w), sent) })
	p.trace.Delivered, sendErr = sent.Delivered+receipt.Delivered, cmp.Or(sendErr, sent.Rejection)
	if receipt.Warning != "" {
		options.notice("%s took the spans, with a warning: %s", receiver, receipt.Warning)
	}
	if sendErr != nil {
		sendErr = fmt.Errorf("%s acknowledged %s of %s spans: %w", receiver, quantity.Count(p.trace.Delivered), quantity.Count(p.trace.Spans), sendErr)
	}
	return &p.trace, errors.Join(err, sendErr, mismatch)
}

// receiver returns nil if spans go to the file alone.
func (o Options) receiver() (*otlp.Receiver, error) {
	if o.Endpoint == "" && o.Protocol == "" && o.File != "" {
		return nil, nil
	}
	variable := otlp.Traces.DisabledBy()
	if variable == "" {
		return otlp.NewReceiver(otlp.Traces, o.Endpoint, o.Protocol)
	}
	err := fmt.Errorf("%w, because %s is set", ErrDisabled, variable)
	if o.File == "" {
		return nil, err
	}
	o.notice("%v", err)
	return nil, nil
}

// detail returns the depth to export, and whether anyone asked for it.
func (o Options) detail(result *results.Result) (detail Detail, chosen bool, err error) {
	var inherited Detail
	if earlier := result.Trace; earlier != nil && earlier.DetailChosen {
		inherited = Detail(earlier.Detail)
	}
	detail = cmp.Or(o.Detail, inherited, DefaultDetail(result.Command))
	if detail != Run && detail != Batch && detail != Kernel {
		return "", false, fmt.Errorf("the trace detail is %q, and must be %s, %s or %s", detail, Run, Batch, Kernel)
	}
	var recorded, unrecorded bool
	for i := range result.Runs {
		run := &result.Runs[i]
		if run.Workload != results.Collective && run.StartUnixNs != nil {
			has := run.Records != nil || result.Records != nil
			recorded, unrecorded = recorded || has, unrecorded || !has
		}
	}
	switch {
	case detail == Run || recorded && !unrecorded:
	case recorded:
		o.notice("some runs have no records, so their trace stops at the run spans")
	case unrecorded && o.Detail != "":
		return "", false, setting.Errorf("%s detail needs the run's records, and the result names none: choose run detail, or run again with %s", detail, setting.Field("Records"))
	case unrecorded:
		o.notice("the result names no records, so the trace stops at the run spans")
		fallthrough
	default:
		return Run, false, nil
	}
	return detail, o.Detail != "" || inherited != "", nil
}

func (o Options) notice(format string, args ...any) {
	if o.Notice != nil {
		o.Notice(fmt.Sprintf(format, args...))
	}
}

// A tally is a Writer that counts the spans on their way to next, if any.
type tally struct {
	next  otlp.Writer
	spans uint64
}

func (t *tally) Write(resource *otlp.Resource, span *otlp.Span) error {
	t.spans++
	if t.next == nil {
		return nil
	}
	return t.next.Write(resource, span)
}

// progress is a Writer that reports how much has passed through it.
type progress struct {
	tally
	total  uint64
	report func(float64)
}

func (p *progress) watch(next otlp.Writer) otlp.Writer {
	if p.report == nil {
		return next
	}
	p.next = next
	return p
}

func (p *progress) Write(resource *otlp.Resource, span *otlp.Span) error {
	err := p.tally.Write(resource, span)
	if p.spans%4096 == 0 || p.spans == p.total {
		p.report(min(float64(p.spans)/float64(p.total), 1))
	}
	return err
}
