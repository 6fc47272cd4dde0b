package harness

import (
	"github.com/gpuspin/gpuspin/internal/system/smi"
	"github.com/gpuspin/gpuspin/results"
)

// describeHardware adds what sysfs and the management library know of a GPU.
func describeHardware(device *results.Device) {
	if gpu := smi.Open(*device); gpu != nil {
		device.Hardware = gpu.Hardware()
	}
}

// readClocks returns nil where no management library gives them.
func readClocks(device results.Device) *results.Clocks {
	if gpu := smi.Open(device); gpu != nil {
		return gpu.Clocks()
	}
	return nil
}
