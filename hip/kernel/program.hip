// The kernel of stress programs for AMD's GPUs. It does what program_kernel.h
// says. Each load gets a copy in which the host has changed the name, the size
// of the arguments and gpuspin_code.
#ifndef GPUSPIN_PROGRAM_KERNEL_H  // hiprtc is given the headers' text in front of this file
#include "../program_kernel.h"
#endif

#define GS_GLOBAL __attribute__((address_space(1)))
#define GS_CONSTANT __attribute__((address_space(4)))

// It must not be all zeros, or the file would have no bytes for it.
__attribute__((constant)) gs_program_code gpuspin_code = {1, 0, {}};

struct gs_most_args {
  gs_program_args header;
  gs_u32 rest[1024 - sizeof(gs_program_args) / 4];
};

// The start of hsa_kernel_dispatch_packet_t.
struct gs_packet {
  unsigned short header, setup, block[3], reserved;
  gs_u32 threads[3], private_bytes, shared_bytes;
};

static __attribute__((device, always_inline)) inline gs_u64 gs_wall_clock(void) {
#if defined(__GFX9__) || defined(__GFX10__)
  return __builtin_amdgcn_s_memrealtime();
#else
  return __builtin_amdgcn_s_sendmsg_rtnl(0x83);  // MSG_RTN_GET_REALTIME
#endif
}

extern "C" __attribute__((global)) void gpuspin_program(gs_most_args) {
  if (__builtin_amdgcn_workitem_id_x() | __builtin_amdgcn_workitem_id_y() | __builtin_amdgcn_workitem_id_z() |
      __builtin_amdgcn_workgroup_id_x() | __builtin_amdgcn_workgroup_id_y() | __builtin_amdgcn_workgroup_id_z()) {
    return;
  }
  // A copy has fewer arguments than are declared, so only those that exist may be read.
  auto *code = (const GS_CONSTANT gs_program_code *)&gpuspin_code;
  auto *args = code->words ? (const GS_CONSTANT gs_program_args *)__builtin_amdgcn_kernarg_segment_ptr() : &code->args;
  gs_u32 ticket = __hip_atomic_fetch_add(args->counters, 1u, __ATOMIC_RELAXED, 4 /* agent scope */);
  gs_u64 start = gs_wall_clock(), end;

  auto *reads = (const volatile GS_GLOBAL gs_u32 *)args->reads;
  gs_u32 read = reads ? reads[0] * 31 + reads[args->last_word] : 0, checksum = 0;
#pragma clang loop unroll(disable)
  for (gs_u32 i = sizeof *args / 4; i < code->words; i++) checksum = checksum * 31 + ((const GS_CONSTANT gs_u32 *)args)[i];
  do end = gs_wall_clock();
  while (end - start < args->spin);
  if (ticket >= args->capacity) return;

  auto *packet = (const GS_CONSTANT gs_packet *)__builtin_amdgcn_dispatch_ptr();
  gs_program_record *record = args->records + ticket;
  record->start = start;
  record->end = end;
  record->id = code->id;
  record->tag = args->tag;
  record->checksum = checksum;
  record->read = read;
  record->shared_bytes = packet->shared_bytes;
  for (int axis = 0; axis < 3; axis++) {
    record->block[axis] = packet->block[axis];
    record->grid[axis] = packet->threads[axis] / packet->block[axis];
  }
  gs_u32 started = __hip_atomic_load(args->counters, __ATOMIC_RELAXED, 4);
  __hip_atomic_store(&record->started, started, __ATOMIC_RELEASE, 5 /* system scope */);
}
