// Every vendor function that the shim calls, declared here so that building
// needs no SDK. The lists are macros so that the loader, the function table and
// the check against the vendors' headers all read the same declarations.
//
// Each function returns an int status. Handles and device pointers are void *.
#ifndef GPUSPIN_API_H
#define GPUSPIN_API_H

#include <stddef.h>
#include <stdint.h>

// X(field, HIP symbol, CUDA symbol, required, parameters)
#define GS_SHARED_API(X)                                                                                   \
  X(init, hipInit, cuInit, 1, (unsigned flags))                                                            \
  X(version, hipRuntimeGetVersion, cuDriverGetVersion, 1, (int *version))                                  \
  X(device_count, hipGetDeviceCount, cuDeviceGetCount, 1, (int *count))                                    \
  X(device_get, hipDeviceGet, cuDeviceGet, 1, (int *device, int ordinal))                                  \
  X(device_name, hipDeviceGetName, cuDeviceGetName, 1, (char *name, int size, int device))                 \
  X(device_bus_id, hipDeviceGetPCIBusId, cuDeviceGetPCIBusId, 1, (char *id, int size, int device))         \
  X(device_memory, hipDeviceTotalMem, cuDeviceTotalMem_v2, 1, (size_t *bytes, int device))                 \
  X(device_attribute, hipDeviceGetAttribute, cuDeviceGetAttribute, 1, (int *value, int which, int device)) \
  X(device_sync, hipDeviceSynchronize, cuCtxSynchronize, 1, (void))                                        \
  X(can_access_peer, hipDeviceCanAccessPeer, cuDeviceCanAccessPeer, 0, (int *can, int device, int peer))   \
  X(module_load, hipModuleLoadData, cuModuleLoadData, 1, (void **module, const void *image))               \
  X(module_function, hipModuleGetFunction, cuModuleGetFunction, 1,                                         \
    (void **function, void *module, const char *name))                                                     \
  X(launch, hipModuleLaunchKernel, cuLaunchKernel, 1,                                                      \
    (void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,                  \
     unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **params,               \
     void **extra))                                                                                        \
  X(stream_create, hipStreamCreateWithFlags, cuStreamCreate, 1, (void **stream, unsigned flags))           \
  X(stream_destroy, hipStreamDestroy, cuStreamDestroy_v2, 1, (void *stream))                               \
  X(stream_sync, hipStreamSynchronize, cuStreamSynchronize, 1, (void *stream))                             \
  X(stream_query, hipStreamQuery, cuStreamQuery, 1, (void *stream))                                        \
  X(stream_wait_event, hipStreamWaitEvent, cuStreamWaitEvent, 0, (void *stream, void *event, unsigned flags)) \
  X(event_create, hipEventCreateWithFlags, cuEventCreate, 1, (void **event, unsigned flags))               \
  X(event_destroy, hipEventDestroy, cuEventDestroy_v2, 1, (void *event))                                   \
  X(event_record, hipEventRecord, cuEventRecord, 1, (void *event, void *stream))                           \
  X(event_sync, hipEventSynchronize, cuEventSynchronize, 1, (void *event))                                 \
  X(event_elapsed, hipEventElapsedTime, cuEventElapsedTime, 1, (float *ms, void *start, void *stop))       \
  X(capture_begin, hipStreamBeginCapture, cuStreamBeginCapture_v2, 0, (void *stream, int mode))            \
  X(capture_end, hipStreamEndCapture, cuStreamEndCapture, 0, (void *stream, void **graph))                 \
  X(graph_instantiate, hipGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, 0,                       \
    (void **exec, void *graph, unsigned long long flags))                                                  \
  X(graph_launch, hipGraphLaunch, cuGraphLaunch, 0, (void *exec, void *stream))                            \
  X(graph_destroy, hipGraphDestroy, cuGraphDestroy, 0, (void *graph))                                      \
  X(graph_exec_destroy, hipGraphExecDestroy, cuGraphExecDestroy, 0, (void *exec))                          \
  X(memory_info, hipMemGetInfo, cuMemGetInfo_v2, 0, (size_t *free_bytes, size_t *total_bytes))             \
  X(device_alloc, hipMalloc, cuMemAlloc_v2, 0, (void **memory, size_t bytes))                              \
  X(device_free, hipFree, cuMemFree_v2, 0, (void *memory))                                                 \
  X(host_alloc, hipHostMalloc, cuMemHostAlloc, 1, (void **memory, size_t bytes, unsigned flags))           \
  X(host_free, hipHostFree, cuMemFreeHost, 1, (void *memory))                                              \
  X(copy_to_device, hipMemcpyHtoDAsync, cuMemcpyHtoDAsync_v2, 0,                                           \
    (void *to, void *from, size_t bytes, void *stream))                                                    \
  X(copy_to_host, hipMemcpyDtoHAsync, cuMemcpyDtoHAsync_v2, 0,                                             \
    (void *to, void *from, size_t bytes, void *stream))                                                    \
  X(copy_on_device, hipMemcpyDtoDAsync, cuMemcpyDtoDAsync_v2, 0,                                           \
    (void *to, void *from, size_t bytes, void *stream))

