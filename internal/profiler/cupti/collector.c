#define _GNU_SOURCE
#include "collector.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../system/loader/bind.h"
#include "abi.h"

static struct {
#define DECLARE(name, parameters) int(*name) parameters;
  GS_CUPTI_FUNCTIONS(DECLARE)
} cupti;

// Errors. The first one is kept, since callbacks cannot return theirs.

static char failure[1024];
static pthread_mutex_t failure_lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((format(printf, 1, 2))) static const char *fail(const char *format, ...) {
  pthread_mutex_lock(&failure_lock);
  if (failure[0] == '\0') {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure, sizeof failure, format, arguments);
    va_end(arguments);
  }
  pthread_mutex_unlock(&failure_lock);
  return failure;
}

static bool succeeded(const char *name, int result) {
  if (result == 0) return true;
  const char *text = NULL;
  cupti.GetResultString(result, &text);
  fail("cupti%s: %s (%d)", name, text ? text : "unknown error", result);
  return false;
}

#define CALL(name, ...) succeeded(#name, cupti.name(__VA_ARGS__))

// Launching threads. The record of a kernel or copy has no thread, only the
// correlation id of its call. A slot holds both, so one that was reused reads as unknown.

enum { LAUNCH_SLOTS = 1 << 22 };
static _Atomic uint64_t *launches;

static void note_launch(uint32_t correlation) {
  static _Thread_local uint32_t thread;
  if (thread == 0) thread = (uint32_t)syscall(SYS_gettid);
  atomic_store_explicit(&launches[correlation % LAUNCH_SLOTS], (uint64_t)correlation << 32 | thread,
                        memory_order_relaxed);
}

static uint32_t launching_thread(uint32_t correlation) {
  uint64_t slot = atomic_load_explicit(&launches[correlation % LAUNCH_SLOTS], memory_order_relaxed);
  return slot >> 32 == correlation ? (uint32_t)slot : 0;
}

// The driver's functions that are traced, by their ids. They are chosen by name,
// so that each release's variants (Ex, Cooperative, _ptsz, _v2) are among them.

static const char *traced_calls[GS_CUPTI_CALL_IDS];

static bool starts_with(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }

static bool starts_work(const char *name) {
  return (starts_with(name, "cuLaunch") && strstr(name, "Kernel")) || starts_with(name, "cuGraphLaunch") ||
         starts_with(name, "cuMemcpy");
}

static bool is_traced(const char *name) {
  return starts_work(name) || strstr(name, "Synchronize") || starts_with(name, "cuStreamBeginCapture") ||
         starts_with(name, "cuStreamEndCapture");
}

// The trace. Everything in this part is under trace_lock.

// The two ends of a range are separate records with one id, and may come in either
// order. That holds for start/end and for push/pop ranges alike.
typedef struct range_end {
  struct range_end *next;
  gs_cupti_marker record;
  char name[];
} range_end;

static pthread_mutex_t trace_lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *trace;
static int process;
static range_end *unpaired;

static void begin_row(const char *kind, const char *name, uint64_t start, uint64_t end, uint32_t thread) {
  fputs_unlocked(kind, trace);
  fputs_unlocked(",\"", trace);
  for (; name && *name; name++) {
    if (*name == '"') putc_unlocked('"', trace);
    putc_unlocked(*name, trace);
  }
  // A precision of zero prints nothing for an unknown thread.
  fprintf(trace, "\",%" PRIu64 ",%" PRIu64 ",%d,%.0" PRIu32, start, end, process, thread);
}

static void write_kernel(const gs_cupti_kernel *k) {
  begin_row("kernel", k->name, k->start, k->end, launching_thread(k->correlation));
  fprintf(trace, ",%" PRIu32 ",%" PRIu32 ",%dx%dx%d,%dx%dx%d,%" PRIu32 ",,\n", k->stream, k->device, k->grid[0],
          k->grid[1], k->grid[2], k->block[0], k->block[1], k->block[2], k->correlation);
}

static const char *direction_name(uint8_t direction) {
  switch (direction) {
    case GS_CUPTI_COPY_H2D: return "h2d";
    case GS_CUPTI_COPY_D2H: return "d2h";
    case GS_CUPTI_COPY_D2D: return "d2d";
    case GS_CUPTI_COPY_H2H: return "h2h";
    case GS_CUPTI_COPY_PEER: return "peer";
  }
  return "other";  // gpuspin copies no CUDA arrays
}

