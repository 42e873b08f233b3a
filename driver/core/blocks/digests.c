#include "driver/core/blocks/digests.h"

#include "driver/core/blocks/purge.h"
#include "driver/core/outbox.h"
#include "driver/core/scheduler/jobs.h"

/* How many mismatches may undo work of one job, before it fails. */
enum { MAX_MISMATCHES = 16 };

void digests_forget(struct block_entry *entry) {
    free(entry->updates.items);
    entry->updates = (struct update_list){0};
    entry->versioned_at = 0;
}

void digests_record_effects(struct core *core, const struct stage *stage) {
    array_each (id, &stage->effects) {
        struct rdd_state *state = lineage_find(core, *id);
        if (state) state->delivered = core_next_sequence(core);
    }
}

/* ---- Tracing a change down the lineage ---- */

static bool any_affected(const struct rdd_state *state, uint32_t first, uint32_t count) {
    return state->affected && memchr(state->affected + first, true, count);
}

static bool reads_affected(const struct core *core, const struct node *node, uint32_t partition) {
    for (uint32_t i = node_input_count(node, partition); i-- > 0;) {
        struct block_id input = node_input(node, partition, i);
        if (any_affected(lineage_find(core, input.node), input.partition, 1)) return true;
    }
    return false;
}

/* Marks the partitions that derive from the affected ones of the list's first node. */
static void trace(const struct core *core, const rdd_state_list *descendants) {
    for (size_t i = 1; i < descendants->count; i++) {
        struct rdd_state *state = descendants->items[i];
        const struct node *node = state->node;
        bool all =
            node->dependency == DEPENDS_SHUFFLE &&
            any_affected(lineage_find(core, node->parents[0].id), 0, node->parents[0].partitions);
        state->affected = xcalloc(node->partitions, sizeof(bool));
        for (uint32_t partition = 0; partition < node->partitions; partition++)
            state->affected[partition] = all || reads_affected(core, node, partition);
    }
}

/* What becomes of the versions of the blocks that a change affects. */
enum old_versions {
    VERSIONS_KEPT,      /* a later computation is still compared with them */
    VERSIONS_WITHDRAWN, /* as if never computed, so their updates are taken back */
    VERSIONS_OUTDATED   /* they are forgotten, but their updates still count */
};

static void purge_affected(struct core *core, struct rdd_state *state, enum old_versions old) {
    for (uint32_t i = 0; state->blocks && i < state->node->partitions; i++) {
        if (!state->affected[i]) continue;
        struct block_entry *entry = &state->blocks[i];
        purge_block(core, state, i);
        if (old == VERSIONS_WITHDRAWN) accumulators_add(core, entry->updates, -1);
        if (old == VERSIONS_KEPT) continue;
        digests_forget(entry);
        if (state->counted_epochs) state->counted_epochs[i] = 0;
    }
}

/* Undoes everything that the traced change affects, and ends the trace. */
static void undo(struct core *core, rdd_state_list *descendants, enum old_versions old,
                 const char *reason) {
    stages_each (stage, core) {
        for (uint32_t i = 0; stage->output->affected && i < stage->task_count; i++) {
            struct task_state *task = &stage->tasks[i];
            bool used = task->status == TASK_RUNNING || task->status == TASK_DONE;
            if (used && stage->output->affected[task_partition(task)])
                stages_restart_task(core, task, reason);
        }
    }
    array_each (state, descendants) {
        purge_affected(core, *state, old);
        free((*state)->affected);
        (*state)->affected = NULL;
    }
    array_fini(descendants);
    stages_recheck_all(core);
}

void digests_invalidate(struct core *core, struct rdd_state *source) {
    rdd_state_list descendants = lineage_descendants(core, source);
    source->affected = xcalloc(source->node->partitions, sizeof(bool));
    memset(source->affected, true, source->node->partitions);
    trace(core, &descendants);
    array_each (state, &descendants)
        if ((*state)->stored)
            LOG_EVENT(core, .kind = LOG_RDD_DROPPED, .block.node = (*state)->node->id);
    undo(core, &descendants, VERSIONS_OUTDATED, "its source was refreshed");
}

/* ---- A mismatch ---- */

/* When anything derived from the list's first node last reached the user. */
static sequence_number last_delivery(struct core *core, const rdd_state_list *descendants) {
    stages_each (stage, core)
        if (stage->running) digests_record_effects(core, stage);
    sequence_number latest = 0;
    array_each (state, descendants) latest = MAX(latest, (*state)->delivered);
    return latest;
}

