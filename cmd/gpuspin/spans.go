package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.opentelemetry.io/contrib/propagators/envcar"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/tracing"
)

// spanFlags say where spans go, for a run and for `export` alike.
type spanFlags struct {
	OTLP         string `name:"otlp" placeholder:"URL" help:"Send spans to this OpenTelemetry receiver, such as http://localhost:4318."`
	OTLPProtocol string `name:"otlp-protocol" placeholder:"NAME" help:"grpc, http/protobuf or http/json. By default gRPC on port 4317, and HTTP on any other."`
	TraceFile    string `placeholder:"FILE" help:"Write spans as OTLP JSON, which Jaeger's page can upload."`
	TraceDetail  string `placeholder:"DEPTH" help:"run, batch or kernel. By default kernel, up to a million spans, and run for sweep and peak."`
}

// A delivery is checked span flags. It goes nowhere if export is turned off.
type delivery struct {
	flags    spanFlags
	receiver *otlp.Receiver
}

// check refuses what cannot work. Spans go to the standard variables' endpoint
// unless --otlp or a lone --trace-file says otherwise.
func (f spanFlags) check(warn func(string)) (*delivery, error) {
	d := &delivery{flags: f}
	switch tracing.Detail(f.TraceDetail) {
	case "", tracing.Run, tracing.Batch, tracing.Kernel:
	default:
		return nil, exit.Usage.Errorf("--trace-detail is %q, and must be run, batch or kernel", f.TraceDetail)
	}
	if f.TraceFile != "" {
		if err := atomicfile.Check(f.TraceFile); err != nil {
			return nil, exit.Usage.Errorf("--trace-file: %w", err)
		}
		if f.OTLP == "" && f.OTLPProtocol == "" {
			return d, nil
		}
	}
	receiver, err := otlp.NewReceiver(f.OTLP, f.OTLPProtocol)
	switch setting := otlp.DisabledBy(); {
	case setting != "":
		warn(setting + " is set, so no spans go to a receiver")
	case errors.Is(err, otlp.ErrNoEndpoint):
		return nil, exit.Usage.Errorf("the spans have no receiver: give --otlp URL or set OTEL_EXPORTER_OTLP_ENDPOINT, or give --trace-file FILE without --otlp-protocol")
	case err != nil:
		return nil, exit.Usage.Wrap(err)
	default:
		d.receiver = receiver
	}
	return d, nil
}

func (d *delivery) goesNowhere() bool { return d.receiver == nil && d.flags.TraceFile == "" }

// export delivers a result's spans and names the trace.
func (d *delivery) export(ctx context.Context, term *console, result *results.Result, warn func(string)) (*results.Trace, error) {
	// Notices wait for the end, so that they do not run into the bar.
	var notices []string
	bar := newProgressBar(term)
	options := tracing.Options{
		File: d.flags.TraceFile, Detail: tracing.Detail(d.flags.TraceDetail),
		Notice: func(message string) { notices = append(notices, message) }, Progress: bar.set,
	}
	var places []string
	if d.receiver != nil {
		options.Endpoint, options.Protocol = d.flags.OTLP, d.receiver.Protocol
		places = append(places, "delivered to "+d.receiver.String())
	}
	if options.File != "" {
		places = append(places, "written to "+options.File)
	}
	sent, err := tracing.Export(ctx, result, options)
	bar.close()
	for _, message := range notices {
		warn(message)
	}
	if sent == nil {
		return nil, err
	}
	line := "trace " + sent.ID
	if sent.Parts > 0 {
		line += fmt.Sprintf(" and %s linked to it", quantity.Count(sent.Parts))
	}
	if err == nil {
		line += fmt.Sprintf(": %s %s", quantity.Plural(sent.Spans, "span"), strings.Join(places, " and "))
	} else {
		line += ": not delivered in full"
	}
	term.notice(line)
	return sent, err
}

// callerContext adds the span that a CI job names in TRACEPARENT.
func callerContext(ctx context.Context, warn func(string)) context.Context {
	ctx = propagation.TraceContext{}.Extract(ctx, &envcar.Carrier{})
	if text := os.Getenv("TRACEPARENT"); text != "" && !trace.SpanContextFromContext(ctx).IsValid() {
		warn(fmt.Sprintf("TRACEPARENT=%.60q is not a W3C trace context, so the spans start a trace of their own", text))
	}
	return ctx
}

// refuseSameFile keeps a trace file from replacing a result or its records.
func refuseSameFile(traceFile string, others ...string) error {
	if traceFile == "" || atomicfile.InPlace(traceFile) {
		return nil
	}
	absolute, _ := filepath.Abs(traceFile)
	info, _ := os.Stat(traceFile)
	for _, other := range others {
		otherAbsolute, _ := filepath.Abs(other)
		otherInfo, _ := os.Stat(other)
		if other != "" && (absolute == otherAbsolute || os.SameFile(info, otherInfo)) {
			return exit.Usage.Errorf("--trace-file %s would replace the result or its records: give it another name", traceFile)
		}
	}
	return nil
}
