package mock

import (
	"strings"
	"testing"
)

// The faults that can be planted in [StressDriver].
const (
	// JumpedWait lets a kernel run before the event that its stream waits for.
	JumpedWait = "jumped-wait"
	// StaleArguments leaves an executable graph as it was after an update.
	StaleArguments = "stale-arguments"
	// DisabledNodeRuns ignores that a node is disabled.
	DisabledNodeRuns = "disabled-node-runs"
	// ShortCopy leaves out the last word of a copy within the device.
	ShortCopy = "short-copy"
	// EarlyCallback calls a host function at once, whatever is on its stream.
	EarlyCallback = "early-callback"
	// StaleFunction gives a module the code of the one that was just unloaded.
	StaleFunction = "stale-function"
	// KeptName fails a sync of the device if the last name that was looked up has changed.
	KeptName = "kept-name"
)

// StressLibrary builds a second stand-in for CUDA's driver. It has the CPU
// device's graphs and modules, so it runs stress programs. It lacks partitions.
func StressLibrary(t testing.TB) string {
	t.Helper()
	return build(t, "libmockstress.so", "test/mock/stress/*.c", "hip/cpu*.c", "hip/runtime.c")
}

// StressDriver returns the environment in which the cuda backend is [StressLibrary], with those faults.
func StressDriver(t testing.TB, faults ...string) []string {
	t.Helper()
	return []string{"GPUSPIN_CUDA_LIBRARY=" + StressLibrary(t), "MOCK_PLANTED=" + strings.Join(faults, ",")}
}
