package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gpuspin/gpuspin/internal/cli/quantity"
	"github.com/gpuspin/gpuspin/internal/gate/metric"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/results"
)

// machineFacts describe where and when a result was made.
func machineFacts(result *results.Result, points []metric.Point) []fact {
	host := &result.Host
	cpus := quantity.Plural(host.CPUs, "CPU") + " allowed"
	if host.CPUQuota != nil {
		cpus += fmt.Sprintf(", quota %g", *host.CPUQuota)
	}
	facts := append(deviceFacts(result.Devices),
		fact{"CPU", quantity.OrUnknown(host.CPUModel) + ", " + cpus},
		fact{"host", fmt.Sprintf("%s, %s, kernel %s", host.Name, host.Arch, host.Kernel)})
	facts = append(facts, clockFacts(points)...)
	if job := result.Job; job != nil {
		text := quantity.Plural(job.Size, "rank") + " under " + job.Launcher
		if job.MPI != nil {
			text += ", with " + *job.MPI
		}
		facts = append(facts, fact{"job", text})
	}
	if len(host.Environment) > 0 {
		facts = append(facts, fact{"environment", strings.Join(host.Environment, " ")})
	}
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(result.Labels)) {
		labels = append(labels, key+"="+result.Labels[key])
	}
	if labels != nil {
		facts = append(facts, fact{"labels", strings.Join(labels, " ")})
	}
	var kernels []string
	for run := range runsOf(points) {
		if run.Kernel != nil {
			kernels = append(kernels, *run.Kernel)
		}
	}
	if kernels != nil {
		facts = append(facts, fact{"launches", strings.Join(capped(unique(kernels)), ", ")})
	}
	if result.Peak != nil {
		facts = append(facts, fact{"peak", "the best of " + quantity.Plural(result.Peak.Tried, "setting") + " tried: " + result.Peak.Command})
	}
	if result.Trace != nil {
		facts = append(facts, fact{"trace", result.Trace.ID})
	}
	made := strings.TrimSpace("gpuspin " + result.Gpuspin + " " + result.Command)
	if result.StartUnixNs > 0 {
		made += ", " + time.Unix(0, result.StartUnixNs).UTC().Format("2006-01-02 15:04:05 UTC")
	}
	return append(facts, fact{"made by", made})
}

func deviceFacts(devices []results.Device) []fact {
	var facts []fact
	for i := range devices[:min(len(devices), 4*mostRows)] {
		d := &devices[i]
		parts := []string{d.Name}
		known := func(prefix string, value *string) {
			if value != nil && *value != "" {
				parts = append(parts, prefix+*value)
			}
		}
		if !backend.Named(d.Backend).IsCPU() {
			parts = append(parts, d.Architecture, quantity.Plural(d.Multiprocessors, "multiprocessor"), fmt.Sprintf("%.0f GiB", float64(d.MemoryBytes)/(1<<30)))
		}
		known("", d.PCIBusID)
		if link := d.PCIe; link != nil && link.Generation != nil && link.Width != nil {
			parts = append(parts, fmt.Sprintf("PCIe %d x%d", *link.Generation, *link.Width))
		}
		if len(d.Links) > 0 {
			parts = append(parts, quantity.Plural(len(d.Links), d.Links[0].Kind+" link"))
		}
		known("driver ", d.DriverVersion)
		known("runtime ", d.RuntimeVersion)
		facts = append(facts, fact{fmt.Sprintf("%s:%d", d.Backend, d.Index), strings.Join(parts, ", ")})
	}
	return facts
}

// clockFacts give the range of the clocks just after the runs.
func clockFacts(points []metric.Point) []fact {
	var core, memory []float64
	for run := range runsOf(points) {
		if run.Conditions == nil {
			continue
		}
		for _, device := range run.Conditions.Devices {
			if c := device.After; c != nil && c.CoreMHz != nil && c.MemoryMHz != nil {
				core, memory = append(core, float64(*c.CoreMHz)), append(memory, float64(*c.MemoryMHz))
			}
		}
	}
	if core == nil {
		return nil
	}
	span := func(values []float64) string {
		if spread := metric.SpreadOf(values); spread.Min < spread.Max {
			return fmt.Sprintf("%g to %g MHz", spread.Min, spread.Max)
		}
		return fmt.Sprintf("%g MHz", values[0])
	}
	return []fact{{"clocks", "core " + span(core) + ", memory " + span(memory)}}
}
