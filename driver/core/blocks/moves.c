#include "driver/core/blocks/moves.h"

#include "driver/core/blocks/placement.h"
#include "driver/core/blocks/repair.h"
#include "driver/core/outbox.h"
#include "driver/core/scheduler/attempts.h"

struct moves {
    ARRAY(uint32_t) newcomers; /* executors that have yet to be given their share */
    sequence_number last_map_move;
};

struct moves *moves_new(void) { return xcalloc(1, sizeof(struct moves)); }

void moves_free(struct moves *moves) {
    array_fini(&moves->newcomers);
    free(moves);
}

/* ---- Surplus copies ---- */

/* Whether the block is on as many hosts without that holder as its level needs. */
static bool keeps_its_hosts(const struct core *core, struct candidates holders, uint32_t index,
                            uint32_t wanted) {
    uint32_t needed = MIN(wanted, placement_count_hosts(core, &holders));
    holders.peers[index] = holders.peers[--holders.count];
    return placement_count_hosts(core, &holders) >= needed;
}

/* A copy that is being moved away goes first. Otherwise the oldest goes, since a second attempt may
 * have computed the block because it could not read that one. */
static uint32_t choose_surplus_holder(const struct core *core, const struct block_entry *entry,
                                      uint32_t wanted) {
    struct candidates holders = placement_holders(core, entry);
    const struct copy *oldest = NULL;
    for (uint32_t i = 0; i < holders.count; i++) {
        const struct copy *copy = &entry->copies[i];
        if (membership_executor(core, copy->at.executor)->evacuating) return copy->at.executor;
        if (!keeps_its_hosts(core, holders, i, wanted)) continue;
        if (copy->at.executor == entry->moving_from) return copy->at.executor;
        if (!oldest || copy->since < oldest->since) oldest = copy;
    }
    ASSERT(oldest);
    return oldest->at.executor;
}

void moves_copy_added(struct core *core, struct block_id block,
                      const struct executor_state *holder) {
    struct rdd_state *state = lineage_find(core, block.node);
    struct block_entry *entry = &state->blocks[block.partition];
    if (holder->evacuating) repairs_request(core, block);
    if (entry->copy_count <= wanted_copies(state)) return;
    uint32_t surplus = choose_surplus_holder(core, entry, wanted_copies(state));
    entry->had_surplus = true;
    directory_forget_copy(core, block, surplus);
    /* A task that misses a cached block asks where it is now, but a reducer would have to start
     * over. So a map output stays where it was too, unlisted, until its shuffle is dropped. */
    if (is_shuffle(state))
        core->moves->last_map_move = core_next_sequence(core);
    else
        outbox_send_drop(core, membership_executor(core, surplus)->peer, block);
}

bool moves_have_old_readers(const struct core *core) {
    return attempts_any_launched_before(core, core->moves->last_map_move);
}

/* ---- Evacuation ---- */

void moves_evacuate(struct core *core, struct executor_state *executor) {
    membership_begin_evacuation(executor);
    map_each (item, lineage_all(core)) {
        const struct rdd_state *state = item->value;
        for (uint32_t i = 0; state->stored && i < state->node->partitions; i++)
            if (directory_find_copy(&state->blocks[i], executor->peer.executor))
                repairs_request(core, (struct block_id){state->node->id, i});
    }
    repairs_unblock(core);
}

uint32_t moves_count_unmoved(const struct core *core, const struct executor_state *executor) {
    uint32_t count = 0;
    map_each (item, lineage_all(core)) {
        const struct rdd_state *state = item->value;
        for (uint32_t i = 0; state->stored && i < state->node->partitions; i++)
            count += directory_find_copy(&state->blocks[i], executor->peer.executor) &&
                     placement_staying_holders(core, &state->blocks[i]).count == 0;
    }
    return count;
}

/* ---- Rebalancing ---- */

/* How one RDD's copies are spread. An executor's fair share of them follows its threads. */
struct spread {
    uint32_t *held; /* by executor_index, as if the moves that were asked for had been made */
    uint64_t copies;
    uint64_t threads; /* of all usable executors */
};

/* The executor's copies less its fair share, in units of one over spread->threads. */
static int64_t excess(const struct spread *spread, const struct executor_state *executor) {
    return (int64_t)(spread->held[executor_index(executor)] * spread->threads) -
           (int64_t)(spread->copies * executor->hello.threads);
}

/* The holder that is furthest above its share, if a move from it to `to` makes the two more even
 * and leaves the block on as many hosts. */
static const struct executor_state *choose_donor(const struct core *core,
                                                 const struct spread *spread,
                                                 const struct block_entry *entry,
                                                 const struct executor_state *to) {
    struct candidates holders = placement_holders(core, entry);
    if (entry->repairing || placement_includes(&holders, to->peer)) return NULL;
    const struct executor_state *best = NULL;
    int64_t best_excess = MAX(excess(spread, to) + (int64_t)spread->threads, 0);
    for (uint32_t i = 0; i < holders.count; i++) {
        const struct executor_state *holder = membership_find(core, holders.peers[i]);
        struct candidates after = holders;
        after.peers[i] = to->peer;
        if (excess(spread, holder) <= best_excess ||
            placement_count_hosts(core, &after) < placement_count_hosts(core, &holders))
            continue;
        best = holder;
        best_excess = excess(spread, holder);
    }
    return best;
}

static const struct executor_state *neediest_newcomer(const struct core *core,
                                                      const struct spread *spread) {
    const struct executor_state *neediest = NULL;
    array_each (id, &core->moves->newcomers) {
        const struct executor_state *executor = membership_executor(core, *id);
        if (!executor_is_usable(executor) || excess(spread, executor) >= 0) continue;
        if (!neediest || excess(spread, executor) < excess(spread, neediest)) neediest = executor;
    }
    return neediest;
}

static void rebalance(struct core *core, const struct rdd_state *state) {
    struct spread spread = {.held = xcalloc(core_executor_count(core), sizeof *spread.held)};
    array_each (executor, membership_usable(core)) spread.threads += (*executor)->hello.threads;
    for (uint32_t i = 0; i < state->node->partitions; i++) {
        const struct block_entry *entry = &state->blocks[i];
        for (uint32_t j = 0; j < entry->copy_count; j++)
            spread.held[entry->copies[j].at.executor - 1]++;
        spread.copies += entry->copy_count;
    }
    for (struct block_id block = {state->node->id, 0}; block.partition < state->node->partitions;
         block.partition++) {
        const struct executor_state *to = neediest_newcomer(core, &spread);
        const struct executor_state *from =
            to ? choose_donor(core, &spread, &state->blocks[block.partition], to) : NULL;
        /* A newcomer may also be on the other host that a replica has lacked so far. */
        if (!from) {
            repairs_request(core, block);
            continue;
        }
        spread.held[executor_index(from)]--;
        spread.held[executor_index(to)]++;
        repairs_request_move(core, block, from, to);
    }
    free(spread.held);
}

void moves_rebalance_onto(struct core *core, const struct executor_state *executor) {
    array_push(&core->moves->newcomers, executor->peer.executor);
}

/* Shares are worked out from where the copies are, so that waits until none is on its way. */
void moves_tick(struct core *core) {
    if (!core->moves->newcomers.count || !repairs_are_idle(core)) return;
    map_each (item, lineage_all(core)) {
        const struct rdd_state *state = item->value;
        if (state->stored && !is_shuffle(state)) rebalance(core, state);
    }
    core->moves->newcomers.count = 0;
}
