#include "driver/core/blocks/directory.h"

#include "driver/core/blocks/digests.h"
#include "driver/core/blocks/map_list.h"
#include "driver/core/blocks/moves.h"
#include "driver/core/blocks/node_delivery.h"
#include "driver/core/blocks/placement.h"
#include "driver/core/blocks/repair.h"
#include "driver/core/outbox.h"

#include <inttypes.h>

/* A block whose sender has reported making replicas, which their holders may have yet to report. */
struct pending_replicas {
    struct block_id block;
    uint32_t copies;  /* that the block will have once they are all reported */
    uint64_t barrier; /* after whose answers no report can still be on its way, or 0 */
};

struct directory {
    ARRAY(struct pending_replicas) pending;
    uint64_t recent_loss_until; /* awake time until which a lost executor explains a missing copy */
    uint64_t disk_failures;
};

struct directory *directory_new(void) { return xcalloc(1, sizeof(struct directory)); }

void directory_free(struct directory *directory) {
    array_fini(&directory->pending);
    free(directory);
}

static bool follows_recent_loss(const struct core *core) {
    return core->awake_time < core->directory->recent_loss_until;
}

struct block_entry *directory_entry(const struct core *core, struct block_id block) {
    struct rdd_state *state = lineage_find(core, block.node);
    if (!state || !state->blocks || block.partition >= state->node->partitions) return NULL;
    return &state->blocks[block.partition];
}

void directory_open(struct rdd_state *state) {
    state->blocks = xcalloc(state->node->partitions, sizeof *state->blocks);
    if (state->node->epoch && !state->counted_epochs)
        state->counted_epochs = xcalloc(state->node->partitions, sizeof *state->counted_epochs);
}

void directory_close(struct rdd_state *state) {
    for (uint32_t i = 0; state->blocks && i < state->node->partitions; i++) {
        free(state->blocks[i].copies);
        digests_forget(&state->blocks[i]);
    }
    free(state->blocks);
    map_list_free(state);
    state->blocks = NULL;
    state->stored = state->replicated = 0;
}

/* ---- Copies ---- */

struct copy *directory_find_copy(const struct block_entry *entry, uint32_t executor) {
    for (uint32_t i = 0; i < entry->copy_count; i++)
        if (entry->copies[i].at.executor == executor) return &entry->copies[i];
    return NULL;
}

static struct copy *add_copy(struct rdd_state *state, struct block_entry *entry) {
    entry->copies = xrealloc(entry->copies, ++entry->copy_count * sizeof *entry->copies);
    state->stored += entry->copy_count == 1;
    state->replicated += entry->copy_count == wanted_copies(state);
    return &entry->copies[entry->copy_count - 1];
}

static void remove_copy(struct core *core, struct rdd_state *state, uint32_t partition,
                        struct copy *copy) {
    struct block_entry *entry = &state->blocks[partition];
    ASSERT(copy >= entry->copies && copy < entry->copies + entry->copy_count);
    state->stored -= entry->copy_count == 1;
    state->replicated -= entry->copy_count == wanted_copies(state);
    *copy = entry->copies[--entry->copy_count];
    map_list_invalidate(core, state);
    if (entry->copy_count == 0) stages_map_output_lost(core, state, partition);
}

static void log_change(struct core *core, struct block_id block, rdd_copy copy,
                       const char *change) {
    LOG_EVENT(core, .kind = LOG_BLOCK, .block = block, .copy = copy, .text = change,
              .count = directory_entry(core, block)->copy_count);
}

static void discard_copy(struct core *core, struct rdd_state *state, uint32_t partition,
                         struct copy *copy) {
    rdd_copy gone = {.executor = copy->at.executor};
    remove_copy(core, state, partition, copy);
    log_change(core, (struct block_id){state->node->id, partition}, gone, "dropped");
}

void directory_forget_copy(struct core *core, struct block_id block, uint32_t executor) {
    struct rdd_state *state = lineage_find(core, block.node);
    discard_copy(core, state, block.partition,
                 directory_find_copy(&state->blocks[block.partition], executor));
}

