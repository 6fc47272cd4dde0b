// A kernel can jump an event wait only while the awaited kernel has not run. To
// make that certain on a busy machine, each stream's last launch is held back
// until a call needs it, with the record and the wait that follow it. That alone
// is legal, and is done with or without the fault.
#include "driver.h"

#include <stdlib.h>

typedef struct held {
  gs_cpu_work kernel;
  // The event is recorded after the kernel, and the waiter waits for it. Either may be NULL.
  void *stream, *event, *waiter;
  struct held *next;
} held;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static held *all;

static bool is_built_in(void *stream) { return stream == GS_DEFAULT_STREAM || stream == GS_PER_THREAD_STREAM; }

// find returns the link to an entry that involves the handle, or to the end of the list.
static held **find(void *handle) {
  held **link = &all;
  while (*link && handle && (*link)->stream != handle && (*link)->event != handle && (*link)->waiter != handle) link = &(*link)->next;
  return link;
}

void *flushed(void *handle) {
  pthread_mutex_lock(&lock);
  for (held **link = find(handle); *link; link = find(handle)) {
    held *h = *link;
    int code = gs_cpu_submit(h->stream, &h->kernel);
    if (h->event) code |= gs_cpu_event_record(h->event, h->stream);
    if (h->waiter) code |= gs_cpu_stream_wait_event(h->waiter, h->event, 0);
    if (code) abort();
    *link = h->next;
    free(h);
  }
  pthread_mutex_unlock(&lock);
  return handle;
}

static bool holds_wait(void *stream) {
  pthread_mutex_lock(&lock);
  const held *h = *find(stream);
  bool holds = h && h->waiter == stream;
  pthread_mutex_unlock(&lock);
  return holds;
}

int late_launch(const gs_any_launch *launch, void *stream) {
  gs_cpu_work kernel;
  int code = gs_cpu_prepare(&kernel, launch);
  if (code) return code;
  if (is_built_in(stream) || gs_cpu_capturing(stream)) return gs_cpu_submit(flushed(stream), &kernel);
  if (planted("jumped-wait") && holds_wait(stream)) return gs_cpu_submit(stream, &kernel) ?: gs_cpu_stream_sync(stream);
  flushed(stream);
  held *h = malloc(sizeof *h);
  pthread_mutex_lock(&lock);
  *h = (held){.kernel = kernel, .stream = stream, .next = all};
  all = h;
  pthread_mutex_unlock(&lock);
  return 0;
}

int late_record(void *event, void *stream) {
  flushed(event);
  pthread_mutex_lock(&lock);
  held *h = *find(stream);
  bool holds = h && h->stream == stream && !h->event;
  if (holds) h->event = event;
  pthread_mutex_unlock(&lock);
  return holds ? 0 : gs_cpu_event_record(event, flushed(stream));
}

int late_wait(void *stream, void *event) {
  flushed(stream);
  pthread_mutex_lock(&lock);
  held *h = *find(event);
  bool holds = h && !h->waiter && !is_built_in(stream);
  if (holds) h->waiter = stream;
  pthread_mutex_unlock(&lock);
  return holds ? 0 : gs_cpu_stream_wait_event(stream, flushed(event), 0);
}
