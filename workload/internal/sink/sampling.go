package sink

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/gpuspin/gpuspin/internal/live/sample"
	"github.com/gpuspin/gpuspin/results"
)

// A Source makes a batch when it is wanted. The batch need last only until the next call.
type Source interface {
	Batch() *results.Batch
}

// sampling stands ahead of the queue, so that a batch which no sink wants never enters it.
type sampling struct {
	mu  sync.Mutex
	run string
	// sampler is nil while every batch is kept.
	sampler *sample.Sampler[Source]
	copies  map[int]*recentCopies
	// done holds the bits of the share of the run that is over.
	done atomic.Uint64
}

// recentCopies are those of a worker's batches that the sampler may still ask for.
type recentCopies struct {
	slots [sample.Held + 1]storedBatch
	next  int
}

type storedBatch struct {
	batch   *results.Batch
	storage block
}

func (s *storedBatch) Batch() *results.Batch { return s.batch }

// Put copies a batch into the queue if a sink wants it, and waits while the
// queue is full. It is safe from any goroutine. After Close it drops the batch,
// which can only be from a thread that was left behind.
func (q *Queue) Put(batch *results.Batch) {
	if q.sinks.All != nil {
		q.put(entry{batch: *batch})
	}
	if q.sinks.Sample == nil {
		return
	}
	s := &q.sampling
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sampler == nil {
		q.put(entry{batch: *batch, sampled: true})
		return
	}
	if s.copies[batch.Worker] == nil {
		s.copies[batch.Worker] = new(recentCopies)
	}
	recent := s.copies[batch.Worker]
	slot := &recent.slots[recent.next]
	slot.batch = batch
	if !q.offer(sample.Describe(batch), slot) {
		slot.storage.reset()
		slot.storage.add(entry{batch: *batch})
		slot.batch, recent.next = &slot.storage.entries[0].batch, (recent.next+1)%len(recent.slots)
	}
}

// Offer is Put for an engine that cannot afford to make batches which no sink
// wants. The source must stay as it is until its worker has offered
// [sample.Held] more, or its run is over.
func (q *Queue) Offer(summary sample.Summary, source Source) {
	s := &q.sampling
	s.mu.Lock()
	lazy := q.sinks.All == nil && s.sampler != nil
	if lazy {
		q.offer(summary, source)
	}
	s.mu.Unlock()
	if !lazy {
		q.Put(source.Batch())
	}
}

// offer reports whether the batch was chosen.
func (q *Queue) offer(summary sample.Summary, source Source) bool {
	chosen := q.sampling.sampler.Offer(summary, source, math.Float64frombits(q.sampling.done.Load()))
	q.putSampled(chosen)
	return len(chosen) > 0
}

func (q *Queue) putSampled(sources []Source) {
	for _, source := range sources {
		q.put(entry{batch: *source.Batch(), sampled: true})
	}
}

// StartSample gives a run's batches a budget of spans, until EndSample.
func (q *Queue) StartSample(run string, budget uint64) {
	s := &q.sampling
	s.mu.Lock()
	defer s.mu.Unlock()
	s.run, s.sampler, s.copies = run, sample.New[Source](budget), map[int]*recentCopies{}
	s.done.Store(0)
}

// SetDone takes the share of the run that is over, which paces the sample.
func (q *Queue) SetDone(share float64) { q.sampling.done.Store(math.Float64bits(share)) }

// EndSample puts the run's last batches, and the count of those left out.
func (q *Queue) EndSample() {
	s := &q.sampling
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sampler == nil {
		return
	}
	last, omitted := s.sampler.Finish()
	q.putSampled(last)
	for _, counts := range omitted {
		counts.Run = s.run
		q.put(entry{omitted: &counts})
	}
	s.sampler, s.copies = nil, nil
}
