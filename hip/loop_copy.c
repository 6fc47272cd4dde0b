#define _GNU_SOURCE
#include "loop_copy.h"

#include <time.h>

#include "loop.h"

static bool times_each_copy(const gs_copy_loop *loop) { return loop->window == 1; }

// The event that ends a stream's nth window, counted from 1.
static void *event(const gs_copy_loop *loop, const gs_copy_lane *lane, uint64_t n) { return lane->events[n % (loop->depth + 1)]; }

gs_status gs_copy_open(gs_copy_loop *loop) {
  // An event that takes no time stamp costs the device less.
  unsigned flags = times_each_copy(loop) ? 0 : GS_EVENT_DISABLE_TIMING;
  GS_TRY(gs_device_bind(loop->device));
  for (gs_copy_lane *lane = loop->lanes; lane < loop->lanes + loop->lane_count; lane++) {
    for (uint64_t e = 0; e <= loop->depth; e++) GS_TRY(GS_CALL(loop->device->runtime->event_create, &lane->events[e], flags));
  }
  return GS_OK;
}

gs_status gs_copy_close(gs_copy_loop *loop) {
  gs_status status = gs_device_bind(loop->device);
  for (gs_copy_lane *lane = loop->lanes; lane < loop->lanes + loop->lane_count; lane++) {
    for (uint64_t e = 0; e <= loop->depth && lane->events[e]; e++) {
      status = gs_first(status, GS_CALL(loop->device->runtime->event_destroy, lane->events[e]));
    }
  }
  return status;
}

gs_status gs_copy_anchor(gs_copy_loop *loop) {
  for (gs_copy_lane *lane = loop->lanes; lane < loop->lanes + loop->lane_count && times_each_copy(loop); lane++) {
    GS_TRY(gs_event_record(loop->device, event(loop, lane, 0), lane->stream));
    GS_TRY(gs_event_sync(loop->device, event(loop, lane, 0)));
    lane->ended = gs_now();
  }
  return GS_OK;
}

typedef struct {
  gs_copy_phase phase;
  bool logs;
  uint64_t rounds;
  uint64_t queued, retired;  // windows
  int64_t now;  // with a log: the last reading of the clock, with no call since
} progress;

// The log is never overwritten, so output that has fallen a whole ring behind holds the loop.
static void log_copy(gs_copy_loop *loop, progress *p, gs_copy_span span) {
  enum { HELD_SLEEP_NS = 20000 };
  while (loop->logged - GS_LOAD(loop->collected) == loop->log_size) {
    nanosleep(&(struct timespec){0, HELD_SLEEP_NS}, NULL);
    p->now = gs_now();
  }
  loop->log[loop->logged % loop->log_size] = span;
  GS_PUBLISH(loop->logged, loop->logged + 1);
}

static gs_status call_copy(const gs_copy_loop *loop, void *to, void *from, void *stream) {
  const gs_runtime *runtime = loop->device->runtime;
  gs_copy_args args = loop->args;
  if (args.block) {
    args.to = to;
    args.from = from;
    gs_params params = gs_copy_params(&args);
    return gs_kernel_launch(runtime, &(gs_kernel){loop->device->kernels[GS_KERNEL_copy], stream, args.threads / args.block, args.block, params.at});
  }
  if (loop->direction == GS_TO_DEVICE) return GS_CALL(runtime->copy_to_device, to, from, args.bytes, stream);
  if (loop->direction == GS_TO_HOST) return GS_CALL(runtime->copy_to_host, to, from, args.bytes, stream);
  return GS_CALL(runtime->copy_on_device, to, from, args.bytes, stream);
}

static gs_status copy_round(gs_copy_loop *loop, progress *p) {
  bool warmup = p->phase.warmup, kept = !warmup && p->rounds >= loop->kept_from;
  uint64_t start = kept ? p->rounds % loop->source_starts : loop->source_starts;
  uint64_t slot = kept ? p->rounds - loop->kept_from : 0;
  if (slot >= loop->slots) slot = loop->slots - 1;
  for (gs_copy_lane *lane = loop->lanes; lane < loop->lanes + loop->lane_count; lane++) {
    GS_TRY(call_copy(loop, lane->to + slot * loop->slot_bytes, lane->from + start * loop->source_step, lane->stream));
    GS_PUBLISH(loop->called[warmup], loop->called[warmup] + 1);
    if (!p->logs) continue;
    int64_t begin = p->now;
    p->now = gs_now();
    if (times_each_copy(loop)) {
      lane->called[p->rounds % loop->depth] = begin;
    } else {
      log_copy(loop, p, (gs_copy_span){begin, p->now});
    }
  }
  p->rounds++;
  return GS_OK;
}

static bool wants_round(const gs_copy_loop *loop, const progress *p) {
  return p->rounds < p->phase.rounds && !GS_LOAD(loop->stop) && (!p->phase.deadline || gs_now() < p->phase.deadline);
}

// queue_window makes at least one round, and says whether more are to come.
static gs_status queue_window(gs_copy_loop *loop, progress *p, bool *more) {
  p->queued++;
  do {
    GS_TRY(copy_round(loop, p));
    *more = wants_round(loop, p);
  } while (*more && p->rounds < p->queued * loop->window);
  for (gs_copy_lane *lane = loop->lanes; lane < loop->lanes + loop->lane_count; lane++) {
    GS_TRY(GS_CALL(loop->device->runtime->event_record, event(loop, lane, p->queued), lane->stream));
  }
  return GS_OK;
}

// A copy ended after its call began and before now. Holding it to that keeps
// the device's clock from drifting away from the host's.
static gs_status log_timed_copy(gs_copy_loop *loop, progress *p, gs_copy_lane *lane) {
  float ms = 0;
  GS_TRY(GS_CALL(loop->device->runtime->event_elapsed, &ms, event(loop, lane, p->retired), event(loop, lane, p->retired + 1)));
  int64_t called = lane->called[p->retired % loop->depth], now = gs_now();
  gs_copy_span span = {called > lane->ended ? called : lane->ended, lane->ended + (int64_t)((double)ms * 1e6)};
  if (span.end > now) span.end = now;
  if (span.end < span.begin) span.end = span.begin;
  lane->ended = span.end;
  log_copy(loop, p, span);
  return GS_OK;
}

static gs_status retire_window(gs_copy_loop *loop, progress *p) {
  for (gs_copy_lane *lane = loop->lanes; lane < loop->lanes + loop->lane_count; lane++) {
    GS_TRY(GS_CALL(loop->device->runtime->event_sync, event(loop, lane, p->retired + 1)));
    if (p->logs && times_each_copy(loop)) GS_TRY(log_timed_copy(loop, p, lane));
  }
  p->retired++;
  uint64_t rounds = p->retired == p->queued ? p->rounds : p->retired * loop->window;
  if (!p->phase.warmup) GS_PUBLISH(loop->arrived, rounds * loop->lane_count);
  return GS_OK;
}

gs_status gs_copy_run(gs_copy_loop *loop, gs_copy_phase phase, int64_t *end) {
  progress p = {.phase = phase, .logs = loop->log && !phase.warmup};
  *end = 0;
  GS_TRY(gs_device_bind(loop->device));
  gs_wait_until(phase.start, &loop->stop);
  for (bool more = phase.rounds > 0; more || p.retired < p.queued;) {
    if (p.logs) p.now = gs_now();
    GS_TRY(more && p.queued - p.retired < loop->depth ? queue_window(loop, &p, &more) : retire_window(loop, &p));
  }
  *end = gs_now();
  return GS_OK;
}
