// The vendor functions that only stress programs call, in the form of api.h.
// None is required: a runtime that lacks one lacks a feature.
#ifndef GPUSPIN_PROGRAM_API_H
#define GPUSPIN_PROGRAM_API_H

#include <stddef.h>
#include <stdint.h>

// X(field, HIP symbol, CUDA symbol, required, parameters)
#define GS_PROGRAM_API(X)                                                                                   \
  X(module_unload, hipModuleUnload, cuModuleUnload, 0, (void *module))                                      \
  X(launch_cooperative, hipModuleLaunchCooperativeKernel, cuLaunchCooperativeKernel, 0,                     \
    (void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,                   \
     unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **params))               \
  X(stream_create_priority, hipStreamCreateWithPriority, cuStreamCreateWithPriority, 0,                     \
    (void **stream, unsigned flags, int priority))                                                          \
  X(fill, hipMemsetD8Async, cuMemsetD8Async, 0, (void *to, unsigned char value, size_t bytes, void *stream)) \
  X(call_back, hipLaunchHostFunc, cuLaunchHostFunc, 0, (void *stream, void (*function)(void *), void *data)) \
  X(graph_create, hipGraphCreate, cuGraphCreate, 0, (void **graph, unsigned flags))                         \
  X(graph_clone, hipGraphClone, cuGraphClone, 0, (void **clone, void *graph))                               \
  X(graph_add_empty, hipGraphAddEmptyNode, cuGraphAddEmptyNode, 0,                                          \
    (void **node, void *graph, void *const *after, size_t count))                                           \
  X(graph_add_child, hipGraphAddChildGraphNode, cuGraphAddChildGraphNode, 0,                                \
    (void **node, void *graph, void *const *after, size_t count, void *child))                              \
  X(node_set_enabled, hipGraphNodeSetEnabled, cuGraphNodeSetEnabled, 0, (void *exec, void *node, unsigned enabled))

// X(symbol, required, parameters)
#define GS_HIP_PROGRAM_API(X)                                                                                  \
  X(hipGraphAddKernelNode, 0, (void **node, void *graph, void *const *after, size_t count, const gs_hip_node *params)) \
  X(hipGraphKernelNodeSetParams, 0, (void *node, const gs_hip_node *params))                                   \
  X(hipGraphExecKernelNodeSetParams, 0, (void *exec, void *node, const gs_hip_node *params))                   \
  X(hipGraphExecUpdate, 0, (void *exec, void *graph, void **error_node, int *result))

#define GS_CUDA_PROGRAM_API(X)                                                                                 \
  X(cuGraphAddKernelNode_v2, 0, (void **node, void *graph, void *const *after, size_t count, const gs_cuda_node *params)) \
  X(cuGraphKernelNodeSetParams_v2, 0, (void *node, const gs_cuda_node *params))                                \
  X(cuGraphExecKernelNodeSetParams_v2, 0, (void *exec, void *node, const gs_cuda_node *params))                \
  X(cuGraphExecUpdate_v2, 0, (void *exec, void *graph, gs_cuda_update *result))                                \
  X(cuGraphConditionalHandleCreate, 0,                                                                         \
    (unsigned long *handle, void *graph, void *context, unsigned value, unsigned flags))                       \
  X(cuGraphAddNode_v2, 0,                                                                                      \
    (void **node, void *graph, void *const *after, const void *edges, size_t count, gs_cuda_conditional *params))

// Both vendors' handles for the streams that every thread has.
#define GS_DEFAULT_STREAM ((void *)0)
#define GS_PER_THREAD_STREAM ((void *)2)

enum {
  GS_CUDA_NODE_CONDITIONAL = 13,
  GS_CUDA_CONDITION_IF = 0,
  GS_CUDA_CONDITION_WHILE = 1,
  GS_CUDA_CONDITION_HAS_DEFAULT = 1,
};

// A launch of any geometry, on a stream or as a node.
typedef struct {
  void *function;
  unsigned grid[3], block[3], shared_bytes;
  void **params;
} gs_any_launch;

// CUDA_KERNEL_NODE_PARAMS_v2.
typedef struct {
  gs_any_launch launch;
  void **extra;
  void *kernel, *context;
} gs_cuda_node;

// CUgraphExecUpdateResultInfo.
typedef struct {
  int result;
  void *node, *from_node;
} gs_cuda_update;

// CUgraphNodeParams, with the union cut down to a conditional node's part.
typedef struct {
  int type, reserved[3];
  unsigned long handle;
  int condition;
  unsigned bodies;
  void **body;
  void *context;
  long long rest[26];
} gs_cuda_conditional;

// hipKernelNodeParams.
typedef struct {
  unsigned block[3];
  void **extra;
  void *function;
  unsigned grid[3];
  void **params;
  unsigned shared_bytes;
} gs_hip_node;

#endif
