// Package sink is the one path from the engines to whatever takes their
// records and figures. A bounded queue keeps slow output off the timed threads, and the
// watchdog ends a run whose output has hung.
package sink

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpuspin/gpuspin/internal/live"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// A Sink takes the snapshots of a measurement. All its methods run on the
// queue's thread, so they may block. A sink that fails keeps its error for
// Close, because a full disk must not stop the count.
type Sink interface {
	Snapshot(*live.Snapshot)
	// Close follows the last snapshot and batch. It may ask the task for more time.
	Close(t *watchdog.Task) error
}

// A BatchSink takes batches too.
type BatchSink interface {
	Sink
	// Write must not keep the batch.
	Write(*results.Batch)
	// Omit tells the sink of a sample what was left out of it.
	Omit(*live.Omitted)
}

// An Observer is a sink with nothing to close.
type Observer func(*live.Snapshot)

// Snapshot calls the observer.
func (o Observer) Snapshot(s *live.Snapshot) { o(s) }

// Close does nothing.
func (Observer) Close(*watchdog.Task) error { return nil }

// Sinks are those of one queue.
type Sinks struct {
	// Each lists them all, in the order that they get a snapshot.
	Each []Sink
	// All gets every batch, and Sample those that a trace has room for. Either may be nil.
	All, Sample BatchSink
}

const (
	// capacity is the most launches, kernels and copies that wait. As many again
	// may be on their way to the sinks.
	capacity = 1 << 16
	// signalTimeout replaces the stall timeout once the measurement is cancelled.
	signalTimeout = time.Second
	taskName      = "writing the records"
)

// A Queue hands batches and snapshots to its sinks, in the order that they were put.
type Queue struct {
	sinks    Sinks
	sampling sampling
	// snapshots counts those that the sinks have yet to finish with.
	snapshots atomic.Int64

	mu sync.Mutex
	// changed wakes the sinks' thread for a batch, and the producers for room.
	changed *sync.Cond
	filling *block
	closed  bool

	done chan struct{}
	err  error
}

// Start returns a queue for the sinks. If one of them hangs or panics, the
// queue calls fail and drops all later batches.
func Start(ctx context.Context, timeout time.Duration, fail func(error), sinks Sinks) *Queue {
	q := &Queue{sinks: sinks, filling: new(block), done: make(chan struct{})}
	q.changed = sync.NewCond(&q.mu)
	// A signal does not stop the sinks, since the records so far are worth keeping.
	group := watchdog.NewGroup(context.WithoutCancel(ctx), timeout)
	forget := context.AfterFunc(ctx, func() { group.SetTimeout(min(timeout, signalTimeout)) })
	closeErrors := make([]error, len(sinks.Each))
	group.Start(taskName, func(t *watchdog.Task) error {
		q.drain(t)
		for i := 0; i < len(sinks.Each) && t.Stopped() == nil; i++ {
			closeErrors[i] = sinks.Each[i].Close(t)
			t.Tick()
		}
		return nil
	})
	go func() {
		defer close(q.done)
		defer forget()
		q.err = group.Wait(nil)
		if q.err == nil {
			q.err = errors.Join(closeErrors...)
			return
		}
		fail(q.err)
		q.stopTaking()
	}()
	return q
}

// Stalled reports whether err holds the stall of a sink, and not of the device.
func Stalled(err error) bool {
	stall, ok := errors.AsType[*watchdog.StallError](err)
	return ok && stall.Task == taskName
}

// TakesBatches is false if the sinks want only snapshots.
func (q *Queue) TakesBatches() bool { return q.sinks.All != nil || q.sinks.Sample != nil }

// Ready reports whether the sinks have finished with every snapshot.
func (q *Queue) Ready() bool { return q.snapshots.Load() == 0 }

// PutSnapshot hands over a snapshot. It does not wait if the queue is Ready.
func (q *Queue) PutSnapshot(snapshot *live.Snapshot) {
	q.snapshots.Add(1)
	q.put(entry{snapshot: snapshot})
}

func (q *Queue) put(e entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	firstSnapshot := e.snapshot != nil && q.filling.snapshots == 0
	for q.filling.size() >= capacity && !q.closed && !firstSnapshot {
		q.changed.Wait()
	}
	if q.closed {
		return
	}
	q.filling.add(e)
	if len(q.filling.entries) == 1 {
		q.changed.Broadcast()
	}
}

// Close waits until the sinks have every batch and are closed, or have stalled.
func (q *Queue) Close() error {
	q.stopTaking()
	<-q.done
	return q.err
}

func (q *Queue) stopTaking() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.changed.Broadcast()
}

func (q *Queue) drain(t *watchdog.Task) {
	for taken := new(block); t.Stopped() == nil; taken.reset() {
		_ = t.Rest(func() error {
			taken = q.swap(taken)
			return nil
		})
		if len(taken.entries) == 0 {
			return
		}
		for i := range taken.entries {
			q.deliver(&taken.entries[i])
			t.Tick()
		}
	}
}

func (q *Queue) deliver(e *entry) {
	switch {
	case e.snapshot != nil:
		for _, s := range q.sinks.Each {
			s.Snapshot(e.snapshot)
		}
		q.snapshots.Add(-1)
	case e.omitted != nil:
		q.sinks.Sample.Omit(e.omitted)
	case e.sampled:
		q.sinks.Sample.Write(&e.batch)
	default:
		q.sinks.All.Write(&e.batch)
	}
}

// swap waits for entries, and returns them in exchange for an empty block. It
// returns none once the queue is closed and empty.
func (q *Queue) swap(empty *block) *block {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.filling.entries) == 0 && !q.closed {
		q.changed.Wait()
	}
	full := q.filling
	q.filling = empty
	q.changed.Broadcast()
	return full
}
