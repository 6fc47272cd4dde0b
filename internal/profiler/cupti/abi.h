// The part of CUPTI's interface that the collector uses, so that no CUDA toolkit
// is needed to build it. Records have only ever grown at their end: these
// prefixes hold from version 4 of the kernel and copy records and version 2 of the
// marker on, and `make test-cupti` checks them against NVIDIA's headers.
#ifndef GPUSPIN_CUPTI_ABI_H
#define GPUSPIN_CUPTI_ABI_H

#include <stddef.h>
#include <stdint.h>

enum {
  GS_CUPTI_OLDEST_VERSION = 13,  // CUDA 11.0
  GS_CUPTI_REFUSAL_VERSION = 27,  // CUDA 12.9: an older one can crash when it is refused a buffer
  GS_CUPTI_END_OF_BUFFER = 12,

  GS_CUPTI_KIND_COPY = 1,
  GS_CUPTI_KIND_DRIVER_CALL = 4,
  GS_CUPTI_KIND_KERNEL = 10,  // the concurrent kind; the other one serialises kernels
  GS_CUPTI_KIND_MARKER = 12,
  GS_CUPTI_KIND_PEER_COPY = 22,

  GS_CUPTI_COPY_H2D = 1,
  GS_CUPTI_COPY_D2H = 2,
  GS_CUPTI_COPY_D2D = 8,
  GS_CUPTI_COPY_H2H = 9,
  GS_CUPTI_COPY_PEER = 10,

  GS_CUPTI_MARK = 1,
  GS_CUPTI_RANGE_START = 2,
  GS_CUPTI_RANGE_END = 4,

  GS_CUPTI_FLUSH_FORCED = 1,
  GS_CUPTI_SYSTEM_THREAD_IDS = 1,

  GS_CUPTI_DRIVER_CALLS = 1,
  GS_CUPTI_CALL_ENTER = 0,
  GS_CUPTI_LAUNCH_KERNEL = 307,
  GS_CUPTI_PROFILER_START = 308,
  GS_CUPTI_PROFILER_STOP = 309,
  GS_CUPTI_CALL_IDS = 2048,  // more than the driver has
};

typedef struct {
  uint32_t kind;
  uint32_t unused0[3];
  uint64_t start, end;
  uint64_t unused1;
  uint32_t device, context, stream;
  int32_t grid[3], block[3];
  uint32_t unused2[4];
  uint32_t correlation;
  uint64_t unused3;
  const char *name;
} gs_cupti_kernel;

typedef struct {
  uint32_t kind, flags;
  uint64_t time;
  uint32_t id;
  uint32_t unused0;
  uint32_t process, thread;
  uint32_t unused1[2];
  const char *name;
} gs_cupti_marker;

// A copy within a device or with the host, and one between devices, differ in one field's place.
typedef struct {
  uint32_t kind;
  uint8_t direction, unused0[3];
  uint64_t bytes, start, end;
  uint32_t device, context, stream;
  uint32_t correlation;
  uint32_t unused1[3];
  uint32_t peer_correlation;
} gs_cupti_copy;

// The record of a call that has returned.
typedef struct {
  uint32_t kind, id;
  uint64_t start, end;
  uint32_t process, thread, correlation, result;
} gs_cupti_returned;

// What a callback is told of a call in progress.
typedef struct {
  uint32_t site;
  const void *unused0[5];
  uint32_t unused1;
  const void *unused2;
  uint32_t correlation;
} gs_cupti_call;

typedef void gs_cupti_request_fn(uint8_t **buffer, size_t *size, size_t *max_records);
typedef void gs_cupti_complete_fn(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used);
typedef void gs_cupti_call_fn(void *user, int domain, uint32_t id, const void *call);

// Each name is a function's, without its prefix "cupti".
#define GS_CUPTI_FUNCTIONS(F)                                                          \
  F(GetVersion, (uint32_t * version))                                                  \
  F(GetResultString, (int result, const char **text))                                  \
  F(GetCallbackName, (int domain, uint32_t id, const char **name))                     \
  F(SetThreadIdType, (int type))                                                       \
  F(Subscribe, (void **subscriber, gs_cupti_call_fn *callback, void *user))            \
  F(EnableCallback, (uint32_t enable, void *subscriber, int domain, uint32_t id))      \
  F(ActivityRegisterCallbacks, (gs_cupti_request_fn *, gs_cupti_complete_fn *))        \
  F(ActivityEnable, (int kind))                                                        \
  F(ActivityDisable, (int kind))                                                       \
  F(ActivityGetNextRecord, (uint8_t * buffer, size_t used, void **record))             \
  F(ActivityGetNumDroppedRecords, (void *context, uint32_t stream, size_t *dropped))   \
  F(ActivityFlushAll, (uint32_t flags))

#endif
