#include "shim.h"

#include <stdio.h>
#include <stdlib.h>

#include "../loader/bind.h"

#define FUNCTIONS(X)                                                       \
  X(GetUniqueId, gs_nccl_id *)                                             \
  X(CommInitRank, void **, int, gs_nccl_id, int)                           \
  X(CommCount, void *, int *)                                              \
  X(CommGetAsyncError, void *, int *)                                      \
  X(CommDestroy, void *)                                                   \
  X(GroupStart, void)                                                      \
  X(GroupEnd, void)                                                        \
  X(AllReduce, const void *, void *, size_t, int, int, void *, void *)     \
  X(AllGather, const void *, void *, size_t, int, void *, void *)          \
  X(ReduceScatter, const void *, void *, size_t, int, int, void *, void *) \
  X(Reduce, const void *, void *, size_t, int, int, int, void *, void *)   \
  X(Broadcast, const void *, void *, size_t, int, int, void *, void *)     \
  X(Send, const void *, size_t, int, int, void *, void *)                  \
  X(Recv, void *, size_t, int, int, void *, void *)

struct gs_nccl {
#define FIELD(name, ...) int (*name)(__VA_ARGS__);
  FUNCTIONS(FIELD)
  const char *(*GetErrorString)(int);
  const char *(*GetLastError)(void *);  // since 2.13
};

static const char *in_progress;

static void enter(const char *call) { __atomic_store_n(&in_progress, call, __ATOMIC_RELAXED); }
static gs_nccl_status leave(int code, const char *call) { return enter(NULL), (gs_nccl_status){code, call}; }
const char *gs_nccl_in_progress(void) { return __atomic_load_n(&in_progress, __ATOMIC_RELAXED); }

#define CALL(library, name, ...) (enter("nccl" #name), leave((library)->name(__VA_ARGS__), "nccl" #name))
#define ENQUEUE(r, name, ...) CALL((r).library, name, __VA_ARGS__, (void *)(r).comm, (void *)(r).stream)

enum { ROOT = 0, IN_PROGRESS = 7 };

gs_nccl *gs_nccl_new(void) { return calloc(1, sizeof(gs_nccl)); }

const char *gs_nccl_bind(gs_nccl *library, void *handle, int *version) {
  gs_binder from = {.library = handle};
  int (*get_version)(int *);
  GS_OPTIONAL(from, get_version, "ncclGetVersion");
  if (!get_version || get_version(version) != 0) *version = 0;
#define BIND(name, ...) GS_REQUIRED(from, library->name, "nccl" #name);
  FUNCTIONS(BIND)
  BIND(GetErrorString, )
  GS_OPTIONAL(from, library->GetLastError, "ncclGetLastError");
  return from.missing;
}

void gs_nccl_explain(const gs_nccl *library, int code, char *text) {
  const char *detail = library->GetLastError ? library->GetLastError(NULL) : NULL;
  if (!detail) detail = "";
  snprintf(text, GS_NCCL_TEXT, "%s%s%s", library->GetErrorString(code), *detail ? ": " : "", detail);
}

gs_nccl_status gs_nccl_new_id(const gs_nccl *library, gs_nccl_id *id) { return CALL(library, GetUniqueId, id); }

gs_nccl_status gs_nccl_connect(const gs_nccl *library, const gs_nccl_id *id, int rank, int ranks, uintptr_t *comm) {
  void *handle = NULL;
  gs_nccl_status status = CALL(library, CommInitRank, &handle, ranks, *id, rank);
  *comm = (uintptr_t)handle;
  return status;
}

gs_nccl_status gs_nccl_count(const gs_nccl *library, uintptr_t comm, int *ranks) {
  return CALL(library, CommCount, (void *)comm, ranks);
}

gs_nccl_status gs_nccl_health(const gs_nccl *library, uintptr_t comm) {
  int found = 0;
  // Not through CALL, which would hide the call that another thread is in.
  gs_nccl_status status = {library->CommGetAsyncError((void *)comm, &found), "ncclCommGetAsyncError"};
  if (!status.code && found != IN_PROGRESS) status.code = found;
  return status;
}

gs_nccl_status gs_nccl_destroy(const gs_nccl *library, uintptr_t comm) { return CALL(library, CommDestroy, (void *)comm); }

gs_nccl_status gs_nccl_all_reduce(gs_nccl_request r) {
  return ENQUEUE(r, AllReduce, (void *)r.send, (void *)r.recv, r.recv_count, r.type, r.reduction);
}

gs_nccl_status gs_nccl_all_gather(gs_nccl_request r) {
  return ENQUEUE(r, AllGather, (void *)r.send, (void *)r.recv, r.send_count, r.type);
}

gs_nccl_status gs_nccl_reduce_scatter(gs_nccl_request r) {
  return ENQUEUE(r, ReduceScatter, (void *)r.send, (void *)r.recv, r.recv_count, r.type, r.reduction);
}

gs_nccl_status gs_nccl_reduce(gs_nccl_request r) {
  return ENQUEUE(r, Reduce, (void *)r.send, (void *)r.recv, r.recv_count, r.type, r.reduction, ROOT);
}

gs_nccl_status gs_nccl_broadcast(gs_nccl_request r) {
  return ENQUEUE(r, Broadcast, (void *)r.send, (void *)r.recv, r.recv_count, r.type, ROOT);
}

static gs_nccl_status send_and_receive(gs_nccl_request r, size_t offset, int to, int from) {
  gs_nccl_status status = {0};
  if (to >= 0) status = ENQUEUE(r, Send, (void *)(r.send + offset), r.send_count, r.type, to);
  if (from >= 0 && !status.code) status = ENQUEUE(r, Recv, (void *)(r.recv + offset), r.recv_count, r.type, from);
  return status;
}

// A group is ended even after an error, or the thread would stay inside it.
static gs_nccl_status end_group(const gs_nccl *library, gs_nccl_status status) {
  gs_nccl_status ended = CALL(library, GroupEnd, );
  return status.code ? status : ended;
}

gs_nccl_status gs_nccl_all_to_all(gs_nccl_request r, int ranks, size_t part_bytes) {
  gs_nccl_status status = CALL(r.library, GroupStart, );
  if (status.code) return status;
  for (int peer = 0; peer < ranks && !status.code; peer++) status = send_and_receive(r, peer * part_bytes, peer, peer);
  return end_group(r.library, status);
}

gs_nccl_status gs_nccl_exchange(gs_nccl_request r, int to, int from) {
  gs_nccl_status status = CALL(r.library, GroupStart, );
  return status.code ? status : end_group(r.library, send_and_receive(r, 0, to, from));
}
