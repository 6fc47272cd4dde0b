#define _GNU_SOURCE
#include "cpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096 };

// Free memory counts the page cache, which the kernel gives up on demand.
int gs_cpu_memory_info(size_t *free_bytes, size_t *total_bytes) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), kilobytes;
  *total_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * page;
  *free_bytes = (size_t)sysconf(_SC_AVPHYS_PAGES) * page;
  FILE *file = fopen("/proc/meminfo", "re");
  if (!file) return 0;
  for (char line[128]; fgets(line, sizeof line, file);) {
    if (sscanf(line, "MemAvailable: %zu", &kilobytes) == 1) *free_bytes = kilobytes * 1024;
  }
  fclose(file);
  return 0;
}

int gs_cpu_device_alloc(void **memory, size_t bytes) {
  return posix_memalign(memory, PAGE_BYTES, bytes) == 0 ? 0 : GS_OUT_OF_MEMORY;
}

// As on a GPU, freeing waits for work that may still use the memory.
int gs_cpu_device_free(void *memory) {
  gs_cpu_device_sync();
  free(memory);
  return 0;
}

int gs_cpu_host_alloc(void **memory, size_t bytes, unsigned flags) {
  (void)flags;
  return gs_cpu_device_alloc(memory, bytes);
}

int gs_cpu_host_free(void *memory) { return gs_cpu_device_free(memory); }

int gs_cpu_init(unsigned flags) { return flags == 0 ? 0 : GS_INVALID_VALUE; }

int gs_cpu_version(int *version) {
  *version = 0;
  return 0;
}

int gs_cpu_device_count(int *count) {
  *count = 1;
  return 0;
}

static int check_device(int device) { return device == 0 ? 0 : GS_INVALID_DEVICE; }

int gs_cpu_device_get(int *device, int ordinal) {
  *device = ordinal;
  return check_device(ordinal);
}

int gs_cpu_device_name(char *name, int size, int device) {
  snprintf(name, (size_t)size, "cpu");
  return check_device(device);
}

int gs_cpu_device_bus_id(char *id, int size, int device) {
  if (size > 0) id[0] = '\0';
  return check_device(device);
}

int gs_cpu_device_memory(size_t *bytes, int device) {
  size_t free_bytes;
  gs_cpu_memory_info(&free_bytes, bytes);
  return check_device(device);
}

int gs_cpu_device_attribute(int *value, int which, int device) {
  (void)value, (void)which, (void)device;
  return GS_NOT_SUPPORTED;
}

int gs_cpu_can_access_peer(int *can, int device, int peer) {
  *can = 0;
  return check_device(device | peer);
}

static const char *error_name(int code) {
  switch (code) {
    case GS_INVALID_VALUE: return "invalid value";
    case GS_OUT_OF_MEMORY: return "out of memory or threads";
    default: return NULL;
  }
}

static gs_status describe(const gs_device *device, gs_description *out) {
  (void)device;
  struct utsname system;
  if (uname(&system) == 0) snprintf(out->architecture, sizeof out->architecture, "%.63s", system.machine);
  out->multiprocessors = (int)sysconf(_SC_NPROCESSORS_ONLN);
  out->max_block = GS_CPU_MAX_BLOCK;
  out->wall_clock_khz = 1000000;
  return GS_OK;
}

void gs_cpu_load(gs_runtime *runtime) {
#define X(field, hip, cuda, required, parameters) \
  runtime->field.call = gs_cpu_##field;           \
  runtime->field.name = "cpu_" #field;
  GS_SHARED_API(X)
  GS_PROGRAM_API(X)
#undef X
  runtime->nodes = gs_cpu_node_calls;
  runtime->vendor = (gs_vendor){.error_name = error_name, .describe = describe};
}
