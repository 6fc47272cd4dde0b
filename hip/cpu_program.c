// The CPU device's modules, and its version of the kernel of stress programs.
#include <stdlib.h>

#include "cpu.h"

enum { HEADER_WORDS = sizeof(gs_program_args) / sizeof(gs_u32) };

static void run_program_kernel(const gs_cpu_work *work) {
  const gs_cpu_program_work *w = &work->program;
  const gs_program_args *args = &w->args;
  gs_u32 ticket = __atomic_fetch_add(args->counters, 1, __ATOMIC_SEQ_CST);
  gs_program_record record = {
      .start = (gs_u64)gs_now(),
      .id = w->id,
      .tag = args->tag,
      .checksum = w->checksum,
      .read = args->reads ? args->reads[0] * 31 + args->reads[args->last_word] : 0,
      .grid = {w->grid[0], w->grid[1], w->grid[2]},
      .shared_bytes = w->shared_bytes,
      .block = {w->block[0], w->block[1], w->block[2]},
  };
  do record.end = (gs_u64)gs_now();
  while (record.end - record.start < args->spin);
  if (args->passes) {
    gs_u32 *done = &args->counters[args->counter];
    *done = (*done + 1) % args->passes;
    gs_cpu_loop_again = *done != 0;
  }
  if (ticket >= args->capacity) return;
  args->records[ticket] = record;
  __atomic_store_n(&args->records[ticket].started, __atomic_load_n(args->counters, __ATOMIC_SEQ_CST), __ATOMIC_RELEASE);
}

// A module of a program is its one function.
typedef struct {
  gs_cpu_function function;
  gs_program_code code;
} module;

// The arguments are summed at the launch, which is when a GPU's runtime copies them.
static void prepare(gs_cpu_work *work, const gs_any_launch *l) {
  const gs_program_code *code = &((const module *)l->function)->code;
  work->run = run_program_kernel;
  work->program = (gs_cpu_program_work){
      .args = code->words ? *(const gs_program_args *)l->params[0] : code->args,
      .id = code->id,
      .grid = {l->grid[0], l->grid[1], l->grid[2]},
      .block = {(uint16_t)l->block[0], (uint16_t)l->block[1], (uint16_t)l->block[2]},
      .shared_bytes = (uint16_t)l->shared_bytes,
  };
  for (gs_u32 i = HEADER_WORDS; i < code->words; i++) {
    work->program.checksum = work->program.checksum * 31 + ((const gs_u32 *)l->params[0])[i];
  }
}

int gs_cpu_load_program_kernel(void **handle, const gs_program_code *code) {
  module *m = malloc(sizeof *m);
  if (!m) return GS_OUT_OF_MEMORY;
  *m = (module){{prepare}, *code};
  *handle = m;
  return 0;
}

int gs_cpu_module_unload(void *handle) {
  free(handle);
  return 0;
}

static void run_host_function(const gs_cpu_work *work) { work->host.function(work->host.data); }

int gs_cpu_call_back(void *stream, void (*function)(void *), void *data) {
  return gs_cpu_submit(stream, &(gs_cpu_work){.run = run_host_function, .host = {function, data}});
}

// One thread runs a whole kernel here, so there is nothing to cooperate.
int gs_cpu_launch_cooperative(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                              unsigned block_z, unsigned shared_bytes, void *stream, void **params) {
  return gs_cpu_launch(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, params, NULL);
}
