package sink

import (
	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/results"
)

// A block holds copies of batches in shared arrays, so that a steady run allocates nothing.
type block struct {
	entries  []entry
	launches []results.Launch
	kernels  []results.Kernel
	copies   []results.Copied
	// snapshots counts the entries that are snapshots.
	snapshots int
}

// An entry is a snapshot, a count of what sampling left out, or else a batch.
type entry struct {
	batch results.Batch
	// sampled says that the batch is for the sink of the sample.
	sampled  bool
	snapshot *live.Snapshot
	omitted  *live.Omitted
}

func (b *block) size() int {
	const snapshotSize = 1024
	return len(b.entries) + len(b.launches) + len(b.kernels) + len(b.copies) + b.snapshots*snapshotSize
}

func (b *block) add(e entry) {
	batch := &e.batch
	batch.Launches, batch.Kernels, batch.Copies = hold(&b.launches, batch.Launches), hold(&b.kernels, batch.Kernels), hold(&b.copies, batch.Copies)
	b.entries = append(b.entries, e)
	if e.snapshot != nil {
		b.snapshots++
	}
}

func hold[T any](array *[]T, items []T) []T {
	*array = append(*array, items...)
	return (*array)[len(*array)-len(items):]
}

func (b *block) reset() {
	clear(b.entries) // A snapshot may be large.
	*b = block{entries: b.entries[:0], launches: b.launches[:0], kernels: b.kernels[:0], copies: b.copies[:0]}
}
