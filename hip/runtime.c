#define _GNU_SOURCE
#include "runtime.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

static _Thread_local gs_probe *thread_probe;

void gs_probe_attach(gs_probe *probe) { thread_probe = probe; }

void gs_enter(const char *call) {
  if (thread_probe) __atomic_store_n(&thread_probe->call, call, __ATOMIC_RELAXED);
}

gs_status gs_leave(const char *call, int code) {
  gs_probe *probe = thread_probe;
  if (probe) {
    __atomic_store_n(&probe->call, NULL, __ATOMIC_RELAXED);
    __atomic_store_n(&probe->returns, probe->returns + 1, __ATOMIC_RELAXED);
  }
  return (gs_status){code, call};
}

const char *gs_library_path(const gs_runtime *runtime) {
  Dl_info info;
  return dladdr((void *)runtime->device_name.call, &info) ? info.dli_fname : NULL;
}

int gs_node_error(const char *path) {
  gs_enter(path);
  int fd = open(path, O_RDWR | O_CLOEXEC);
  int error = fd < 0 ? errno : 0;
  if (fd >= 0) close(fd);
  gs_leave(path, 0);
  return error;
}

gs_status gs_runtime_start(const gs_runtime *runtime, int *version, int *devices) {
  GS_TRY(GS_CALL(runtime->init, 0));
  GS_TRY(GS_CALL(runtime->version, version));
  return GS_CALL(runtime->device_count, devices);
}

const char *gs_error_name(const gs_runtime *runtime, int code) { return runtime->vendor.error_name(code); }

int64_t gs_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
