// Package origin describes the process and the device that made a run, in the
// same words for spans and for metrics.
package origin

import (
	"cmp"
	"context"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/results"
)

// Overrides are those of OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME. With
// an error, they are the entries that could be read.
func Overrides() ([]attribute.KeyValue, error) {
	environment, err := resource.New(context.Background(), resource.WithFromEnv())
	return environment.Attributes(), err
}

// Process describes one rank of a result. A value that is unknown is empty.
func Process(result *results.Result, host *results.Host, rank int) []attribute.KeyValue {
	attributes := []attribute.KeyValue{
		semconv.ServiceName("gpuspin"),
		semconv.ServiceVersion(result.Gpuspin),
		semconv.HostName(host.Name),
		semconv.HostArchKey.String(host.Arch),
		semconv.HostCPUModelName(text(host.CPUModel)),
		semconv.OSTypeLinux,
		semconv.OSVersion(host.Kernel),
		semconv.ProcessPID(host.PID),
		attribute.String("gpuspin.backend", text(result.Backend)),
		attribute.Int("gpuspin.rank", rank),
	}
	for key, value := range result.Labels {
		attributes = append(attributes, attribute.String("gpuspin.label."+key, value))
	}
	return attributes
}

// Identity tells a device from the others of its host.
func Identity(device *results.Device) []attribute.KeyValue {
	kind := semconv.HwTypeGpu
	if backend.Named(device.Backend).IsCPU() {
		kind = semconv.HwTypeCPU
	}
	identity := []attribute.KeyValue{
		kind,
		semconv.HwID(cmp.Or(text(device.PCIBusID), device.Backend+strconv.Itoa(device.Index))),
		semconv.HwName(device.Name),
		attribute.Int("gpuspin.device", device.Index),
	}
	if device.UUID != nil {
		identity = append(identity, attribute.String("gpuspin.uuid", *device.UUID))
	}
	return identity
}

// Device is a device's Identity with its make and its software.
func Device(device *results.Device) []attribute.KeyValue {
	return append(Identity(device),
		semconv.HwModel(device.Name),
		semconv.HwVendor(string(backend.Named(device.Backend).Vendor)),
		semconv.HwDriverVersion(text(device.DriverVersion)),
		attribute.String("gpuspin.architecture", device.Architecture),
		attribute.String("gpuspin.runtime_version", text(device.RuntimeVersion)),
	)
}

func text(p *string) string {
	if p == nil {
		return ""
	}
	return *p
}
