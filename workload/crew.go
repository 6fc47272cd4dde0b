package workload

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/system/process"
)

const watchEvery = 20 * time.Millisecond

// A crew runs tasks on OS threads of their own, under a watchdog. The first
// failure cancels the crew's context, and is the one reported.
type crew struct {
	ctx  context.Context
	fail context.CancelCauseFunc
	// parent is cancelled by a signal, or by another rank.
	parent context.Context
	// timeout is 0 for no watchdog.
	timeout time.Duration
	tasks   []*task
	running sync.WaitGroup
	// abandoned is set by wait if a task had to be left behind. It may still be
	// writing to whatever it holds.
	abandoned bool
}

// A task makes progress whenever a driver call returns or tick is called.
type task struct {
	name  string
	crew  *crew
	probe hip.Probe
	ticks atomic.Uint64
	// resting means that only time inside a driver call can be a stall.
	resting  atomic.Bool
	threadID atomic.Int64
	// foreign names the call in progress in a library that the probe cannot see.
	foreign atomic.Pointer[func() string]

	// The watchdog's.
	progress uint64
	since    time.Time
}

func newCrew(parent context.Context, timeout time.Duration) *crew {
	c := &crew{parent: parent, timeout: timeout}
	c.ctx, c.fail = context.WithCancelCause(parent)
	return c
}

// checkThreads refuses workers that the process could not start. Each stream
// of the CPU device is a thread too.
func checkThreads(backend *hip.Runtime, workers, streamsEach int) error {
	if backend.Backend() == hip.CPU {
		workers *= 1 + streamsEach
	}
	return process.CheckThreads(workers)
}

// start begins a task. All of a crew's tasks start before its wait.
func (c *crew) start(name string, work func(*task) error) {
	t := &task{name: name, crew: c, since: time.Now()}
	c.tasks = append(c.tasks, t)
	c.running.Go(func() {
		// The thread stays locked and so ends with the task, taking its binding with it.
		runtime.LockOSThread()
		t.threadID.Store(int64(unix.Gettid()))
		t.probe.Watch(func() {
			if err := process.Catch(func() error { return work(t) }); err != nil {
				c.fail(fmt.Errorf("%s: %w", name, err))
			}
		})
		t.resting.Store(true)
	})
}

// wait returns when all tasks are done, or a little after the crew was
// cancelled if some are stuck. It calls each, if set, several times a second.
func (c *crew) wait(each func()) error {
	done := make(chan struct{})
	go func() {
		c.running.Wait()
		close(done)
	}()
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	for c.ctx.Err() == nil {
		select {
		case <-done:
			return context.Cause(c.ctx)
		case <-c.ctx.Done():
		case now := <-ticker.C:
			c.watch(now)
			if each != nil {
				each()
			}
		}
	}
	select {
	case <-done:
	case <-time.After(c.grace()):
		c.abandoned = true
	}
	return context.Cause(c.ctx)
}

// grace is how long a cancelled crew's work may take to wind down. After an
// error that is worth waiting for, since the next run needs a quiet device.
func (c *crew) grace() time.Duration {
	if c.parent.Err() != nil || exit.Of(context.Cause(c.ctx)) == exit.Stall {
		return 200 * time.Millisecond
	}
	return 2 * time.Second
}

func (c *crew) watch(now time.Time) {
	for _, t := range c.tasks {
		progress := t.probe.Returns() + t.ticks.Load()
		if progress != t.progress || t.resting.Load() && t.probe.Call() == "" {
			t.progress, t.since = progress, now
		} else if c.timeout > 0 && now.Sub(t.since) >= c.timeout {
			t.stall()
		}
	}
}

// tick tells the watchdog of progress that no driver call shows.
func (t *task) tick() { t.ticks.Add(1) }

// rest runs f, which may take any time outside the driver.
func (t *task) rest(f func() error) error {
	t.resting.Store(true)
	defer t.resting.Store(false)
	return f()
}

// stall fails the crew in the task's name.
func (t *task) stall() {
	call := t.probe.Call()
	if foreign := t.foreign.Load(); call == "" && foreign != nil {
		call = (*foreign)()
	}
	t.crew.fail(exit.Stall.Wrap(&stallError{t, call}))
}

// alsoCalls lets a stall name a call into another library than the runtime.
func (t *task) alsoCalls(inProgress func() string) { t.foreign.Store(&inProgress) }

type stallError struct {
	task *task
	call string
}

func (e *stallError) Error() string {
	message := fmt.Sprintf("%s stalled: no progress for %v", e.task.name, e.task.crew.timeout)
	if e.call != "" {
		message += " in " + e.call
	}
	return message
}

// A barrier holds a crew's tasks until all have come. It is used once.
type barrier struct {
	absent atomic.Int64
	// action, if set, is run by the last task to come, before any leaves.
	action func(*task) error
	open   chan struct{}
}

func newBarrier(tasks int, action func(*task) error) *barrier {
	b := &barrier{action: action, open: make(chan struct{})}
	b.absent.Store(int64(tasks))
	return b
}

func (b *barrier) meet(t *task) error {
	if b.absent.Add(-1) == 0 {
		if b.action != nil {
			if err := b.action(t); err != nil {
				return err
			}
		}
		close(b.open)
	}
	return t.rest(func() error {
		select {
		case <-b.open:
			return nil
		case <-t.crew.ctx.Done():
			return context.Cause(t.crew.ctx)
		}
	})
}
