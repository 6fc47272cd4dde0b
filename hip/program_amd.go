package hip

// #include "program_kernel.h"
import "C"

import (
	"errors"

	"github.com/gpuspin/gpuspin/internal/stress/model"
)

func amdProgramImage(*Device, model.Kernel, *C.gs_program_code) ([]byte, error) {
	return nil, errors.New("stress programs have no kernel for AMD's GPUs")
}
