/* A stable in-memory sort of encoded keys: radix passes on eight bytes of them at a time. */
#ifndef EXECUTOR_SORT_RADIX_H
#define EXECUTOR_SORT_RADIX_H

#include "runtime/data/batch.h"

/* Returns the rows in key order. They lie in `memory`, which grows to RADIX_BYTES_PER_KEY each. */
uint32_t *radix_sort(const rdd_column *keys, uint32_t count, struct buffer *memory);

enum { RADIX_BYTES_PER_KEY = 24 };

#endif
