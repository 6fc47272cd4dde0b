// For LD_PRELOAD: creating a stream crashes, as CRASH says. "stack" overflows the
// caller's stack, and "thread" writes through a null pointer in a new thread.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static int *volatile nowhere;

static int descend(volatile char *above) {
  volatile char frame[256] = {*above};
  return nowhere ? 0 : descend(frame) + frame[0];
}

static void *write_nowhere(void *unused) {
  *nowhere = 1;
  return unused;
}

int hipStreamCreateWithFlags(void **stream, unsigned flags) {
  (void)stream;
  (void)flags;
  if (strcmp(getenv("CRASH"), "stack") == 0) return descend("");
  pthread_t thread;
  pthread_create(&thread, NULL, write_nowhere, NULL);
  return pthread_join(thread, NULL);
}
