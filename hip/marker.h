// Marks and ranges for roctx and NVTX tools. Without a tool they cost a branch.
#ifndef GPUSPIN_MARKER_H
#define GPUSPIN_MARKER_H

#include <stdbool.h>
#include <stdint.h>

// Both run before any marker is emitted. library is a handle from dlopen, or
// NULL for whatever the process has loaded; the result says whether roctx is there.
// tool is the library that NVTX_INJECTION64_PATH names, or NULL.
bool gs_markers_use_roctx(void *library);
void gs_markers_use_nvtx(void *tool);

// A host of libgpuspin.so gives its own profiler's pause control here, before any run.
void gs_markers_use_control(void (*set_profiling)(bool on));

typedef struct {
  uint64_t roctx, nvtx;
} gs_range;

// gs_mark reports whether there was a library to hand the mark to.
bool gs_mark(const char *text);
gs_range gs_range_start(const char *text);
void gs_range_stop(gs_range range);
void gs_range_push(const char *text);
void gs_range_pop(void);
void gs_markers_set_profiling(bool on);

#endif
