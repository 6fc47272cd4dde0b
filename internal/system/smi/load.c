#define _GNU_SOURCE
#include "load.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

void *gs_smi_open(const char *name, char *text, size_t size) {
  // Local, because AMD SMI shares symbol names with the ROCm SMI that RCCL loads.
  void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  struct link_map *map = NULL;
  if (library) dlinfo(library, RTLD_DI_LINKMAP, &map);
  snprintf(text, size, "%s", !library ? dlerror() : map ? map->l_name : name);
  return library;
}
