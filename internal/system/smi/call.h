// Calls into a management library, shared by both vendors' bindings.
#ifndef GPUSPIN_SMI_CALL_H
#define GPUSPIN_SMI_CALL_H

#include <stddef.h>

// What a wrapper returns for a function that the library does not have.
#define GS_SMI_MISSING (-1)

// Calls a function from a table, if the library had it.
#define GS_SMI_CALL(api, function, ...) ((api)->function ? (api)->function(__VA_ARGS__) : GS_SMI_MISSING)

#endif
