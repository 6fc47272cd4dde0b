package dispatch

import (
	"math"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/internal/live/sample"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
)

// A batcher groups one worker's launches into batches. It only copies the
// ledger's records, a launch at a time, and turns them into kernels when a sink
// wants the batch. A sampled trace wants few, and the collector has no time for the rest.
type batcher struct {
	// recent holds the open batch, and those that the sampler may still ask for.
	recent [sample.Held + 1]rawBatch
	index  uint64
}

func (b *batcher) open() *rawBatch { return &b.recent[b.index%uint64(len(b.recent))] }

type rawBatch struct {
	timeline *timeline
	stats    *workerStats
	index    uint64
	launches []rawLaunch
	records  []hip.Record
	// dispatches counts those of all its launches, and synced is the last one's.
	dispatches int
	synced     int64
	// summary's times are on the clock of hip.Now.
	summary sample.Summary
}

type rawLaunch struct {
	results.Launch
	// offset leads from device time to Unix time.
	offset int64
}

// addToBatch takes a launch with its records, of which there are none if the device's clock is unknown.
func (t *timeline) addToBatch(held *heldLaunch, records []hip.Record, offset int64) {
	a, toUnix := held.stats, harness.UnixNs(0)
	b := a.batcher.open()
	if b.dispatches == 0 {
		b.timeline, b.stats, b.index = t, a, a.batcher.index
		b.summary = sample.Summary{Worker: a.worker.index, Start: held.begin, End: math.MinInt64}
	}
	b.launches = append(b.launches, rawLaunch{results.Launch{
		Stream: held.stream, Sequence: held.sequence, Dispatches: held.dispatches,
		BeginUnixNs: held.begin + toUnix, CallNs: held.end - held.begin,
	}, offset + toUnix})
	b.records = append(b.records, records...)
	b.dispatches, b.synced = b.dispatches+held.dispatches, held.synced
	b.summary.Items += uint64(held.kernels)
	b.summary.Faulty = b.summary.Faulty || held.kernels < len(records)
	b.summary.End = max(b.summary.End, held.end, held.synced)
	if held.kernels > 0 {
		b.summary.End = max(b.summary.End, held.last+offset)
	}
	if held.synced != 0 || b.dispatches >= live.BatchSize || held.begin-b.summary.Start >= t.longestBatchNs {
		t.closeBatch(a)
	}
}

// closeBatch offers the worker's open batch, if it has one.
func (t *timeline) closeBatch(a *workerStats) {
	b := a.batcher.open()
	if b.dispatches == 0 {
		return
	}
	b.summary.Spans = 1 + b.summary.Items
	t.records.Offer(b.summary, b)
	a.batcher.index++
	next := a.batcher.open()
	next.launches, next.records, next.dispatches = next.launches[:0], next.records[:0], 0
}

// Batch makes the batch, in storage that all of the device's workers share.
func (b *rawBatch) Batch() *results.Batch {
	t, streams := b.timeline, b.stats.streams
	made := results.Batch{Run: t.runID, Worker: b.summary.Worker, Index: b.index, Launches: t.made.Launches[:0], Kernels: t.made.Kernels[:0]}
	if b.synced != 0 {
		made.SyncedUnixNs = harness.UnixNs(b.synced)
	}
	records := b.records
	for _, launch := range b.launches {
		made.Launches = append(made.Launches, launch.Launch)
		s, count := &streams[launch.Stream%len(streams)], min(launch.Dispatches, len(records))
		for node, record := range records[:count] {
			if record.Present() {
				start, duration := t.deviceTimes(record)
				made.Kernels = append(made.Kernels, results.Kernel{
					Stream: launch.Stream, Sequence: launch.Sequence + uint64(node), StartUnixNs: s.place(start, duration, launch.offset), DurationNs: duration,
				})
			}
		}
		records = records[count:]
	}
	t.made = made
	return &t.made
}