void directory_forget_copies(struct core *core, struct rdd_state *state, uint32_t partition) {
    struct block_entry *entry = &state->blocks[partition];
    while (entry->copy_count) discard_copy(core, state, partition, entry->copies);
}

void directory_drop_unreadable(struct core *core, struct block_id missing,
                               const struct executor_state *holder, sequence_number launched) {
    struct rdd_state *state = lineage_find(core, missing.node);
    if (!state || !state->blocks) return;
    bool all = missing.partition == ALL_PARTITIONS;
    uint32_t end = state->node->partitions;
    if (!all) end = MIN(end, missing.partition + 1);
    for (uint32_t i = all ? 0 : missing.partition; i < end; i++) {
        struct copy *copy = directory_find_copy(&state->blocks[i], holder->peer.executor);
        /* A newer copy already replaces the one that the task missed. */
        if (!copy || copy->since > launched) continue;
        discard_copy(core, state, i, copy);
        outbox_send_drop(core, holder->peer, (struct block_id){missing.node, i});
    }
}

static uint32_t remove_copies_on(struct core *core, struct rdd_state *state,
                                 const struct executor_state *executor) {
    uint32_t held = 0;
    for (uint32_t i = 0; state->stored && i < state->node->partitions; i++) {
        struct copy *copy = directory_find_copy(&state->blocks[i], executor->peer.executor);
        if (copy || state->blocks[i].awaits_sender)
            repairs_request(core, (struct block_id){state->node->id, i});
        if (!copy) continue;
        if (executor->status == EXECUTOR_UP)
            discard_copy(core, state, i, copy);
        else
            remove_copy(core, state, i, copy);
        held++;
    }
    if (held && executor->status == EXECUTOR_UP)
        outbox_send_drop(core, executor->peer, (struct block_id){state->node->id, ALL_PARTITIONS});
    return held;
}

struct holdings directory_remove_executor(struct core *core,
                                          const struct executor_state *executor) {
    struct holdings held = {0};
    core->directory->recent_loss_until = core->awake_time + core->config.heartbeat_timeout;
    map_each (entry, lineage_all(core)) {
        uint32_t count = remove_copies_on(core, entry->value, executor);
        *(is_shuffle(entry->value) ? &held.map_outputs : &held.blocks) += count;
    }
    /* It may have held replicas that it had yet to report. */
    array_each (pending, &core->directory->pending) repairs_request(core, pending->block);
    stages_recheck_all(core);
    return held;
}

/* ---- Reports ---- */

static bool is_held(const struct block_report *report) {
    return report->memory_bytes || report->off_heap_bytes || report->disk_bytes;
}

/* Whether the report is of a new copy, and so carries the digest of its records. */
static bool is_new_copy(const struct block_report *report) {
    return report->event == BLOCK_COMPUTED || report->event == BLOCK_COPIED;
}

static void log_shortfall(struct core *core, struct block_id block, uint32_t copies) {
    LOG_EVENT(core, .kind = LOG_SHORTFALL, .block = block, .count = copies,
              .wanted = wanted_copies(lineage_find(core, block.node)));
}

static void report_shortfall(struct core *core, struct rdd_state *state, struct block_id block,
                             uint32_t copies) {
    uint32_t wanted = wanted_copies(state);
    log_shortfall(core, block, copies);
    if (state->warned_of_shortfall || follows_recent_loss(core)) return;
    state->warned_of_shortfall = true;
    const char *cause =
        core->config.executor_count < wanted
            ? "the job has too few executors; start more with RDD_EXECUTORS or mpirun"
            : "no other executor could take one just then";
    outbox_warn(
        core, 0,
        outbox_text(core, "partition %u of %s has %u of the %u copies its level asks for: %s",
                    block.partition, node_describe(state->node).text, copies, wanted, cause));
}

/* Follows the report of a computed block. Replicas that their holders have yet to report become
 * pending, and a repair is requested if fewer were made than the level asks for. */
