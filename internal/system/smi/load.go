package smi

/*
#cgo CFLAGS: -Wall -Wextra -Wno-unused-parameter
#cgo LDFLAGS: -ldl
#include <stdlib.h>
#include "load.h"
*/
import "C"

import (
	"cmp"
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// openFirst loads the first of the names that it can. The error is the first name's.
func openFirst(names []string) (handle unsafe.Pointer, path string, err error) {
	for _, name := range names {
		var text [unix.PathMax]C.char
		cName := C.CString(name)
		handle = C.gs_smi_open(cName, &text[0], unix.PathMax)
		C.free(unsafe.Pointer(cName))
		if handle != nil {
			return handle, goText(text[:]), nil
		}
		err = cmp.Or(err, errors.New(goText(text[:])))
	}
	return nil, "", err
}

// goText does not trust a library to have ended its string.
func goText(text []C.char) string {
	return unix.ByteSliceToString(unsafe.Slice((*byte)(unsafe.Pointer(&text[0])), len(text)))
}
