// What the kernel of stress programs does, in C. Each copy has a name of its own
// in the file, and the first one in the segment that is loaded.
#include <string.h>

#include "../../../hip/program_kernel.h"
#include "kfd.h"

void play_program(const struct dispatch *dispatch) {
  const hsa_kernel_dispatch_packet_t *packet = dispatch->packet;
  int gpu = dispatch->queue->gpu;
  gs_program_code code;
  memcpy(&code, memory_view(gpu, code_object_address(dispatch->object, "gpuspin_code"), sizeof code).at, sizeof code);
  const gs_u32 *words = code.words ? dispatch_arguments(dispatch, code.words * sizeof *words) : NULL;
  gs_program_args args = words ? *(const gs_program_args *)words : code.args;
  dispatch_note(dispatch, "");

  for (int runs = dispatch_runs(dispatch->queue); runs > 0; runs--) {
    gs_u32 *tickets = (gs_u32 *)memory_view(gpu, (uintptr_t)args.counters, sizeof *tickets).at;
    gs_u32 ticket = __atomic_fetch_add(tickets, 1, __ATOMIC_SEQ_CST);
    gs_program_record record = {
        .start = wall_clock(),
        .id = code.id,
        .tag = args.tag,
        .grid = {packet->grid_size_x / packet->workgroup_size_x, packet->grid_size_y / packet->workgroup_size_y,
                 packet->grid_size_z / packet->workgroup_size_z},
        .shared_bytes = packet->group_segment_size,
        .block = {packet->workgroup_size_x, packet->workgroup_size_y, packet->workgroup_size_z},
    };
    if (args.reads) {
      const gs_u32 *reads = (const gs_u32 *)memory_view(gpu, (uintptr_t)args.reads, (args.last_word + 1ull) * sizeof *reads).at;
      record.read = reads[0] * 31 + reads[args.last_word];
    }
    for (gs_u32 i = sizeof args / sizeof *words; i < code.words; i++) record.checksum = record.checksum * 31 + words[i];
    spin_ticks(dispatch->queue, record.start, args.spin);
    record.end = wall_clock();
    *dispatch->span = (struct span){record.start, record.end + 1};
    if (ticket >= args.capacity || dispatch->queue->destroyed) return;

    gs_program_record *slot = (gs_program_record *)memory_view(gpu, (uintptr_t)(args.records + ticket), sizeof *slot).at;
    *slot = record;
    __atomic_store_n(&slot->started, __atomic_load_n(tickets, __ATOMIC_SEQ_CST), __ATOMIC_RELEASE);
  }
}
