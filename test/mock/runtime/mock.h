// A stand-in for CUDA's driver, HIP's runtime and one rank of NCCL, on top of
// the CPU device. ../mock.go lists its settings.
#ifndef GPUSPIN_MOCK_H
#define GPUSPIN_MOCK_H

#define _GNU_SOURCE
#include "../../../hip/cpu.h"

#define EXPORT __attribute__((visibility("default")))

enum { INVALID_HANDLE = 400, INJECTED = 999 };
enum { MOST_DEVICES = 8, MULTIPROCESSORS = 8, HOST = -1, NOWHERE = -2 };

// script.c: the settings, the faults in calls, and the journal.

long mock_setting(const char *name, long otherwise);
// mock_listed reports whether a setting such as 3,7-9 holds number.
bool mock_listed(const char *name, long number);
// mock_enter counts a call, and returns whether it is to fail. It may never return.
bool mock_enter(const char *call);
void mock_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
// mock_misuse notes what a real runtime would refuse or crash on, and returns an error code.
int mock_misuse(const char *what);

typedef enum { STREAM, EVENT, GRAPH, EXEC, MEMORY, PARTITION, COMMUNICATOR, KINDS } kind;
void mock_count_live(kind of, int change);

// handles.c: objects, which are never freed, so that a late use is seen.

// An action is a kernel of the table, or a copy by the runtime.
typedef int action;
enum { SPIN = GS_KERNEL_spin, COPY = GS_KERNEL_copy, DMA = GS_KERNEL_COUNT };

// One kernel or copy. Each parameter is widened to 64 bits.
typedef struct {
  action action;
  uint64_t values[GS_MAX_PARAMS];
} work;

typedef struct object {
  kind kind;
  int device;
  bool released;
  void *cpu;  // a stream's or an event's

  work *nodes;  // a graph's
  size_t count;

  struct object *capture;  // a stream's
  work overtaken;
  bool has_overtaken;
  gs_record *decoy_ring;
} object;

extern _Thread_local int mock_device;

int mock_devices(void);
int mock_bind(int device);
int mock_create(void **handle, kind of);
// mock_check returns 0 for a live object of that kind on the current device.
int mock_check(const void *handle, kind of);
int mock_release(void *handle, kind of);
int mock_reset(int device);

// memory.c

size_t mock_memory_bytes(void);
int mock_memory_info(size_t *left, size_t *total);
int mock_allocate(void **memory, size_t bytes, int device);
int mock_free(void *memory);
int mock_can_reach(int device, int peer);
int mock_enable_peer(int peer);
// mock_check_copy notes a copy that the current device can make, and refuses any other.
int mock_check_copy(const work *copy);

// queue.c: work on streams, and the faults in it.

int mock_function(void **function, const char *name);
int mock_launch(void *function, void *stream, void **params);
int mock_copy(void *to, const void *from, size_t bytes, void *stream);
int mock_counters(void **address, const char *name);
int mock_write_word(void *stream, const gs_u32 *address, gs_u32 value);
int mock_replay(void *exec, void *stream);
// mock_fence checks a stream, and ends any reordering on it.
int mock_fence(void *stream);

#endif
