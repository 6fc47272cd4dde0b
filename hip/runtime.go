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

	"github.com/gpuspin/gpuspin/internal/system/loader"
	"github.com/gpuspin/gpuspin/internal/system/process"
)

// Runtime is a loaded backend. It lasts as long as the process, since the
// vendors' libraries cannot be unloaded safely.
type Runtime struct {
	row     *backendRow
	table   *C.gs_runtime
	library unsafe.Pointer
	version int
	devices []*Device
}

// runtimes loads each backend once.
var runtimes = func() map[Backend]func() (*Runtime, error) {
	once := map[Backend]func() (*Runtime, error){}
	for _, row := range backendRows {
		once[Backend(row.Name)] = sync.OnceValues(func() (*Runtime, error) { return load(row) })
	}
	return once
}()

// Open loads a backend, which then has at least one device. The error says
// what is missing and how to cure it. Every call gives the first one's answer.
func Open(backend Backend) (*Runtime, error) {
	open, ok := runtimes[backend]
	if !ok {
		return nil, fmt.Errorf("unknown backend %q", backend)
	}
	return open()
}

func load(row *backendRow) (*Runtime, error) {
	r := &Runtime{row: row, table: allocate[C.gs_runtime](1)}
	if err := r.fillTable(); err != nil {
		return nil, err
	}
	var version, count C.int
	status := C.gs_runtime_start(r.table, &version, &count)
	// A profiler loads with the runtime, and may install signal handlers.
	process.RepairSignalHandlers()
	if status.code != 0 || count == 0 {
		return nil, r.diagnose(r.check(status), status.code == 0 || status.code == C.GS_NO_DEVICE || status.code == C.GS_INVALID_DEVICE)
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

func (r *Runtime) fillTable() error {
	library := new(loader.Library)
	if len(r.row.Runtime.Files) > 0 {
		found, err := r.findRuntime()
		if err != nil {
			return err
		}
		library = found
	}
	r.library = library.Handle
	if missing := r.row.fill(r.table, r.library); missing != nil {
		return fmt.Errorf("%s lacks the symbol %s: it is too old or not a %s runtime; name another in %s",
			library.Name, C.GoString(missing), r.row.Name, r.row.Runtime.Variable)
	}
	return nil
}

// Backend returns the backend that was opened.
func (r *Runtime) Backend() Backend { return Backend(r.row.Name) }

// Devices returns the visible devices, by ordinal.
func (r *Runtime) Devices() []*Device { return r.devices }

// Library returns the path of the vendor's library, or "" for the CPU device.
func (r *Runtime) Library() string {
	if r.library == nil {
		return ""
	}
	return C.GoString(C.gs_library_path(r.table))
}

// Version returns HIP's version or the driver's CUDA version, or "" for the
// CPU device.
func (r *Runtime) Version() string { return r.row.FormatVersion(r.version) }

// check turns a failure into an error with the call and the vendor's name for it.
func (r *Runtime) check(status C.gs_status) error {
	if status.code == 0 {
		return nil
	}
	call := C.GoString(status.call)
	if status.code == C.GS_MISSING {
		return fmt.Errorf("%s is missing from this %s runtime: upgrade it", call, r.row.Name)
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
