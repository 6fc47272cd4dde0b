package process

import (
	"os"
	"runtime/debug"
)

// ForgetPeakMemory lowers this process's peak to what it holds now. It comes before
// starting a child whose peak is measured, since Linux starts that at the parent's.
func ForgetPeakMemory() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // Without it, a small peak reads too high.
}
