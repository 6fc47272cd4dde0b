package tracing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"go.opentelemetry.io/otel/trace"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
	"github.com/gpuspin/gpuspin/results"
)

type limits struct {
	// traceSpans and traceEvents are the most that a viewer is given in one trace.
	traceSpans, traceEvents uint64
	// defaultSpans caps the batch, kernel and copy spans of a default detail.
	defaultSpans uint64
}

// A spanTree holds the spans down to the run spans. It does not grow with the records.
type spanTree struct {
	result  *results.Result
	options Options
	limits  limits
	detail  Detail
	seed    seed
	traceID trace.TraceID
	parent  trace.SpanID
	state   string

	resources *resources
	runs      []*runNode
	runsByID  map[string]*runNode
	// These, and trace's counts, are known after the counting pass.
	split bool
	trace results.Trace
	// liveExtent holds every interval.
	liveExtent extent
	// mismatch says how the records differ from the result's counts.
	mismatch error
}

type runNode struct {
	*results.Run
	seed    seed
	workers []*workerNode
	byIndex map[int]*workerNode
	// chosen, unless it is nil, has the only batches to send.
	chosen map[batchKey]bool
	// parent is the span that holds the run's run spans.
	parent    trace.SpanID
	intervals runIntervals
}

// A workerNode is the run span of one worker. A run that lists no
// worker has one node, whose worker is nil.
type workerNode struct {
	run      *runNode
	worker   *results.Worker
	seed     seed
	resource *otlp.Resource
	// extent grows in the counting pass until it holds all the worker's batches.
	extent  extent
	omitted uint64
}

func newTree(ctx context.Context, result *results.Result, options Options, bounds limits) (*spanTree, error) {
	detail, chosen, err := options.detail(result)
	if err != nil {
		return nil, err
	}
	isLive := options.Live != nil || deref(result.Trace).Live
	p := &spanTree{result: result, options: options, limits: bounds, detail: detail, seed: resultSeed(result, isLive), runsByID: map[string]*runNode{}}
	if err := p.place(trace.SpanContextFromContext(ctx)); err != nil {
		return nil, err
	}
	p.trace = results.Trace{ID: p.traceID.String(), Detail: string(detail), DetailChosen: chosen, Live: isLive}
	if p.parent.IsValid() {
		p.trace.ParentSpanID = new(p.parent.String())
	}
	if p.state != "" {
		p.trace.TraceState = new(p.state)
	}
	p.resources = newResources(result, options)
	for i := range result.Runs {
		run, s := &result.Runs[i], p.seed.child(seedRun, uint64(i))
		if isLive {
			// A run's place in the result changes when the ranks are gathered.
			s = seedOf(run.ID)
		}
		p.addRun(run, s)
	}
	return p, nil
}

// place finds the trace that the root span belongs to, and its parent there.
func (p *spanTree) place(caller trace.SpanContext) (err error) {
	earlier, job := p.result.Trace, p.result.Job
	switch {
	case caller.IsValid():
		p.traceID, p.parent, p.state = caller.TraceID(), caller.SpanID(), caller.TraceState().String()
	case earlier != nil:
		p.traceID, err = trace.TraceIDFromHex(earlier.ID)
		if err == nil && earlier.ParentSpanID != nil {
			p.parent, err = trace.SpanIDFromHex(*earlier.ParentSpanID)
		}
		if err != nil {
			return fmt.Errorf("the result's trace is damaged: %w", err)
		}
		p.state = otlp.Text(deref(earlier.TraceState))
	case job != nil && job.ID != nil:
		// Ranks that export alone arrive at the same trace.
		p.traceID = traceIDOf("job", *job.ID)
	default:
		p.traceID = traceIDOf("result", fmt.Sprint(p.seed))
		if job != nil && job.Size > 1 && !job.Gathered {
			p.options.notice("the launcher gives no job id, so each rank has a trace of its own: set TRACEPARENT to join them")
		}
	}
	return nil
}

func (p *spanTree) addRun(run *results.Run, s seed) {
	r := &runNode{Run: run, seed: s, byIndex: map[int]*workerNode{}}
	for i := range run.Workers {
		p.addWorker(r, &run.Workers[i])
	}
	if len(run.Workers) == 0 {
		p.addWorker(r, nil)
	}
	p.runs, p.runsByID[run.ID] = append(p.runs, r), r
}

