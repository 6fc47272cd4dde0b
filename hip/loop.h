// The timed loop of one worker. It does not allocate, lock or do I/O.
//
// Work goes in rounds of one launch per stream. The loop logs each round for a
// collector on another thread, and runs at most a window of rounds ahead of it.
// That is also what keeps a ledger ring from being overwritten.
#ifndef GPUSPIN_LOOP_H
#define GPUSPIN_LOOP_H

#include "device.h"

typedef enum { GS_WAIT_EVENT, GS_WAIT_STREAM, GS_WAIT_POLL } gs_wait;

// Launches cycle through a table of shapes.
typedef struct {
  gs_u64 spin;
  unsigned grid;
} gs_shape;

// One entry of the log. Times are gs_now's.
typedef struct {
  int64_t due;  // when it was scheduled, or when its turn came
  int64_t begin, end;  // of the launch call
  uint64_t sequence;  // of its first dispatch, on its stream and in its phase
  uint32_t dispatches;  // 0 where the stream had run out
  gs_u32 first_id;  // that its first dispatch signs with; the others count up from it
} gs_launch;

// A kernel in a graph signs with an id that was fixed when the graph was built.
// So a stream takes turns among several sets of ids for each size, and a replay
// that is lost cannot be made up for by one that runs twice. Each turn has its
// own graph. In a loop that writes_ids they share the first, and the stream
// writes the turn's first id to its counter before the replay.
#define GS_MOST_TURNS 8
typedef struct {
  uint32_t nodes, count, next;
  gs_u32 first_ids[GS_MOST_TURNS];
  gs_graph graphs[GS_MOST_TURNS];
} gs_rotation;

// A stream needs a full graph, one that ends a cadence, and one that ends each phase.
#define GS_LANE_ROTATIONS 4

// A lane is a stream with all that the loop keeps for it.
typedef struct {
  // Set by the owner before gs_loop_open.
  const gs_partition *partition;
  unsigned block;
  gs_u32 counter;
  gs_u32 first_slot;  // the counter's value
  gs_u32 id_offset;  // the counter's, which the loop then keeps up to date

  void *stream;
  gs_record *ring;
  void *events[2][2];  // two pairs, so that one is read while the other is in flight
  uint64_t remaining, sequence, unsynced;
  uint64_t expected, polled;  // records that polling waits for, and has seen
  bool unread_events;

  uint64_t dispatched[2];  // shared: timed, warm-up

  gs_u32 ids_taken;
  gs_rotation rotations[GS_LANE_ROTATIONS];
} gs_lane;

#define GS_SYNC_PENDING (-1)

typedef struct {
  // Set by the owner before gs_loop_open.
  const gs_device *device;
  gs_lane *lanes;
  const gs_shape *shapes;
  uint32_t lane_count, shape_count;
  uint32_t graph_size;  // 0 for stream launches
  uint32_t turns;  // the most in a rotation
  bool writes_ids;
  uint32_t ring_shift;
  uint32_t spin_flags;
  uint64_t window;  // in rounds
  uint64_t sync_every;
  uint64_t phase_dispatches[2];  // timed, warm-up; UINT64_MAX runs to the deadline
  gs_wait wait;
  const char *mark;  // the text of a mark before each launch, or NULL
  bool overlap;
  bool bare;  // the kernel with no ledger, so nothing collects
  bool pause_profiler;  // after the last timed launch of all the loops that ask
  gs_launch *log;  // window * lane_count entries
  int64_t *synced;  // per round: when its sync returned, GS_SYNC_PENDING, or 0 for none

  gs_record *rings;
  unsigned event_pair;
  bool pause_pending;
  int64_t graph_build_ns;

  // Shared, and written by the loop.
  _Alignas(64) uint64_t logged;  // rounds in the log
  uint64_t settled;  // rounds known to have left the device
  uint64_t timed_from;  // the first round after warm-up
  uint64_t mark_count;
  int64_t event_ns, held_ns, first_launch_ns;

  // Shared, and written by others.
  _Alignas(64) uint64_t retired;  // rounds that the collector is done with
  uint32_t stop;
} gs_loop;

typedef struct {
  bool warmup;
  int64_t start;  // the loop waits for this time
  int64_t deadline;  // 0 for none
  double first_due_ns, interval_ns;  // per dispatch, from start; an interval of 0 is unpaced
} gs_phase;

// gs_loop_open makes streams, rings, events and graphs. gs_loop_close follows
// it even if it failed.
gs_status gs_loop_open(gs_loop *loop);
gs_status gs_loop_close(gs_loop *loop);

// gs_loop_run runs a phase to its final sync, whose time it puts in end. After
// a stop it returns at once, with work in flight and end at 0.
gs_status gs_loop_run(gs_loop *loop, gs_phase phase, int64_t *end);

// Between the loop's files.
gs_status gs_loop_launch_kernel(const gs_loop *loop, const gs_lane *lane, uint64_t position, gs_u32 id);
uint64_t gs_loop_share(const gs_loop *loop, uint32_t lane, bool warmup);
void gs_wait_until(int64_t time, const uint32_t *stop);
gs_status gs_loop_wait_for_room(gs_loop *loop);
gs_status gs_loop_sync(gs_loop *loop, bool timed);
gs_status gs_loop_finish(gs_loop *loop, bool timed);
void gs_pause_join(gs_loop *loop);
// gs_pause_leave reports whether the loop was the last that the pause waited for.
bool gs_pause_leave(gs_loop *loop);
gs_status gs_pause_if_last(gs_loop *loop);

#define GS_LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define GS_PUBLISH(field, value) __atomic_store_n(&(field), (value), __ATOMIC_RELEASE)

#endif
