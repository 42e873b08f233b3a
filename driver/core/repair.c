/* Restores copies that were lost, corrupt or never made. An eviction asks for no repair.
 *
 * Copying competes with the tasks that a user is waiting for, most of all just after a loss. So it
 * waits for a pause between jobs, and a program that never pauses gets a trickle. */
#include "driver/core/parts.h"

#define PAUSE (20 * MILLISECOND)
#define PATIENCE SECOND

/* NULL once the RDD has been released or unpersisted. */
static struct block_entry *entry_of(const struct core *core, const struct mend *mend) {
    struct block_entry *entry = directory_entry(core, mend->block);
    return entry && core_node(core, mend->block.node)->epoch == mend->epoch ? entry : NULL;
}

static bool is_short(const struct core *core, const struct mend *mend) {
    const struct block_entry *entry = entry_of(core, mend);
    if (!entry || entry->copy_count == 0) return false;
    struct candidates holders = placement_holders(core, entry);
    uint32_t wanted = dataset_wanted_copies(lineage_find(core, mend->block.node));
    return holders.count < wanted ||
           placement_count_hosts(core, &holders) < MIN(wanted, core->host_count);
}

void repair_request(struct core *core, struct block_id block) {
    struct block_entry *entry = directory_entry(core, block);
    if (!entry || entry->repairing || dataset_wanted_copies(lineage_find(core, block.node)) < 2)
        return;
    entry->repairing = true;
    if (!core->repair.due.count && !core->repair.active.count)
        core->repair.due_since = core->repair.busy_at = core->watched;
    array_push(&core->repair.due,
               (struct mend){.block = block, .epoch = core_node(core, block.node)->epoch});
}

static void conclude(struct core *core, size_t index, bool succeeded) {
    struct mend mend = core->repair.active.items[index];
    array_swap_remove(&core->repair.active, index);
    LOG_NOTE(core, .kind = NOTE_REPAIR, .block = mend.block, .peer = mend.target, .ok = succeeded,
             .source = mend.source.executor, .nanoseconds = core->now - mend.started);
    core->repair.restored += succeeded;
    /* With the source gone, the fault was not the target's. */
    struct candidates holders = placement_holders(core, entry_of(core, &mend));
    bool refused = !succeeded && placement_includes(&holders, mend.source) &&
                   membership_find(core, mend.target);
    mend.refusals = refused ? mend.refusals + 1 : 0;
    mend.tries++;
    array_push(&core->repair.due, mend);
}

void repair_ended(struct core *core, const struct member *target, const struct repair *repair) {
    for (size_t i = 0; i < core->repair.active.count; i++) {
        const struct mend *mend = &core->repair.active.items[i];
        if (!peer_equal(mend->target, target->peer) || mend->block.node != repair->block.node ||
            mend->block.partition != repair->block.partition || mend->epoch != repair->epoch)
            continue;
        conclude(core, i, repair->succeeded);
        return;
    }
}

void repair_workers_changed(struct core *core) {
    for (size_t i = core->repair.active.count; i-- > 0;)
        if (!membership_find(core, core->repair.active.items[i].target)) conclude(core, i, false);
    repair_reconsider(core);
}

void repair_reconsider(struct core *core) {
    if (!core->repair.due.count) core->repair.due_since = core->watched;
    while (core->repair.parked.count)
        array_push(&core->repair.due, array_pop(&core->repair.parked));
    array_each (mend, &core->repair.due) mend->refusals = mend->tries = 0;
    array_each (mend, &core->repair.active) mend->refusals = mend->tries = 0;
}

static void start(struct core *core, struct mend mend) {
    struct block_entry *entry = entry_of(core, &mend);
    if (!is_short(core, &mend) || mend.tries >= 2 * MAX_CANDIDATES) {
        if (entry) entry->repairing = false;
        return;
    }
    struct candidates holders = placement_holders(core, entry);
    uint32_t wanted = dataset_wanted_copies(lineage_find(core, mend.block.node));
    /* After a refusal the same list is made again, and the next in it is asked. */
    if (!mend.refusals) mend.cursor = core->repair.cursor;
    uint32_t cursor = mend.cursor;
    struct candidates targets = placement_choose(core, &holders, wanted, &cursor);
    if (!mend.refusals) core->repair.cursor = cursor;
    if (mend.refusals >= targets.count) {
        array_push(&core->repair.parked, mend);
        return;
    }
    mend.source = holders.peers[mend.refusals % holders.count];
    mend.target = targets.peers[mend.refusals];
    mend.started = core->now;
    array_push(&core->repair.active, mend);
    outbox_flush_notices(core);
    outbox_send(core, mend.target,
                (struct message){
                    .kind = MSG_REPAIR,
                    .repair = {.block = mend.block, .epoch = mend.epoch, .source = mend.source}});
}

static size_t allowed_at_once(const struct core *core) {
    bool paused = core->repair.awaited || core->watched - core->repair.busy_at >= PAUSE;
    if (!core->jobs.count && paused) return core->workers.count;
    bool overdue = core->watched - core->repair.due_since >= PATIENCE;
    return overdue || core->repair.awaited ? divide_up(core->workers.count, 4) : 0;
}

/* Blocks that were released or unpersisted while they were parked. */
static void prune_parked(struct core *core) {
    if (core->repair.parked.count < 2 * core->repair.parked_after_pruning + 64) return;
    for (size_t i = core->repair.parked.count; i-- > 0;)
        if (!entry_of(core, &core->repair.parked.items[i]))
            array_swap_remove(&core->repair.parked, i);
    core->repair.parked_after_pruning = core->repair.parked.count;
}

void repair_advance(struct core *core) {
    if (core->jobs.count) core->repair.busy_at = core->watched;
    if (core->stopping || purge_is_active(core)) return;
    while (core->repair.due.count && core->repair.active.count < allowed_at_once(core))
        start(core, array_pop(&core->repair.due));
    if (core->repair.due.count || core->repair.active.count) return;
    if (core->repair.restored)
        outbox_note(core,
                    (struct note){.kind = NOTE_COPIES_RESTORED, .count = core->repair.restored});
    core->repair.restored = 0;
    if (core->repair.awaited && core_has_heard_all(core)) core->repair.awaited = false;
    prune_parked(core);
}
