package harness

import (
	"context"
	"fmt"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/workload/internal/sink"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// NewGroup returns a group for Await.
func (h *Harness) NewGroup() *watchdog.Group {
	return watchdog.NewGroup(h.ctx, h.options.StallTimeout)
}

// Await waits for a group. share, if set, says how much of the run is done.
func (h *Harness) Await(group *watchdog.Group, share func() float64) error {
	idle := time.Now()
	err := group.Wait(func() {
		h.noteStop(time.Since(idle))
		if share != nil {
			h.progress(share())
		}
		h.poll()
		idle = time.Now()
	})
	if group.Abandoned() {
		h.LeaveBusy()
	}
	if code := exit.Of(err); code == exit.Stall && !sink.Stalled(err) || code == exit.Runtime && h.ctx.Err() == nil {
		process.DistrustDriver()
	}
	return err
}

// LeaveBusy notes that work may still be running. The harness then starts no
// other run, and frees nothing that the work may use.
func (h *Harness) LeaveBusy() { h.leftBusy = true }

// Guard runs one task under the watchdog. After an error it may still be running.
func (h *Harness) Guard(name string, work func(*watchdog.Task) error) error {
	group := h.NewGroup()
	group.Start(name, work)
	return h.Await(group, nil)
}

// TearDown is a Guard that outlasts a cancellation, though only by a moment,
// since a signal must not wait for a driver that hangs. It does nothing on a
// device that was left busy.
func (h *Harness) TearDown(work func(*watchdog.Task) error) error {
	if h.leftBusy {
		return nil
	}
	const moment = 300 * time.Millisecond
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(h.ctx))
	defer cancel(nil)
	defer context.AfterFunc(h.ctx, func() { time.AfterFunc(moment, func() { cancel(context.Cause(h.ctx)) }) })()
	group := watchdog.NewGroup(ctx, h.options.StallTimeout)
	group.Start("teardown", work)
	return h.Await(group, nil)
}

// CheckThreads refuses workers that the process could not start. Each stream
// of the CPU device is a thread too.
func (h *Harness) CheckThreads(workers, streamsEach int) error {
	if h.Backend().StreamsAreThreads {
		workers *= 1 + streamsEach
	}
	return process.CheckThreads(workers)
}

// Backend is the row of the backend in use.
func (h *Harness) Backend() *backend.Backend { return backend.Named(string(h.runtime.Backend())) }

// WorkerName names a worker's task.
func WorkerName(index int) string { return fmt.Sprintf("worker %d", index) }

// Unwatched returns a harness with no watchdog, result or ranks, and with all
// the devices of a backend. It is for the drop-in, which measures nothing.
func Unwatched(ctx context.Context, choice string) (*Harness, error) {
	options, err := Options{Backend: choice}.checked(1)
	if err != nil {
		return nil, exit.Usage.Wrap(err)
	}
	h := &Harness{ctx: ctx}
	var runtime *hip.Runtime
	err = h.Guard("loading the runtime", func(*watchdog.Task) (err error) {
		runtime, err = chooseRuntime(options.Backend)
		return err
	})
	if err != nil {
		return nil, err
	}
	h.runtime, h.devices = runtime, runtime.Devices()
	return h, nil
}
