package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/telemetry/delivery"
)

// spanFlags say where spans go, for a run and for `export` alike.
type spanFlags struct {
	OTLP         *string `name:"otlp" placeholder:"URL" help:"Send spans to this OpenTelemetry receiver, such as http://localhost:4318."`
	OTLPProtocol string  `name:"otlp-protocol" placeholder:"NAME" help:"grpc, http/protobuf or http/json. By default gRPC on port 4317, and HTTP on any other."`
	TraceFile    string  `placeholder:"FILE" help:"Write spans as OTLP JSON, which Jaeger's page can upload."`
	TraceDetail  string  `placeholder:"DEPTH" help:"run, batch or kernel. By default kernel, sampled to a million spans, and run for sweep and peak."`
}

func (f *spanFlags) request(term *console) delivery.Request {
	request := delivery.Request{OTLPProtocol: f.OTLPProtocol, TraceFile: f.TraceFile, TraceDetail: f.TraceDetail}
	request.OTLP = endpointFlag(term, "--otlp", f.OTLP)
	return request
}

// endpointFlag warns of an empty value, which is usually a shell variable that was not set.
func endpointFlag(term *console, flag string, value *string) string {
	if value == nil {
		return ""
	}
	if *value == "" {
		term.notice(flag + " is empty, so it is ignored")
	}
	return *value
}

// traceFlags is the stage that sends a measurement's spans and metrics.
type traceFlags struct {
	Spans       spanFlags `embed:""`
	OTLPMetrics *string   `name:"otlp-metrics" placeholder:"URL" help:"Send metrics to this receiver, such as http://localhost:9090/api/v1/otlp/v1/metrics."`

	pending *delivery.Pending
}

func (f *traceFlags) before(ctx context.Context, m *measurement) error {
	request := f.Spans.request(m.term)
	if !m.silent {
		request.TraceFile = m.rankPath("--trace-file", request.TraceFile)
		if err := m.term.files.SharedOutput("--trace-file", request.TraceFile); err != nil {
			return err
		}
	}
	pending, err := delivery.Prepare(ctx, delivery.Run{
		Request: request, Console: delivery.Console{Stderr: m.term.stderr, Notice: m.notice}, Command: m.command,
		Metrics: endpointFlag(m.term, "--otlp-metrics", f.OTLPMetrics), Live: m.options.Live,
		Points: m.points, Devices: len(m.options.Devices), Repeat: m.options.Repeat,
		Output: m.output, Records: m.options.Records, NoRecords: m.noRecords, Silent: m.silent,
	})
	if err != nil {
		return err
	}
	f.pending, m.options.Records, m.options.Live = pending, pending.Records(), pending.Live()
	return nil
}

func (f *traceFlags) after(ctx context.Context, m *measurement) error {
	retry, err := f.pending.Finish(ctx, m.result)
	if retry == nil {
		return err
	}
	return errors.Join(err, fmt.Errorf("the run is kept; to finish its trace: %s", validate.CommandLine(retry...)))
}
