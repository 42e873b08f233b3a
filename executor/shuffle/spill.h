/* Hash partitioning for an operator whose records outgrow its working memory. The records are
 * split by key into the buckets of a spill file, and the operator then handles one bucket at a
 * time, splitting again if need be. Used on the task's thread. */
#ifndef EXECUTOR_SHUFFLE_SPILL_H
#define EXECUTOR_SHUFFLE_SPILL_H

#include "executor/shuffle/keys.h"
#include "executor/shuffle/scatter.h"
#include "executor/task/bucket.h"

enum {
    SPILL_BUCKETS = 16,
    /* A bucket that is still too large after this many splits holds a few huge keys, which
     * splitting cannot separate. */
    MAX_SPILL_LEVEL = 5
};

struct spill {
    struct scatter scatter;
    struct sink sink; /* takes the records */
    struct key_encoder encoder;
    struct bucket bucket;
    unsigned level;
};

/* `level` counts the splits these records have been through. */
struct spill *spill_new(const struct step *step, struct schema schema, uint32_t key_columns,
                        unsigned level);
/* Writes out what is still buffered. Call it before reading the buckets. */
bool spill_close(struct spill *spill);
struct bucket spill_bucket(const struct spill *spill, uint32_t index);
/* Accepts NULL. */
void spill_free(struct spill *spill);

#endif
