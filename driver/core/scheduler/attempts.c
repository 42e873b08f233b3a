#include "driver/core/scheduler/attempts.h"

#include "driver/core/blocks/claims.h"
#include "driver/core/blocks/digests.h"
#include "driver/core/blocks/node_delivery.h"
#include "driver/core/blocks/purge.h"
#include "driver/core/cluster/announcements.h"
#include "driver/core/cluster/exclusion.h"
#include "driver/core/cluster/slowness.h"
#include "driver/core/outbox.h"
#include "driver/core/scheduler/jobs.h"
#include "driver/core/scheduler/long_tasks.h"
#include "driver/core/scheduler/queues.h"
#include "driver/core/scheduler/speculation.h"

/* How long a cancelled attempt may keep other work waiting before its executor is restarted. */
#define CANCEL_GRACE (3 * SECOND)
/* The same for an attempt that another attempt at its task has beaten. A multiple of the task's
 * running time is added to this. */
#define SUPERSEDED_GRACE (30 * SECOND)

/* An executor starts its attempts in the order in which they were sent. So the first few in this
 * list are running, one for each of its threads, and the rest are waiting there. */
struct executor_attempts {
    TAILQ_HEAD(, attempt) in_order;
    uint32_t count;
    uint32_t wanted;           /* those that are not cancelled */
    sequence_number last_walk; /* the executor has the nodes that this walk of a stage found */
    bool runs_isolated;        /* the one that is wanted is of an isolated task */
};

struct attempts {
    struct map by_id;
    ARRAY(struct executor_attempts *) by_executor; /* by executor_index */
    uint64_t last_id;
    size_t cancelled;
    attempt_list running;
    uint64_t long_tasks_logged_at;
};

struct attempts *attempts_new(void) { return xcalloc(1, sizeof(struct attempts)); }

void attempts_free(struct attempts *attempts) {
    map_each (entry, &attempts->by_id) free(entry->value);
    map_fini(&attempts->by_id);
    array_each (list, &attempts->by_executor) free(*list);
    array_fini(&attempts->running);
    array_fini(&attempts->by_executor);
    free(attempts);
}

void attempts_add_executor(struct core *core) {
    struct executor_attempts *list = xcalloc(1, sizeof *list);
    TAILQ_INIT(&list->in_order);
    array_push(&core->attempts->by_executor, list);
}

static struct executor_attempts *attempts_on(const struct core *core,
                                             const struct executor_state *executor) {
    return core->attempts->by_executor.items[executor_index(executor)];
}

struct attempt *attempts_find(const struct core *core, uint64_t id) {
    return map_get(&core->attempts->by_id, id);
}

uint32_t attempts_count_on(const struct core *core, const struct executor_state *executor) {
    return attempts_on(core, executor)->count;
}

uint64_t attempts_last_id(const struct core *core) { return core->attempts->last_id; }

const attempt_list *attempts_running(const struct core *core) { return &core->attempts->running; }

struct attempt *attempts_first_on(const struct core *core, const struct executor_state *executor) {
    return TAILQ_FIRST(&attempts_on(core, executor)->in_order);
}

bool attempts_any_launched_before(const struct core *core, sequence_number point) {
    executors_each (executor, core) {
        const struct attempt *oldest = attempts_first_on(core, executor);
        while (oldest && !oldest->task) oldest = TAILQ_NEXT(oldest, link);
        if (oldest && oldest->launched < point) return true;
    }
    return false;
}

uint32_t attempts_count_wanted_on(const struct core *core, const struct executor_state *executor) {
    return attempts_on(core, executor)->wanted;
}

bool attempts_is_vacant(const struct core *core, const struct executor_state *executor) {
    const struct executor_attempts *list = attempts_on(core, executor);
    return list->wanted == 0 && list->count < executor->hello.threads;
}

bool attempts_runs_isolated(const struct core *core, const struct executor_state *executor) {
    return attempts_on(core, executor)->runs_isolated;
}

size_t attempts_count_cancelled(const struct core *core) { return core->attempts->cancelled; }

