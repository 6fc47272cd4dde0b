#define _GNU_SOURCE
#include "library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

void *gs_loader_open(const char *name, int flags, char *text) {
  void *library = dlopen(name, flags);
  if (!library) {
    // RTLD_NOLOAD fails with no text for a library that exists.
    const char *why = dlerror();
    snprintf(text, GS_LOADER_TEXT, "%s", why ? why : "not loaded");
    return NULL;
  }
  struct link_map *map = NULL;
  snprintf(text, GS_LOADER_TEXT, "%s", dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : name);
  return library;
}

const char *gs_loader_file_of(void *library, const char *symbol) {
  Dl_info info;
  void *address = dlsym(library, symbol);
  return address && dladdr(address, &info) ? info.dli_fname : NULL;
}
