// Single operations on a device. A goroutine may move between threads, so each
// first makes the device current on the one that it is called on.
#ifndef GPUSPIN_DEVICE_H
#define GPUSPIN_DEVICE_H

#include "runtime.h"

gs_status gs_device_describe(gs_device *device, int ordinal, gs_description *out);
gs_status gs_device_open(gs_device *device, const void *image);
gs_status gs_device_bind(const gs_device *device);
gs_status gs_device_reset(const gs_device *device);
gs_status gs_device_memory(const gs_device *device, size_t *free_bytes, size_t *total_bytes);
gs_status gs_device_set_profiling(const gs_device *device, bool on);
gs_status gs_peer_enable(const gs_device *device, const gs_device *peer, int *possible);

gs_status gs_partitions_make(const gs_device *device, int multiprocessors, gs_partition *parts, int count);
gs_status gs_partitions_release(const gs_device *device, gs_partition *parts, int count);

gs_status gs_buffer_alloc(const gs_device *device, bool on_host, size_t bytes, void **memory);
gs_status gs_buffer_free(const gs_device *device, bool on_host, void *memory);

typedef enum { GS_TO_DEVICE, GS_TO_HOST, GS_ON_DEVICE } gs_direction;

// part may be NULL.
gs_status gs_stream_create(const gs_device *device, const gs_partition *part, void **stream);
gs_status gs_stream_destroy(const gs_device *device, void *stream);
gs_status gs_stream_sync(const gs_device *device, void *stream);
gs_status gs_stream_query(const gs_device *device, void *stream);
gs_status gs_stream_wait(const gs_device *device, void *stream, void *event);
gs_status gs_stream_copy(const gs_device *device, void *stream, gs_direction direction, void *to, void *from, size_t bytes);

// gs_launch_<name> launches a kernel of the table.
#define X(name, symbol, parameters) \
  gs_status gs_launch_##name(const gs_device *device, void *stream, unsigned grid, unsigned block, gs_##name##_args args);
GS_KERNELS(X)
#undef X

gs_status gs_event_create(const gs_device *device, void **event);
gs_status gs_event_destroy(const gs_device *device, void *event);
gs_status gs_event_record(const gs_device *device, void *event, void *stream);
gs_status gs_event_sync(const gs_device *device, void *event);
gs_status gs_event_elapsed(const gs_device *device, void *start, void *stop, float *ms);

// HIP's executable graph may point into the graph it came from, so both are kept.
typedef struct {
  void *graph, *exec;
} gs_graph;

gs_status gs_capture_begin(const gs_device *device, void *stream);
gs_status gs_capture_end(const gs_device *device, void *stream, gs_graph *out);
gs_status gs_graph_launch(const gs_device *device, void *stream, gs_graph graph);
gs_status gs_graph_destroy(const gs_device *device, gs_graph graph);

// gs_kernel_launch does not bind the device: it is the timed loop's launch.
static inline gs_status gs_kernel_launch(const gs_runtime *runtime, const gs_kernel *k) {
  return GS_CALL(runtime->launch, k->function, k->grid, 1, 1, k->block, 1, 1, 0, k->stream, k->params, NULL);
}

#endif
