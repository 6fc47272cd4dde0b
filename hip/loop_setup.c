// What a loop makes before the timed region, and frees after it.
#include "loop.h"

#include <pthread.h>
#include <time.h>

// Counters are never reset, so a ring starts out as if the lap before the
// counter's had been written. That also touches every page.
static void prime_ring(const gs_loop *loop, gs_lane *lane) {
  gs_u32 size = 1u << loop->ring_shift;
  for (gs_u32 i = 0; i < size; i++) {
    gs_u32 slot = lane->first_slot + i - size;
    gs_u64 stale = GS_LAP(slot, loop->ring_shift) << GS_LAP_SHIFT;
    lane->ring[slot & (size - 1)] = (gs_record){stale, stale};
  }
}

static gs_status build_graph(const gs_loop *loop, const gs_lane *lane, uint32_t nodes, gs_u32 first_id, gs_graph *graph) {
  GS_TRY(gs_capture_begin(loop->device, lane->stream));
  gs_status status = GS_OK;
  for (uint32_t node = 0; node < nodes && status.code == 0; node++) status = gs_loop_launch_kernel(loop, lane, node, first_id + node);
  return gs_first(status, gs_capture_end(loop->device, lane->stream, graph));
}

// add_replays adds a turn for each of that many more replays, until their rotation is full.
static gs_status add_replays(const gs_loop *loop, gs_lane *lane, uint32_t nodes, uint64_t replays) {
  if (nodes == 0 || replays == 0) return GS_OK;
  gs_rotation *rotation = lane->rotations;
  while (rotation->nodes != nodes && rotation->nodes != 0) rotation++;
  rotation->nodes = nodes;
  for (; replays > 0 && rotation->count < loop->turns; replays--) {
    uint32_t turn = rotation->count++;
    rotation->first_ids[turn] = lane->ids_taken;
    lane->ids_taken += nodes;
    if (!loop->writes_ids) {
      GS_TRY(build_graph(loop, lane, nodes, rotation->first_ids[turn], &rotation->graphs[turn]));
    } else if (turn == 0) {
      // Its kernels sign with the offset of the moment, plus their place in the graph.
      GS_TRY(build_graph(loop, lane, nodes, lane->id_offset, &rotation->graphs[0]));
    }
  }
  return GS_OK;
}

// A stretch between two syncs is whole graphs and then one for the remainder.
static gs_status add_stretches(const gs_loop *loop, gs_lane *lane, uint64_t dispatches, uint64_t stretches) {
  GS_TRY(add_replays(loop, lane, loop->graph_size, dispatches / loop->graph_size * stretches));
  return dispatches == UINT64_MAX ? GS_OK : add_replays(loop, lane, (uint32_t)(dispatches % loop->graph_size), stretches);
}

static gs_status build_graphs(const gs_loop *loop, uint32_t index) {
  gs_lane *lane = &loop->lanes[index];
  for (int warmup = 0; warmup < 2; warmup++) {
    uint64_t share = gs_loop_share(loop, index, warmup);
    if (loop->sync_every && share >= loop->sync_every) {
      GS_TRY(add_stretches(loop, lane, loop->sync_every, share / loop->sync_every));
      share = share == UINT64_MAX ? 0 : share % loop->sync_every;
    }
    GS_TRY(add_stretches(loop, lane, share, 1));
  }
  return GS_CALL(loop->device->runtime->stream_sync, lane->stream);
}

// The wait counts as progress. Only the thread whose turn it is can stall.
static void await_turn(pthread_mutex_t *turn) {
  while (pthread_mutex_trylock(turn) != 0) {
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    gs_leave(NULL, 0);
  }
}

// The time that it keeps leaves out the wait for other threads.
static gs_status build_all_graphs(gs_loop *loop) {
  static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  bool in_turn = loop->device->runtime->vendor.builds_graphs_in_turn;
  if (in_turn) await_turn(&turn);
  int64_t begin = gs_now();
  gs_status status = GS_OK;
  for (uint32_t i = 0; i < loop->lane_count && status.code == 0; i++) status = build_graphs(loop, i);
  loop->graph_build_ns = gs_now() - begin;
  if (in_turn) pthread_mutex_unlock(&turn);
  return status;
}

gs_status gs_loop_open(gs_loop *loop) {
  const gs_runtime *runtime = loop->device->runtime;
  loop->timed_from = UINT64_MAX;
  if (loop->pause_profiler) gs_pause_join(loop);
  GS_TRY(gs_device_bind(loop->device));
  if (!loop->bare) {
    size_t bytes = (sizeof(gs_record) << loop->ring_shift) * loop->lane_count;
    GS_TRY(GS_CALL(runtime->host_alloc, (void **)&loop->rings, bytes, runtime->vendor.ring_flags));
  }
  for (uint32_t i = 0; i < loop->lane_count; i++) {
    gs_lane *lane = &loop->lanes[i];
    if (!loop->bare) {
      lane->ring = loop->rings + ((size_t)i << loop->ring_shift);
      prime_ring(loop, lane);
    }
    GS_TRY(gs_stream_create(loop->device, lane->partition, &lane->stream));
    for (int e = 0; e < 4 && loop->wait == GS_WAIT_EVENT; e++) GS_TRY(GS_CALL(runtime->event_create, &lane->events[e / 2][e % 2], 0));
  }
  return loop->graph_size ? build_all_graphs(loop) : GS_OK;
}

gs_status gs_loop_close(gs_loop *loop) {
  const gs_runtime *runtime = loop->device->runtime;
  gs_pause_leave(loop);
  gs_status status = gs_device_bind(loop->device);
  for (gs_lane *lane = loop->lanes; lane < loop->lanes + loop->lane_count; lane++) {
    for (gs_rotation *r = lane->rotations; r < lane->rotations + GS_LANE_ROTATIONS; r++) {
      for (uint32_t turn = 0; turn < r->count; turn++) status = gs_first(status, gs_graph_destroy(loop->device, r->graphs[turn]));
    }
    for (int e = 0; e < 4; e++) {
      void *event = lane->events[e / 2][e % 2];
      if (event) status = gs_first(status, GS_CALL(runtime->event_destroy, event));
    }
    if (lane->stream) status = gs_first(status, GS_CALL(runtime->stream_destroy, lane->stream));
  }
  return loop->rings ? gs_first(status, GS_CALL(runtime->host_free, loop->rings)) : status;
}
