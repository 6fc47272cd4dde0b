// Package dispatch is the engine that launches spin kernels, and checks each
// launch against the ledger.
package dispatch

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/harness"
)

// Engine runs dispatch configs.
type Engine struct{}

// Prepare refuses a measurement of which the devices can do no point at all.
func (Engine) Prepare(h *harness.Harness, configs []results.DispatchConfig) ([]results.DispatchConfig, error) {
	var refusals []error
	for i := range configs {
		config := &configs[i]
		if config.ThreadsPerDevice != 0 {
			config.Threads = config.ThreadsPerDevice * len(h.Devices())
			if err := checkTotals(*config); err != nil {
				return nil, exit.Usage.Wrap(err)
			}
		}
		refusals = append(refusals, checkDevices(*config, h.Devices()))
	}
	if !slices.Contains(refusals, nil) {
		return nil, refusals[0]
	}
	return configs, nil
}

func checkDevices(config results.DispatchConfig, devices []*hip.Device) error {
	for worker, device := range devices[:min(len(devices), config.Threads)] {
		err := device.CheckLoop(loopConfig(config, worker, device.Info()))
		if err == nil && config.Partitions != 0 {
			err = device.CheckPartitions(config.Partitions)
		}
		if err != nil {
			return exit.Usage.Wrap(err)
		}
	}
	return nil
}

// Close has nothing to do, since each run frees what it made.
func (Engine) Close(*harness.Harness) error { return nil }

// Run makes one run, with a worker for each of the config's threads.
func (Engine) Run(h *harness.Harness, config results.DispatchConfig, run *results.Run) error {
	run.Kernel = new(hip.SpinKernel)
	if err := checkDevices(config, h.Devices()); err != nil {
		return err
	}
	used := h.Devices()[:min(len(h.Devices()), config.Threads)]
	for _, device := range h.Devices()[len(used):] {
		h.Warn(fmt.Sprintf("device %d gets no worker and is not tested: raise --threads, or use --threads-per-device", device.Info().Ordinal))
	}
	if err := h.Use(run, used...); err != nil {
		return err
	}
	d := newDispatchRun(h, config, run, used)
	err := h.Guard("set-up", d.setUpDevices)
	if err == nil {
		err = d.execute(run)
	}
	return errors.Join(err, h.TearDown(d.tearDown))
}
