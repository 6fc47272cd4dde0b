// Package kernel names what a profiler sees of gpuspin: its kernels and markers.
package kernel

// The texts of the markers. ROCm's own tests look for these words.
const (
	// Mark comes before each launch.
	Mark = "iteration"
	// Range encloses a worker's whole loop.
	Range = "run"
)
