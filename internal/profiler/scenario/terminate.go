package scenario

import (
	"os"
	"sync"
	"syscall"
	"time"
)

// TerminateInMidRun wraps a workload's progress callback, so that this process gets
// SIGTERM shortly after its timed region begins. Only the process itself knows
// that moment, and it may be in a container or on another host.
func TerminateInMidRun(progress func(done float64)) func(done float64) {
	const delay = 100 * time.Millisecond
	schedule := sync.OnceFunc(func() {
		time.AfterFunc(delay, func() { _ = syscall.Kill(os.Getpid(), syscall.SIGTERM) }) // A process may always signal itself.
	})
	return func(done float64) {
		if done > 0 {
			schedule()
		}
		if progress != nil {
			progress(done)
		}
	}
}
