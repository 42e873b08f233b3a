/* Which executors get a block's replicas: those on other hosts, each in turn. */
#include "driver/core/parts.h"

bool placement_includes(const struct candidates *list, struct peer peer) {
    for (uint32_t i = 0; i < list->count; i++)
        if (peer_equal(list->peers[i], peer)) return true;
    return false;
}

static bool shares_host(const struct core *core, const struct candidates *list,
                        const struct member *member) {
    for (uint32_t i = 0; i < list->count; i++)
        if (core->members[list->peers[i].executor].host == member->host) return true;
    return false;
}

uint32_t placement_count_hosts(const struct core *core, const struct candidates *list) {
    struct candidates distinct = {0};
    for (uint32_t i = 0; i < list->count; i++)
        if (!shares_host(core, &distinct, &core->members[list->peers[i].executor]))
            distinct.peers[distinct.count++] = list->peers[i];
    return distinct.count;
}

/* From strict to lax. */
enum separation { OWN_HOST, AWAY_FROM_HOLDERS, OWN_EXECUTOR };

struct search {
    const struct candidates *holders;
    struct candidates chosen;
    uint32_t start;
    uint32_t after_first; /* where the next search should start */
};

static void gather(const struct core *core, struct search *search, enum separation separation,
                   uint32_t limit) {
    for (uint32_t i = 0; i < core->workers.count && search->chosen.count < limit; i++) {
        const struct member *member =
            core->workers.items[(search->start + i) % core->workers.count];
        if (placement_includes(search->holders, member->peer) ||
            placement_includes(&search->chosen, member->peer))
            continue;
        if (separation <= AWAY_FROM_HOLDERS && shares_host(core, search->holders, member)) continue;
        if (separation == OWN_HOST && shares_host(core, &search->chosen, member)) continue;
        if (search->chosen.count == 0) search->after_first = search->start + i + 1;
        search->chosen.peers[search->chosen.count++] = member->peer;
    }
}

struct candidates placement_choose(const struct core *core, const struct candidates *holders,
                                   uint32_t wanted, uint32_t *cursor) {
    struct search search = {.holders = holders, .start = *cursor};
    uint32_t needed = wanted - MIN(wanted, holders->count);
    uint32_t limit = MIN(needed + SPARE_CANDIDATES, MAX_CANDIDATES);
    uint32_t free_hosts =
        core->host_count - MIN(core->host_count, placement_count_hosts(core, holders));
    gather(core, &search, OWN_HOST, MIN(free_hosts, limit));
    if (free_hosts) gather(core, &search, AWAY_FROM_HOLDERS, limit);
    /* While another host could have the copy, a full or restarting executor there is no reason to
     * settle for one that the same fault would take. */
    if (free_hosts < needed) gather(core, &search, OWN_EXECUTOR, limit);
    if (search.chosen.count) *cursor = (uint32_t)(search.after_first % core->workers.count);
    return search.chosen;
}

struct candidates placement_holders(const struct core *core, const struct block_entry *entry) {
    struct candidates holders = {.count = entry ? MIN(entry->copy_count, RDD_MAX_COPIES) : 0};
    for (uint32_t i = 0; i < holders.count; i++)
        holders.peers[i] = core->members[entry->copies[i].at.executor].peer;
    return holders;
}

void placement_answer(struct core *core, struct member *caller, const struct message *call) {
    const struct block_entry *entry = directory_entry(core, call->request.block);
    struct candidates *chosen = arena_zeroed(&core->out.arena, sizeof *chosen);
    if (entry && !entry->purging && !caller->benched) {
        struct candidates holders = {.peers = {caller->peer}, .count = 1};
        uint32_t wanted = dataset_wanted_copies(lineage_find(core, call->request.block.node));
        *chosen = placement_choose(core, &holders, wanted, &caller->replica_cursor);
    }
    outbox_reply(core, caller->peer, call, (struct reply){.count = chosen->count}, chosen->peers);
}
