package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/profiler/validate"
	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/tracing"
)

// traceFlags is the stage that exports a measurement's spans.
type traceFlags struct {
	Spans spanFlags `embed:""`

	// requested is what the flags ask for, and must arrive. invited is what the
	// environment alone asks for, and may fail with a warning.
	requested, invited *delivery
	invitedTimeout     time.Duration
	caller             trace.SpanContext
	spool              *spool
	warnings           []string
}

const (
	// A job that never asked for spans should not wait long for its receiver,
	// least of all for one that was already down before the run.
	invitedTimeout     = 10 * time.Second
	unreachableTimeout = time.Second
	// interruptGrace is the time that the spans of an interrupted run still get.
	interruptGrace = 750 * time.Millisecond
)

func (f *traceFlags) warner(m *measurement) func(string) {
	return func(message string) {
		f.warnings = append(f.warnings, message)
		m.term.notice(message)
	}
}

func (f *traceFlags) before(ctx context.Context, m *measurement) (err error) {
	*f = traceFlags{Spans: f.Spans, invitedTimeout: invitedTimeout}
	asked := f.Spans != spanFlags{}
	if !asked && !otlp.Invited() {
		return nil
	}
	// A silent rank only spools: rank 0 gathers its records and exports them.
	if !m.silent {
		if err := f.plan(ctx, m, asked); err != nil || f.requested == nil {
			return err
		}
	}
	detail := cmp.Or(tracing.Detail(f.Spans.TraceDetail), tracing.DefaultDetail(m.command))
	if !asked || detail == tracing.Run || m.command == string(results.Collective) {
		return nil
	}
	if atomicfile.InPlace(m.options.Records) {
		return exit.Usage.Errorf("--records %s cannot be read back for the trace: name a file, or choose --trace-detail run", m.options.Records)
	}
	if m.options.Records == "" {
		if f.spool, err = newSpool(m.output); err != nil {
			return err
		}
		m.options.Records = f.spool.path()
	}
	if problem := checkRoom(filepath.Dir(m.options.Records), recordsBytes(m.points, m.options)); problem != "" {
		f.warner(m)(problem)
	}
	return nil
}

// plan checks where the spans are to go.
func (f *traceFlags) plan(ctx context.Context, m *measurement, asked bool) (err error) {
	warn := f.warner(m)
	f.caller = trace.SpanContextFromContext(callerContext(ctx, warn))
	if asked {
		flags := f.Spans
		flags.TraceFile = m.rankPath("--trace-file", flags.TraceFile)
		if err := refuseSameFile(flags.TraceFile, m.output, m.options.Records); err != nil {
			return err
		}
		d, err := flags.check(warn)
		if err != nil || d.goesNowhere() {
			return err
		}
		f.requested = d
	}
	unsampled := f.caller.IsValid() && !f.caller.IsSampled()
	if (!asked || f.requested.receiver == nil) && otlp.Invited() && !unsampled {
		if f.invited, err = (spanFlags{TraceDetail: string(tracing.Run)}).check(warn); err != nil {
			warn("no spans go to a receiver: " + err.Error())
		}
	}
	for _, d := range []*delivery{f.requested, f.invited} {
		if d == nil || d.receiver == nil {
			continue
		}
		if err := d.receiver.Probe(ctx); err != nil {
			warn(fmt.Sprintf("cannot reach %s now, and will try again after the run: %v", d.receiver, err))
			f.invitedTimeout = unreachableTimeout
		}
	}
	return nil
}

func (f *traceFlags) after(ctx context.Context, m *measurement) (err error) {
	defer f.spool.remove(m.result)
	if m.result == nil || m.silent {
		return nil
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(context.WithoutCancel(ctx), interruptGrace, context.Cause(ctx))
		defer cancel()
	}
	ctx = trace.ContextWithSpanContext(ctx, f.caller)
	warn := f.warner(m)
	if f.requested != nil {
		err = f.sendRequested(ctx, m, warn)
	}
	if f.invited != nil {
		f.sendInvited(ctx, m, warn)
	}
	m.result.Warnings = append(m.result.Warnings, f.warnings...)
	if err != nil {
		return errors.Join(err, f.keep(m))
	}
	return nil
}

func (f *traceFlags) sendInvited(ctx context.Context, m *measurement, warn func(string)) {
	ctx, cancel := context.WithTimeoutCause(ctx, f.invitedTimeout, fmt.Errorf("gave up in %v", f.invitedTimeout))
	defer cancel()
	sent, err := f.invited.export(ctx, m.term, m.result, warn)
	if err != nil {
		warn(err.Error())
	}
	if sent != nil && f.requested == nil {
		sent.DetailChosen = false
		m.result.Trace = sent
	}
}

func (f *traceFlags) sendRequested(ctx context.Context, m *measurement, warn func(string)) error {
	d := f.requested
	sent, err := d.export(ctx, m.term, m.result, warn)
	if sent == nil {
		// The records are unreadable, and the run spans need none.
		overview := *d
		overview.flags.TraceDetail = string(tracing.Run)
		var overviewErr error
		if sent, overviewErr = overview.export(ctx, m.term, m.result, warn); sent != nil {
			sent.DetailChosen = false
		}
		err = errors.Join(err, overviewErr)
	}
	m.result.Trace = sent
	if exit.Of(err) == exit.Usage {
		return exit.Runtime.Wrap(err)
	}
	return err
}

// keep saves what `export` needs to finish the job, and returns an error that
// names the command.
func (f *traceFlags) keep(m *measurement) error {
	path, err := keepResult(m.result, m.output, f.spool)
	if err != nil {
		return err
	}
	command := []string{"gpuspin", "export", shellWord(path)}
	if receiver := f.requested.receiver; receiver != nil {
		command = append(command, "--otlp", shellWord(receiver.String()))
		if !receiver.UsesDefaultProtocol() {
			command = append(command, "--otlp-protocol", receiver.Protocol)
		}
	}
	if file := f.requested.flags.TraceFile; file != "" {
		command = append(command, "--trace-file", shellWord(file))
	}
	return fmt.Errorf("the run is kept; to finish its trace: %s", strings.Join(command, " "))
}

// shellWord writes text so that it is read back as one argument, and not as a flag.
func shellWord(text string) string {
	if strings.HasPrefix(text, "-") {
		text = "./" + text
	}
	return validate.CommandLine(text)
}
