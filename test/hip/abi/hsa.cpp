// Compiles only if queue_api.h agrees with ROCr's headers.
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include "compatible.hpp"
#include "queue_api.h"

#define MIRROR(ours, theirs)                         \
  template <>                                        \
  struct Mirrors<ours, theirs> : std::true_type {};  \
  static_assert(sizeof(ours) == sizeof(theirs) && alignof(ours) == alignof(theirs), #theirs);
#define FIELD(ours, theirs, field) \
  static_assert(offsetof(ours, field) == offsetof(theirs, field) && sizeof(ours::field) == sizeof(theirs::field), #field);

#define HANDLE(theirs) MIRROR(gs_hsa_handle, theirs) FIELD(gs_hsa_handle, theirs, handle)
HANDLE(hsa_agent_t)
HANDLE(hsa_region_t)
HANDLE(hsa_signal_t)
HANDLE(hsa_code_object_reader_t)
HANDLE(hsa_executable_t)
HANDLE(hsa_executable_symbol_t)
HANDLE(hsa_loaded_code_object_t)

MIRROR(gs_hsa_queue, hsa_queue_t)
FIELD(gs_hsa_queue, hsa_queue_t, base_address)
FIELD(gs_hsa_queue, hsa_queue_t, doorbell_signal)
FIELD(gs_hsa_queue, hsa_queue_t, size)

MIRROR(gs_hsa_times, hsa_amd_profiling_dispatch_time_t)
FIELD(gs_hsa_times, hsa_amd_profiling_dispatch_time_t, end)

MIRROR(gs_hsa_packet, hsa_kernel_dispatch_packet_t)
#define PACKET(field) FIELD(gs_hsa_packet, hsa_kernel_dispatch_packet_t, field)
PACKET(workgroup_size_x)
PACKET(workgroup_size_y)
PACKET(workgroup_size_z)
PACKET(grid_size_x)
PACKET(grid_size_y)
PACKET(grid_size_z)
PACKET(private_segment_size)
PACKET(group_segment_size)
PACKET(kernel_object)
PACKET(kernarg_address)
PACKET(completion_signal)
static_assert(offsetof(gs_hsa_packet, full_header) == 0 && offsetof(hsa_kernel_dispatch_packet_t, setup) == 2);
static_assert(HSA_PACKET_HEADER_TYPE == 0 && HSA_PACKET_HEADER_WIDTH_TYPE == 8 && HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS == 0);

MIRROR(gs_hsa_packet, hsa_barrier_and_packet_t)
FIELD(gs_hsa_packet, hsa_barrier_and_packet_t, completion_signal)
static_assert(offsetof(amd_signal_t, kind) == 0 && sizeof(amd_signal_t::kind) == sizeof(int64_t));

// A callback is held to its declaration as a function is.
template <class OurResult, class... Ours, class TheirResult, class... Theirs>
struct Mirrors<OurResult(Ours...), TheirResult(Theirs...)> : std::bool_constant<compatible<OurResult(Ours...), TheirResult(Theirs...)>> {};

#define X(result, symbol, parameters) static_assert(compatible<result parameters, decltype(symbol)>, #symbol);
GS_HSA_API(X)
#undef X
#define X(name, value) CONSTANT(GS_##name, name)
GS_HSA_CONSTANTS(X)
#undef X
