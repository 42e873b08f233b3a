/* Makes a batch from chosen rows of another. Fixed-width values are copied, and variable-length
 * ones are borrowed. */
#ifndef EXECUTOR_OPERATORS_SUBSET_H
#define EXECUTOR_OPERATORS_SUBSET_H

#include "runtime/data/batch.h"

/* A zeroed one is ready for use. */
struct subset {
    struct batch_view view;
    struct buffer memory;
};

/* The result is valid until `batch` goes or the next call. `wanted` is as in struct sink. A row
 * of RDD__SKIP gives zeros or an empty value, which is not marked as absent. */
const rdd_batch *subset_of(struct subset *subset, const rdd_batch *batch, const uint32_t *rows,
                           uint32_t count, const bool *wanted);
void subset_fini(struct subset *subset);

/* Lists the rows whose flags are 1 and not 0, and returns how many. The flags have PADDING. */
uint32_t true_rows(const uint8_t *flags, uint32_t count, uint32_t kept[BATCH_ROWS]);

#endif
