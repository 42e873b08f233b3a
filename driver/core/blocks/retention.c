#include "driver/core/blocks/retention.h"

#include "driver/core/blocks/directory.h"
#include "driver/core/blocks/purge.h"
#include "driver/core/outbox.h"
#include "driver/core/scheduler/jobs.h"

/* Each block takes about a kilobyte of bookkeeping on its executor, outside the budget. Counting it
 * as this much keeps all of that to a small share of the budget, however tiny the blocks are. */
#define BLOCK_CHARGE (64 * KIB)
/* Old rounds are looked for whenever this much has been added. */
#define ROUND_GROWTH (16 * MIB)

enum {
    RECENT_JOBS = 16,
    /* This many stale RDDs are kept however large they are, since a loop's input is among them
     * after the first round. */
    ALWAYS_KEPT = 4,
    /* An RDD that is needed again and again is left alone in the end, so that recovery ends. */
    MAX_DROPS = 3
};

struct retention {
    ARRAY(uint32_t) tracked; /* ids of nodes that have something to drop */
    uint64_t growth;         /* since they were last looked at */
};

struct retention *retention_new(void) { return xcalloc(1, sizeof(struct retention)); }

void retention_free(struct retention *retention) {
    array_fini(&retention->tracked);
    free(retention);
}

void retention_note_read(struct rdd_state *state, uint64_t job) {
    struct usage_history *history = &state->history;
    if (job <= history->last_job) return;
    /* Computing lost blocks again is recovery, which does not predict another read. */
    bool reused =
        history->last_job && (is_shuffle(state) ? has_all_blocks(state) : state->stored > 0);
    history->longest_gap = reused ? MAX(history->longest_gap, job - history->last_job) : 0;
    history->last_job = job;
}

/* What a copy counts for. 0 if it is not one that may be dropped. */
static uint64_t charge_for(const struct rdd_state *state, uint64_t memory, uint64_t disk) {
    if (is_shuffle(state)) return memory + disk ? MAX(memory, disk) + BLOCK_CHARGE : 0;
    return state->node->level & RDD_AUTOMATIC && disk ? disk + BLOCK_CHARGE : 0;
}

/* rdd_try_map promises to run each record once, and keeps its outcomes as a shuffle. */
static bool holds_outcomes(struct core *core, const struct rdd_state *state) {
    const struct node *node = state->node;
    const struct rdd_state *parent =
        is_shuffle(state) && node->parent_count ? lineage_find(core, node->parents[0].id) : NULL;
    return parent && parent->node->op == OP_TRY_MAP;
}

void retention_receive_report(struct core *core, const struct block_report *report) {
    struct rdd_state *state = lineage_find(core, report->block.node);
    uint64_t charge = state ? charge_for(state, report->memory_bytes, report->disk_bytes) : 0;
    if (charge == 0 || state->history.drops == MAX_DROPS || holds_outcomes(core, state)) return;
    core->retention->growth += charge;
    if (!state->history.tracked) array_push(&core->retention->tracked, report->block.node);
    state->history.tracked = true;
}

static uint64_t charge_of_block(const struct rdd_state *state, uint32_t partition) {
    const struct block_entry *entry = &state->blocks[partition];
    uint64_t total = 0;
    for (uint32_t i = 0; i < entry->copy_count; i++)
        total +=
            charge_for(state, entry->copies[i].at.memory_bytes, entry->copies[i].at.disk_bytes);
    return total;
}

static uint64_t charge_of(const struct rdd_state *state) {
    uint64_t total = 0;
    for (uint32_t i = 0; state->blocks && i < state->node->partitions; i++)
        total += charge_of_block(state, i);
    return total;
}

static bool is_being_computed(const struct core *core, const struct rdd_state *state) {
    array_each (job, jobs_running(core))
        if ((*job)->stage->output == state) return true;
    return state->stage != NULL;
}

static bool is_superseded(struct core *core, struct rdd_state *start) {
    bool replaced = false;
    sequence_number walk = lineage_walk_from(core, start);
    for (struct rdd_state *state; (state = lineage_walk_next(core));) {
        if (is_being_computed(core, state)) return false;
        if (state != start && has_all_blocks(state))
            replaced = true;
        else if (state->children.count == 0 && !state->delivered)
            return false;
        else
            lineage_walk_children(core, walk, state);
    }
    return replaced;
}

