package smi

/*
#include <stdlib.h>
#include "nvml.h"
*/
import "C"

import (
	"cmp"
	"fmt"
	"math"
	"unsafe"

	"github.com/gpuspin/gpuspin/internal/system/loader"
	"github.com/gpuspin/gpuspin/internal/system/process"
	"github.com/gpuspin/gpuspin/results"
)

// NVML's field numbers.
const (
	fieldCommonLinkMBps     = 90
	fieldLinkTransmittedKiB = 138
	fieldLinkReceivedKiB    = 139
	fieldLinkMBps           = 164
	fieldHostLinks          = 170
	fieldHostLinkActive     = 171
	fieldHostLinkMBps       = 172
	fieldPCIeTransmitted    = 197
	fieldPCIeReceived       = 198
	fieldLink5Transmitted   = 202
	fieldLink5Received      = 204

	allLinks = math.MaxUint32
	// mostLinks is well past today's 18: NVML refuses a link that is not there.
	mostLinks = 64
)

// An idle GPU is not throttled, so bit 0 is left out.
var nvmlReasons = []reason{
	{"application_clocks", 0x2}, {"power_cap", 0x4}, {"hardware_slowdown", 0x8}, {"sync_boost", 0x10},
	{"software_thermal", 0x20}, {"hardware_thermal", 0x40}, {"power_brake", 0x80}, {"display_clocks", 0x100},
}

var nvmlRemotes = map[C.uint]string{0: remoteGPU, 1: remoteCPU, 2: remoteSwitch}

type nvmlDevice struct {
	api    *C.gs_nvml
	handle C.gs_nvml_device
}

func nvmlError(api *C.gs_nvml, call string, status C.int) error {
	if status == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s (%d)", call, C.GoString(C.gs_nvml_error(api, status)), status)
}

func startNVML(found *loader.Library) (library, error) {
	api := new(C.gs_nvml)
	status := C.gs_nvml_init(api, found.Handle)
	process.RepairSignalHandlers()
	if err := nvmlError(api, "nvmlInit", status); err != nil {
		return library{}, fmt.Errorf("%w: see whether nvidia-smi works", err)
	}
	return library{found.Path, func(at address) (managed, error) {
		busID := C.CString(at.String())
		defer C.free(unsafe.Pointer(busID))
		var device C.gs_nvml_device
		if err := nvmlError(api, "nvmlDeviceGetHandleByPciBusId", C.gs_nvml_find(api, busID, &device)); err != nil {
			return nil, err
		}
		return nvmlDevice{api, device}, nil
	}}, nil
}

func (d nvmlDevice) driverVersion() *string {
	var text [80]C.char
	if C.gs_nvml_driver_version(d.api, &text[0], C.uint(len(text))) != 0 {
		return nil
	}
	return new(goText(text[:]))
}

func (d nvmlDevice) clocks() results.Clocks {
	const multiprocessors, memory = 1, 2
	clock := func(domain C.int) *int {
		var mhz C.uint
		if C.gs_nvml_clock(d.api, d.handle, domain, &mhz) != 0 {
			return nil
		}
		return known(mhz)
	}
	clocks := results.Clocks{CoreMHz: clock(multiprocessors), MemoryMHz: clock(memory)}
	var mask C.ulonglong
	if C.gs_nvml_clock_events(d.api, d.handle, &mask) == 0 {
		clocks.Throttling = reasonsIn(uint64(mask), nvmlReasons)
	}
	return clocks
}

func (d nvmlDevice) pcie() results.PCIe {
	ask := func(query C.gs_nvml_pcie_query) *int {
		var value C.uint
		if C.gs_nvml_pcie(d.api, d.handle, query, &value) != 0 {
			return nil
		}
		return known(value)
	}
	return results.PCIe{
		Generation: ask(C.GS_NVML_GENERATION), Width: ask(C.GS_NVML_WIDTH),
		MaxGeneration: ask(C.GS_NVML_MAX_GENERATION), MaxWidth: ask(C.GS_NVML_MAX_WIDTH),
	}
}

