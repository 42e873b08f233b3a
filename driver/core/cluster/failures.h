/* Failure attribution: whether a task or its executor is at fault when the executor dies, and when
 * either has failed too often.
 *
 * A dead executor's link closes before its supervisor can report the cause. So its tasks run again
 * at once, and the loss stays pending until the report comes or its deadline passes. If the report
 * names a task that crashed, that counts as a failure of that task alone. Otherwise the loss counts
 * against each task that had started, and against the executor, which is retired if it keeps dying.
 *
 * The out-of-memory killer leaves no record of which task was at fault, so all that were running
 * are suspects. After one such loss they run again as usual, since it was most likely a fault of
 * the machine. A task that has been through two is isolated: each of its later attempts has an
 * executor to itself. The innocent suspects then succeed, and only the culprit reaches the limit.
 */
#ifndef DRIVER_CORE_CLUSTER_FAILURES_H
#define DRIVER_CORE_CLUSTER_FAILURES_H

#include "driver/core/cluster/membership.h"
#include "driver/core/scheduler/stages.h"

enum {
    LOSSES_BEFORE_ISOLATION = 2, /* unexplained losses under one task, before it runs alone */
    MAX_TASK_FAILURES = 4,       /* a task's own failures and crashes, before its stage fails */
    MAX_EXECUTOR_LOSSES = 10,    /* unexplained losses under one task, before its stage fails */
    MAX_EXECUTOR_FAILURES = 16   /* unexplained deaths of an executor, before it is retired */
};

/* A task whose attempt was on an executor when that was lost. */
struct lost_task {
    uint64_t attempt_id;
    struct task_key key;
    bool had_started; /* rather than waiting there for a thread */
    bool was_isolated;
};

struct failures *failures_new(void);
void failures_free(struct failures *failures);
void failures_add_executor(struct core *core);
void failures_executor_arrived(struct core *core, const struct executor_state *executor);

/* Begins to wait for the cause of a loss. The result is valid until the next loss. */
struct pending_loss *failures_open_loss(struct core *core, const struct executor_state *executor);
void failures_add_lost_task(struct pending_loss *loss, struct task_state *task,
                            struct lost_task lost);
/* Settles the loss of that incarnation, if it is pending. `died` is the supervisor's report, or
 * NULL if none will come. */
void failures_attribute_loss(struct core *core, struct peer peer, const struct died *died,
                             const char *reason);
/* Settles the pending losses that are overdue, or whose supervisor is gone. */
void failures_tick(struct core *core);

/* Counts a failure that is the task's own. `culprit` is the node whose function crashed, or 0. */
void failures_count_task_failure(struct core *core, struct task_state *task, uint32_t culprit,
                                 const char *reason);
/* Runs a task again, or holds it while pending losses could use up its remaining attempts. */
void failures_retry_task(struct core *core, struct task_state *task);

/* An incarnation died before it could say hello. */
void failures_count_failed_start(struct core *core, struct executor_state *executor,
                                 const char *reason);
void failures_task_succeeded(struct core *core, const struct executor_state *executor);
/* Clears the failures of each executor that has finished a task since it last started. */
void failures_job_succeeded(struct core *core);

#endif
