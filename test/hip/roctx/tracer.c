// For LD_PRELOAD: subscribes to the real libroctx64 that ROCTX names, as
// roctracer does, and writes each call that it reports to markers.txt.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MARK = 0, RANGE_START = 3, RANGE_STOP = 4 };

// roctx_api_data_t
struct call {
  const char *message;
  uint64_t id;
};

static FILE *out;

static int report(int domain, uint32_t operation, const struct call *call) {
  (void)domain;
  if (operation == MARK) fprintf(out, "mark %s,", call->message);
  if (operation == RANGE_START) fprintf(out, "start %s,", call->message);
  if (operation == RANGE_STOP) fprintf(out, "stop %d,", (int)call->id);
  return 0;
}

__attribute__((constructor)) static void subscribe(void) {
  void (*set)(__typeof__(report) *) = dlsym(dlopen(getenv("ROCTX"), RTLD_NOW), "roctxRegisterTracerCallback");
  out = fopen("markers.txt", "w");
  set(report);
}
