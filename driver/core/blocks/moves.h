/* Moves blocks and map outputs from one executor to another: all that a draining or slow executor
 * holds, and a fair share of the cached blocks to one that has joined.
 *
 * A move is a repair (repair.h) that does not count the copy which is to go. Once the new copy is
 * reported, the block has one too many, and the old one is removed. So a block never has fewer
 * copies on the way, and a move that fails changes nothing. */
#ifndef DRIVER_CORE_BLOCKS_MOVES_H
#define DRIVER_CORE_BLOCKS_MOVES_H

#include "driver/core/blocks/directory.h"

struct moves *moves_new(void);
void moves_free(struct moves *moves);

/* Marks the executor as evacuating, and begins to move all that it holds to the usable ones. */
void moves_evacuate(struct core *core, struct executor_state *executor);
/* The executor will get its share of each persisted RDD from those that hold more than theirs. */
void moves_rebalance_onto(struct core *core, const struct executor_state *executor);
/* Follows the report of a new copy: removes a copy that the block no longer needs, or moves the new
 * one on if its holder is evacuating. */
void moves_copy_added(struct core *core, struct block_id block,
                      const struct executor_state *holder);
/* Whether a task may still be reading a map output from the place that it has left. */
bool moves_have_old_readers(const struct core *core);
/* The blocks and map outputs of which the executor has the only copy that would stay. */
uint32_t moves_count_unmoved(const struct core *core, const struct executor_state *executor);
void moves_tick(struct core *core);

#endif
