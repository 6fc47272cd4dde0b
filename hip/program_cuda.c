// CUDA's calls for stress programs.
#include "../internal/system/loader/bind.h"
#include "runtime.h"

static struct {
#define X(symbol, required, parameters) GS_ENTRY(parameters) symbol;
  GS_CUDA_PROGRAM_API(X)
#undef X
} cuda;

static gs_status add_kernel(void **node, gs_place place, const gs_any_launch *launch) {
  return GS_CALL(cuda.cuGraphAddKernelNode_v2, node, place.graph, place.after, place.count, &(gs_cuda_node){.launch = *launch});
}

static gs_status set_kernel(void *exec, void *node, const gs_any_launch *launch) {
  gs_cuda_node params = {.launch = *launch};
  return exec ? GS_CALL(cuda.cuGraphExecKernelNodeSetParams_v2, exec, node, &params)
              : GS_CALL(cuda.cuGraphKernelNodeSetParams_v2, node, &params);
}

static gs_status update(void *exec, void *graph) { return GS_CALL(cuda.cuGraphExecUpdate_v2, exec, graph, &(gs_cuda_update){0}); }

static gs_status add_conditional(const gs_device *device, void **node, gs_place place, gs_conditional *made) {
  gs_cuda_conditional params = {
      .type = GS_CUDA_NODE_CONDITIONAL,
      .condition = made->loops ? GS_CUDA_CONDITION_WHILE : GS_CUDA_CONDITION_IF,
      .bodies = 1,
      .context = device->context,
  };
  GS_TRY(GS_CALL(cuda.cuGraphConditionalHandleCreate, &params.handle, place.graph, device->context, made->taken,
                 GS_CUDA_CONDITION_HAS_DEFAULT));
  GS_TRY(GS_CALL(cuda.cuGraphAddNode_v2, node, place.graph, place.after, NULL, place.count, &params));
  made->handle = params.handle;
  made->body = params.body[0];
  return GS_OK;
}

void gs_cuda_load_programs(gs_runtime *runtime, void *library) {
  gs_binder from = {.library = library, .wrappable = true};
#define X(field, hip, symbol, required, parameters) GS_BIND_ENTRY(from, runtime->field, symbol, required)
  GS_PROGRAM_API(X)
#undef X
#define X(symbol, required, parameters) GS_BIND_ENTRY(from, cuda.symbol, symbol, required)
  GS_CUDA_PROGRAM_API(X)
#undef X
  runtime->nodes = (gs_node_calls){
      .add_kernel = cuda.cuGraphAddKernelNode_v2.call ? add_kernel : NULL,
      .set_kernel = cuda.cuGraphExecKernelNodeSetParams_v2.call ? set_kernel : NULL,
      .update = cuda.cuGraphExecUpdate_v2.call ? update : NULL,
      .add_conditional = cuda.cuGraphConditionalHandleCreate.call && cuda.cuGraphAddNode_v2.call ? add_conditional : NULL,
  };
}
