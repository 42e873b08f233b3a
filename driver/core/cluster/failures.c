#include "driver/core/cluster/failures.h"

#include "driver/core/outbox.h"

/* The least time that a supervisor gets to explain a loss. */
#define LEAST_TIME_TO_EXPLAIN (2 * SECOND)
/* An incarnation that lived this long clears its executor's earlier failures. */
#define LONG_LIFE (60 * SECOND)

/* An executor that cannot even start is retired sooner, because the job's start waits for it. */
enum { FAILURES_PER_FAILED_START = 2 };

/* The loss of an incarnation whose supervisor has yet to report the cause. */
struct pending_loss {
    struct peer peer;
    uint64_t deadline; /* in awake time */
    ARRAY(struct lost_task) tasks;
};

struct executor_record {
    uint32_t failures;      /* deaths that no task explains */
    uint64_t up_since;      /* awake time when its latest incarnation arrived */
    bool has_finished_task; /* in its latest incarnation */
};

struct failures {
    ARRAY(struct pending_loss) pending;
    ARRAY(struct executor_record) records; /* by executor_index */
};

struct failures *failures_new(void) { return xcalloc(1, sizeof(struct failures)); }

void failures_free(struct failures *failures) {
    array_each (loss, &failures->pending) array_fini(&loss->tasks);
    array_fini(&failures->pending);
    array_fini(&failures->records);
    free(failures);
}

/* ---- Executors ---- */

static struct executor_record *record_of(const struct core *core,
                                         const struct executor_state *executor) {
    return &core->failures->records.items[executor_index(executor)];
}

void failures_add_executor(struct core *core) {
    array_push(&core->failures->records, (struct executor_record){0});
}

void failures_executor_arrived(struct core *core, const struct executor_state *executor) {
    struct executor_record *record = record_of(core, executor);
    record->up_since = core->awake_time;
    record->has_finished_task = false;
}

static void count_executor_failures(struct core *core, struct executor_state *executor,
                                    uint32_t count, const char *reason) {
    struct executor_record *record = record_of(core, executor);
    record->failures += count;
    if (record->failures < MAX_EXECUTOR_FAILURES || executor->status == EXECUTOR_GONE) return;
    membership_retire(
        core, executor,
        outbox_text(core, "it kept dying with no task to blame, last because %s", reason));
}

void failures_count_failed_start(struct core *core, struct executor_state *executor,
                                 const char *reason) {
    count_executor_failures(core, executor, FAILURES_PER_FAILED_START, reason);
}

void failures_task_succeeded(struct core *core, const struct executor_state *executor) {
    record_of(core, executor)->has_finished_task = true;
}

void failures_job_succeeded(struct core *core) {
    array_each (executor, membership_usable(core)) {
        struct executor_record *record = record_of(core, *executor);
        if (record->has_finished_task) record->failures = 0;
    }
}

/* ---- Tasks ---- */

static bool may_be_out_of_attempts(const struct task_state *task) {
    return task->pending_losses &&
           (task->failures + task->pending_losses >= MAX_TASK_FAILURES ||
            task->executor_losses + task->pending_losses >= MAX_EXECUTOR_LOSSES);
}

void failures_retry_task(struct core *core, struct task_state *task) {
    task->isolated = task->executor_losses + task->pending_losses >= LOSSES_BEFORE_ISOLATION;
    if (may_be_out_of_attempts(task))
        task->status = TASK_HELD;
    else
        stages_reopen_task(core, task);
}

void failures_count_task_failure(struct core *core, struct task_state *task, uint32_t culprit,
                                 const char *reason) {
    if (++task->failures < MAX_TASK_FAILURES) return;
    const struct node *crashed = core_node(core, culprit);
    if (crashed)
        stages_fail(core, task->stage,
                    "the task for partition %u failed %d times, last by a crash in %s: %s",
                    task_partition(task), MAX_TASK_FAILURES, node_describe(crashed).text, reason);
    else
        stages_fail(core, task->stage, "the task for partition %u failed %d times: %s",
                    task_partition(task), MAX_TASK_FAILURES, reason);
}

