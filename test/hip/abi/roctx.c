// Compiles only if marker.c's prototypes agree with roctx's header.
#include "marker.c"

#include <roctracer/roctx.h>

#define FUNCTION(ours, theirs) _Static_assert(__builtin_types_compatible_p(__typeof__(*ours), __typeof__(theirs)), #theirs);
FUNCTION(roctx.mark, roctxMarkA)
FUNCTION(roctx.range_start, roctxRangeStartA)
FUNCTION(roctx.range_stop, roctxRangeStop)