static void write_copy(const gs_cupti_copy *c) {
  uint32_t correlation = c->kind == GS_CUPTI_KIND_PEER_COPY ? c->peer_correlation : c->correlation;
  begin_row("copy", direction_name(c->direction), c->start, c->end, launching_thread(correlation));
  fprintf(trace, ",%" PRIu32 ",%" PRIu32 ",,,%" PRIu32 ",,%" PRIu64 "\n", c->stream, c->device, correlation, c->bytes);
}

// A call that failed started nothing and waited for nothing.
static void write_call(const gs_cupti_returned *c) {
  if (c->id >= GS_CUPTI_CALL_IDS || !traced_calls[c->id] || c->result != 0) return;
  begin_row("call", traced_calls[c->id], c->start, c->end, c->thread);
  fprintf(trace, ",,,,,%" PRIu32 ",,\n", c->correlation);
}

static void write_marker(const char *kind, const gs_cupti_marker *first, const gs_cupti_marker *last) {
  begin_row(kind, first->name, first->time, last->time, first->thread);
  fputs_unlocked(",,,,,,,\n", trace);
}

static void pair_range(const gs_cupti_marker *marker) {
  bool starts = marker->flags & GS_CUPTI_RANGE_START;
  for (range_end **link = &unpaired; *link; link = &(*link)->next) {
    range_end *other = *link;
    if (other->record.id != marker->id || other->record.flags == marker->flags) continue;
    write_marker("range", starts ? marker : &other->record, starts ? &other->record : marker);
    *link = other->next;
    free(other);
    return;
  }
  const char *name = starts && marker->name ? marker->name : "";
  range_end *end = malloc(sizeof *end + strlen(name) + 1);
  if (!end) {
    fail("out of memory for an open range");
    return;
  }
  end->record = *marker;
  end->record.name = strcpy(end->name, name);
  end->next = unpaired;
  unpaired = end;
}

static void write_record(const void *record) {
  const gs_cupti_marker *marker = record;
  switch (*(const uint32_t *)record) {
    case GS_CUPTI_KIND_KERNEL:
      write_kernel(record);
      break;
    case GS_CUPTI_KIND_COPY:
    case GS_CUPTI_KIND_PEER_COPY:
      write_copy(record);
      break;
    case GS_CUPTI_KIND_DRIVER_CALL:
      write_call(record);
      break;
    case GS_CUPTI_KIND_MARKER:
      if (marker->flags & GS_CUPTI_MARK) {
        write_marker("mark", marker, marker);
      } else if (marker->flags & (GS_CUPTI_RANGE_START | GS_CUPTI_RANGE_END)) {
        pair_range(marker);
      }
      break;
  }
}

// CUPTI's callbacks.

static size_t buffer_size;
static uint64_t buffer_limit;
static _Atomic uint64_t buffers_out, refused, dropped;

static void count_dropped(void *context, uint32_t stream) {
  size_t count = 0;
  if (CALL(ActivityGetNumDroppedRecords, context, stream, &count)) dropped += count;
}

static void on_request(uint8_t **buffer, size_t *size, size_t *max_records) {
  *buffer = buffers_out++ < buffer_limit ? malloc(buffer_size) : NULL;
  *size = *buffer ? buffer_size : 0;
  *max_records = 0;
  if (*buffer) return;
  buffers_out--;
  refused++;
}

static void on_complete(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
  (void)size;
  pthread_mutex_lock(&trace_lock);
  for (void *record = NULL; trace && used > 0;) {
    int result = cupti.ActivityGetNextRecord(buffer, used, &record);
    if (result == GS_CUPTI_END_OF_BUFFER || !succeeded("ActivityGetNextRecord", result)) break;
    write_record(record);
  }
  if (trace && ferror_unlocked(trace)) fail("cannot write the trace: %s", strerror(errno));
  pthread_mutex_unlock(&trace_lock);
  count_dropped(context, stream);
  if (!buffer) return;
  free(buffer);
  buffers_out--;
}

static bool set_recording(bool on) {
  static atomic_bool recording;
  if (atomic_exchange(&recording, on) == on) return true;
  static const int kinds[] = {GS_CUPTI_KIND_KERNEL, GS_CUPTI_KIND_COPY, GS_CUPTI_KIND_PEER_COPY,
                              GS_CUPTI_KIND_DRIVER_CALL, GS_CUPTI_KIND_MARKER};
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
    if (!(on ? CALL(ActivityEnable, kinds[i]) : CALL(ActivityDisable, kinds[i]))) return false;
  }
  return true;
}

