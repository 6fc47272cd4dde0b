// The CPU device's kernels and copies.
#include "cpu.h"

#include <string.h>

static gs_u32 counters[GS_MAX_STREAMS * GS_COUNTER_STRIDE];

// A cycle and a tick are both a nanosecond here.
static gs_u64 spin_since(int64_t start, gs_u64 ns) {
  gs_u64 elapsed;
  do elapsed = (gs_u64)(gs_now() - start);
  while (elapsed < ns);
  return elapsed;
}

static void run_spin(const gs_cpu_work *work) {
  const gs_spin_args *args = &work->spin;
  gs_u32 slot = __atomic_fetch_add(&counters[args->counter * GS_COUNTER_STRIDE], 1, __ATOMIC_RELAXED);
  int64_t start = gs_now();
  gs_u64 duration = spin_since(start, args->spin);
  if (duration > GS_DURATION_MASK) duration = GS_DURATION_MASK;
  gs_u64 lap = GS_LAP(slot, args->ring_shift) << GS_LAP_SHIFT;
  gs_record *record = &args->ring[slot & ((1u << args->ring_shift) - 1)];
  __atomic_store_n(&record->start, lap | ((gs_u64)start & GS_START_MASK), __ATOMIC_RELEASE);
  __atomic_store_n(&record->duration, lap | (args->id & GS_ID_MASK) << GS_ID_SHIFT | duration, __ATOMIC_RELEASE);
}

static void run_bare(const gs_cpu_work *work) { spin_since(gs_now(), work->bare.cycles); }

static void run_copy(const gs_cpu_work *work) { memmove(work->copy.to, work->copy.from, work->copy.bytes); }

static int submit_copy(void *to, const void *from, size_t bytes, void *stream) {
  return gs_cpu_submit(stream, &(gs_cpu_work){.run = run_copy, .copy = {.to = to, .from = from, .bytes = bytes}});
}

#define EACH(T, value)                                           \
  for (gs_u64 i = 0; i < args.count; i++) {                      \
    T x = ((const T *)args.a)[i], y = ((const T *)args.b)[i];    \
    ((T *)args.sum)[i] = value;                                  \
  }

// Integers are added and multiplied unsigned, so that they wrap around.
#define REDUCE(T, Wrapping)                                      \
  switch (args.reduction) {                                      \
    case GS_SUM: EACH(Wrapping, x + y) break;                    \
    case GS_PROD: EACH(Wrapping, x * y) break;                   \
    case GS_MAX: EACH(T, x < y ? y : x) break;                   \
    case GS_MIN: EACH(T, y < x ? y : x) break;                   \
  }

static void run_add(const gs_cpu_work *work) {
  gs_add_args args = work->add;
  if (args.type == GS_INT32) REDUCE(int, gs_u32)
  if (args.type == GS_INT64) REDUCE(long long, gs_u64)
  if (args.type == GS_FLOAT32) REDUCE(float, float)
  if (args.type == GS_FLOAT64) REDUCE(double, double)
}

#define P(field) memcpy(&args->field, *params++, sizeof args->field);
#define X(name, symbol, parameters)                                             \
  static void prepare_##name(gs_cpu_work *work, const gs_any_launch *launch) { \
    gs_##name##_args *args = &work->name;                                       \
    void **params = launch->params;                                             \
    work->run = run_##name;                                                     \
    parameters                                                                  \
  }
GS_KERNELS(X)
#undef X
#undef P

static gs_cpu_function kernels[] = {
#define X(name, symbol, parameters) {prepare_##name},
    GS_KERNELS(X)
#undef X
};

// No image stands for the kernel table. Any other is a stress program's gs_program_code.
int gs_cpu_module_load(void **module, const void *image) {
  if (image) return gs_cpu_load_program_kernel(module, image);
  *module = kernels;
  return 0;
}

int gs_cpu_module_function(void **function, void *module, const char *name) {
  if (module && module != kernels) {
    *function = module;
    return 0;
  }
  for (gs_kernel_id i = 0; i < GS_KERNEL_COUNT; i++) {
    if (strcmp(name, gs_kernel_symbol(i)) != 0) continue;
    *function = &kernels[i];
    return 0;
  }
  return GS_NOT_FOUND;
}

int gs_cpu_prepare(gs_cpu_work *work, const gs_any_launch *l) {
  unsigned threads = l->block[0] * l->block[1] * l->block[2];
  if (!l->grid[0] || !l->grid[1] || !l->grid[2] || !threads || threads > GS_CPU_MAX_BLOCK) return GS_INVALID_VALUE;
  ((const gs_cpu_function *)l->function)->prepare(work, l);
  // Not every C compiler has a 16-bit float.
  return work->run == run_add && (work->add.type == GS_FLOAT16 || work->add.type == GS_BFLOAT16) ? GS_NOT_SUPPORTED : 0;
}

int gs_cpu_launch(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                  unsigned block_z, unsigned shared_bytes, void *stream, void **params, void **extra) {
  gs_cpu_work work;
  gs_any_launch launch = {function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, params};
  int code = extra ? GS_INVALID_VALUE : gs_cpu_prepare(&work, &launch);
  return code ? code : gs_cpu_submit(stream, &work);
}

static void run_fill(const gs_cpu_work *work) { memset(work->fill.to, work->fill.value, work->fill.bytes); }

int gs_cpu_fill(void *to, unsigned char value, size_t bytes, void *stream) {
  return gs_cpu_submit(stream, &(gs_cpu_work){.run = run_fill, .fill = {to, bytes, value}});
}

int gs_cpu_copy_to_device(void *to, void *from, size_t bytes, void *stream) { return submit_copy(to, from, bytes, stream); }
int gs_cpu_copy_to_host(void *to, void *from, size_t bytes, void *stream) { return submit_copy(to, from, bytes, stream); }
int gs_cpu_copy_on_device(void *to, void *from, size_t bytes, void *stream) { return submit_copy(to, from, bytes, stream); }
