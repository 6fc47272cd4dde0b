package process

// #include "process.h"
import "C"

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gpuspin/gpuspin/internal/cli/exit"
	"github.com/gpuspin/gpuspin/internal/system/cgroup"
)

// catchCrashes keeps a crash from passing for bad input. Go ends with status 2
// when it cannot get a thread or memory, and on a crash in C, unless it is told
// to abort. GOTRACEBACK keeps Go's own ways, such as a core dump.
func catchCrashes(name string) {
	if os.Getenv("GOTRACEBACK") != "" {
		return
	}
	message := name + ": crashed, as told above: if threads or memory ran out, raise the limit, or ask for less\n"
	C.gs_process_catch_aborts(C.CString(message), C.int(exit.Runtime))
	debug.SetTraceback("crash")
}

// applyMemoryLimit has Go collect sooner near a limit. It would otherwise let
// the heap grow to twice what is in use, whatever the process may have.
func applyMemoryLimit() {
	// The floor keeps a crowded cgroup from making the collector run without rest.
	const least = 256 << 20
	var data unix.Rlimit
	if os.Getenv("GOMEMLIMIT") != "" || unix.Getrlimit(unix.RLIMIT_DATA, &data) != nil {
		return
	}
	limit := data.Cur
	if available := cgroup.AvailableBytes(); available != nil {
		limit = min(limit, *available)
	}
	if limit < math.MaxInt64 {
		// The rest is for stacks and C.
		debug.SetMemoryLimit(max(int64(limit)/8*5, least))
	}
}

var threads = struct {
	sync.Mutex
	// fit is known to fit. A few are taken on trust, since a profiler would list the trial's.
	fit int
}{fit: 8}

// CheckThreads reports whether the process can start n more threads, and those
// that Go adds to them. Go itself would crash at the first that fails. It tries,
// since the limit may be the user's, the cgroup's or that of the address space.
func CheckThreads(n int) error {
	threads.Lock()
	defer threads.Unlock()
	if n <= threads.fit {
		return nil
	}
	need := n + min(runtime.GOMAXPROCS(0), 16) + 4
	if started := int(C.gs_process_try_threads(C.int(need))); started < need {
		return fmt.Errorf("this takes %d more threads, and the process can start only %d: "+
			"ask for fewer, or raise `ulimit -u`, `ulimit -v` or the container's limit on processes", need, started)
	}
	threads.fit = n
	return nil
}
