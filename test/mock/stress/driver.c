// The symbols of CUDA's driver that stress programs need, less those of green contexts.
#include "driver.h"

#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define EXPORT __attribute__((visibility("default")))

// The compiler holds each definition to the shim's own declaration.
#define X(field, hip, cuda, required, parameters) EXPORT int cuda parameters;
GS_SHARED_API(X)
GS_PROGRAM_API(X)
#undef X
#define X(symbol, required, parameters) EXPORT int symbol parameters;
GS_CUDA_API(X)
GS_CUDA_PROGRAM_API(X)
#undef X

bool planted(const char *fault) { return getenv("MOCK_PLANTED") && strstr(getenv("MOCK_PLANTED"), fault); }

int cuInit(unsigned flags) { return gs_cpu_init(flags); }
int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
int cuGetErrorName(int code, const char **name) { return *name = "MOCK_ERROR", 0; }
int cuDeviceGetCount(int *count) { return gs_cpu_device_count(count); }
int cuDeviceGet(int *device, int ordinal) { return gs_cpu_device_get(device, ordinal); }
int cuDeviceGetName(char *name, int size, int device) { return strncpy(name, "Mock GPU", (size_t)size), 0; }
int cuDeviceGetPCIBusId(char *id, int size, int device) { return strncpy(id, "0000:01:00.0", (size_t)size), 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { return gs_cpu_device_memory(bytes, device); }
int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = "context", 0; }
int cuDevicePrimaryCtxReset_v2(int device) { return 0; }
int cuCtxSetCurrent(void *context) { return 0; }
int cuCtxSynchronize(void) { return flushed(GS_DEFAULT_STREAM), kept_name_changed() ? GS_INVALID_VALUE : gs_cpu_device_sync(); }
int cuProfilerStart(void) { return 0; }
int cuProfilerStop(void) { return 0; }

int cuDeviceGetAttribute(int *value, int which, int device) {
  switch (which) {
    case GS_CUDA_ATTRIBUTE_MAX_BLOCK: return *value = GS_CPU_MAX_BLOCK, 0;
    case GS_CUDA_ATTRIBUTE_MULTIPROCESSORS: return *value = 1, 0;
    case GS_CUDA_ATTRIBUTE_MAJOR: return *value = 9, 0;
    default: return *value = 0, 0;
  }
}

int cuModuleLoadData(void **module, const void *image) { return module_load(module, image); }
int cuModuleGetFunction(void **function, void *module, const char *name) { return module_function(function, module, name); }
int cuModuleUnload(void *module) { return module_unload(module); }

#define GEOMETRY unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared
#define LAUNCH &(gs_any_launch){function, {gx, gy, gz}, {bx, by, bz}, shared, params}
int cuLaunchKernel(void *function, GEOMETRY, void *stream, void **params, void **extra) { return late_launch(LAUNCH, stream); }
int cuLaunchCooperativeKernel(void *function, GEOMETRY, void *stream, void **params) { return late_launch(LAUNCH, stream); }

int cuLaunchHostFunc(void *stream, void (*function)(void *), void *data) {
  if (planted("early-callback")) return function(data), 0;
  return gs_cpu_call_back(flushed(stream), function, data);
}

int cuStreamCreate(void **stream, unsigned flags) { return gs_cpu_stream_create(stream, flags); }
int cuStreamCreateWithPriority(void **stream, unsigned flags, int priority) { return gs_cpu_stream_create_priority(stream, flags, priority); }
int cuStreamDestroy_v2(void *stream) { return gs_cpu_stream_destroy(flushed(stream)); }
int cuStreamSynchronize(void *stream) { return gs_cpu_stream_sync(flushed(stream)); }
int cuStreamQuery(void *stream) { return gs_cpu_stream_query(flushed(stream)); }
int cuStreamWaitEvent(void *stream, void *event, unsigned flags) { return late_wait(stream, event); }

int cuEventCreate(void **event, unsigned flags) { return gs_cpu_event_create(event, flags); }
int cuEventDestroy_v2(void *event) { return gs_cpu_event_destroy(flushed(event)); }
int cuEventRecord(void *event, void *stream) { return late_record(event, stream); }
int cuEventSynchronize(void *event) { return gs_cpu_event_sync(flushed(event)); }
int cuEventElapsedTime(float *ms, void *start, void *stop) { return gs_cpu_event_elapsed(ms, flushed(start), flushed(stop)); }

