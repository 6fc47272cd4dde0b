// Package backend is the table of backends. Code that depends on the vendor
// reads a column here, and never compares a backend's name.
package backend

import "slices"

// Vendor is the maker of a GPU.
type Vendor string

// The vendors. The CPU device has none.
const (
	AMD    Vendor = "AMD"
	NVIDIA Vendor = "NVIDIA"
)

// Backend is one way to run kernels.
type Backend struct {
	// Name is the value of --backend, and of "backend" in a result.
	Name   string
	Vendor Vendor
	// API is the vendor's own name for its programming interface.
	API string
}

// The rows.
var (
	HIP  = &Backend{Name: "hip", Vendor: AMD, API: "HIP"}
	CUDA = &Backend{Name: "cuda", Vendor: NVIDIA, API: "CUDA"}
	CPU  = &Backend{Name: "cpu"}
)

// All lists the backends in the order that users see them.
var All = []*Backend{HIP, CUDA, CPU}

// The choices that stand for whichever backend the machine has. Only Auto falls
// back to the CPU device.
const (
	Auto   = "auto"
	AnyGPU = "gpu"
)

// Named returns a row. A name that this release does not know, as in a later
// release's result, gets a row with no vendor and no features.
func Named(name string) *Backend {
	if i := slices.IndexFunc(All, func(b *Backend) bool { return b.Name == name }); i >= 0 {
		return All[i]
	}
	return &Backend{Name: name}
}

// IsGPU is false for the CPU device.
func (b *Backend) IsGPU() bool { return b.Vendor != "" }

// GPUs lists the backends that run on a GPU.
func GPUs() []*Backend {
	return slices.DeleteFunc(slices.Clone(All), func(b *Backend) bool { return !b.IsGPU() })
}

// Choices lists the values of --backend.
func Choices() []string {
	choices := []string{Auto, AnyGPU}
	for _, b := range All {
		choices = append(choices, b.Name)
	}
	return choices
}
