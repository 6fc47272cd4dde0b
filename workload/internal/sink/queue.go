// Package sink is the one path from the engines to whatever takes their
// records. A bounded queue keeps slow output off the timed threads, and the
// watchdog ends a run whose output has hung.
package sink

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// A Sink takes every batch of a measurement. All its methods run on the queue's
// thread, so they may block.
type Sink interface {
	// Write must not keep the batch. A sink that fails keeps its error for
	// Close, because a full disk must not stop the count.
	Write(batch *results.Batch)
	// Close follows the last batch. It may ask the task for more time.
	Close(t *watchdog.Task) error
}

const (
	// capacity is the most launches, kernels and copies that wait. As many again
	// may be on their way to the sinks.
	capacity = 1 << 16
	// signalTimeout replaces the stall timeout once the measurement is cancelled.
	signalTimeout = time.Second
	taskName      = "writing the records"
)

// A Queue hands batches to its sinks, in the order that they were put.
type Queue struct {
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
func Start(ctx context.Context, timeout time.Duration, fail func(error), sinks ...Sink) *Queue {
	q := &Queue{filling: new(block), done: make(chan struct{})}
	q.changed = sync.NewCond(&q.mu)
	// A signal does not stop the sinks, since the records so far are worth keeping.
	group := watchdog.NewGroup(context.WithoutCancel(ctx), timeout)
	forget := context.AfterFunc(ctx, func() { group.SetTimeout(min(timeout, signalTimeout)) })
	closeErrors := make([]error, len(sinks))
	group.Start(taskName, func(t *watchdog.Task) error {
		q.drain(t, sinks)
		for i := 0; i < len(sinks) && t.Stopped() == nil; i++ {
			closeErrors[i] = sinks[i].Close(t)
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

// Put copies a batch into the queue, and waits while the queue is full. It is
// safe from any goroutine. After Close it drops the batch, which can only be
// from a thread that was left behind.
func (q *Queue) Put(batch *results.Batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.filling.size() >= capacity && !q.closed {
		q.changed.Wait()
	}
	if q.closed {
		return
	}
	q.filling.add(batch)
	if len(q.filling.batches) == 1 {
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

func (q *Queue) drain(t *watchdog.Task, sinks []Sink) {
	for taken := new(block); t.Stopped() == nil; taken.reset() {
		_ = t.Rest(func() error {
			taken = q.swap(taken)
			return nil
		})
		if len(taken.batches) == 0 {
			return
		}
		for i := range taken.batches {
			for _, s := range sinks {
				s.Write(&taken.batches[i])
			}
			t.Tick()
		}
	}
}

// swap waits for batches, and returns them in exchange for an empty block. It
// returns none once the queue is closed and empty.
func (q *Queue) swap(empty *block) *block {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.filling.batches) == 0 && !q.closed {
		q.changed.Wait()
	}
	full := q.filling
	q.filling = empty
	q.changed.Broadcast()
	return full
}

// A block holds copies of batches in shared arrays, so that a steady run allocates nothing.
type block struct {
	batches  []results.Batch
	launches []results.Launch
	kernels  []results.Kernel
	copies   []results.Copied
}

func (b *block) size() int {
	return len(b.batches) + len(b.launches) + len(b.kernels) + len(b.copies)
}

func (b *block) add(batch *results.Batch) {
	held := *batch
	held.Launches, held.Kernels, held.Copies = hold(&b.launches, batch.Launches), hold(&b.kernels, batch.Kernels), hold(&b.copies, batch.Copies)
	b.batches = append(b.batches, held)
}

func hold[T any](array *[]T, items []T) []T {
	*array = append(*array, items...)
	return (*array)[len(*array)-len(items):]
}

func (b *block) reset() {
	*b = block{b.batches[:0], b.launches[:0], b.kernels[:0], b.copies[:0]}
}
