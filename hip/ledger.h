// The contract between the kernels and the host. Device code includes this
// file, so it includes nothing itself.
#ifndef GPUSPIN_LEDGER_H
#define GPUSPIN_LEDGER_H

typedef unsigned int gs_u32;
typedef unsigned long long gs_u64;

// One dispatch's entry in the ledger. Both halves carry the ring's lap in their
// top byte, so the host can tell a whole record from a torn or stale one
// without the kernel paying for a fence.
typedef struct {
  gs_u64 start;  // lap:8 | wall clock ticks:56
  gs_u64 duration;  // lap:8 | launch id:20 | ticks, saturating:36
} gs_record;

#define GS_LAP_SHIFT 56
#define GS_ID_SHIFT 36
#define GS_ID_MASK 0xfffffULL
#define GS_START_MASK 0xffffffffffffffULL
#define GS_DURATION_MASK 0xfffffffffULL

// The lap of a slot in a ring of 1 << shift records. Slots count modulo 2^32,
// which is a whole number of lap cycles as long as shift is at most 24.
#define GS_LAP(slot, shift) ((gs_u64)((((slot) >> (shift)) + 1) & 0xff))

// Each stream has a counter, on a cache line of its own. On NVIDIA it is two
// words: an offset that kernels add to their ids, and then the next slot.
#define GS_COUNTERS_SYMBOL "gpuspin_counters"
#define GS_MAX_STREAMS 4096
#define GS_COUNTER_STRIDE 32

#define GS_SPIN_WALL_CLOCK 1u  // spin is in wall clock ticks, not cycles
#define GS_SPIN_EARLY_RELEASE 2u  // let the next kernel start at once

// The parameters of gpuspin_spin, as they lie in the argument buffer.
typedef struct {
  gs_record *ring;
  gs_u64 spin;
  gs_u32 counter;  // below GS_MAX_STREAMS
  gs_u32 id;
  gs_u32 ring_shift;
  gs_u32 flags;
} gs_spin_args;

// The parameters of gpuspin_copy. Both pointers are aligned to 16 bytes.
typedef struct {
  void *to;
  const void *from;
  gs_u64 bytes;
  gs_u32 block;  // threads in a block, and
  gs_u32 threads;  // in the grid: header-free code cannot ask for them
} gs_copy_args;

// The parameters of gpuspin_add, which makes every reduction. Integers wrap around.
typedef struct {
  void *sum;
  const void *a, *b;
  gs_u64 count;
  gs_u32 type;
  gs_u32 block, threads;
  gs_u32 reduction;
} gs_add_args;

enum { GS_INT32, GS_INT64, GS_FLOAT16, GS_FLOAT32, GS_FLOAT64, GS_BFLOAT16 };
enum { GS_SUM, GS_PROD, GS_MAX, GS_MIN };

#define GS_ADD_SYMBOL "gpuspin_add"
#define GS_SPIN_SYMBOL "gpuspin_spin"
#define GS_COPY_SYMBOL "gpuspin_copy"
#define GS_BARE_SYMBOL "_Z27reproducible_dispatch_countj"

#endif
