#define _GNU_SOURCE
#include "shim.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../loader/bind.h"

typedef gs_mpi_handle handle;

#define FUNCTIONS(X)                                                                                      \
  X(Get_library_version, char *, int *)                                                                   \
  X(Error_string, int, char *, int *)                                                                     \
  X(Init_thread, int *, char ***, int, int *)                                                             \
  X(Finalize, void)                                                                                       \
  X(Abort, handle, int)                                                                                   \
  X(Comm_set_errhandler, handle, handle)                                                                  \
  X(Comm_rank, handle, int *)                                                                             \
  X(Comm_size, handle, int *)                                                                             \
  X(Comm_dup, handle, handle *)                                                                           \
  X(Isend, const void *, int, handle, int, int, handle, handle *)                                         \
  X(Irecv, void *, int, handle, int, int, handle, handle *)                                               \
  X(Iprobe, int, int, handle, int *, void *)                                                              \
  X(Get_count, const void *, handle, int *)                                                               \
  X(Test, handle *, int *, void *)                                                                        \
  X(Allreduce, const void *, void *, int, handle, handle, handle)                                         \
  X(Reduce, const void *, void *, int, handle, handle, int, handle)                                       \
  X(Allgather, const void *, int, handle, void *, int, handle, handle)                                    \
  X(Reduce_scatter_block, const void *, void *, int, handle, handle, handle)                              \
  X(Alltoall, const void *, int, handle, void *, int, handle, handle)                                     \
  X(Bcast, void *, int, handle, int, handle)                                                              \
  X(Sendrecv, const void *, int, handle, int, int, void *, int, handle, int, int, handle, void *)

static struct {
#define FIELD(name, ...) int (*name)(__VA_ARGS__);
  FUNCTIONS(FIELD)
} mpi;

#define CALL(name, ...) ((gs_mpi_status){mpi.name(__VA_ARGS__), "MPI_" #name})

// What each library's mpi.h would have compiled in.
static struct constants {
  handle world, errors_return, ops[GS_MPI_OPS], types[GS_MPI_TYPES];
  intptr_t in_place;
  int any_source, no_peer, source_field;
} abi;

typedef struct {
  _Alignas(8) int fields[16];
} message_status;

enum { THREAD_MULTIPLE = 3, TAG = 0 };

static struct constants open_mpi_constants(gs_binder *from) {
#define GLOBAL(name) (handle) gs_symbol(from, "ompi_mpi_" name, true)
  return (struct constants){GLOBAL("comm_world"), GLOBAL("errors_return"),
                            {GLOBAL("op_sum"), GLOBAL("op_prod"), GLOBAL("op_max"), GLOBAL("op_min")},
                            {GLOBAL("byte"), GLOBAL("int32_t"), GLOBAL("int64_t"), GLOBAL("float"), GLOBAL("double")},
                            .in_place = 1, .any_source = -1, .no_peer = -2, .source_field = 0};
}

static const struct constants mpich_constants = {
    0x44000000, 0x54000001, {0x58000003, 0x58000004, 0x58000001, 0x58000002},
    {0x4c00010d, 0x4c000439, 0x4c00083a, 0x4c00040a, 0x4c00080b},
    .in_place = -1, .any_source = -2, .no_peer = -1, .source_field = 2};

bool gs_mpi_has_interface(void *library, bool open_mpi, char *banner) {
  gs_binder from = {.library = library};
  int (*version)(char *, int *), length = 0;
  GS_OPTIONAL(from, version, "MPI_Get_library_version");
  if (!version || version(banner, &length) != 0) return false;
  if (open_mpi) return gs_symbol(&from, "ompi_mpi_comm_world", false) != NULL;
  return strstr(banner, "MPICH") || strstr(banner, "MVAPICH") || strstr(banner, "Intel(R) MPI");
}

const char *gs_mpi_bind(bool open_mpi) {
  // A tool that was preloaded to wrap MPI comes first, as it would in a linked program.
  gs_binder from = {.library = GS_GLOBAL_SCOPE};
#define BIND(name, ...) GS_REQUIRED(from, mpi.name, "MPI_" #name);
  FUNCTIONS(BIND)
  abi = open_mpi ? open_mpi_constants(&from) : mpich_constants;
  return from.missing;
}

void gs_mpi_explain(int code, char *text) {
  int length = 0;
  if (mpi.Error_string(code, text, &length) != 0) snprintf(text, GS_MPI_TEXT, "error %d", code);
}

static _Atomic int abort_delay_ms;

void gs_mpi_abort_at_exit(int delay_ms) { abort_delay_ms = delay_ms; }

