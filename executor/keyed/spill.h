/* Records that outgrew an operator's memory, split by key into lanes that are then handled in turn.
 */
#ifndef KEYED_SPILL_H
#define KEYED_SPILL_H

#include "keyed/keys.h"
#include "keyed/scatter.h"
#include "task/lane.h"

enum {
    SPILL_LANES = 16,
    /* A lane still too large after this many splits holds a few huge keys, which no split parts. */
    MAX_SPILL_LEVEL = 5
};

struct spill {
    struct scatter scatter;
    struct sink sink; /* takes the records */
    struct key_encoder encoder;
    struct lane lane;
    unsigned level;
};

/* `level` counts the splits these records have been through. */
struct spill *spill_new(const struct step *step, struct schema schema, uint32_t key_columns,
                        unsigned level);
/* Ends the adding. */
bool spill_close(struct spill *spill);
struct lane spill_lane(const struct spill *spill, uint32_t index);
/* Takes NULL too. */
void spill_free(struct spill *spill);

#endif
