// The part of ROCr, AMD's HSA runtime, that the shim calls, declared here so that
// building needs no SDK. test/hip holds all of it to AMD's headers.
#ifndef GPUSPIN_QUEUE_API_H
#define GPUSPIN_QUEUE_API_H

#include <stddef.h>
#include <stdint.h>

// An agent, a region, a signal, an executable, a reader or a symbol.
typedef struct {
  uint64_t handle;
} gs_hsa_handle;

// hsa_queue_t.
typedef struct {
  uint32_t type, features;
  void *base_address;
  gs_hsa_handle doorbell_signal;
  uint32_t size, reserved1;
  uint64_t id;
} gs_hsa_queue;

// hsa_kernel_dispatch_packet_t. A barrier that depends on no signal has the
// same header and completion signal, and zeros between.
typedef struct {
  uint32_t full_header;  // the header, and above it the number of dimensions
  uint16_t workgroup_size_x, workgroup_size_y, workgroup_size_z, reserved0;
  uint32_t grid_size_x, grid_size_y, grid_size_z;  // in threads
  uint32_t private_segment_size, group_segment_size;
  uint64_t kernel_object;
  void *kernarg_address;
  uint64_t reserved2;
  gs_hsa_handle completion_signal;
} gs_hsa_packet;

// hsa_amd_profiling_dispatch_time_t.
typedef struct {
  uint64_t start, end;
} gs_hsa_times;

// X(result, symbol, parameters)
#define GS_HSA_API(X)                                                                                                   \
  X(int, hsa_status_string, (int status, const char **text))                                                            \
  X(int, hsa_system_get_info, (int attribute, void *value))                                                             \
  X(int, hsa_iterate_agents, (int (*visit)(gs_hsa_handle agent, void *data), void *data))                               \
  X(int, hsa_agent_get_info, (gs_hsa_handle agent, int attribute, void *value))                                         \
  X(int, hsa_agent_iterate_regions, (gs_hsa_handle agent, int (*visit)(gs_hsa_handle region, void *data), void *data))  \
  X(int, hsa_region_get_info, (gs_hsa_handle region, int attribute, void *value))                                       \
  X(int, hsa_memory_allocate, (gs_hsa_handle region, size_t bytes, void **memory))                                      \
  X(int, hsa_memory_free, (void *memory))                                                                               \
  X(int, hsa_code_object_reader_create_from_memory, (const void *image, size_t bytes, gs_hsa_handle *reader))           \
  X(int, hsa_executable_create_alt, (int profile, int rounding, const char *options, gs_hsa_handle *executable))        \
  X(int, hsa_executable_load_agent_code_object,                                                                         \
    (gs_hsa_handle executable, gs_hsa_handle agent, gs_hsa_handle reader, const char *options, gs_hsa_handle *loaded))  \
  X(int, hsa_executable_freeze, (gs_hsa_handle executable, const char *options))                                        \
  X(int, hsa_executable_get_symbol_by_name,                                                                             \
    (gs_hsa_handle executable, const char *name, const gs_hsa_handle *agent, gs_hsa_handle *symbol))                    \
  X(int, hsa_executable_symbol_get_info, (gs_hsa_handle symbol, int attribute, void *value))                            \
  X(int, hsa_queue_create,                                                                                              \
    (gs_hsa_handle agent, uint32_t packets, uint32_t type, void (*on_error)(int status, gs_hsa_queue *queue, void *data), \
     void *data, uint32_t private_bytes, uint32_t group_bytes, gs_hsa_queue **queue))                                   \
  X(int, hsa_queue_destroy, (gs_hsa_queue *queue))                                                                      \
  X(uint64_t, hsa_queue_load_read_index_scacquire, (const gs_hsa_queue *queue))                                         \
  X(uint64_t, hsa_queue_add_write_index_relaxed, (const gs_hsa_queue *queue, uint64_t count))                           \
  X(int, hsa_amd_queue_cu_set_mask, (const gs_hsa_queue *queue, uint32_t bits, const uint32_t *mask))                   \
  X(int, hsa_amd_profiling_set_profiler_enabled, (gs_hsa_queue *queue, int on))                                         \
  X(int, hsa_amd_profiling_get_dispatch_time, (gs_hsa_handle agent, gs_hsa_handle signal, gs_hsa_times *times))         \
  X(int, hsa_signal_create, (int64_t value, uint32_t consumers, const gs_hsa_handle *agents, gs_hsa_handle *signal))    \
  X(int, hsa_signal_destroy, (gs_hsa_handle signal))                                                                    \
  X(void, hsa_signal_add_relaxed, (gs_hsa_handle signal, int64_t value))                                                \
  X(void, hsa_signal_store_screlease, (gs_hsa_handle signal, int64_t value))                                            \
  X(int64_t, hsa_signal_load_scacquire, (gs_hsa_handle signal))                                                         \
  X(int64_t, hsa_signal_wait_scacquire, (gs_hsa_handle signal, int condition, int64_t value, uint64_t ticks, int state))

// X(name, value), where the name is ROCr's. The shim's has GS_ in front.
#define GS_HSA_CONSTANTS(X)                                    \
  X(HSA_STATUS_CU_MASK_REDUCED, 44)                            \
  X(HSA_STATUS_ERROR, 0x1000)                                  \
  X(HSA_STATUS_ERROR_INVALID_AGENT, 0x1004)                    \
  X(HSA_STATUS_ERROR_INVALID_REGION, 0x1005)                   \
  X(HSA_STATUS_ERROR_OUT_OF_RESOURCES, 0x1008)                 \
  X(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, 3)                    \
  X(HSA_AGENT_INFO_DEVICE, 17)                                 \
  X(HSA_DEVICE_TYPE_GPU, 1)                                    \
  X(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT, 0xa002)             \
  X(HSA_AMD_AGENT_INFO_BDFID, 0xa006)                          \
  X(HSA_AMD_AGENT_INFO_DOMAIN, 0xa00f)                         \
  X(HSA_REGION_INFO_SEGMENT, 0)                                \
  X(HSA_REGION_INFO_GLOBAL_FLAGS, 1)                           \
  X(HSA_REGION_SEGMENT_GLOBAL, 0)                              \
  X(HSA_REGION_GLOBAL_FLAG_KERNARG, 1)                         \
  X(HSA_PROFILE_FULL, 1)                                       \
  X(HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, 0)                \
  X(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE, 11) \
  X(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, 13)  \
  X(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE, 14) \
  X(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, 22)              \
  X(HSA_QUEUE_TYPE_SINGLE, 1)                                  \
  X(HSA_PACKET_TYPE_KERNEL_DISPATCH, 2)                        \
  X(HSA_PACKET_TYPE_BARRIER_AND, 3)                            \
  X(HSA_PACKET_HEADER_BARRIER, 8)                              \
  X(HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE, 9)                \
  X(HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE, 11)               \
  X(HSA_FENCE_SCOPE_SYSTEM, 2)                                 \
  X(HSA_SIGNAL_CONDITION_EQ, 0)                                \
  X(HSA_WAIT_STATE_BLOCKED, 0)                                 \
  X(HSA_WAIT_STATE_ACTIVE, 1)                                  \
  X(AMD_SIGNAL_KIND_USER, 1)

enum {
#define X(name, value) GS_##name = value,
  GS_HSA_CONSTANTS(X)
#undef X
};

#endif