func (d nvmlDevice) links() []results.Link {
	links := []results.Link{}
	for index := range C.uint(mostLinks) {
		var active C.uint
		status := C.gs_nvml_link_state(d.api, d.handle, index, &active)
		switch {
		case status == C.GS_NVML_INVALID_ARGUMENT:
			return d.appendHostLinks(links, int(index))
		case status == 0 && active != 0:
			links = append(links, d.link(index))
		case status != 0 && status != C.GS_NVML_NOT_SUPPORTED:
			return nil
		}
	}
	return d.appendHostLinks(links, mostLinks)
}

func (d nvmlDevice) link(index C.uint) results.Link {
	link := results.Link{Kind: NVLink, Index: int(index)}
	link.GigabytesPerSecond = cmp.Or(d.rate(fieldLinkMBps, index), d.rate(fieldCommonLinkMBps, 0))
	var pci C.gs_nvml_pci
	if C.gs_nvml_link_remote(d.api, d.handle, index, &pci) == 0 {
		// A switch that the machine cannot see has an address of all ones.
		if at, ok := parseAddress(goText(pci.bus_id[:])); ok {
			link.Remote = new(at.String())
		}
	}
	var remoteType C.uint
	if C.gs_nvml_link_remote_type(d.api, d.handle, index, &remoteType) == 0 && nvmlRemotes[remoteType] != "" {
		link.RemoteKind = new(nvmlRemotes[remoteType])
	}
	return link
}

// appendHostLinks adds NVLink-C2C, which joins a GPU to a Grace CPU.
func (d nvmlDevice) appendHostLinks(links []results.Link, firstIndex int) []results.Link {
	count := d.fields(0, fieldHostLinks)[0]
	for i := range C.uint(min(count.value, mostLinks)) {
		if d.fields(i, fieldHostLinkActive)[0].value != 0 {
			links = append(links, results.Link{
				Kind: NVLink, Index: firstIndex + int(i), RemoteKind: new(remoteCPU), GigabytesPerSecond: d.rate(fieldHostLinkMBps, i),
			})
		}
	}
	return links
}

func (d nvmlDevice) rate(id, link C.uint) *float64 {
	if megabytes := d.fields(link, id)[0].value; megabytes != 0 {
		return new(float64(megabytes) / 1000)
	}
	return nil
}

// A field's value is zero if it has an error.
type field struct {
	value uint64
	err   error
}

// fields reads several in one call. Each has a status and a type of its own.
func (d nvmlDevice) fields(scope C.uint, ids ...C.uint) []field {
	raw, fields := make([]C.gs_nvml_field, len(ids)), make([]field, len(ids))
	for i, id := range ids {
		raw[i].id, raw[i].scope = id, scope
	}
	status := C.gs_nvml_fields(d.api, d.handle, C.int(len(raw)), &raw[0])
	for i, f := range raw {
		const double, unsigned, signed, short = 0, 1, 5, 6
		switch {
		case status != 0 || f.status != 0:
			fields[i].err = nvmlError(d.api, fmt.Sprint("NVML field ", ids[i]), cmp.Or(status, f.status))
		case f.value_type == double:
			fields[i].value = uint64(math.Float64frombits(uint64(f.value)))
		case f.value_type == unsigned || f.value_type == signed:
			fields[i].value = uint64(uint32(f.value))
		case f.value_type == short:
			fields[i].value = uint64(uint16(f.value))
		default:
			fields[i].value = uint64(f.value)
		}
	}
	return fields
}

func (d nvmlDevice) counters(kind string, links []results.Link) (counters, error) {
	read := func(scope, transmitted, received C.uint, unit uint64) counters {
		f := d.fields(scope, transmitted, received)
		return counters{counter{f[0].value * unit, kind == PCIe, f[0].err}, counter{f[1].value * unit, kind == PCIe, f[1].err}}
	}
	if kind == PCIe {
		return read(0, fieldPCIeTransmitted, fieldPCIeReceived, 1), nil
	}
	payload := read(allLinks, fieldLinkTransmittedKiB, fieldLinkReceivedKiB, 1024)
	if payload.transmitted.err == nil || payload.received.err == nil {
		return payload, nil
	}
	// NVLink 5 has fields of its own, with no sum over the links.
	var sums counters
	for _, link := range links {
		one := read(C.uint(link.Index), fieldLink5Transmitted, fieldLink5Received, 1)
		if cmp.Or(one.transmitted.err, one.received.err) != nil {
			return payload, nil
		}
		sums.transmitted.bytes += one.transmitted.bytes
		sums.received.bytes += one.received.bytes
	}
	return sums, nil
}
