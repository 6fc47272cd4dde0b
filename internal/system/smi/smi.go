// Package smi reads what a GPU's runtime does not tell: its driver, clocks,
// health, links and their byte counters. It asks NVML or AMD SMI, which it loads on
// first use, and falls back on sysfs.
//
// A missing library or an unsupported query is never an error here: the value
// is nil. Any call may block in a wedged driver, so callers need a watchdog.
package smi

import (
	"cmp"

	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/results"
)

// The kinds of link, as results name them.
const (
	PCIe   = "pcie"
	NVLink = "nvlink"
	XGMI   = "xgmi"
)

// The kinds of far end.
const (
	remoteGPU    = "gpu"
	remoteSwitch = "switch"
	remoteCPU    = "cpu"
)

// A library is a loaded and initialised management library.
type library struct {
	path string
	find func(address) (managed, error)
}

// managed is one GPU as its vendor's library sees it.
type managed interface {
	driverVersion() *string
	uuid() *string
	health() reading
	clocks() results.Clocks
	pcie() results.PCIe
	// links is nil when the library cannot tell.
	links() []results.Link
	counters(kind string, links []results.Link) (counters, error)
}

// Library returns the path of a backend's management library, or an error that
// gives the cure.
func Library(backendName string) (string, error) {
	lib, err := load(backendName)
	return lib.path, err
}

// Device is one GPU.
type Device struct {
	backend string
	address address
	sysfs   sysfs
	// Without gpu, err says why.
	gpu managed
	err error
}

// Open finds a GPU by its PCI address. It returns nil for a device without one.
func Open(device results.Device) *Device {
	if device.PCIBusID == nil {
		return nil
	}
	at, ok := parseAddress(*device.PCIBusID)
	if !ok {
		return nil
	}
	d := &Device{backend: device.Backend, address: at, sysfs: "/sys"}
	var lib library
	lib, d.err = load(device.Backend)
	if d.err == nil {
		d.gpu, d.err = lib.find(at)
	}
	return d
}

// Hardware describes the device's driver and its place in the machine.
func (d *Device) Hardware() results.Hardware {
	hardware := results.Hardware{NUMANode: d.sysfs.numaNode(d.address), PCIe: d.PCIe()}
	if d.gpu != nil {
		hardware.UUID, hardware.DriverVersion, hardware.Links = d.gpu.uuid(), d.gpu.driverVersion(), d.gpu.links()
	}
	row := backend.Named(d.backend)
	if row.LinksInKFD && hardware.Links == nil {
		hardware.Links = d.sysfs.xgmiLinks(d.address)
	}
	hardware.DriverVersion = cmp.Or(hardware.DriverVersion, d.sysfs.moduleVersion(row.Driver.Module))
	return hardware
}

// PCIe reads the link to the host as it is now.
func (d *Device) PCIe() *results.PCIe {
	var link results.PCIe
	if d.gpu != nil {
		link = d.gpu.pcie()
	}
	path := d.sysfs.pcie(d.address)
	link = results.PCIe{
		Generation: cmp.Or(link.Generation, path.Generation), Width: cmp.Or(link.Width, path.Width),
		MaxGeneration: cmp.Or(link.MaxGeneration, path.MaxGeneration), MaxWidth: cmp.Or(link.MaxWidth, path.MaxWidth),
	}
	if link == (results.PCIe{}) {
		return nil
	}
	return &link
}

// Clocks reads the clocks and what holds them down.
func (d *Device) Clocks() *results.Clocks {
	if d.gpu == nil {
		return nil
	}
	clocks := d.gpu.clocks()
	if clocks.CoreMHz == nil && clocks.MemoryMHz == nil && clocks.Throttling == nil {
		return nil
	}
	return &clocks
}

// A reason is a cause of throttling, and its bits in a vendor's mask.
type reason struct {
	name string
	bits uint64
}

func reasonsIn(mask uint64, reasons []reason) []string {
	names := []string{}
	for _, r := range reasons {
		if mask&r.bits != 0 {
			names = append(names, r.name)
		}
	}
	return names
}

// known treats zero and all ones as what libraries mean by them: no reading.
func known[T ~uint16 | ~uint32](v T) *int {
	if v == 0 || uint16(v) == 0xffff {
		return nil
	}
	return new(int(v))
}
