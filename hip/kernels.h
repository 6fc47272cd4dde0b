// The kernel table. The devices, the CPU device and the mock runtime all follow it.
#ifndef GPUSPIN_KERNELS_H
#define GPUSPIN_KERNELS_H

#include "ledger.h"

typedef struct {
  gs_u32 cycles;
} gs_bare_args;

// X(name, symbol, parameters)
//
// The kernel `name` has its device code in kernel/kernels.hip under `symbol`, its
// arguments in gs_<name>_args, and its CPU code in run_<name> of cpu_kernels.c.
// P lists the fields of the arguments in the order that the kernel takes them.
#define GS_KERNELS(X)                                                               \
  X(spin, GS_SPIN_SYMBOL, P(ring) P(spin) P(counter) P(id) P(ring_shift) P(flags)) \
  X(bare, GS_BARE_SYMBOL, P(cycles))                                               \
  X(copy, GS_COPY_SYMBOL, P(to) P(from) P(bytes) P(block) P(threads))              \
  X(add, GS_ADD_SYMBOL, P(sum) P(a) P(b) P(count) P(type) P(block) P(threads) P(reduction))

typedef enum {
#define X(name, symbol, parameters) GS_KERNEL_##name,
  GS_KERNELS(X)
#undef X
  GS_KERNEL_COUNT
} gs_kernel_id;

static inline const char *gs_kernel_symbol(gs_kernel_id kernel) {
#define X(name, symbol, parameters) symbol,
  static const char *const symbols[] = {GS_KERNELS(X)};
#undef X
  return symbols[kernel];
}

// The addresses of a launch's arguments, as the runtimes take them.
#define GS_MAX_PARAMS 8
typedef struct {
  void *at[GS_MAX_PARAMS];
} gs_params;

// gs_<name>_params points into args, which must outlive the launch call.
#define P(field) &args->field,
#define X(name, symbol, parameters) \
  static inline gs_params gs_##name##_params(gs_##name##_args *args) { return (gs_params){{parameters}}; }
GS_KERNELS(X)
#undef X
#undef P

#endif
