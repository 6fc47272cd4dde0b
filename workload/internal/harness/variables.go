package harness

import (
	"regexp"
	"slices"
	"strings"
)

// Results get attached to tickets, so only variables that affect dispatch are
// recorded, never the whole environment.
var (
	recordedNames = []string{
		"AMD_DIRECT_DISPATCH", "AMD_LOG_LEVEL", "AMD_SERIALIZE_COPY", "AMD_SERIALIZE_KERNEL",
		"CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_DEVICE_ORDER", "CUDA_INJECTION64_PATH", "CUDA_LAUNCH_BLOCKING",
		"CUDA_MODULE_LOADING", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "CUDA_SCALE_LAUNCH_QUEUES", "CUDA_VISIBLE_DEVICES",
		"DEBUG_CLR_GRAPH_PACKET_CAPTURE", "GOMAXPROCS", "GPU_DEVICE_ORDINAL", "GPU_MAX_HW_QUEUES",
		"HIP_FORCE_DEV_KERNARG", "HIP_LAUNCH_BLOCKING", "HIP_VISIBLE_DEVICES", "LD_PRELOAD", "NVTX_INJECTION64_PATH",
		"ROCP_TOOL_LIBRARIES", "ROCR_VISIBLE_DEVICES", "ROC_ACTIVE_WAIT_TIMEOUT", "ROC_AQL_QUEUE_SIZE",
	}
	recordedFamilies = regexp.MustCompile(`^(DEBUG_HIP|HSA|NCCL|RCCL)_`)
	// A key is a secret, but NCCL_IB_PKEY is the number of a partition.
	secretName = regexp.MustCompile(`(?i)TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(_|API|ACCESS|PRIVATE)KEYS?(_|$)|_(AUTH|PASS|PWD|PSK)(_|$)`)
	// A URL can carry a password, or a token in its query.
	secretValue = regexp.MustCompile(`://([^/]*@|.*\?)`)
)

// recordedVariables picks from a list of NAME=value, and sorts what it picked.
func recordedVariables(environment []string) []string {
	recorded := []string{}
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		if slices.Contains(recordedNames, name) || recordedFamilies.MatchString(name) && !secretName.MatchString(name) && !secretValue.MatchString(value) {
			recorded = append(recorded, entry)
		}
	}
	slices.Sort(recorded)
	return recorded
}
