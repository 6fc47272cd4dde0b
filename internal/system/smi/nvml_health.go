package smi

// #include "nvml.h"
import "C"

import (
	"cmp"
	"fmt"
	"sync"
)

// NVML's field numbers for health.
const (
	fieldCorrectedECC     = 3
	fieldUncorrectedECC   = 4
	fieldRetiredCorrected = 29
	fieldRetiredDouble    = 30
	fieldPowerCapNs       = 74
	fieldThermalNs        = 75
	fieldPCIeReplays      = 94
	fieldRemappedCorrect  = 142
	fieldRemappedDouble   = 143
	fieldHardwareHeatNs   = 270
	fieldPowerBrakeNs     = 271
)

func (d nvmlDevice) uuid() *string {
	var text [96]C.char
	if C.gs_nvml_uuid(d.api, d.handle, &text[0], C.uint(len(text))) != 0 {
		return nil
	}
	return new(goText(text[:]))
}

func (d nvmlDevice) health() reading {
	var r reading
	r.Clocks, r.events = d.clocks(), d.xids()
	var value C.uint
	if C.gs_nvml_temperature(d.api, d.handle, &value) == 0 {
		r.TemperatureC = new(float64(value))
	}
	if C.gs_nvml_power(d.api, d.handle, &value) == 0 {
		r.PowerW = new(float64(value) / 1000)
	}
	f := d.fields(0, fieldCorrectedECC, fieldUncorrectedECC, fieldPCIeReplays,
		fieldRemappedCorrect, fieldRemappedDouble, fieldRetiredCorrected, fieldRetiredDouble,
		fieldPowerCapNs, fieldThermalNs, fieldHardwareHeatNs, fieldPowerBrakeNs)
	r.correctedECC, r.uncorrectedECC, r.pcieReplays = sumOf(f[0]), sumOf(f[1]), sumOf(f[2])
	// GPUs before Ampere retire pages, and later ones remap rows.
	r.retiredRows = cmp.Or(sumOf(f[3], f[4]), sumOf(f[5], f[6]))
	for i, reason := range []string{"power_cap", "software_thermal", "hardware_thermal", "power_brake"} {
		if ns := sumOf(f[7+i]); ns != nil {
			r.throttled = append(r.throttled, throttleCounter{reason, *ns})
		}
	}
	return r
}

func sumOf(fields ...field) *uint64 {
	var sum uint64
	for _, f := range fields {
		if f.err != nil {
			return nil
		}
		sum += f.value
	}
	return &sum
}

// xidSets has each device's subscription to Xid errors, or 0 if it was refused.
var (
	xidSets     = map[nvmlDevice]C.gs_nvml_events{}
	xidSetsLock sync.Mutex
)

// xids subscribes on its first call, and so has nothing from before that.
func (d nvmlDevice) xids() []string {
	xidSetsLock.Lock()
	defer xidSetsLock.Unlock()
	set, tried := xidSets[d]
	if !tried {
		set = C.gs_nvml_watch_xids(d.api, d.handle)
		xidSets[d] = set
	}
	if set == 0 {
		return nil
	}
	names := []string{}
	for range mostEvents {
		var xid C.ulonglong
		switch C.gs_nvml_next_xid(d.api, set, &xid) {
		case 0:
			names = append(names, fmt.Sprint("Xid ", xid))
		case C.GS_NVML_GPU_IS_LOST:
			return append(names, "GPU lost")
		default:
			return names
		}
	}
	return names
}
