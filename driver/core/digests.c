/* Keeps two runs of a function from being mixed. A block's first report fixes its version. If
 * computing it again gives other records, all that derives from the old ones is made again, unless
 * some of that has reached the user: then the action fails. */
#include "driver/core/parts.h"

void digests_forget(struct block_entry *entry) {
    free(entry->updates);
    entry->updates = NULL;
    entry->update_count = 0;
    entry->born = 0;
}

void digests_note_effects(struct core *core, const struct stage *stage) {
    array_each (id, &stage->effects) {
        struct dataset *dataset = lineage_find(core, *id);
        if (dataset) dataset->delivered = core_moment(core);
    }
}

/* ---- Tracing a change down the lineage ---- */

static bool any_affected(const struct dataset *dataset, uint32_t first, uint32_t count) {
    return dataset->affected && memchr(dataset->affected + first, true, count);
}

static bool reads_affected(const struct core *core, const struct node *node, uint32_t partition) {
    for (uint32_t i = node_input_count(node, partition); i-- > 0;) {
        struct block_id input = node_input(node, partition, i);
        if (any_affected(lineage_find(core, input.node), input.partition, 1)) return true;
    }
    return false;
}

/* The family's first member has its `affected` filled in. */
static void trace(const struct core *core, const dataset_list *family) {
    for (size_t i = 1; i < family->count; i++) {
        struct dataset *dataset = family->items[i];
        const struct node *node = dataset->node;
        bool all =
            node->dependency == DEPENDS_SHUFFLE &&
            any_affected(lineage_find(core, node->parents[0].id), 0, node->parents[0].partitions);
        dataset->affected = xcalloc(node->partitions, sizeof(bool));
        for (uint32_t partition = 0; partition < node->partitions; partition++)
            dataset->affected[partition] = all || reads_affected(core, node, partition);
    }
}

enum old_versions {
    VERSIONS_KEPT,      /* a later computation is still held to them */
    VERSIONS_WITHDRAWN, /* as if never computed, so their updates are taken back */
    VERSIONS_OUTDATED
};

static void purge_affected(struct core *core, struct dataset *dataset, enum old_versions old) {
    for (uint32_t i = 0; dataset->blocks && i < dataset->node->partitions; i++) {
        if (!dataset->affected[i]) continue;
        struct block_entry *entry = &dataset->blocks[i];
        purge_block(core, dataset, i);
        if (old == VERSIONS_WITHDRAWN)
            accumulators_add(core, (struct update_list){entry->updates, entry->update_count}, -1);
        if (old == VERSIONS_KEPT) continue;
        digests_forget(entry);
        if (dataset->counted_epochs) dataset->counted_epochs[i] = 0;
    }
}

/* Undoes everything that the traced change affects, and ends the trace. */
static void undo(struct core *core, dataset_list *family, enum old_versions old,
                 const char *reason) {
    struct stage *stage;
    TAILQ_FOREACH (stage, &core->stages, link) {
        for (uint32_t i = 0; stage->dataset->affected && i < stage->slot_count; i++) {
            struct slot *slot = &stage->slots[i];
            bool used = slot->state == SLOT_RUNNING || slot->state == SLOT_DONE;
            if (used && stage->dataset->affected[slot_partition(slot)])
                stages_set_back(core, slot, reason);
        }
    }
    array_each (dataset, family) {
        purge_affected(core, *dataset, old);
        free((*dataset)->affected);
        (*dataset)->affected = NULL;
    }
    array_fini(family);
    stages_review_all(core);
}

void digests_invalidate(struct core *core, struct dataset *source) {
    dataset_list family = lineage_descendants(core, source);
    source->affected = xcalloc(source->node->partitions, sizeof(bool));
    memset(source->affected, true, source->node->partitions);
    trace(core, &family);
    array_each (dataset, &family)
        if ((*dataset)->stored)
            LOG_NOTE(core, .kind = NOTE_RDD_DROPPED, .block.node = (*dataset)->node->id);
    undo(core, &family, VERSIONS_OUTDATED, "its source was refreshed");
}

/* ---- A mismatch ---- */

