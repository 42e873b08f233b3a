#include "driver/core/blocks/repair.h"

#include "driver/core/blocks/placement.h"
#include "driver/core/blocks/purge.h"
#include "driver/core/cluster/announcements.h"
#include "driver/core/outbox.h"
#include "driver/core/scheduler/jobs.h"

/* The program counts as having paused once no job has run for this long. */
#define PAUSE (20 * MILLISECOND)
/* How long repairs wait for a pause, before a few at a time run beside the jobs. */
#define LONGEST_WAIT SECOND

/* Repairs that may run at once for each usable executor, while a slow or draining executor's blocks
 * are being moved away. With several, no target is idle while its answer travels to the driver. */
enum { EVACUATIONS_AT_ONCE = 4 };

/* A block that may need another copy. */
struct block_repair {
    struct block_id block;
    uint32_t epoch;    /* of its node; the repair lapses when that changes */
    uint32_t cursor;   /* where the search for a target begins */
    uint32_t refusals; /* by the candidates that were asked so far */
    uint32_t tries;    /* limited, since a target may accept each copy and then evict it */
    bool is_move;      /* to `target`, which is already chosen */
    struct peer source;
    struct peer target;
    uint64_t started;
};

struct repairs {
    ARRAY(struct block_repair) queued;
    ARRAY(struct block_repair) running;
    ARRAY(struct block_repair) blocked; /* no executor could take the copy */
    size_t blocked_after_pruning;
    uint64_t queued_since; /* in awake time */
    uint64_t busy_at;      /* awake time when a job last ran */
    bool awaited;          /* by rdd_await_copies */
    uint64_t barrier;      /* that was sent for the latest rdd_await_copies */
    uint32_t cursor;       /* where the next repair's search for a target begins */
    bool evacuating;       /* some executor's blocks are being moved away */
    uint32_t restored;     /* copies, since the user was last told */
};

struct repairs *repairs_new(void) { return xcalloc(1, sizeof(struct repairs)); }

void repairs_free(struct repairs *repairs) {
    array_fini(&repairs->queued);
    array_fini(&repairs->running);
    array_fini(&repairs->blocked);
    free(repairs);
}

bool repairs_are_running(const struct core *core) { return core->repairs->running.count > 0; }

bool repairs_are_idle(const struct core *core) {
    return !core->repairs->queued.count && !core->repairs->running.count;
}

void repairs_await(struct core *core) {
    core->repairs->awaited = true;
    core->repairs->barrier = barrier_send(core, NULL);
}

bool core_has_heard_all(const struct core *core) {
    return barrier_answered_by_all(core, core->repairs->barrier);
}

/* NULL once the RDD has been released or unpersisted. */
static struct block_entry *entry_of(const struct core *core, const struct block_repair *repair) {
    struct block_entry *entry = directory_entry(core, repair->block);
    return entry && core_node(core, repair->block.node)->epoch == repair->epoch ? entry : NULL;
}

/* Whether the block has too few copies, or has them on too few hosts. A block with no copy at all
 * cannot be repaired; the next task that needs it computes it from its lineage. */
static bool lacks_copy(const struct core *core, const struct block_repair *repair) {
    const struct block_entry *entry = entry_of(core, repair);
    if (!entry || entry->copy_count == 0) return false;
    struct candidates holders = placement_staying_holders(core, entry);
    uint32_t wanted = wanted_copies(lineage_find(core, repair->block.node));
    return holders.count < wanted ||
           placement_count_hosts(core, &holders) < MIN(wanted, membership_host_count(core));
}

static void enqueue(struct core *core, struct block_entry *entry, struct block_repair repair) {
    entry->repairing = true;
    if (repairs_are_idle(core))
        core->repairs->queued_since = core->repairs->busy_at = core->awake_time;
    repair.epoch = core_node(core, repair.block.node)->epoch;
    array_push(&core->repairs->queued, repair);
}

