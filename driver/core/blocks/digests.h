/* Keeps the records of two runs of a function from being mixed.
 *
 * The first report of a block fixes its version: the digest of its records, and its accumulator
 * updates. If the block is computed again and the digest differs, that is a mismatch. Every task
 * and block that derives from the old records is then undone and made again. If something derived
 * from them has already reached the user, that cannot be undone, and the action fails instead. */
#ifndef DRIVER_CORE_BLOCKS_DIGESTS_H
#define DRIVER_CORE_BLOCKS_DIGESTS_H

#include "driver/core/blocks/directory.h"
#include "driver/core/scheduler/stages.h"

/* Records or checks the version in a report. False if the sender's copy must not be used. */
bool digests_admit(struct core *core, struct rdd_state *state, const struct executor_state *sender,
                   const struct message *report);
/* For a block that was computed while its RDD was being unpersisted. It gets no version, but the
 * action that computed it must still see its accumulator updates. */
void digests_count_late(struct core *core, struct rdd_state *state, const struct message *report);
void digests_forget(struct block_entry *entry);
/* A task of the stage may have acted on the world by now, which counts as reaching the user. */
void digests_record_effects(struct core *core, const struct stage *stage);
/* A source was refreshed: drops the blocks, map outputs and versions of it and its descendants. */
void digests_invalidate(struct core *core, struct rdd_state *source);

#endif
