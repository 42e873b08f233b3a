/* Removes blocks whose copies must never be read again, such as those made from outdated records.
 *
 * An executor reads its own copy without asking the driver, and a cancelled task or a repair may
 * still store one. So a purge has two phases, and no task or repair starts during either. First it
 * waits for the cancelled tasks and the repairs to end. Then it has every executor drop the blocks,
 * and a barrier flushes out the reports that were on their way. */
#ifndef DRIVER_CORE_BLOCKS_PURGE_H
#define DRIVER_CORE_BLOCKS_PURGE_H

#include "driver/core/blocks/lineage.h"

struct purge *purge_new(void);
void purge_free(struct purge *purge);

/* Removes the block from every executor, whether or not the directory knows of the copy. */
void purge_block(struct core *core, struct rdd_state *state, uint32_t partition);
bool purge_is_active(const struct core *core);
/* Whether a purge is in its first phase. */
bool purge_awaits_writers(const struct core *core);
void purge_advance(struct core *core);

#endif
