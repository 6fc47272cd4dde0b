package hip

// #include "program_kernel.h"
import "C"

import (
	_ "embed"
	"unsafe"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/internal/system/codeobject"
)

// `make kernels` rebuilds the first two from kernel/program.hip.
var (
	//go:embed kernel/program.bundle
	programBundle []byte
	//go:embed kernel/program.gfx950.co
	programGfx950 []byte
	//go:embed program_kernel.h
	programHeader string
	//go:embed kernel/program.hip
	programSource string
)

var amdProgramKernel = &amdCode{bundle: programBundle, gfx950: programGfx950, sources: []string{ledgerSource, programHeader, programSource}}

func amdProgramImage(d *Device, k model.Kernel, code *C.gs_program_code) ([]byte, error) {
	image, err := amdProgramKernel.image(d)
	if err != nil {
		return nil, err
	}
	template := codeobject.Template{Image: image, Kernel: "gpuspin_program", ArgBytes: program.MaxArgBytes, Variable: "gpuspin_code"}
	return template.Make(codeobject.Variant{Kernel: k.Symbol, ArgBytes: k.ArgBytes, Value: C.GoBytes(unsafe.Pointer(code), C.sizeof_gs_program_code)})
}
