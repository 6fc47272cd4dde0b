package delivery

import (
	"context"
	"fmt"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"

	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/tracing"
)

// liveSpans sends each interval's spans to one destination as it ends. They are
// read back from the records file, which is all the queue that there is.
type liveSpans struct {
	to *destination
	// path is the file that they are read from.
	path string
	// latest is the last checkpoint, and trace is nil before the first.
	latest atomic.Pointer[results.Result]
	trace  *results.Trace
	sender *background
	// cursor is the sender's until it has stopped.
	cursor live.Cursor
}

// observeSpans is an observer of the measurement. It notes the trace in the
// snapshot, so that an export of the checkpoint makes the same spans.
func (p *Pending) observeSpans(ctx context.Context, s *live.Snapshot) {
	l := p.live
	s.Result.Command = p.run.Command
	if s.Due {
		// With no file to read, this only works out the trace's ids.
		options := l.to.options()
		options.Live = new(live.Cursor)
		s.Result.Trace = l.trace
		placed, err := tracing.Export(trace.ContextWithSpanContext(ctx, p.caller), s.Result, options)
		if err != nil {
			return // The export after the run reports it.
		}
		placed.DetailChosen = placed.DetailChosen && l.to == p.requested
		if l.trace == nil {
			p.run.Notice(fmt.Sprintf("trace %s: sending each interval to %s", placed.ID, l.to.receiver))
			l.cursor.Path = l.path
			l.sender = startBackground(ctx, "live spans", p.run.Notice, l.send)
		}
		l.trace = placed
	}
	s.Result.Trace = l.trace
	if s.Due {
		l.latest.Store(l.reading(s.Result))
		l.sender.poke()
	}
}

// reading returns a copy of the result that names the file which is sent from.
func (l *liveSpans) reading(result *results.Result) *results.Result {
	view := *result
	view.Records, view.Trace = &l.path, l.trace
	return &view
}

func (l *liveSpans) send(ctx context.Context) error {
	options := l.to.options()
	options.Live = &l.cursor
	_, err := tracing.Export(ctx, l.latest.Load(), options)
	return err
}

// export sends all of a result's spans that have not gone live.
func (p *Pending) export(ctx context.Context, d *destination, result *results.Result) (*results.Trace, error) {
	l := p.live
	if l == nil || l.to != d || l.trace == nil {
		return d.export(ctx, p.run.Console, result, nil, p.warn)
	}
	view := l.reading(result)
	if result.Records == nil && p.run.Records == l.path {
		view.Records = nil // The file stalled, and whoever opened it would hang too.
	}
	return d.export(ctx, p.run.Console, view, &l.cursor, p.warn)
}
