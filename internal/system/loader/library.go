package loader

/*
#cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>
#include "library.h"
*/
import "C"

import (
	"errors"
	"unsafe"

	"github.com/gpuspin/gpuspin/internal/system/process"
)

// Library is a loaded shared library.
type Library struct {
	// Name is what it was asked for by, and Path the file that this led to.
	Name, Path string
	// Handle is dlopen's, for bind.h.
	Handle unsafe.Pointer
}

func (s Search) open(name string) (*Library, error) {
	flags := C.int(C.RTLD_NOW)
	if s.Lazy {
		flags = C.RTLD_LAZY
	}
	if s.Global {
		flags |= C.RTLD_GLOBAL
	}
	library, err := dlopen(name, flags)
	if err != nil {
		return nil, explain(name, err)
	}
	// The library's constructors, or the calls that Accept makes, may install handlers.
	defer process.RepairSignalHandlers()
	if s.Accept != nil {
		if err := s.Accept(library); err != nil {
			return nil, err
		}
	}
	return library, nil
}

// loaded returns the first of those libraries that the process already has, or nil.
func loaded(names []string) *Library {
	for _, name := range names {
		// To dlopen, an empty name means the program.
		if library, err := dlopen(name, C.RTLD_LAZY|C.RTLD_NOLOAD); err == nil && name != "" {
			return library
		}
	}
	return nil
}

// Resolves returns the file in which the library, or one that it depends on,
// defines the symbol, or "".
func (l *Library) Resolves(symbol string) string {
	name := C.CString(symbol)
	defer C.free(unsafe.Pointer(name))
	return C.GoString(C.gs_loader_file_of(l.Handle, name))
}

// dlopen fails with dlerror's own text.
func dlopen(name string, flags C.int) (*Library, error) {
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	var text [C.GS_LOADER_TEXT]C.char
	handle := C.gs_loader_open(cName, flags, &text[0])
	if handle == nil {
		return nil, errors.New(C.GoString(&text[0]))
	}
	return &Library{Name: name, Path: C.GoString(&text[0]), Handle: handle}, nil
}