/* `now` is the oldest job that is running. */
static bool is_stale(struct core *core, struct rdd_state *state, uint64_t now) {
    const struct usage_history *history = &state->history;
    uint64_t idle = now - MIN(now, history->last_job);
    if (state->stage || (history->longest_gap && idle <= 2 * history->longest_gap)) return false;
    return idle > RECENT_JOBS || is_superseded(core, state);
}

static void drop(struct core *core, struct rdd_state *state) {
    struct map told = {0};
    state->history.drops++;
    for (uint32_t i = 0; i < state->node->partitions; i++) {
        if (charge_of_block(state, i) == 0) continue;
        /* A shuffle's files go only when the whole of it is dropped. */
        struct block_id block = {state->node->id, is_shuffle(state) ? ALL_PARTITIONS : i};
        const struct block_entry *entry = &state->blocks[i];
        for (const struct copy *copy = entry->copies; copy < entry->copies + entry->copy_count;
             copy++)
            if (!map_put(&told, pair_key(copy->at.executor, block.partition), state))
                outbox_send_drop(core, membership_executor(core, copy->at.executor)->peer, block);
        directory_forget_copies(core, state, i);
    }
    map_fini(&told);
}

static int newest_first(const void *left, const void *right) {
    const struct rdd_state *a = *(struct rdd_state *const *)left;
    const struct rdd_state *b = *(struct rdd_state *const *)right;
    if (a->history.last_job != b->history.last_job)
        return a->history.last_job > b->history.last_job ? -1 : 1;
    return (a->node->id < b->node->id) - (a->node->id > b->node->id);
}

/* Stops tracking the nodes that have nothing left to drop, and returns those that are stale. */
static rdd_state_list find_stale(struct core *core, uint64_t now) {
    rdd_state_list stale = {0};
    for (size_t i = core->retention->tracked.count; i-- > 0;) {
        struct rdd_state *state = lineage_find(core, core->retention->tracked.items[i]);
        if (state && charge_of(state)) {
            if (is_stale(core, state, now)) array_push(&stale, state);
            continue;
        }
        if (state) state->history.tracked = false;
        array_swap_remove(&core->retention->tracked, i);
    }
    if (stale.count) qsort(stale.items, stale.count, sizeof(struct rdd_state *), newest_first);
    return stale;
}

/* Whether one of the stale RDDs that are always kept is a newer shuffle, made by the same call in
 * the program. */
static bool is_old_round(const rdd_state_list *stale, const struct rdd_state *state) {
    const struct node *node = state->node;
    for (size_t i = 0; is_shuffle(state) && node->site[0] && i < ALWAYS_KEPT; i++) {
        const struct node *kept = stale->items[i]->node;
        if (is_shuffle(stale->items[i]) && kept->id > node->id && !strcmp(kept->site, node->site))
            return true;
    }
    return false;
}

/* Looks only after an eighth of the limit has been added, and leaves room for that much. */
void retention_advance(struct core *core) {
    uint64_t limit = 2 * core_capacity(core).memory * membership_usable(core)->count;
    bool is_alone = !membership_executor(core, 2);
    uint64_t interval = is_alone ? MIN(limit / 8, ROUND_GROWTH) : limit / 8;
    if (core->retention->growth <= interval || !jobs_running(core)->count || purge_is_active(core))
        return;
    core->retention->growth = 0;
    uint64_t now = UINT64_MAX;
    array_each (job, jobs_running(core)) now = MIN(now, (*job)->id);
    rdd_state_list stale = find_stale(core, now);
    uint64_t total = 0;
    for (size_t i = 0; i < stale.count; i++) {
        total += charge_of(stale.items[i]);
        if (i < ALWAYS_KEPT) continue;
        bool may_go_early = is_alone && stale.items[i]->history.last_job >= now;
        if (total > limit - limit / 8 || (may_go_early && is_old_round(&stale, stale.items[i])))
            drop(core, stale.items[i]);
    }
    array_fini(&stale);
}
