// The one source of all device code. It needs no SDK header, so clang compiles
// it for both vendors, and hiprtc for a chip that the bundle lacks.
#ifndef GPUSPIN_LEDGER_H  // hiprtc is given the header's text in front of this file
#include "../ledger.h"
#endif

#define GS_KERNEL __attribute__((global))
#define GS_DEVICE static __attribute__((device, always_inline)) inline

struct gs_ticket {
  gs_u32 id_offset, slot;
};

#if defined(__AMDGCN__)

GS_DEVICE gs_u32 gs_thread(void) { return __builtin_amdgcn_workitem_id_x(); }
GS_DEVICE gs_u32 gs_block(void) { return __builtin_amdgcn_workgroup_id_x(); }
GS_DEVICE void gs_release_next(void) {}

GS_DEVICE gs_u64 gs_wall_clock(void) {
#if defined(__GFX6__) || defined(__GFX7__) || defined(__GFX8__) || defined(__GFX9__) || defined(__GFX10__)
  return __builtin_amdgcn_s_memrealtime();
#else
  return __builtin_amdgcn_s_sendmsg_rtnl(0x83);  // MSG_RTN_GET_REALTIME
#endif
}

// ROCm's test program counts one sleep as 64 cycles, and the remainder as whole
// sleeps. Its timing is kept, oddity included.
GS_DEVICE void gs_spin_cycles(gs_u64 cycles) {
  for (gs_u64 n = cycles / 64 + (cycles > 64 ? cycles % 64 : 0); n > 0; n--) __builtin_amdgcn_s_sleep(1);
}

GS_DEVICE gs_ticket gs_take(gs_u32 *counter) {
  return {0, __hip_atomic_fetch_add(counter, 1u, __ATOMIC_RELAXED, 4 /* agent scope */)};
}

// Relaxed, because a release would write back the whole L2 cache.
GS_DEVICE void gs_sign(gs_record *record, gs_u64 start, gs_u64 duration) {
  __hip_atomic_store(&record->start, start, __ATOMIC_RELAXED, 5 /* system scope */);
  __hip_atomic_store(&record->duration, duration, __ATOMIC_RELAXED, 5);
}

#else

GS_DEVICE gs_u32 gs_thread(void) { return __nvvm_read_ptx_sreg_tid_x(); }
GS_DEVICE gs_u32 gs_block(void) { return __nvvm_read_ptx_sreg_ctaid_x(); }

GS_DEVICE void gs_release_next(void) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

GS_DEVICE gs_u64 gs_wall_clock(void) {
  gs_u64 now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

GS_DEVICE void gs_spin_cycles(gs_u64 cycles) {
  for (gs_u64 start = __nvvm_read_ptx_sreg_clock64(); __nvvm_read_ptx_sreg_clock64() - start < cycles;) {}
}

// One atomic fetches both words: a second access costs a chain of kernels an eighth
// of its rate. The lane is 0. Adding it stops the assembler from sharing the
// atomic across the warp, which is slower for one thread.
GS_DEVICE gs_ticket gs_take(gs_u32 *counter) {
  gs_u64 *both = (gs_u64 *)counter + __nvvm_read_ptx_sreg_laneid();
  return __builtin_bit_cast(gs_ticket, __atomic_fetch_add(both, 1ull << 32, __ATOMIC_RELAXED));
}

// One store: two would tear on their way to the host, and a fence halves the rate.
GS_DEVICE void gs_sign(gs_record *record, gs_u64 start, gs_u64 duration) {
  asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};" ::"l"(record), "l"(start), "l"(duration) : "memory");
}

#endif

// Module globals start at zero, so a profiler sees no memset. They are never reset.
__attribute__((device, aligned(8))) gs_u32 gpuspin_counters[GS_MAX_STREAMS * GS_COUNTER_STRIDE];

