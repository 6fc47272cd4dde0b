// Loads ROCr, and finds a HIP device's agent and kernels in it.
#include "queue.h"

#include <stdio.h>

#include "../internal/system/loader/bind.h"

gs_hsa_table gs_hsa;
static const gs_runtime *hip_table;
static _Thread_local const gs_agent *bound;

#define HSA_CALL(symbol, ...) (gs_enter(#symbol), gs_leave(#symbol, gs_hsa.symbol(__VA_ARGS__)))

const gs_agent *gs_bound_agent(void) { return bound; }

// HIP is bound too, since it allocates the ledger's rings.
static gs_status bind(const gs_device *device) {
  bound = device->context;
  return hip_table->vendor.bind(bound->hip);
}

static const char *error_name(int code) {
  const char *text = NULL;
  if (code < GS_HSA_STATUS_ERROR && code != GS_HSA_STATUS_CU_MASK_REDUCED) return hip_table->vendor.error_name(code);
  return gs_hsa.hsa_status_string(code, &text) == 0 ? text : NULL;
}

// HIP has started ROCr and keeps it running, so there is no hsa_init here.
const char *gs_queue_load(gs_runtime *table, const gs_runtime *hip, void *library) {
  gs_binder from = {.library = library, .wrappable = true};
#define X(result, symbol, parameters) GS_REQUIRED(from, gs_hsa.symbol, #symbol);
  GS_HSA_API(X)
#undef X
  hip_table = hip;
  *table = (gs_runtime){
      .host_alloc = hip->host_alloc,
      .host_free = hip->host_free,
      .vendor = {.error_name = error_name, .bind = bind, .ring_flags = hip->vendor.ring_flags},
  };
  gs_queue_fill_streams(table);
  gs_queue_fill_batches(table);
  return from.missing;
}

static int visit_agent(gs_hsa_handle candidate, void *data) {
  gs_agent *agent = data;
  uint32_t type = 0, domain = 0, address = 0;
  int code = gs_hsa.hsa_agent_get_info(candidate, GS_HSA_AGENT_INFO_DEVICE, &type);
  if (code || type != GS_HSA_DEVICE_TYPE_GPU) return code;
  code = gs_hsa.hsa_agent_get_info(candidate, GS_HSA_AMD_AGENT_INFO_DOMAIN, &domain);
  if (!code) code = gs_hsa.hsa_agent_get_info(candidate, GS_HSA_AMD_AGENT_INFO_BDFID, &address);
  if (code || domain != agent->domain || (address & 0xffff) != agent->address) return code;
  if (agent->handle.handle) return GS_HSA_STATUS_ERROR_INVALID_AGENT;  // either might be the wrong GPU
  agent->handle = candidate;
  return 0;
}

static int visit_region(gs_hsa_handle region, void *data) {
  gs_agent *agent = data;
  uint32_t segment = 0, flags = 0;
  int code = gs_hsa.hsa_region_get_info(region, GS_HSA_REGION_INFO_SEGMENT, &segment);
  if (code || segment != GS_HSA_REGION_SEGMENT_GLOBAL || agent->argument_region.handle) return code;
  code = gs_hsa.hsa_region_get_info(region, GS_HSA_REGION_INFO_GLOBAL_FLAGS, &flags);
  if (flags & GS_HSA_REGION_GLOBAL_FLAG_KERNARG) agent->argument_region = region;
  return code;
}

static gs_status find_agent(gs_agent *agent) {
  GS_TRY(HSA_CALL(hsa_iterate_agents, visit_agent, agent));
  if (!agent->handle.handle) return (gs_status){GS_HSA_STATUS_ERROR_INVALID_AGENT, "hsa_iterate_agents"};
  GS_TRY(HSA_CALL(hsa_agent_iterate_regions, agent->handle, visit_region, agent));
  if (!agent->argument_region.handle) return (gs_status){GS_HSA_STATUS_ERROR_INVALID_REGION, "hsa_agent_iterate_regions"};
  GS_TRY(HSA_CALL(hsa_agent_get_info, agent->handle, GS_HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT, &agent->compute_units));
  return HSA_CALL(hsa_system_get_info, GS_HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &agent->ticks_per_second);
}

static gs_status find_kernel(const gs_agent *agent, gs_hsa_handle executable, gs_queue_kernel *kernel) {
  char descriptor[128];
  gs_hsa_handle symbol;
  snprintf(descriptor, sizeof descriptor, "%s.kd", gs_kernel_symbol(kernel->id));
  GS_TRY(HSA_CALL(hsa_executable_get_symbol_by_name, executable, descriptor, &agent->handle, &symbol));
  GS_TRY(HSA_CALL(hsa_executable_symbol_get_info, symbol, GS_HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel->object));
  GS_TRY(HSA_CALL(hsa_executable_symbol_get_info, symbol, GS_HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE, &kernel->argument_bytes));
  GS_TRY(HSA_CALL(hsa_executable_symbol_get_info, symbol, GS_HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE, &kernel->private_bytes));
  return HSA_CALL(hsa_executable_symbol_get_info, symbol, GS_HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, &kernel->group_bytes);
}

gs_status gs_agent_open(gs_agent *agent, const gs_runtime *table, const void *image, size_t bytes) {
  gs_hsa_handle reader, executable;
  agent->device = (gs_device){.runtime = table, .handle = agent->hip->handle, .context = agent};
  GS_TRY(find_agent(agent));
  GS_TRY(HSA_CALL(hsa_code_object_reader_create_from_memory, image, bytes, &reader));
  GS_TRY(HSA_CALL(hsa_executable_create_alt, GS_HSA_PROFILE_FULL, GS_HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL, &executable));
  GS_TRY(HSA_CALL(hsa_executable_load_agent_code_object, executable, agent->handle, reader, NULL, NULL));
  GS_TRY(HSA_CALL(hsa_executable_freeze, executable, NULL));
  for (gs_kernel_id k = 0; k < GS_KERNEL_COUNT; k++) {
    agent->kernels[k].id = k;
    agent->device.kernels[k] = &agent->kernels[k];
    GS_TRY(find_kernel(agent, executable, &agent->kernels[k]));
  }
  return GS_OK;
}
