/* Tasks that are on executors: sending them, and what each way of ending means for the stage. */
#include "driver/core/parts.h"

/* How long a cancelled task may stand in others' way before its executor is restarted. */
#define CANCEL_GRACE (3 * SECOND)

void attempts_launch(struct core *core, struct slot *slot, struct member *member) {
    struct stage *stage = slot->stage;
    struct attempt *attempt = xmalloc(sizeof *attempt);
    *attempt = (struct attempt){.head = {.id = ++core->last_task,
                                         .block = {stage->dataset->node->id, slot_partition(slot)},
                                         .attempt = slot->attempts++},
                                .member = member,
                                .slot = slot,
                                .stage = stage->id,
                                .job = stage->first_job,
                                .sent = core->now,
                                .launched = core_moment(core)};
    slot->state = SLOT_RUNNING;
    slot->attempt = attempt;
    stage->running++;
    member->running++;
    TAILQ_INSERT_TAIL(&member->attempts, attempt, link);
    map_put(&core->attempts, attempt->head.id, attempt);
    outbox_flush_notices(core);
    outbox_send(core, member->peer, (struct message){.kind = MSG_TASK, .task = attempt->head});
}

/* Parts the attempt from its slot, and discards the rows it still has. */
static void detach(struct core *core, struct attempt *attempt) {
    struct slot *slot = attempt->slot;
    if (slot->stage->job) slot->stage->job->result_bytes -= attempt->rows.size;
    buffer_fini(&attempt->rows);
    digests_note_effects(core, slot->stage);
    slot->stage->running--;
    slot->state = SLOT_WAITING;
    slot->attempt = NULL;
    attempt->slot = NULL;
}

void attempts_abandon(struct core *core, struct attempt *attempt) {
    detach(core, attempt);
    attempt->abandoned_at = core->watched;
    core->abandoned++;
    outbox_send(core, attempt->member->peer,
                (struct message){.kind = MSG_CANCEL, .task = attempt->head});
}

/* Takes it off its executor. Returns its slot, which is left waiting, or NULL if it had none. */
static struct slot *retire(struct core *core, struct attempt *attempt) {
    struct slot *slot = attempt->slot;
    if (slot)
        detach(core, attempt);
    else
        core->abandoned--;
    TAILQ_REMOVE(&attempt->member->attempts, attempt, link);
    attempt->member->running--;
    scheduler_touch(core, attempt->member);
    map_remove(&core->attempts, attempt->head.id);
    return slot;
}

static struct attempt *find(const struct core *core, const struct member *sender, uint64_t id) {
    struct attempt *attempt = map_get(&core->attempts, id);
    return attempt && attempt->member == sender ? attempt : NULL;
}

void attempts_receive_rows(struct core *core, const struct member *sender,
                           const struct message *message) {
    struct attempt *attempt = find(core, sender, message->task.id);
    if (!attempt || !attempt->slot || !attempt->slot->stage->job) return;
    buffer_append(&attempt->rows, message->payload.data, message->payload.size);
    jobs_count_rows(core, attempt->slot->stage->job, message->payload.size);
}

/* ---- Endings ---- */

/* `ran` is how long it ran, or UINT64_MAX if that is unknown. */
static struct note end_note(const struct core *core, const struct attempt *attempt,
                            const char *outcome, uint64_t ran) {
    uint64_t elapsed = core->now - attempt->sent;
    return (struct note){.kind = NOTE_TASK_END,
                         .peer = attempt->member->peer,
                         .block = attempt->head.block,
                         .job = attempt->job,
                         .stage = attempt->stage,
                         .task = attempt->head.id,
                         .nanoseconds = MIN(ran, elapsed),
                         .attempt = {.outcome = outcome,
                                     .number = attempt->head.attempt,
                                     .queued = elapsed - MIN(ran, elapsed)}};
}

/* MSG_TASK_END, taken apart. */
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
    const char *outcome = outcomes[attempt->slot ? ending->end->outcome : TASK_CANCELLED];
    struct note note = end_note(core, attempt, outcome, ending->end->nanoseconds);
    note.text = ending->message;
    note.attempt.metrics = ending->metrics;
    note.attempt.metric_count = ending->metric_count;
    outbox_note(core, note);
}

static void succeed(struct core *core, struct slot *slot, const struct ending *ending) {
    struct stage *stage = slot->stage;
    if (!stage->job && !stage->dataset->blocks[slot_partition(slot)].copy_count) {
        stages_set_back(core, slot, "its map output was gone as soon as it was written");
        return;
    }
    stage->succeeded++;
    stage->task_time += ending->end->nanoseconds;
    stages_finish_slot(core, slot);
}