static bool has_reached_user(const struct rdd_state *state, uint32_t partition,
                             sequence_number delivery) {
    return delivery > MAX(state->blocks[partition].versioned_at, state->mismatch_reported);
}

/* The user has been told, so the next action may work from new versions of all that this one read.
 */
static void mark_mismatch_reported(struct core *core, struct rdd_state *result) {
    sequence_number walk = lineage_walk_from(core, result);
    for (struct rdd_state *state; (state = lineage_walk_next(core));) {
        state->mismatch_reported = walk;
        lineage_walk_parents(core, walk, state);
    }
}

/* Counts a mismatch against each job that it affects. Returns whether any of them failed. */
static bool count_against_jobs(struct core *core, bool fatal, const char *reason) {
    bool any = false;
    array_each (job, jobs_running(core)) {
        struct stage *stage = (*job)->stage;
        if (!any_affected(stage->output, stage->first_partition, stage->task_count)) continue;
        /* Two stages that share a block with no room to be kept would undo each other for ever. */
        if (++(*job)->mismatches < MAX_MISMATCHES && !fatal) continue;
        stages_fail(core, stage, "%s", reason);
        stage->reports_mismatch = true;
        any = true;
    }
    return any;
}

static void resolve_mismatch(struct core *core, struct rdd_state *state, uint32_t partition) {
    rdd_state_list descendants = lineage_descendants(core, state);
    sequence_number delivery = last_delivery(core, &descendants);
    bool fatal = has_reached_user(state, partition, delivery);
    /* The node's other lost blocks would most likely differ too, so they are undone with this one.
     */
    state->affected = xcalloc(state->node->partitions, sizeof(bool));
    for (uint32_t i = 0; i < state->node->partitions; i++)
        state->affected[i] = state->blocks[i].versioned_at && !state->blocks[i].copy_count &&
                             (fatal || !has_reached_user(state, i, delivery));
    state->affected[partition] = true;
    trace(core, &descendants);
    const char *reason = outbox_text(
        core,
        "partition %u of %s had to be computed again and gave different records%s; make its "
        "functions deterministic (rdd_random is), or checkpoint it",
        partition, node_describe(state->node).text,
        fatal ? ", after the first ones had reached the program" : "");
    bool unreported = !count_against_jobs(core, fatal, reason) && fatal;
    undo(core, &descendants, unreported ? VERSIONS_KEPT : VERSIONS_WITHDRAWN, reason);
    /* This comes last, because cancelling a task records its effects as reaching the user. */
    array_each (job, jobs_running(core))
        if ((*job)->stage->reports_mismatch) mark_mismatch_reported(core, (*job)->stage->output);
}

bool digests_admit(struct core *core, struct rdd_state *state, const struct executor_state *sender,
                   const struct message *report) {
    struct block_entry *entry = &state->blocks[report->block.block.partition];
    /* The program did not persist it, so it may differ each time, as any uncached partition may. */
    if (state->node->cached_globals) {
        if (report->block.memory_bytes || report->block.disk_bytes)
            entry->digest = report->block.digest;
        return true;
    }
    if (!entry->versioned_at) {
        entry->updates = accumulators_parse(report->payload);
        accumulators_add(core, entry->updates, 1);
        entry->digest = report->block.digest;
        entry->versioned_at = core_next_sequence(core);
        if (state->counted_epochs)
            state->counted_epochs[report->block.block.partition] = report->block.epoch;
    }
    if (entry->digest == report->block.digest) return true;
    LOG_EVENT(core, .kind = LOG_MISMATCH, .block = report->block.block, .peer = sender->peer);
    /* Reducers read only the copies that the driver lists. So when a task's second attempt gives
     * other map output while the first is still there, leaving it unlisted is enough. */
    if (is_shuffle(state) && entry->copy_count && entry->times_computed == 1 &&
        !directory_find_copy(entry, sender->peer.executor)) {
        outbox_send_drop(core, sender->peer, report->block.block);
        return false;
    }
    resolve_mismatch(core, state, report->block.block.partition);
    return false;
}

void digests_count_late(struct core *core, struct rdd_state *state, const struct message *report) {
    uint32_t partition = report->block.block.partition;
    if (!state->counted_epochs || partition >= state->node->partitions ||
        state->counted_epochs[partition] >= report->block.epoch)
        return;
    state->counted_epochs[partition] = report->block.epoch;
    struct update_list updates = accumulators_parse(report->payload);
    accumulators_add(core, updates, 1);
    free(updates.items);
}
