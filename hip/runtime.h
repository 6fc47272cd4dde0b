// One function table for HIP, CUDA and the CPU device, so that one loop serves all three.
#ifndef GPUSPIN_RUNTIME_H
#define GPUSPIN_RUNTIME_H

#include <stdbool.h>

#include "api.h"
#include "kernels.h"
#include "program_api.h"

// The outcome of a call: the vendor's code, and the symbol that returned it.
typedef struct {
  int code;
  const char *call;
} gs_status;

#define GS_OK ((gs_status){0, NULL})
#define GS_MISSING (-1)  // the library lacks the symbol

// A probe shows other threads which vendor call its thread is in.
typedef struct {
  const char *call;
  uint64_t returns;
} gs_probe;

void gs_probe_attach(gs_probe *probe);
void gs_enter(const char *call);
gs_status gs_leave(const char *call, int code);

#define GS_ENTRY(parameters) \
  struct {                   \
    int(*call) parameters;   \
    const char *name;        \
  }

#define GS_CALL(entry, ...)                                                            \
  ((entry).call ? (gs_enter((entry).name), gs_leave((entry).name, (entry).call(__VA_ARGS__))) \
                : (gs_status){GS_MISSING, (entry).name})

#define GS_TRY(expression)                 \
  do {                                     \
    gs_status tried = (expression);        \
    if (tried.code != 0) return tried;     \
  } while (0)

// gs_first keeps the earlier failure, for clean-up that must go on after one.
static inline gs_status gs_first(gs_status earlier, gs_status later) { return earlier.code ? earlier : later; }

// GS_BIND_ENTRY fills an entry. Its user includes the loader's bind.h.
#define GS_BIND_ENTRY(binder, entry, symbol, required) \
  (entry).name = #symbol;                              \
  GS_BIND(binder, (entry).call, #symbol, required);

typedef struct gs_runtime gs_runtime;

typedef struct {
  const gs_runtime *runtime;
  int handle;
  void *context;
  void *kernels[GS_KERNEL_COUNT];
  gs_u32 *counters;  // the ledger's, on the device, or NULL where a stream cannot write their id offsets
} gs_device;

typedef struct {
  char name[256], architecture[64], bus_id[32];
  size_t memory_bytes;
  int multiprocessors, max_block, integrated;
  int wall_clock_khz;  // 0 when unknown
} gs_description;

#define GS_MASK_WORDS 32

// A share of a device's multiprocessors.
typedef struct {
  int multiprocessors;
  void *green_context;
  uint32_t mask[GS_MASK_WORDS];
  uint32_t mask_words;
} gs_partition;

typedef struct {
  void *function, *stream;
  unsigned grid, block;
  void **params;
} gs_kernel;

// What the vendors do in different ways. An operation is NULL where a backend
// has nothing to do, or where the Go side refuses the feature beforehand.
typedef struct {
  const char *(*error_name)(int code);
  gs_status (*describe)(const gs_device *device, gs_description *out);
  gs_status (*open)(gs_device *device);
  gs_status (*bind)(const gs_device *device);
  gs_status (*reset)(const gs_device *device);
  gs_status (*enable_peer)(const gs_device *peer);
  gs_status (*launch_overlapped)(const gs_kernel *kernel);
  gs_status (*upload_graph)(void *exec, void *stream);
  gs_status (*find_counters)(gs_device *device, void *module);
  gs_status (*write_word)(void *stream, gs_u32 *address, gs_u32 value);
  gs_status (*set_profiling)(bool on);
  gs_status (*split)(const gs_device *device, int multiprocessors, gs_partition *parts, int count);
  gs_status (*release_partition)(gs_partition *part);
  gs_status (*partition_stream)(const gs_partition *part, void **stream);
  unsigned ring_flags;  // for host memory that a running kernel's stores must reach
  bool builds_graphs_in_turn;  // threads must not add nodes to graphs at once
} gs_vendor;

// Where a new node goes: its graph, and the nodes that it depends on.
typedef struct {
  void *graph;
  void *const *after;
  size_t count;
} gs_place;

typedef struct {
  bool loops, taken;
  // The call sets these.
  uint64_t handle;
  void *body;
} gs_conditional;

// The calls on graph nodes whose parameters differ by vendor. One is NULL where the runtime lacks it.
typedef struct {
  gs_status (*add_kernel)(void **node, gs_place place, const gs_any_launch *launch);
  // With no exec, it changes the node in its graph.
  gs_status (*set_kernel)(void *exec, void *node, const gs_any_launch *launch);
  gs_status (*update)(void *exec, void *graph);
  gs_status (*add_conditional)(const gs_device *device, void **node, gs_place place, gs_conditional *made);
} gs_node_calls;

struct gs_runtime {
#define X(field, hip, cuda, required, parameters) GS_ENTRY(parameters) field;
  GS_SHARED_API(X)
  GS_PROGRAM_API(X)
#undef X
  gs_vendor vendor;
  gs_node_calls nodes;
};

// Each fills runtime and returns NULL, or the name of a missing symbol.
const char *gs_hip_load(gs_runtime *runtime, void *library);
const char *gs_cuda_load(gs_runtime *runtime, void *library);
void gs_cpu_load(gs_runtime *runtime);
// Each adds the calls that only stress programs need.
void gs_hip_load_programs(gs_runtime *runtime, void *library);
void gs_cuda_load_programs(gs_runtime *runtime, void *library);

const char *gs_library_path(const gs_runtime *runtime);
// gs_node_error is the errno of opening a driver's device node, or 0.
int gs_node_error(const char *path);

gs_status gs_runtime_start(const gs_runtime *runtime, int *version, int *devices);
const char *gs_error_name(const gs_runtime *runtime, int code);

// gs_now is the host's monotonic clock, in nanoseconds.
int64_t gs_now(void);

#endif
