// Batches of packets as graphs. They are made before the timed region, and a
// launch only copies them to the ring.
#include <stdlib.h>
#include <string.h>

#include "queue.h"

// Each pack_<name> lays a launch's parameters out as the kernel reads them.
#define P(field) memcpy(&args->field, *params++, sizeof args->field);
#define X(name, symbol, parameters)                       \
  static void pack_##name(void *buffer, void **params) {  \
    gs_##name##_args *args = buffer;                      \
    parameters                                            \
  }
GS_KERNELS(X)
#undef X
#undef P

#define X(name, symbol, parameters) {pack_##name, sizeof(gs_##name##_args)},
static const struct {
  void (*pack)(void *buffer, void **params);
  size_t bytes;
} layouts[] = {GS_KERNELS(X)};
#undef X

struct gs_batch {
  gs_queue *queue;
  gs_hsa_packet *packets;  // until it is instantiated, their arguments are offsets
  uint64_t count, capacity;
  char *staged;  // the arguments, in ordinary memory
  size_t staged_bytes, staged_capacity;
  void *arguments;  // where the device reads them
};

static int capture_begin(void *handle, int mode) {
  (void)mode;
  gs_queue *queue = handle;
  queue->capture = calloc(1, sizeof *queue->capture);
  if (!queue->capture) return GS_HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  queue->capture->queue = queue;
  return 0;
}

static bool make_room(gs_batch *batch, size_t argument_bytes) {
  if (batch->count == batch->capacity) {
    gs_hsa_packet *grown = realloc(batch->packets, (2 * batch->capacity + 1) * sizeof *grown);
    if (!grown) return false;
    batch->packets = grown;
    batch->capacity = 2 * batch->capacity + 1;
  }
  if (batch->staged_bytes + argument_bytes > batch->staged_capacity) {
    char *grown = realloc(batch->staged, 2 * batch->staged_capacity + argument_bytes);
    if (!grown) return false;
    batch->staged = grown;
    batch->staged_capacity = 2 * batch->staged_capacity + argument_bytes;
  }
  return true;
}

// A kernel's packet has no fence. The ledger's counter is an atomic of the whole
// GPU's scope and its record has the system's, so neither waits in a cache.
//
// The first packet keeps its barrier bit even with overlap. Batches take turns as
// graphs do, so the ledger needs the records of one before those of the next.
static int capture(const gs_kernel *launch, bool in_order) {
  enum { CACHE_LINE = 64, ONE_DIMENSION = 1 << 16 };
  const gs_queue_kernel *kernel = launch->function;
  gs_batch *batch = ((gs_queue *)launch->stream)->capture;
  if (!batch) return GS_NOT_SUPPORTED;
  // The compiler may add hidden arguments. No kernel here reads them, so they stay zero.
  size_t bytes = kernel->argument_bytes > layouts[kernel->id].bytes ? kernel->argument_bytes : layouts[kernel->id].bytes;
  bytes = (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
  if (!make_room(batch, bytes)) return GS_HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  layouts[kernel->id].pack(memset(batch->staged + batch->staged_bytes, 0, bytes), launch->params);
  batch->packets[batch->count] = (gs_hsa_packet){
      .full_header = GS_HSA_PACKET_TYPE_KERNEL_DISPATCH | (in_order || batch->count == 0 ? GS_PACKET_BARRIER : 0) | ONE_DIMENSION,
      .workgroup_size_x = (uint16_t)launch->block,
      .workgroup_size_y = 1,
      .workgroup_size_z = 1,
      .grid_size_x = launch->grid * launch->block,
      .grid_size_y = 1,
      .grid_size_z = 1,
      .private_segment_size = kernel->private_bytes,
      .group_segment_size = kernel->group_bytes,
      .kernel_object = kernel->object,
      .kernarg_address = (void *)(uintptr_t)batch->staged_bytes,
  };
  batch->count++;
  batch->staged_bytes += bytes;
  return 0;
}

static int capture_in_order(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                            unsigned shared_bytes, void *stream, void **params, void **extra) {
  if (gy != 1 || gz != 1 || by != 1 || bz != 1 || shared_bytes || extra) return GS_NOT_SUPPORTED;
  return capture(&(gs_kernel){function, stream, gx, bx, params}, true);
}

static const char building[] = "building a batch of packets";

static gs_status capture_overlapped(const gs_kernel *launch) {
  gs_enter(building);
  return gs_leave(building, capture(launch, false));
}

static int capture_end(void *handle, void **batch) {
  gs_queue *queue = handle;
  *batch = queue->capture;
  queue->capture = NULL;
  return 0;
}

static int instantiate(void **exec, void *handle, unsigned long long flags) {
  (void)flags;
  gs_batch *batch = handle;
  int code = gs_hsa.hsa_memory_allocate(batch->queue->agent->argument_region, batch->staged_bytes, &batch->arguments);
  if (code) return code;
  memcpy(batch->arguments, batch->staged, batch->staged_bytes);
  free(batch->staged);
  batch->staged = NULL;
  for (gs_hsa_packet *p = batch->packets; p < batch->packets + batch->count; p++) {
    p->kernarg_address = (char *)batch->arguments + (uintptr_t)p->kernarg_address;
  }
  batch->queue->new_arguments = true;
  *exec = batch;
  return 0;
}

static int launch(void *exec, void *queue) {
  const gs_batch *batch = exec;
  return gs_queue_write(queue, batch->packets, batch->count);
}

// A batch is destroyed before its queue, whose kernels may still need the arguments.
// After an error nothing says that they have stopped, so the arguments are left.
static int free_arguments(void *exec) {
  const gs_batch *batch = exec;
  int code = gs_queue_sync(batch->queue);
  return code ? code : gs_hsa.hsa_memory_free(batch->arguments);
}

static int destroy(void *handle) {
  gs_batch *batch = handle;
  free(batch->staged);
  free(batch->packets);
  free(batch);
  return 0;
}

void gs_queue_fill_batches(gs_runtime *table) {
  GS_QUEUE_ENTRY(table->capture_begin, capture_begin, building);
  GS_QUEUE_ENTRY(table->launch, capture_in_order, building);
  GS_QUEUE_ENTRY(table->capture_end, capture_end, building);
  GS_QUEUE_ENTRY(table->graph_instantiate, instantiate, "hsa_memory_allocate");
  GS_QUEUE_ENTRY(table->graph_launch, launch, "a write to an HSA queue");
  GS_QUEUE_ENTRY(table->graph_exec_destroy, free_arguments, "hsa_memory_free");
  GS_QUEUE_ENTRY(table->graph_destroy, destroy, building);
  table->vendor.launch_overlapped = capture_overlapped;
}