/* When anything derived from the family's first member last reached the user. */
static moment last_delivery(struct core *core, const dataset_list *family) {
    struct stage *stage;
    TAILQ_FOREACH (stage, &core->stages, link)
        if (stage->running) digests_note_effects(core, stage);
    moment latest = 0;
    array_each (dataset, family) latest = MAX(latest, (*dataset)->delivered);
    return latest;
}

static bool has_reached_user(const struct dataset *dataset, uint32_t partition, moment delivery) {
    return delivery > MAX(dataset->blocks[partition].born, dataset->forgiven);
}

/* The user has been told, so the next action may work from new versions of all that this one read.
 */
static void forgive_ancestors(struct core *core, struct dataset *result) {
    moment walk = lineage_walk_from(core, result);
    for (struct dataset *dataset; (dataset = lineage_walk_next(core));) {
        dataset->forgiven = walk;
        lineage_walk_parents(core, walk, dataset);
    }
}

/* Whether any job failed. */
static bool charge_affected_jobs(struct core *core, bool fatal, const char *reason) {
    bool any = false;
    array_each (job, &core->jobs) {
        struct stage *stage = (*job)->stage;
        if (!any_affected(stage->dataset, stage->first_partition, stage->slot_count)) continue;
        /* Two stages that share a block with no room to be kept would undo each other for ever. */
        if (++(*job)->mismatches < MAX_MISMATCHES && !fatal) continue;
        stages_fail(core, stage, "%s", reason);
        stage->forgives = true;
        any = true;
    }
    return any;
}

static void resolve_mismatch(struct core *core, struct dataset *dataset, uint32_t partition) {
    dataset_list family = lineage_descendants(core, dataset);
    moment delivery = last_delivery(core, &family);
    bool fatal = has_reached_user(dataset, partition, delivery);
    /* Its other lost blocks would most likely differ too, so one round serves for all. */
    dataset->affected = xcalloc(dataset->node->partitions, sizeof(bool));
    for (uint32_t i = 0; i < dataset->node->partitions; i++)
        dataset->affected[i] = dataset->blocks[i].born && !dataset->blocks[i].copy_count &&
                               (fatal || !has_reached_user(dataset, i, delivery));
    dataset->affected[partition] = true;
    trace(core, &family);
    const char *reason = outbox_text(
        core,
        "partition %u of %s had to be computed again and gave different records%s; make its "
        "functions deterministic (rdd_random is), or checkpoint it",
        partition, node_describe(dataset->node).text,
        fatal ? ", after the first ones had reached the program" : "");
    bool untold = !charge_affected_jobs(core, fatal, reason) && fatal;
    undo(core, &family, untold ? VERSIONS_KEPT : VERSIONS_WITHDRAWN, reason);
    /* Only now, because abandoning a task counts as its last effect. */
    array_each (job, &core->jobs)
        if ((*job)->stage->forgives) forgive_ancestors(core, (*job)->stage->dataset);
}

bool digests_admit(struct core *core, struct dataset *dataset, const struct member *sender,
                   const struct message *report) {
    struct block_entry *entry = &dataset->blocks[report->block.block.partition];
    if (!entry->born) {
        struct update_list updates = accumulators_parse(report->payload);
        accumulators_add(core, updates, 1);
        entry->updates = updates.items;
        entry->update_count = updates.count;
        entry->digest = report->block.digest;
        entry->born = core_moment(core);
        if (dataset->counted_epochs)
            dataset->counted_epochs[report->block.block.partition] = report->block.epoch;
    }
    if (entry->digest == report->block.digest) return true;
    LOG_NOTE(core, .kind = NOTE_MISMATCH, .block = report->block.block, .peer = sender->peer);
    resolve_mismatch(core, dataset, report->block.block.partition);
    return false;
}

void digests_count_late(struct core *core, struct dataset *dataset, const struct message *report) {
    uint32_t partition = report->block.block.partition;
    if (!dataset->counted_epochs || partition >= dataset->node->partitions ||
        dataset->counted_epochs[partition] >= report->block.epoch)
        return;
    dataset->counted_epochs[partition] = report->block.epoch;
    struct update_list updates = accumulators_parse(report->payload);
    accumulators_add(core, updates, 1);
    free(updates.items);
}
