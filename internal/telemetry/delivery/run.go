package delivery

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
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
	"github.com/gpuspin/gpuspin/internal/telemetry/spool"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/tracing"
)

// Run describes a run that is about to start.
type Run struct {
	Request
	Console
	// Command is the subcommand's name, which decides the default detail.
	Command string
	// Points, Devices and Repeat give an estimate of the records' size.
	Points          []results.Config
	Devices, Repeat int
	// Output and Records are the paths that the user gave, if any.
	Output, Records string
	// NoRecords is true for a workload that writes none.
	NoRecords bool
	// Silent is true on a rank whose records rank 0 gathers and sends.
	Silent bool
}

// Pending is the delivery of a run's spans, from before the run until Finish.
type Pending struct {
	run Run
	// requested is what the flags ask for, and must arrive. implied is what the
	// environment alone asks for, and may fail with a warning.
	requested, implied *destination
	impliedTimeout     time.Duration
	caller             trace.SpanContext
	spool              *spool.Spool
	warnings           []string
}

const (
	// A job that never asked for spans should not wait long for its receiver,
	// least of all for one that was already down before the run.
	impliedTimeout     = 10 * time.Second
	unreachableTimeout = time.Second
	// interruptGrace is the time that the spans of an interrupted run still get.
	interruptGrace = 750 * time.Millisecond
)

func (p *Pending) warn(message string) {
	p.warnings = append(p.warnings, message)
	p.run.Notice(message)
}

// Prepare checks where the spans are to go, and makes a spool if they need
// records that the user did not ask to keep. Without an error, call Finish.
func Prepare(ctx context.Context, run Run) (*Pending, error) {
	p := &Pending{run: run, impliedTimeout: impliedTimeout}
	asked := run.Request != Request{}
	if !asked && !otlp.EnabledByEnvironment() {
		return p, nil
	}
	if !run.Silent {
		if err := p.chooseDestinations(ctx, asked); err != nil || p.requested == nil {
			return p, err
		}
	}
	detail := cmp.Or(tracing.Detail(run.TraceDetail), tracing.DefaultDetail(run.Command))
	if !asked || detail == tracing.Run || run.NoRecords {
		return p, nil
	}
	return p, p.prepareRecords()
}

// Records is the file that the run must write its records to, or empty.
func (p *Pending) Records() string { return p.run.Records }

func (p *Pending) prepareRecords() error {
	run := &p.run
	if atomicfile.InPlace(run.Records) {
		return exit.Usage.Errorf("--records %s cannot be read back for the trace: name a file, or choose --trace-detail run", run.Records)
	}
	if run.Records == "" {
		temporary, err := spool.New()
		if err != nil {
			return err
		}
		p.spool, run.Records = temporary, temporary.Path()
	}
	if problem := spool.CheckRoom(filepath.Dir(run.Records), spool.Estimate(run.Points, run.Devices, run.Repeat)); problem != "" {
		p.warn(problem)
	}
	return nil
}

func (p *Pending) chooseDestinations(ctx context.Context, asked bool) error {
	p.caller = trace.SpanContextFromContext(callerContext(ctx, p.warn))
	if asked {
		d, err := p.run.check(p.warn)
		if err != nil || d.goesNowhere() {
			return err
		}
		p.requested = d
	}
	unsampled := p.caller.IsValid() && !p.caller.IsSampled()
	if (!asked || p.requested.receiver == nil) && otlp.EnabledByEnvironment() && !unsampled {
		d, err := Request{TraceDetail: string(tracing.Run)}.check(p.warn)
		if err != nil {
			p.warn("no spans go to a receiver: " + err.Error())
		}
		p.implied = d
	}
	for _, d := range []*destination{p.requested, p.implied} {
		if d == nil || d.receiver == nil {
			continue
		}
		if err := d.receiver.Probe(ctx); err != nil {
			p.warn(fmt.Sprintf("cannot reach %s now, and will try again after the run: %v", d.receiver, err))
			p.impliedTimeout = unreachableTimeout
		}
	}
	return nil
}

// Finish sends the spans, notes the trace in the result, and removes the spool.
// The result is nil if nothing ran. If requested spans did not arrive, Finish
// saves the run, and retry is the command that sends them later.
func (p *Pending) Finish(ctx context.Context, result *results.Result) (retry []string, err error) {
	defer p.spool.Remove(result)
	if result == nil || p.run.Silent {
		return nil, nil
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(context.WithoutCancel(ctx), interruptGrace, context.Cause(ctx))
		defer cancel()
	}
	ctx = trace.ContextWithSpanContext(ctx, p.caller)
	if p.requested != nil {
		err = p.sendRequested(ctx, result)
	}
	if p.implied != nil {
		p.sendImplied(ctx, result)
	}
	result.Warnings = append(result.Warnings, p.warnings...)
	if err == nil {
		return nil, nil
	}
	path, keepErr := spool.Keep(result, p.run.Output, p.spool)
	if keepErr != nil {
		return nil, errors.Join(err, keepErr)
	}
	return p.requested.exportCommand(path), err
}

func (p *Pending) sendImplied(ctx context.Context, result *results.Result) {
	ctx, cancel := context.WithTimeoutCause(ctx, p.impliedTimeout, fmt.Errorf("gave up in %v", p.impliedTimeout))
	defer cancel()
	sent, err := p.implied.export(ctx, p.run.Console, result, p.warn)
	if err != nil {
		p.warn(setting.ForCommandLine(err))
	}
	if sent != nil && p.requested == nil {
		sent.DetailChosen = false
		result.Trace = sent
	}
}

func (p *Pending) sendRequested(ctx context.Context, result *results.Result) error {
	d := p.requested
	sent, err := d.export(ctx, p.run.Console, result, p.warn)
	if sent == nil {
		// The records are unreadable, and the run spans need none.
		overview := *d
		overview.request.TraceDetail = string(tracing.Run)
		var overviewErr error
		sent, overviewErr = overview.export(ctx, p.run.Console, result, p.warn)
		if sent != nil {
			sent.DetailChosen = false
		}
		err = errors.Join(err, overviewErr)
	}
	result.Trace = sent
	if exit.Of(err) == exit.Usage {
		return exit.Runtime.Wrap(err)
	}
	return err
}

// exportCommand sends the result at path to the same destination.
func (d *destination) exportCommand(path string) []string {
	command := []string{"gpuspin", "export", notAFlag(path)}
	if d.receiver != nil {
		command = append(command, "--otlp", d.receiver.String())
		if !d.receiver.UsesDefaultProtocol() {
			command = append(command, "--otlp-protocol", d.receiver.Protocol)
		}
	}
	if d.request.TraceFile != "" {
		command = append(command, "--trace-file", notAFlag(d.request.TraceFile))
	}
	return command
}

func notAFlag(path string) string {
	if strings.HasPrefix(path, "-") {
		return "./" + path
	}
	return path
}