static void check_replicas(struct core *core, struct rdd_state *state,
                           const struct block_report *report) {
    uint32_t made = report->copy_count + is_held(report);
    const struct block_entry *entry = &state->blocks[report->block.partition];
    uint32_t known = entry->copy_count;
    /* Copies from an earlier computation would be mistaken for the new replicas. No count of copies
     * then proves that those were reported, and only a barrier ends the wait. */
    uint32_t expected = report->copy_count && entry->times_computed > 1 ? UINT32_MAX : made;
    if (known < expected)
        array_push(&core->directory->pending,
                   (struct pending_replicas){.block = report->block, .copies = expected});
    if (made == 0 || MAX(made, known) >= wanted_copies(state)) return;
    report_shortfall(core, state, report->block, MAX(made, known));
    repairs_request(core, report->block);
}

bool directory_all_replicas_reported(struct core *core) {
    while (core->directory->pending.count) {
        struct pending_replicas pending = array_last(&core->directory->pending);
        const struct block_entry *entry = directory_entry(core, pending.block);
        if (entry && entry->copy_count < pending.copies) return false;
        core->directory->pending.count--;
    }
    return true;
}

void directory_expect_replicas_by(struct core *core, uint64_t barrier) {
    array_each (pending, &core->directory->pending)
        if (!pending->barrier) pending->barrier = barrier;
}

void directory_expire_replicas(struct core *core, uint64_t barrier) {
    for (size_t i = core->directory->pending.count; i-- > 0;) {
        struct pending_replicas pending = core->directory->pending.items[i];
        if (!pending.barrier || pending.barrier > barrier) continue;
        array_swap_remove(&core->directory->pending, i);
        const struct block_entry *entry = directory_entry(core, pending.block);
        if (!entry || entry->copy_count == 0) continue;
        uint32_t wanted = wanted_copies(lineage_find(core, pending.block.node));
        if (entry->copy_count < MIN(pending.copies, wanted))
            log_shortfall(core, pending.block, entry->copy_count);
    }
}

static void apply_report(struct core *core, struct rdd_state *state, uint32_t executor,
                         const struct block_report *report) {
    static const char *const changes[] = {[BLOCK_COMPUTED] = "computed",
                                          [BLOCK_COPIED] = "copied",
                                          [BLOCK_MOVED] = "moved",
                                          [BLOCK_CORRUPT] = "corrupt"};
    struct block_entry *entry = &state->blocks[report->block.partition];
    struct copy *copy = directory_find_copy(entry, executor);
    /* The driver has dropped this copy already, and the MSG_DROP is on its way to the holder. */
    if (!copy && !is_new_copy(report)) return;
    rdd_copy at = {executor, report->memory_bytes, report->off_heap_bytes, report->disk_bytes};
    if (is_held(report)) {
        if (!copy) copy = add_copy(state, entry);
        if (is_new_copy(report)) copy->since = core_next_sequence(core);
        copy->at = at;
    } else if (copy) {
        remove_copy(core, state, report->block.partition, copy);
    }
    bool evicted = report->event == BLOCK_MOVED && !is_held(report);
    log_change(core, report->block, at, evicted ? "evicted" : changes[report->event]);
    if (report->choice != AUTO_NO_CHOICE)
        LOG_EVENT(core, .kind = LOG_AUTO_CHOICE, .peer.executor = executor, .report = report);
}

