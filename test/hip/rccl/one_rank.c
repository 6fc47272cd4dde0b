// Stands in for RCCL, whose kernels the mock driver cannot run. With one rank,
// every collective is a copy, which this queues through the real runtime.
#include <stddef.h>

int hipMemcpyDtoDAsync(void *to, void *from, size_t bytes, void *stream);

enum { INT64 = 4, FLOAT16 = 6, FLOAT64 = 8, BFLOAT16 = 9, INVALID_USAGE = 5 };

typedef struct {
  char bytes[128];
} unique_id;

static void *sent;

static int copy(void *from, void *to, size_t count, int type, void *stream) {
  size_t element = type == FLOAT16 || type == BFLOAT16 ? 2 : type == INT64 || type == FLOAT64 ? 8 : 4;
  return from != to && hipMemcpyDtoDAsync(to, from, count * element, stream) != 0;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

int ncclGetVersion(int *version) { return *version = 22105, 0; }
const char *ncclGetErrorString(int code) { return "the stand-in failed"; }
int ncclGetUniqueId(unique_id *id) { return *id = (unique_id){0}, 0; }
int ncclCommInitRank(void **comm, int ranks, unique_id id, int rank) { return *comm = &sent, ranks == 1 ? 0 : INVALID_USAGE; }
int ncclCommCount(void *comm, int *ranks) { return *ranks = 1, 0; }
int ncclCommGetAsyncError(void *comm, int *error) { return *error = 0; }
int ncclCommDestroy(void *comm) { return 0; }
int ncclGroupStart(void) { return 0; }
int ncclGroupEnd(void) { return 0; }

int ncclAllReduce(void *from, void *to, size_t count, int type, int op, void *comm, void *stream) {
  return copy(from, to, count, type, stream);
}

int ncclReduceScatter(void *from, void *to, size_t count, int type, int op, void *comm, void *stream) {
  return copy(from, to, count, type, stream);
}

int ncclReduce(void *from, void *to, size_t count, int type, int op, int root, void *comm, void *stream) {
  return copy(from, to, count, type, stream);
}

int ncclBroadcast(void *from, void *to, size_t count, int type, int root, void *comm, void *stream) {
  return copy(from, to, count, type, stream);
}

int ncclAllGather(void *from, void *to, size_t count, int type, void *comm, void *stream) {
  return copy(from, to, count, type, stream);
}

int ncclSend(void *from, size_t count, int type, int peer, void *comm, void *stream) { return sent = from, 0; }
int ncclRecv(void *to, size_t count, int type, int peer, void *comm, void *stream) { return copy(sent, to, count, type, stream); }
