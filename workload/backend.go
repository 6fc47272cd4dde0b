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

// openBackend loads the runtime and chooses the devices.
func (h *harness) openBackend() error {
	var (
		runtime *hip.Runtime
		visible []results.Device
	)
	err := h.guard("loading the runtime", func(t *task) (err error) {
		if runtime, err = chooseRuntime(h.options.Backend); err == nil {
			visible = describeDevices(t, runtime)
		}
		return err
	})
	if err != nil {
		return err
	}
	if h.options.Backend == "auto" && runtime.Backend() == hip.CPU {
		h.warn("this machine has no GPU driver, so the CPU device stands in: these are not GPU figures (--backend gpu never falls back)")
	}
	h.runtime, h.result.Devices, h.result.Backend = runtime, visible, new(string(runtime.Backend()))

	ordinals := h.job.devices(visible)
	if h.options.Devices != nil {
		ordinals = h.options.Devices
	}
	if len(ordinals) == 0 {
		h.devices = runtime.Devices()
	}
	for _, ordinal := range ordinals {
		if ordinal < 0 || ordinal >= len(visible) {
			return exit.Usage.Errorf("--devices: there is no device %d: the %s backend has %d, numbered from 0", ordinal, runtime.Backend(), len(visible))
		}
		h.devices = append(h.devices, runtime.Devices()[ordinal])
	}
	return nil
}

var errNoDriver = errors.New("no GPU driver: there is no /dev/kfd (AMD) and no /dev/nvidiactl (NVIDIA): " +
	"load the driver, or give the container --device /dev/kfd --device /dev/dri, or --gpus all")

// chooseRuntime falls back to the CPU device only for auto, and only where
// there is no driver at all. A broken driver must never give a green run.
func chooseRuntime(choice string) (*hip.Runtime, error) {
	if choice != "auto" && choice != "gpu" {
		return hip.Open(hip.Backend(choice))
	}
	amd, nvidia := hip.HIP.HasDriver(), hip.CUDA.HasDriver()
	switch {
	case amd && nvidia:
		return preferDiscrete()
	case amd:
		return hip.Open(hip.HIP)
	case nvidia:
		return hip.Open(hip.CUDA)
	case choice == "gpu":
		return nil, errNoDriver
	}
	return hip.Open(hip.CPU)
}

func preferDiscrete() (*hip.Runtime, error) {
	const choose = "this machine has both an AMD and an NVIDIA driver: choose with --backend hip or --backend cuda"
	var discrete []*hip.Runtime
	for _, backend := range []hip.Backend{hip.HIP, hip.CUDA} {
		runtime, err := hip.Open(backend)
		if err != nil {
			return nil, fmt.Errorf("%w\n%s", err, choose)
		}
		if slices.ContainsFunc(runtime.Devices(), func(d *hip.Device) bool { return !d.Info().Integrated }) {
			discrete = append(discrete, runtime)
		}
	}
	if len(discrete) != 1 {
		return nil, exit.Usage.Wrap(errors.New(choose))
	}
	return discrete[0], nil
}

func describeDevices(t *task, runtime *hip.Runtime) []results.Device {
	var devices []results.Device
	for _, device := range runtime.Devices() {
		info := device.Info()
		described := results.Device{
			Index: info.Ordinal, Backend: string(runtime.Backend()), Name: info.Name, Architecture: info.Architecture,
			PCIBusID: known(info.PCIBusID), Multiprocessors: info.Multiprocessors, MemoryBytes: info.MemoryBytes,
			Integrated: info.Integrated, WallClockKHz: known(info.WallClockKHz),
			RuntimeVersion: known(runtime.Version()), Library: known(runtime.Library()),
		}
		describeHardware(&described)
		t.tick()
		devices = append(devices, described)
	}
	return devices
}

// known turns a zero that means "unknown" into nil.
func known[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// Devices returns the devices that the options choose, and does no work on
// them. Only Backend, Devices, StallTimeout and Notice apply.
func Devices(ctx context.Context, options Options) ([]results.Device, error) {
	options, err := options.checked(1)
	if err != nil {
		return nil, exit.Usage.Wrap(err)
	}
	h := &harness{ctx: ctx, options: options, job: new(job), result: new(results.Result)}
	if err := h.openBackend(); err != nil {
		return nil, err
	}
	devices := make([]results.Device, len(h.devices))
	for i, device := range h.devices {
		devices[i] = h.described(device)
	}
	return devices, nil
}
