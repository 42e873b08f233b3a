/* Distributes records among buckets within a fixed memory. Each bucket's records collect in a
 * builder of its own, and are delivered in order: when a batch is full, and for every bucket when
 * the memory runs out. Shuffle writes and spills use it, on the task's thread. */
#ifndef EXECUTOR_SHUFFLE_SCATTER_H
#define EXECUTOR_SHUFFLE_SCATTER_H

#include "runtime/data/builder.h"

/* Embed it as the first member of the owner's state. Set the first four fields, and zero the rest.
 */
struct scatter {
    bool (*deliver)(struct scatter *scatter, uint32_t bucket, const rdd_batch *batch);
    struct schema schema;
    uint32_t bucket_count;
    size_t memory_limit;

    struct bucket_builder **builders; /* by bucket; NULL for one that holds nothing */
    ARRAY(uint32_t) open_buckets;     /* those that have a builder */
    uint32_t *counts;                 /* by bucket, for the counting sort; zero between calls */
    size_t memory_used;               /* by the builders, however full they are now */
    size_t bytes_held;                /* of the records in them */
};

/* `buckets` has an entry for each record. This and scatter_flush return false if `deliver` did. */
bool scatter_add(struct scatter *scatter, const rdd_batch *batch, const uint32_t *buckets);
/* Delivers every record that is held, and frees their memory. */
bool scatter_flush(struct scatter *scatter);
void scatter_fini(struct scatter *scatter);

#endif
