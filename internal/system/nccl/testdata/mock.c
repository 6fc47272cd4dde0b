// A stand-in for NCCL that describes its calls through ncclGetLastError. Every
// operation fails, so that the description reaches the test in the error.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  char bytes[128];
} id;

static char journal[1024];
static int size;

#define NOTE(...) snprintf(journal + strlen(journal), sizeof journal - strlen(journal), __VA_ARGS__)
#define BUFFERS "%zu>%zu count %zu type %d"
#define ON " comm %zu stream %zu "

enum { INVALID_ARGUMENT = 4, REMOTE_ERROR = 6 };

int ncclGetVersion(int *version) { return *version = VERSION, 0; }
const char *ncclGetErrorString(int code) { return code == REMOTE_ERROR ? "remote error" : "invalid argument"; }

const char *ncclGetLastError(void *comm) {
  static char copy[sizeof journal];
  (void)comm;
  strcpy(copy, journal);
  journal[0] = 0;
  return copy;
}

int ncclGetUniqueId(id *out) {
  const char *address = getenv("NCCL_COMM_ID");
  return snprintf(out->bytes, sizeof out->bytes, "%s", address ? address : "random"), 0;
}

int ncclCommInitRank(size_t *comm, int ranks, id common, int rank) {
  NOTE("rank %d of %d at %s ", rank, ranks, common.bytes);
  return *comm = 7, size = ranks, 0;
}

int ncclCommCount(size_t comm, int *ranks) { return *ranks = size, comm == 7 ? 0 : INVALID_ARGUMENT; }
int ncclCommGetAsyncError(size_t comm, int *error) { return *error = REMOTE_ERROR, comm == 7 ? 0 : INVALID_ARGUMENT; }
int ncclCommDestroy(size_t comm) { return comm == 7 ? 0 : INVALID_ARGUMENT; }
int ncclGroupStart(void) { return NOTE("{ "), 0; }
int ncclGroupEnd(void) { return NOTE("}"), INVALID_ARGUMENT; }

int ncclAllReduce(size_t send, size_t recv, size_t count, int type, int op, size_t comm, size_t stream) {
  return NOTE(BUFFERS " op %d" ON, send, recv, count, type, op, comm, stream), INVALID_ARGUMENT;
}

int ncclReduceScatter(size_t send, size_t recv, size_t count, int type, int op, size_t comm, size_t stream) {
  return ncclAllReduce(send, recv, count, type, op, comm, stream);
}

int ncclReduce(size_t send, size_t recv, size_t count, int type, int op, int root, size_t comm, size_t stream) {
  return NOTE(BUFFERS " op %d root %d" ON, send, recv, count, type, op, root, comm, stream), INVALID_ARGUMENT;
}

int ncclBroadcast(size_t send, size_t recv, size_t count, int type, int root, size_t comm, size_t stream) {
  return NOTE(BUFFERS " root %d" ON, send, recv, count, type, root, comm, stream), INVALID_ARGUMENT;
}

int ncclAllGather(size_t send, size_t recv, size_t count, int type, size_t comm, size_t stream) {
  return NOTE(BUFFERS ON, send, recv, count, type, comm, stream), INVALID_ARGUMENT;
}

#if VERSION >= 2700
int ncclSend(size_t data, size_t count, int type, int peer, size_t comm, size_t stream) {
  return NOTE("send %zu+%zu to %d ", data, count, peer), type && comm == 7 && stream ? 0 : INVALID_ARGUMENT;
}

int ncclRecv(size_t data, size_t count, int type, int peer, size_t comm, size_t stream) {
  return NOTE("recv %zu+%zu from %d ", data, count, peer), type && comm == 7 && stream ? 0 : INVALID_ARGUMENT;
}
#endif
