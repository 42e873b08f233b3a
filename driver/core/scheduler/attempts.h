/* Attempts: tasks that were sent to an executor and have not ended. This module sends them, and
 * decides what each way of ending means for the task and its stage.
 *
 * An attempt whose result is no longer wanted is cancelled. User code may not notice at once, so a
 * cancelled attempt keeps its thread until its executor reports its end. */
#ifndef DRIVER_CORE_SCHEDULER_ATTEMPTS_H
#define DRIVER_CORE_SCHEDULER_ATTEMPTS_H

#include "driver/core/cluster/failures.h"

struct attempt {
    struct task_head head;
    TAILQ_ENTRY(attempt) link;
    struct executor_state *executor;
    struct task_state *task; /* NULL once it is cancelled */
    uint64_t stage;
    uint64_t job;
    uint64_t sent_at;
    sequence_number launched;
    uint64_t started_at; /* awake time of the first tick that found it running, or 0 */
    uint64_t time_limit; /* of a duplicate that may be in vain, or 0 (speculation.c) */
    uint64_t stuck_at;   /* once it is cancelled: the awake time by which it should have ended */
    struct buffer rows;  /* the part of a job's result that has arrived */
};

typedef ARRAY(struct attempt *) attempt_list;

struct attempts *attempts_new(void);
void attempts_free(struct attempts *attempts);
void attempts_add_executor(struct core *core);

/* NULL if it has ended. */
struct attempt *attempts_find(const struct core *core, uint64_t id);
uint64_t attempts_last_id(const struct core *core);
/* The attempts that are not cancelled and have a thread. Valid only during a tick. */
const attempt_list *attempts_running(const struct core *core);
/* The executor's oldest attempt, or NULL. The others follow through `link`. */
struct attempt *attempts_first_on(const struct core *core, const struct executor_state *executor);
/* Whether an attempt that is not cancelled was launched before that point. */
bool attempts_any_launched_before(const struct core *core, sequence_number point);
/* The executor's attempts that are not cancelled. */
uint32_t attempts_count_wanted_on(const struct core *core, const struct executor_state *executor);
/* The attempts that run or wait on the executor, cancelled ones included. */
uint32_t attempts_count_on(const struct core *core, const struct executor_state *executor);
/* Whether an attempt sent now would start at once, and be the only one there that is wanted. */
bool attempts_is_vacant(const struct core *core, const struct executor_state *executor);
/* Whether the executor is running an isolated task, and so may be sent no other. */
bool attempts_runs_isolated(const struct core *core, const struct executor_state *executor);
/* The cancelled attempts that have yet to end, on all executors. */
size_t attempts_count_cancelled(const struct core *core);

/* The attempt becomes the duplicate if the task is running already. */
void attempts_launch(struct core *core, struct task_state *task, struct executor_state *executor);
/* Leaves its task waiting, unless that has another attempt. */
void attempts_cancel(struct core *core, struct attempt *attempt);
/* Cancels one of a task's two attempts. Its executor has done no wrong, so the attempt gets far
 * longer to end before that is restarted. */
void attempts_supersede(struct core *core, struct attempt *attempt);
/* Cancels the attempts on a live executor, and has their tasks run again. */
void attempts_take_back_all(struct core *core, const struct executor_state *executor);
/* Ends the attempts of a lost executor, and has their tasks run again. Adds them to `loss`, unless
 * that is NULL. */
void attempts_lose_all(struct core *core, const struct executor_state *executor,
                       struct pending_loss *loss);

void attempts_receive_rows(struct core *core, const struct executor_state *sender,
                           const struct message *message);
void attempts_receive_end(struct core *core, const struct executor_state *sender,
                          const struct message *message);
/* Restarts an executor whose cancelled attempts do not end and keep other work from running. Then
 * finds the attempts that are running. */
void attempts_tick(struct core *core);

#endif
