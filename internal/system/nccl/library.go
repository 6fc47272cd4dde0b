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
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/internal/system/loader"
)

// Version codes. A minor version had one digit up to 2.8, and has two since.
const (
	firstWithSend   = 2703
	firstWithGraphs = 20900
)

const (
	systemError     = 2 // ncclSystemError
	scratchVariable = "HSA_NO_SCRATCH_RECLAIM"
)

// Library is a loaded NCCL or RCCL.
type Library struct {
	name    string
	version int
	c       *C.gs_nccl
}

// Load opens RCCL for the hip backend and NCCL for cuda. runtime is the path of
// the GPU runtime in use, since RCCL must come from the same release.
func Load(backendName, runtime string) (*Library, error) {
	wanted := backend.Named(backendName).Collectives
	search := loader.For(wanted, runtime)
	for _, file := range wanted.Files {
		search.After = append(search.After, loadedByParent(file))
	}
	search.After = append(search.After, "/usr/local/cuda/lib64", "/opt/rocm/lib")
	// rocprofv3 finds the libraries that it traces in the global scope.
	search.Global, search.Lazy = true, true

	library := &Library{name: wanted.Name, c: C.gs_nccl_new()}
	search.Accept = library.bind
	found, err := search.Open()
	switch {
	case errors.Is(err, loader.ErrAbsent):
		return nil, fmt.Errorf("cannot load %s: %w; %s", wanted.Name, err, wanted.Cure)
	case err != nil:
		return nil, fmt.Errorf("cannot load %s: %w; mend that, or name another in %s", wanted.Name, err, wanted.Variable)
	case library.version == 0:
		return nil, fmt.Errorf("%s gives no version, and collectives need %s 2.7.3 or later", found.Name, wanted.Name)
	case library.version < firstWithSend:
		return nil, fmt.Errorf("%s is %s, and collectives need 2.7.3 or later: upgrade it, or name a newer one in %s", found.Name, library, wanted.Variable)
	}
	// A second runtime would know none of the first one's streams and buffers.
	if linked := found.Resolves("hipInit"); linked != "" && linked != runtime && strings.HasPrefix(filepath.Base(runtime), "libamdhip64.") {
		return nil, fmt.Errorf("%s is built for %s, and the runtime in use is %s: install that ROCm's %s, or name it in %s",
			found.Path, linked, runtime, wanted.Name, wanted.Variable)
	}
	return library, nil
}

// bind accepts a library that is too old, since its version explains more than
// the symbol that it lacks.
func (l *Library) bind(found *loader.Library) error {
	if l.c == nil {
		return errors.New("out of memory")
	}
	var version C.int
	missing := C.gs_nccl_bind(l.c, found.Handle, &version)
	l.version = int(version)
	if missing != nil && l.version >= firstWithSend {
		return fmt.Errorf("%s has no %s", found.Name, C.GoString(missing))
	}
	return nil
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
	call, why := C.GoString(status.call), strings.Join(strings.Fields(C.GoString(&text[0])), " ")
	// The library's last error is really its last warning, and RCCL gives this one at every start.
	why, _, _ = strings.Cut(why, `: Missing "iommu=pt"`)
	starting := call == "ncclGetUniqueId" || call == "ncclCommInitRank"
	if l.name == backend.HIP.Collectives.Name && starting && status.code == systemError && os.Getenv(scratchVariable) != "1" {
		why += ": if RCCL's output asks for " + scratchVariable + "=1, set it: gfx942 and gfx950 need it with an older runtime or firmware"
	}
	return fmt.Errorf("%s: %s", call, why)
}
