// The symbols of CUDA's driver and HIP's runtime.
#include "mock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

// The compiler holds each definition to the shim's own declaration.
#define X(field, hip, cuda, required, parameters) EXPORT int hip parameters; EXPORT int cuda parameters;
GS_SHARED_API(X)
#undef X
#define X(symbol, required, parameters) EXPORT int symbol parameters;
GS_HIP_API(X)
GS_CUDA_API(X)
#undef X

#define CALL(name, parameters, code) \
  int name parameters { return mock_enter(#name) ? INJECTED : (code); }
#define BOTH(hip, cuda, parameters, code) CALL(hip, parameters, code) CALL(cuda, parameters, code)

// A release that fails still counts as one: the caller can do no more.
#define RELEASE(name, code)                 \
  int name(void *handle) {                  \
    bool fails = mock_enter(#name);         \
    int released = (code);                  \
    return fails ? INJECTED : released;     \
  }
#define RELEASE_BOTH(hip, cuda, code) RELEASE(hip, code) RELEASE(cuda, code)

#define CPU(handle) (((object *)(handle))->cpu)

static const char *error_name(int code) { return code == GS_OUT_OF_MEMORY ? "MOCK_OUT_OF_MEMORY" : code == INJECTED ? "MOCK_ERROR" : "MOCK_MISUSE"; }

static int hip_attribute(int which) {
  switch (which) {
    case GS_HIP_ATTRIBUTE_INTEGRATED: return (int)mock_setting("MOCK_HIP_INTEGRATED", 0);
    case GS_HIP_ATTRIBUTE_MAX_BLOCK: return 1024;
    case GS_HIP_ATTRIBUTE_MULTIPROCESSORS: return MULTIPROCESSORS;
    case GS_HIP_ATTRIBUTE_WALL_CLOCK_KHZ: return 1000000;
    default: return 0;
  }
}

static int cuda_attribute(int which) {
  switch (which) {
    case GS_CUDA_ATTRIBUTE_INTEGRATED: return (int)mock_setting("MOCK_CUDA_INTEGRATED", 0);
    case GS_CUDA_ATTRIBUTE_MAX_BLOCK: return 1024;
    case GS_CUDA_ATTRIBUTE_MULTIPROCESSORS: return MULTIPROCESSORS;
    case GS_CUDA_ATTRIBUTE_MAJOR: return 9;
    default: return 0;
  }
}

static int device_of(void *context) { return (int)(intptr_t)context - 1; }

static int capture_begin(object *stream) { return mock_fence(stream) ?: mock_create((void **)&stream->capture, GRAPH); }

// As on a GPU, the capture is over even if the call fails.
static int capture_end(bool fails, object *stream, void **graph) {
  if (mock_check(stream, STREAM)) return INVALID_HANDLE;
  object *captured = stream->capture;
  if (!captured) return mock_misuse("ending a capture that has not begun");
  stream->capture = NULL;
  *graph = fails ? NULL : captured;
  return fails ? (mock_release(captured, GRAPH), INJECTED) : 0;
}

static int instantiate(void **handle, const object *graph) {
  if (mock_check(graph, GRAPH) || mock_create(handle, EXEC)) return INVALID_HANDLE;
  object *exec = *handle;
  exec->nodes = graph->nodes;
  exec->count = graph->count;
  return 0;
}

static int split(gs_cuda_resource *groups, unsigned *count, unsigned least) {
  if (*count > MULTIPROCESSORS / least) *count = MULTIPROCESSORS / least;
  for (unsigned i = 0; i < *count; i++) groups[i].multiprocessors = least;
  return 0;
}

BOTH(hipInit, cuInit, (unsigned flags), mock_devices() ? 0 : GS_NO_DEVICE)
BOTH(hipGetDeviceCount, cuDeviceGetCount, (int *count), (*count = mock_devices(), 0))
BOTH(hipDeviceGet, cuDeviceGet, (int *device, int ordinal), (*device = ordinal, 0))
BOTH(hipDeviceGetName, cuDeviceGetName, (char *name, int size, int device), (snprintf(name, (size_t)size, "Mock GPU"), 0))
BOTH(hipDeviceGetPCIBusId, cuDeviceGetPCIBusId, (char *id, int size, int device), (snprintf(id, (size_t)size, "0000:%02X:00.0", device + 1), 0))
BOTH(hipDeviceTotalMem, cuDeviceTotalMem_v2, (size_t *bytes, int device), (*bytes = mock_memory_bytes(), 0))
BOTH(hipDeviceSynchronize, cuCtxSynchronize, (void), gs_cpu_device_sync())
BOTH(hipDeviceCanAccessPeer, cuDeviceCanAccessPeer, (int *can, int device, int peer), (*can = mock_can_reach(device, peer), 0))
BOTH(hipModuleLoadData, cuModuleLoadData, (void **module, const void *image), gs_cpu_module_load(module, NULL))
BOTH(hipModuleGetFunction, cuModuleGetFunction, (void **function, void *module, const char *name), mock_function(function, name))
BOTH(hipModuleLaunchKernel, cuLaunchKernel,
     (void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared_bytes,
      void *stream, void **params, void **extra),
     mock_launch(function, stream, params))

BOTH(hipStreamCreateWithFlags, cuStreamCreate, (void **stream, unsigned flags), mock_create(stream, STREAM))
RELEASE_BOTH(hipStreamDestroy, cuStreamDestroy_v2, mock_release(handle, STREAM))
BOTH(hipStreamSynchronize, cuStreamSynchronize, (void *stream), mock_fence(stream) ?: gs_cpu_stream_sync(CPU(stream)))
BOTH(hipStreamQuery, cuStreamQuery, (void *stream), mock_fence(stream) ?: gs_cpu_stream_query(CPU(stream)))
BOTH(hipStreamWaitEvent, cuStreamWaitEvent, (void *stream, void *event, unsigned flags),
     mock_fence(stream) ?: gs_cpu_stream_wait_event(CPU(stream), CPU(event), flags))

BOTH(hipEventCreateWithFlags, cuEventCreate, (void **event, unsigned flags), mock_create(event, EVENT))
RELEASE_BOTH(hipEventDestroy, cuEventDestroy_v2, mock_release(handle, EVENT))
BOTH(hipEventRecord, cuEventRecord, (void *event, void *stream),
     mock_check(event, EVENT) ?: mock_fence(stream) ?: gs_cpu_event_record(CPU(event), CPU(stream)))
BOTH(hipEventSynchronize, cuEventSynchronize, (void *event), mock_check(event, EVENT) ?: gs_cpu_event_sync(CPU(event)))
BOTH(hipEventElapsedTime, cuEventElapsedTime, (float *ms, void *start, void *stop),
     mock_check(start, EVENT) ?: mock_check(stop, EVENT) ?: gs_cpu_event_elapsed(ms, CPU(start), CPU(stop)))

BOTH(hipStreamBeginCapture, cuStreamBeginCapture_v2, (void *stream, int mode), capture_begin(stream))
int hipStreamEndCapture(void *stream, void **graph) { return capture_end(mock_enter(__func__), stream, graph); }
int cuStreamEndCapture(void *stream, void **graph) { return capture_end(mock_enter(__func__), stream, graph); }
BOTH(hipGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, (void **exec, void *graph, unsigned long long flags), instantiate(exec, graph))
BOTH(hipGraphLaunch, cuGraphLaunch, (void *exec, void *stream), mock_replay(exec, stream))
RELEASE_BOTH(hipGraphDestroy, cuGraphDestroy, mock_release(handle, GRAPH))
RELEASE_BOTH(hipGraphExecDestroy, cuGraphExecDestroy, mock_release(handle, EXEC))

BOTH(hipMemGetInfo, cuMemGetInfo_v2, (size_t *left, size_t *total), mock_memory_info(left, total))
BOTH(hipMalloc, cuMemAlloc_v2, (void **memory, size_t bytes), mock_allocate(memory, bytes, mock_device))
BOTH(hipHostMalloc, cuMemHostAlloc, (void **memory, size_t bytes, unsigned flags), mock_allocate(memory, bytes, HOST))
RELEASE_BOTH(hipFree, cuMemFree_v2, mock_free(handle))
RELEASE_BOTH(hipHostFree, cuMemFreeHost, mock_free(handle))
BOTH(hipMemcpyHtoDAsync, cuMemcpyHtoDAsync_v2, (void *to, void *from, size_t bytes, void *stream), mock_copy(to, from, bytes, stream))
BOTH(hipMemcpyDtoHAsync, cuMemcpyDtoHAsync_v2, (void *to, void *from, size_t bytes, void *stream), mock_copy(to, from, bytes, stream))
BOTH(hipMemcpyDtoDAsync, cuMemcpyDtoDAsync_v2, (void *to, void *from, size_t bytes, void *stream), mock_copy(to, from, bytes, stream))

EXPORT const char *hipGetErrorName(int code) { return error_name(code); }
CALL(hipRuntimeGetVersion, (int *version), (*version = 60300000, 0))
CALL(hipDeviceGetAttribute, (int *value, int which, int device), (*value = hip_attribute(which), 0))
CALL(hipGetDevicePropertiesR0600, (void *properties, int device), (strcpy((char *)properties + GS_HIP_ARCH_OFFSET_R0600, "gfx1100"), 0))
CALL(hipSetDevice, (int device), mock_bind(device))
CALL(hipDeviceReset, (void), mock_reset(mock_device))
CALL(hipDeviceEnablePeerAccess, (int peer, unsigned flags), mock_enable_peer(peer))
CALL(hipExtStreamCreateWithCUMask, (void **stream, uint32_t words, const uint32_t *mask), mock_create(stream, STREAM))
CALL(hipExtModuleLaunchKernel,
     (void *function, uint32_t tx, uint32_t ty, uint32_t tz, uint32_t bx, uint32_t by, uint32_t bz, size_t shared_bytes,
      void *stream, void **params, void **extra, void *start, void *stop, uint32_t flags),
     mock_launch(function, stream, params))

int cuGetErrorName(int code, const char **name) { return *name = error_name(code), 0; }
CALL(cuDriverGetVersion, (int *version), (*version = 13000, 0))
CALL(cuDeviceGetAttribute, (int *value, int which, int device), (*value = cuda_attribute(which), 0))
CALL(cuDevicePrimaryCtxRetain, (void **context, int device), (*context = (void *)(intptr_t)(device + 1), 0))
CALL(cuDevicePrimaryCtxReset_v2, (int device), mock_reset(device))
CALL(cuCtxSetCurrent, (void *context), mock_bind(device_of(context)))
CALL(cuCtxEnablePeerAccess, (void *peer, unsigned flags), mock_enable_peer(device_of(peer)))
CALL(cuModuleGetGlobal_v2, (void **address, size_t *bytes, void *module, const char *name), mock_counters(address, name))
CALL(cuStreamWriteValue32_v2, (void *stream, void *address, uint32_t value, unsigned flags), mock_write_word(stream, address, value))
CALL(cuGraphUpload, (void *exec, void *stream), mock_check(exec, EXEC) ?: mock_fence(stream))
CALL(cuProfilerStart, (void), 0)
CALL(cuProfilerStop, (void), 0)
CALL(cuLaunchKernelEx, (const gs_cuda_launch *config, void *function, void **params, void **extra), mock_launch(function, config->stream, params))
CALL(cuDeviceGetDevResource, (int device, gs_cuda_resource *resource, int type), (resource->multiprocessors = MULTIPROCESSORS, 0))
CALL(cuDevSmResourceSplitByCount,
     (gs_cuda_resource *groups, unsigned *count, const gs_cuda_resource *input, gs_cuda_resource *rest, unsigned flags, unsigned least),
     split(groups, count, least))
CALL(cuDevResourceGenerateDesc, (void **description, gs_cuda_resource *resources, unsigned count), (*description = resources, 0))
CALL(cuGreenCtxCreate, (void **green, void *description, int device, unsigned flags), mock_create(green, PARTITION))
RELEASE(cuGreenCtxDestroy, mock_release(handle, PARTITION))
CALL(cuGreenCtxStreamCreate, (void **stream, void *green, unsigned flags, int priority), mock_check(green, PARTITION) ?: mock_create(stream, STREAM))
