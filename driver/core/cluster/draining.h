/* Takes executors out of the job with nothing to compute again.
 *
 * A draining executor gets no new tasks or replicas. It finishes the tasks that it has, while its
 * blocks and map outputs move to the others (blocks/moves.h). When nothing is left to move and no
 * task can still be reading from it, a barrier makes sure that no report of a new copy is on its
 * way. Then it is told to stop, and is retired. What no other executor has room for is lost. */
#ifndef DRIVER_CORE_CLUSTER_DRAINING_H
#define DRIVER_CORE_CLUSTER_DRAINING_H

#include "driver/core/state.h"

struct draining *draining_new(void);
void draining_free(struct draining *draining);

/* Handles MSG_DRAIN. Asking again for an executor that is draining changes nothing. */
void draining_receive_request(struct core *core, struct peer from, const struct message *message);
void draining_tick(struct core *core);
void draining_advance(struct core *core);

#endif