static void miss_input(struct core *core, struct slot *slot, const struct attempt *attempt,
                       const struct ending *ending) {
    const struct task_end *end = ending->end;
    const struct member *holder = membership_find(core, end->holder);
    stages_count_setback(core, slot, ending->message);
    if (holder && end->outcome == TASK_UNREACHABLE) {
        links_complain(core, slot, attempt, holder);
        return;
    }
    if (holder) directory_doubt(core, end->missing, holder, attempt->launched);
    struct dataset *input = lineage_find(core, end->missing.node);
    if (input && dataset_is_shuffle(input) && input != slot->stage->dataset)
        stages_require(core, slot->stage, input);
    slot->stage->needs_review = true;
    stages_touch(core, slot->stage);
    stages_reopen_slot(core, slot);
}

static void conclude(struct core *core, struct slot *slot, const struct attempt *attempt,
                     const struct ending *ending) {
    uint32_t executor = attempt->member->peer.executor;
    switch (ending->end->outcome) {
    case TASK_SUCCEEDED: succeed(core, slot, ending); return;
    case TASK_REFUSED: stages_fail(core, slot->stage, "%s", ending->message); return;
    case TASK_MISSING_INPUT:
    case TASK_UNREACHABLE: miss_input(core, slot, attempt, ending); return;
    case TASK_CANCELLED: stages_set_back(core, slot, "its executor cancelled it"); return;
    case TASK_NO_STORAGE:
    case TASK_FAILED: break;
    }
    slot->avoid = executor;
    slot->state = SLOT_HELD; /* so that shunning does not queue it */
    if (ending->end->outcome == TASK_NO_STORAGE && scheduler_shun(core, slot->stage, executor))
        stages_count_setback(core, slot, ending->message);
    else
        blame_task(core, slot, 0, ending->message);
    blame_retry(core, slot);
}

void attempts_receive_end(struct core *core, const struct member *sender,
                          const struct message *message) {
    struct attempt *attempt = find(core, sender, message->task_end.id);
    if (!attempt) return;
    struct ending ending = parse_ending(core, message);
    if (core->config.logging) log_ending(core, attempt, &ending);
    for (uint32_t i = 0; i < ending.metric_count; i++)
        directory_note_access(core, sender->peer.executor, &ending.metrics[i]);
    if (attempt->slot && ending.end->outcome == TASK_SUCCEEDED) {
        attempt->member->has_worked = true;
        if (attempt->slot->stage->job)
            jobs_keep_result(attempt->slot, &attempt->rows, ending.updates);
    }
    struct slot *slot = retire(core, attempt);
    if (slot) conclude(core, slot, attempt, &ending);
    free(attempt);
}

void attempts_lose_all(struct core *core, struct member *member, struct inquest *inquest) {
    struct attempt *next = TAILQ_FIRST(&member->attempts);
    for (uint32_t position = 0; next; position++) {
        struct attempt *attempt = next;
        next = TAILQ_NEXT(attempt, link);
        if (core->config.logging) outbox_note(core, end_note(core, attempt, "lost", UINT64_MAX));
        struct slot *slot = retire(core, attempt);
        if (slot && inquest) {
            struct casualty casualty = {.task = attempt->head.id,
                                        .slot = slot_name(slot),
                                        .had_started = position < member->hello.threads};
            array_push(&inquest->casualties, casualty);
            slot->inquests++;
            if (casualty.had_started) slot->avoid = member->peer.executor;
        }
        if (slot) blame_retry(core, slot);
        free(attempt);
    }
}

/* ---- Cancelled tasks that do not end ---- */

static bool is_obstructed(const struct core *core, const struct member *member) {
    uint32_t stuck = 0;
    uint32_t wanted = 0;
    const struct attempt *attempt;
    TAILQ_FOREACH (attempt, &member->attempts, link) {
        wanted += attempt->slot != NULL;
        stuck += !attempt->slot && core->watched - attempt->abandoned_at >= CANCEL_GRACE;
    }
    if (stuck && purge_is_draining(core)) return true;
    bool has_work = wanted || member->queue.count || core->scheduler.anywhere.count;
    return has_work && stuck >= member->hello.threads;
}

void attempts_tick(struct core *core) {
    members_each (member, core)
        if (core->abandoned && member->supervised && is_obstructed(core, member))
            membership_lose(core, member, LOSS_INTENDED,
                            "it was restarted, because a cancelled task would not end");
}

void attempts_fini(struct core *core) {
    map_each (entry, &core->attempts) free(entry->value);
    map_fini(&core->attempts);
}
