// HIP's calls for stress programs.
#include "../internal/system/loader/bind.h"
#include "runtime.h"

static struct {
#define X(symbol, required, parameters) GS_ENTRY(parameters) symbol;
  GS_HIP_PROGRAM_API(X)
#undef X
} hip;

static gs_hip_node node_of(const gs_any_launch *l) {
  return (gs_hip_node){
      .block = {l->block[0], l->block[1], l->block[2]},
      .function = l->function,
      .grid = {l->grid[0], l->grid[1], l->grid[2]},
      .params = l->params,
      .shared_bytes = l->shared_bytes,
  };
}

static gs_status add_kernel(void **node, gs_place place, const gs_any_launch *launch) {
  gs_hip_node params = node_of(launch);
  return GS_CALL(hip.hipGraphAddKernelNode, node, place.graph, place.after, place.count, &params);
}

static gs_status set_kernel(void *exec, void *node, const gs_any_launch *launch) {
  gs_hip_node params = node_of(launch);
  return exec ? GS_CALL(hip.hipGraphExecKernelNodeSetParams, exec, node, &params)
              : GS_CALL(hip.hipGraphKernelNodeSetParams, node, &params);
}

static gs_status update(void *exec, void *graph) { return GS_CALL(hip.hipGraphExecUpdate, exec, graph, &(void *){0}, &(int){0}); }

void gs_hip_load_programs(gs_runtime *runtime, void *library) {
  gs_binder from = {.library = library, .wrappable = true};
#define X(field, symbol, cuda, required, parameters) GS_BIND_ENTRY(from, runtime->field, symbol, required)
  GS_PROGRAM_API(X)
#undef X
#define X(symbol, required, parameters) GS_BIND_ENTRY(from, hip.symbol, symbol, required)
  GS_HIP_PROGRAM_API(X)
#undef X
  runtime->nodes = (gs_node_calls){
      .add_kernel = hip.hipGraphAddKernelNode.call ? add_kernel : NULL,
      .set_kernel = hip.hipGraphExecKernelNodeSetParams.call ? set_kernel : NULL,
      .update = hip.hipGraphExecUpdate.call ? update : NULL,
  };
}
