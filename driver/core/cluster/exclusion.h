/* Handles two executors that cannot reach each other, although both reach the driver.
 *
 * A task that cannot reach the holder of its input ends with a fetch failure. Mostly the holder has
 * died, so the task is held while a barrier finds out whether the holder lives. If it does, and a
 * later try fails too, one of the two executors is excluded: it gives up its blocks and gets no
 * tasks. Exclusions end between jobs, after a minute with no fetch failure. */
#ifndef DRIVER_CORE_CLUSTER_EXCLUSION_H
#define DRIVER_CORE_CLUSTER_EXCLUSION_H

#include "driver/core/scheduler/attempts.h"

struct exclusion *exclusion_new(void);
void exclusion_free(struct exclusion *exclusion);
void exclusion_add_executor(struct core *core);

/* Holds the task until it is known whether `holder`, which its attempt could not reach, lives. */
void exclusion_report_fetch_failure(struct core *core, struct task_state *task,
                                    const struct attempt *attempt,
                                    const struct executor_state *holder);
/* Whether the task is held for a fetch failure. */
bool exclusion_holds_task(const struct core *core, const struct task_state *task);
void exclusion_tick(struct core *core);
void exclusion_advance(struct core *core);

#endif
