package hip

// #include "program.h"
import "C"

import (
	"unsafe"

	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/system/backend"
	"github.com/gpuspin/gpuspin/internal/system/loader"
)

// Backend names a way to run kernels.
type Backend string

// The backends.
const (
	HIP  Backend = "hip"
	CUDA Backend = "cuda"
	CPU  Backend = "cpu"
)

// A backendRow adds the code that differs by backend to its row of data.
type backendRow struct {
	*backend.Backend
	// folders, if set, lists where the runtime may be, besides the dynamic loader's path.
	folders func() (before, after []string)
	// fill fills the function table, and returns nil or the name of a missing symbol.
	fill func(table *C.gs_runtime, library unsafe.Pointer) *C.char
	// image returns the device code to load.
	image func(*Device) ([]byte, error)
	// fillPrograms adds the calls that only stress programs make, unless fill has. programImage is one of their kernels.
	fillPrograms func(table *C.gs_runtime, library unsafe.Pointer)
	programImage func(*Device, model.Kernel, *C.gs_program_code) ([]byte, error)
	// checkPartitions and checkOverlap say why a device lacks the feature, or return nil.
	checkPartitions func(d *Device, n int) error
	checkOverlap    func(d *Device, graph bool) error
	// whyNoDevice returns the cure when the driver works and the runtime shows no device, or "".
	whyNoDevice func(*Runtime) string
}

var backendRows = []*backendRow{
	{
		Backend: backend.HIP, folders: loader.ROCm, image: amdKernels.image,
		fill:            func(table *C.gs_runtime, library unsafe.Pointer) *C.char { return C.gs_hip_load(table, library) },
		checkPartitions: checkHIPPartitions, checkOverlap: checkHIPOverlap,
		whyNoDevice: cureForAMD, programImage: amdProgramImage,
		fillPrograms: func(table *C.gs_runtime, library unsafe.Pointer) { C.gs_hip_load_programs(table, library) },
	},
	{
		Backend: backend.CUDA, image: nvidiaImage,
		fill:            func(table *C.gs_runtime, library unsafe.Pointer) *C.char { return C.gs_cuda_load(table, library) },
		checkPartitions: checkCUDAPartitions, checkOverlap: checkCUDAOverlap,
		whyNoDevice: cureForNVIDIA, programImage: nvidiaProgramImage,
		fillPrograms: func(table *C.gs_runtime, library unsafe.Pointer) { C.gs_cuda_load_programs(table, library) },
	},
	{
		Backend: backend.CPU, image: func(*Device) ([]byte, error) { return nil, nil },
		fill:            func(table *C.gs_runtime, _ unsafe.Pointer) *C.char { C.gs_cpu_load(table); return nil },
		checkPartitions: refuseCPUPartitions, checkOverlap: refuseCPUOverlap,
		whyNoDevice: func(*Runtime) string { return "" }, programImage: cpuProgramImage,
	},
}
