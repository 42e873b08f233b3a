/* Restores the copies of a replicated block that were lost, corrupt or never made. An eviction asks
 * for no repair, since the repair would only evict something else.
 *
 * A repair is a MSG_REPAIR to a target executor, which reads the block from a holder, stores it,
 * reports the copy and answers with MSG_REPAIR_END. If the target has no room, the next candidate
 * is asked. If none has, the repair is blocked until the set of executors changes.
 *
 * Copying competes with the tasks that the user is waiting for, most of all just after a loss. So
 * repairs wait for a pause between jobs, and run a few at a time if the program never pauses.
 * While an executor is being evacuated (moves.h) they do not wait. */
#ifndef DRIVER_CORE_BLOCKS_REPAIR_H
#define DRIVER_CORE_BLOCKS_REPAIR_H

#include "driver/core/cluster/membership.h"

struct repairs *repairs_new(void);
void repairs_free(struct repairs *repairs);

/* Queues a check of the block's copies, and a repair if it lacks any. */
void repairs_request(struct core *core, struct block_id block);
/* Queues one try at replacing the copy on `from` by one on `to`. The block has no repair yet. */
void repairs_request_move(struct core *core, struct block_id block,
                          const struct executor_state *from, const struct executor_state *to);
void repairs_receive_end(struct core *core, const struct executor_state *target,
                         const struct repair *ended);
void repairs_executors_changed(struct core *core);
/* Queues the blocked repairs again, since there may be a target for them now. */
void repairs_unblock(struct core *core);
/* The program is waiting in rdd_await_copies, so repairs need not wait for a pause. */
void repairs_await(struct core *core);
bool repairs_are_running(const struct core *core);
/* Whether none is running or queued. Some may be blocked. */
bool repairs_are_idle(const struct core *core);
void repairs_advance(struct core *core);

#endif
