package harness

import (
	"context"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/results"
	"github.com/gpuspin/gpuspin/workload/internal/ranks"
	"github.com/gpuspin/gpuspin/workload/internal/watchdog"
)

// openBackend loads the runtime and chooses the devices.
func (h *Harness) openBackend() error {
	var (
		runtime *hip.Runtime
		visible []results.Device
	)
	err := h.Guard("loading the runtime", func(t *watchdog.Task) (err error) {
		runtime, err = chooseRuntime(h.options.Backend)
		if err == nil {
			visible = describeDevices(t, runtime)
		}
		return err
	})
	if err != nil {
		return err
	}
	h.runtime, h.result.Devices, h.result.Backend = runtime, visible, new(string(runtime.Backend()))
	if h.options.Backend == backend.Auto && h.Backend().IsCPU() {
		h.Warn("this machine has no GPU driver, so the CPU device stands in: these are not GPU figures (--backend gpu never falls back)")
	}

	ordinals := h.job.Devices(visible)
	if h.options.Devices != nil {
		ordinals = h.options.Devices
	}
	if len(ordinals) == 0 {
		h.devices = runtime.Devices()
	}
	for _, ordinal := range ordinals {
		if ordinal < 0 || ordinal >= len(visible) {
			return exit.Usage.Wrap(setting.Errorf("%s: there is no device %d: the %s backend has %d, numbered from 0",
				setting.Field("Devices"), ordinal, runtime.Backend(), len(visible)))
		}
		h.devices = append(h.devices, runtime.Devices()[ordinal])
	}
	return nil
}

// Runtime is the backend in use.
func (h *Harness) Runtime() *hip.Runtime { return h.runtime }

// Devices are the chosen ones, in the user's order.
func (h *Harness) Devices() []*hip.Device { return h.devices }

// Described is a device as the result lists it.
func (h *Harness) Described(device *hip.Device) results.Device {
	return h.result.Devices[device.Info().Ordinal]
}

// Use opens the devices that a run needs, and lists them in it.
func (h *Harness) Use(run *results.Run, devices ...*hip.Device) error {
	for _, device := range devices {
		run.Devices = append(run.Devices, h.Described(device))
	}
	if err := h.watchHealth(run.Devices); err != nil {
		return err
	}
	return h.Guard("set-up", func(*watchdog.Task) error { return EachDevice(devices, (*hip.Device).Open) })
}

// Pin binds the calling thread near a device, if the options ask for that.
func (h *Harness) Pin(device *hip.Device) (*results.Binding, error) {
	return h.job.Pin(h.Described(device))
}

// EachDevice stops at the first error.
func EachDevice(devices []*hip.Device, do func(*hip.Device) error) error {
	for _, device := range devices {
		if err := do(device); err != nil {
			return err
		}
	}
	return nil
}

func describeDevices(t *watchdog.Task, runtime *hip.Runtime) []results.Device {
	var devices []results.Device
	for _, device := range runtime.Devices() {
		info := device.Info()
		described := results.Device{
			Index: info.Ordinal, Backend: string(runtime.Backend()), Name: info.Name, Architecture: info.Architecture,
			PCIBusID: Known(info.PCIBusID), Multiprocessors: info.Multiprocessors, MemoryBytes: info.MemoryBytes,
			Integrated: info.Integrated, WallClockKHz: Known(info.WallClockKHz),
			RuntimeVersion: Known(runtime.Version()), Library: Known(runtime.Library()),
		}
		describeHardware(&described)
		t.Tick()
		devices = append(devices, described)
	}
	return devices
}

// Devices returns the devices that the options choose, and does no work on
// them. Only Backend, Devices, StallTimeout and Notice apply.
func Devices(ctx context.Context, options Options) ([]results.Device, error) {
	options, err := options.checked(1)
	if err != nil {
		return nil, exit.Usage.Wrap(err)
	}
	h := &Harness{ctx: ctx, options: options, job: new(ranks.Job), result: new(results.Result)}
	if err := h.openBackend(); err != nil {
		return nil, err
	}
	devices := make([]results.Device, len(h.devices))
	for i, device := range h.devices {
		devices[i] = h.Described(device)
	}
	return devices, nil
}
