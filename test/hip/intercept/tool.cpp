// A tool for HSA_TOOLS_LIB that intercepts queues as a profiler does. It adds a
// barrier to each packet, so the hardware's queue fills before the program's.
//
// It ends the process at a malformed dispatch, and if ROCr hands it packets that
// run past the ring's end, since ROCr 7.2 copies those into a buffer of 256.
// With INTERCEPT_FAIL=N, a queue reports an error at its Nth packet and stops.
#define AMD_INTERNAL_BUILD  // the header then finds its neighbours in its own folder
#include <hsa/hsa_api_trace.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

using ErrorHandler = void (*)(hsa_status_t, hsa_queue_t *, void *);

struct Queue {
  hsa_queue_t *hsa;
  ErrorHandler on_error;
  void *data;
  unsigned long packets, doorbells;
};

static decltype(hsa_amd_queue_intercept_create) *intercept_create;
static decltype(hsa_amd_queue_intercept_register) *intercept_register;
static decltype(hsa_signal_store_screlease) *store;
static decltype(hsa_queue_destroy) *destroy;
// The tests have one worker with one stream, whose queue is made last.
static Queue *latest;

static void require(bool holds, const char *what) {
  if (holds) return;
  std::fprintf(stderr, "tool: %s\n", what);
  std::_Exit(9);
}

static void rewrite(const void *given, uint64_t count, uint64_t index, void *data, hsa_amd_queue_intercept_packet_writer write) {
  Queue &queue = *static_cast<Queue *>(data);
  require(index % queue.hsa->size + count <= queue.hsa->size, "packets run past the ring's end");
  const char *fail = std::getenv("INTERCEPT_FAIL");
  queue.packets += count;
  if (fail && queue.packets >= std::strtoul(fail, nullptr, 10)) return queue.on_error(HSA_STATUS_ERROR_INVALID_PACKET_FORMAT, queue.hsa, queue.data);

  std::vector<hsa_kernel_dispatch_packet_t> rewritten(2 * count);
  for (uint64_t i = 0; i < count; i++) {
    const hsa_kernel_dispatch_packet_t &packet = rewritten[2 * i] = static_cast<const hsa_kernel_dispatch_packet_t *>(given)[i];
    rewritten[2 * i + 1].header = HSA_PACKET_TYPE_BARRIER_AND;
    if ((packet.header & 0xff) != HSA_PACKET_TYPE_KERNEL_DISPATCH) continue;
    require(packet.setup >= 1 && packet.setup <= 3 && packet.reserved0 == 0 && packet.reserved2 == 0, "a dispatch has bad dimensions or reserved bits");
    require(reinterpret_cast<uintptr_t>(packet.kernarg_address) % 16 == 0, "a dispatch's arguments are not aligned");
  }
  write(rewritten.data(), rewritten.size());
}

static hsa_status_t create_queue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type, ErrorHandler on_error, void *data,
                                 uint32_t private_bytes, uint32_t group_bytes, hsa_queue_t **made) {
  hsa_status_t status = intercept_create(agent, size, type, on_error, data, private_bytes, group_bytes, made);
  if (status) return status;
  latest = new Queue{*made, on_error, data, 0, 0};
  return intercept_register(*made, rewrite, latest);
}

static void store_signal(hsa_signal_t signal, hsa_signal_value_t value) {
  const bool doorbell = latest && signal.handle == latest->hsa->doorbell_signal.handle;
  if (doorbell) {
    latest->doorbells++;
    require(uint64_t(value) + 1 == hsa_queue_load_write_index_relaxed(latest->hsa), "a doorbell does not name the last packet");
  }
  store(signal, value);
}

static hsa_status_t destroy_queue(hsa_queue_t *queue) {
  if (latest && latest->hsa == queue) {
    std::fprintf(stderr, "tool: %lu packets and %lu doorbells\n", latest->packets, latest->doorbells);
    latest = nullptr;
  }
  return destroy(queue);
}

extern "C" bool OnLoad(HsaApiTable *table, uint64_t, uint64_t, const char *const *) {
  intercept_create = table->amd_ext_->hsa_amd_queue_intercept_create_fn;
  intercept_register = table->amd_ext_->hsa_amd_queue_intercept_register_fn;
  store = table->core_->hsa_signal_store_screlease_fn;
  destroy = table->core_->hsa_queue_destroy_fn;
  table->core_->hsa_queue_create_fn = create_queue;
  table->core_->hsa_signal_store_screlease_fn = store_signal;
  table->core_->hsa_queue_destroy_fn = destroy_queue;
  return true;
}
