package hip

// #include "marker.h"
import "C"

import (
	"os"
	"sync"
	"unsafe"

	"github.com/gpuspin/gpuspin/internal/system/loader"
)

var markerTools sync.Mutex

// findMarkerTools takes a preloaded roctx first, since that is how rocprofv3 listens.
func (r *Runtime) findMarkerTools() {
	markerTools.Lock()
	defer markerTools.Unlock()
	C.gs_markers_use_nvtx(nvtxTool())
	if C.gs_markers_use_roctx(nil) || len(r.row.Markers.Files) == 0 {
		return
	}
	if library, err := r.findCompanion(r.row.Markers); err == nil {
		C.gs_markers_use_roctx(library.Handle)
	}
}

// nvtxTool opens the profiler that asks for NVTX's calls, or returns nil.
func nvtxTool() unsafe.Pointer {
	tool, err := loader.Search{Path: os.Getenv("NVTX_INJECTION64_PATH"), Lazy: true}.Open()
	if err != nil {
		return nil
	}
	return tool.Handle
}

// Mark emits an instant marker on the calling thread, to roctx and NVTX tools.
// Tools are found by [Open].
func Mark(text string) {
	cText := C.CString(text)
	defer free(cText)
	C.gs_mark(cText)
}

// StartRange opens a start/stop range, and returns the function that ends it.
func StartRange(text string) (stop func()) {
	cText := C.CString(text)
	defer free(cText)
	id := C.gs_range_start(cText)
	return func() { C.gs_range_stop(id) }
}
