#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "process.h"

static const char *abort_message;
static int abort_code;

static void on_abort(int sig) {
  static char said;
  (void)sig;
  // Several threads may run out at once.
  while (__atomic_test_and_set(&said, __ATOMIC_RELAXED)) pause();
  ssize_t written = write(STDERR_FILENO, abort_message, strlen(abort_message));
  (void)written;
  _exit(abort_code);
}

void gs_process_catch_aborts(const char *message, int code) {
  abort_message = message;
  abort_code = code;
  struct sigaction action = {.sa_handler = on_abort, .sa_flags = SA_ONSTACK};
  sigfillset(&action.sa_mask);
  sigaction(SIGABRT, &action, NULL);
}

static void *wait_at(void *gate) {
  pthread_rwlock_rdlock(gate);
  pthread_rwlock_unlock(gate);
  return NULL;
}

// The threads have the default stack, as Go's do, and leave all signals to Go.
int gs_process_try_threads(int count) {
  pthread_t *threads = calloc((size_t)count, sizeof *threads);
  pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
  sigset_t all, before;
  sigfillset(&all);
  pthread_rwlock_wrlock(&gate);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int started = 0;
  while (threads && started < count && pthread_create(&threads[started], NULL, wait_at, &gate) == 0) started++;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_rwlock_unlock(&gate);
  for (int i = 0; i < started; i++) pthread_join(threads[i], NULL);
  free(threads);
  return started;
}
