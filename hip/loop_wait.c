// The ways a loop waits: for a time, for room in its rings, and for the device.
#define _GNU_SOURCE
#include <sched.h>
#include <time.h>

#include "loop.h"

enum {
  SLEEP_SLACK_NS = 200000,  // a sleep may overrun by about this much
  LONGEST_SLEEP_NS = 20000000,  // so that a stop is noticed
  HELD_SLEEP_NS = 20000,
  QUERY_EVERY_NS = 1000000,
  POLLS_PER_YIELD = 256,
  // A yield delays the sight of a record, so none comes in a quick round trip's first 10 us or so.
  POLLS_BEFORE_YIELD = 16384,
};

static void sleep_ns(int64_t ns) { nanosleep(&(struct timespec){0, ns}, NULL); }

void gs_wait_until(int64_t time, const uint32_t *stop) {
  for (int64_t left; (left = time - gs_now()) > 0 && !GS_LOAD(*stop);) {
    if (left > SLEEP_SLACK_NS) {
      sleep_ns(left > LONGEST_SLEEP_NS ? LONGEST_SLEEP_NS : left - SLEEP_SLACK_NS);
    } else if (left > SLEEP_SLACK_NS / 20) {
      sched_yield();
    }
  }
}

// A query is how a wait on the ledger learns of device errors and of records
// that will never come.
static gs_status query(const gs_loop *loop, const gs_lane *lane, bool *idle) {
  gs_status status = GS_CALL(loop->device->runtime->stream_query, lane->stream);
  *idle = status.code == 0;
  return status.code == GS_NOT_READY ? GS_OK : status;
}

static gs_status settle_if_idle(gs_loop *loop) {
  bool idle = true;
  for (uint32_t i = 0; i < loop->lane_count && idle; i++) GS_TRY(query(loop, &loop->lanes[i], &idle));
  if (idle) GS_PUBLISH(loop->settled, loop->logged);
  return GS_OK;
}

gs_status gs_loop_wait_for_room(gs_loop *loop) {
  int64_t counted = gs_now(), queried = counted;
  while (loop->logged - GS_LOAD(loop->retired) >= loop->window && !GS_LOAD(loop->stop)) {
    sleep_ns(HELD_SLEEP_NS);
    int64_t now = gs_now();
    if (loop->logged >= loop->timed_from) GS_PUBLISH(loop->held_ns, loop->held_ns + now - counted);
    counted = now;
    // Some runtimes make a query cost a packet, so the usual short hold makes none.
    if (now - queried < 10 * QUERY_EVERY_NS) continue;
    queried = now;
    GS_TRY(settle_if_idle(loop));
  }
  return GS_OK;
}

static bool next_record_arrived(const gs_loop *loop, const gs_lane *lane) {
  gs_u32 slot = lane->first_slot + (gs_u32)lane->polled;
  const gs_record *record = &lane->ring[slot & ((1u << loop->ring_shift) - 1)];
  return GS_LOAD(record->duration) >> GS_LAP_SHIFT == GS_LAP(slot, loop->ring_shift);
}

static gs_status poll_lane(gs_loop *loop, gs_lane *lane) {
  // Records more than a ring behind were collected, or the loop would have been held.
  uint64_t ring_size = (uint64_t)1 << loop->ring_shift;
  if (lane->expected - lane->polled > ring_size) lane->polled = lane->expected - ring_size;
  int64_t queried = 0;
  bool idle = false;
  for (unsigned polls = 1; lane->polled < lane->expected; polls++) {
    if (next_record_arrived(loop, lane)) {
      lane->polled++;
    } else if (idle) {
      lane->expected = lane->polled;  // lost, which the collector reports
    } else if (polls >= POLLS_BEFORE_YIELD && polls % POLLS_PER_YIELD == 0) {
      if (GS_LOAD(loop->stop)) break;
      sched_yield();
      int64_t now = gs_now();
      if (!queried) queried = now;
      if (now - queried < QUERY_EVERY_NS) continue;
      queried = now;
      GS_TRY(query(loop, lane, &idle));
    }
  }
  return idle ? settle_if_idle(loop) : GS_OK;
}

static gs_status read_events(gs_loop *loop, gs_lane *lane, bool timed) {
  if (!lane->unread_events) return GS_OK;
  lane->unread_events = false;
  void **pair = lane->events[!loop->event_pair];
  float ms = 0;
  GS_TRY(GS_CALL(loop->device->runtime->event_elapsed, &ms, pair[0], pair[1]));
  if (timed) GS_PUBLISH(loop->event_ns, loop->event_ns + (int64_t)((double)ms * 1e6 + 0.5));
  return GS_OK;
}

// The previous pair of events is read while the device works on this one,
// which takes that call off the round trip.
static gs_status close_events(gs_loop *loop, bool timed) {
  for (gs_lane *lane = loop->lanes; lane < loop->lanes + loop->lane_count; lane++) {
    if (lane->unsynced) GS_TRY(GS_CALL(loop->device->runtime->event_record, lane->events[loop->event_pair][1], lane->stream));
    GS_TRY(read_events(loop, lane, timed));
  }
  return GS_OK;
}

static gs_status wait_for_lane(gs_loop *loop, gs_lane *lane) {
  const gs_runtime *runtime = loop->device->runtime;
  if (loop->wait == GS_WAIT_POLL) return poll_lane(loop, lane);
  if (loop->wait == GS_WAIT_STREAM) return GS_CALL(runtime->stream_sync, lane->stream);
  lane->unread_events = true;
  return GS_CALL(runtime->event_sync, lane->events[loop->event_pair][1]);
}

gs_status gs_loop_sync(gs_loop *loop, bool timed) {
  if (loop->wait == GS_WAIT_EVENT) GS_TRY(close_events(loop, timed));
  for (gs_lane *lane = loop->lanes; lane < loop->lanes + loop->lane_count; lane++) {
    if (lane->unsynced) GS_TRY(wait_for_lane(loop, lane));
    lane->unsynced = 0;
  }
  loop->event_pair = !loop->event_pair;
  // Polling counts records, and a doubled one could stand in for one still to come.
  if (loop->wait != GS_WAIT_POLL) GS_PUBLISH(loop->settled, loop->logged);
  return GS_OK;
}

gs_status gs_loop_finish(gs_loop *loop, bool timed) {
  for (gs_lane *lane = loop->lanes; lane < loop->lanes + loop->lane_count; lane++) {
    GS_TRY(read_events(loop, lane, timed));
    if (loop->wait == GS_WAIT_POLL) GS_TRY(GS_CALL(loop->device->runtime->stream_sync, lane->stream));
  }
  GS_PUBLISH(loop->settled, loop->logged);
  return GS_OK;
}
