// Where HIP differs from CUDA's driver API.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../internal/system/loader/bind.h"
#include "runtime.h"

static struct {
#define X(symbol, required, parameters) GS_ENTRY(parameters) symbol;
  GS_HIP_API(X)
#undef X
  const char *(*hipGetErrorName)(int code);
} hip;

// The runtime's version, known once a device has been described.
static int version;
#define BEFORE(major, minor) (version < (major) * 10000000 + (minor) * 100000)

static const char *error_name(int code) { return hip.hipGetErrorName(code); }

// Before 6.3, a graph fills in its kernel's one argument block without that
// block's lock: when it is captured, instantiated and launched. Threads on a
// device would give each other's arguments to their kernels, so each device
// gets a lock here.
enum { LOCKS = 64 };
static pthread_mutex_t locks[LOCKS] = {[0 ... LOCKS - 1] = PTHREAD_MUTEX_INITIALIZER};
static _Thread_local int bound_device;
static gs_runtime *table, unguarded;

#define LOCKED(field, parameters, arguments)             \
  static int field##_locked parameters {                 \
    pthread_mutex_t *lock = &locks[bound_device % LOCKS]; \
    pthread_mutex_lock(lock);                             \
    int code = unguarded.field.call arguments;            \
    pthread_mutex_unlock(lock);                           \
    return code;                                          \
  }

LOCKED(graph_instantiate, (void **exec, void *graph, unsigned long long flags), (exec, graph, flags))
LOCKED(graph_launch, (void *exec, void *stream), (exec, stream))
LOCKED(launch,
        (void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
         unsigned shared_bytes, void *stream, void **params, void **extra),
        (function, gx, gy, gz, bx, by, bz, shared_bytes, stream, params, extra))

// HIP walks a graph by recursion when it instantiates it, with up to 336 bytes of
// stack for each node of a chain. A thread may have only 2 MiB, so a long graph
// gets a thread of its own.
enum { SHORT_GRAPH_NODES = 1024, STACK_PER_NODE = 1024, STACK_BASE = 2 << 20 };
static int (*instantiate)(void **exec, void *graph, unsigned long long flags);

typedef struct {
  void **exec, *graph;
  unsigned long long flags;
  int device, code;
} instantiation;

static void *instantiate_there(void *argument) {
  instantiation *call = argument;
  call->code = hip.hipSetDevice.call(call->device);
  if (!call->code) call->code = instantiate(call->exec, call->graph, call->flags);
  return NULL;
}

static int instantiate_with_room(void **exec, void *graph, unsigned long long flags) {
  size_t nodes = 0;
  if (!hip.hipGraphGetNodes.call || hip.hipGraphGetNodes.call(graph, NULL, &nodes) != 0 || nodes <= SHORT_GRAPH_NODES) {
    return instantiate(exec, graph, flags);
  }
  instantiation call = {exec, graph, flags, bound_device, GS_OUT_OF_MEMORY};
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BASE + nodes * STACK_PER_NODE);
  if (pthread_create(&thread, &attributes, instantiate_there, &call) == 0) pthread_join(thread, NULL);
  pthread_attr_destroy(&attributes);
  return call.code;
}

// Asking for the version starts the runtime, so it waits for the first device.
static gs_status adapt_to_version(void) {
  if (version) return GS_OK;
  GS_TRY(GS_CALL(table->version, &version));
  if (!version || !BEFORE(6, 3)) return GS_OK;
  unguarded = *table;
  table->launch.call = launch_locked;
  if (table->graph_instantiate.call) table->graph_instantiate.call = graph_instantiate_locked;
  if (table->graph_launch.call) table->graph_launch.call = graph_launch_locked;
  return GS_OK;
}

static gs_status describe(const gs_device *device, gs_description *out) {
  const gs_runtime *runtime = device->runtime;
  GS_TRY(adapt_to_version());
  _Alignas(8) char properties[GS_HIP_PROPERTIES_BYTES] = {0};
  bool r0600 = hip.hipGetDevicePropertiesR0600.call != NULL;
  GS_TRY(r0600 ? GS_CALL(hip.hipGetDevicePropertiesR0600, properties, device->handle)
               : GS_CALL(hip.hipGetDeviceProperties, properties, device->handle));
  // Features follow the chip's name, as in gfx90a:sramecc+:xnack-.
  const char *name = properties + (r0600 ? GS_HIP_ARCH_OFFSET_R0600 : GS_HIP_ARCH_OFFSET);
  snprintf(out->architecture, sizeof out->architecture, "%.*s", (int)strcspn(name, ":"), name);

  GS_TRY(GS_CALL(runtime->device_attribute, &out->multiprocessors, GS_HIP_ATTRIBUTE_MULTIPROCESSORS, device->handle));
  GS_TRY(GS_CALL(runtime->device_attribute, &out->max_block, GS_HIP_ATTRIBUTE_MAX_BLOCK, device->handle));
  GS_TRY(GS_CALL(runtime->device_attribute, &out->integrated, GS_HIP_ATTRIBUTE_INTEGRATED, device->handle));
  // Early 5.x runtimes do not know this attribute.
  gs_status clock = GS_CALL(runtime->device_attribute, &out->wall_clock_khz, GS_HIP_ATTRIBUTE_WALL_CLOCK_KHZ, device->handle);
  if (clock.code != GS_INVALID_VALUE) return clock;
  out->wall_clock_khz = 0;
  return GS_OK;
}

