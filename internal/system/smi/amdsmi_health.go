package smi

// #include "amdsmi.h"
import "C"

import "math"

// amdEventNames are the events that mean a fault.
var amdEventNames = map[C.int]string{C.GS_AMDSMI_PAGE_FAULT: "VM fault", C.GS_AMDSMI_RESET: "GPU reset"}

// amdEvents has the unread events of each device, or nil if it was refused them.
// The library has one queue for all devices. amdCalls guards the map.
var amdEvents = map[amdDevice][]string{}

func (d amdDevice) uuid() *string {
	amdCalls.Lock()
	defer amdCalls.Unlock()
	var text [80]C.char
	if C.gs_amdsmi_uuid(d.api, d.handle, &text[0], C.uint(len(text))) != 0 || text[0] == 0 {
		return nil
	}
	return new(goText(text[:]))
}

func (d amdDevice) health() reading {
	var r reading
	r.Clocks = d.clocks()
	amdCalls.Lock()
	defer amdCalls.Unlock()
	var h C.gs_amdsmi_health
	C.gs_amdsmi_read_health(d.api, d.handle, &h)
	count := func(value C.uint64_t) *uint64 {
		if value == math.MaxUint64 {
			return nil
		}
		return new(uint64(value))
	}
	if celsius := count(h.celsius); celsius != nil {
		r.TemperatureC = new(float64(*celsius))
	}
	if watts := count(h.watts); watts != nil {
		r.PowerW = new(float64(*watts))
	}
	r.correctedECC, r.uncorrectedECC, r.retiredRows, r.pcieReplays = count(h.corrected), count(h.uncorrected), count(h.bad_pages), count(h.replays)
	for i, reason := range []string{"processor_hot", "power_cap", "thermal", "regulator_thermal", "memory_thermal"} {
		if ticks, throttled := count(h.residency.ticks), count(h.residency.throttled[i]); ticks != nil && *ticks != 0 && throttled != nil {
			r.ticks, r.throttled = *ticks, append(r.throttled, throttleCounter{reason, *throttled})
		}
	}
	r.events = d.events()
	return r
}

// events subscribes on its first call, and so has nothing from before that.
func (d amdDevice) events() []string {
	if _, tried := amdEvents[d]; !tried {
		amdEvents[d] = nil
		if C.gs_amdsmi_watch_events(d.api, d.handle) == 0 {
			amdEvents[d] = []string{}
		}
	}
	if amdEvents[d] == nil {
		return nil
	}
	for range mostEvents {
		var (
			handle C.gs_amdsmi_device
			event  C.int
		)
		if C.gs_amdsmi_next_event(d.api, &handle, &event) != 0 {
			break
		}
		if from, name := (amdDevice{d.api, handle}), amdEventNames[event]; name != "" && amdEvents[from] != nil {
			amdEvents[from] = append(amdEvents[from], name)
		}
	}
	names := amdEvents[d]
	amdEvents[d] = []string{}
	return names
}