#ifdef __GLIBC__
static void abort_if_asked(int code, void *unused) {
  (void)unused;
  if (!abort_delay_ms) return;
  usleep((useconds_t)abort_delay_ms * 1000);
  if (code != 0) mpi.Abort(abi.world, code);
}
#endif

gs_mpi_status gs_mpi_init(int *rank, int *size, int *thread_level) {
  gs_mpi_status status = CALL(Init_thread, NULL, NULL, THREAD_MULTIPLE, thread_level);
#ifdef __GLIBC__
  // Registered now, it runs after the handlers of the GPU runtime and its profiler.
  if (!status.code && abi.world == mpich_constants.world) on_exit(abort_if_asked, NULL);
#endif
  if (!status.code) status = CALL(Comm_set_errhandler, abi.world, abi.errors_return);
  if (!status.code) status = CALL(Comm_rank, abi.world, rank);
  if (!status.code) status = CALL(Comm_size, abi.world, size);
  return status;
}

gs_mpi_status gs_mpi_finalize(void) { return CALL(Finalize, ); }

gs_mpi_status gs_mpi_post(const void *data, int bytes, int to, handle *request) {
  return CALL(Isend, data, bytes, abi.types[GS_MPI_BYTE], to, TAG, abi.world, request);
}

gs_mpi_status gs_mpi_probe(int *from, int *bytes) {
  message_status message;
  int found = 0;
  *from = -1;
  gs_mpi_status status = CALL(Iprobe, abi.any_source, TAG, abi.world, &found, &message);
  if (status.code || !found) return status;
  *from = message.fields[abi.source_field];
  return CALL(Get_count, &message, abi.types[GS_MPI_BYTE], bytes);
}

gs_mpi_status gs_mpi_fetch(void *data, int bytes, int from, handle *request) {
  return CALL(Irecv, data, bytes, abi.types[GS_MPI_BYTE], from, TAG, abi.world, request);
}

gs_mpi_status gs_mpi_test(handle *request, int *done) {
  message_status ignored;
  return CALL(Test, request, done, &ignored);
}

// Open MPI mallocs a temporary in each large reduction. Left alone, glibc
// returns it to the kernel every time, and the next call faults it in again.
static void keep_temporaries(void) {
#ifdef __GLIBC__
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  mallopt(M_TOP_PAD, 64 << 20);  // a whole heap of a thread's arena
#endif
}

gs_mpi_status gs_mpi_duplicate(handle *comm) {
  keep_temporaries();
  return CALL(Comm_dup, abi.world, comm);
}

static const void *source(uintptr_t send) { return send ? (const void *)send : (const void *)abi.in_place; }

gs_mpi_status gs_mpi_all_reduce(handle comm, uintptr_t send, uintptr_t recv, int count, gs_mpi_type type, gs_mpi_op op) {
  return CALL(Allreduce, source(send), (void *)recv, count, abi.types[type], abi.ops[op], comm);
}

gs_mpi_status gs_mpi_reduce(handle comm, uintptr_t send, uintptr_t recv, int count, gs_mpi_type type, gs_mpi_op op) {
  return CALL(Reduce, source(send), (void *)recv, count, abi.types[type], abi.ops[op], 0, comm);
}

gs_mpi_status gs_mpi_all_gather(handle comm, uintptr_t send, uintptr_t recv, int count, gs_mpi_type type) {
  return CALL(Allgather, source(send), count, abi.types[type], (void *)recv, count, abi.types[type], comm);
}

gs_mpi_status gs_mpi_reduce_scatter(handle comm, uintptr_t send, uintptr_t recv, int count, gs_mpi_type type, gs_mpi_op op) {
  return CALL(Reduce_scatter_block, source(send), (void *)recv, count, abi.types[type], abi.ops[op], comm);
}

gs_mpi_status gs_mpi_all_to_all(handle comm, uintptr_t send, uintptr_t recv, int count, gs_mpi_type type) {
  return CALL(Alltoall, source(send), count, abi.types[type], (void *)recv, count, abi.types[type], comm);
}

gs_mpi_status gs_mpi_broadcast(handle comm, uintptr_t data, int count, gs_mpi_type type) {
  return CALL(Bcast, (void *)data, count, abi.types[type], 0, comm);
}

gs_mpi_status gs_mpi_exchange(handle comm, uintptr_t send, int send_count, int to, uintptr_t recv, int recv_count,
                              int from, gs_mpi_type type) {
  message_status ignored;
  return CALL(Sendrecv, (const void *)send, send_count, abi.types[type], to < 0 ? abi.no_peer : to, TAG, (void *)recv,
              recv_count, abi.types[type], from < 0 ? abi.no_peer : from, TAG, comm, &ignored);
}