// X(symbol, required, parameters)
#define GS_HIP_API(X)                                                                           \
  X(hipSetDevice, 1, (int device))                                                              \
  X(hipDeviceReset, 1, (void))                                                                  \
  X(hipGetDeviceProperties, 0, (void *properties, int device))                                  \
  X(hipGetDevicePropertiesR0600, 0, (void *properties, int device))                             \
  X(hipDeviceEnablePeerAccess, 0, (int peer, unsigned flags))                                   \
  X(hipGraphGetNodes, 0, (void *graph, void **nodes, size_t *count))                            \
  X(hipExtStreamCreateWithCUMask, 0, (void **stream, uint32_t words, const uint32_t *mask))     \
  X(hipExtModuleLaunchKernel, 0,                                                                \
    (void *function, uint32_t threads_x, uint32_t threads_y, uint32_t threads_z,                \
     uint32_t block_x, uint32_t block_y, uint32_t block_z, size_t shared_bytes, void *stream,   \
     void **params, void **extra, void *start_event, void *stop_event, uint32_t flags))

#define GS_CUDA_API(X)                                                                          \
  X(cuGetErrorName, 1, (int code, const char **name))                                           \
  X(cuDevicePrimaryCtxRetain, 1, (void **context, int device))                                  \
  X(cuDevicePrimaryCtxReset_v2, 1, (int device))                                                \
  X(cuCtxSetCurrent, 1, (void *context))                                                        \
  X(cuCtxEnablePeerAccess, 0, (void *peer, unsigned flags))                                     \
  X(cuModuleGetGlobal_v2, 0, (void **address, size_t *bytes, void *module, const char *name))   \
  X(cuStreamWriteValue32_v2, 0, (void *stream, void *address, uint32_t value, unsigned flags))  \
  X(cuGraphUpload, 0, (void *exec, void *stream))                                               \
  X(cuProfilerStart, 0, (void))                                                                 \
  X(cuProfilerStop, 0, (void))                                                                  \
  X(cuLaunchKernelEx, 0, (const gs_cuda_launch *config, void *function, void **params, void **extra)) \
  X(cuDeviceGetDevResource, 0, (int device, gs_cuda_resource *resource, int type))              \
  X(cuDevSmResourceSplitByCount, 0,                                                             \
    (gs_cuda_resource *groups, unsigned *count, const gs_cuda_resource *input,                  \
     gs_cuda_resource *rest, unsigned flags, unsigned least))                                   \
  X(cuDevResourceGenerateDesc, 0, (void **description, gs_cuda_resource *resources, unsigned count)) \
  X(cuGreenCtxCreate, 0, (void **green, void *description, int device, unsigned flags))         \
  X(cuGreenCtxDestroy, 0, (void *green))                                                        \
  X(cuGreenCtxStreamCreate, 0, (void **stream, void *green, unsigned flags, int priority))

// Values that the two vendors share.
enum {
  GS_INVALID_VALUE = 1,
  GS_OUT_OF_MEMORY = 2,
  GS_NO_DEVICE = 100,
  GS_INVALID_DEVICE = 101,
  GS_NOT_FOUND = 500,
  GS_NOT_READY = 600,
  GS_PEER_ALREADY_ENABLED = 704,
  GS_NOT_SUPPORTED = 801,

  GS_STREAM_NON_BLOCKING = 1,
  GS_EVENT_DISABLE_TIMING = 2,
  GS_CAPTURE_THREAD_LOCAL = 1,
  GS_HOST_PORTABLE = 1,
  GS_HOST_MAPPED = 2,
};

enum {
  GS_HIP_ATTRIBUTE_INTEGRATED = 16,
  GS_HIP_ATTRIBUTE_MAX_BLOCK = 56,
  GS_HIP_ATTRIBUTE_MULTIPROCESSORS = 63,
  GS_HIP_ATTRIBUTE_WALL_CLOCK_KHZ = 10017,
  GS_HIP_HOST_COHERENT = 0x40000000,
  GS_HIP_ANY_ORDER_LAUNCH = 1,
  // Where gcnArchName lies in each layout of hipDeviceProp_t, and room for both.
  GS_HIP_ARCH_OFFSET = 396,
  GS_HIP_ARCH_OFFSET_R0600 = 1160,
  GS_HIP_PROPERTIES_BYTES = 4096,
};

enum {
  GS_CUDA_ATTRIBUTE_MAX_BLOCK = 1,
  GS_CUDA_ATTRIBUTE_MULTIPROCESSORS = 16,
  GS_CUDA_ATTRIBUTE_INTEGRATED = 18,
  GS_CUDA_ATTRIBUTE_MAJOR = 75,
  GS_CUDA_ATTRIBUTE_MINOR = 76,
  GS_CUDA_LAUNCH_PROGRAMMATIC = 6,
  GS_CUDA_RESOURCE_SM = 1,
  GS_CUDA_SPLIT_IGNORE_COSCHEDULING = 1,
  GS_CUDA_GREEN_DEFAULT_STREAM = 1,
};

// CUlaunchAttribute, with the union cut down to its one int.
typedef struct {
  int id;
  int padding;
  int value;
  char rest[60];
} __attribute__((aligned(8))) gs_cuda_attribute;

// CUlaunchConfig.
typedef struct {
  unsigned grid[3], block[3], shared_bytes;
  void *stream;
  gs_cuda_attribute *attributes;
  unsigned attribute_count;
} gs_cuda_launch;

// CUdevResource.
typedef struct {
  int type;
  char internal[92];
  unsigned multiprocessors;
  char rest[44];
} __attribute__((aligned(8))) gs_cuda_resource;

#endif
