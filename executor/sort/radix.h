/* A stable in-memory sort of encoded keys, by most significant digit first. It sorts entries
 * that hold a row and an eight-byte prefix of its key, finishes short ranges by insertion, and
 * loads the next prefix only for keys that are still tied. */
#ifndef EXECUTOR_SORT_RADIX_H
#define EXECUTOR_SORT_RADIX_H

#include "runtime/data/batch.h"

/* Makes entries for those of the keys that have none in `memory` yet. Calling it as keys arrive
 * saves radix_sort from reading them all again once they have left the processor's cache. */
void radix_add_keys(const rdd_column *keys, uint32_t count, struct buffer *memory);
/* Returns the rows in key order. They lie in `memory`, which grows to RADIX_BYTES_PER_KEY each.
 * Empty it before it is used for other keys. */
uint32_t *radix_sort(const rdd_column *keys, uint32_t count, struct buffer *memory);

enum { RADIX_BYTES_PER_KEY = 24 };

#endif
