// NCCL or RCCL through dlsym. The two export the same names with the same types.
#ifndef GPUSPIN_NCCL_SHIM_H
#define GPUSPIN_NCCL_SHIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct gs_nccl gs_nccl;

typedef struct {
  char bytes[128];
} gs_nccl_id;

// The values are ncclDataType_t's.
typedef enum {
  GS_NCCL_INT32 = 2,
  GS_NCCL_INT64 = 4,
  GS_NCCL_FLOAT16 = 6,
  GS_NCCL_FLOAT32 = 7,
  GS_NCCL_FLOAT64 = 8,
  GS_NCCL_BFLOAT16 = 9,
} gs_nccl_type;

// The outcome of a call. A code of 0 is success.
typedef struct {
  int code;
  const char *call;
} gs_nccl_status;

typedef struct {
  const gs_nccl *library;
  uintptr_t comm, stream, send, recv;
  size_t send_count, recv_count;
  gs_nccl_type type;
  int reduction;  // an ncclRedOp_t
} gs_nccl_request;

enum { GS_NCCL_TEXT = 1024 };

// Returns NULL when out of memory.
gs_nccl *gs_nccl_new(void);
// Returns NULL, or the name of a missing symbol. The version is 0 if the library gives none.
const char *gs_nccl_bind(gs_nccl *library, void *handle, int *version);
// The call that the one working thread is in, or NULL.
const char *gs_nccl_in_progress(void);
void gs_nccl_explain(const gs_nccl *library, int code, char *text);

gs_nccl_status gs_nccl_new_id(const gs_nccl *library, gs_nccl_id *id);
gs_nccl_status gs_nccl_connect(const gs_nccl *library, const gs_nccl_id *id, int rank, int ranks, uintptr_t *comm);
gs_nccl_status gs_nccl_count(const gs_nccl *library, uintptr_t comm, int *ranks);
gs_nccl_status gs_nccl_health(const gs_nccl *library, uintptr_t comm);
gs_nccl_status gs_nccl_destroy(const gs_nccl *library, uintptr_t comm);

gs_nccl_status gs_nccl_all_reduce(gs_nccl_request r);
gs_nccl_status gs_nccl_all_gather(gs_nccl_request r);
gs_nccl_status gs_nccl_reduce_scatter(gs_nccl_request r);
gs_nccl_status gs_nccl_reduce(gs_nccl_request r);
gs_nccl_status gs_nccl_broadcast(gs_nccl_request r);
gs_nccl_status gs_nccl_all_to_all(gs_nccl_request r, int ranks, size_t part_bytes);
// A peer of -1 leaves that half out.
gs_nccl_status gs_nccl_exchange(gs_nccl_request r, int to, int from);

#endif
