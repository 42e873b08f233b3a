/* Deals records out to buckets, and hands each bucket's on in full batches, within a fixed memory.
 */
#ifndef EXECUTOR_SHUFFLE_SCATTER_H
#define EXECUTOR_SHUFFLE_SCATTER_H

#include "runtime/data/builder.h"

/* Embed it as the first member of the owner's state. */
struct scatter {
    bool (*deliver)(struct scatter *scatter, uint32_t bucket, const rdd_batch *batch);
    struct schema schema;
    uint32_t bucket_count;
    size_t limit;
    /* The rest starts zeroed. */
    struct outlet **outlets;
    uint32_t *counts;
    size_t held;
};

/* `buckets` has one for each record. These return false if `deliver` did. */
bool scatter_add(struct scatter *scatter, const rdd_batch *batch, const uint32_t *buckets);
/* Delivers what is held, and gives its memory back. */
bool scatter_flush(struct scatter *scatter);
void scatter_fini(struct scatter *scatter);

#endif
