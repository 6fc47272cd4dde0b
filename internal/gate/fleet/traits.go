package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/results"
)

// The names of the traits that callers ask for.
const (
	BackendName = "backend"
	GPUModel    = "GPU model"
	CPUModel    = "CPU model"
	CPUQuota    = "CPU quota"
	Driver      = "driver"
	Runtime     = "runtime"
	Kernel      = "kernel"
	Gpuspin     = "gpuspin"
	hostName    = "host"
	coreClock   = "core clock (MHz)"
	memoryClock = "memory clock (MHz)"
)

// Traits holds the values that some results showed for each trait of their
// machines, software and labels.
type Traits map[string]map[string]bool

// Difference is a trait that two sets of results do not have alike.
type Difference struct {
	What string `json:"what"`
	Base string `json:"base"`
	New  string `json:"new"`
}

// TraitsOf describes samples.
func TraitsOf(samples []Sample) Traits {
	t := Traits{}
	for _, s := range samples {
		t.noteHeader(s.File.Result)
		for _, trial := range s.Trials {
			for _, run := range trial {
				t.noteRun(run)
			}
		}
	}
	return t
}

// Add describes a whole result too.
func (t Traits) Add(result *results.Result) {
	t.noteHeader(result)
	for i := range result.Runs {
		t.noteRun(&result.Runs[i])
	}
}

func (t Traits) noteHeader(result *results.Result) {
	noteKnown(t, BackendName, result.Backend)
	t.Note(Gpuspin, result.Gpuspin)
	for key, value := range result.Labels {
		t.Note("label "+key, value)
	}
}

// Note adds a value of a trait.
func (t Traits) Note(trait, value string) {
	if t[trait] == nil {
		t[trait] = map[string]bool{}
	}
	t[trait][value] = true
}

func noteKnown[T any](t Traits, trait string, value *T) {
	if value != nil {
		t.Note(trait, fmt.Sprint(*value))
	}
}

// Text lists a trait's values, or is "none".
func (t Traits) Text(trait string) string {
	values := slices.Sorted(maps.Keys(t[trait]))
	const most = 6
	if len(values) > most {
		values = append(values[:most], fmt.Sprintf("and %d more", len(values)-most))
	}
	return cmp.Or(strings.Join(values, ", "), "none")
}

// AddMachine describes a machine that left no result. host may be nil.
func (t Traits) AddMachine(backendName *string, host *results.Host, devices []results.Device) {
	noteKnown(t, BackendName, backendName)
	if host != nil {
		t.noteHost(host)
	}
	for i := range devices {
		t.noteDevice(&devices[i])
	}
}

func (t Traits) noteHost(host *results.Host) {
	t.Note(CPUModel, *cmp.Or(host.CPUModel, new("unknown")))
	if host.CPUQuota == nil {
		t.Note(CPUQuota, "none")
	} else {
		t.Note(CPUQuota, fmt.Sprint(*host.CPUQuota, " CPUs"))
	}
	t.Note(hostName, host.Name)
	t.Note(Kernel, host.Kernel)
	t.Note("CPUs", fmt.Sprint(host.CPUs))
	for _, entry := range host.Environment {
		name, value, _ := strings.Cut(entry, "=")
		t.Note("$"+name, value)
	}
}

func (t Traits) noteDevice(device *results.Device) {
	if !backend.Named(device.Backend).IsCPU() {
		t.Note(GPUModel, device.Name)
	}
	noteKnown(t, Driver, device.DriverVersion)
	noteKnown(t, Runtime, device.RuntimeVersion)
	noteKnown(t, "runtime library", device.Library)
	if device.PCIe != nil {
		noteKnown(t, "PCIe width", device.PCIe.Width)
	}
}

func (t Traits) noteRun(run *results.Run) {
	t.noteHost(&run.Host)
	shares := (metric.Trial{run}).Devices()
	t.Note("devices at work", fmt.Sprint(len(shares)))
	for _, share := range shares {
		t.noteDevice(share.Device)
	}
	if run.Collective != nil {
		noteKnown(t, "collective library", run.Collective.Library)
	}
	if run.Conditions == nil {
		return
	}
	if ns := run.Conditions.CPUThrottledNs; ns != nil && *ns > 0 {
		t.Note("throttling", "CPU quota")
	}
	// Before a run the device may still be at its idle clocks.
	for _, device := range run.Conditions.Devices {
		if clocks := device.After; clocks != nil {
			noteKnown(t, coreClock, clocks.CoreMHz)
			noteKnown(t, memoryClock, clocks.MemoryMHz)
			for _, reason := range clocks.Throttling {
				t.Note("throttling", reason)
			}
		}
	}
}

// Differences lists the traits that differ, by name.
func Differences(base, next Traits) []Difference {
	all := maps.Clone(base)
	maps.Copy(all, next)
	found := []Difference{}
	for _, trait := range slices.Sorted(maps.Keys(all)) {
		if !maps.Equal(base[trait], next[trait]) {
			found = append(found, Difference{trait, base.Text(trait), next.Text(trait)})
		}
	}
	return found
}

// steady drops the traits that differ between any two hosts or runs, and so explain nothing.
func (t Traits) steady() Traits {
	for _, trait := range []string{hostName, coreClock, memoryClock} {
		delete(t, trait)
	}
	return t
}
