// Packets written straight to AMD's hardware queues, below HIP.
//
// This fills a second function table for a HIP device, so the timed loop is the
// usual one. In it a stream is an HSA queue, a graph is a batch of ready-made
// packets, and a sync or an event is a barrier packet with a signal. Kernels can
// only be captured, and not launched one by one.
#ifndef GPUSPIN_QUEUE_H
#define GPUSPIN_QUEUE_H

#include "queue_api.h"
#include "runtime.h"

typedef struct {
  gs_kernel_id id;
  uint64_t object;
  uint32_t argument_bytes, private_bytes, group_bytes;
} gs_queue_kernel;

// A GPU as ROCr knows it.
typedef struct {
  // Set by the owner before gs_agent_open.
  const gs_device *hip;
  uint32_t domain, address;  // on PCI: the address is bus:8, device:5, function:3
  uint32_t multiprocessors;  // as HIP counts them
  bool paired;  // whether HIP may count compute units by the pair

  gs_device device;  // for the loop
  gs_hsa_handle handle, argument_region;
  uint32_t compute_units;
  uint64_t ticks_per_second;
  gs_queue_kernel kernels[GS_KERNEL_COUNT];
} gs_agent;

// gs_queue_load fills table, and returns NULL or the name of a missing symbol.
const char *gs_queue_load(gs_runtime *table, const gs_runtime *hip, void *library);
// gs_agent_open loads the kernels, with counters of their own. image must last.
gs_status gs_agent_open(gs_agent *agent, const gs_runtime *table, const void *image, size_t bytes);

// Between queue.c, queue_ring.c and queue_batch.c.

typedef struct {
#define X(result, symbol, parameters) result(*symbol) parameters;
  GS_HSA_API(X)
#undef X
} gs_hsa_table;
extern gs_hsa_table gs_hsa;

// gs_bound_agent is that of the device last bound on this thread.
const gs_agent *gs_bound_agent(void);

enum {
  GS_PACKET_BARRIER = 1 << GS_HSA_PACKET_HEADER_BARRIER,
  GS_PACKET_ACQUIRE = GS_HSA_FENCE_SCOPE_SYSTEM << GS_HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE,
  GS_PACKET_RELEASE = GS_HSA_FENCE_SCOPE_SYSTEM << GS_HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE,
};

typedef struct gs_batch gs_batch;

// One thread at a time uses a queue.
typedef struct {
  const gs_agent *agent;
  gs_hsa_queue *hsa;
  uint64_t written;  // packets
  gs_hsa_handle syncs;  // counts the barriers of syncs that are still queued
  bool unsynced;  // packets follow the last such barrier
  bool new_arguments;  // the host has written some since the last acquire
  bool intercepted;  // by a profiler
  int error;  // shared: set by ROCr's thread
  gs_batch *capture;
} gs_queue;

// gs_queue_write waits for room, writes the packets and rings the doorbell.
int gs_queue_write(gs_queue *queue, const gs_hsa_packet *packets, uint64_t count);
int gs_queue_sync(void *queue);
void gs_queue_fill_streams(gs_runtime *table);
void gs_queue_fill_batches(gs_runtime *table);

// The name is what an error or a stall shows.
#define GS_QUEUE_ENTRY(entry, function, shown) ((entry).call = (function), (entry).name = (shown))

#endif
