// The CPU device's streams and events. A stream is a thread with a queue.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "cpu.h"

// A full queue blocks the launch call, as a GPU's does.
enum { QUEUE_DEPTH = 1024, STACK_BYTES = 256 * 1024 };

void gs_cpu_fence_wait(gs_cpu_fence *f, uint64_t target) {
  pthread_mutex_lock(&f->lock);
  while (f->done < target) pthread_cond_wait(&f->changed, &f->lock);
  pthread_mutex_unlock(&f->lock);
}

uint64_t gs_cpu_fence_next(gs_cpu_fence *f) {
  pthread_mutex_lock(&f->lock);
  uint64_t submitted = ++f->submitted;
  pthread_mutex_unlock(&f->lock);
  return submitted;
}

void gs_cpu_fence_reach(gs_cpu_fence *f, uint64_t done) {
  pthread_mutex_lock(&f->lock);
  f->done = done;
  pthread_mutex_unlock(&f->lock);
  pthread_cond_broadcast(&f->changed);
}

// A stream's or an event's part in a capture.
typedef struct {
  gs_cpu_graph *graph;
  struct stream *origin;
  gs_cpu_frontier last;
} capture;

// One record of an event. A wait keeps the one that was latest at its call, since a later one may end sooner.
typedef struct {
  gs_cpu_fence fence;
  int64_t time;
  unsigned holders;
} record;

typedef struct {
  pthread_mutex_t lock;
  record *latest;  // or NULL
  capture capture;
} event;

typedef struct stream {
  gs_cpu_fence fence;
  pthread_cond_t work_arrived;
  uint64_t wake_at;  // the least count that a waiter needs, to spare it a wake-up per item
  bool closing, blocking;
  capture capture;
  struct stream *next_captured;
  pthread_t thread;
  struct stream *next;
  gs_cpu_work queue[QUEUE_DEPTH];
} stream;

static pthread_rwlock_t streams_lock = PTHREAD_RWLOCK_INITIALIZER;
static stream *streams;

static void *serve(void *handle) {
  stream *s = handle;
  pthread_mutex_lock(&s->fence.lock);
  for (;;) {
    while (s->fence.done == s->fence.submitted && !s->closing) pthread_cond_wait(&s->work_arrived, &s->fence.lock);
    if (s->fence.done == s->fence.submitted) break;
    const gs_cpu_work *work = &s->queue[s->fence.done % QUEUE_DEPTH];
    pthread_mutex_unlock(&s->fence.lock);
    work->run(work);
    pthread_mutex_lock(&s->fence.lock);
    if (++s->fence.done >= s->wake_at) {
      s->wake_at = UINT64_MAX;
      pthread_cond_broadcast(&s->fence.changed);
    }
  }
  pthread_mutex_unlock(&s->fence.lock);
  return NULL;
}

// The caller holds the stream's lock.
static void await_done(stream *s, uint64_t target) {
  while (s->fence.done < target) {
    if (target < s->wake_at) s->wake_at = target;
    pthread_cond_wait(&s->fence.changed, &s->fence.lock);
  }
}

static int enqueue(stream *s, const gs_cpu_work *work) {
  pthread_mutex_lock(&s->fence.lock);
  while (s->fence.submitted - s->fence.done == QUEUE_DEPTH) await_done(s, s->fence.done + QUEUE_DEPTH / 8);
  s->queue[s->fence.submitted++ % QUEUE_DEPTH] = *work;
  pthread_mutex_unlock(&s->fence.lock);
  pthread_cond_signal(&s->work_arrived);
  return 0;
}

// The default and per-thread streams start at their first use.
static stream *default_stream;
static pthread_key_t per_thread_stream;

static void end_per_thread_stream(void *handle) { gs_cpu_stream_destroy(handle); }

static void start_built_in_streams(void) {
  void *made = NULL;
  pthread_key_create(&per_thread_stream, end_per_thread_stream);
  gs_cpu_stream_create(&made, GS_STREAM_NON_BLOCKING);
  __atomic_store_n(&default_stream, made, __ATOMIC_RELEASE);
}

// stream_of returns NULL if a thread could not be started.
static stream *stream_of(void *handle) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (handle != GS_DEFAULT_STREAM && handle != GS_PER_THREAD_STREAM) return handle;
  pthread_once(&once, start_built_in_streams);
  if (handle == GS_DEFAULT_STREAM) return default_stream;
  void *own = pthread_getspecific(per_thread_stream);
  if (!own && gs_cpu_stream_create(&own, 0) == 0) pthread_setspecific(per_thread_stream, own);
  return own;
}

