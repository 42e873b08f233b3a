#include "runtime/base/assert.h"

#include <stdio.h>
#include <stdlib.h>

void assertion_failed(const char *condition, const char *file, int line) {
    fprintf(stderr, "rdd: internal error at %s:%d: %s does not hold\n", file, line, condition);
    abort();
}
