#include "driver/core/scheduler/stages.h"

#include "driver/core/blocks/directory.h"
#include "driver/core/blocks/retention.h"
#include "driver/core/outbox.h"
#include "driver/core/scheduler/attempts.h"
#include "driver/core/scheduler/jobs.h"
#include "driver/core/scheduler/queues.h"

struct stages {
    TAILQ_HEAD(, stage) all;
    struct map by_id;
    ARRAY(uint64_t) changed; /* ids, since a stage may end before stages_advance comes to it */
    uint64_t last_id;
};

struct stages *stages_new(void) {
    struct stages *stages = xcalloc(1, sizeof *stages);
    TAILQ_INIT(&stages->all);
    return stages;
}

void stages_free(struct stages *stages) {
    ASSERT(TAILQ_EMPTY(&stages->all));
    map_fini(&stages->by_id);
    array_fini(&stages->changed);
    free(stages);
}

struct stage *stages_first(const struct core *core) { return TAILQ_FIRST(&core->stages->all); }

bool stages_have_changes(const struct core *core) { return core->stages->changed.count > 0; }

void stages_mark_changed(struct core *core, struct stage *stage) {
    if (!stage->changed) array_push(&core->stages->changed, stage->id);
    stage->changed = true;
}

static struct stage *stage_new(struct core *core, struct stage fields) {
    struct stage *stage = xmemdup(&fields, sizeof fields);
    stage->id = ++core->stages->last_id;
    stage->tasks = xcalloc(stage->task_count, sizeof *stage->tasks);
    for (uint32_t i = 0; i < stage->task_count; i++) stage->tasks[i].stage = stage;
    stage->remaining = stage->task_count;
    stage->needs_lineage_walk = true;
    TAILQ_INSERT_TAIL(&core->stages->all, stage, link);
    map_put(&core->stages->by_id, stage->id, stage);
    stages_mark_changed(core, stage);
    return stage;
}

struct stage *stages_new_result(struct core *core, struct job *job, struct rdd_state *output) {
    const struct job_request *request = &job->submission->request;
    return stage_new(core, (struct stage){.output = output,
                                          .job = job,
                                          .first_job = job->id,
                                          .job_started = core->now,
                                          .action = xstrdup(request->action),
                                          .first_partition = request->first_partition,
                                          .task_count = request->partition_count});
}

static void new_shuffle_stage(struct core *core, struct rdd_state *shuffle,
                              const struct stage *waiter) {
    struct stage *stage = stage_new(core, (struct stage){.output = shuffle,
                                                         .first_job = waiter->first_job,
                                                         .job_started = waiter->job_started,
                                                         .action = xstrdup(waiter->action),
                                                         .task_count = shuffle->node->partitions});
    for (uint32_t i = 0; i < stage->task_count; i++) {
        stage->tasks[i].attempts = shuffle->blocks[i].attempts;
        if (shuffle->blocks[i].copy_count) stages_finish_task(core, &stage->tasks[i]);
    }
    shuffle->stage = stage;
    shuffle->last_job = MAX(shuffle->last_job, stage->first_job);
}

struct task_state *stages_find_task(const struct core *core, struct task_key key) {
    struct stage *stage = map_get(&core->stages->by_id, key.stage);
    return stage ? &stage->tasks[key.partition - stage->first_partition] : NULL;
}

void stages_fail(struct core *core, struct stage *stage, const char *format, ...) {
    if (stage->failure) return;
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&error, format, arguments);
    va_end(arguments);
    stage->failure = xstrdup(error.message);
    stages_mark_changed(core, stage);
}

/* ---- Tasks ---- */

bool stages_has_map_output(const struct task_state *task) {
    const struct stage *stage = task->stage;
    return !stage->job && stage->output->blocks[task_partition(task)].copy_count;
}

void stages_finish_task(struct core *core, struct task_state *task) {
    ASSERT(task->status == TASK_WAITING && task->stage->remaining > 0);
    task->status = TASK_DONE;
    if (--task->stage->remaining == 0) stages_mark_changed(core, task->stage);
}