#define STREAM(s, handle)          \
  stream *s = stream_of(handle); \
  if (!s) return GS_OUT_OF_MEMORY

static int follow(stream *waiter, stream *other) {
  if (gs_cpu_stream_query(other) == 0) return 0;
  void *e;
  int code = gs_cpu_event_create(&e, 0);
  if (code) return code;
  code = gs_cpu_event_record(e, other);
  if (!code) code = gs_cpu_stream_wait_event(waiter, e, 0);
  gs_cpu_event_destroy(e);
  return code;
}

// As on a GPU, the default stream and the blocking streams wait for each other.
static int follow_implicitly(stream *s) {
  stream *shared = __atomic_load_n(&default_stream, __ATOMIC_ACQUIRE);
  if (s != shared) return s->blocking && shared ? follow(s, shared) : 0;
  int code = 0;
  pthread_rwlock_rdlock(&streams_lock);
  for (stream *other = streams; other && !code; other = other->next) {
    if (other->blocking) code = follow(s, other);
  }
  pthread_rwlock_unlock(&streams_lock);
  return code;
}

int gs_cpu_submit(void *handle, const gs_cpu_work *work) {
  STREAM(s, handle);
  if (s->capture.graph) return gs_cpu_capture(s->capture.graph, &s->capture.last, work);
  int code = follow_implicitly(s);
  return code ? code : enqueue(s, work);
}

bool gs_cpu_capturing(void *handle) {
  stream *s = stream_of(handle);
  return s && s->capture.graph;
}

// The thread blocks all signals, which are the Go runtime's to handle.
static int start_thread(stream *s) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = pthread_create(&s->thread, &attributes, serve, s);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  return error;
}

int gs_cpu_stream_create(void **handle, unsigned flags) {
  stream *s = calloc(1, sizeof *s);
  if (!s) return GS_OUT_OF_MEMORY;
  s->blocking = !(flags & GS_STREAM_NON_BLOCKING);
  s->fence = (gs_cpu_fence)GS_CPU_FENCE_INITIALIZER;
  s->work_arrived = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
  if (start_thread(s) != 0) {
    free(s);
    return GS_OUT_OF_MEMORY;
  }
  pthread_rwlock_wrlock(&streams_lock);
  s->next = streams;
  *handle = streams = s;
  pthread_rwlock_unlock(&streams_lock);
  return 0;
}

// All streams have one priority here.
int gs_cpu_stream_create_priority(void **handle, unsigned flags, int priority) {
  (void)priority;
  return gs_cpu_stream_create(handle, flags);
}

// The stream leaves the list first, so that nothing more is put on it.
int gs_cpu_stream_destroy(void *handle) {
  stream *s = handle;
  pthread_rwlock_wrlock(&streams_lock);
  stream **link = &streams;
  while (*link != s) link = &(*link)->next;
  *link = s->next;
  pthread_rwlock_unlock(&streams_lock);

  pthread_mutex_lock(&s->fence.lock);
  s->closing = true;
  pthread_cond_signal(&s->work_arrived);
  pthread_mutex_unlock(&s->fence.lock);
  pthread_join(s->thread, NULL);
  free(s);
  return 0;
}

int gs_cpu_stream_sync(void *handle) {
  STREAM(s, handle);
  pthread_mutex_lock(&s->fence.lock);
  await_done(s, s->fence.submitted);
  pthread_mutex_unlock(&s->fence.lock);
  return 0;
}

int gs_cpu_stream_query(void *handle) {
  STREAM(s, handle);
  pthread_mutex_lock(&s->fence.lock);
  bool idle = s->fence.done == s->fence.submitted;
  pthread_mutex_unlock(&s->fence.lock);
  return idle ? 0 : GS_NOT_READY;
}

int gs_cpu_device_sync(void) {
  pthread_rwlock_rdlock(&streams_lock);
  for (stream *s = streams; s; s = s->next) gs_cpu_stream_sync(s);
  pthread_rwlock_unlock(&streams_lock);
  return 0;
}

int gs_cpu_event_create(void **handle, unsigned flags) {
  (void)flags;
  event *e = malloc(sizeof *e);
  if (!e) return GS_OUT_OF_MEMORY;
  *e = (event){.lock = PTHREAD_MUTEX_INITIALIZER};
  *handle = e;
  return 0;
}

