// Package nccl loads NCCL or RCCL at run time. It works on plain addresses and
// stream handles, and on the device that the calling thread is bound to.
package nccl

/*
#cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
#cgo LDFLAGS: -ldl
#include <stdlib.h>
#include "shim.h"
*/
import "C"

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"github.com/gpuspin/gpuspin/internal/system/process"
)

// libraryVariable names the one library to load.
const libraryVariable = "GPUSPIN_NCCL_LIBRARY"

// Version codes. A minor version had one digit up to 2.8, and has two since.
const (
	firstWithSend   = 2703
	firstWithGraphs = 20900
)

// Library is a loaded NCCL or RCCL.
type Library struct {
	name    string
	version int
	c       *C.gs_nccl
}

// Load opens RCCL for the hip backend and NCCL for cuda. runtime is the path of
// the GPU runtime in use, since RCCL must come from the same release.
func Load(backend, runtime string) (*Library, error) {
	defer process.RepairSignalHandlers()
	name, file := "NCCL", "libnccl.so.2"
	if backend == "hip" {
		name, file = "RCCL", "librccl.so.1"
	}
	var reason string
	for _, path := range candidates(file, runtime) {
		var text [C.GS_NCCL_TEXT]C.char
		var version C.int
		cPath := C.CString(path)
		loaded := C.gs_nccl_load(cPath, &version, &text[0])
		C.free(unsafe.Pointer(cPath))
		library := &Library{name, int(version), loaded}
		switch {
		case version > 0 && version < firstWithSend:
			return nil, fmt.Errorf("%s is %s, and collectives need 2.7.3 or later: upgrade it, or name a newer one in %s", path, library, libraryVariable)
		case version == 0:
			return nil, fmt.Errorf("%s gives no version, and collectives need %s 2.7.3 or later", path, name)
		case loaded != nil:
			return library, nil
		}
		reason = cmp.Or(reason, C.GoString(&text[0]))
	}
	return nil, fmt.Errorf("cannot load %s: %s; install 2.7.3 or later, and put it on LD_LIBRARY_PATH or name it in %s", name, reason, libraryVariable)
}

func candidates(file, runtime string) []string {
	if path := os.Getenv(libraryVariable); path != "" {
		return []string{path}
	}
	existing := func(paths ...string) (found []string) {
		for _, path := range paths {
			if _, err := os.Stat(path); err == nil && filepath.IsAbs(path) {
				found = append(found, path)
			}
		}
		return found
	}
	var paths []string
	if strings.Contains(file, "rccl") {
		paths = existing(filepath.Join(filepath.Dir(runtime), file))
	}
	return append(append(paths, file), existing(loadedByParent(file), "/usr/local/cuda/lib64/"+file, "/opt/rocm/lib/"+file)...)
}

// loadedByParent finds the copy that came with PyTorch, which is on no search
// path and which torchrun has loaded.
func loadedByParent(file string) string {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", os.Getppid()))
	stem, _, _ := strings.Cut(file, ".so")
	for line := range strings.Lines(string(maps)) {
		if start := strings.IndexByte(line, '/'); start >= 0 && strings.HasPrefix(filepath.Base(line), stem+".so") {
			return strings.TrimSpace(line[start:])
		}
	}
	return ""
}

// String is such as "NCCL 2.28.9".
func (l *Library) String() string {
	major := 10000
	if l.version < major {
		major = 1000
	}
	return fmt.Sprintf("%s %d.%d.%d", l.name, l.version/major, l.version%major/100, l.version%100)
}

// Captures reports whether the library's calls can be captured in a graph.
func (l *Library) Captures() bool { return l.version >= firstWithGraphs }

// InProgress names the call that has yet to return, other than Health's, or is "".
func InProgress() string { return C.GoString(C.gs_nccl_in_progress()) }

func (l *Library) check(status C.gs_nccl_status) error {
	if status.code == 0 {
		return nil
	}
	return l.explain(status)
}

func (l *Library) explain(status C.gs_nccl_status) error {
	var text [C.GS_NCCL_TEXT]C.char
	C.gs_nccl_explain(l.c, status.code, &text[0])
	return fmt.Errorf("%s: %s", C.GoString(status.call), strings.Join(strings.Fields(C.GoString(&text[0])), " "))
}
