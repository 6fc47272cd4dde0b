// MPI through dlsym, for the two binary interfaces that clusters have. Open MPI's
// handles are addresses and MPICH's are ints. Both travel in an integer register
// or a stack slot of their own, so one set of prototypes serves both.
#ifndef GPUSPIN_MPI_SHIM_H
#define GPUSPIN_MPI_SHIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uintptr_t gs_mpi_handle;

typedef enum { GS_MPI_BYTE, GS_MPI_INT32, GS_MPI_INT64, GS_MPI_FLOAT32, GS_MPI_FLOAT64, GS_MPI_TYPES } gs_mpi_type;
typedef enum { GS_MPI_SUM, GS_MPI_PROD, GS_MPI_MAX, GS_MPI_MIN, GS_MPI_OPS } gs_mpi_op;

// MPICH's is the longer of the two limits on version and error texts.
enum { GS_MPI_TEXT = 8192 };

// The outcome of a call. A code of 0 is success.
typedef struct {
  int code;
  const char *call;
} gs_mpi_status;

// Reports whether the library has the wanted interface, and writes its version to banner.
bool gs_mpi_has_interface(void *library, bool open_mpi, char *banner);
// Binds the library in the global scope. Returns NULL, or the name of a missing symbol.
const char *gs_mpi_bind(bool open_mpi);
void gs_mpi_explain(int code, char *text);

gs_mpi_status gs_mpi_init(int *rank, int *size, int *thread_level);
gs_mpi_status gs_mpi_finalize(void);
void gs_mpi_abort_at_exit(int delay_ms);

// Messages on the world communicator, none of which blocks. A source of -1 from
// the probe means that nothing waits.
gs_mpi_status gs_mpi_post(const void *data, int bytes, int to, gs_mpi_handle *request);
gs_mpi_status gs_mpi_probe(int *from, int *bytes);
gs_mpi_status gs_mpi_fetch(void *data, int bytes, int from, gs_mpi_handle *request);
gs_mpi_status gs_mpi_test(gs_mpi_handle *request, int *done);

// A send address of 0 means in place.
gs_mpi_status gs_mpi_duplicate(gs_mpi_handle *comm);
gs_mpi_status gs_mpi_all_reduce(gs_mpi_handle comm, uintptr_t send, uintptr_t recv, int count, gs_mpi_type type, gs_mpi_op op);
gs_mpi_status gs_mpi_reduce(gs_mpi_handle comm, uintptr_t send, uintptr_t recv, int count, gs_mpi_type type, gs_mpi_op op);
gs_mpi_status gs_mpi_all_gather(gs_mpi_handle comm, uintptr_t send, uintptr_t recv, int count, gs_mpi_type type);
gs_mpi_status gs_mpi_reduce_scatter(gs_mpi_handle comm, uintptr_t send, uintptr_t recv, int count, gs_mpi_type type, gs_mpi_op op);
gs_mpi_status gs_mpi_all_to_all(gs_mpi_handle comm, uintptr_t send, uintptr_t recv, int count, gs_mpi_type type);
gs_mpi_status gs_mpi_broadcast(gs_mpi_handle comm, uintptr_t data, int count, gs_mpi_type type);
// A peer of -1 leaves that half out.
gs_mpi_status gs_mpi_exchange(gs_mpi_handle comm, uintptr_t send, int send_count, int to, uintptr_t recv,
                              int recv_count, int from, gs_mpi_type type);

#endif
