package dispatch

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/system/kernel"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// Bare is the drop-in's run. Its fields are those of workload.BareConfig.
type Bare struct {
	Backend    string
	Iterations uint64
	Threads    int
	SpinCycles uint32
	SyncEvery  uint64
	Found      func(devices int)
	Finished   func(thread int, dispatched uint64, took time.Duration)
}

// Run launches the kernels, and then resets the devices.
func (b Bare) Run(ctx context.Context) error {
	if err := cmp.Or(setting.Within("Threads", b.Threads, 0, maxThreads), setting.Within("Iterations", b.Iterations, 0, math.MaxInt64)); err != nil {
		return exit.Usage.Wrap(err)
	}
	h, err := harness.Unwatched(ctx, b.Backend)
	if err != nil {
		return err
	}
	devices := h.Devices()
	if b.Found != nil {
		b.Found(len(devices))
	}
	devices = devices[:min(len(devices), max(b.Threads, 1))]
	err = h.Guard("loading the runtime", func(*watchdog.Task) error { return harness.EachDevice(devices, (*hip.Device).Open) })
	if err := cmp.Or(err, h.CheckThreads(b.Threads, 1)); err != nil {
		return err
	}
	group := h.NewGroup()
	for thread := range b.Threads {
		group.Start(harness.WorkerName(thread), func(t *watchdog.Task) error { return b.work(t.Context(), thread, devices[thread%len(devices)]) })
	}
	if err := h.Await(group, nil); err != nil {
		return err
	}
	return h.Guard("teardown", func(*watchdog.Task) error { return harness.EachDevice(devices, (*hip.Device).Reset) })
}

func (b Bare) work(ctx context.Context, thread int, device *hip.Device) error {
	defer hip.StartRange(kernel.Range)()
	settings := results.DefaultDispatch()
	settings.Iterations, settings.SpinCycles, settings.SyncEvery = b.Iterations, uint64(b.SpinCycles), max(b.SyncEvery, 1)
	settings.Wait = setting.AutoWait(settings.SyncEvery)
	config := loopConfig(settings, thread, device.Info())
	config.Bare, config.Backlog = true, 0
	loop, err := device.NewLoop(config)
	if err != nil {
		return err
	}
	detach := context.AfterFunc(ctx, loop.Stop)
	start := hip.Now()
	end, err := loop.Run(hip.Schedule{})
	if !detach() || err != nil {
		return err // Closing would wait for the backlog.
	}
	progress := loop.Progress()
	took := time.Duration(end - start)
	if config.Wait == hip.WaitEvent {
		took = progress.Events
	}
	if b.Finished != nil {
		b.Finished(thread, progress.Dispatched, took)
	}
	return loop.Close()
}
