// HSA queues as streams: writing to the ring, and the barriers for syncs and events.
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "queue.h"

enum { RING_PACKETS = 16384 };  // as in HIP's own queues

static int error_of(const gs_queue *queue) { return __atomic_load_n(&queue->error, __ATOMIC_ACQUIRE); }

static void note_error(int status, gs_hsa_queue *source, void *queue) {
  (void)source;
  __atomic_store_n(&((gs_queue *)queue)->error, status, __ATOMIC_RELEASE);
}

// A slot is free once the read index has passed it. Like HIP, this leaves one empty.
//
// ROCr hands a profiler all the packets that are waiting at a doorbell, and 7.2
// overruns its heap if more than 256 of them run past the ring's end. So under a
// profiler a new lap begins only when the last has been taken.
static bool has_room(const gs_queue *queue, uint64_t count) {
  uint64_t waiting = queue->written - gs_hsa.hsa_queue_load_read_index_scacquire(queue->hsa);
  if (queue->intercepted && queue->written % queue->hsa->size == 0) return waiting == 0;
  return waiting + count < queue->hsa->size;
}

// The ring may be write-combined memory, whose stores a release alone does not order.
static void fence_stores(void) {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#else
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

// The device may read a slot before the doorbell rings, and takes it as soon as
// its header is valid. So each header follows its body, in one atomic store.
static void write_piece(gs_queue *queue, const gs_hsa_packet *packets, uint64_t count) {
  const size_t body = sizeof packets->full_header;
  gs_hsa_packet *slots = (gs_hsa_packet *)queue->hsa->base_address + queue->written % queue->hsa->size;
  queue->written = gs_hsa.hsa_queue_add_write_index_relaxed(queue->hsa, count) + count;
  for (uint64_t i = 0; i < count; i++) memcpy((char *)&slots[i] + body, (const char *)&packets[i] + body, sizeof *packets - body);
  fence_stores();
  uint32_t first = packets->full_header;
  // Arguments never change, so one acquire makes them all visible to every later kernel.
  if (queue->new_arguments && (first & 0xff) == GS_HSA_PACKET_TYPE_KERNEL_DISPATCH) {
    first |= GS_PACKET_ACQUIRE;
    queue->new_arguments = false;
  }
  __atomic_store_n(&slots->full_header, first, __ATOMIC_RELEASE);
  for (uint64_t i = 1; i < count; i++) __atomic_store_n(&slots[i].full_header, packets[i].full_header, __ATOMIC_RELEASE);
  gs_hsa.hsa_signal_store_screlease(queue->hsa->doorbell_signal, (int64_t)queue->written - 1);
}

// A batch takes a second doorbell where it meets the ring's end. One of over
// half the ring goes in pieces, so that the device works while the rest waits.
int gs_queue_write(gs_queue *queue, const gs_hsa_packet *packets, uint64_t count) {
  const uint64_t size = queue->hsa->size;
  for (uint64_t piece; count > 0; packets += piece, count -= piece) {
    piece = size - queue->written % size;
    if (piece > size / 2) piece = size / 2;
    if (piece > count) piece = count;
    while (!error_of(queue) && !has_room(queue, piece)) sched_yield();
    if (error_of(queue)) break;
    write_piece(queue, packets, piece);
    queue->unsynced = true;
  }
  return error_of(queue);
}

// The signal is back at 0 once all earlier kernels have ended, and the host can see their records.
static int write_barrier(gs_queue *queue, gs_hsa_handle signal) {
  gs_hsa.hsa_signal_add_relaxed(signal, 1);
  uint32_t header = GS_HSA_PACKET_TYPE_BARRIER_AND | GS_PACKET_BARRIER | GS_PACKET_RELEASE;
  return gs_queue_write(queue, &(gs_hsa_packet){.full_header = header, .completion_signal = signal}, 1);
}

// It spins for 100 us and then sleeps, waking every 10 ms to look for an error.
static int await(const gs_queue *queue, gs_hsa_handle signal) {
  uint64_t second = queue->agent->ticks_per_second;
  int64_t left = gs_hsa.hsa_signal_wait_scacquire(signal, GS_HSA_SIGNAL_CONDITION_EQ, 0, second / 10000, GS_HSA_WAIT_STATE_ACTIVE);
  while (left != 0 && !error_of(queue)) {
    left = gs_hsa.hsa_signal_wait_scacquire(signal, GS_HSA_SIGNAL_CONDITION_EQ, 0, second / 100, GS_HSA_WAIT_STATE_BLOCKED);
  }
  return error_of(queue);
}

static int begin_sync(gs_queue *queue) {
  int code = queue->unsynced ? write_barrier(queue, queue->syncs) : error_of(queue);
  queue->unsynced = false;
  return code;
}

int gs_queue_sync(void *handle) {
  gs_queue *queue = handle;
  int code = begin_sync(queue);
  return code ? code : await(queue, queue->syncs);
}

// The read index does not say that a kernel has ended, so a query needs a barrier too.
static int query(void *handle) {
  gs_queue *queue = handle;
  if (queue->unsynced && !error_of(queue) && !has_room(queue, 1)) return GS_NOT_READY;
  int code = begin_sync(queue);
  return code || gs_hsa.hsa_signal_load_scacquire(queue->syncs) == 0 ? code : GS_NOT_READY;
}

static int destroy(void *handle) {
  gs_queue *queue = handle;
  int synced = queue->hsa ? gs_queue_sync(queue) : 0;
  int destroyed = queue->hsa ? gs_hsa.hsa_queue_destroy(queue->hsa) : 0;
  if (queue->syncs.handle) gs_hsa.hsa_signal_destroy(queue->syncs);
  free(queue);
  return synced ? synced : destroyed;
}

static int create(void **handle, unsigned flags) {
  (void)flags;
  gs_queue *queue = calloc(1, sizeof *queue);
  if (!queue) return GS_HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  queue->agent = gs_bound_agent();
  int code = gs_hsa.hsa_signal_create(0, 0, NULL, &queue->syncs);
  if (!code) code = gs_hsa.hsa_queue_create(queue->agent->handle, RING_PACKETS, GS_HSA_QUEUE_TYPE_SINGLE, note_error, queue, UINT32_MAX, UINT32_MAX, &queue->hsa);
  // This gives times to the packets that have a signal, which no kernel does.
  if (!code) code = gs_hsa.hsa_amd_profiling_set_profiler_enabled(queue->hsa, 1);
  if (code) {
    destroy(queue);
    return code;
  }
  // A signal begins with its kind. A profiler's queue has an ordinary one for a doorbell.
  queue->intercepted = *(const int64_t *)(uintptr_t)queue->hsa->doorbell_signal.handle == GS_AMD_SIGNAL_KIND_USER;
  *handle = queue;
  return 0;
}

// ROCr takes a bit for each compute unit, where HIP's mask may have one for a pair.
static int set_mask(const gs_queue *queue, const gs_partition *part) {
  const gs_agent *agent = queue->agent;
  uint32_t mask[2 * GS_MASK_WORDS] = {0}, given = 0;
  for (uint32_t word = 0; word < part->mask_words; word++) given += (uint32_t)__builtin_popcount(part->mask[word]);
  bool by_pair = agent->paired && agent->compute_units >= 2 * agent->multiprocessors && given == (uint32_t)part->multiprocessors;
  uint32_t width = by_pair ? 2 : 1, bits = part->mask_words * 32 * width;
  for (uint32_t bit = 0; bit < bits; bit++) mask[bit / 32] |= (part->mask[bit / width / 32] >> bit / width % 32 & 1) << bit % 32;
  return gs_hsa.hsa_amd_queue_cu_set_mask(queue->hsa, bits, mask);
}

static gs_status create_in_partition(const gs_partition *part, void **handle) {
  static const char call[] = "hsa_amd_queue_cu_set_mask";
  GS_TRY(GS_CALL(gs_bound_agent()->device.runtime->stream_create, handle, 0));
  gs_enter(call);
  return gs_leave(call, set_mask(*handle, part));
}

typedef struct {
  gs_hsa_handle signal;
  const gs_queue *queue;  // where it was last recorded
} event;

static int event_create(void **handle, unsigned flags) {
  (void)flags;
  event *made = calloc(1, sizeof *made);
  int code = made ? gs_hsa.hsa_signal_create(0, 0, NULL, &made->signal) : GS_HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  if (code) {
    free(made);
    return code;
  }
  *handle = made;
  return 0;
}

static int event_record(void *handle, void *queue) {
  event *e = handle;
  e->queue = queue;
  return write_barrier(queue, e->signal);
}

static int event_sync(void *handle) {
  const event *e = handle;
  return e->queue ? await(e->queue, e->signal) : 0;
}

static int event_elapsed(float *ms, void *start, void *stop) {
  const event *first = start, *second = stop;
  const gs_agent *agent = second->queue->agent;
  gs_hsa_times from = {0}, to = {0};
  int code = gs_hsa.hsa_amd_profiling_get_dispatch_time(agent->handle, first->signal, &from);
  if (!code) code = gs_hsa.hsa_amd_profiling_get_dispatch_time(agent->handle, second->signal, &to);
  *ms = (float)((double)(int64_t)(to.end - from.end) * 1e3 / (double)agent->ticks_per_second);
  return code;
}

// An event is destroyed before its queue. After an error its signal is left, since a barrier may still name it.
static int event_destroy(void *handle) {
  int code = event_sync(handle);
  if (!code) code = gs_hsa.hsa_signal_destroy(((event *)handle)->signal);
  free(handle);
  return code;
}

void gs_queue_fill_streams(gs_runtime *table) {
  GS_QUEUE_ENTRY(table->stream_create, create, "hsa_queue_create");
  GS_QUEUE_ENTRY(table->stream_destroy, destroy, "hsa_queue_destroy");
  GS_QUEUE_ENTRY(table->stream_sync, gs_queue_sync, "hsa_signal_wait_scacquire");
  GS_QUEUE_ENTRY(table->stream_query, query, "hsa_signal_load_scacquire");
  GS_QUEUE_ENTRY(table->event_create, event_create, "hsa_signal_create");
  GS_QUEUE_ENTRY(table->event_destroy, event_destroy, "hsa_signal_destroy");
  GS_QUEUE_ENTRY(table->event_record, event_record, "a write to an HSA queue");
  GS_QUEUE_ENTRY(table->event_sync, event_sync, "hsa_signal_wait_scacquire");
  GS_QUEUE_ENTRY(table->event_elapsed, event_elapsed, "hsa_amd_profiling_get_dispatch_time");
  table->vendor.partition_stream = create_in_partition;
}