void stages_reopen_task(struct core *core, struct task_state *task) {
    ASSERT(task->status != TASK_QUEUED);
    while (task->attempt) attempts_cancel(core, task->attempt);
    if (task->status == TASK_DONE) {
        task->stage->remaining++;
        if (task->stage->job) jobs_discard_result(task);
    }
    task->status = TASK_WAITING;
    if (task->stage->ready) queues_retry(core, task);
}

void stages_count_input_loss(struct core *core, struct task_state *task, const char *reason) {
    if (++task->input_losses < MAX_INPUT_LOSSES) return;
    stages_fail(core, task->stage, "partition %u of %s had to start over %d times, last because %s",
                task_partition(task), node_describe(stage_node(task->stage)).text, MAX_INPUT_LOSSES,
                reason);
}

void stages_restart_task(struct core *core, struct task_state *task, const char *reason) {
    stages_count_input_loss(core, task, reason);
    stages_reopen_task(core, task);
}

void stages_map_output_lost(struct core *core, const struct rdd_state *shuffle,
                            uint32_t partition) {
    struct task_state *task = shuffle->stage ? &shuffle->stage->tasks[partition] : NULL;
    if (task && task->status == TASK_DONE) stages_reopen_task(core, task);
}

/* ---- Waiting ---- */

static size_t position(const stage_list *list, const struct stage *stage) {
    size_t at = 0;
    while (at < list->count && list->items[at] != stage) at++;
    return at;
}

static void remove_from(stage_list *list, const struct stage *stage) {
    size_t at = position(list, stage);
    ASSERT(at < list->count);
    array_swap_remove(list, at);
}

void stages_require(struct core *core, struct stage *stage, struct rdd_state *shuffle) {
    retention_note_read(shuffle, stage->first_job);
    if (!shuffle->stage && has_all_blocks(shuffle)) return;
    if (!shuffle->stage) new_shuffle_stage(core, shuffle, stage);
    struct stage *blocker = shuffle->stage;
    if (position(&blocker->waiters, stage) < blocker->waiters.count) return;
    array_push(&blocker->waiters, stage);
    array_push(&stage->blockers, blocker);
    stages_mark_changed(core, stage);
}

static void check_shuffle(struct core *core, struct stage *stage, struct rdd_state *shuffle) {
    stages_require(core, stage, shuffle);
    if (!shuffle->stage && shuffle->last_job < stage->first_job)
        LOG_EVENT(core, .kind = LOG_STAGE_SKIPPED, .job = stage->first_job,
                  .block.node = shuffle->node->id, .count = shuffle->node->partitions);
    shuffle->last_job = MAX(shuffle->last_job, stage->first_job);
}

/* A piped command may act on the world too, and rdd_try_map promises to run each record once. */
static bool must_not_run_twice(const struct node *node) {
    return node->has_effects || node->op == OP_PIPE || node->op == OP_TRY_MAP;
}

static void add_broadcasts(struct stage *stage, const struct node *node) {
    for (size_t i = 0; i < NODE_FUNCTIONS; i++)
        for (uint32_t j = 0; j < node->functions[i].broadcast_count; j++)
            array_push(&stage->nodes, node->functions[i].broadcasts[j]);
}

/* Walks the nodes that the stage's tasks will compute, to find the shuffles that it must wait for.
 * The walk stops at a node whose blocks are all cached, or all in the resume folder, so a loop pays
 * only for its newest round. If a task then finds such a block gone, it reports the shuffle that it
 * needs. */
static void walk_lineage(struct core *core, struct stage *stage) {
    stage->needs_lineage_walk = stage->reads_cache = stage->fills_cache = false;
    stage->effects.count = stage->nodes.count = 0;
    stage->walk = lineage_walk_from(core, stage->output);
    for (struct rdd_state *state; (state = lineage_walk_next(core));) {
        array_push(&stage->nodes, state->node->id);
        if (is_shuffle(state) && state != stage->output) {
            check_shuffle(core, stage, state);
            continue;
        }
        if (state->blocks && !is_shuffle(state)) {
            stage->reads_cache = true;
            retention_note_read(state, stage->first_job);
            if (has_all_blocks(state)) continue;
            stage->fills_cache = true;
        }
        if (state->node->resume.has_all_files) continue;
        if (state->node->has_effects) array_push(&stage->effects, state->node->id);
        stage->forbids_duplicates |= must_not_run_twice(state->node);
        add_broadcasts(stage, state->node);
        lineage_walk_parents(core, stage->walk, state);
    }
}