void repairs_request(struct core *core, struct block_id block) {
    struct block_entry *entry = directory_entry(core, block);
    if (!entry || entry->repairing) return;
    if (wanted_copies(lineage_find(core, block.node)) > 1 ||
        placement_staying_holders(core, entry).count < entry->copy_count)
        enqueue(core, entry, (struct block_repair){.block = block});
}

void repairs_request_move(struct core *core, struct block_id block,
                          const struct executor_state *from, const struct executor_state *to) {
    struct block_entry *entry = directory_entry(core, block);
    ASSERT(entry && !entry->repairing);
    entry->moving_from = from->peer.executor;
    enqueue(core, entry,
            (struct block_repair){
                .block = block, .is_move = true, .source = from->peer, .target = to->peer});
}

/* Whether or not the move was made, what is left is an ordinary check of the block's copies. */
static void end_move(const struct core *core, struct block_repair *repair) {
    struct block_entry *entry = entry_of(core, repair);
    if (entry) entry->moving_from = 0;
    repair->is_move = false;
}

/* Queues the repair again either way, since the block may lack more than one copy. */
static void end_repair(struct core *core, size_t index, bool succeeded) {
    struct block_repair repair = core->repairs->running.items[index];
    array_swap_remove(&core->repairs->running, index);
    LOG_EVENT(core, .kind = LOG_REPAIR, .block = repair.block, .peer = repair.target,
              .ok = succeeded, .source = repair.source.executor,
              .nanoseconds = core->now - repair.started);
    const struct executor_state *source = membership_executor(core, repair.source.executor);
    core->repairs->restored += succeeded && !repair.is_move && !source->evacuating;
    /* A failure counts as the target's refusal only if the source still has the block and the
     * target is still up. */
    struct candidates holders = placement_holders(core, entry_of(core, &repair));
    bool refused = !succeeded && !repair.is_move && placement_includes(&holders, repair.source) &&
                   membership_find(core, repair.target);
    repair.refusals = refused ? repair.refusals + 1 : 0;
    repair.tries++;
    end_move(core, &repair);
    array_push(&core->repairs->queued, repair);
}

void repairs_receive_end(struct core *core, const struct executor_state *target,
                         const struct repair *ended) {
    for (size_t i = 0; i < core->repairs->running.count; i++) {
        const struct block_repair *repair = &core->repairs->running.items[i];
        if (!peer_equal(repair->target, target->peer) || repair->block.node != ended->block.node ||
            repair->block.partition != ended->block.partition || repair->epoch != ended->epoch)
            continue;
        end_repair(core, i, ended->succeeded);
        return;
    }
}

void repairs_executors_changed(struct core *core) {
    for (size_t i = core->repairs->running.count; i-- > 0;)
        if (!membership_find(core, core->repairs->running.items[i].target))
            end_repair(core, i, false);
    repairs_unblock(core);
}

void repairs_unblock(struct core *core) {
    core->repairs->evacuating = false;
    executors_each (executor, core)
        core->repairs->evacuating |= executor->evacuating && executor->status == EXECUTOR_UP;
    if (!core->repairs->queued.count) core->repairs->queued_since = core->awake_time;
    while (core->repairs->blocked.count)
        array_push(&core->repairs->queued, array_pop(&core->repairs->blocked));
    array_each (repair, &core->repairs->queued) repair->refusals = repair->tries = 0;
    array_each (repair, &core->repairs->running) repair->refusals = repair->tries = 0;
}

static void send_repair(struct core *core, struct block_repair repair) {
    repair.started = core->now;
    array_push(&core->repairs->running, repair);
    announcements_flush(core);
    outbox_send(
        core, repair.target,
        (struct message){
            .kind = MSG_REPAIR,
            .repair = {.block = repair.block, .epoch = repair.epoch, .source = repair.source}});
}

