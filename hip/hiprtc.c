#include "hiprtc.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>

#include "../internal/system/loader/bind.h"

typedef struct {
#define X(symbol, parameters) GS_ENTRY(parameters) symbol;
  GS_HIPRTC_API(X)
#undef X
} hiprtc;

static const char *load(hiprtc *api, void *library) {
  // Not wrappable, which would prefer the copies that some runtimes export.
  gs_binder from = {.library = library};
#define X(symbol, parameters) GS_BIND_ENTRY(from, api->symbol, symbol, true)
  GS_HIPRTC_API(X)
#undef X
  return from.missing;
}

static gs_status fetch(const hiprtc *api, void *program, bool code, char **output, size_t *size) {
  GS_TRY(code ? GS_CALL(api->hiprtcGetCodeSize, program, size) : GS_CALL(api->hiprtcGetProgramLogSize, program, size));
  *output = calloc(*size + 1, 1);
  if (!*output) return (gs_status){GS_OUT_OF_MEMORY, "calloc"};
  return code ? GS_CALL(api->hiprtcGetCode, program, *output) : GS_CALL(api->hiprtcGetProgramLog, program, *output);
}

static gs_status compile(void *library, const char *source, const char *option, char **output, size_t *size) {
  hiprtc api;
  const char *missing = load(&api, library);
  if (missing) return (gs_status){GS_MISSING, missing};
  void *program = NULL;
  GS_TRY(GS_CALL(api.hiprtcCreateProgram, &program, source, "kernels.hip", 0, NULL, NULL));
  gs_status status = GS_CALL(api.hiprtcCompileProgram, program, 2, (const char *[]){option, "-O3"});
  status = gs_first(status, fetch(&api, program, status.code == 0, output, size));
  return gs_first(status, GS_CALL(api.hiprtcDestroyProgram, &program));
}

// hiprtc aborts or faults where it should return an error: on a chip that it
// does not know, and in some builds on any program. Either would end the process
// with no result and the exit code of a bad flag.
static pthread_mutex_t guarding = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction outer_abort, outer_fault;
static pthread_t compiler;
static sigjmp_buf escape;

static void on_crash(int sig, siginfo_t *info, void *context) {
  if (pthread_equal(pthread_self(), compiler)) siglongjmp(escape, 1);
  // Another thread's belongs to Go, which handles both with SA_SIGINFO.
  (sig == SIGABRT ? outer_abort : outer_fault).sa_sigaction(sig, info, context);
}

gs_status gs_hiprtc_compile(void *library, const char *source, const char *option, char **output, size_t *size) {
  static gs_status status;
  pthread_mutex_lock(&guarding);
  compiler = pthread_self();
  struct sigaction guard = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigfillset(&guard.sa_mask);
  // A crash may have left hiprtc's locks held, so there is no second try.
  if (status.code != GS_HIPRTC_CRASHED) {
    sigaction(SIGABRT, &guard, &outer_abort);
    sigaction(SIGSEGV, &guard, &outer_fault);
    if (sigsetjmp(escape, 1) == 0) {
      status = compile(library, source, option, output, size);
    } else {
      status = gs_leave("hiprtc", GS_HIPRTC_CRASHED);
    }
    sigaction(SIGABRT, &outer_abort, NULL);
    sigaction(SIGSEGV, &outer_fault, NULL);
  }
  gs_status outcome = status;
  pthread_mutex_unlock(&guarding);
  return outcome;
}
