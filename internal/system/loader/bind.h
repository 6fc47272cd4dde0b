// Fills function pointers from a library that package loader has opened.
//
// Go's build cache does not see a header in another package's folder. After a
// change here, build with `go build -a`.
#ifndef GPUSPIN_LOADER_BIND_H
#define GPUSPIN_LOADER_BIND_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

// RTLD_DEFAULT, which older C libraries define only under _GNU_SOURCE.
#define GS_GLOBAL_SCOPE NULL

typedef struct {
  void *library;  // a handle, or GS_GLOBAL_SCOPE
  bool wrappable;  // a preloaded wrapper wins, as it would in a linked program
  const char *missing;  // the first required symbol that was not found
} gs_binder;

static inline void *gs_symbol(gs_binder *binder, const char *name, bool required) {
  void *own = dlsym(binder->library, name);
  if (!own && required && !binder->missing) binder->missing = name;
  void *wrapper = own && binder->wrappable ? dlsym(GS_GLOBAL_SCOPE, name) : NULL;
  return wrapper ? wrapper : own;
}

#define GS_BIND(binder, pointer, name, required) (*(void **)&(pointer) = gs_symbol(&(binder), name, required))
#define GS_REQUIRED(binder, pointer, name) GS_BIND(binder, pointer, name, true)
#define GS_OPTIONAL(binder, pointer, name) GS_BIND(binder, pointer, name, false)

#endif
