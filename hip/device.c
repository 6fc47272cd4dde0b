#include "device.h"

#include "marker.h"

// ON binds the device and then makes one call from the table.
#define ON(device, field, ...)                                                   \
  __extension__({                                                                \
    gs_status bound = gs_device_bind(device);                                    \
    bound.code ? bound : GS_CALL((device)->runtime->field, __VA_ARGS__);         \
  })

gs_status gs_device_describe(gs_device *device, int ordinal, gs_description *out) {
  const gs_runtime *runtime = device->runtime;
  GS_TRY(GS_CALL(runtime->device_get, &device->handle, ordinal));
  GS_TRY(GS_CALL(runtime->device_name, out->name, sizeof out->name - 1, device->handle));
  GS_TRY(GS_CALL(runtime->device_bus_id, out->bus_id, sizeof out->bus_id - 1, device->handle));
  GS_TRY(GS_CALL(runtime->device_memory, &out->memory_bytes, device->handle));
  return runtime->vendor.describe(device, out);
}

gs_status gs_device_open(gs_device *device, const void *image) {
  const gs_runtime *runtime = device->runtime;
  void *module = NULL;
  if (runtime->vendor.open) GS_TRY(runtime->vendor.open(device));
  GS_TRY(ON(device, module_load, &module, image));
  for (gs_kernel_id k = 0; k < GS_KERNEL_COUNT; k++) {
    GS_TRY(GS_CALL(runtime->module_function, &device->kernels[k], module, gs_kernel_symbol(k)));
  }
  return runtime->vendor.find_counters ? runtime->vendor.find_counters(device, module) : GS_OK;
}

gs_status gs_device_bind(const gs_device *device) {
  return device->runtime->vendor.bind ? device->runtime->vendor.bind(device) : GS_OK;
}

gs_status gs_device_reset(const gs_device *device) {
  GS_TRY(ON(device, device_sync));
  return device->runtime->vendor.reset ? device->runtime->vendor.reset(device) : GS_OK;
}

gs_status gs_device_memory(const gs_device *device, size_t *free_bytes, size_t *total_bytes) {
  return ON(device, memory_info, free_bytes, total_bytes);
}

gs_status gs_device_set_profiling(const gs_device *device, bool on) {
  GS_TRY(gs_device_bind(device));
  gs_markers_set_profiling(on);
  return device->runtime->vendor.set_profiling ? device->runtime->vendor.set_profiling(on) : GS_OK;
}

gs_status gs_peer_enable(const gs_device *device, const gs_device *peer, int *possible) {
  GS_TRY(ON(device, can_access_peer, possible, device->handle, peer->handle));
  if (!*possible) return GS_OK;
  gs_status status = device->runtime->vendor.enable_peer(peer);
  return status.code == GS_PEER_ALREADY_ENABLED ? GS_OK : status;
}

gs_status gs_partitions_make(const gs_device *device, int multiprocessors, gs_partition *parts, int count) {
  GS_TRY(gs_device_bind(device));
  return device->runtime->vendor.split(device, multiprocessors, parts, count);
}

gs_status gs_partitions_release(const gs_device *device, gs_partition *parts, int count) {
  gs_status status = gs_device_bind(device);
  for (int p = 0; p < count && device->runtime->vendor.release_partition; p++) {
    status = gs_first(status, device->runtime->vendor.release_partition(&parts[p]));
  }
  return status;
}

gs_status gs_buffer_alloc(const gs_device *device, bool on_host, size_t bytes, void **memory) {
  if (on_host) return ON(device, host_alloc, memory, bytes, GS_HOST_PORTABLE | GS_HOST_MAPPED);
  return ON(device, device_alloc, memory, bytes);
}

gs_status gs_buffer_free(const gs_device *device, bool on_host, void *memory) {
  if (on_host) return ON(device, host_free, memory);
  return ON(device, device_free, memory);
}

gs_status gs_stream_create(const gs_device *device, const gs_partition *part, void **stream) {
  if (!part) return ON(device, stream_create, stream, GS_STREAM_NON_BLOCKING);
  GS_TRY(gs_device_bind(device));
  return device->runtime->vendor.partition_stream(part, stream);
}

gs_status gs_stream_destroy(const gs_device *device, void *stream) { return ON(device, stream_destroy, stream); }
gs_status gs_stream_sync(const gs_device *device, void *stream) { return ON(device, stream_sync, stream); }
gs_status gs_stream_query(const gs_device *device, void *stream) { return ON(device, stream_query, stream); }

gs_status gs_stream_wait(const gs_device *device, void *stream, void *event) {
  return ON(device, stream_wait_event, stream, event, 0);
}

gs_status gs_stream_copy(const gs_device *device, void *stream, gs_direction direction, void *to, void *from, size_t bytes) {
  if (direction == GS_TO_DEVICE) return ON(device, copy_to_device, to, from, bytes, stream);
  if (direction == GS_TO_HOST) return ON(device, copy_to_host, to, from, bytes, stream);
  return ON(device, copy_on_device, to, from, bytes, stream);
}

#define X(name, symbol, parameters)                                                                                     \
  gs_status gs_launch_##name(const gs_device *device, void *stream, unsigned grid, unsigned block, gs_##name##_args args) { \
    gs_params params = gs_##name##_params(&args);                                                                       \
    GS_TRY(gs_device_bind(device));                                                                                     \
    return gs_kernel_launch(device->runtime, &(gs_kernel){device->kernels[GS_KERNEL_##name], stream, grid, block, params.at}); \
  }
GS_KERNELS(X)
#undef X

gs_status gs_event_create(const gs_device *device, void **event) { return ON(device, event_create, event, 0); }
gs_status gs_event_destroy(const gs_device *device, void *event) { return ON(device, event_destroy, event); }
gs_status gs_event_sync(const gs_device *device, void *event) { return ON(device, event_sync, event); }

gs_status gs_event_record(const gs_device *device, void *event, void *stream) {
  return ON(device, event_record, event, stream);
}

gs_status gs_event_elapsed(const gs_device *device, void *start, void *stop, float *ms) {
  return ON(device, event_elapsed, ms, start, stop);
}

gs_status gs_capture_begin(const gs_device *device, void *stream) {
  return ON(device, capture_begin, stream, GS_CAPTURE_THREAD_LOCAL);
}

gs_status gs_capture_end(const gs_device *device, void *stream, gs_graph *out) {
  const gs_runtime *runtime = device->runtime;
  GS_TRY(GS_CALL(runtime->capture_end, stream, &out->graph));
  GS_TRY(GS_CALL(runtime->graph_instantiate, &out->exec, out->graph, 0));
  // Otherwise the first replay would pay for the upload, inside the timed region.
  return runtime->vendor.upload_graph ? runtime->vendor.upload_graph(out->exec, stream) : GS_OK;
}

gs_status gs_graph_launch(const gs_device *device, void *stream, gs_graph graph) {
  return ON(device, graph_launch, graph.exec, stream);
}

gs_status gs_graph_destroy(const gs_device *device, gs_graph graph) {
  gs_status status = gs_device_bind(device);
  if (graph.exec) status = gs_first(status, GS_CALL(device->runtime->graph_exec_destroy, graph.exec));
  if (graph.graph) status = gs_first(status, GS_CALL(device->runtime->graph_destroy, graph.graph));
  return status;
}