void attempts_launch(struct core *core, struct task_state *task, struct executor_state *executor) {
    ASSERT(task->status == (task->attempt ? TASK_RUNNING : TASK_WAITING) && !task->duplicate);
    ASSERT(executor_is_usable(executor));
    struct stage *stage = task->stage;
    uint64_t id = ++core->attempts->last_id;
    struct attempt *attempt = xmalloc(sizeof *attempt);
    *attempt = (struct attempt){
        .head = {.id = id,
                 .block = task_block(task),
                 .attempt = task->attempts++,
                 .stage = (uint32_t)stage->id,
                 .map_epoch = core->map_epoch,
                 .globals = stage->job ? stage->job->submission->request.globals : 0},
        .executor = executor,
        .task = task,
        .stage = stage->id,
        .job = stage->first_job,
        .sent_at = core->now,
        .launched = core_next_sequence(core)};
    stage->running += !task->attempt;
    task->status = TASK_RUNNING;
    *(task->attempt ? &task->duplicate : &task->attempt) = attempt;
    struct executor_attempts *list = attempts_on(core, executor);
    ASSERT(!list->runs_isolated && !(task->isolated && list->wanted));
    list->runs_isolated = task->isolated;
    list->count++;
    list->wanted++;
    TAILQ_INSERT_TAIL(&list->in_order, attempt, link);
    map_put(&core->attempts->by_id, attempt->head.id, attempt);
    if (list->last_walk != stage->walk) node_delivery_send_stage(core, stage, executor);
    list->last_walk = stage->walk;
    announcements_flush(core);
    outbox_send(core, executor->peer, (struct message){.kind = MSG_TASK, .task = attempt->head});
}

/* Unlinks the attempt from its task, and discards any rows it has. The task goes on with its other
 * attempt, or is left waiting. A duplicate's rows count towards the job's limit only from then on.
 */
static void detach(struct core *core, struct attempt *attempt) {
    struct task_state *task = attempt->task;
    struct job *job = task->stage->job;
    ASSERT(task->status == TASK_RUNNING &&
           (task->attempt == attempt || task->duplicate == attempt));
    if (attempt == task->attempt) {
        task->attempt = task->duplicate;
        if (job) job->result_bytes -= attempt->rows.size;
        if (job && task->attempt) jobs_count_rows(core, job, task->attempt->rows.size);
    }
    task->duplicate = NULL;
    buffer_fini(&attempt->rows);
    digests_record_effects(core, task->stage);
    claims_drop_attempt(core, attempt->head.id);
    if (!task->attempt) {
        task->stage->running--;
        task->status = TASK_WAITING;
    }
    attempt->task = NULL;
    struct executor_attempts *list = attempts_on(core, attempt->executor);
    list->wanted--;
    list->runs_isolated = false;
}

void attempts_cancel(struct core *core, struct attempt *attempt) {
    detach(core, attempt);
    attempt->stuck_at = core->awake_time + CANCEL_GRACE;
    core->attempts->cancelled++;
    queues_attempt_ended(core, attempt->executor);
    outbox_send(core, attempt->executor->peer,
                (struct message){.kind = MSG_CANCEL, .task = attempt->head});
}

void attempts_supersede(struct core *core, struct attempt *attempt) {
    ASSERT(attempt->task->duplicate);
    uint64_t task_time = core->now - attempt->task->attempt->sent_at;
    attempts_cancel(core, attempt);
    attempt->stuck_at = core->awake_time + SUPERSEDED_GRACE + 4 * task_time;
}

void attempts_take_back_all(struct core *core, const struct executor_state *executor) {
    struct attempt *attempt;
    TAILQ_FOREACH (attempt, &attempts_on(core, executor)->in_order, link)
        if (attempt->task) stages_reopen_task(core, attempt->task);
}

/* Removes an attempt that has ended, for the caller to free. Returns its task if that is left
 * waiting, or NULL if the attempt had been cancelled or the task has another. */
static struct task_state *remove_attempt(struct core *core, struct attempt *attempt) {
    struct task_state *task = attempt->task;
    if (task)
        detach(core, attempt);
    else
        core->attempts->cancelled--;
    TAILQ_REMOVE(&attempts_on(core, attempt->executor)->in_order, attempt, link);
    attempts_on(core, attempt->executor)->count--;
    queues_attempt_ended(core, attempt->executor);
    map_remove(&core->attempts->by_id, attempt->head.id);
    return task && !task->attempt ? task : NULL;
}

static struct attempt *find_on(const struct core *core, const struct executor_state *sender,
                               uint64_t id) {
    struct attempt *attempt = attempts_find(core, id);
    return attempt && attempt->executor == sender ? attempt : NULL;
}

