package hip

/*
#include "device.h"
*/
import "C"

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The kernels' symbols, as a profiler sees them.
const (
	SpinKernel = C.GS_SPIN_SYMBOL
	BareKernel = C.GS_BARE_SYMBOL
	CopyKernel = C.GS_COPY_SYMBOL
	AddKernel  = C.GS_ADD_SYMBOL
)

// Device is a GPU or the CPU device. It is safe for concurrent use. Every
// method but Info needs an earlier [Device.Open].
type Device struct {
	runtime  *Runtime
	c        *C.gs_device
	info     DeviceInfo
	open     func() error
	counters counterPool
}

// DeviceInfo describes a device.
type DeviceInfo struct {
	Ordinal int
	Name    string
	// Architecture is such as gfx942 or sm_90.
	Architecture string
	// PCIBusID is such as 0000:3b:00.0, and empty for the CPU device.
	PCIBusID        string
	MemoryBytes     uint64
	Multiprocessors int
	MaxBlock        int
	Integrated      bool
	// WallClockKHz is the rate of the ticks in a Record, and 0 when the runtime
	// does not know it and GPUSPIN_WALL_CLOCK_KHZ does not supply it.
	WallClockKHz int
}

func (r *Runtime) describe(ordinal int) (*Device, error) {
	d := &Device{runtime: r, c: allocate[C.gs_device](1), info: DeviceInfo{Ordinal: ordinal}}
	d.c.runtime = r.table
	d.open = sync.OnceValue(d.loadKernels)
	var c C.gs_description
	if err := d.check(C.gs_device_describe(d.c, C.int(ordinal), &c)); err != nil {
		return nil, err
	}
	d.info = DeviceInfo{
		Ordinal:         ordinal,
		Name:            C.GoString(&c.name[0]),
		Architecture:    C.GoString(&c.architecture[0]),
		PCIBusID:        strings.ToLower(C.GoString(&c.bus_id[0])),
		MemoryBytes:     uint64(c.memory_bytes),
		Multiprocessors: int(c.multiprocessors),
		MaxBlock:        int(c.max_block),
		Integrated:      c.integrated != 0,
		WallClockKHz:    max(int(c.wall_clock_khz), 0),
	}
	if text := os.Getenv("GPUSPIN_WALL_CLOCK_KHZ"); text != "" && d.info.WallClockKHz == 0 {
		rate, err := strconv.ParseUint(text, 10, 24)
		if err != nil {
			return nil, fmt.Errorf("GPUSPIN_WALL_CLOCK_KHZ: %q is not a rate in kHz, such as 100000", text)
		}
		d.info.WallClockKHz = int(rate)
	}
	return d, nil
}

// Info describes the device.
func (d *Device) Info() DeviceInfo { return d.info }

// Open makes the device's context and loads the kernels, once.
func (d *Device) Open() error { return d.open() }

func (d *Device) loadKernels() error {
	image, err := d.runtime.row.image(d)
	if err != nil {
		return fmt.Errorf("device %d: %w", d.info.Ordinal, err)
	}
	if image == nil {
		return d.check(C.gs_device_open(d.c, nil))
	}
	// PTX must end in a zero, and HIP reads the image for as long as the module lives.
	return d.check(C.gs_device_open(d.c, C.CBytes(slices.Concat(image, []byte{0}))))
}

// Bind makes the device current on the calling thread, for other libraries
// that work on the current device. The goroutine must be locked to its thread.
func (d *Device) Bind() error { return d.check(C.gs_device_bind(d.c)) }

// Reset waits for all work and then destroys the device's state. Nothing may
// use the device afterwards.
func (d *Device) Reset() error { return d.check(C.gs_device_reset(d.c)) }

// FreeMemory returns the bytes that the device has left.
func (d *Device) FreeMemory() (uint64, error) {
	var available, total C.size_t
	err := d.check(C.gs_device_memory(d.c, &available, &total))
	return uint64(available), err
}

// EnablePeerAccess lets the device reach peer's memory, and reports whether
// the hardware allows that.
func (d *Device) EnablePeerAccess(peer *Device) (bool, error) {
	var possible C.int
	err := d.check(C.gs_peer_enable(d.c, peer.c, &possible))
	return possible != 0, err
}

// ResumeProfiler undoes the pause that LoopConfig.PauseProfiler makes, through
// roctx's and CUDA's profiler controls.
func (d *Device) ResumeProfiler() error { return d.check(C.gs_device_set_profiling(d.c, true)) }

func (d *Device) check(status C.gs_status) error {
	if err := d.runtime.check(status); err != nil {
		return fmt.Errorf("device %d: %w", d.info.Ordinal, err)
	}
	return nil
}
