// Package watchdog runs tasks on OS threads of their own, and fails them when
// they make no progress. A thread that is stuck in a driver cannot be taken
// back, so the watchdog names the call and leaves the thread behind.
package watchdog

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/system/process"
)

// Interval is how often progress is checked.
const Interval = 20 * time.Millisecond

// A Group is tasks that succeed or fail together. The first failure cancels
// the group's context, and is the one reported.
type Group struct {
	ctx  context.Context
	fail context.CancelCauseFunc
	// parent is cancelled by a signal, or by another rank.
	parent    context.Context
	timeout   atomic.Int64
	tasks     []*Task
	running   sync.WaitGroup
	abandoned bool
}

// NewGroup returns a group whose tasks stall after timeout, or never if it is 0.
func NewGroup(parent context.Context, timeout time.Duration) *Group {
	g := &Group{parent: parent}
	g.ctx, g.fail = context.WithCancelCause(parent)
	g.SetTimeout(timeout)
	return g
}

// Context is cancelled once the tasks should stop.
func (g *Group) Context() context.Context { return g.ctx }

// Fail stops the tasks, with err as the reason unless there is one already.
func (g *Group) Fail(err error) { g.fail(err) }

// Timeout is the longest that a task may go without progress.
func (g *Group) Timeout() time.Duration { return time.Duration(g.timeout.Load()) }

// SetTimeout changes the timeout. It is safe from any goroutine.
func (g *Group) SetTimeout(timeout time.Duration) { g.timeout.Store(int64(timeout)) }

// Abandoned reports whether Wait left a task behind. That task may still write
// to whatever it holds.
func (g *Group) Abandoned() bool { return g.abandoned }

// Start begins a task. All of a group's tasks start before its Wait.
func (g *Group) Start(name string, work func(*Task) error) {
	t := &Task{name: name, group: g}
	g.tasks = append(g.tasks, t)
	g.running.Go(func() {
		// The thread stays locked, so it ends with the task and its CPU binding ends too.
		runtime.LockOSThread()
		t.threadID.Store(int64(unix.Gettid()))
		t.probe.Watch(func() {
			if err := process.Catch(func() error { return work(t) }); err != nil {
				g.fail(fmt.Errorf("%s: %w", name, err))
			}
		})
		t.resting.Store(true)
	})
}

// Wait returns when all tasks are done, or a little after the group was
// cancelled if some are stuck. It calls each, if set, at every Interval.
func (g *Group) Wait(each func()) error {
	done := make(chan struct{})
	go func() {
		g.running.Wait()
		close(done)
	}()
	ticker := time.NewTicker(Interval)
	defer ticker.Stop()
	var clock Clock
	for g.ctx.Err() == nil {
		select {
		case <-done:
			return context.Cause(g.ctx)
		case <-g.ctx.Done():
		case <-ticker.C:
			g.watch(clock.Now())
			if each != nil {
				each()
			}
		}
	}
	select {
	case <-done:
	case <-time.After(g.Grace()):
		g.abandoned = true
	}
	return context.Cause(g.ctx)
}

// Grace is how long a cancelled group's work may take to end. It is longer
// after an error, because the next run needs an idle device.
func (g *Group) Grace() time.Duration {
	if g.parent.Err() != nil || exit.Of(context.Cause(g.ctx)) == exit.Stall {
		return 200 * time.Millisecond
	}
	return 2 * time.Second
}

func (g *Group) watch(now time.Duration) {
	timeout := g.Timeout()
	for _, t := range g.tasks {
		progress := t.probe.Returns() + t.ticks.Load()
		if progress != t.progress || t.resting.Load() && t.probe.Call() == "" {
			t.progress, t.since = progress, now
		} else if timeout > 0 && now-t.since >= timeout+time.Duration(t.extra.Load()) {
			t.Stall()
		}
	}
}
