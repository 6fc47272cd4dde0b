// Package backend is the table of backends. Code that depends on the vendor
// reads a column here, and never compares a backend's name.
package backend

import (
	"slices"
	"strconv"
	"strings"
)

// Vendor is the maker of a GPU.
type Vendor string

// The vendors. The CPU device has none.
const (
	AMD    Vendor = "AMD"
	NVIDIA Vendor = "NVIDIA"
)

// Backend is one way to run kernels. A column that does not apply is zero.
type Backend struct {
	// Name is the value of --backend, and of "backend" in a result.
	Name   string
	Vendor Vendor
	// API is the vendor's own name for its programming interface.
	API    string
	Driver Driver

	// Runtime runs kernels, Collectives runs collectives, Management reports
	// clocks and links, and Markers takes marks and ranges for a profiler.
	Runtime, Collectives, Management, Markers Library
	// Queues lies below the runtime, and lets a program write to the hardware's queues.
	Queues Library
	// FormatVersion turns the number that the runtime reports into text.
	FormatVersion func(int) string

	// StreamsAreThreads says that each stream costs a host thread.
	StreamsAreThreads bool
	// CopiesWithKernels says that the runtime does some copies with kernels of
	// its own, which a trace shows in place of the copies.
	CopiesWithKernels bool
	// StagesPageableCopies says that a trace may show a copy of pageable memory
	// as several pieces.
	StagesPageableCopies bool
	// PeerCopiesLookLocal says that some traces call a copy between two GPUs
	// "device to device".
	PeerCopiesLookLocal bool
	// CollectiveGraphsSince is the first major version of the runtime that
	// replays a graph of collectives correctly.
	CollectiveGraphsSince int
	// ReplaysMayOverlap says that launches of one executable graph on different
	// streams do not wait for each other.
	ReplaysMayOverlap bool
	// LinksInKFD says that the driver lists the links between GPUs in sysfs.
	LinksInKFD bool
	// GridThreadBits, unless it is 0, is the width of the count of threads in a launch.
	GridThreadBits int
	// PartitionUnit is the fewest multiprocessors in a partition, as the
	// runtime counts them. It is 0 where a device cannot be split.
	PartitionUnit int
}

// Driver is a vendor's kernel driver.
type Driver struct {
	Module string
	// Node is the device node that shows that the driver is loaded.
	Node string
	// Container holds the options that bring the driver's nodes into a container.
	Container string
	// Groups lists the groups that may open the nodes.
	Groups string
	// WSL tells a user how to reach the GPU under WSL2, which has no such driver.
	WSL string
}

// Library is a vendor's shared library.
type Library struct {
	Name string
	// Files lists the names that it goes by, best first.
	Files []string
	// Fallbacks are tried only when no place has one of Files.
	Fallbacks []string
	// WithRuntime says that it is taken from the runtime's installation, if that has it.
	WithRuntime bool
	// Variable is the environment variable that names the one file to load.
	Variable string
	// Cure tells a user how to get it.
	Cure string
}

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

// Of returns the row for a result's backend, which is nil if no runtime opened.
func Of(name *string) *Backend {
	if name == nil {
		return new(Backend)
	}
	return Named(*name)
}

// IsCPU is true for the CPU device alone. A backend that this release does not
// know is neither a GPU nor the CPU device.
func (b *Backend) IsCPU() bool { return b == CPU }

// ReplaysCollectives reports whether that version of the runtime, as
// FormatVersion gives it, replays a graph of collectives correctly.
func (b *Backend) ReplaysCollectives(version string) bool {
	text, _, _ := strings.Cut(version, ".")
	major, err := strconv.Atoi(text)
	return err != nil || major >= b.CollectiveGraphsSince
}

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
