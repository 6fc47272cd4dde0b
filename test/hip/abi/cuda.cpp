// Compiles only if api.h agrees with NVIDIA's headers.
#include <cuda.h>
#include <cudaProfiler.h>

#include "api.h"
#include "compatible.hpp"
#include "program_api.h"

template <>
struct IsDeviceAddress<CUdeviceptr> : std::true_type {};
template <>
struct Mirrors<gs_cuda_launch, CUlaunchConfig> : std::true_type {};
template <>
struct Mirrors<gs_cuda_resource, CUdevResource> : std::true_type {};

// The first version stays in every driver, and the second needs CUDA 12.8.
#undef cuEventElapsedTime
decltype(cuEventElapsedTime_v2) cuEventElapsedTime;

// The header turns a plain name into that of the current version of the call.
// Where it does, the shim must have asked for that version.
#define QUOTE(symbol) #symbol
#define CURRENT(symbol, name) static_assert(sizeof QUOTE(symbol) == sizeof name, name " has a later version");

#define X(field, hip, symbol, required, parameters) FUNCTION(symbol, parameters) CURRENT(symbol, #symbol)
GS_SHARED_API(X)
#undef X
#define X(symbol, required, parameters) FUNCTION(symbol, parameters) CURRENT(symbol, #symbol)
GS_CUDA_API(X)
#undef X

