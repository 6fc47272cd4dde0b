package workload

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/results"
)

// BareConfig is the settings of [DispatchBare].
type BareConfig struct {
	// Backend is as in Options.
	Backend    string
	Iterations uint64
	Threads    int
	SpinCycles uint32
	// SyncEvery of 0 or 1 brackets each launch with events.
	SyncEvery uint64
	// Found is called with the number of devices, before any work.
	Found func(devices int)
	// Finished is called by each thread at its end, with its summed event time,
	// or its wall time if it used no events.
	Finished func(thread int, dispatched uint64, took time.Duration)
}

// DispatchBare is Dispatch as ROCm's reproducible-dispatch-count does it: the
// kernel signs no ledger, threads start on their own, and nothing is watched.
// It ends by resetting the devices, which the process cannot use afterwards.
func DispatchBare(ctx context.Context, config BareConfig) error {
	options, err := Options{Backend: config.Backend}.checked(1)
	if err = cmp.Or(err, within("threads", config.Threads, 0, maxThreads), within("iterations", config.Iterations, 0, math.MaxInt64)); err != nil {
		return exit.Usage.Wrap(err)
	}
	h := &harness{ctx: ctx} // With no stall timeout there is no watchdog.
	var devices []*hip.Device
	err = h.guard("loading the runtime", func(*task) error {
		runtime, err := chooseRuntime(options.Backend)
		if err != nil {
			return err
		}
		h.runtime, devices = runtime, runtime.Devices()
		config.Found(len(devices))
		devices = devices[:min(len(devices), max(config.Threads, 1))]
		return eachDevice(devices, (*hip.Device).Open)
	})
	if err == nil {
		err = checkThreads(h.runtime, config.Threads, 1)
	}
	if err != nil {
		return err
	}
	c := h.newCrew()
	for thread := range config.Threads {
		c.start(workerName(thread), func(*task) error { return config.work(c.ctx, thread, devices[thread%len(devices)]) })
	}
	if err := h.await(c, nil); err != nil {
		return err
	}
	return h.guard("teardown", func(*task) error { return eachDevice(devices, (*hip.Device).Reset) })
}

func (b BareConfig) work(ctx context.Context, thread int, device *hip.Device) error {
	defer hip.StartRange("run")()
	settings := results.DefaultDispatch()
	settings.Iterations, settings.SpinCycles, settings.SyncEvery, settings.Wait = b.Iterations, uint64(b.SpinCycles), max(b.SyncEvery, 1), "stream"
	if settings.SyncEvery == 1 {
		settings.Wait = "event"
	}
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
	b.Finished(thread, progress.Dispatched, took)
	return loop.Close()
}
