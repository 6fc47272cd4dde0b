// The CPU device: the function table, filled by threads that really spin and
// sign the ledger. cpu_stream.c has the queues, cpu_kernels.c the kernels,
// and cpu.c the rest.
#ifndef GPUSPIN_CPU_H
#define GPUSPIN_CPU_H

#include "runtime.h"

#define X(field, hip, cuda, required, parameters) int gs_cpu_##field parameters;
GS_SHARED_API(X)
#undef X

enum { GS_CPU_MAX_BLOCK = 1024 };

// One item in a stream's queue or a graph.
typedef struct gs_cpu_work {
  void (*run)(const struct gs_cpu_work *work);
  union {
#define X(name, symbol, parameters) gs_##name##_args name;
    GS_KERNELS(X)
#undef X
    struct {
      void *object;  // an event or a graph
      uint64_t generation;
    };
  };
} gs_cpu_work;

int gs_cpu_submit(void *stream, const gs_cpu_work *work);

#endif
