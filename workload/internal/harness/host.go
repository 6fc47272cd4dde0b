package harness

import (
	"bufio"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gpuspin/gpuspin/internal/system/cgroup"
	"github.com/gpuspin/gpuspin/results"
)

// Results get attached to tickets, so only these are recorded, never the whole environment.
var dispatchVariables = []string{
	"AMD_DIRECT_DISPATCH", "AMD_LOG_LEVEL", "AMD_SERIALIZE_COPY", "AMD_SERIALIZE_KERNEL",
	"CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_DEVICE_ORDER", "CUDA_INJECTION64_PATH", "CUDA_LAUNCH_BLOCKING",
	"CUDA_MODULE_LOADING", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "CUDA_SCALE_LAUNCH_QUEUES", "CUDA_VISIBLE_DEVICES",
	"DEBUG_CLR_GRAPH_PACKET_CAPTURE", "GOMAXPROCS", "GPU_DEVICE_ORDINAL", "GPU_MAX_HW_QUEUES",
	"HIP_FORCE_DEV_KERNARG", "HIP_LAUNCH_BLOCKING", "HIP_VISIBLE_DEVICES",
	"HSA_CU_MASK", "HSA_ENABLE_INTERRUPT", "HSA_ENABLE_SDMA", "HSA_OVERRIDE_GFX_VERSION", "HSA_TOOLS_LIB", "HSA_XNACK",
	"LD_PRELOAD", "NCCL_ALGO", "NCCL_P2P_DISABLE", "NCCL_PROTO", "NVTX_INJECTION64_PATH",
	"ROCP_TOOL_LIBRARIES", "ROCR_VISIBLE_DEVICES", "ROC_ACTIVE_WAIT_TIMEOUT", "ROC_AQL_QUEUE_SIZE",
}

func describeHost() results.Host {
	host := results.Host{
		PID: os.Getpid(), Arch: runtime.GOARCH, CPUModel: cpuModel(), CPUs: runtime.NumCPU(),
		CPUQuota: cgroup.Quota(), Environment: []string{},
	}
	var system unix.Utsname
	if unix.Uname(&system) == nil {
		host.Name, host.Kernel = unix.ByteSliceToString(system.Nodename[:]), unix.ByteSliceToString(system.Release[:])
	}
	for _, name := range dispatchVariables {
		if value, set := os.LookupEnv(name); set {
			host.Environment = append(host.Environment, name+"="+value)
		}
	}
	return host
}

func cpuModel() *string {
	file, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return nil
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		// Arm gives a part number and no name.
		key, value, _ := strings.Cut(lines.Text(), ":")
		key = strings.TrimSpace(key)
		if key == "model name" || key == "CPU part" {
			return Known(strings.TrimSpace(value))
		}
	}
	return nil
}