/* The holders take turns, but a slow one is the source only if all are slow. */
static struct peer choose_source(const struct core *core, const struct block_entry *entry,
                                 uint32_t turn) {
    struct candidates holders = placement_holders(core, entry);
    ASSERT(holders.count > 0);
    for (uint32_t i = 0; i < holders.count; i++) {
        struct peer holder = holders.peers[(turn + i) % holders.count];
        if (!membership_executor(core, holder.executor)->slow) return holder;
    }
    return holders.peers[turn % holders.count];
}

static bool can_move(const struct core *core, const struct block_repair *repair) {
    struct candidates holders = placement_holders(core, entry_of(core, repair));
    const struct executor_state *target = membership_find(core, repair->target);
    return target && executor_is_usable(target) && placement_includes(&holders, repair->source) &&
           !placement_includes(&holders, repair->target);
}

static void start_repair(struct core *core, struct block_repair repair) {
    if (repair.is_move && can_move(core, &repair)) {
        send_repair(core, repair);
        return;
    }
    end_move(core, &repair);
    struct block_entry *entry = entry_of(core, &repair);
    if (!lacks_copy(core, &repair) || repair.tries >= 2 * MAX_CANDIDATES) {
        if (entry) entry->repairing = false;
        return;
    }
    struct candidates holders = placement_staying_holders(core, entry);
    uint32_t wanted = wanted_copies(lineage_find(core, repair.block.node));
    /* After a refusal the same list is made again, and the next in it is asked. */
    if (!repair.refusals) repair.cursor = core->repairs->cursor;
    uint32_t cursor = repair.cursor;
    struct candidates targets = placement_choose(core, &holders, wanted, &cursor);
    if (!repair.refusals) core->repairs->cursor = cursor;
    if (repair.refusals >= targets.count) {
        array_push(&core->repairs->blocked, repair);
        return;
    }
    repair.source = choose_source(core, entry, repair.refusals);
    repair.target = targets.peers[repair.refusals];
    send_repair(core, repair);
}

/* How many repairs may be running now: one for each executor in a pause, a quarter of that beside
 * the jobs once repairs have waited too long, and otherwise none. */
static size_t allowed_at_once(const struct core *core) {
    /* The extra one lets a repair start even with no usable executor. It is then blocked, which
     * empties the queue and so lets a drain end. */
    if (core->repairs->evacuating) return EVACUATIONS_AT_ONCE * membership_usable(core)->count + 1;
    bool paused = core->repairs->awaited || core->awake_time - core->repairs->busy_at >= PAUSE;
    if (!jobs_running(core)->count && paused) return membership_usable(core)->count;
    bool overdue = core->awake_time - core->repairs->queued_since >= LONGEST_WAIT;
    return overdue || core->repairs->awaited ? divide_up(membership_usable(core)->count, 4) : 0;
}

/* Forgets the blocked repairs of RDDs that were released or unpersisted since. Doing so each time
 * their number doubles keeps the cost per repair constant. */
static void prune_blocked(struct core *core) {
    if (core->repairs->blocked.count < 2 * core->repairs->blocked_after_pruning + 64) return;
    for (size_t i = core->repairs->blocked.count; i-- > 0;)
        if (!entry_of(core, &core->repairs->blocked.items[i]))
            array_swap_remove(&core->repairs->blocked, i);
    core->repairs->blocked_after_pruning = core->repairs->blocked.count;
}

void repairs_advance(struct core *core) {
    if (jobs_running(core)->count) core->repairs->busy_at = core->awake_time;
    if (core->stopping || purge_is_active(core)) return;
    while (core->repairs->queued.count && core->repairs->running.count < allowed_at_once(core))
        start_repair(core, array_pop(&core->repairs->queued));
    if (!repairs_are_idle(core)) return;
    if (core->repairs->restored)
        outbox_log(core, (struct log_event){.kind = LOG_COPIES_RESTORED,
                                            .count = core->repairs->restored});
    core->repairs->restored = 0;
    if (core->repairs->awaited && core_has_heard_all(core)) core->repairs->awaited = false;
    prune_blocked(core);
}
