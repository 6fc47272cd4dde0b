package hip

// #include "queue.h"
import "C"

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gpuspin/gpuspin/internal/cli/setting"
)

// belowRuntime holds a function for each Runtime and Device, which returns its
// counterpart that writes packets to hardware queues.
var belowRuntime sync.Map

func counterpart[T any](of *T, open func() (*T, error)) (*T, error) {
	entry, _ := belowRuntime.LoadOrStore(of, sync.OnceValues(open))
	once, _ := entry.(func() (*T, error))
	return once()
}

func (d *Device) checkQueue(config LoopConfig) error {
	sameAddress := func(other *Device) bool { return other != d && other.info.PCIBusID == d.info.PCIBusID }
	switch {
	case len(d.runtime.row.Queues.Files) == 0:
		return setting.Errorf("%s queue needs an AMD GPU, and device %d is on the %s backend", launchField, d.info.Ordinal, d.runtime.row.Name)
	case slices.ContainsFunc(d.runtime.devices, sameAddress):
		return setting.Errorf("%s queue finds a GPU by its PCI address, and device %d shares %s with another", launchField, d.info.Ordinal, d.info.PCIBusID)
	case config.GraphSize == 0:
		return setting.Errorf("%s queue needs a %s", launchField, setting.Field("GraphSize"))
	}
	return nil
}

func (r *Runtime) openQueues() (*Runtime, error) {
	wanted := r.row.Queues
	library, err := r.findCompanion(wanted)
	if err != nil {
		return nil, fmt.Errorf("no %s library: %w: %s", wanted.Name, err, wanted.Cure)
	}
	below := &Runtime{row: r.row, table: allocate[C.gs_runtime](1), version: r.version}
	if missing := C.gs_queue_load(below.table, r.table, library.Handle); missing != nil {
		return nil, fmt.Errorf("%s lacks the symbol %s: %s", library.Name, C.GoString(missing), wanted.Cure)
	}
	return below, nil
}

// openQueues returns a device that only a Loop may use. It has its own copy of
// the kernels, and so its own counters.
func (d *Device) openQueues() (*Device, error) {
	runtime, err := counterpart(d.runtime, d.runtime.openQueues)
	if err != nil {
		return nil, err
	}
	image, err := d.runtime.row.image(d)
	if err != nil {
		return nil, err
	}
	var domain, bus, slot, function uint32
	if _, err := fmt.Sscanf(d.info.PCIBusID, "%x:%x:%x.%x", &domain, &bus, &slot, &function); err != nil {
		return nil, fmt.Errorf("device %d's PCI address %q: %w", d.info.Ordinal, d.info.PCIBusID, err)
	}
	agent := allocate[C.gs_agent](1)
	agent.hip, agent.domain, agent.address = d.c, C.uint32_t(domain), C.uint32_t(bus<<8|slot<<3|function)
	agent.multiprocessors, agent.paired = C.uint32_t(d.info.Multiprocessors), C.bool(strings.HasPrefix(d.info.Architecture, "gfx1"))
	below := &Device{runtime: runtime, c: &agent.device, info: d.info}
	return below, below.check(C.gs_agent_open(agent, runtime.table, C.CBytes(image), C.size_t(len(image))))
}
