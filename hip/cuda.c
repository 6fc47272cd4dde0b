// Where CUDA's driver API differs from HIP.
#include <stdio.h>
#include <stdlib.h>

#include "../internal/system/loader/bind.h"
#include "runtime.h"

static struct {
#define X(symbol, required, parameters) GS_ENTRY(parameters) symbol;
  GS_CUDA_API(X)
#undef X
} cuda;

static const char *error_name(int code) {
  const char *name = NULL;
  return cuda.cuGetErrorName.call(code, &name) == 0 ? name : NULL;
}

static gs_status describe(const gs_device *device, gs_description *out) {
  const gs_runtime *runtime = device->runtime;
  int major = 0, minor = 0;
  GS_TRY(GS_CALL(runtime->device_attribute, &major, GS_CUDA_ATTRIBUTE_MAJOR, device->handle));
  GS_TRY(GS_CALL(runtime->device_attribute, &minor, GS_CUDA_ATTRIBUTE_MINOR, device->handle));
  snprintf(out->architecture, sizeof out->architecture, "sm_%d%d", major, minor);
  out->wall_clock_khz = 1000000;  // %globaltimer counts nanoseconds
  GS_TRY(GS_CALL(runtime->device_attribute, &out->multiprocessors, GS_CUDA_ATTRIBUTE_MULTIPROCESSORS, device->handle));
  GS_TRY(GS_CALL(runtime->device_attribute, &out->max_block, GS_CUDA_ATTRIBUTE_MAX_BLOCK, device->handle));
  return GS_CALL(runtime->device_attribute, &out->integrated, GS_CUDA_ATTRIBUTE_INTEGRATED, device->handle);
}

// The primary context is the one that NCCL and other runtime API users share.
static gs_status open_device(gs_device *device) {
  return GS_CALL(cuda.cuDevicePrimaryCtxRetain, &device->context, device->handle);
}

static gs_status bind(const gs_device *device) { return GS_CALL(cuda.cuCtxSetCurrent, device->context); }

static gs_status reset(const gs_device *device) { return GS_CALL(cuda.cuDevicePrimaryCtxReset_v2, device->handle); }

static gs_status enable_peer(const gs_device *peer) { return GS_CALL(cuda.cuCtxEnablePeerAccess, peer->context, 0); }

static gs_status launch_overlapped(const gs_kernel *k) {
  gs_cuda_attribute programmatic = {.id = GS_CUDA_LAUNCH_PROGRAMMATIC, .value = 1};
  gs_cuda_launch config = {{k->grid, 1, 1}, {k->block, 1, 1}, 0, k->stream, &programmatic, 1};
  return GS_CALL(cuda.cuLaunchKernelEx, &config, k->function, k->params, NULL);
}

static gs_status upload_graph(void *exec, void *stream) { return GS_CALL(cuda.cuGraphUpload, exec, stream); }

// Drivers before CUDA 11.7 cannot write from a stream.
static gs_status find_counters(gs_device *device, void *module) {
  if (!cuda.cuStreamWriteValue32_v2.call) return GS_OK;
  return GS_CALL(cuda.cuModuleGetGlobal_v2, (void **)&device->counters, NULL, module, GS_COUNTERS_SYMBOL);
}

static gs_status write_word(void *stream, gs_u32 *address, gs_u32 value) {
  return GS_CALL(cuda.cuStreamWriteValue32_v2, stream, address, value, 0);
}

static gs_status set_profiling(bool on) { return on ? GS_CALL(cuda.cuProfilerStart) : GS_CALL(cuda.cuProfilerStop); }

// The driver rounds a share up to what the chip can split, which may leave too
// few groups, so smaller shares are tried in turn.
static gs_status split_evenly(const gs_device *device, gs_cuda_resource *groups, unsigned count) {
  gs_cuda_resource whole = {0}, rest = {0};
  GS_TRY(GS_CALL(cuda.cuDeviceGetDevResource, device->handle, &whole, GS_CUDA_RESOURCE_SM));
  gs_status status = GS_OK;
  for (unsigned share = whole.multiprocessors / count; share > 0; share--) {
    unsigned made = count;
    status = GS_CALL(cuda.cuDevSmResourceSplitByCount, groups, &made, &whole, &rest, GS_CUDA_SPLIT_IGNORE_COSCHEDULING, share);
    if (status.code == 0 && made == count) return GS_OK;
  }
  return gs_first(status, (gs_status){GS_NOT_SUPPORTED, cuda.cuDevSmResourceSplitByCount.name});
}

static gs_status make_partition(const gs_device *device, gs_cuda_resource *group, gs_partition *part) {
  void *description = NULL;
  part->multiprocessors = (int)group->multiprocessors;
  GS_TRY(GS_CALL(cuda.cuDevResourceGenerateDesc, &description, group, 1));
  return GS_CALL(cuda.cuGreenCtxCreate, &part->green_context, description, device->handle, GS_CUDA_GREEN_DEFAULT_STREAM);
}

static gs_status split(const gs_device *device, int multiprocessors, gs_partition *parts, int count) {
  (void)multiprocessors;
  gs_cuda_resource *groups = calloc((size_t)count, sizeof *groups);
  if (!groups) return (gs_status){GS_OUT_OF_MEMORY, "calloc"};
  gs_status status = split_evenly(device, groups, (unsigned)count);
  for (int p = 0; p < count && status.code == 0; p++) status = make_partition(device, &groups[p], &parts[p]);
  free(groups);
  return status;
}

static gs_status release_partition(gs_partition *part) {
  return part->green_context ? GS_CALL(cuda.cuGreenCtxDestroy, part->green_context) : GS_OK;
}

static gs_status partition_stream(const gs_partition *part, void **stream) {
  return GS_CALL(cuda.cuGreenCtxStreamCreate, stream, part->green_context, GS_STREAM_NON_BLOCKING, 0);
}

const char *gs_cuda_load(gs_runtime *runtime, void *library) {
  gs_binder from = {.library = library, .wrappable = true};
#define X(field, hip, symbol, required, parameters) GS_BIND_ENTRY(from, runtime->field, symbol, required)
  GS_SHARED_API(X)
#undef X
#define X(symbol, required, parameters) GS_BIND_ENTRY(from, cuda.symbol, symbol, required)
  GS_CUDA_API(X)
#undef X
  // The first version also looks for errors in pending work, which costs 8 threads a
  // sixth of their rate. Drivers since CUDA 12.8 have a second, with the same signature.
  void *elapsed = gs_symbol(&from, "cuEventElapsedTime_v2", false);
  if (elapsed) *(void **)&runtime->event_elapsed.call = elapsed;
  runtime->vendor = (gs_vendor){
      .error_name = error_name,
      .describe = describe,
      .open = open_device,
      .bind = bind,
      .reset = reset,
      .enable_peer = enable_peer,
      .launch_overlapped = launch_overlapped,
      .upload_graph = upload_graph,
      .find_counters = find_counters,
      .write_word = write_word,
      .set_profiling = set_profiling,
      .split = split,
      .release_partition = release_partition,
      .partition_stream = partition_stream,
      .ring_flags = GS_HOST_MAPPED,
  };
  return from.missing;
}
