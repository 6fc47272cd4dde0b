package watchdog

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
)

// A Task makes progress whenever a driver call returns or Tick is called.
type Task struct {
	name  string
	group *Group
	probe hip.Probe
	ticks atomic.Uint64
	// resting means that only time inside a driver call can be a stall.
	resting  atomic.Bool
	extra    atomic.Int64
	threadID atomic.Int64
	// otherCall names the call in progress in a library that the probe cannot see.
	otherCall atomic.Pointer[func() string]

	// Only the goroutine in Wait uses these.
	progress uint64
	since    time.Duration
}

// Context is that of the task's group.
func (t *Task) Context() context.Context { return t.group.ctx }

// Stopped returns why the task should end, or nil.
func (t *Task) Stopped() error { return context.Cause(t.group.ctx) }

// ThreadID is the id of the task's OS thread.
func (t *Task) ThreadID() int { return int(t.threadID.Load()) }

// Tick reports progress that no driver call shows. It is safe from any goroutine.
func (t *Task) Tick() { t.ticks.Add(1) }

// Rest runs f, which may take any time outside the driver.
func (t *Task) Rest(f func() error) error {
	t.resting.Store(true)
	defer t.resting.Store(false)
	return f()
}

// Allow adds to this task's timeout, for one long step that shows no progress.
func (t *Task) Allow(extra time.Duration) { t.extra.Store(int64(extra)) }

// AlsoCalls lets a stall name a call into another library than the runtime.
func (t *Task) AlsoCalls(inProgress func() string) { t.otherCall.Store(&inProgress) }

// Stall fails the group in the task's name. It is safe from any goroutine.
func (t *Task) Stall() {
	call := t.probe.Call()
	if other := t.otherCall.Load(); call == "" && other != nil {
		call = (*other)()
	}
	t.group.fail(exit.Stall.Wrap(&StallError{Task: t.name, Call: call, Timeout: t.group.Timeout()}))
}

// StallError says which task stopped making progress.
type StallError struct {
	Task string
	// Call is the library call that the task was in, if any.
	Call    string
	Timeout time.Duration
}

func (e *StallError) Error() string {
	message := fmt.Sprintf("%s stalled: no progress for %v", e.Task, e.Timeout)
	if e.Call != "" {
		message += " in " + e.Call
	}
	return message
}

// A Barrier holds a group's tasks until all have come. It is used once.
type Barrier struct {
	absent atomic.Int64
	action func(*Task) error
	open   chan struct{}
}

// NewBarrier returns a barrier whose last task to come runs action, if it is
// set, before any leaves.
func NewBarrier(tasks int, action func(*Task) error) *Barrier {
	b := &Barrier{action: action, open: make(chan struct{})}
	b.absent.Store(int64(tasks))
	return b
}

// Wait returns when all tasks have come, or the group is cancelled.
func (b *Barrier) Wait(t *Task) error {
	if b.absent.Add(-1) == 0 {
		if b.action != nil {
			if err := b.action(t); err != nil {
				return err
			}
		}
		close(b.open)
	}
	return t.Rest(func() error {
		select {
		case <-b.open:
			return nil
		case <-t.Context().Done():
			return t.Stopped()
		}
	})
}
