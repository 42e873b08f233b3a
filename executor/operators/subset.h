/* Some of a batch's records as a batch. Variable-length values are borrowed, not copied. */
#ifndef EXECUTOR_OPERATORS_SUBSET_H
#define EXECUTOR_OPERATORS_SUBSET_H

#include "runtime/data/batch.h"

/* A zeroed one is ready. */
struct subset {
    struct batch_view view;
    struct buffer memory;
};

/* Valid while `batch` is, until the next call. `wanted` is as in struct sink. */
const rdd_batch *subset_of(struct subset *subset, const rdd_batch *batch, const uint32_t *rows,
                           uint32_t count, const bool *wanted);
void subset_fini(struct subset *subset);

#endif
