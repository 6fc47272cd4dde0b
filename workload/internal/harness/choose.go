package harness

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/hip"
	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/cli/setting"
	"github.com/gpuspin/gpuspin/internal/system/backend"
)

func noDriver() error {
	var nodes, options []string
	for _, b := range backend.GPUs() {
		nodes, options = append(nodes, fmt.Sprintf("no %s (%s)", b.Driver.Node, b.Vendor)), append(options, b.Driver.Container)
	}
	return fmt.Errorf("no GPU driver: there is %s: load the driver, or give the container %s", strings.Join(nodes, " and "), strings.Join(options, ", or "))
}

// chooseRuntime falls back to the CPU device only for auto, and only where
// there is no driver at all. A broken driver must never give a green run.
func chooseRuntime(choice string) (*hip.Runtime, error) {
	if choice != backend.Auto && choice != backend.AnyGPU {
		return hip.Open(hip.Backend(choice))
	}
	present := slices.DeleteFunc(backend.GPUs(), func(b *backend.Backend) bool { return !hip.Backend(b.Name).HasDriver() })
	switch {
	case len(present) > 1:
		return preferDiscrete(present)
	case len(present) == 1:
		return hip.Open(hip.Backend(present[0].Name))
	case choice == backend.AnyGPU:
		return nil, noDriver()
	}
	return hip.Open(hip.CPU)
}

// preferDiscrete takes the one backend whose GPU is not built into the processor.
func preferDiscrete(present []*backend.Backend) (*hip.Runtime, error) {
	const field = setting.Field("Backend")
	choose := setting.Errorf("this machine has both an %s and an %s driver: choose with %s %s or %s %s",
		present[0].Vendor, present[1].Vendor, field, present[0].Name, field, present[1].Name)
	var discrete []*hip.Runtime
	for _, b := range present {
		runtime, err := hip.Open(hip.Backend(b.Name))
		if err != nil {
			return nil, fmt.Errorf("%w\n%w", err, choose)
		}
		if slices.ContainsFunc(runtime.Devices(), func(d *hip.Device) bool { return !d.Info().Integrated }) {
			discrete = append(discrete, runtime)
		}
	}
	if len(discrete) != 1 {
		return nil, exit.Usage.Wrap(choose)
	}
	return discrete[0], nil
}
