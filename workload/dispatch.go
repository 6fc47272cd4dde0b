package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/results"
)

// Dispatch launches spin kernels, and checks each launch against the ledger.
// Each config is a point, and a point that fails does not stop the others.
func Dispatch(ctx context.Context, options Options, configs ...results.DispatchConfig) (*results.Result, error) {
	points := make([]results.Config, len(configs))
	for i, config := range configs {
		checked, err := checkDispatch(config)
		if err != nil {
			return nil, exit.Usage.Wrap(err)
		}
		points[i] = checked
	}
	return measure(ctx, options, results.Dispatch, points, dispatchPlan{})
}

type dispatchPlan struct{}

// prepare refuses a measurement of which the devices can do no point at all.
func (dispatchPlan) prepare(h *harness, configs []results.Config) ([]results.Config, error) {
	var refusals []error
	points := make([]results.Config, len(configs))
	for i, point := range configs {
		config := point.(results.DispatchConfig)
		if config.ThreadsPerDevice != 0 {
			config.Threads = config.ThreadsPerDevice * len(h.devices)
			if err := checkTotals(config); err != nil {
				return nil, exit.Usage.Wrap(err)
			}
		}
		points[i] = config
		refusals = append(refusals, checkDevices(config, h.devices))
	}
	if !slices.Contains(refusals, nil) {
		return nil, refusals[0]
	}
	return points, nil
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

func (dispatchPlan) release(*harness) error { return nil }

func (dispatchPlan) run(h *harness, run *results.Run) error {
	config := run.Config.(results.DispatchConfig)
	run.Kernel = new(hip.SpinKernel)
	if err := checkDevices(config, h.devices); err != nil {
		return err
	}
	used := h.devices[:min(len(h.devices), config.Threads)]
	for _, device := range h.devices[len(used):] {
		h.warn(fmt.Sprintf("device %d gets no worker and is not tested: raise --threads, or use --threads-per-device", device.Info().Ordinal))
	}
	if err := h.use(run, used...); err != nil {
		return err
	}
	d := newDispatchRun(h, run, used)
	err := h.guard("set-up", d.setUpDevices)
	if err == nil {
		err = d.execute(run)
	}
	return errors.Join(err, h.tearDown(d.tearDown))
}
