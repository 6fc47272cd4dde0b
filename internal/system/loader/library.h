#ifndef GPUSPIN_LOADER_LIBRARY_H
#define GPUSPIN_LOADER_LIBRARY_H

enum { GS_LOADER_TEXT = 8192 };

// Returns the library and writes its path to text, or returns NULL and writes
// the reason. This is one call because dlerror's text belongs to the thread.
void *gs_loader_open(const char *name, int flags, char *text);
const char *gs_loader_file_of(void *library, const char *symbol);

#endif
