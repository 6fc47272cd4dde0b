// Runs the timed loop on the CPU device, with this thread as its collector.
#include "loop.h"
#include "loop_copy.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                          \
  if (!(condition)) {                                              \
    fprintf(stderr, "line %d: not so: %s\n", __LINE__, #condition); \
    abort();                                                       \
  }
#define OK(call) EXPECT((call).code == 0)

// The rings are tiny, so that the loop is held and they lap many times.
enum { LANES = 3, WINDOW = 4, GRAPH = 7, WARMUP = 11, DISPATCHES = 1000 };

static gs_runtime runtime;
static gs_device device = {.runtime = &runtime};
static gs_u32 counter_values[LANES];

static void *work(void *handle) {
  gs_loop *loop = handle;
  int64_t end;
  OK(gs_loop_run(loop, (gs_phase){.warmup = true}, &end));
  OK(gs_loop_run(loop, (gs_phase){.start = gs_now() + 1000}, &end));
  EXPECT(end > 0);
  return NULL;
}

static gs_u64 await_id(const gs_loop *loop, const gs_lane *lane, gs_u32 slot) {
  const gs_record *record = &lane->ring[slot & ((1u << loop->ring_shift) - 1)];
  while (GS_LOAD(record->duration) >> GS_LAP_SHIFT != GS_LAP(slot, loop->ring_shift)) sched_yield();
  EXPECT(GS_LOAD(record->start) >> GS_LAP_SHIFT == GS_LAP(slot, loop->ring_shift));
  return GS_LOAD(record->duration) >> GS_ID_SHIFT & GS_ID_MASK;
}

static void collect(gs_loop *loop) {
  for (uint64_t round = 0, records = 0; records < WARMUP + DISPATCHES; round++) {
    while (GS_LOAD(loop->logged) <= round || GS_LOAD(loop->synced[round % WINDOW]) == GS_SYNC_PENDING) sched_yield();
    EXPECT(GS_LOAD(loop->logged) - round <= WINDOW);
    for (int i = 0; i < LANES; i++) {
      const gs_launch *entry = &loop->log[round % WINDOW * LANES + (uint64_t)i];
      for (uint32_t node = 0; node < entry->dispatches; node++, records++) {
        EXPECT(await_id(loop, &loop->lanes[i], counter_values[i]++) == entry->first_id + node);
        EXPECT(entry->due <= entry->begin && entry->begin <= entry->end);
      }
    }
    GS_PUBLISH(loop->retired, round + 1);
  }
}

static void test_loop(uint32_t graph_size, gs_wait wait, uint64_t sync_every) {
  gs_lane lanes[LANES];
  for (gs_u32 i = 0; i < LANES; i++) lanes[i] = (gs_lane){.block = 32, .counter = i, .first_slot = counter_values[i]};
  gs_loop loop = {
      .device = &device,
      .lanes = lanes,
      .lane_count = LANES,
      .shapes = (gs_shape[]){{0, 1}, {100, 2}},
      .shape_count = 2,
      .graph_size = graph_size,
      .turns = 3,
      .ring_shift = graph_size ? 5 : 2,
      .window = WINDOW,
      .sync_every = sync_every,
      .phase_dispatches = {DISPATCHES, WARMUP},
      .wait = wait,
      .mark = "mark",
      .log = (gs_launch[WINDOW * LANES]){{0}},
      .synced = (int64_t[WINDOW]){0},
  };
  OK(gs_loop_open(&loop));
  pthread_t worker;
  EXPECT(pthread_create(&worker, NULL, work, &loop) == 0);
  collect(&loop);
  pthread_join(worker, NULL);
  for (int i = 0; i < LANES; i++) EXPECT(lanes[i].dispatched[0] == DISPATCHES / LANES + (uint64_t)(i == 0));
  EXPECT(loop.settled == loop.logged && (loop.event_ns > 0) == (wait == GS_WAIT_EVENT));
  OK(gs_loop_close(&loop));
}

// One stream waits for another's copy, through an event that is destroyed meanwhile.
static void test_copy_across_streams(void) {
  enum { BYTES = 100001 };
  void *first, *second, *copied, *host, *memory, *back;
  OK(gs_stream_create(&device, NULL, &first));
  OK(gs_stream_create(&device, NULL, &second));
  OK(gs_event_create(&device, &copied));
  OK(gs_buffer_alloc(&device, true, BYTES, &host));
  OK(gs_buffer_alloc(&device, true, BYTES, &back));
  OK(gs_buffer_alloc(&device, false, BYTES, &memory));
  memset(host, 0x5a, BYTES);
  OK(gs_launch_bare(&device, first, 1, 32, (gs_bare_args){2000000}));
  OK(gs_stream_copy(&device, first, GS_TO_DEVICE, memory, host, BYTES));
  OK(gs_event_record(&device, copied, first));
  OK(gs_stream_wait(&device, second, copied));
  OK(gs_event_destroy(&device, copied));
  OK(gs_launch_copy(&device, second, 2, 256, (gs_copy_args){back, memory, BYTES, 256, 512}));
  OK(gs_stream_sync(&device, second));
  EXPECT(memcmp(host, back, BYTES) == 0);
  OK(gs_buffer_free(&device, true, host));
  OK(gs_buffer_free(&device, true, back));
  OK(gs_buffer_free(&device, false, memory));
  OK(gs_stream_destroy(&device, first));
  OK(gs_stream_destroy(&device, second));
}

static void *copy_rounds(void *loop) {
  int64_t end;
  OK(gs_copy_run(loop, (gs_copy_phase){.warmup = true, .rounds = WARMUP}, &end));
  OK(gs_copy_anchor(loop));
  OK(gs_copy_run(loop, (gs_copy_phase){.rounds = DISPATCHES}, &end));
  return NULL;
}

// The log is tiny, so that the loop is held and it laps many times.
static void test_copy_loop(uint64_t window) {
  enum { STARTS = 3, SLOTS = 2, LOG = 5 };
  char from[STARTS + 1] = "abcw", to[LANES][SLOTS];
  gs_copy_lane lanes[LANES];
  for (int i = 0; i < LANES; i++) {
    lanes[i] = (gs_copy_lane){.to = to[i], .from = from};
    OK(gs_stream_create(&device, NULL, &lanes[i].stream));
  }
  gs_copy_loop loop = {
      .device = &device, .lanes = lanes, .lane_count = LANES, .args.bytes = 1, .window = window, .depth = 2,
      .source_step = 1, .source_starts = STARTS, .slot_bytes = 1, .slots = SLOTS, .kept_from = DISPATCHES - SLOTS,
      .log = (gs_copy_span[LOG]){{0}}, .log_size = LOG,
  };
  OK(gs_copy_open(&loop));
  pthread_t worker;
  EXPECT(pthread_create(&worker, NULL, copy_rounds, &loop) == 0);
  int64_t ends[LANES] = {0};
  for (uint64_t n = 0; n < DISPATCHES * LANES; n++) {
    while (GS_LOAD(loop.logged) <= n) sched_yield();
    EXPECT(GS_LOAD(loop.logged) - n <= LOG && ends[n % LANES] <= loop.log[n % LOG].begin && loop.log[n % LOG].begin <= loop.log[n % LOG].end);
    ends[n % LANES] = loop.log[n % LOG].end;
    GS_PUBLISH(loop.collected, n + 1);
  }
  pthread_join(worker, NULL);
  EXPECT(loop.arrived == DISPATCHES * LANES && loop.called[1] == WARMUP * LANES);
  OK(gs_copy_close(&loop));
  for (int i = 0; i < LANES; i++) {
    EXPECT(to[i][0] == from[(DISPATCHES - 2) % STARTS] && to[i][1] == from[(DISPATCHES - 1) % STARTS]);
    OK(gs_stream_destroy(&device, lanes[i].stream));
  }
}

int main(void) {
  gs_cpu_load(&runtime);
  OK(gs_device_open(&device, NULL));
  const uint64_t cadences[] = {0, 1, 17};
  for (gs_wait wait = GS_WAIT_EVENT; wait <= GS_WAIT_POLL; wait++) {
    for (int i = 0; i < 3; i++) {
      test_loop(0, wait, cadences[i]);
      test_loop(GRAPH, wait, cadences[i]);
    }
  }
  test_copy_across_streams();
  test_copy_loop(1);
  test_copy_loop(7);
  return 0;
}
