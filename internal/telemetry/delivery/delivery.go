// Package delivery sends the spans and metrics of a command: it settles where they go,
// tells the user how it went, and keeps the run if they did not arrive.
package delivery

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/contrib/propagators/envcar"
	"go.opentelemetry.io/otel/propagation"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/progress"
	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/tracing"
)

// Request is the user's choice of where spans go. Each field is a flag.
type Request struct {
	OTLP, OTLPProtocol     string
	TraceFile, TraceDetail string
}

// Console is where a delivery tells the user of its progress.
type Console struct {
	Stderr io.Writer
	Notice func(message string)
}

// A destination is a checked request. It goes nowhere if export is turned off.
type destination struct {
	request  Request
	receiver *otlp.Receiver
}

// check refuses what cannot work. Spans go to the standard variables' endpoint
// unless --otlp or a lone --trace-file says otherwise.
func (r Request) check(warn func(string)) (*destination, error) {
	d := &destination{request: r}
	switch tracing.Detail(r.TraceDetail) {
	case "", tracing.Run, tracing.Batch, tracing.Kernel:
	default:
		return nil, exit.Usage.Errorf("--trace-detail is %q, and must be run, batch or kernel", r.TraceDetail)
	}
	if r.TraceFile != "" && r.OTLP == "" && r.OTLPProtocol == "" {
		return d, nil
	}
	receiver, err := otlp.NewReceiver(otlp.Traces, r.OTLP, r.OTLPProtocol)
	switch variable := otlp.Traces.DisabledBy(); {
	case variable != "":
		warn(variable + " is set, so no spans go to a receiver")
	case errors.Is(err, otlp.ErrNoEndpoint):
		return nil, exit.Usage.Errorf("the spans have no receiver: give --otlp URL or set OTEL_EXPORTER_OTLP_ENDPOINT, or give --trace-file FILE without --otlp-protocol")
	case err != nil:
		return nil, exit.Usage.Wrap(err)
	default:
		d.receiver = receiver
	}
	return d, nil
}

func (d *destination) goesNowhere() bool { return d.receiver == nil && d.request.TraceFile == "" }

func (d *destination) options() tracing.Options {
	options := tracing.Options{File: d.request.TraceFile, Detail: tracing.Detail(d.request.TraceDetail)}
	if d.receiver != nil {
		options.Endpoint, options.Protocol = d.request.OTLP, d.receiver.Protocol
	}
	return options
}

// export delivers a result's spans and names the trace. sentLive may be nil.
func (d *destination) export(ctx context.Context, term Console, result *results.Result, sentLive *live.Cursor, warn func(string)) (*results.Trace, error) {
	// Notices wait for the end, so that they do not run into the bar.
	var notices []string
	bar := progress.New(term.Stderr)
	options := d.options()
	options.Notice, options.Progress, options.Live = func(message string) { notices = append(notices, message) }, bar.Set, sentLive
	var places []string
	if d.receiver != nil {
		places = append(places, "delivered to "+d.receiver.String())
	}
	if options.File != "" {
		places = append(places, "written to "+options.File)
	}
	sent, err := tracing.Export(ctx, result, options)
	bar.Close()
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
	term.Notice(line)
	return sent, err
}

// sampledOut reports whether the standard sampler would drop a trace under
// that caller. It is asked only when no flag asks for spans.
func sampledOut(caller trace.SpanContext) bool {
	sampler := strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_TRACES_SAMPLER")))
	own, parentBased := strings.CutPrefix(cmp.Or(sampler, "parentbased_always_on"), "parentbased_")
	ratio, err := strconv.ParseFloat(strings.TrimSpace(os.Getenv("OTEL_TRACES_SAMPLER_ARG")), 64)
	switch {
	case caller.IsValid() && (parentBased || !slices.Contains([]string{"always_on", "always_off", "traceidratio"}, own)):
		return !caller.IsSampled()
	case own == "traceidratio" && err == nil:
		// A trace of its own has no id until its runs are known, so chance stands in for it.
		id := caller.TraceID()
		if !caller.IsValid() {
			_, _ = rand.Read(id[:]) // It never fails.
		}
		return sdk.TraceIDRatioBased(ratio).ShouldSample(sdk.SamplingParameters{ParentContext: context.Background(), TraceID: id}).Decision == sdk.Drop
	}
	return own == "always_off"
}

// callerContext adds the span that a CI job names in TRACEPARENT.
func callerContext(ctx context.Context, warn func(string)) context.Context {
	ctx = propagation.TraceContext{}.Extract(ctx, &envcar.Carrier{})
	if text := os.Getenv("TRACEPARENT"); text != "" && !trace.SpanContextFromContext(ctx).IsValid() {
		warn(fmt.Sprintf("TRACEPARENT=%.60q is not a W3C trace context, so the spans start a trace of their own", text))
	}
	return ctx
}
