package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
	"github.com/gpuspin/gpuspin/internal/telemetry/spool"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/tracing"
)

// Run describes a run that is about to start.
type Run struct {
	Request
	Console
	// Metrics is the receiver that --otlp-metrics names, if any.
	Metrics string
	// Live has the interval that the user chose, if any.
	Live live.Options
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

// Pending is the delivery of a run's spans and metrics, from before the run until Finish.
type Pending struct {
	run Run
	// requested is what the flags ask for, and must arrive. implied is what the
	// environment alone asks for, and may fail with a warning.
	requested, implied *destination
	impliedTimeout     time.Duration
	caller             trace.SpanContext
	spool              *spool.Spool
	warnings           []string
	// Each of these is nil unless it is sent while the run lasts.
	live    *liveSpans
	metrics *liveMetrics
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

// Prepare checks where spans and metrics are to go, and makes a spool if the
// spans need records that the user did not ask to keep. Without an error, call Finish.
func Prepare(ctx context.Context, run Run) (*Pending, error) {
	p := &Pending{run: run, impliedTimeout: impliedTimeout}
	asked := run.Request != Request{}
	if !run.Silent && (asked || otlp.Traces.EnabledByEnvironment()) {
		if err := p.chooseDestinations(ctx, asked); err != nil {
			return nil, err
		}
	}
	if err := p.chooseMetrics(ctx); err != nil {
		return nil, err
	}
	if err := p.prepareRecords(p.requested != nil || run.Silent && asked); err != nil {
		return nil, err
	}
	// Spans come first, since the metrics' exemplars name their trace.
	watch := &p.run.Live
	if p.live != nil {
		p.live.path = cmp.Or(watch.Spool, p.run.Records)
		watch.Observers = append(watch.Observers, func(s *live.Snapshot) { p.observeSpans(ctx, s) })
	}
	if p.metrics != nil {
		watch.Observers = append(watch.Observers, func(s *live.Snapshot) { p.observeMetrics(ctx, s) })
		if watch.Interval == 0 {
			watch.Interval = p.metricsInterval()
		}
	}
	return p, nil
}

// Records is the file that the run must write its records to, or empty.
func (p *Pending) Records() string { return p.run.Records }

// Live is the run's, with what the delivery adds to it.
func (p *Pending) Live() live.Options { return p.run.Live }

// prepareRecords settles the file that the spans are made from. requested says that a flag asks for them.
func (p *Pending) prepareRecords(requested bool) error {
	run := &p.run
	for _, d := range []*destination{p.implied, p.requested} {
		if d != nil && d.receiver != nil && run.Live.Checkpoints {
			p.live = &liveSpans{to: d}
		}
	}
	detail := cmp.Or(tracing.Detail(run.TraceDetail), tracing.DefaultDetail(run.Command))
	batches := requested && detail != tracing.Run && !run.NoRecords
	if p.live != nil && p.live.to == p.implied && batches {
		p.live = nil // The spool is the trace file's.
	}
	whole := run.TraceDetail != ""
	switch {
	case batches && atomicfile.InPlace(run.Records):
		return exit.Usage.Errorf("--records %s cannot be read back for the trace: name a file, or choose --trace-detail run", run.Records)
	case batches && run.Records != "" && (whole || p.live == nil):
		p.checkRoom(run.Records, math.Inf(1))
		return nil
	case !batches && p.live == nil && (!run.Silent || !requested || !run.Live.Checkpoints):
		return nil
	}
	temporary, err := spool.New()
	if err != nil {
		return err
	}
	p.spool, run.Live.Spool = temporary, temporary.Path()
	switch {
	case batches && whole:
		run.Live.Budget = live.NoLimit
		p.checkRoom(temporary.Path(), math.Inf(1))
	case batches:
		run.Live.Budget = live.SpanBudget
		p.checkRoom(temporary.Path(), spool.LargestSample)
	}
	if requested {
		run.Records = cmp.Or(run.Records, temporary.Path())
	}
	return nil
}

// checkRoom warns if records of up to that many bytes may not fit.
func (p *Pending) checkRoom(path string, most float64) {
	run := &p.run
	if problem := spool.CheckRoom(filepath.Dir(path), min(spool.Estimate(run.Points, run.Devices, run.Repeat), most)); problem != "" {
		p.warn(problem)
	}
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
	if (!asked || p.requested.receiver == nil) && otlp.Traces.EnabledByEnvironment() && !sampledOut(p.caller) {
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

// Finish sends the spans and metrics that are left, notes the trace in the result, and removes the spool.
// The result is nil if nothing ran. If requested spans did not arrive, Finish
// saves the run, and retry is the command that sends them later.
func (p *Pending) Finish(ctx context.Context, result *results.Result) (retry []string, err error) {
	defer p.spool.Remove(result)
	if p.live != nil {
		p.live.sender.stop()
	}
	if p.metrics != nil {
		p.metrics.sender.stop()
	}
	if result == nil {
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
	metricsErr := p.finishMetrics(ctx, result)
	result.Warnings = append(result.Warnings, p.warnings...)
	if err == nil {
		return nil, metricsErr
	}
	err = errors.Join(err, metricsErr)
	path, keepErr := spool.Keep(result, p.run.Output, p.spool)
	if keepErr != nil {
		return nil, errors.Join(err, keepErr)
	}
	return p.requested.exportCommand(path), err
}

func (p *Pending) sendImplied(ctx context.Context, result *results.Result) {
	ctx, cancel := context.WithTimeoutCause(ctx, p.impliedTimeout, fmt.Errorf("gave up in %v", p.impliedTimeout))
	defer cancel()
	sent, err := p.export(ctx, p.implied, result)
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
	sent, err := p.export(ctx, d, result)
	if sent == nil {
		// The records are unreadable, and the run spans need none.
		overview := *d
		overview.request.TraceDetail = string(tracing.Run)
		var overviewErr error
		sent, overviewErr = overview.export(ctx, p.run.Console, result, nil, p.warn)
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