void attempts_receive_rows(struct core *core, const struct executor_state *sender,
                           const struct message *message) {
    struct attempt *attempt = find_on(core, sender, message->task.id);
    if (!attempt || !attempt->task || !attempt->task->stage->job) return;
    buffer_append(&attempt->rows, message->payload.data, message->payload.size);
    if (attempt != attempt->task->duplicate)
        jobs_count_rows(core, attempt->task->stage->job, message->payload.size);
    else if (attempt->rows.size > core->config.max_result_size)
        attempts_supersede(core, attempt->task->attempt);
}

/* ---- Endings ---- */

/* `ran` is how long it ran, or UINT64_MAX if that is unknown. */
static struct log_event end_event(const struct core *core, const struct attempt *attempt,
                                  const char *outcome, uint64_t ran) {
    uint64_t elapsed = core->now - attempt->sent_at;
    return (struct log_event){.kind = LOG_TASK_END,
                              .peer = attempt->executor->peer,
                              .block = attempt->head.block,
                              .job = attempt->job,
                              .stage = attempt->stage,
                              .task = attempt->head.id,
                              .nanoseconds = MIN(ran, elapsed),
                              .attempt = {.outcome = outcome,
                                          .number = attempt->head.attempt,
                                          .queued = elapsed - MIN(ran, elapsed)}};
}

/* A MSG_TASK_END, with its payload parsed. */
struct ending {
    const struct task_end *end;
    const struct node_metrics *metrics;
    uint32_t metric_count;
    rdd_bytes updates;
    const char *message; /* NULL after success */
};

static struct ending parse_ending(struct core *core, const struct message *message) {
    struct reader reader = {.rest = message->payload};
    size_t each = sizeof(struct node_metrics);
    rdd_bytes metrics = read_span(&reader, message->task_end.metric_count * each);
    struct ending ending = {.end = &message->task_end,
                            .metrics = (const void *)metrics.data,
                            .metric_count = (uint32_t)(metrics.size / each)};
    if (ending.end->outcome == TASK_SUCCEEDED)
        ending.updates = reader.rest;
    else
        ending.message = outbox_payload_text(core, reader.rest);
    return ending;
}

static void log_ending(struct core *core, const struct attempt *attempt,
                       const struct ending *ending) {
    static const char *const outcomes[] = {[TASK_SUCCEEDED] = "ok",
                                           [TASK_FAILED] = "failed",
                                           [TASK_REFUSED] = "refused",
                                           [TASK_NO_STORAGE] = "no_storage",
                                           [TASK_MISSING_INPUT] = "missing_input",
                                           [TASK_UNREACHABLE] = "unreachable",
                                           [TASK_CANCELLED] = "cancelled"};
    const char *outcome = outcomes[attempt->task ? ending->end->outcome : TASK_CANCELLED];
    struct log_event event = end_event(core, attempt, outcome, ending->end->nanoseconds);
    event.text = ending->message;
    event.attempt.metrics = ending->metrics;
    event.attempt.metric_count = ending->metric_count;
    outbox_log(core, event);
}

/* For an attempt that is still linked to its task. */
static void record_success(struct core *core, struct attempt *attempt,
                           const struct ending *ending) {
    struct stage *stage = attempt->task->stage;
    failures_task_succeeded(core, attempt->executor);
    speculation_attempt_succeeded(core, attempt, ending->end->nanoseconds);
    if (!slowness_judge_success(core, attempt, ending->end)) {
        stage->typical.count++;
        stage->typical.elapsed += ending->end->nanoseconds;
        stage->typical.processor += ending->end->processor_time;
    }
    if (stage->job) jobs_keep_result(core, attempt->task, &attempt->rows, ending->updates);
}

static void handle_success(struct core *core, struct task_state *task) {
    struct stage *stage = task->stage;
    if (!stage->job && !stages_has_map_output(task)) {
        stages_restart_task(core, task, "its map output was gone as soon as it was written");
        return;
    }
    stage->succeeded++;

    stages_finish_task(core, task);
}

static void handle_missing_input(struct core *core, struct task_state *task,
                                 const struct attempt *attempt, const struct ending *ending) {
    const struct task_end *end = ending->end;
    const struct executor_state *holder = membership_find(core, end->holder);
    stages_count_input_loss(core, task, ending->message);
    if (holder && end->outcome == TASK_UNREACHABLE) {
        exclusion_report_fetch_failure(core, task, attempt, holder);
        return;
    }
    if (holder) directory_drop_unreadable(core, end->missing, holder, attempt->launched);
    struct rdd_state *input = lineage_find(core, end->missing.node);
    if (input && is_shuffle(input) && input != task->stage->output)
        stages_require(core, task->stage, input);
    task->stage->needs_lineage_walk = true;
    stages_mark_changed(core, task->stage);
    stages_reopen_task(core, task);
}

