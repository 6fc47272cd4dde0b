// Modules. The PTX is not run: the CPU device's kernel takes its place, with the settings that the text has compiled in.
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  void *cpu;
  gs_program_code code;
} module;

// after returns the text that follows a part, or an empty one.
static const char *after(const char *text, const char *part) {
  const char *found = strstr(text, part);
  return found ? found + strlen(part) : "";
}

static bool read_code(const char *ptx, gs_program_code *code) {
  code->words = (gs_u32)atoi(after(ptx, ".b8 gpuspin_args[")) / 4;
  if (sscanf(after(after(ptx, "// Sign the ledger."), "mov.u32 %a, "), "%u", &code->id) != 1) return false;
  if (code->words) return true;
  size_t records, counters;
  if (sscanf(after(ptx, ".b64 gpuspin_args[8] = {"), "%zu, %zu, 0, 0, %u", &records, &counters, &code->args.capacity) != 3) return false;
  code->args.records = (gs_program_record *)records;
  code->args.counters = (gs_u32 *)counters;
  return true;
}

// The code that this thread has unloaded since its last load. Other threads would make the fault come and go.
static _Thread_local gs_program_code unloaded;

int module_load(void **handle, const char *ptx) {
  module *m = *handle = calloc(1, sizeof *m);
  if (!strstr(ptx, "gpuspin_args")) return gs_cpu_module_load(&m->cpu, NULL);
  if (!read_code(ptx, &m->code)) return GS_INVALID_VALUE;
  // Code with other arguments would crash, which is another fault.
  bool stale = planted("stale-function") && unloaded.id && unloaded.words == m->code.words;
  int code = gs_cpu_module_load(&m->cpu, stale ? &unloaded : &m->code);
  unloaded.id = 0;
  return code;
}

static _Thread_local const char *kept_name;
static _Thread_local char first_letter;

bool kept_name_changed(void) {
  bool changed = kept_name && *kept_name != first_letter;
  kept_name = NULL;
  return changed;
}

int module_function(void **function, void *handle, const char *name) {
  if (planted("kept-name")) kept_name = name, first_letter = *name;
  return gs_cpu_module_function(function, ((module *)handle)->cpu, name);
}

int module_unload(void *handle) {
  module *m = handle;
  unloaded = m->code;
  int code = gs_cpu_module_unload(m->cpu);
  free(m);
  return code;
}
