#include "loop.h"

#include "marker.h"

gs_status gs_loop_launch_kernel(const gs_loop *loop, const gs_lane *lane, uint64_t position, gs_u32 id) {
  const gs_device *device = loop->device;
  const gs_shape *shape = &loop->shapes[loop->shape_count == 1 ? 0 : position % loop->shape_count];
  gs_spin_args args = {lane->ring, shape->spin, lane->counter, id - lane->id_offset, loop->ring_shift, loop->spin_flags};
  gs_params params = gs_spin_params(&args);
  gs_kernel kernel = {device->kernels[GS_KERNEL_spin], lane->stream, shape->grid, lane->block, params.at};
  gs_bare_args bare = {(gs_u32)shape->spin};
  if (loop->bare) {
    kernel.function = device->kernels[GS_KERNEL_bare];
    params = gs_bare_params(&bare);
  }
  return loop->overlap ? device->runtime->vendor.launch_overlapped(&kernel) : gs_kernel_launch(device->runtime, &kernel);
}

// Earlier lanes get the remainder, so lane 0 is always the last to run out.
uint64_t gs_loop_share(const gs_loop *loop, uint32_t lane, bool warmup) {
  uint64_t all = loop->phase_dispatches[warmup];
  return all == UINT64_MAX ? all : all / loop->lane_count + (lane < all % loop->lane_count);
}

// A launch never runs past a sync or the end of the lane's share.
static uint32_t next_size(const gs_loop *loop, const gs_lane *lane) {
  uint64_t size = loop->graph_size ? loop->graph_size : 1;
  if (size > lane->remaining) size = lane->remaining;
  if (loop->sync_every && size > loop->sync_every - lane->unsynced) size = loop->sync_every - lane->unsynced;
  return (uint32_t)size;
}

static gs_status submit(const gs_loop *loop, gs_lane *lane, uint32_t size, gs_u32 *first_id) {
  if (!loop->graph_size) return gs_loop_launch_kernel(loop, lane, lane->sequence, *first_id);
  const gs_device *device = loop->device;
  gs_rotation *rotation = lane->rotations;
  while (rotation < &lane->rotations[GS_LANE_ROTATIONS - 1] && rotation->nodes != size) rotation++;
  uint32_t turn = rotation->next;
  rotation->next = turn + 1 == rotation->count ? 0 : turn + 1;
  *first_id = rotation->first_ids[turn];
  if (loop->writes_ids) {
    GS_TRY(device->runtime->vendor.write_word(lane->stream, &device->counters[lane->counter * GS_COUNTER_STRIDE], *first_id));
    lane->id_offset = *first_id;
    turn = 0;
  }
  return GS_CALL(device->runtime->graph_launch, rotation->graphs[turn].exec, lane->stream);
}

typedef struct {
  gs_phase phase;
  uint64_t dispatched;
  // The last reading of the clock, with no call or wait since. A reading costs
  // over 1% of a launch, so one serves as an end and as the next beginning.
  int64_t now;
} progress;

// due is 0 in an unpaced phase.
static gs_status launch(gs_loop *loop, gs_lane *lane, progress *p, int64_t due, gs_launch *entry) {
  bool warmup = p->phase.warmup, time_passed = due != 0;
  uint32_t size = next_size(loop, lane);
  if (loop->mark) {
    time_passed |= gs_mark(loop->mark);
    GS_PUBLISH(loop->mark_count, loop->mark_count + 1);
  }
  if (loop->wait == GS_WAIT_EVENT && lane->unsynced == 0) {
    time_passed = true;
    GS_TRY(GS_CALL(loop->device->runtime->event_record, lane->events[loop->event_pair][0], lane->stream));
  }
  int64_t begin = time_passed ? gs_now() : p->now;
  gs_u32 first_id = (gs_u32)loop->logged;
  GS_TRY(submit(loop, lane, size, &first_id));
  *entry = (gs_launch){due ? due : p->now, begin, gs_now(), lane->sequence, size, first_id};
  p->now = entry->end;
  p->dispatched += size;

  if (!loop->first_launch_ns) GS_PUBLISH(loop->first_launch_ns, entry->end - begin);
  lane->remaining -= size;
  lane->sequence += size;
  lane->unsynced += size;
  lane->expected += size;
  GS_PUBLISH(lane->dispatched[warmup], lane->dispatched[warmup] + size);
  return GS_OK;
}

static int64_t next_due(const progress *p) {
  if (p->phase.interval_ns == 0) return 0;
  double offset = p->phase.first_due_ns + (double)p->dispatched * p->phase.interval_ns;
  return p->phase.start + (int64_t)(offset < 1e18 ? offset : 1e18);
}

static bool out_of_time(const progress *p) {
  return p->phase.deadline && (p->now >= p->phase.deadline || next_due(p) >= p->phase.deadline);
}

// Every entry is written even after a failure or a stop, so that the round can be logged.
static gs_status launch_round(gs_loop *loop, progress *p, gs_launch *entries) {
  gs_status status = GS_OK;
  for (uint32_t i = 0; i < loop->lane_count; i++) {
    entries[i].dispatches = 0;
    if (status.code || loop->lanes[i].remaining == 0) continue;
    int64_t due = next_due(p);
    if (due && p->phase.deadline && due >= p->phase.deadline) continue;
    if (due) gs_wait_until(due, &loop->stop);
    if (GS_LOAD(loop->stop)) continue;
    status = launch(loop, &loop->lanes[i], p, due, &entries[i]);
  }
  return status;
}

gs_status gs_loop_run(gs_loop *loop, gs_phase phase, int64_t *end) {
  bool timed = !phase.warmup;
  progress p = {.phase = phase};
  *end = 0;
  GS_TRY(gs_device_bind(loop->device));
  for (uint32_t i = 0; i < loop->lane_count; i++) {
    loop->lanes[i].remaining = gs_loop_share(loop, i, phase.warmup);
    loop->lanes[i].sequence = 0;
  }
  if (timed) GS_PUBLISH(loop->timed_from, loop->logged);
  gs_wait_until(phase.start, &loop->stop);

  const gs_lane *lead = &loop->lanes[0];
  p.now = gs_now();
  for (bool last = lead->remaining == 0; !last;) {
    if (!loop->bare && loop->logged - GS_LOAD(loop->retired) >= loop->window) {
      GS_TRY(gs_loop_wait_for_room(loop));
      p.now = gs_now();
    }
    if (GS_LOAD(loop->stop)) return GS_OK;

    uint64_t place = loop->logged % loop->window;
    gs_status status = launch_round(loop, &p, &loop->log[place * loop->lane_count]);
    bool cut_short = status.code || GS_LOAD(loop->stop);
    last = lead->remaining == 0 || out_of_time(&p);
    bool syncs = !cut_short && (last || lead->unsynced == loop->sync_every);
    GS_PUBLISH(loop->synced[place], syncs ? GS_SYNC_PENDING : 0);
    GS_PUBLISH(loop->logged, loop->logged + 1);
    if (cut_short) return status;
    if (!syncs) continue;

    if (last && timed) GS_TRY(gs_pause_if_last(loop));
    GS_TRY(gs_loop_sync(loop, timed));
    if (loop->wait == GS_WAIT_POLL && GS_LOAD(loop->stop)) return GS_OK;  // it may have given up
    p.now = gs_now();
    GS_PUBLISH(loop->synced[place], p.now);
    // The deadline may have passed during the wait. A pause needs a launch in flight.
    last = last || (!loop->pause_profiler && out_of_time(&p));
  }
  GS_TRY(gs_loop_finish(loop, timed));
  *end = p.now;
  return GS_OK;
}
