package hip

/*
#cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
#cgo LDFLAGS: -ldl -lpthread
#include <stdlib.h>
#include "runtime.h"
*/
import "C"

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/gpuspin/gpuspin/internal/system/process"
)

// Backend names a way to run kernels.
type Backend string

// The backends.
const (
	HIP  Backend = "hip"
	CUDA Backend = "cuda"
	CPU  Backend = "cpu"
)

// Runtime is a loaded backend. It lasts as long as the process, since the
// vendors' libraries cannot be unloaded safely.
type Runtime struct {
	backend Backend
	table   *C.gs_runtime
	library unsafe.Pointer
	version int
	devices []*Device
}

var runtimes = map[Backend]func() (*Runtime, error){
	HIP:  sync.OnceValues(func() (*Runtime, error) { return load(HIP) }),
	CUDA: sync.OnceValues(func() (*Runtime, error) { return load(CUDA) }),
	CPU:  sync.OnceValues(func() (*Runtime, error) { return load(CPU) }),
}

// Open loads a backend, which then has at least one device. The error says
// what is missing and how to cure it. Every call gives the first one's answer.
func Open(backend Backend) (*Runtime, error) {
	open, ok := runtimes[backend]
	if !ok {
		return nil, fmt.Errorf("unknown backend %q", backend)
	}
	return open()
}

func load(backend Backend) (*Runtime, error) {
	r := &Runtime{backend: backend, table: allocate[C.gs_runtime](1)}
	if err := r.fillTable(); err != nil {
		return nil, err
	}
	var version, count C.int
	status := C.gs_runtime_start(r.table, &version, &count)
	// A profiler loads with the runtime, and may install signal handlers.
	process.RepairSignalHandlers()
	if status.code != 0 || count == 0 {
		return nil, diagnose(backend, r.check(status), status.code == 0 || status.code == C.GS_NO_DEVICE || status.code == C.GS_INVALID_DEVICE)
	}
	r.version = int(version)
	for ordinal := range int(count) {
		device, err := r.describe(ordinal)
		if err != nil {
			return nil, err
		}
		r.devices = append(r.devices, device)
	}
	r.findMarkerTools()
	return r, nil
}

func (r *Runtime) fillTable() (err error) {
	if r.backend == CPU {
		C.gs_cpu_load(r.table)
		return nil
	}
	var name string
	if r.library, name, err = findRuntime(r.backend); err != nil {
		return err
	}
	var missing *C.char
	if r.backend == HIP {
		missing = C.gs_hip_load(r.table, r.library)
	} else {
		missing = C.gs_cuda_load(r.table, r.library)
	}
	if missing != nil {
		return missingSymbol(r.backend, name, C.GoString(missing))
	}
	return nil
}

// Backend returns the backend that was opened.
func (r *Runtime) Backend() Backend { return r.backend }

// Devices returns the visible devices, by ordinal.
func (r *Runtime) Devices() []*Device { return r.devices }

// Library returns the path of the vendor's library, or "" for the CPU device.
func (r *Runtime) Library() string {
	if r.backend == CPU {
		return ""
	}
	return C.GoString(C.gs_library_path(r.table))
}

// Version returns HIP's version or the driver's CUDA version, or "" for the
// CPU device.
func (r *Runtime) Version() string {
	switch r.backend {
	case HIP:
		return fmt.Sprintf("%d.%d.%d", r.version/10_000_000, r.version/100_000%100, r.version%100_000)
	case CUDA:
		return fmt.Sprintf("%d.%d", r.version/1000, r.version%1000/10)
	}
	return ""
}

// check turns a failure into an error with the call and the vendor's name for it.
func (r *Runtime) check(status C.gs_status) error {
	if status.code == 0 {
		return nil
	}
	call := C.GoString(status.call)
	if status.code == C.GS_MISSING {
		return fmt.Errorf("%s is missing from this %s runtime: upgrade it", call, r.backend)
	}
	name := C.GoString(C.gs_error_name(r.table, status.code))
	if name == "" {
		name = "error"
	}
	return fmt.Errorf("%s: %s (%d)", call, name, status.code)
}

// Now reads the monotonic clock that all host times in this package are on.
func Now() int64 { return int64(C.gs_now()) }

// allocate returns n zeroed values in C memory, or nil, aligned to a cache line
// and with every page touched.
func allocate[T any](n int) *T {
	const line = 64
	var zero T
	memory := (*T)(C.aligned_alloc(line, C.size_t(n*int(unsafe.Sizeof(zero))/line+1)*line))
	if memory != nil {
		clear(unsafe.Slice((*byte)(unsafe.Pointer(memory)), n*int(unsafe.Sizeof(zero))))
	}
	return memory
}

func free[T any](memory *T) { C.free(unsafe.Pointer(memory)) }
