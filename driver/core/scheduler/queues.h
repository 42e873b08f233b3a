/* Decides which task runs where, and when.
 *
 * Each executor has a queue of the tasks that are meant for it: those that read a block which it
 * holds, and its share of those that fill the cache. All other tasks wait in a common queue for
 * whichever executor has a free thread. An executor gets a few more tasks than it has threads, so
 * that no thread waits for a round trip, and one that has been idle for a while takes tasks from
 * the others' queues. The work per task does not depend on the number of tasks or executors. */
#ifndef DRIVER_CORE_SCHEDULER_QUEUES_H
#define DRIVER_CORE_SCHEDULER_QUEUES_H

#include "driver/core/cluster/membership.h"
#include "driver/core/scheduler/stages.h"

struct queues *queues_new(void);
void queues_free(struct queues *queues);
void queues_add_executor(struct core *core, struct executor_state *executor);

/* Queues every waiting task of a stage that has become ready. */
void queues_add_stage(struct core *core, struct stage *stage);
/* Takes the stage's queued tasks back, and leaves them waiting. */
void queues_remove_stage(struct core *core, struct stage *stage);
/* Queues a task ahead of the others, so that a job that must fail does so soon. */
void queues_retry(struct core *core, struct task_state *task);
/* Keeps a stage's tasks off an executor. False if that leaves them no other. */
bool queues_exclude_from_stage(struct core *core, struct stage *stage,
                               const struct executor_state *executor);
/* Whether some usable executor has a free thread. */
bool queues_have_idle_thread(const struct core *core);
/* Starts a second attempt at a running task, if another executor has a free thread for it. */
bool queues_send_duplicate(struct core *core, struct task_state *task);
/* Whether any queued task could be sent to the executor. */
bool queues_have_task_for(const struct core *core, const struct executor_state *executor);

/* An attempt on the executor has ended or was cancelled, so it may have room for another. */
void queues_attempt_ended(struct core *core, const struct executor_state *executor);
void queues_executors_changed(struct core *core);
void queues_tick(struct core *core);
void queues_advance(struct core *core);

#endif
