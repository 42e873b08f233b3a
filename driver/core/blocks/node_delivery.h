/* Which executors have which nodes. A node goes to an executor just before the first task there
 * that needs it, so an RDD that no action uses costs no message, and an executor that joins or
 * restarts is sent only what it will run. A task that needs more, as when it recomputes a block
 * that was cached when its stage began, asks with MSG_FETCH_NODE.
 *
 * Once any executor has a node, all are told of its changes and its release, because any of them
 * may hold a replica of one of its blocks. */
#ifndef DRIVER_CORE_BLOCKS_NODE_DELIVERY_H
#define DRIVER_CORE_BLOCKS_NODE_DELIVERY_H

#include "driver/core/cluster/membership.h"
#include "driver/core/scheduler/stages.h"

/* Follows each definition of the node. Takes over `encoded`. */
void node_delivery_changed(struct core *core, struct rdd_state *state, struct buffer encoded);
void node_delivery_released(struct core *core, const struct rdd_state *state);
void node_delivery_fini(struct rdd_state *state);
/* A new incarnation has no node. */
void node_delivery_executor_arrived(struct core *core, const struct executor_state *executor);
/* Sends the executor those of the stage's nodes that it has not had. */
void node_delivery_send_stage(struct core *core, const struct stage *stage,
                              const struct executor_state *executor);
/* Sends the node whether or not the executor has had it. False if its code has been unloaded. */
bool node_delivery_send(struct core *core, struct rdd_state *state,
                        const struct executor_state *executor);
void node_delivery_answer_fetch(struct core *core, const struct executor_state *caller,
                                const struct message *call);

#endif