CONSTANT(GS_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE)
CONSTANT(GS_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY)
CONSTANT(GS_NO_DEVICE, CUDA_ERROR_NO_DEVICE)
CONSTANT(GS_INVALID_DEVICE, CUDA_ERROR_INVALID_DEVICE)
CONSTANT(GS_NOT_FOUND, CUDA_ERROR_NOT_FOUND)
CONSTANT(GS_NOT_READY, CUDA_ERROR_NOT_READY)
CONSTANT(GS_PEER_ALREADY_ENABLED, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED)
CONSTANT(GS_NOT_SUPPORTED, CUDA_ERROR_NOT_SUPPORTED)
CONSTANT(GS_STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING)
CONSTANT(GS_EVENT_DISABLE_TIMING, CU_EVENT_DISABLE_TIMING)
CONSTANT(GS_CAPTURE_THREAD_LOCAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
CONSTANT(GS_HOST_PORTABLE, CU_MEMHOSTALLOC_PORTABLE)
CONSTANT(GS_HOST_MAPPED, CU_MEMHOSTALLOC_DEVICEMAP)
CONSTANT(GS_CUDA_ATTRIBUTE_MAX_BLOCK, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
CONSTANT(GS_CUDA_ATTRIBUTE_MULTIPROCESSORS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
CONSTANT(GS_CUDA_ATTRIBUTE_INTEGRATED, CU_DEVICE_ATTRIBUTE_INTEGRATED)
CONSTANT(GS_CUDA_ATTRIBUTE_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
CONSTANT(GS_CUDA_ATTRIBUTE_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
CONSTANT(GS_CUDA_LAUNCH_PROGRAMMATIC, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
CONSTANT(GS_CUDA_RESOURCE_SM, CU_DEV_RESOURCE_TYPE_SM)
CONSTANT(GS_CUDA_SPLIT_IGNORE_COSCHEDULING, CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING)
CONSTANT(GS_CUDA_GREEN_DEFAULT_STREAM, CU_GREEN_CTX_DEFAULT_STREAM)

#define STRUCT(ours, theirs) static_assert(sizeof(ours) == sizeof(theirs) && alignof(ours) == alignof(theirs), #ours);
#define FIELD(ours, field, theirs, their_field)                                  \
  static_assert(offsetof(ours, field) == offsetof(theirs, their_field) &&        \
                    sizeof ours{}.field == sizeof theirs{}.their_field, #ours "." #field);

STRUCT(gs_cuda_attribute, CUlaunchAttribute)
FIELD(gs_cuda_attribute, id, CUlaunchAttribute, id)
FIELD(gs_cuda_attribute, value, CUlaunchAttribute, value.programmaticStreamSerializationAllowed)

STRUCT(gs_cuda_launch, CUlaunchConfig)
FIELD(gs_cuda_launch, grid[0], CUlaunchConfig, gridDimX)
FIELD(gs_cuda_launch, grid[2], CUlaunchConfig, gridDimZ)
FIELD(gs_cuda_launch, block[0], CUlaunchConfig, blockDimX)
FIELD(gs_cuda_launch, block[2], CUlaunchConfig, blockDimZ)
FIELD(gs_cuda_launch, shared_bytes, CUlaunchConfig, sharedMemBytes)
FIELD(gs_cuda_launch, stream, CUlaunchConfig, hStream)
FIELD(gs_cuda_launch, attributes, CUlaunchConfig, attrs)
FIELD(gs_cuda_launch, attribute_count, CUlaunchConfig, numAttrs)

STRUCT(gs_cuda_resource, CUdevResource)
FIELD(gs_cuda_resource, type, CUdevResource, type)
FIELD(gs_cuda_resource, multiprocessors, CUdevResource, sm.smCount)

template <>
struct Mirrors<gs_cuda_node, CUDA_KERNEL_NODE_PARAMS> : std::true_type {};
template <>
struct Mirrors<gs_cuda_update, CUgraphExecUpdateResultInfo> : std::true_type {};
template <>
struct Mirrors<gs_cuda_conditional, CUgraphNodeParams> : std::true_type {};

#define X(field, hip, symbol, required, parameters) FUNCTION(symbol, parameters) CURRENT(symbol, #symbol)
GS_PROGRAM_API(X)
#undef X
#define X(symbol, required, parameters) FUNCTION(symbol, parameters) CURRENT(symbol, #symbol)
GS_CUDA_PROGRAM_API(X)
#undef X

CONSTANT(GS_CUDA_NODE_CONDITIONAL, CU_GRAPH_NODE_TYPE_CONDITIONAL)
CONSTANT(GS_CUDA_CONDITION_IF, CU_GRAPH_COND_TYPE_IF)
CONSTANT(GS_CUDA_CONDITION_WHILE, CU_GRAPH_COND_TYPE_WHILE)
CONSTANT(GS_CUDA_CONDITION_HAS_DEFAULT, CU_GRAPH_COND_ASSIGN_DEFAULT)

STRUCT(gs_cuda_node, CUDA_KERNEL_NODE_PARAMS)
FIELD(gs_cuda_node, launch.grid[0], CUDA_KERNEL_NODE_PARAMS, gridDimX)
FIELD(gs_cuda_node, launch.block[0], CUDA_KERNEL_NODE_PARAMS, blockDimX)
FIELD(gs_cuda_node, launch.shared_bytes, CUDA_KERNEL_NODE_PARAMS, sharedMemBytes)
FIELD(gs_cuda_node, launch.params, CUDA_KERNEL_NODE_PARAMS, kernelParams)
FIELD(gs_cuda_node, context, CUDA_KERNEL_NODE_PARAMS, ctx)

STRUCT(gs_cuda_update, CUgraphExecUpdateResultInfo)
FIELD(gs_cuda_update, result, CUgraphExecUpdateResultInfo, result)

STRUCT(gs_cuda_conditional, CUgraphNodeParams)
FIELD(gs_cuda_conditional, handle, CUgraphNodeParams, conditional.handle)
FIELD(gs_cuda_conditional, condition, CUgraphNodeParams, conditional.type)
FIELD(gs_cuda_conditional, bodies, CUgraphNodeParams, conditional.size)
FIELD(gs_cuda_conditional, body, CUgraphNodeParams, conditional.phGraph_out)
FIELD(gs_cuda_conditional, context, CUgraphNodeParams, conditional.ctx)
