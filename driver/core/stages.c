/* Stages, and who waits for whom. A stage is ready when every shuffle it reads is whole. A
 * shuffle's stage is shared by all that wait for it, and lasts only while some do. */
#include "driver/core/parts.h"

void stages_touch(struct core *core, struct stage *stage) {
    if (!stage->touched) array_push(&core->touched_stages, stage->id);
    stage->touched = true;
}

static struct stage *stage_new(struct core *core, struct stage sketch) {
    struct stage *stage = xmemdup(&sketch, sizeof sketch);
    stage->id = ++core->last_stage;
    stage->slots = xcalloc(stage->slot_count, sizeof *stage->slots);
    for (uint32_t i = 0; i < stage->slot_count; i++) stage->slots[i].stage = stage;
    stage->remaining = stage->slot_count;
    stage->needs_review = true;
    TAILQ_INSERT_TAIL(&core->stages, stage, link);
    map_put(&core->stages_by_id, stage->id, stage);
    stages_touch(core, stage);
    return stage;
}

struct stage *stages_new_result(struct core *core, struct job *job, struct dataset *dataset) {
    const struct job_request *request = &job->submission->request;
    return stage_new(core, (struct stage){.dataset = dataset,
                                          .job = job,
                                          .first_job = job->id,
                                          .job_started = core->now,
                                          .action = xstrdup(request->action),
                                          .first_partition = request->first_partition,
                                          .slot_count = request->partition_count});
}

static void start_shuffle(struct core *core, struct dataset *shuffle, const struct stage *waiter) {
    struct stage *stage = stage_new(core, (struct stage){.dataset = shuffle,
                                                         .first_job = waiter->first_job,
                                                         .job_started = waiter->job_started,
                                                         .action = xstrdup(waiter->action),
                                                         .slot_count = shuffle->node->partitions});
    for (uint32_t i = 0; i < stage->slot_count; i++) {
        stage->slots[i].attempts = shuffle->blocks[i].attempts;
        if (shuffle->blocks[i].copy_count) stages_finish_slot(core, &stage->slots[i]);
    }
    shuffle->stage = stage;
    shuffle->last_job = MAX(shuffle->last_job, stage->first_job);
}

struct slot *stages_find_slot(const struct core *core, struct slot_name name) {
    struct stage *stage = map_get(&core->stages_by_id, name.stage);
    return stage ? &stage->slots[name.partition - stage->first_partition] : NULL;
}

void stages_fail(struct core *core, struct stage *stage, const char *format, ...) {
    if (stage->failure) return;
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&error, format, arguments);
    va_end(arguments);
    stage->failure = xstrdup(error.message);
    stages_touch(core, stage);
}

/* ---- Slots ---- */

void stages_finish_slot(struct core *core, struct slot *slot) {
    slot->state = SLOT_DONE;
    if (--slot->stage->remaining == 0) stages_touch(core, slot->stage);
}

void stages_reopen_slot(struct core *core, struct slot *slot) {
    if (slot->attempt) attempts_abandon(core, slot->attempt);
    if (slot->state == SLOT_DONE) {
        slot->stage->remaining++;
        if (slot->stage->job) jobs_discard_result(slot);
    }
    slot->state = SLOT_WAITING;
    if (slot->stage->ready) scheduler_retry(core, slot);
}

void stages_count_setback(struct core *core, struct slot *slot, const char *reason) {
    if (++slot->setbacks < MAX_SETBACKS) return;
    stages_fail(core, slot->stage, "partition %u of %s had to start over %d times, last because %s",
                slot_partition(slot), node_describe(slot->stage->dataset->node).text, MAX_SETBACKS,
                reason);
}

void stages_set_back(struct core *core, struct slot *slot, const char *reason) {
    stages_count_setback(core, slot, reason);
    stages_reopen_slot(core, slot);
}

/* ---- Waiting ---- */

static size_t position(const stage_list *list, const struct stage *stage) {
    size_t at = 0;
    while (at < list->count && list->items[at] != stage) at++;
    return at;
}

static void remove_from(stage_list *list, const struct stage *stage) {
    size_t at = position(list, stage);
    array_swap_remove(list, at);
}

void stages_require(struct core *core, struct stage *stage, struct dataset *shuffle) {
    if (!shuffle->stage && dataset_is_whole(shuffle)) return;
    if (!shuffle->stage) start_shuffle(core, shuffle, stage);
    struct stage *blocker = shuffle->stage;
    if (position(&blocker->waiters, stage) < blocker->waiters.count) return;
    array_push(&blocker->waiters, stage);
    array_push(&stage->blockers, blocker);
    stages_touch(core, stage);
}