extern "C" GS_KERNEL void gpuspin_spin(gs_record *ring, gs_u64 spin, gs_u32 counter, gs_u32 id,
                                       gs_u32 ring_shift, gs_u32 flags) {
  if (flags & GS_SPIN_EARLY_RELEASE) gs_release_next();
  bool signer = (gs_thread() | gs_block()) == 0;
  if (!signer && spin == 0) return;

  // The slot is taken first so that its trip to memory passes during the spin.
  auto [id_offset, slot] = signer ? gs_take(&gpuspin_counters[counter * GS_COUNTER_STRIDE]) : gs_ticket{};
  gs_u64 start = gs_wall_clock();
  // Every launch fetches its code afresh, so the empty kernel's path is kept in one piece.
  if (__builtin_expect(spin != 0, 0)) {
    if (flags & GS_SPIN_WALL_CLOCK) {
      while (gs_wall_clock() - start < spin) {}
    } else {
      gs_spin_cycles(spin);
    }
  }
  if (!signer) return;

  gs_u64 duration = gs_wall_clock() - start;
  if (duration > GS_DURATION_MASK) duration = GS_DURATION_MASK;
  gs_u64 lap = GS_LAP(slot, ring_shift) << GS_LAP_SHIFT;
  gs_sign(&ring[slot & ((1u << ring_shift) - 1)], lap | (start & GS_START_MASK),
          lap | ((id + id_offset) & GS_ID_MASK) << GS_ID_SHIFT | duration);
}

// ROCm's tests look for this C++ symbol, with one argument and no side effect.
GS_KERNEL void reproducible_dispatch_count(gs_u32 cycles) { gs_spin_cycles(cycles); }

extern "C" GS_KERNEL void gpuspin_copy(unsigned char *to, const unsigned char *from, gs_u64 bytes,
                                       gs_u32 block, gs_u32 threads) {
  typedef gs_u32 chunk __attribute__((ext_vector_type(4)));
  gs_u64 first = (gs_u64)gs_block() * block + gs_thread(), chunks = bytes / sizeof(chunk);
  for (gs_u64 i = first; i < chunks; i += threads) ((chunk *)to)[i] = ((const chunk *)from)[i];
  for (gs_u64 i = chunks * sizeof(chunk) + first; i < bytes; i += threads) to[i] = from[i];
}

// The upper half of a float. Most chips have no arithmetic for it.
struct gs_bfloat16 {
  unsigned short bits;
  __attribute__((device)) gs_bfloat16(float value) {
    gs_u32 wide = __builtin_bit_cast(gs_u32, value);
    bits = (wide + 0x7fff + (wide >> 16 & 1)) >> 16;  // to the nearest, and ties to even
  }
  __attribute__((device)) operator float() const { return __builtin_bit_cast(float, (gs_u32)bits << 16); }
};

// Sums and products are made in the type Wide, which for integers is unsigned and so wraps around.
template <typename T, typename Wide = T>
GS_DEVICE void gs_add(T *out, const void *a, const void *b, gs_u64 first, gs_u64 count, gs_u32 threads, gs_u32 reduction) {
#define GS_EACH(value)                                  \
  for (gs_u64 i = first; i < count; i += threads) {     \
    T x = ((const T *)a)[i], y = ((const T *)b)[i];     \
    out[i] = value;                                     \
  }                                                     \
  return
  switch (reduction) {
    case GS_SUM: GS_EACH((Wide)x + (Wide)y);
    case GS_PROD: GS_EACH((Wide)x * (Wide)y);
    case GS_MAX: GS_EACH(x < y ? y : x);
    case GS_MIN: GS_EACH(y < x ? y : x);
  }
}

extern "C" GS_KERNEL void gpuspin_add(void *sum, const void *a, const void *b, gs_u64 count, gs_u32 type,
                                      gs_u32 block, gs_u32 threads, gs_u32 reduction) {
  gs_u64 first = (gs_u64)gs_block() * block + gs_thread();
  switch (type) {
    case GS_INT32: return gs_add<int, gs_u32>((int *)sum, a, b, first, count, threads, reduction);
    case GS_INT64: return gs_add<long long, gs_u64>((long long *)sum, a, b, first, count, threads, reduction);
    case GS_FLOAT16: return gs_add((_Float16 *)sum, a, b, first, count, threads, reduction);
    case GS_FLOAT32: return gs_add((float *)sum, a, b, first, count, threads, reduction);
    case GS_FLOAT64: return gs_add((double *)sum, a, b, first, count, threads, reduction);
    case GS_BFLOAT16: return gs_add<gs_bfloat16, float>((gs_bfloat16 *)sum, a, b, first, count, threads, reduction);
  }
}
