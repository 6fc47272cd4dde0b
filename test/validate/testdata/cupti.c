// A CUPTI that plays one script when it is flushed: a range around 100 marked
// launches, of which the 10 from number 50 come while profiling is stopped. The
// range's end comes first. Two nested ranges, two copies and a sync follow. Like
// the real one, it drops what it has no buffer for.
#include <stdlib.h>
#include <string.h>

#include "../../../internal/profiler/cupti/abi.h"

enum { RECORD_BYTES = 128, HELD_BUFFERS = 64 };
enum { QUERY = 125, SYNC = 126, COPY = 277, COOPERATIVE = 477 };

static gs_cupti_request_fn *request;
static gs_cupti_complete_fn *complete;
static gs_cupti_call_fn *on_call;
static struct { uint8_t *data; size_t size, used; } held[HELD_BUFFERS];
static int enabled[32], calls_back[GS_CUPTI_CALL_IDS], holding, played;
static size_t dropped;

static int failing(const char *name) {
  const char *chosen = getenv("MOCK_CUPTI_FAIL");
  return chosen && strcmp(chosen, name) == 0 ? 39 : 0;
}

static void emit(const void *record, size_t size) {
  if (!enabled[*(const uint32_t *)record]) return;
  if (holding == 0 || held[holding - 1].used + RECORD_BYTES > held[holding - 1].size) {
    size_t max_records;
    request(&held[holding].data, &held[holding].size, &max_records);
    if (!held[holding].data) {
      dropped++;
      return;
    }
    holding++;
  }
  memcpy(held[holding - 1].data + held[holding - 1].used, record, size);
  held[holding - 1].used += RECORD_BYTES;
}

static void marker(uint32_t id, uint32_t flags, uint64_t time, const char *name) {
  gs_cupti_marker record = {.kind = GS_CUPTI_KIND_MARKER, .flags = flags, .time = time, .id = id, .thread = 77, .name = name};
  emit(&record, sizeof record);
}

static void call(uint32_t id, uint32_t correlation) {
  if (!calls_back[id]) return;
  on_call(NULL, GS_CUPTI_DRIVER_CALLS, id, &(gs_cupti_call){.site = GS_CUPTI_CALL_ENTER, .correlation = correlation});
}

static void returned(uint32_t id, uint32_t correlation, uint32_t result) {
  gs_cupti_returned record = {GS_CUPTI_KIND_DRIVER_CALL, id, 10 * correlation, 10 * correlation + 1, 0, 77, correlation, result};
  emit(&record, sizeof record);
}

static void play(void) {
  marker(1, GS_CUPTI_RANGE_END, 9000, NULL);
  for (uint32_t i = 1; i <= 100; i++) {
    if (i == 50) call(GS_CUPTI_PROFILER_STOP, 0);
    if (i == 60) call(GS_CUPTI_PROFILER_START, 0);
    uint32_t launch = i == 1 ? COOPERATIVE : GS_CUPTI_LAUNCH_KERNEL;
    if (i < 100) call(launch, i);
    returned(launch, i, 0);
    marker(0, GS_CUPTI_MARK, 10 * i, "iteration");
    gs_cupti_kernel kernel = {.kind = GS_CUPTI_KIND_KERNEL, .start = 10 * i + 1, .end = 10 * i + 5, .device = 3, .stream = 14,
                              .grid = {2, 3, 4}, .block = {32, 2, 1}, .correlation = i, .name = "k<\"a\",b>"};
    emit(&kernel, sizeof kernel);
  }
  marker(1, GS_CUPTI_RANGE_START, 5, "run");
  marker(2, GS_CUPTI_RANGE_START, 2000, "outer");
  marker(3, GS_CUPTI_RANGE_START, 2001, "inner");
  marker(3, GS_CUPTI_RANGE_END, 2002, NULL);
  marker(2, GS_CUPTI_RANGE_END, 2003, NULL);

  call(COPY, 101);
  gs_cupti_copy copy = {.kind = GS_CUPTI_KIND_COPY, .direction = GS_CUPTI_COPY_H2D, .bytes = 4096, .start = 1011, .end = 1015,
                        .device = 3, .stream = 14, .correlation = 101, .peer_correlation = 102};
  emit(&copy, sizeof copy);
  copy.kind = GS_CUPTI_KIND_PEER_COPY;
  copy.direction = GS_CUPTI_COPY_PEER;
  emit(&copy, sizeof copy);
  returned(QUERY, 103, 0);
  returned(GS_CUPTI_LAUNCH_KERNEL, 104, 1);
  returned(SYNC, 105, 0);
}

int cuptiGetVersion(uint32_t *version) {
  *version = failing("old") ? 12 : failing("12.1") ? 18 : 130001;
  return 0;
}

int cuptiGetResultString(int result, const char **text) {
  *text = result ? "CUPTI_ERROR_MOCK" : "CUPTI_SUCCESS";
  return 0;
}

int cuptiGetCallbackName(int domain, uint32_t id, const char **name) {
  static const char *const names[GS_CUPTI_CALL_IDS] = {
      [QUERY] = "cuStreamQuery", [SYNC] = "cuStreamSynchronize", [COPY] = "cuMemcpyHtoDAsync_v2",
      [GS_CUPTI_LAUNCH_KERNEL] = "cuLaunchKernel", [COOPERATIVE] = "cuLaunchCooperativeKernel"};
  *name = names[id];
  return domain == GS_CUPTI_DRIVER_CALLS && *name ? failing(__func__) : 1;
}

int cuptiSetThreadIdType(int type) { return type == GS_CUPTI_SYSTEM_THREAD_IDS ? failing(__func__) : 1; }

int cuptiSubscribe(void **subscriber, gs_cupti_call_fn *callback, void *user) {
  *subscriber = user;
  on_call = callback;
  return failing(__func__);
}

int cuptiEnableCallback(uint32_t enable, void *subscriber, int domain, uint32_t id) {
  (void)subscriber, (void)domain;
  calls_back[id] = enable;
  return failing(__func__);
}

int cuptiActivityRegisterCallbacks(gs_cupti_request_fn *on_request, gs_cupti_complete_fn *on_complete) {
  request = on_request;
  complete = on_complete;
  return failing(__func__);
}

int cuptiActivityEnable(int kind) {
  enabled[kind] = 1;
  return failing(__func__);
}

int cuptiActivityDisable(int kind) {
  enabled[kind] = 0;
  return failing(__func__);
}

int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, void **record) {
  *record = *record ? (uint8_t *)*record + RECORD_BYTES : buffer;
  return (uint8_t *)*record < buffer + used ? failing(__func__) : GS_CUPTI_END_OF_BUFFER;
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count) {
  (void)context, (void)stream;
  *count = dropped;
  dropped = 0;
  return failing(__func__);
}

int cuptiActivityFlushAll(void) {
  if (!played++) play();
  for (int i = 0; i < holding; i++) complete(NULL, 0, held[i].data, held[i].size, held[i].used);
  holding = 0;
  return failing(__func__);
}
