package emit

import (
	"slices"

	"github.com/gpuspin/gpuspin/internal/stress/program"
	"github.com/gpuspin/gpuspin/internal/system/backend"
)

// A Dialect is one vendor's C++.
type Dialect struct {
	// Name is that of its backend, and Extension ends the name of a file.
	Name, Extension string
	Lacking         program.Features

	build string
	// column picks the dialect's word from each pair below.
	column             int
	pointer, perThread string
}

// Dialects has one for each GPU backend. The first serves the CPU device too, which has no C++ of its own.
var Dialects = []*Dialect{
	{backend.CUDA.Name, ".cu", 0, "nvcc -O2 -std=c++17 program.cu -lcuda -o program", 0, "CUdeviceptr", "CU_STREAM_PER_THREAD"},
	{backend.HIP.Name, ".hip", program.GraphConditional, "hipcc -O2 -std=c++17 program.hip -lhiprtc -ldl -pthread -o program", 1, "hipDeviceptr_t", "hipStreamPerThread"},
}

// DialectOf returns the dialect for a backend.
func DialectOf(name string) *Dialect {
	return Dialects[max(slices.IndexFunc(Dialects, func(d *Dialect) bool { return d.Name == name }), 0)]
}

// A term is something that each dialect has a word for.
type term string

var words = map[term][2]string{
	"Module": {"CUmodule", "hipModule_t"}, "Function": {"CUfunction", "hipFunction_t"}, "Stream": {"CUstream", "hipStream_t"},
	"Event": {"CUevent", "hipEvent_t"}, "Graph": {"CUgraph", "hipGraph_t"}, "Node": {"CUgraphNode", "hipGraphNode_t"},
	"Exec": {"CUgraphExec", "hipGraphExec_t"},

	"blocking":     {"CU_STREAM_DEFAULT", "hipStreamDefault"},
	"non-blocking": {"CU_STREAM_NON_BLOCKING", "hipStreamNonBlocking"},
	"no-timing":    {"CU_EVENT_DISABLE_TIMING", "hipEventDisableTiming"},
	"thread-local": {"CU_STREAM_CAPTURE_MODE_THREAD_LOCAL", "hipStreamCaptureModeThreadLocal"},

	"load":            {"cuModuleLoadData", "hipModuleLoadData"},
	"function":        {"cuModuleGetFunction", "hipModuleGetFunction"},
	"unload":          {"cuModuleUnload", "hipModuleUnload"},
	"launch":          {"cuLaunchKernel", "hipModuleLaunchKernel"},
	"cooperative":     {"cuLaunchCooperativeKernel", "hipModuleLaunchCooperativeKernel"},
	"stream":          {"cuStreamCreate", "hipStreamCreateWithFlags"},
	"priority":        {"cuStreamCreateWithPriority", "hipStreamCreateWithPriority"},
	"event":           {"cuEventCreate", "hipEventCreateWithFlags"},
	"record":          {"cuEventRecord", "hipEventRecord"},
	"wait":            {"cuStreamWaitEvent", "hipStreamWaitEvent"},
	"sync-stream":     {"cuStreamSynchronize", "hipStreamSynchronize"},
	"sync-event":      {"cuEventSynchronize", "hipEventSynchronize"},
	"sync-device":     {"cuCtxSynchronize", "hipDeviceSynchronize"},
	"destroy-stream":  {"cuStreamDestroy", "hipStreamDestroy"},
	"destroy-event":   {"cuEventDestroy", "hipEventDestroy"},
	"destroy-graph":   {"cuGraphDestroy", "hipGraphDestroy"},
	"destroy-exec":    {"cuGraphExecDestroy", "hipGraphExecDestroy"},
	"copy-to-device":  {"cuMemcpyHtoDAsync", "hipMemcpyHtoDAsync"},
	"copy-to-host":    {"cuMemcpyDtoHAsync", "hipMemcpyDtoHAsync"},
	"copy-on-device":  {"cuMemcpyDtoDAsync", "hipMemcpyDtoDAsync"},
	"memset":          {"cuMemsetD8Async", "hipMemsetD8Async"},
	"callback":        {"cuLaunchHostFunc", "hipLaunchHostFunc"},
	"graph":           {"cuGraphCreate", "hipGraphCreate"},
	"node":            {"cuGraphAddKernelNode", "hipGraphAddKernelNode"},
	"empty":           {"cuGraphAddEmptyNode", "hipGraphAddEmptyNode"},
	"child":           {"cuGraphAddChildGraphNode", "hipGraphAddChildGraphNode"},
	"begin-capture":   {"cuStreamBeginCapture", "hipStreamBeginCapture"},
	"end-capture":     {"cuStreamEndCapture", "hipStreamEndCapture"},
	"clone":           {"cuGraphClone", "hipGraphClone"},
	"instantiate":     {"cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags"},
	"replay":          {"cuGraphLaunch", "hipGraphLaunch"},
	"set-node":        {"cuGraphExecKernelNodeSetParams", "hipGraphExecKernelNodeSetParams"},
	"edit-node":       {"cuGraphKernelNodeSetParams", "hipGraphKernelNodeSetParams"},
	"set-node-enable": {"cuGraphNodeSetEnabled", "hipGraphNodeSetEnabled"},

	// These are whole statements, because the vendors' parameters differ.
	"partition": {
		"CHECK(cuGreenCtxStreamCreate(&%[1]s, partitions[%[2]d], CU_STREAM_NON_BLOCKING, 0));",
		"CHECK(hipExtStreamCreateWithCUMask(&%[1]s, partitions[%[2]d].size(), partitions[%[2]d].data()));",
	},
	"update": {
		"{ CUgraphExecUpdateResultInfo result; CHECK(cuGraphExecUpdate(%s, %s, &result)); }",
		"{ hipGraphNode_t node; hipGraphExecUpdateResult result; CHECK(hipGraphExecUpdate(%s, %s, &node, &result)); }",
	},
	"mark":        {"nvtxMarkA(text(%q).c_str());", `roctx("roctxMarkA", text(%q).c_str());`},
	"push":        {"nvtxRangePushA(text(%q).c_str());", `roctx("roctxRangePushA", text(%q).c_str());`},
	"pop":         {"nvtxRangePop();", `roctx("roctxRangePop");`},
	"begin-range": {"uint64_t %s = nvtxRangeStartA(text(%q).c_str());", `uint64_t %s = roctx("roctxRangeStartA", text(%q).c_str());`},
	"end-range":   {"nvtxRangeEnd(%s);", `roctx("roctxRangeStop", %s);`},
	"pause":       {"CHECK(cuProfilerStop());", `roctx("roctxProfilerPause", uint64_t(0));`},
	"resume":      {"CHECK(cuProfilerStart());", `roctx("roctxProfilerResume", uint64_t(0));`},
}

func (d *Dialect) word(t term) string { return words[t][d.column] }