static void drop(record *r) {
  if (r && gs_cpu_let_go(&r->holders)) free(r);
}

static record *hold_latest(event *e) {
  pthread_mutex_lock(&e->lock);
  record *r = e->latest;
  if (r) gs_cpu_hold(&r->holders);
  pthread_mutex_unlock(&e->lock);
  return r;
}

static void set_latest(event *e, record *r) {
  pthread_mutex_lock(&e->lock);
  drop(e->latest);
  e->latest = r;
  pthread_mutex_unlock(&e->lock);
}

static void await_and_drop(record *r) {
  if (r) gs_cpu_fence_wait(&r->fence, 1);
  drop(r);
}

int gs_cpu_event_destroy(void *handle) {
  set_latest(handle, NULL);
  free(handle);
  return 0;
}

static void run_record(const gs_cpu_work *work) {
  record *r = work->object;
  r->time = gs_now();
  gs_cpu_fence_reach(&r->fence, 1);
  drop(r);
}

static void run_wait(const gs_cpu_work *work) { await_and_drop(work->object); }

int gs_cpu_event_record(void *handle, void *on) {
  event *e = handle;
  STREAM(s, on);
  if (s->capture.graph) {
    e->capture = s->capture;
    return 0;
  }
  e->capture.graph = NULL;
  record *r = malloc(sizeof *r);
  if (!r) return GS_OUT_OF_MEMORY;
  // The event and the queue each hold it.
  *r = (record){.fence = GS_CPU_FENCE_INITIALIZER, .holders = 2};
  set_latest(e, r);
  return enqueue(s, &(gs_cpu_work){.run = run_record, .object = r});
}

// Waiting for an event of a capture brings the stream into that capture.
static int wait_in_capture(stream *s, const capture *recorded) {
  if (!s->capture.graph) {
    s->capture = (capture){.graph = recorded->graph, .origin = recorded->origin};
    s->next_captured = recorded->origin->next_captured;
    recorded->origin->next_captured = s;
  }
  gs_cpu_frontier *last = &s->capture.last;
  for (size_t i = 0; i < recorded->last.count; i++) {
    // An empty node takes the place of a full frontier.
    int code = last->count == GS_CPU_MAX_FRONTIER ? gs_cpu_capture(s->capture.graph, last, &(gs_cpu_work){0}) : 0;
    if (code) return code;
    size_t at = 0;
    while (at < last->count && last->nodes[at] != recorded->last.nodes[i]) at++;
    if (at == last->count) last->nodes[last->count++] = recorded->last.nodes[i];
  }
  return 0;
}

int gs_cpu_stream_wait_event(void *on, void *handle, unsigned flags) {
  event *e = handle;
  STREAM(s, on);
  if (flags || (s->capture.graph && s->capture.graph != e->capture.graph)) return GS_NOT_SUPPORTED;
  if (e->capture.graph) return wait_in_capture(s, &e->capture);
  return enqueue(s, &(gs_cpu_work){.run = run_wait, .object = hold_latest(e)});
}

int gs_cpu_event_sync(void *handle) {
  await_and_drop(hold_latest(handle));
  return 0;
}

static bool event_time(event *e, int64_t *time) {
  record *r = hold_latest(e);
  if (!r) return false;
  pthread_mutex_lock(&r->fence.lock);
  bool ready = r->fence.done > 0;
  if (ready) *time = r->time;
  pthread_mutex_unlock(&r->fence.lock);
  drop(r);
  return ready;
}

int gs_cpu_event_elapsed(float *ms, void *start, void *stop) {
  int64_t from = 0, to = 0;
  if (!event_time(start, &from) || !event_time(stop, &to)) return GS_NOT_READY;
  *ms = (float)((double)(to - from) / 1e6);
  return 0;
}

int gs_cpu_capture_begin(void *handle, int mode) {
  STREAM(s, handle);
  if (s->capture.graph || mode != GS_CAPTURE_THREAD_LOCAL) return GS_INVALID_VALUE;
  s->capture = (capture){.origin = s};
  s->next_captured = NULL;
  return gs_cpu_graph_create((void **)&s->capture.graph, 0);
}

int gs_cpu_capture_end(void *handle, void **captured) {
  STREAM(origin, handle);
  *captured = origin->capture.graph;
  if (!*captured || origin->capture.origin != origin) return GS_INVALID_VALUE;
  for (stream *s = origin; s; s = s->next_captured) s->capture.graph = NULL;
  return 0;
}
