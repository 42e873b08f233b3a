#include "driver/core/blocks/placement.h"

#include "driver/core/outbox.h"

struct placement {
    ARRAY(uint32_t) cursors; /* by executor_index: where the search for its next replica begins */
};

struct placement *placement_new(void) { return xcalloc(1, sizeof(struct placement)); }

void placement_free(struct placement *placement) {
    array_fini(&placement->cursors);
    free(placement);
}

void placement_add_executor(struct core *core, const struct executor_state *executor) {
    array_push(&core->placement->cursors, executor->peer.executor);
}

bool placement_includes(const struct candidates *list, struct peer peer) {
    for (uint32_t i = 0; i < list->count; i++)
        if (peer_equal(list->peers[i], peer)) return true;
    return false;
}

static bool shares_host(const struct core *core, const struct candidates *list,
                        const struct executor_state *executor) {
    for (uint32_t i = 0; i < list->count; i++)
        if (membership_executor(core, list->peers[i].executor)->host == executor->host) return true;
    return false;
}

uint32_t placement_count_hosts(const struct core *core, const struct candidates *list) {
    struct candidates distinct = {0};
    for (uint32_t i = 0; i < list->count; i++)
        if (!shares_host(core, &distinct, membership_executor(core, list->peers[i].executor)))
            distinct.peers[distinct.count++] = list->peers[i];
    return distinct.count;
}

/* How far a candidate must be from the other copies, from strict to lax. */
enum separation {
    OWN_HOST,          /* on a host with no holder and no other candidate */
    AWAY_FROM_HOLDERS, /* on a host with no holder */
    OWN_EXECUTOR       /* anywhere */
};

struct search {
    const struct candidates *holders;
    struct candidates chosen;
    uint32_t start;
    uint32_t after_first; /* where the next search should start */
};

/* Adds usable executors with that separation to the chosen ones, until there are `limit`. */
static void add_candidates(const struct core *core, struct search *search,
                           enum separation separation, uint32_t limit) {
    const executor_list *usable = membership_usable(core);
    for (uint32_t i = 0; i < usable->count && search->chosen.count < limit; i++) {
        const struct executor_state *executor = usable->items[(search->start + i) % usable->count];
        if (placement_includes(search->holders, executor->peer) ||
            placement_includes(&search->chosen, executor->peer))
            continue;
        if (separation <= AWAY_FROM_HOLDERS && shares_host(core, search->holders, executor))
            continue;
        if (separation == OWN_HOST && shares_host(core, &search->chosen, executor)) continue;
        if (search->chosen.count == 0) search->after_first = search->start + i + 1;
        search->chosen.peers[search->chosen.count++] = executor->peer;
    }
}

struct candidates placement_choose(const struct core *core, const struct candidates *holders,
                                   uint32_t wanted, uint32_t *cursor) {
    struct search search = {.holders = holders, .start = *cursor};
    uint32_t needed = wanted - MIN(wanted, holders->count);
    uint32_t limit = MIN(needed + SPARE_CANDIDATES, MAX_CANDIDATES);
    uint32_t hosts = membership_host_count(core);
    uint32_t free_hosts = hosts - MIN(hosts, placement_count_hosts(core, holders));
    add_candidates(core, &search, OWN_HOST, MIN(free_hosts, limit));
    if (free_hosts) add_candidates(core, &search, AWAY_FROM_HOLDERS, limit);
    /* Two copies share a host only if there are too few hosts. If another host's executors are just
     * full or restarting, the block lacks a copy for now, and a repair puts the copy there later.
     */
    if (free_hosts < needed) add_candidates(core, &search, OWN_EXECUTOR, limit);
    if (search.chosen.count)
        *cursor = (uint32_t)(search.after_first % membership_usable(core)->count);
    return search.chosen;
}

struct candidates placement_holders(const struct core *core, const struct block_entry *entry) {
    struct candidates holders = {.count = entry ? MIN(entry->copy_count, MAX_CANDIDATES) : 0};
    for (uint32_t i = 0; i < holders.count; i++)
        holders.peers[i] = membership_executor(core, entry->copies[i].at.executor)->peer;
    return holders;
}

struct candidates placement_staying_holders(const struct core *core,
                                            const struct block_entry *entry) {
    struct candidates holders = placement_holders(core, entry);
    for (uint32_t i = holders.count; i-- > 0;) {
        uint32_t id = holders.peers[i].executor;
        if (id == entry->moving_from || membership_executor(core, id)->evacuating)
            holders.peers[i] = holders.peers[--holders.count];
    }
    return holders;
}

/* Waiting for a slow executor is better than leaving the block short of a copy. */
static void add_slow_candidates(const struct core *core, const struct executor_state *caller,
                                struct candidates *chosen, uint32_t needed) {
    if (chosen->count >= needed) return;
    executors_each (executor, core)
        if (executor->slow && !executor->draining && !executor->excluded && executor != caller &&
            chosen->count < needed)
            chosen->peers[chosen->count++] = executor->peer;
}

void placement_answer(struct core *core, const struct executor_state *caller,
                      const struct message *call) {
    const struct block_entry *entry = directory_entry(core, call->block_id);
    struct candidates *chosen = arena_zeroed(outbox_arena(core), sizeof *chosen);
    if (entry && !entry->purging && !caller->excluded) {
        struct candidates holders = {.peers = {caller->peer}, .count = 1};
        uint32_t wanted = wanted_copies(lineage_find(core, call->block_id.node));
        uint32_t *cursor = &core->placement->cursors.items[executor_index(caller)];
        *chosen = placement_choose(core, &holders, wanted, cursor);
        add_slow_candidates(core, caller, chosen, wanted - 1);
    }
    outbox_reply(core, caller->peer, call,
                 (struct message){.payload = peers_payload(chosen->peers, chosen->count)});
}
