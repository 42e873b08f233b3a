/* Records that outgrew an operator's memory, split by key into buckets that are then handled in
 * turn.
 */
#ifndef EXECUTOR_SHUFFLE_SPILL_H
#define EXECUTOR_SHUFFLE_SPILL_H

#include "executor/shuffle/keys.h"
#include "executor/shuffle/scatter.h"
#include "executor/task/bucket.h"

enum {
    SPILL_BUCKETS = 16,
    /* A bucket still too large after this many splits holds a few huge keys, which no split parts.
     */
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
/* Ends the adding. */
bool spill_close(struct spill *spill);
struct bucket spill_bucket(const struct spill *spill, uint32_t index);
/* Takes NULL too. */
void spill_free(struct spill *spill);

#endif
