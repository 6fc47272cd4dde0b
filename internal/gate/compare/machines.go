package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/results"
)

// The traits that make two machines incomparable.
const (
	backendName = "backend"
	gpuModel    = "GPU model"
	cpuModel    = "CPU model"
	cpuQuota    = "CPU quota"
)

// allowances pair those traits with the word that lets them differ.
var allowances = [][2]string{{backendName, "backend"}, {gpuModel, "gpu"}, {cpuModel, "cpu"}, {cpuQuota, "quota"}}

// traits holds the values that a side showed for each trait of its machines.
type traits map[string]map[string]bool

func (t traits) note(trait, value string) {
	if t[trait] == nil {
		t[trait] = map[string]bool{}
	}
	t[trait][value] = true
}

func noteKnown[T any](t traits, trait string, value *T) {
	if value != nil {
		t.note(trait, fmt.Sprint(*value))
	}
}

func (t traits) text(trait string) string {
	values := slices.Sorted(maps.Keys(t[trait]))
	const most = 6
	if len(values) > most {
		values = append(values[:most], fmt.Sprintf("and %d more", len(values)-most))
	}
	return cmp.Or(strings.Join(values, ", "), "none")
}

func (in Input) traits() traits {
	t := traits{}
	for _, file := range in.Files {
		noteKnown(t, backendName, file.Backend)
		t.note("gpuspin", file.Gpuspin)
		for i := range file.Runs {
			t.noteRun(&file.Runs[i])
		}
	}
	return t
}

func (t traits) noteHost(host *results.Host) {
	t.note(cpuModel, *cmp.Or(host.CPUModel, new("unknown")))
	if host.CPUQuota == nil {
		t.note(cpuQuota, "none")
	} else {
		t.note(cpuQuota, fmt.Sprint(*host.CPUQuota, " CPUs"))
	}
	t.note("host", host.Name)
	t.note("kernel", host.Kernel)
	t.note("CPUs", fmt.Sprint(host.CPUs))
	for _, entry := range host.Environment {
		name, value, _ := strings.Cut(entry, "=")
		t.note("$"+name, value)
	}
}

func (t traits) noteRun(run *results.Run) {
	t.noteHost(&run.Host)
	shares := (metric.Trial{run}).Devices()
	t.note("devices at work", fmt.Sprint(len(shares)))
	for _, share := range shares {
		device := share.Device
		if !backend.Named(device.Backend).IsCPU() {
			t.note(gpuModel, device.Name)
		}
		noteKnown(t, "driver", device.DriverVersion)
		noteKnown(t, "runtime", device.RuntimeVersion)
		noteKnown(t, "runtime library", device.Library)
		if device.PCIe != nil {
			noteKnown(t, "PCIe width", device.PCIe.Width)
		}
	}
	if run.Collective != nil {
		noteKnown(t, "collective library", run.Collective.Library)
	}
	if run.Conditions == nil {
		return
	}
	if ns := run.Conditions.CPUThrottledNs; ns != nil && *ns > 0 {
		t.note("throttling", "CPU quota")
	}
	// Before a run the device may still be at its idle clocks.
	for _, device := range run.Conditions.Devices {
		if clocks := device.After; clocks != nil {
			noteKnown(t, "core clock (MHz)", clocks.CoreMHz)
			noteKnown(t, "memory clock (MHz)", clocks.MemoryMHz)
			for _, reason := range clocks.Throttling {
				t.note("throttling", reason)
			}
		}
	}
}

func differences(base, next traits) []Difference {
	all := maps.Clone(base)
	maps.Copy(all, next)
	found := []Difference{}
	for _, trait := range slices.Sorted(maps.Keys(all)) {
		if !maps.Equal(base[trait], next[trait]) {
			found = append(found, Difference{trait, base.text(trait), next.text(trait)})
		}
	}
	return found
}

// refuseUnlike is an error if the results come from machines too unlike to
// compare, between the sides or within one.
func refuseUnlike(base, next traits, allowed []string) error {
	var found, words []string
	for _, allowance := range allowances {
		trait, word := allowance[0], allowance[1]
		values := map[string]bool{}
		maps.Copy(values, base[trait])
		maps.Copy(values, next[trait])
		if len(values) > 1 && !slices.Contains(allowed, word) && !slices.Contains(allowed, "all") {
			found = append(found, fmt.Sprintf("the %s is %s in BASE and %s in NEW", trait, base.text(trait), next.text(trait)))
			words = append(words, word)
		}
	}
	if found == nil {
		return nil
	}
	return exit.Usage.Errorf("the results come from unlike machines: %s. Run both sides on one machine, or pass --allow-different=%s",
		strings.Join(found, "; "), strings.Join(words, ","))
}