static void handle_outcome(struct core *core, struct task_state *task,
                           const struct attempt *attempt, const struct ending *ending) {
    switch (ending->end->outcome) {
    case TASK_SUCCEEDED: handle_success(core, task); return;
    case TASK_REFUSED: stages_fail(core, task->stage, "%s", ending->message); return;
    case TASK_MISSING_INPUT:
    case TASK_UNREACHABLE: handle_missing_input(core, task, attempt, ending); return;
    case TASK_CANCELLED: stages_restart_task(core, task, "its executor cancelled it"); return;
    case TASK_NO_STORAGE:
    case TASK_FAILED: break;
    }
    task->avoid = attempt->executor->peer.executor;
    task->status = TASK_HELD; /* Excluding an executor queues all waiting tasks again. */
    if (ending->end->outcome == TASK_NO_STORAGE &&
        queues_exclude_from_stage(core, task->stage, attempt->executor))
        stages_count_input_loss(core, task, ending->message);
    else
        failures_count_task_failure(core, task, 0, ending->message);
    failures_retry_task(core, task);
}

void attempts_receive_end(struct core *core, const struct executor_state *sender,
                          const struct message *message) {
    struct attempt *attempt = find_on(core, sender, message->task_end.id);
    if (!attempt) return;
    struct ending ending = parse_ending(core, message);
    if (core->config.logging) log_ending(core, attempt, &ending);
    for (uint32_t i = 0; i < ending.metric_count; i++)
        directory_record_access(core, sender->peer.executor, &ending.metrics[i]);
    if (attempt->task && ending.end->outcome == TASK_SUCCEEDED)
        record_success(core, attempt, &ending);
    struct task_state *task = remove_attempt(core, attempt);
    if (task) handle_outcome(core, task, attempt, &ending);
    free(attempt);
}

void attempts_lose_all(struct core *core, const struct executor_state *executor,
                       struct pending_loss *loss) {
    attempts_on(core, executor)->last_walk = 0;
    struct attempt *next = attempts_first_on(core, executor);
    for (uint32_t position = 0; next; position++) {
        struct attempt *attempt = next;
        next = TAILQ_NEXT(attempt, link);
        if (core->config.logging) outbox_log(core, end_event(core, attempt, "lost", UINT64_MAX));
        struct task_state *task = remove_attempt(core, attempt);
        if (task && loss)
            failures_add_lost_task(
                loss, task,
                (struct lost_task){.attempt_id = attempt->head.id,
                                   .key = task_key(task),
                                   .had_started = position < executor->hello.threads,
                                   .was_isolated = task->isolated});
        if (task) failures_retry_task(core, task);
        free(attempt);
    }
}

/* ---- Cancelled tasks that do not end ---- */

static bool is_obstructed(const struct core *core, const struct executor_state *executor) {
    uint32_t stuck = 0;
    const struct attempt *attempt;
    TAILQ_FOREACH (attempt, &attempts_on(core, executor)->in_order, link)
        stuck += !attempt->task && core->awake_time >= attempt->stuck_at;
    if (stuck && purge_awaits_writers(core)) return true;
    bool has_work = attempts_on(core, executor)->wanted || queues_have_task_for(core, executor);
    return has_work && stuck >= executor->hello.threads;
}

/* An attempt that waits behind cancelled ones counts too, so that it may be found to straggle. */
static void find_running(struct core *core, const struct executor_state *executor) {
    uint32_t found = 0;
    for (struct attempt *attempt = attempts_first_on(core, executor);
         attempt && found < executor->hello.threads; attempt = TAILQ_NEXT(attempt, link)) {
        if (!attempt->task) continue;
        if (!attempt->started_at) attempt->started_at = core->awake_time;
        array_push(&core->attempts->running, attempt);
        found++;
    }
}

void attempts_tick(struct core *core) {
    executors_each (executor, core)
        if (core->attempts->cancelled && executor->supervised && is_obstructed(core, executor))
            membership_lose(core, executor, LOSS_INTENDED,
                            "it was restarted, because a cancelled task would not end");
    core->attempts->running.count = 0;
    executors_each (executor, core) find_running(core, executor);
    if (core->config.logging) long_tasks_log(core, &core->attempts->long_tasks_logged_at);
}
