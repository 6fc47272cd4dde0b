#include "marker.h"

#include <stddef.h>

#include "../internal/system/loader/bind.h"

typedef struct {
  void (*mark)(const char *text);
  uint64_t (*range_start)(const char *text);
  void (*range_stop)(uint64_t id);
  int (*push)(const char *text);
  int (*pop)(void);
} marker_api;

static marker_api roctx, nvtx;
static int (*roctx_pause)(uint64_t thread), (*roctx_resume)(uint64_t thread);

static bool bind(marker_api *api, void *library, const char *mark, const char *start, const char *stop,
                 const char *push, const char *pop) {
  gs_binder from = {.library = library};
  marker_api found;
  GS_REQUIRED(from, found.mark, mark);
  GS_REQUIRED(from, found.range_start, start);
  GS_REQUIRED(from, found.range_stop, stop);
  GS_OPTIONAL(from, found.push, push);
  GS_OPTIONAL(from, found.pop, pop);
  if (from.missing) return false;
  *api = found;
  return true;
}

bool gs_markers_use_roctx(void *library) {
  if (roctx.mark) return true;
  gs_binder from = {.library = library};
  if (!bind(&roctx, library, "roctxMarkA", "roctxRangeStartA", "roctxRangeStop", "roctxRangePushA", "roctxRangePop")) return false;
  GS_OPTIONAL(from, roctx_pause, "roctxProfilerPause");
  GS_OPTIONAL(from, roctx_resume, "roctxProfilerResume");
  return true;
}

// NVTX 3 is a header, not a library. Its client opens the tool that
// NVTX_INJECTION64_PATH names and hands it tables of slots, one table for each
// module of the API, which the tool fills with its own functions.
enum {
  NVTX_VERSION = 3,
  NVTX_EXPORT_CALLBACKS = 1,
  NVTX_EXPORT_VERSION = 3,
  NVTX_MODULE_CORE = 1,
  NVTX_MODULES = 7,
  NVTX_CORE_MARK = 2,
  NVTX_CORE_RANGE_START = 5,
  NVTX_CORE_RANGE_END = 7,
  NVTX_CORE_RANGE_PUSH = 9,
  NVTX_CORE_RANGE_POP = 11,
  NVTX_SLOTS = 32,  // more than any module has
};

static void *nvtx_functions[NVTX_MODULES][NVTX_SLOTS];
static void **nvtx_slots[NVTX_MODULES][NVTX_SLOTS + 1];

static int nvtx_module_table(int module, void ****table, unsigned *size) {
  if (module < NVTX_MODULE_CORE || module >= NVTX_MODULES) return 0;
  for (int i = 1; i < NVTX_SLOTS; i++) nvtx_slots[module][i] = &nvtx_functions[module][i];
  if (table) *table = nvtx_slots[module];
  if (size) *size = NVTX_SLOTS;
  return 1;
}

static void nvtx_note_tool_version(uint32_t version) { (void)version; }

static const void *nvtx_export_table(uint32_t id) {
  static const struct {
    size_t size;
    int (*module_table)(int module, void ****table, unsigned *size);
  } callbacks = {sizeof callbacks, nvtx_module_table};
  static const struct {
    size_t size;
    uint32_t version, reserved;
    void (*note_tool_version)(uint32_t version);
  } version = {sizeof version, NVTX_VERSION, 0, nvtx_note_tool_version};
  if (id == NVTX_EXPORT_CALLBACKS) return &callbacks;
  return id == NVTX_EXPORT_VERSION ? &version : NULL;
}

// A tool may fill or replace a slot after it has started, so each call reads it afresh.
static void *nvtx_core(int slot) { return __atomic_load_n(&nvtx_functions[NVTX_MODULE_CORE][slot], __ATOMIC_RELAXED); }

static void injected_mark(const char *text) {
  void (*call)(const char *) = (void (*)(const char *))nvtx_core(NVTX_CORE_MARK);
  if (call) call(text);
}

static uint64_t injected_range_start(const char *text) {
  uint64_t (*call)(const char *) = (uint64_t(*)(const char *))nvtx_core(NVTX_CORE_RANGE_START);
  return call ? call(text) : 0;
}

static void injected_range_stop(uint64_t id) {
  void (*call)(uint64_t) = (void (*)(uint64_t))nvtx_core(NVTX_CORE_RANGE_END);
  if (call) call(id);
}

static int injected_push(const char *text) {
  int (*call)(const char *) = (int (*)(const char *))nvtx_core(NVTX_CORE_RANGE_PUSH);
  return call ? call(text) : 0;
}

static int injected_pop(void) {
  int (*call)(void) = (int (*)(void))nvtx_core(NVTX_CORE_RANGE_POP);
  return call ? call() : 0;
}

void gs_markers_use_nvtx(void *tool) {
  if (nvtx.mark) return;
  gs_binder from = {.library = tool};
  int (*inject)(const void *(*export_table)(uint32_t id)) = NULL;
  if (tool) GS_OPTIONAL(from, inject, "InitializeInjectionNvtx2");
  if (inject && inject(nvtx_export_table)) {
    nvtx = (marker_api){injected_mark, injected_range_start, injected_range_stop, injected_push, injected_pop};
  } else {
    bind(&nvtx, GS_GLOBAL_SCOPE, "nvtxMarkA", "nvtxRangeStartA", "nvtxRangeEnd", "nvtxRangePushA", "nvtxRangePop");
  }
}

bool gs_mark(const char *text) {
  if (roctx.mark) roctx.mark(text);
  if (nvtx.mark) nvtx.mark(text);
  return roctx.mark || nvtx.mark;
}

gs_range gs_range_start(const char *text) {
  return (gs_range){roctx.range_start ? roctx.range_start(text) : 0, nvtx.range_start ? nvtx.range_start(text) : 0};
}

void gs_range_stop(gs_range range) {
  if (roctx.range_stop) roctx.range_stop(range.roctx);
  if (nvtx.range_stop) nvtx.range_stop(range.nvtx);
}

void gs_range_push(const char *text) {
  if (roctx.push) roctx.push(text);
  if (nvtx.push) nvtx.push(text);
}

void gs_range_pop(void) {
  if (roctx.pop) roctx.pop();
  if (nvtx.pop) nvtx.pop();
}

static void (*host_control)(bool on);

void gs_markers_use_control(void (*set_profiling)(bool on)) { host_control = set_profiling; }

void gs_markers_set_profiling(bool on) {
  if (host_control) host_control(on);
  int (*control)(uint64_t) = on ? roctx_resume : roctx_pause;
  if (control) control(0);  // 0 means every thread
}
