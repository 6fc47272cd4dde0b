// Work on streams, and the faults in it. A graph is replayed node by node, so
// that a fault can hit one node of one replay.
#include "mock.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Each read_<name> widens a launch's parameters.
#define P(field) memcpy(values++, *params++, sizeof args.field);
#define X(name, symbol, parameters)                          \
  static void read_##name(uint64_t *values, void **params) { \
    gs_##name##_args args;                                   \
    parameters                                               \
  }
GS_KERNELS(X)
#undef X
#undef P

typedef struct {
  const char *symbol;
  void (*read)(uint64_t *values, void **params);
} kernel;

#define X(name, symbol, parameters) {symbol, read_##name},
static kernel kernels[] = {GS_KERNELS(X)};
#undef X

// Positions among the spin kernel's parameters.
enum { RING = 0, COUNTER = 2, ID = 3, RING_SHIFT = 4 };

int mock_function(void **function, const char *name) {
  for (action a = 0; a < DMA; a++) {
    if (strcmp(name, kernels[a].symbol) != 0) continue;
    *function = &kernels[a];
    return 0;
  }
  return GS_NOT_FOUND;
}

// The next slot of each ledger counter.
static gs_u32 slots[GS_MAX_STREAMS];
// The id offset of each, as of the work last submitted. The CPU device's kernel has none.
static gs_u32 id_offsets[GS_MAX_STREAMS * GS_COUNTER_STRIDE];

// The devices divide the CPU device's one set of counters.
static size_t first_counter(void) { return (size_t)(mock_device * (GS_MAX_STREAMS / mock_devices())); }

int mock_counters(void **address, const char *name) {
  *address = &id_offsets[first_counter() * GS_COUNTER_STRIDE];
  return strcmp(name, GS_COUNTERS_SYMBOL) == 0 ? 0 : GS_NOT_FOUND;
}

int mock_write_word(void *stream, const gs_u32 *address, gs_u32 value) {
  size_t word = ((uintptr_t)address - (uintptr_t)id_offsets) / sizeof *address;
  if (word >= GS_MAX_STREAMS * GS_COUNTER_STRIDE || word % GS_COUNTER_STRIDE) return mock_misuse("writing a word that is not an id offset");
  if (mock_fence(stream)) return INVALID_HANDLE;
  id_offsets[word] = value;
  return 0;
}

static int execute(object *stream, work w) {
  void *function, *params[GS_MAX_PARAMS];
  for (int i = 0; i < GS_MAX_PARAMS; i++) params[i] = &w.values[i];
  if (w.action == SPIN) slots[w.values[COUNTER]]++;
  gs_cpu_module_function(&function, NULL, kernels[w.action == DMA ? COPY : w.action].symbol);
  return gs_cpu_launch(function, 1, 1, 1, 1, 1, 1, 0, stream->cpu, params, NULL);
}

static int release_overtaken(object *stream) {
  if (!stream->has_overtaken) return 0;
  stream->has_overtaken = false;
  return execute(stream, stream->overtaken);
}

// The kernel takes its slot in turn but signs a decoy ring, from which its
// record is carried over once the next kernel has run.
static int sign_late(object *stream, work w) {
  size_t size = (size_t)1 << w.values[RING_SHIFT], slot = slots[w.values[COUNTER]] % size;
  if (!stream->decoy_ring) stream->decoy_ring = calloc(size, sizeof(gs_record));
  stream->overtaken = (work){DMA, {w.values[RING] + slot * sizeof(gs_record), (uintptr_t)&stream->decoy_ring[slot], sizeof(gs_record)}};
  stream->has_overtaken = true;
  w.values[RING] = (uintptr_t)stream->decoy_ring;
  return execute(stream, w);
}

static void run_for_ever(const gs_cpu_work *unused) {
  while (unused) pause();
}

static void run_flip(const gs_cpu_work *flip) { *(char *)flip->object ^= 0x10; }

static int submit(object *stream, work w) {
  static _Atomic long submitted;
  bool copies = w.action == COPY || w.action == DMA;
  if (copies && mock_check_copy(&w)) return INVALID_HANDLE;
  if (w.action == SPIN) w.values[ID] += id_offsets[w.values[COUNTER] * GS_COUNTER_STRIDE];
  long number = ++submitted;
  if (mock_listed("MOCK_DROP", number)) return 0;
  if (mock_listed("MOCK_HOLD", number)) return gs_cpu_submit(stream->cpu, &(gs_cpu_work){.run = run_for_ever});
  if (w.action == SPIN && !stream->has_overtaken) {
    if (mock_listed("MOCK_SIGN_LATE", number)) return sign_late(stream, w);
    if (mock_listed("MOCK_START_LATE", number)) {
      stream->overtaken = w;
      stream->has_overtaken = true;
      return 0;
    }
  }
  int code = execute(stream, w);
  if (!code && mock_listed("MOCK_DOUBLE", number)) code = execute(stream, w);
  if (!code && copies && mock_listed("MOCK_FLIP", number)) {
    code = gs_cpu_submit(stream->cpu, &(gs_cpu_work){.run = run_flip, .object = (char *)(uintptr_t)w.values[0] + w.values[2] - 1});
  }
  return code ? code : release_overtaken(stream);
}

static int enqueue(object *stream, work w) {
  if (mock_check(stream, STREAM)) return INVALID_HANDLE;
  object *graph = stream->capture;
  if (!graph) return submit(stream, w);
  graph->nodes = realloc(graph->nodes, (graph->count + 1) * sizeof w);
  graph->nodes[graph->count++] = w;
  return 0;
}

int mock_launch(void *function, void *stream, void **params) {
  const kernel *k = function;
  if (!k) return mock_misuse("launching a null function");
  work w = {.action = (action)(k - kernels)};
  k->read(w.values, params);
  if (w.action == SPIN) w.values[COUNTER] += first_counter();
  return enqueue(stream, w);
}

int mock_copy(void *to, const void *from, size_t bytes, void *stream) {
  return bytes ? enqueue(stream, (work){DMA, {(uintptr_t)to, (uintptr_t)from, bytes}}) : 0;
}

int mock_fence(void *handle) {
  object *stream = handle;
  if (mock_check(stream, STREAM)) return INVALID_HANDLE;
  return stream->capture ? mock_misuse("waiting on a stream that is being captured") : release_overtaken(stream);
}

int mock_replay(void *handle, void *stream) {
  static _Atomic long replays;
  const object *exec = handle;
  if (mock_check(exec, EXEC) || mock_fence(stream)) return INVALID_HANDLE;
  int code = 0;
  for (int times = 1 + mock_listed("MOCK_DOUBLE_REPLAY", ++replays); times > 0; times--) {
    for (size_t i = 0; i < exec->count && !code; i++) code = submit(stream, exec->nodes[i]);
  }
  return code ? code : mock_fence(stream);
}
