package copy

import (
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

const copiesPerBatch = 1024

// A copyLog turns one worker's timed copies into batches.
type copyLog struct {
	worker  *copier
	task    *watchdog.Task
	batch   results.Batch
	streams []streamLog
	// mark is when the worker's next call begins.
	mark int64
}

type streamLog struct {
	// last is the host's time of the stream's latest retired event.
	last int64
	// calls holds when each queued copy's call began.
	calls []int64
}

func newCopyLog(c *copier, t *watchdog.Task) *copyLog {
	log := &copyLog{worker: c, task: t, streams: make([]streamLog, c.run.config.Streams)}
	for i := range log.streams {
		log.streams[i].calls = make([]int64, c.run.cadence.depth)
	}
	log.batch = results.Batch{Run: c.run.id, Worker: c.index, Copies: make([]results.Copied, 0, copiesPerBatch)}
	return log
}

func (g *copyLog) stream(l *copyStream) *streamLog { return &g.streams[l.index%len(g.streams)] }

// called follows a copy's call.
func (g *copyLog) called(l *copyStream, round uint64) {
	begin := g.mark
	g.mark = hip.Now()
	if s := g.stream(l); g.worker.run.cadence.timesEachCopy() {
		s.calls[round%uint64(len(s.calls))] = begin
	} else {
		g.add(l, round, begin, g.mark)
	}
}

// ended follows the wait for a copy whose event came that long after the last.
// The copy ended after its call began and before now, and holding it to that
// keeps the device's clock from drifting away from the host's.
func (g *copyLog) ended(l *copyStream, round uint64, elapsed time.Duration) {
	s := g.stream(l)
	begin := max(s.last, s.calls[round%uint64(len(s.calls))])
	s.last = max(min(s.last+int64(elapsed), hip.Now()), begin)
	g.add(l, round, begin, s.last)
}

func (g *copyLog) add(l *copyStream, round uint64, begin, end int64) {
	if len(g.batch.Copies) == copiesPerBatch {
		g.flush(0)
	}
	g.batch.Copies = append(g.batch.Copies, results.Copied{
		Stream: l.index, Sequence: round, Direction: g.worker.direction, Bytes: g.worker.layout.size,
		StartUnixNs: harness.UnixNs(begin), DurationNs: end - begin,
	})
}

// flush ends the batch, at a sync that returned at that time unless it is 0.
func (g *copyLog) flush(synced int64) {
	if len(g.batch.Copies) == 0 {
		return
	}
	if synced != 0 {
		g.batch.SyncedUnixNs = harness.UnixNs(synced)
	}
	// A full queue is not this worker's stall. The queue has its own watchdog.
	_ = g.task.Rest(func() error {
		g.worker.run.h.Records().Put(&g.batch)
		return nil
	})
	g.batch.Index, g.batch.SyncedUnixNs, g.batch.Copies = g.batch.Index+1, 0, g.batch.Copies[:0]
}
