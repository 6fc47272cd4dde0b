package copy

import (
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
)

const collectEvery = 2 * time.Millisecond

// A copyLog turns one worker's timed copies into batches, off the worker's thread.
type copyLog struct {
	worker *copier
	loop   *hip.CopyLoop
	batch  results.Batch
}

// startLog follows the loop if a sink takes records. finish takes the time of
// the final sync, or 0, and returns once all of them are queued.
func startLog(c *copier, loop *hip.CopyLoop) (finish func(synced int64)) {
	if c.run.h.Records() == nil {
		return func(int64) {}
	}
	log := &copyLog{c, loop, results.Batch{Run: c.run.id, Worker: c.index, Copies: make([]results.Copied, 0, live.BatchSize)}}
	over, done := make(chan int64), make(chan struct{})
	go func() {
		defer close(done)
		log.follow(over)
	}()
	return func(synced int64) {
		over <- synced
		<-done
	}
}

func (g *copyLog) follow(over <-chan int64) {
	ticker := time.NewTicker(collectEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			g.loop.Collect(g.add)
		case synced := <-over:
			g.loop.Collect(g.add)
			g.flush(synced)
			return
		}
	}
}

func (g *copyLog) add(lane int, round uint64, begin, end int64) {
	copies, start := g.batch.Copies, harness.UnixNs(begin)
	if len(copies) == live.BatchSize || len(copies) > 0 && start-copies[0].StartUnixNs >= g.worker.run.h.LongestBatchNs() {
		g.flush(0)
	}
	g.batch.Copies = append(g.batch.Copies, results.Copied{
		Stream: g.worker.streams[lane].index, Sequence: round, Direction: g.worker.direction, Bytes: g.worker.layout.Size,
		StartUnixNs: start, DurationNs: end - begin,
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
	g.worker.run.h.Records().Put(&g.batch)
	g.batch.Index, g.batch.SyncedUnixNs, g.batch.Copies = g.batch.Index+1, 0, g.batch.Copies[:0]
}