/* True if so many executors were lost under the task that it must be the cause. */
static bool count_executor_loss(struct core *core, struct task_state *task, const char *reason) {
    if (++task->executor_losses < MAX_EXECUTOR_LOSSES) return false;
    stages_fail(
        core, task->stage,
        "%d executors were lost while running the task for partition %u of %s, the last "
        "because %s; if the system is out of memory, lower RDD_MEMORY or use more partitions",
        MAX_EXECUTOR_LOSSES, task_partition(task), node_describe(stage_node(task->stage)).text,
        reason);
    return true;
}

/* ---- Pending losses ---- */

struct pending_loss *failures_open_loss(struct core *core, const struct executor_state *executor) {
    struct executor_record *record = record_of(core, executor);
    if (core->awake_time - record->up_since >= LONG_LIFE) record->failures = 0;
    uint64_t allowed = MAX(core->config.heartbeat_timeout, LEAST_TIME_TO_EXPLAIN);
    struct pending_loss loss = {.peer = executor->peer, .deadline = core->awake_time + allowed};
    array_push(&core->failures->pending, loss);
    return &array_last(&core->failures->pending);
}

void failures_add_lost_task(struct pending_loss *loss, struct task_state *task,
                            struct lost_task lost) {
    array_push(&loss->tasks, lost);
    task->pending_losses++;
    if (lost.had_started) task->avoid = loss->peer.executor;
}

static void settle_loss(struct core *core, size_t index, const struct died *died,
                        const char *reason) {
    struct pending_loss loss = core->failures->pending.items[index];
    array_swap_remove(&core->failures->pending, index);
    bool crashed = died && died->task;
    bool explained = crashed;
    bool has_sole_suspect = false;
    array_each (lost, &loss.tasks) {
        struct task_state *task = stages_find_task(core, lost->key);
        if (!task) continue;
        bool was_held = task->status == TASK_HELD && may_be_out_of_attempts(task);
        ASSERT(task->pending_losses > 0);
        task->pending_losses--;
        if (crashed && lost->attempt_id == died->task && died->would_recur)
            stages_fail(core, task->stage, "%s", reason);
        else if (crashed && lost->attempt_id == died->task)
            failures_count_task_failure(
                core, task, died->node ? died->node : stage_node(task->stage)->id, reason);
        if (!crashed && lost->had_started) explained |= count_executor_loss(core, task, reason);
        has_sole_suspect |= lost->was_isolated;
        if (was_held) failures_retry_task(core, task);
    }
    array_fini(&loss.tasks);
    /* An isolated task moves to another executor after each loss. So its losses are bounded without
     * this count, which a stage full of culprits would otherwise run up on every executor. */
    if (!explained && !has_sole_suspect)
        count_executor_failures(core, membership_executor(core, loss.peer.executor), 1, reason);
    /* A task has just proved to be the cause by losing too many executors. It probably caused the
     * earlier deaths too, so they no longer count against the executors. */
    if (explained && !crashed)
        array_each (record, &core->failures->records) record->failures = 0;
}

void failures_attribute_loss(struct core *core, struct peer peer, const struct died *died,
                             const char *reason) {
    for (size_t i = 0; i < core->failures->pending.count; i++) {
        if (!peer_equal(core->failures->pending.items[i].peer, peer)) continue;
        settle_loss(core, i, died, reason);
        return;
    }
}

void failures_tick(struct core *core) {
    for (size_t i = core->failures->pending.count; i-- > 0;) {
        const struct pending_loss *loss = &core->failures->pending.items[i];
        const struct executor_state *executor = membership_executor(core, loss->peer.executor);
        if (!executor->supervised || core->awake_time >= loss->deadline)
            settle_loss(core, i, NULL, outbox_text(core, "%s", executor->exit_reason));
    }
}
