package hip

// #include "runtime.h"
import "C"

import (
	"errors"
	"fmt"

	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/internal/system/loader"
)

// dlopenCall is what a probe shows while a library loads.
var dlopenCall = C.CString("dlopen")

// openLibrary loads into the global scope, so that a preloaded wrapper can find
// the function that it wraps. It is strict, since going on to another copy
// would measure one that the user did not mean.
func openLibrary(search loader.Search) (*loader.Library, error) {
	C.gs_enter(dlopenCall)
	defer C.gs_leave(dlopenCall, 0)
	search.Global, search.Strict = true, true
	return search.Open()
}

// findRuntime opens the backend's library.
func (r *Runtime) findRuntime() (*loader.Library, error) {
	wanted := r.row.Runtime
	search := loader.For(wanted)
	if r.row.folders != nil {
		search.Before, search.After = r.row.folders()
	}
	library, err := openLibrary(search)
	switch {
	case err == nil:
		return library, nil
	case search.Path != "":
		return nil, fmt.Errorf("%s: %w: name another library, or unset it", wanted.Variable, err)
	case !errors.Is(err, loader.ErrAbsent):
		return nil, fmt.Errorf("%w: install what it needs, or name another library in %s", err, wanted.Variable)
	}
	return nil, fmt.Errorf("no %s library: %w: %s, or name the library in %s", r.row.Name, err, wanted.Cure, wanted.Variable)
}

// findCompanion opens another of the vendor's libraries.
func (r *Runtime) findCompanion(wanted backend.Library) (*loader.Library, error) {
	return openLibrary(loader.For(wanted, r.Library()))
}
