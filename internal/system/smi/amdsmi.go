package smi

/*
#include "amdsmi.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/gpuspin/gpuspin/internal/system/loader"
	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/results"
)

// The kernel driver groups its throttlers in one mask for all chips.
var amdReasons = []reason{{"power_cap", 0xffff}, {"current_limit", 0xffff << 16}, {"thermal", 0xffffff << 32}, {"other", 0xff << 56}}

// amdCalls is held over each use of the library, which may answer "busy" to a
// second thread.
var amdCalls sync.Mutex

type amdDevice struct {
	api    *C.gs_amdsmi
	handle C.gs_amdsmi_device
}

func amdError(api *C.gs_amdsmi, call string, status C.int) error {
	if status == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s (%d)", call, C.GoString(C.gs_amdsmi_error(api, status)), status)
}

func startAMDSMI(found *loader.Library) (library, error) {
	api := new(C.gs_amdsmi)
	status := C.gs_amdsmi_init(api, found.Handle)
	process.RepairSignalHandlers()
	if err := amdError(api, "amdsmi_init", status); err != nil {
		return library{}, fmt.Errorf("%w: see whether amd-smi works", err)
	}
	return library{found.Path, func(at address) (managed, error) {
		amdCalls.Lock()
		defer amdCalls.Unlock()
		var device C.gs_amdsmi_device
		if err := amdError(api, "amdsmi_get_processor_handle_from_bdf", C.gs_amdsmi_find(api, C.uint64_t(at), &device)); err != nil {
			return nil, err
		}
		return amdDevice{api, device}, nil
	}}, nil
}

func (d amdDevice) driverVersion() *string {
	amdCalls.Lock()
	defer amdCalls.Unlock()
	var text [80]C.char
	if C.gs_amdsmi_driver_version(d.api, d.handle, &text[0], C.size_t(len(text))) != 0 || text[0] == 0 || goText(text[:]) == "N/A" {
		return nil
	}
	return new(goText(text[:]))
}

func (d amdDevice) clocks() results.Clocks {
	amdCalls.Lock()
	defer amdCalls.Unlock()
	const graphics, memory = 0, 4
	clock := func(domain C.int) *int {
		var mhz C.uint32_t
		if C.gs_amdsmi_clock(d.api, d.handle, domain, &mhz) != 0 {
			return nil
		}
		return known(mhz)
	}
	clocks := results.Clocks{CoreMHz: clock(graphics), MemoryMHz: clock(memory)}
	var mask C.uint64_t
	if C.gs_amdsmi_throttling(d.api, d.handle, &mask) == 0 && mask != math.MaxUint64 {
		clocks.Throttling = reasonsIn(uint64(mask), amdReasons)
	}
	return clocks
}

func (d amdDevice) pcie() results.PCIe {
	amdCalls.Lock()
	defer amdCalls.Unlock()
	var link C.gs_amdsmi_pcie
	if C.gs_amdsmi_read_pcie(d.api, d.handle, &link) != 0 {
		return results.PCIe{}
	}
	// The library's highest link is the card's own, so sysfs gives the slowest hop's.
	return results.PCIe{Generation: generationOf(float64(link.speed) / 1000), Width: known(link.width)}
}

func (d amdDevice) ports() ([]C.gs_amdsmi_link, error) {
	amdCalls.Lock()
	defer amdCalls.Unlock()
	var (
		ports [C.GS_AMDSMI_MAX_LINKS]C.gs_amdsmi_link
		count C.int
	)
	if err := amdError(d.api, "amdsmi_get_link_metrics", C.gs_amdsmi_links(d.api, d.handle, &ports[0], &count)); err != nil {
		return nil, err
	}
	return ports[:count], nil
}

// links is nil with the libraries of ROCm 6, which name no far ends.
func (d amdDevice) links() []results.Link {
	ports, _ := d.ports()
	var links []results.Link
	for index, port := range ports {
		if port.address == 0 || port.address == math.MaxUint64 {
			continue
		}
		link := results.Link{Kind: XGMI, Index: index, Remote: new(address(port.address).String()), RemoteKind: new(remoteGPU)}
		if gigabits := known(port.bandwidth); gigabits != nil {
			link.GigabytesPerSecond = new(float64(*gigabits) / 8)
		}
		links = append(links, link)
	}
	return links
}

func (d amdDevice) counters(kind string, _ []results.Link) (counters, error) {
	if kind == PCIe {
		return counters{}, errors.New("AMD SMI does not count PCIe bytes by direction")
	}
	ports, err := d.ports()
	unsupported := counter{err: errors.New("AMD SMI has no xGMI byte counter for this GPU")}
	sums := counters{unsupported, unsupported}
	add := func(sum *counter, kib C.uint64_t) {
		if kib != math.MaxUint64 {
			*sum = counter{bytes: sum.bytes + uint64(kib)*1024}
		}
	}
	for _, port := range ports {
		add(&sums.transmitted, port.written_kib)
		add(&sums.received, port.read_kib)
	}
	return sums, err
}
