/* Finds executors that are alive but crawl, and keeps work and data away from them.
 *
 * A late task does not show where the trouble is, since it may be waiting for another executor. So
 * while a task is late, every executor is probed with a barrier. One that keeps the driver waiting
 * for its answers is stalled, as by SIGSTOP, swapping or a CPU quota. An executor that answers
 * promptly is slow too if several of its tasks in a row take much longer than their stage's others
 * without using more processor time, as when other programs crowd it out.
 *
 * A slow executor gets no new tasks, the tasks that it has are duplicated
 * (scheduler/speculation.h), and the others stop waiting for it to take their replicas. If the
 * trouble lasts, its blocks move away. It gets work again after answering promptly for a probation
 * time, which doubles with each relapse. At most half of the executors count as slow, since
 * slowness is relative. */
#ifndef DRIVER_CORE_CLUSTER_SLOWNESS_H
#define DRIVER_CORE_CLUSTER_SLOWNESS_H

#include "driver/core/scheduler/attempts.h"

struct slowness *slowness_new(void);
void slowness_free(struct slowness *slowness);
void slowness_add_executor(struct core *core);
void slowness_executor_arrived(struct core *core, const struct executor_state *executor);

/* Any message shows that its sender is running now. */
void slowness_heard(struct core *core, const struct executor_state *executor);
/* Compares an attempt that succeeded with its stage's earlier ones. Returns whether it was delayed,
 * in which case its time is not typical of the stage. */
bool slowness_judge_success(struct core *core, const struct attempt *attempt,
                            const struct task_end *end);
/* A duplicate finished long before this attempt, which had a head start. */
void slowness_count_overtaken(struct core *core, const struct attempt *attempt);
/* Has each executor that was ever slow refuse the replicas of the tasks launched so far. Their
 * senders may have stopped waiting for them, so they could otherwise appear after a purge. */
void slowness_refuse_late_replicas(struct core *core);
void slowness_tick(struct core *core);
void slowness_advance(struct core *core);

#endif
