/* Messages for every executor that is up, and barriers.
 *
 * An announcement, such as the release of an RDD, is seldom urgent. It is held until the next
 * flush, so that several go out in one write. Whoever sends a message that depends on an
 * announcement flushes first, and so does every tick.
 *
 * A barrier is a numbered message that an executor sends straight back. Links keep their order, so
 * once an executor has answered, it has acted on all that the driver sent before the barrier, and
 * all that it had sent until then has arrived. */
#ifndef DRIVER_CORE_CLUSTER_ANNOUNCEMENTS_H
#define DRIVER_CORE_CLUSTER_ANNOUNCEMENTS_H

#include "driver/core/cluster/membership.h"

struct announcements *announcements_new(void);
void announcements_free(struct announcements *announcements);
void announcements_add_executor(struct core *core);
/* A new incarnation owes no answer to earlier barriers. */
void announcements_executor_arrived(struct core *core, const struct executor_state *executor);

/* Takes over the payload. */
void announcements_add(struct core *core, struct message message, struct buffer payload);
void announcements_flush(struct core *core);

/* Sends a barrier to one executor, or to all if `only` is NULL. Returns its number, from 1. */
uint64_t barrier_send(struct core *core, const struct executor_state *only);
void barrier_receive_answer(struct core *core, const struct executor_state *sender,
                            uint64_t barrier);
bool barrier_answered_by(const struct core *core, const struct executor_state *executor,
                         uint64_t barrier);
/* Whether every executor that is still up has answered. */
bool barrier_answered_by_all(const struct core *core, uint64_t barrier);
/* The same, but with no wait for the executors that are slow. */
bool barrier_answered_by_prompt(const struct core *core, uint64_t barrier);

#endif
