// Compiles only if abi.h agrees with the toolkit's headers, for every version of
// the kernel and copy records that they define.
#include <cupti.h>

#include "../../../internal/profiler/cupti/abi.h"

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours " is not " #theirs);
#define FIELD(our_type, ours, their_type, theirs)                \
  SAME(offsetof(our_type, ours), offsetof(their_type, theirs)) \
  SAME(sizeof(((our_type *)0)->ours), sizeof(((their_type *)0)->theirs))

#define KERNEL(T)                                       \
  FIELD(gs_cupti_kernel, kind, T, kind)                 \
  FIELD(gs_cupti_kernel, start, T, start)               \
  FIELD(gs_cupti_kernel, end, T, end)                   \
  FIELD(gs_cupti_kernel, device, T, deviceId)           \
  FIELD(gs_cupti_kernel, stream, T, streamId)           \
  FIELD(gs_cupti_kernel, grid[0], T, gridX)             \
  FIELD(gs_cupti_kernel, grid[2], T, gridZ)             \
  FIELD(gs_cupti_kernel, block[0], T, blockX)           \
  FIELD(gs_cupti_kernel, block[2], T, blockZ)           \
  FIELD(gs_cupti_kernel, correlation, T, correlationId) \
  FIELD(gs_cupti_kernel, name, T, name)

KERNEL(CUpti_ActivityKernel4)
KERNEL(CUpti_ActivityKernel5)
// CUDA 12.1 still gives the version number of 11.8.
#if CUDA_VERSION >= 12000
KERNEL(CUpti_ActivityKernel6)
KERNEL(CUpti_ActivityKernel7)
KERNEL(CUpti_ActivityKernel8)
KERNEL(CUpti_ActivityKernel9)
#endif
#if CUPTI_API_VERSION >= 130000
KERNEL(CUpti_ActivityKernel10)
#endif
#if CUPTI_API_VERSION >= 130200
KERNEL(CUpti_ActivityKernel11)
#endif

#define COPY(T, correlation_field)              \
  FIELD(gs_cupti_copy, direction, T, copyKind) \
  FIELD(gs_cupti_copy, bytes, T, bytes)        \
  FIELD(gs_cupti_copy, start, T, start)        \
  FIELD(gs_cupti_copy, end, T, end)            \
  FIELD(gs_cupti_copy, device, T, deviceId)    \
  FIELD(gs_cupti_copy, stream, T, streamId)    \
  FIELD(gs_cupti_copy, correlation_field, T, correlationId)

COPY(CUpti_ActivityMemcpy4, correlation)
#if CUDA_VERSION >= 12000
COPY(CUpti_ActivityMemcpy5, correlation)
COPY(CUpti_ActivityMemcpyPtoP4, peer_correlation)
#endif
#if CUDA_VERSION >= 12080
COPY(CUpti_ActivityMemcpy6, correlation)
#endif

FIELD(gs_cupti_returned, id, CUpti_ActivityAPI, cbid)
FIELD(gs_cupti_returned, start, CUpti_ActivityAPI, start)
FIELD(gs_cupti_returned, end, CUpti_ActivityAPI, end)
FIELD(gs_cupti_returned, thread, CUpti_ActivityAPI, threadId)
FIELD(gs_cupti_returned, correlation, CUpti_ActivityAPI, correlationId)
FIELD(gs_cupti_returned, result, CUpti_ActivityAPI, returnValue)

FIELD(gs_cupti_marker, flags, CUpti_ActivityMarker2, flags)
FIELD(gs_cupti_marker, time, CUpti_ActivityMarker2, timestamp)
FIELD(gs_cupti_marker, id, CUpti_ActivityMarker2, id)
FIELD(gs_cupti_marker, thread, CUpti_ActivityMarker2, objectId.pt.threadId)
FIELD(gs_cupti_marker, name, CUpti_ActivityMarker2, name)

FIELD(gs_cupti_call, site, CUpti_CallbackData, callbackSite)
FIELD(gs_cupti_call, correlation, CUpti_CallbackData, correlationId)

SAME(GS_CUPTI_END_OF_BUFFER, CUPTI_ERROR_MAX_LIMIT_REACHED)
SAME(GS_CUPTI_KIND_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
SAME(GS_CUPTI_KIND_MARKER, CUPTI_ACTIVITY_KIND_MARKER)
SAME(GS_CUPTI_KIND_COPY, CUPTI_ACTIVITY_KIND_MEMCPY)
SAME(GS_CUPTI_KIND_PEER_COPY, CUPTI_ACTIVITY_KIND_MEMCPY2)
SAME(GS_CUPTI_KIND_DRIVER_CALL, CUPTI_ACTIVITY_KIND_DRIVER)
SAME(GS_CUPTI_COPY_H2D, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD)
SAME(GS_CUPTI_COPY_D2H, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH)
SAME(GS_CUPTI_COPY_D2D, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD)
SAME(GS_CUPTI_COPY_H2H, CUPTI_ACTIVITY_MEMCPY_KIND_HTOH)
SAME(GS_CUPTI_COPY_PEER, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP)
SAME(GS_CUPTI_MARK, CUPTI_ACTIVITY_FLAG_MARKER_INSTANTANEOUS)
SAME(GS_CUPTI_RANGE_START, CUPTI_ACTIVITY_FLAG_MARKER_START)
SAME(GS_CUPTI_RANGE_END, CUPTI_ACTIVITY_FLAG_MARKER_END)
SAME(GS_CUPTI_FLUSH_FORCED, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)
SAME(GS_CUPTI_SYSTEM_THREAD_IDS, CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM)
SAME(GS_CUPTI_DRIVER_CALLS, CUPTI_CB_DOMAIN_DRIVER_API)
SAME(GS_CUPTI_CALL_ENTER, CUPTI_API_ENTER)
SAME(GS_CUPTI_LAUNCH_KERNEL, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel)
SAME(GS_CUPTI_PROFILER_START, CUPTI_DRIVER_TRACE_CBID_cuProfilerStart)
SAME(GS_CUPTI_PROFILER_STOP, CUPTI_DRIVER_TRACE_CBID_cuProfilerStop)
_Static_assert((long)GS_CUPTI_CALL_IDS >= (long)CUPTI_DRIVER_TRACE_CBID_SIZE, "the driver has more calls");