static void review_shuffle(struct core *core, struct stage *stage, struct dataset *shuffle) {
    stages_require(core, stage, shuffle);
    if (!shuffle->stage && shuffle->last_job < stage->first_job)
        LOG_NOTE(core, .kind = NOTE_STAGE_SKIPPED, .job = stage->first_job,
                 .block.node = shuffle->node->id, .count = shuffle->node->partitions);
    shuffle->last_job = MAX(shuffle->last_job, stage->first_job);
}

/* Walks what the stage's tasks will compute. It stops at a node that is all cached, so a loop pays
 * only for its newest round; a task that finds such a block gone says which shuffle it needs. */
static void review(struct core *core, struct stage *stage) {
    stage->needs_review = stage->reads_cache = stage->fills_cache = false;
    stage->effects.count = 0;
    moment walk = lineage_walk_from(core, stage->dataset);
    for (struct dataset *dataset; (dataset = lineage_walk_next(core));) {
        if (dataset_is_shuffle(dataset) && dataset != stage->dataset) {
            review_shuffle(core, stage, dataset);
            continue;
        }
        if (dataset->blocks && !dataset_is_shuffle(dataset)) {
            stage->reads_cache = true;
            if (dataset_is_whole(dataset)) continue;
            stage->fills_cache = true;
        }
        if (dataset->node->has_effects) array_push(&stage->effects, dataset->node->id);
        lineage_walk_parents(core, walk, dataset);
    }
}

void stages_review_all(struct core *core) {
    struct stage *stage;
    TAILQ_FOREACH (stage, &core->stages, link) {
        stage->needs_review = true;
        stages_touch(core, stage);
    }
}

/* ---- Starting and ending ---- */

static void note_start(struct core *core, struct stage *stage) {
    if (stage->has_started) return;
    stage->has_started = true;
    stage->started = core->now;
    LOG_NOTE(core, .kind = NOTE_STAGE_START, .stage = stage->id, .job = stage->first_job,
             .node = stage->dataset->node, .count = stage->remaining);
}

static void leave_others(struct core *core, struct stage *stage) {
    array_each (blocker, &stage->blockers) {
        remove_from(&(*blocker)->waiters, stage);
        stages_touch(core, *blocker);
    }
    array_each (waiter, &stage->waiters) {
        remove_from(&(*waiter)->blockers, stage);
        if (stage->failure) stages_fail(core, *waiter, "%s", stage->failure);
        (*waiter)->needs_review |= (*waiter)->blockers.count == 0;
        stages_touch(core, *waiter);
    }
}

void stages_end(struct core *core, struct stage *stage) {
    scheduler_remove_stage(core, stage);
    for (uint32_t i = 0; i < stage->slot_count; i++) {
        if (stage->slots[i].attempt) attempts_abandon(core, stage->slots[i].attempt);
        if (!stage->job) stage->dataset->blocks[i].attempts = stage->slots[i].attempts;
    }
    if (stage->has_started)
        LOG_NOTE(core, .kind = NOTE_STAGE_END, .stage = stage->id, .job = stage->first_job,
                 .block.node = stage->dataset->node->id, .count = stage->succeeded,
                 .ok = !stage->failure && !stage->remaining,
                 .nanoseconds = core->now - stage->started);
    leave_others(core, stage);
    if (stage->job)
        jobs_end(core, stage->job, stage->failure);
    else
        stage->dataset->stage = NULL;
    TAILQ_REMOVE(&core->stages, stage, link);
    map_remove(&core->stages_by_id, stage->id);
    array_fini(&stage->blockers);
    array_fini(&stage->waiters);
    array_fini(&stage->effects);
    array_fini(&stage->shunned);
    free(stage->slots);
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
    if (stage->needs_review && stage->remaining) review(core, stage);
    bool ready = stage->blockers.count == 0;
    if (ready == stage->ready) return;
    stage->ready = ready;
    if (ready) {
        note_start(core, stage);
        scheduler_add_stage(core, stage);
    } else {
        scheduler_remove_stage(core, stage);
    }
}

void stages_advance(struct core *core) {
    for (size_t i = 0; i < core->touched_stages.count; i++) {
        struct stage *stage = map_get(&core->stages_by_id, core->touched_stages.items[i]);
        if (!stage) continue;
        stage->touched = false;
        update(core, stage);
    }
    core->touched_stages.count = 0;
}

size_t core_progress(const struct core *core, struct stage_progress *stages, size_t capacity) {
    size_t count = 0;
    const struct stage *stage;
    TAILQ_FOREACH (stage, &core->stages, link) {
        if (!stage->has_started || count == capacity) continue;
        stages[count++] =
            (struct stage_progress){.stage = stage->id,
                                    .action = stage->action,
                                    .shuffle = stage->job ? NULL : stage->dataset->node,
                                    .done = stage->slot_count - stage->remaining,
                                    .running = stage->running,
                                    .total = stage->slot_count,
                                    .job_started = stage->job_started};
    }
    return count;
}