static gs_status bind(const gs_device *device) {
  bound_device = device->handle;
  return GS_CALL(hip.hipSetDevice, device->handle);
}

static gs_status reset(const gs_device *device) {
  (void)device;
  return GS_CALL(hip.hipDeviceReset);
}

static gs_status enable_peer(const gs_device *peer) { return GS_CALL(hip.hipDeviceEnablePeerAccess, peer->handle, 0); }

// This call takes its grid in threads.
static gs_status launch_overlapped(const gs_kernel *k) {
  return GS_CALL(hip.hipExtModuleLaunchKernel, k->function, k->grid * k->block, 1, 1, k->block, 1, 1, 0, k->stream,
                 k->params, NULL, NULL, NULL, GS_HIP_ANY_ORDER_LAUNCH);
}

// HIP counts RDNA's compute units by the pair, unless told not to. Before 5.7
// it still took masks by the single unit.
static int mask_bits_per_multiprocessor(const char *chip) {
  const char *pairs = getenv("GPU_ENABLE_WGP_MODE");
  bool paired = strncmp(chip, "gfx1", 4) == 0 && (!pairs || strcmp(pairs, "true") == 0 || atoi(pairs) != 0);
  return paired && BEFORE(5, 7) ? 2 : 1;
}

static gs_status split(const gs_device *device, int multiprocessors, gs_partition *parts, int count) {
  gs_description description = {0};
  GS_TRY(describe(device, &description));
  int bits = mask_bits_per_multiprocessor(description.architecture);
  if (multiprocessors * bits > GS_MASK_WORDS * 32) return (gs_status){GS_NOT_SUPPORTED, hip.hipExtStreamCreateWithCUMask.name};
  int share = multiprocessors / count;
  for (int p = 0; p < count; p++) {
    parts[p].multiprocessors = share;
    parts[p].mask_words = (uint32_t)(multiprocessors * bits + 31) / 32;
    for (int bit = p * share * bits; bit < (p + 1) * share * bits; bit++) parts[p].mask[bit / 32] |= 1u << bit % 32;
  }
  return GS_OK;
}

static gs_status partition_stream(const gs_partition *part, void **stream) {
  return GS_CALL(hip.hipExtStreamCreateWithCUMask, stream, part->mask_words, part->mask);
}

const char *gs_hip_load(gs_runtime *runtime, void *library) {
  gs_binder from = {.library = library, .wrappable = true};
#define X(field, symbol, cuda, required, parameters) GS_BIND_ENTRY(from, runtime->field, symbol, required)
  GS_SHARED_API(X)
#undef X
#define X(symbol, required, parameters) GS_BIND_ENTRY(from, hip.symbol, symbol, required)
  GS_HIP_API(X)
#undef X
  GS_REQUIRED(from, hip.hipGetErrorName, "hipGetErrorName");
  if (!hip.hipExtModuleLaunchKernel.call) {
    // HIP 5 exports it with C++ linkage.
    GS_OPTIONAL(from, hip.hipExtModuleLaunchKernel.call,
                "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j");
  }
  instantiate = runtime->graph_instantiate.call;
  if (instantiate) runtime->graph_instantiate.call = instantiate_with_room;
  table = runtime;
  runtime->vendor = (gs_vendor){
      .error_name = error_name,
      .describe = describe,
      .bind = bind,
      .reset = reset,
      .enable_peer = enable_peer,
      .launch_overlapped = launch_overlapped,
      .split = split,
      .partition_stream = partition_stream,
      .ring_flags = GS_HIP_HOST_COHERENT | GS_HOST_MAPPED,
      // All graphs number their nodes from one counter with no lock, and HIP 7.2 ends a graph at a repeated number.
      .builds_graphs_in_turn = true,
  };
  return from.missing;
}
