// The timed loop of one copy worker. It does not allocate, lock or do I/O.
//
// Work goes in rounds of one copy per stream. An event on each stream ends every
// window of rounds, and the loop runs at most depth windows ahead of the device.
#ifndef GPUSPIN_LOOP_COPY_H
#define GPUSPIN_LOOP_COPY_H

#include "device.h"

#define GS_COPY_MOST_DEPTH 8

typedef struct {
  // Set by the owner before gs_copy_open.
  void *stream;
  char *to, *from;

  void *events[GS_COPY_MOST_DEPTH + 1];
  int64_t called[GS_COPY_MOST_DEPTH];  // when each queued copy's call began
  int64_t ended;  // the host's time of the latest event that was waited for
} gs_copy_lane;

// One entry of the log. Times are gs_now's.
typedef struct {
  int64_t begin, end;
} gs_copy_span;

typedef struct {
  // Set by the owner before gs_copy_open.
  const gs_device *device;
  gs_copy_lane *lanes;
  uint32_t lane_count;
  gs_direction direction;
  gs_copy_args args;  // the size; block is 0 for a copy engine
  uint64_t source_step, source_starts, slot_bytes, slots, kept_from;  // see CopyPlaces
  uint64_t window, depth;  // with a window of 1, the log's times come from the events
  gs_copy_span *log;  // a ring of log_size entries, or NULL
  uint64_t log_size;

  // Shared, and written by the loop. They count copies.
  _Alignas(64) uint64_t called[2];  // timed, warm-up
  uint64_t arrived, logged;  // timed

  // Shared, and written by others.
  _Alignas(64) uint64_t collected;
  uint32_t stop;
} gs_copy_loop;

typedef struct {
  bool warmup;
  uint64_t rounds;
  int64_t start;  // the loop waits for this time
  int64_t deadline;  // 0 for none
} gs_copy_phase;

// gs_copy_open makes the events. gs_copy_close follows it even if it failed.
gs_status gs_copy_open(gs_copy_loop *loop);
gs_status gs_copy_close(gs_copy_loop *loop);

// gs_copy_anchor records each stream's first event, from which its copies are timed.
gs_status gs_copy_anchor(gs_copy_loop *loop);

// gs_copy_run makes rounds until it has them all, passes the deadline or is
// stopped. It then waits for them, and puts the time in end.
gs_status gs_copy_run(gs_copy_loop *loop, gs_copy_phase phase, int64_t *end);

#endif
