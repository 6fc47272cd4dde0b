package tracing

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/gpuspin/gpuspin/internal/telemetry/origin"
	"github.com/gpuspin/gpuspin/internal/telemetry/otlp"
	"github.com/gpuspin/gpuspin/results"
)

// resources hands out one resource for each device of each process. They
// describe the machine that made the run, which need not be the one exporting.
type resources struct {
	result *results.Result
	// overrides come from OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME.
	overrides []attribute.KeyValue
	known     map[resourceKey]*otlp.Resource
}

type resourceKey struct {
	host              string
	pid, rank, device int
}

const noDevice = -1

func newResources(result *results.Result, options Options) *resources {
	overrides, err := origin.Overrides()
	if err != nil {
		options.notice("OTEL_RESOURCE_ATTRIBUTES has entries that are not name=value, and they are left out")
	}
	return &resources{result: result, overrides: overrides, known: map[resourceKey]*otlp.Resource{}}
}

// of returns the resource of a process, and of one of its devices unless that is nil.
func (r *resources) of(host *results.Host, rank int, device *results.Device) *otlp.Resource {
	if host.Name == "" && host.PID == 0 {
		host = &r.result.Host
	}
	key := resourceKey{host.Name, host.PID, rank, noDevice}
	if device != nil {
		key.device = device.Index
	}
	if r.known[key] == nil {
		r.known[key] = r.describe(host, rank, device)
	}
	return r.known[key]
}

// shared returns the most specific resource that is true of all the runs.
func (r *resources) shared(runs []*runNode) *otlp.Resource {
	if len(runs) == 0 {
		return r.of(&r.result.Host, deref(r.result.Job).Rank, soleDevice(r.result.Devices))
	}
	first := runs[0]
	common := first.workers[0].resource
	for _, run := range runs {
		if run.Rank != first.Rank {
			return r.of(&r.result.Host, deref(r.result.Job).Rank, nil)
		}
		if slices.ContainsFunc(run.workers, func(l *workerNode) bool { return l.resource != common }) {
			common = r.of(&first.Host, first.Rank, nil)
		}
	}
	return common
}

func (r *resources) describe(host *results.Host, rank int, device *results.Device) *otlp.Resource {
	attributes := origin.Process(r.result, host, rank)
	if device != nil {
		attributes = append(attributes, origin.Device(device)...)
	}
	// A set keeps the last value of each key.
	set := attribute.NewSet(append(attributes, r.overrides...)...)
	described := &otlp.Resource{SchemaURL: semconv.SchemaURL, Scope: "github.com/gpuspin/gpuspin/tracing", ScopeVersion: otlp.Text(r.result.Gpuspin)}
	for _, pair := range set.ToSlice() {
		key := otlp.Text(string(pair.Key))
		if pair.Value.Type() == attribute.INT64 {
			described.Attributes = append(described.Attributes, otlp.Int(key, pair.Value.AsInt64()))
		} else if text := pair.Value.AsString(); text != "" {
			described.Attributes = append(described.Attributes, otlp.String(key, text))
		}
	}
	return described
}

func deviceOf(run *results.Run, index int) *results.Device {
	if i := slices.IndexFunc(run.Devices, func(d results.Device) bool { return d.Index == index }); i >= 0 {
		return &run.Devices[i]
	}
	return nil
}

func soleDevice(devices []results.Device) *results.Device {
	if len(devices) != 1 {
		return nil
	}
	return &devices[0]
}
