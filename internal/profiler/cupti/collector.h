// A profiler on CUPTI's activity buffers. CUPTI's callbacks carry no state of
// their own, so a process has one collector, once.
#ifndef GPUSPIN_CUPTI_COLLECTOR_H
#define GPUSPIN_CUPTI_COLLECTOR_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
  uint64_t dropped;  // by CUPTI's own count
  uint64_t refused;  // requests for a buffer that got none
} gs_cupti_counts;

// Returns NULL, or the name of a missing symbol.
const char *gs_cupti_bind(void *library);

// Returns the version that gs_cupti_start found.
uint32_t gs_cupti_version(void);

// Each of the rest returns NULL, or the text of an error.

// At most max_buffers are with CUPTI at a time; 0 is no limit.
const char *gs_cupti_start(const char *trace, size_t buffer_bytes, uint64_t max_buffers);
const char *gs_cupti_stop(gs_cupti_counts *counts);

#endif