static void on_call(void *user, int domain, uint32_t id, const void *data) {
  (void)user;
  const gs_cupti_call *call = data;
  if (domain != GS_CUPTI_DRIVER_CALLS || call->site != GS_CUPTI_CALL_ENTER) return;
  if (id == GS_CUPTI_PROFILER_START || id == GS_CUPTI_PROFILER_STOP) {
    set_recording(id == GS_CUPTI_PROFILER_START);
  } else {
    note_launch(call->correlation);
  }
}

const char *gs_cupti_bind(void *library) {
  gs_binder from = {.library = library};
#define BIND(name, parameters) GS_REQUIRED(from, cupti.name, "cupti" #name);
  GS_CUPTI_FUNCTIONS(BIND)
  return from.missing;
}

static bool subscribe(void) {
  static const uint32_t needed[] = {GS_CUPTI_LAUNCH_KERNEL, GS_CUPTI_PROFILER_START, GS_CUPTI_PROFILER_STOP};
  void *subscriber;
  const char *name;
  if (!CALL(GetCallbackName, GS_CUPTI_DRIVER_CALLS, GS_CUPTI_LAUNCH_KERNEL, &name)) return false;
  if (!CALL(Subscribe, &subscriber, on_call, NULL)) return false;
  for (size_t i = 0; i < sizeof needed / sizeof *needed; i++) {
    if (!CALL(EnableCallback, 1, subscriber, GS_CUPTI_DRIVER_CALLS, needed[i])) return false;
  }
  for (uint32_t id = 1; id < GS_CUPTI_CALL_IDS; id++) {
    if (cupti.GetCallbackName(GS_CUPTI_DRIVER_CALLS, id, &name) != 0 || !name || !is_traced(name)) continue;
    if (!(traced_calls[id] = strdup(name))) return !fail("out of memory for the names of calls");
    // The driver may not know an id that CUPTI does. It then cannot be called either.
    if (starts_work(name)) cupti.EnableCallback(1, subscriber, GS_CUPTI_DRIVER_CALLS, id);
  }
  return true;
}

static uint32_t version;

uint32_t gs_cupti_version(void) { return version; }

const char *gs_cupti_start(const char *path, size_t buffer_bytes, uint64_t max_buffers) {
  if (!CALL(GetVersion, &version)) return failure;
  if (version < GS_CUPTI_OLDEST_VERSION) {
    return fail("CUPTI's interface is version %" PRIu32 ": use that of CUDA 11.0 or later", version);
  }
  if (max_buffers && version < GS_CUPTI_REFUSAL_VERSION) {
    return fail("a CUPTI from before CUDA 12.9 can crash when it is refused a buffer: do not limit the buffers");
  }
  buffer_size = buffer_bytes;
  buffer_limit = max_buffers ? max_buffers : UINT64_MAX;
  process = getpid();
  if (!(launches = calloc(LAUNCH_SLOTS, sizeof *launches))) return fail("out of memory for the launch table");
  if (!(trace = fopen(path, "wxe"))) return fail("cannot write %s: %s", path, strerror(errno));
  static char pending[256 << 10];
  setvbuf(trace, pending, _IOFBF, sizeof pending);
  fputs("kind,name,start_ns,end_ns,pid,tid,stream,device,grid,block,correlation,count,bytes\n", trace);
  bool started = CALL(SetThreadIdType, GS_CUPTI_SYSTEM_THREAD_IDS) && subscribe() &&
                 CALL(ActivityRegisterCallbacks, on_request, on_complete) && set_recording(true);
  return started ? NULL : failure;
}

const char *gs_cupti_stop(gs_cupti_counts *counts) {
  // A forced flush alone could hand over records whose times are still on the device.
  if (CALL(ActivityFlushAll, 0) && CALL(ActivityFlushAll, GS_CUPTI_FLUSH_FORCED)) count_dropped(NULL, 0);

  pthread_mutex_lock(&trace_lock);
  // This row tells a reader that the file is whole.
  if (!failure[0]) fprintf(trace, "dropped,,,,%d,,,,,,,%" PRIu64 ",\n", process, (uint64_t)dropped);
  if (fclose(trace) != 0) fail("cannot write the trace: %s", strerror(errno));
  trace = NULL;
  // Half a range is no range, and verify reports it as missing.
  for (range_end *end; (end = unpaired); free(end)) unpaired = end->next;
  pthread_mutex_unlock(&trace_lock);

  counts->dropped = dropped;
  counts->refused = refused;
  return failure[0] ? failure : NULL;
}
