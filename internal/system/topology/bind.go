package topology

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

const mpolBind = 2

// BindCPUs confines the calling thread to cpus, and with it the threads and
// programs that it starts. The goroutine must be locked to its thread.
func BindCPUs(cpus List) error {
	// unix.CPUSet ends at CPU 1,023.
	mask := cpus.mask()
	_, _, errno := unix.RawSyscall(unix.SYS_SCHED_SETAFFINITY, 0, uintptr(len(mask)*8), uintptr(unsafe.Pointer(&mask[0])))
	if errno == unix.EINVAL {
		return fmt.Errorf("cannot bind to CPUs %s: none of them is online and in this process's cpuset", cpus)
	} else if errno != 0 {
		return fmt.Errorf("cannot bind to CPUs %s: sched_setaffinity: %w", cpus, errno)
	}
	return nil
}

// BindMemory is BindCPUs for the NUMA nodes that new pages come from.
func BindMemory(nodes List) error {
	// The kernel reads one bit fewer than it is told to.
	mask := nodes.mask()
	_, _, errno := unix.RawSyscall(unix.SYS_SET_MEMPOLICY, mpolBind, uintptr(unsafe.Pointer(&mask[0])), uintptr(len(mask)*64+1))
	if errno == unix.EPERM {
		return fmt.Errorf("cannot bind memory to node %s: set_mempolicy: %w (a container needs CAP_SYS_NICE)", nodes, errno)
	} else if errno != 0 {
		return fmt.Errorf("cannot bind memory to node %s: set_mempolicy: %w", nodes, errno)
	}
	return nil
}
