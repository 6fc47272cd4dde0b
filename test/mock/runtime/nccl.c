// NCCL for one rank, where every collective is a copy on the stream.
#include "mock.h"

#include "../../../internal/system/nccl/shim.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { UNHANDLED_DEVICE_ERROR = 1 };

#define CALL(name, parameters, code) \
  EXPORT int name parameters { return mock_enter(#name) || (code) ? UNHANDLED_DEVICE_ERROR : 0; }

static int deliver(const void *send, void *recv, size_t count, int type, void *comm, void *stream) {
  size_t size = type == GS_NCCL_FLOAT16 || type == GS_NCCL_BFLOAT16 ? 2 : type == GS_NCCL_INT64 || type == GS_NCCL_FLOAT64 ? 8 : 4;
  return mock_check(comm, COMMUNICATOR) ?: send == recv ? 0 : mock_copy(recv, send, count * size, stream);
}

static _Thread_local const void *sent;

EXPORT const char *ncclGetErrorString(int code) { return "MOCK_ERROR"; }
CALL(ncclGetVersion, (int *version), (*version = 22703, 0))
CALL(ncclGetUniqueId, (gs_nccl_id *id), 0)
CALL(ncclCommInitRank, (void **comm, int ranks, gs_nccl_id id, int rank), ranks != 1 || mock_create(comm, COMMUNICATOR))
CALL(ncclCommCount, (void *comm, int *ranks), (*ranks = 1, 0))
CALL(ncclCommGetAsyncError, (void *comm, int *error), (*error = 0, 0))
CALL(ncclGroupStart, (void), 0)
CALL(ncclGroupEnd, (void), 0)
CALL(ncclSend, (const void *send, size_t count, int type, int peer, void *comm, void *stream), (sent = send, 0))
CALL(ncclRecv, (void *recv, size_t count, int type, int peer, void *comm, void *stream), deliver(sent, recv, count, type, comm, stream))
CALL(ncclAllGather, (const void *send, void *recv, size_t count, int type, void *comm, void *stream), deliver(send, recv, count, type, comm, stream))

#define WITH_OPTION(name)                                                                                \
  CALL(name, (const void *send, void *recv, size_t count, int type, int option, void *comm, void *stream), \
       deliver(send, recv, count, type, comm, stream))
WITH_OPTION(ncclAllReduce)
WITH_OPTION(ncclReduceScatter)
WITH_OPTION(ncclBroadcast)
CALL(ncclReduce, (const void *send, void *recv, size_t count, int type, int op, int root, void *comm, void *stream),
     deliver(send, recv, count, type, comm, stream))

EXPORT int ncclCommDestroy(void *comm) {
  bool fails = mock_enter(__func__);
  return mock_release(comm, COMMUNICATOR) || fails ? UNHANDLED_DEVICE_ERROR : 0;
}
