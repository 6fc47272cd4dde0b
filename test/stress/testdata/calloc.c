// A calloc that fails when it is asked for as many elements as FAILING_COUNT says.
#include <stdlib.h>

void *__libc_calloc(size_t count, size_t size);

void *calloc(size_t count, size_t size) {
  const char *failing = getenv("FAILING_COUNT");
  return failing && count == strtoul(failing, NULL, 10) ? NULL : __libc_calloc(count, size);
}
