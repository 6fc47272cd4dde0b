package backend

import (
	"fmt"
)

const (
	collectivesVariable = "GPUSPIN_NCCL_LIBRARY"
	collectivesCure     = "install 2.7.3 or later, and put it on LD_LIBRARY_PATH or name it in " + collectivesVariable
)

// HIP runs on AMD's GPUs.
var HIP = &Backend{
	Name: "hip", Vendor: AMD, API: "HIP",
	Driver: Driver{
		Module: "amdgpu", Node: "/dev/kfd", Container: "--device /dev/kfd --device /dev/dri", Groups: "render,video",
		WSL: "install AMD's Windows driver and its ROCm for WSL, and with librocdxg set HSA_ENABLE_DXG_DETECTION=1",
	},
	Runtime: Library{
		Name: "HIP", Files: []string{"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"},
		Variable: "GPUSPIN_HIP_LIBRARY", Cure: "install ROCm's HIP runtime and set ROCM_PATH",
	},
	Collectives: Library{Name: "RCCL", Files: []string{"librccl.so.1"}, WithRuntime: true, Variable: collectivesVariable, Cure: collectivesCure},
	Management: Library{
		Name:      "AMD SMI",
		Files:     []string{"libamd_smi.so"},
		Fallbacks: []string{"libamd_smi.so.27", "libamd_smi.so.26", "libamd_smi.so.25", "libamd_smi.so.24"},
		Cure:      "install ROCm's amd-smi-lib, or set ROCM_PATH",

		WithRuntime: true,
	},
	Markers: Library{
		Name:        "roctx",
		Files:       []string{"librocprofiler-sdk-roctx.so.1", "librocprofiler-sdk-roctx.so.0", "librocprofiler-sdk-roctx.so", "libroctx64.so.4"},
		WithRuntime: true,
	},
	Queues:        Library{Name: "ROCr", Files: []string{"libhsa-runtime64.so.1"}, WithRuntime: true, Cure: "install the one that goes with this HIP runtime"},
	FormatVersion: func(v int) string { return fmt.Sprintf("%d.%d.%d", v/10_000_000, v/100_000%100, v%100_000) },

	CopiesWithKernels: true, StagesPageableCopies: true, PeerCopiesLookLocal: true, LinksInKFD: true, ReplaysMayOverlap: true,
	// HIP 5 may skip a graph's kernels after its first launch.
	CollectiveGraphsSince: 6,
	GridThreadBits:        32,
	// RDNA's compute units come in pairs, but HIP counts and masks them by the pair.
	PartitionUnit: 1,
}

// CUDA runs on NVIDIA's GPUs, through the driver API.
var CUDA = &Backend{
	Name: "cuda", Vendor: NVIDIA, API: "CUDA",
	Driver: Driver{
		Module: "nvidia", Node: "/dev/nvidiactl", Container: "--gpus all", Groups: "video",
		WSL: "install NVIDIA's Windows driver, and no Linux driver, so that libcuda comes from /usr/lib/wsl/lib",
	},
	Runtime: Library{
		Name: "CUDA", Files: []string{"libcuda.so.1"},
		Variable: "GPUSPIN_CUDA_LIBRARY", Cure: "install NVIDIA's driver (in a container, pass --gpus all)",
	},
	Collectives: Library{Name: "NCCL", Files: []string{"libnccl.so.2"}, Variable: collectivesVariable, Cure: collectivesCure},
	Management:  Library{Name: "NVML", Files: []string{"libnvidia-ml.so.1"}, Cure: "NVML comes with NVIDIA's driver, and a container needs the utility capability"},
	// NVTX is a header, so there is no library to load.
	Markers:       Library{Name: "NVTX"},
	FormatVersion: func(v int) string { return fmt.Sprintf("%d.%d", v/1000, v%1000/10) },

	PartitionUnit: 2,
}

// CPU runs the same kernels on host threads.
var CPU = &Backend{
	Name:              "cpu",
	Collectives:       Library{Name: "MPI"},
	FormatVersion:     func(int) string { return "" },
	StreamsAreThreads: true,
}