int cuMemGetInfo_v2(size_t *left, size_t *total) { return gs_cpu_memory_info(left, total); }
int cuMemAlloc_v2(void **memory, size_t bytes) { return gs_cpu_device_alloc(memory, bytes); }
int cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) { return gs_cpu_host_alloc(memory, bytes, flags); }
int cuMemFree_v2(void *memory) { return cuCtxSynchronize() ?: gs_cpu_device_free(memory); }
int cuMemFreeHost(void *memory) { return cuMemFree_v2(memory); }
int cuMemsetD8Async(void *to, unsigned char value, size_t bytes, void *stream) { return gs_cpu_fill(to, value, bytes, flushed(stream)); }
int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes, void *stream) { return gs_cpu_copy_to_device(to, from, bytes, flushed(stream)); }
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t bytes, void *stream) { return gs_cpu_copy_to_host(to, from, bytes, flushed(stream)); }

int cuMemcpyDtoDAsync_v2(void *to, void *from, size_t bytes, void *stream) {
  return gs_cpu_copy_on_device(to, from, bytes - 4 * planted("short-copy"), flushed(stream));
}

int cuStreamBeginCapture_v2(void *stream, int mode) { return gs_cpu_capture_begin(flushed(stream), mode); }
int cuStreamEndCapture(void *stream, void **graph) { return gs_cpu_capture_end(stream, graph); }
int cuGraphCreate(void **graph, unsigned flags) { return gs_cpu_graph_create(graph, flags); }
int cuGraphClone(void **clone, void *graph) { return gs_cpu_graph_clone(clone, graph); }
int cuGraphDestroy(void *graph) { return gs_cpu_graph_destroy(graph); }
int cuGraphInstantiateWithFlags(void **exec, void *graph, unsigned long long flags) { return gs_cpu_graph_instantiate(exec, graph, flags); }
int cuGraphLaunch(void *exec, void *stream) { return gs_cpu_graph_launch(exec, flushed(stream)); }
int cuGraphExecDestroy(void *exec) { return gs_cpu_graph_exec_destroy(exec); }

#define NEW_NODE void **node, void *graph, void *const *after
#define PLACE (gs_place){graph, after, count}
int cuGraphAddEmptyNode(NEW_NODE, size_t count) { return gs_cpu_graph_add_empty(node, graph, after, count); }
int cuGraphAddChildGraphNode(NEW_NODE, size_t count, void *child) { return gs_cpu_graph_add_child(node, graph, after, count, child); }
int cuGraphAddKernelNode_v2(NEW_NODE, size_t count, const gs_cuda_node *params) { return gs_cpu_node_calls.add_kernel(node, PLACE, &params->launch).code; }

// The handle is just the condition's first value.
int cuGraphConditionalHandleCreate(unsigned long *handle, void *graph, void *context, unsigned value, unsigned flags) { return *handle = value, 0; }

int cuGraphAddNode_v2(NEW_NODE, const void *edges, size_t count, gs_cuda_conditional *params) {
  static _Thread_local gs_conditional made;
  made = (gs_conditional){.loops = params->condition == GS_CUDA_CONDITION_WHILE, .taken = params->handle != 0};
  params->body = &made.body;
  return gs_cpu_node_calls.add_conditional(NULL, node, PLACE, &made).code;
}

int cuGraphKernelNodeSetParams_v2(void *node, const gs_cuda_node *params) { return gs_cpu_node_calls.set_kernel(NULL, node, &params->launch).code; }

int cuGraphExecKernelNodeSetParams_v2(void *exec, void *node, const gs_cuda_node *params) {
  return planted("stale-arguments") ? 0 : gs_cpu_node_calls.set_kernel(exec, node, &params->launch).code;
}

int cuGraphExecUpdate_v2(void *exec, void *graph, gs_cuda_update *result) {
  return planted("stale-arguments") ? 0 : gs_cpu_node_calls.update(exec, graph).code;
}

int cuGraphNodeSetEnabled(void *exec, void *node, unsigned enabled) {
  return gs_cpu_node_set_enabled(exec, node, enabled || planted("disabled-node-runs"));
}
