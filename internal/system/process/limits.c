#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "process.h"

static const char *abort_message;
static int abort_code;

static void say(const char *text) {
  ssize_t written = write(STDERR_FILENO, text, strlen(text));
  (void)written;
}

static void on_abort(int sig) {
  static char said;
  (void)sig;
  // Several threads may run out at once.
  while (__atomic_test_and_set(&said, __ATOMIC_RELAXED)) pause();
  say(abort_message);
  _exit(abort_code);
}

// Go lets these signals kill the process when they reach a thread that is not
// its own, and the shell's 128+n would then promise a partial result.
static struct fatal {
  int sig;
  const char *text;
  bool has_other_handler;  // a profiler's, say, to which Go passes the signal on
  struct sigaction go;
} fatal[] = {
    {.sig = SIGSEGV, .text = "SIGSEGV in a library's thread\n"}, {.sig = SIGBUS, .text = "SIGBUS in a library's thread\n"},
    {.sig = SIGILL, .text = "SIGILL in a library's thread\n"},   {.sig = SIGFPE, .text = "SIGFPE in a library's thread\n"},
    {.sig = SIGQUIT, .text = "SIGQUIT\n"},
};
#define EACH_FATAL(f) for (struct fatal *f = fatal; f < fatal + sizeof fatal / sizeof *fatal; f++)

// This runs before Go installs its handlers, and changes nothing.
__attribute__((constructor)) static void note_other_handlers(void) {
  EACH_FATAL(f) {
    struct sigaction action;
    f->has_other_handler = sigaction(f->sig, NULL, &action) != 0 || action.sa_handler != SIG_DFL;
  }
}

static void on_fatal(int sig, siginfo_t *info, void *context) {
  // Once Go has printed a crash, it sends itself SIGQUIT to hear from its other threads.
  if (sig == SIGQUIT && info->si_code == SI_USER && info->si_pid == getpid()) on_abort(sig);
  stack_t stack;
  bool in_go_thread = sigaltstack(NULL, &stack) == 0 && !(stack.ss_flags & SS_DISABLE);
  EACH_FATAL(f) {
    if (f->sig != sig) continue;
    if (!in_go_thread && !f->has_other_handler) {
      say(f->text);
      on_abort(sig);
    }
    f->go.sa_sigaction(sig, info, context);
  }
}

void gs_process_catch_aborts(const char *message, int code) {
  abort_message = message;
  abort_code = code;
  struct sigaction action = {.sa_handler = on_abort, .sa_flags = SA_ONSTACK};
  sigfillset(&action.sa_mask);
  sigaction(SIGABRT, &action, NULL);
  EACH_FATAL(f) {
    if (sigaction(f->sig, NULL, &action) != 0 || !(action.sa_flags & SA_SIGINFO) || action.sa_sigaction == on_fatal) continue;
    f->go = action;
    action.sa_sigaction = on_fatal;
    sigaction(f->sig, &action, NULL);
  }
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
