// Loading of a management library, shared by both vendors' bindings.
#ifndef GPUSPIN_SMI_LOAD_H
#define GPUSPIN_SMI_LOAD_H

#include <stddef.h>

// What a wrapper returns for a function that the library does not have.
#define GS_SMI_MISSING (-1)

// Calls a function from a table, if the library had it.
#define GS_SMI_CALL(api, function, ...) ((api)->function ? (api)->function(__VA_ARGS__) : GS_SMI_MISSING)

// Returns the library, and writes its path to text; or NULL, and the reason.
void *gs_smi_open(const char *name, char *text, size_t size);

#endif
