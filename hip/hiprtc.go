package hip

/*
#include "hiprtc.h"
*/
import "C"

import (
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/gpuspin/gpuspin/internal/system/backend"
)

var (
	//go:embed ledger.h
	ledgerSource string
	//go:embed kernel/kernels.hip
	kernelSource string
)

// compile builds the sources for a chip that is not built in. hiprtc crashes
// on a name that it does not know, so chip must be the device's own.
func (r *Runtime) compile(sources []string, chip string) ([]byte, error) {
	unsupported := func(why error) error {
		return fmt.Errorf("unsupported chip %s: it is not built in, and hiprtc cannot compile for it: %w: install a ROCm whose hiprtc knows it", chip, why)
	}
	major := r.version / 10_000_000
	library := r.library // Early 5.x has no library of its own for hiprtc.
	found, err := r.findCompanion(backend.Library{Files: []string{fmt.Sprintf("libhiprtc.so.%d", major)}, WithRuntime: true})
	if err == nil {
		library = found.Handle
	} else if major > 5 {
		return nil, unsupported(err)
	}
	source, option := C.CString(strings.Join(sources, "")), C.CString("--offload-arch="+chip)
	defer free(source)
	defer free(option)
	var (
		output *C.char
		size   C.size_t
	)
	status := C.gs_hiprtc_compile(library, source, option, &output, &size)
	defer free(output)
	switch status.code {
	case 0:
		return C.GoBytes(unsafe.Pointer(output), C.int(size)), nil
	case C.GS_HIPRTC_CRASHED:
		return nil, unsupported(errors.New("it crashed"))
	case C.GS_MISSING:
		return nil, unsupported(r.check(status))
	}
	return nil, unsupported(fmt.Errorf("%s gave error %d: %s", C.GoString(status.call), status.code, strings.TrimSpace(C.GoString(output))))
}