func (p *spanTree) addWorker(r *runNode, worker *results.Worker) *workerNode {
	l := &workerNode{run: r, worker: worker, seed: r.seed.child(seedWorker, 0)}
	device, end := soleDevice(r.Devices), r.EndUnixNs
	if worker != nil {
		l.seed, r.byIndex[worker.Index] = r.seed.child(seedWorker, uint64(worker.Index)), l
		device, end = deviceOf(r.Run, worker.Device), cmp.Or(deref(worker.EndUnixNs), end)
		// It takes the place of the node of a run that lists no worker.
		if len(r.workers) == 1 && r.workers[0].worker == nil {
			r.workers = nil
		}
	}
	l.resource = p.resources.of(&r.Host, r.Rank, device)
	l.extent.add(cmp.Or(deref(r.StartUnixNs), r.BeginUnixNs, p.result.StartUnixNs), end)
	r.workers = append(r.workers, l)
	return l
}

// count reads the records without sending. That gives the run spans their
// extents, and the number of spans that must be delivered.
func (p *spanTree) count(ctx context.Context) error {
	if err := p.audit(ctx); err != nil {
		return err
	}
	// The layout of a split trace is the costlier one to count, so try that.
	p.split = true
	walk := p.newWalk(nil)
	if err := walk.all(ctx, live.Cursor{}); err != nil {
		return err
	}
	var overview tally
	if err := p.writeOverview(&overview); err != nil {
		return err
	}
	p.split = p.trace.Live || walk.spans > 0 && (overview.spans+walk.spans > p.limits.traceSpans || walk.events > p.limits.traceEvents)
	p.trace.Spans, p.liveExtent = overview.spans+walk.spans, walk.intervals
	if p.split {
		p.trace.Spans, p.trace.Parts = overview.spans+walk.made, walk.parts
	}
	for _, run := range p.runs {
		for _, l := range run.workers {
			p.trace.Omitted += l.omitted
		}
	}
	if p.trace.Omitted > 0 {
		p.options.notice("the trace samples the whole run within %s spans, and leaves out %s more: a run with --trace-detail %s has them all",
			quantity.Count(p.limits.defaultSpans), quantity.Count(p.trace.Omitted), p.detail)
	}
	if p.result.Status == results.Running {
		p.options.notice("the result is a checkpoint of a run that had not ended, so the trace stops where its records do")
	}
	return nil
}

// write makes the overview, and then the other spans but those already sent.
func (p *spanTree) write(ctx context.Context, w otlp.Writer, sent live.Cursor) error {
	overview, walk := &tally{next: w}, p.newWalk(w)
	if err := p.writeOverview(overview); err != nil {
		return err
	}
	if err := walk.all(ctx, sent); err != nil {
		return err
	}
	if overview.spans+walk.made != p.trace.Spans {
		return errors.New("the records changed during the export")
	}
	return nil
}

// An extent is a stretch of time in whole microseconds. Jaeger's page rounds a
// span's start and length down separately, so a parent with finer ends could
// seem to end before its child. The zero extent is empty.
type extent struct {
	start, end int64
}

const (
	microsecond = 1000
	latestTime  = math.MaxInt64 / microsecond * microsecond
)

// add grows the extent to hold a stretch. A time of zero is unknown.
func (e *extent) add(start, end int64) {
	if start <= 0 && end <= 0 {
		return
	}
	start = validTime(cmp.Or(start, end))
	end = max(validTime(end), start)
	start, end = start-start%microsecond, end+(microsecond-end%microsecond)%microsecond
	if e.start == 0 || start < e.start {
		e.start = start
	}
	e.end = max(e.end, end)
}

func (e *extent) join(other extent) { e.add(other.start, other.end) }

// validTime keeps a damaged file's time within what OTLP and extents can hold.
func validTime(t int64) int64 { return min(max(t, microsecond), latestTime) }

// stretch returns the ends of something that has a start and a duration.
func stretch(startNs, durationNs int64) (start, end int64) {
	start = validTime(startNs)
	return start, start + min(max(durationNs, 0), latestTime-start)
}

func deref[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
