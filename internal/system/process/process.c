#include "process.h"

#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

void gs_process_repair_handlers(void) {
  for (int sig = 1; sig < NSIG; sig++) {
    struct sigaction action;
    if (sigaction(sig, NULL, &action) != 0) continue;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) continue;
    if (action.sa_flags & SA_ONSTACK) continue;
    action.sa_flags |= SA_ONSTACK;
    sigaction(sig, &action, NULL);
  }
}

static pthread_t exiting;
static int exit_code;

static void on_crash(int sig) {
  (void)sig;
  if (pthread_equal(pthread_self(), exiting)) _exit(exit_code);
  for (;;) pause();
}

// A stall or a signal can leave workers inside the runtime, and its exit
// handlers then free what they are using. Such a thread is parked, so that the
// remaining handlers run and the exit code holds.
void gs_process_exit(int code) {
  exiting = pthread_self();
  exit_code = code;
  const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT};
  for (size_t i = 0; code != 0 && i < sizeof crashes / sizeof *crashes; i++) {
    sigaction(crashes[i], &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_ONSTACK}, NULL);
  }
  exit(code);
}
