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
	OTLP         string `name:"otlp" placeholder:"URL" help:"Send spans to this OpenTelemetry receiver, such as http://localhost:4318."`
	OTLPProtocol string `name:"otlp-protocol" placeholder:"NAME" help:"grpc, http/protobuf or http/json. By default gRPC on port 4317, and HTTP on any other."`
	TraceFile    string `placeholder:"FILE" help:"Write spans as OTLP JSON, which Jaeger's page can upload."`
	TraceDetail  string `placeholder:"DEPTH" help:"run, batch or kernel. By default kernel, up to a million spans, and run for sweep and peak."`
}

// traceFlags is the stage that sends a measurement's spans.
type traceFlags struct {
	Spans spanFlags `embed:""`

	pending *delivery.Pending
}

func (f *traceFlags) before(ctx context.Context, m *measurement) error {
	request := delivery.Request(f.Spans)
	if !m.silent {
		request.TraceFile = m.rankPath("--trace-file", request.TraceFile)
		if err := m.term.files.SharedOutput("--trace-file", request.TraceFile); err != nil {
			return err
		}
	}
	pending, err := delivery.Prepare(ctx, delivery.Run{
		Request: request, Console: m.term.forDelivery(), Command: m.command,
		Points: m.points, Devices: len(m.options.Devices), Repeat: m.options.Repeat,
		Output: m.output, Records: m.options.Records, NoRecords: m.noRecords, Silent: m.silent,
	})
	if err != nil {
		return err
	}
	f.pending, m.options.Records = pending, pending.Records()
	return nil
}

func (f *traceFlags) after(ctx context.Context, m *measurement) error {
	retry, err := f.pending.Finish(ctx, m.result)
	if retry == nil {
		return err
	}
	return errors.Join(err, fmt.Errorf("the run is kept; to finish its trace: %s", validate.CommandLine(retry...)))
}

func (c *console) forDelivery() delivery.Console {
	return delivery.Console{Stderr: c.stderr, Notice: c.notice}
}