void directory_receive_report(struct core *core, const struct executor_state *sender,
                              const struct message *message) {
    const struct block_report *report = &message->block;
    struct rdd_state *state = lineage_find(core, report->block.node);
    struct block_entry *entry = state ? directory_entry(core, report->block) : NULL;
    if (state && report->epoch != state->node->epoch) {
        if (report->event == BLOCK_COMPUTED) digests_count_late(core, state, message);
        /* An executor that arrived after the change has yet to hear of the epoch that drops this.
         */
        if (report->event == BLOCK_COPIED) node_delivery_send(core, state, sender);
        return;
    }
    if (entry && entry->purging) return;
    if (entry && is_new_copy(report) && !digests_admit(core, state, sender, message)) return;
    if (!entry || sender->excluded) {
        if (is_held(report)) outbox_send_drop(core, sender->peer, report->block);
        return;
    }
    apply_report(core, state, sender->peer.executor, report);
    if (is_new_copy(report) && is_held(report)) moves_copy_added(core, report->block, sender);
    entry->awaits_sender |=
        report->event == BLOCK_COPIED && wanted_copies(state) > 1 && entry->copy_count == 1;
    /* The holder of its other copy may have been lost before it could report. */
    bool may_lack_copy = is_new_copy(report) && follows_recent_loss(core);
    may_lack_copy |= entry->had_surplus && report->event == BLOCK_MOVED && !is_held(report);
    entry->had_surplus &= is_held(report);
    if (report->event == BLOCK_CORRUPT || may_lack_copy) repairs_request(core, report->block);
    if (report->event == BLOCK_CORRUPT && entry->repairing) repairs_unblock(core);
    if (report->event != BLOCK_COMPUTED) return;
    entry->awaits_sender = false;
    entry->did_not_fit = !is_held(report) && report->copy_count == 0;
    entry->times_computed++;
    check_replicas(core, state, report);
}

void directory_record_access(struct core *core, uint32_t executor,
                             const struct node_metrics *metrics) {
    struct block_entry *entry = directory_entry(core, metrics->block);
    if (!entry) return;
    entry->last_access = metrics->access;
    entry->last_executor = executor;
}

void directory_receive_disk_failure(struct core *core, const struct executor_state *sender,
                                    const struct message *message) {
    if (core->directory->disk_failures++ == 0)
        outbox_warn(core, sender->peer.executor, outbox_payload_text(core, message->payload));
}

void directory_report_disk_failures(struct core *core) {
    uint64_t count = core->directory->disk_failures;
    if (count > 1)
        outbox_warn(
            core, 0,
            outbox_text(core, "in all, a disk refused a cached block %" PRIu64 " times", count));
}

/* ---- Questions ---- */

bool core_has_all_copies(const struct core *core, uint32_t node) {
    const struct rdd_state *state = lineage_find(core, node);
    return !state || state->replicated == state->stored;
}

static rdd_block describe_block(const struct block_entry *entry, rdd_copy *copies,
                                rdd_storage *totals) {
    for (uint32_t i = 0; i < entry->copy_count; i++) {
        copies[i] = entry->copies[i].at;
        totals->memory_bytes += copies[i].memory_bytes + copies[i].off_heap_bytes;
        totals->disk_bytes += copies[i].disk_bytes;
    }
    totals->times_computed += entry->times_computed;
    return (rdd_block){.copy_count = entry->copy_count,
                       .copies = copies,
                       .times_computed = entry->times_computed,
                       .last_access = entry->last_access,
                       .last_executor = entry->last_executor};
}

rdd_storage *core_storage(const struct core *core, uint32_t node) {
    const struct rdd_state *state = lineage_find(core, node);
    if (!state) return NULL;
    uint32_t partitions = state->node->partitions;
    uint32_t entries = state->blocks ? partitions : 0;
    size_t size = sizeof(rdd_storage) + partitions * sizeof(rdd_block);
    for (uint32_t i = 0; i < entries; i++) size += state->blocks[i].copy_count * sizeof(rdd_copy);
    rdd_storage *storage = xcalloc(1, size);
    rdd_block *blocks = (rdd_block *)(storage + 1);
    rdd_copy *copies = (rdd_copy *)(blocks + partitions);
    *storage = (rdd_storage){.level = state->node->level,
                             .partitions = partitions,
                             .blocks = blocks,
                             .cached_partitions = state->stored};
    for (uint32_t i = 0; i < entries; i++) {
        blocks[i] = describe_block(&state->blocks[i], copies, storage);
        copies += blocks[i].copy_count;
    }
    return storage;
}