void stages_recheck_all(struct core *core) {
    stages_each (stage, core) {
        stage->needs_lineage_walk = true;
        stages_mark_changed(core, stage);
    }
}

/* ---- Starting and ending ---- */

static void mark_started(struct core *core, struct stage *stage) {
    if (stage->has_started) return;
    stage->has_started = true;
    stage->started = core->now;
    LOG_EVENT(core, .kind = LOG_STAGE_START, .stage = stage->id, .job = stage->first_job,
              .node = stage_node(stage), .count = stage->remaining);
}

static void unlink_stage(struct core *core, struct stage *stage) {
    array_each (blocker, &stage->blockers) {
        remove_from(&(*blocker)->waiters, stage);
        stages_mark_changed(core, *blocker);
    }
    array_each (waiter, &stage->waiters) {
        remove_from(&(*waiter)->blockers, stage);
        if (stage->failure) stages_fail(core, *waiter, "%s", stage->failure);
        (*waiter)->needs_lineage_walk |= (*waiter)->blockers.count == 0;
        stages_mark_changed(core, *waiter);
    }
}

void stages_end(struct core *core, struct stage *stage) {
    queues_remove_stage(core, stage);
    for (uint32_t i = 0; i < stage->task_count; i++) {
        while (stage->tasks[i].attempt) attempts_cancel(core, stage->tasks[i].attempt);
        if (!stage->job) stage->output->blocks[i].attempts = stage->tasks[i].attempts;
    }
    if (stage->has_started)
        LOG_EVENT(core, .kind = LOG_STAGE_END, .stage = stage->id, .job = stage->first_job,
                  .block.node = stage_node(stage)->id, .count = stage->succeeded,
                  .ok = !stage->failure && !stage->remaining,
                  .nanoseconds = core->now - stage->started);
    unlink_stage(core, stage);
    if (stage->job)
        jobs_end(core, stage->job, stage->failure);
    else
        stage->output->stage = NULL;
    TAILQ_REMOVE(&core->stages->all, stage, link);
    map_remove(&core->stages->by_id, stage->id);
    ASSERT(stage->running == 0);
    array_fini(&stage->blockers);
    array_fini(&stage->waiters);
    array_fini(&stage->effects);
    array_fini(&stage->nodes);
    array_fini(&stage->excluded);
    free(stage->tasks);
    free(stage->action);
    free(stage->failure);
    free(stage);
}

static bool is_over(struct core *core, struct stage *stage) {
    if (stage->failure) return true;
    if (stage->job) return stage->remaining == 0 && jobs_may_end(core, stage->job);
    return stage->remaining == 0 || stage->waiters.count == 0;
}

static void update(struct core *core, struct stage *stage) {
    if (is_over(core, stage)) {
        stages_end(core, stage);
        return;
    }
    if (stage->needs_lineage_walk && stage->remaining) walk_lineage(core, stage);
    bool ready = stage->blockers.count == 0;
    if (ready == stage->ready) return;
    stage->ready = ready;
    if (ready) {
        mark_started(core, stage);
        queues_add_stage(core, stage);
    } else {
        queues_remove_stage(core, stage);
    }
}

void stages_advance(struct core *core) {
    for (size_t i = 0; i < core->stages->changed.count; i++) {
        struct stage *stage = map_get(&core->stages->by_id, core->stages->changed.items[i]);
        if (!stage) continue;
        stage->changed = false;
        update(core, stage);
    }
    core->stages->changed.count = 0;
}

size_t core_progress(const struct core *core, struct stage_progress *stages, size_t capacity) {
    size_t count = 0;
    stages_each (stage, core) {
        if (!stage->has_started || count == capacity) continue;
        stages[count++] = (struct stage_progress){.stage = stage->id,
                                                  .action = stage->action,
                                                  .shuffle = stage->job ? NULL : stage_node(stage),
                                                  .done = stage->task_count - stage->remaining,
                                                  .running = stage->running,
                                                  .total = stage->task_count,
                                                  .job_started = stage->job_started};
    }
    return count;
}
