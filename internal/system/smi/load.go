package smi

/*
#cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
#cgo LDFLAGS: -ldl
*/
import "C"

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/internal/system/loader"
)

// A binding is how one backend's management library is found and started.
type binding struct {
	folders func() (before, after []string)
	start   func(*loader.Library) (library, error)
}

var bindings = map[*backend.Backend]binding{
	backend.CUDA: {folders: func() (before, after []string) { return nil, nil }, start: startNVML},
	backend.HIP:  {folders: loader.ROCm, start: startAMDSMI},
}

// libraries loads each backend's library once.
var libraries = func() map[*backend.Backend]func() (library, error) {
	once := map[*backend.Backend]func() (library, error){}
	for row, b := range bindings {
		once[row] = sync.OnceValues(func() (library, error) {
			// The symbols stay private, because AMD SMI shares names with the ROCm SMI that RCCL loads.
			search := loader.For(row.Management, row.Runtime.Files...)
			search.Before, search.After = b.folders()
			return open(row, search)
		})
	}
	return once
}()

func open(row *backend.Backend, search loader.Search) (library, error) {
	found, err := search.Open()
	if errors.Is(err, loader.ErrAbsent) {
		err = fmt.Errorf("%w: %s", err, row.Management.Cure)
	}
	if err != nil {
		return library{}, err
	}
	return bindings[row].start(found)
}

func load(backendName string) (library, error) {
	if once, ok := libraries[backend.Named(backendName)]; ok {
		return once()
	}
	return library{}, fmt.Errorf("the %s backend has no management library", backendName)
}

// goText does not trust a library to have ended its string.
func goText(text []C.char) string {
	return unix.ByteSliceToString(unsafe.Slice((*byte)(unsafe.Pointer(&text[0])), len(text)))
}
