// A profiler's pause holds for the whole process, and rocprofv3 aborts on a
// second one. So the loops that ask for a pause share one, which the last of
// them to finish launching makes.
#include <pthread.h>

#include "loop.h"
#include "marker.h"

static pthread_mutex_t joining = PTHREAD_MUTEX_INITIALIZER;
static uint32_t launching;  // loops that have yet to make their last launch
// CUDA's pause is for the current context, so it is made on each device.
static const gs_device *devices[GS_MAX_STREAMS];
static size_t device_count;

void gs_pause_join(gs_loop *loop) {
  pthread_mutex_lock(&joining);
  if (__atomic_fetch_add(&launching, 1, __ATOMIC_ACQ_REL) == 0) device_count = 0;
  size_t i = 0;
  while (i < device_count && devices[i] != loop->device) i++;
  if (i == device_count && i < GS_MAX_STREAMS) devices[device_count++] = loop->device;
  loop->pause_pending = true;
  pthread_mutex_unlock(&joining);
}

bool gs_pause_leave(gs_loop *loop) {
  if (!loop->pause_pending) return false;
  loop->pause_pending = false;
  return __atomic_sub_fetch(&launching, 1, __ATOMIC_ACQ_REL) == 0;
}

gs_status gs_pause_if_last(gs_loop *loop) {
  if (!gs_pause_leave(loop)) return GS_OK;
  gs_markers_set_profiling(false);
  for (size_t i = 0; i < device_count; i++) {
    const gs_vendor *vendor = &devices[i]->runtime->vendor;
    if (!vendor->set_profiling) continue;
    GS_TRY(gs_device_bind(devices[i]));
    GS_TRY(vendor->set_profiling(false));
  }
  return gs_device_bind(loop->device);
}
