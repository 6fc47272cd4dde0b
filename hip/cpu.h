// The CPU device: the function table, filled by threads that really spin and
// sign the ledger. cpu_stream.c has the queues, cpu_graph.c the graphs,
// cpu_kernels.c and cpu_program.c the kernels, and cpu.c the rest.
#ifndef GPUSPIN_CPU_H
#define GPUSPIN_CPU_H

#include <pthread.h>

#include "program_kernel.h"
#include "runtime.h"

#define X(field, hip, cuda, required, parameters) int gs_cpu_##field parameters;
GS_SHARED_API(X)
GS_PROGRAM_API(X)
#undef X

enum { GS_CPU_MAX_BLOCK = 1024 };

typedef struct {
  gs_program_args args;
  gs_u32 id, checksum, grid[3];
  uint16_t block[3], shared_bytes;
} gs_cpu_program_work;

// One item in a stream's queue or a graph.
typedef struct gs_cpu_work {
  void (*run)(const struct gs_cpu_work *work);
  union {
#define X(name, symbol, parameters) gs_##name##_args name;
    GS_KERNELS(X)
#undef X
    gs_cpu_program_work program;
    struct {
      void *to;
      size_t bytes;
      unsigned char value;
    } fill;
    struct {
      void (*function)(void *data);
      void *data;
    } host;
    struct {
      void *object, *detail;  // an event's record, or a graph
      uint64_t generation;
    };
  };
} gs_cpu_work;

int gs_cpu_submit(void *stream, const gs_cpu_work *work);
bool gs_cpu_capturing(void *stream);

// A function's handle points to one of these.
typedef struct {
  // prepare copies a launch's arguments, which the caller may then reuse.
  void (*prepare)(gs_cpu_work *work, const gs_any_launch *launch);
} gs_cpu_function;

int gs_cpu_prepare(gs_cpu_work *work, const gs_any_launch *launch);
int gs_cpu_load_program_kernel(void **module, const gs_program_code *code);

// A fence counts work handed in and work done, and lets threads wait on either.
typedef struct {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  uint64_t submitted, done;
} gs_cpu_fence;

#define GS_CPU_FENCE_INITIALIZER {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0}

uint64_t gs_cpu_fence_next(gs_cpu_fence *fence);
void gs_cpu_fence_wait(gs_cpu_fence *fence, uint64_t target);
void gs_cpu_fence_reach(gs_cpu_fence *fence, uint64_t done);

// Events' records and graphs may be destroyed while a queue still holds them.
static inline void gs_cpu_hold(unsigned *holders) { __atomic_fetch_add(holders, 1, __ATOMIC_RELAXED); }
static inline bool gs_cpu_let_go(unsigned *holders) { return __atomic_sub_fetch(holders, 1, __ATOMIC_ACQ_REL) == 0; }

typedef struct gs_cpu_graph gs_cpu_graph;

// The nodes that a captured stream's next node depends on. A stream has one for each stream that it has waited for.
enum { GS_CPU_MAX_FRONTIER = 64 };
typedef struct {
  size_t nodes[GS_CPU_MAX_FRONTIER], count;
} gs_cpu_frontier;

int gs_cpu_capture(gs_cpu_graph *graph, gs_cpu_frontier *last, const gs_cpu_work *work);

extern const gs_node_calls gs_cpu_node_calls;
// A kernel sets this to tell the while node around it whether to go on.
extern _Thread_local bool gs_cpu_loop_again;

#endif
