#include "driver/core/blocks/claims.h"

#include "driver/core/blocks/placement.h"
#include "driver/core/outbox.h"
#include "driver/core/scheduler/attempts.h"

/* A MSG_LOCATE_BLOCK that has not been answered. */
struct waiter {
    struct peer caller;
    struct message call;
};

typedef ARRAY(struct waiter) waiter_list;

struct claim {
    struct block_id block;
    uint32_t epoch;
    struct claimant *owner;
    LIST_ENTRY(claim) link;
    waiter_list waiters;
};

/* An attempt that has claimed a block or waited for one. */
struct claimant {
    const struct attempt *attempt;
    LIST_HEAD(, claim) claims;
    struct claim *awaited; /* a task has one thread, so it waits for one block at most */
};

struct claims {
    struct map by_block;
    struct map claimants; /* by attempt id */
    waiter_list woken;    /* for claims_advance */
};

struct claims *claims_new(void) { return xcalloc(1, sizeof(struct claims)); }

void claims_free(struct claims *claims) {
    /* No job is running, so every attempt has been dropped. */
    ASSERT(claims->by_block.count == 0 && claims->claimants.count == 0);
    map_fini(&claims->by_block);
    map_fini(&claims->claimants);
    array_fini(&claims->woken);
    free(claims);
}

static uint64_t key_of(struct block_id block) { return pair_key(block.node, block.partition); }

static struct claimant *claimant_for(struct claims *claims, const struct attempt *attempt) {
    struct claimant *claimant = map_get(&claims->claimants, attempt->head.id);
    if (claimant) return claimant;
    claimant = xcalloc(1, sizeof *claimant);
    claimant->attempt = attempt;
    map_put(&claims->claimants, attempt->head.id, claimant);
    return claimant;
}

static void begin_claim(struct claims *claims, struct claimant *owner,
                        const struct locate_block *request) {
    struct claim *claim = xmalloc(sizeof *claim);
    *claim = (struct claim){.block = request->block, .epoch = request->epoch, .owner = owner};
    LIST_INSERT_HEAD(&owner->claims, claim, link);
    map_put(&claims->by_block, key_of(claim->block), claim);
}

static void end_claim(struct claims *claims, struct claim *claim) {
    array_each (waiter, &claim->waiters) {
        struct claimant *claimant = map_get(&claims->claimants, waiter->call.locate_block.task);
        ASSERT(claimant && claimant->awaited == claim);
        claimant->awaited = NULL;
        array_push(&claims->woken, *waiter);
    }
    LIST_REMOVE(claim, link);
    map_remove(&claims->by_block, key_of(claim->block));
    array_fini(&claim->waiters);
    free(claim);
}

static bool may_wait(const struct claimant *claimant, const struct claim *claim) {
    if (claim->owner->attempt->task == claimant->attempt->task) return false;
    for (; claim; claim = claim->owner->awaited)
        if (claim->owner == claimant) return false;
    return true;
}

/* For a block with no copy to offer. Returns true if the caller must wait for its reply. */
static bool claim_or_wait(struct core *core, struct waiter waiter) {
    const struct locate_block *request = &waiter.call.locate_block;
    const struct block_entry *entry = directory_entry(core, request->block);
    const struct attempt *attempt = attempts_find(core, request->task);
    if (!entry || entry->did_not_fit || !attempt || !attempt->task || attempt->executor->slow ||
        request->epoch != core_node(core, request->block.node)->epoch)
        return false;
    struct claimant *claimant = claimant_for(core->claims, attempt);
    struct claim *claim = map_get(&core->claims->by_block, key_of(request->block));
    ASSERT(!claimant->awaited);
    /* The RDD has been unpersisted since that claim began, so its block will not be kept. */
    if (claim && claim->epoch != request->epoch) {
        end_claim(core->claims, claim);
        claim = NULL;
    }
    if (!claim) begin_claim(core->claims, claimant, request);
    if (!claim || !may_wait(claimant, claim)) return false;
    claimant->awaited = claim;
    array_push(&claim->waiters, waiter);
    return true;
}

void claims_locate_block(struct core *core, struct peer caller, const struct message *call) {
    const struct block_entry *entry = directory_entry(core, call->locate_block.block);
    uint32_t copies = entry ? MIN(entry->copy_count, RDD_MAX_COPIES) : 0;
    struct peer *holders = arena_zeroed(outbox_arena(core), (copies + 1) * sizeof *holders);
    uint32_t count = 0;
    for (uint32_t i = 0; i < copies; i++)
        if (entry->copies[i].since > call->locate_block.since)
            holders[count++] = membership_executor(core, entry->copies[i].at.executor)->peer;
    if (count == 0 && claim_or_wait(core, (struct waiter){caller, *call})) return;
    struct block_location location = {.digest = entry ? entry->digest : 0, .as_of = core->sequence};
    outbox_reply(
        core, caller, call,
        (struct message){.block_location = location, .payload = peers_payload(holders, count)});
}

void claims_receive_report(struct core *core, struct peer sender,
                           const struct block_report *report) {
    struct claim *claim = map_get(&core->claims->by_block, key_of(report->block));
    if (!claim || claim->epoch != report->epoch) return;
    if (report->event != BLOCK_COMPUTED && report->event != BLOCK_COPIED) return;
    const struct block_entry *entry = directory_entry(core, report->block);
    /* If the owner kept no copy but made replicas, the claim lasts until one of them is reported.
     */
    bool owner_is_done = report->event == BLOCK_COMPUTED && report->copy_count == 0 &&
                         peer_equal(sender, claim->owner->attempt->executor->peer);
    if (owner_is_done || !entry || entry->copy_count) end_claim(core->claims, claim);
}

void claims_drop_attempt(struct core *core, uint64_t attempt) {
    struct claims *claims = core->claims;
    struct claimant *claimant = map_remove(&claims->claimants, attempt);
    if (!claimant) return;
    if (claimant->awaited) {
        waiter_list *waiters = &claimant->awaited->waiters;
        size_t at = 0;
        while (at < waiters->count && waiters->items[at].call.locate_block.task != attempt) at++;
        ASSERT(at < waiters->count);
        array_push(&claims->woken, waiters->items[at]);
        array_swap_remove(waiters, at);
    }
    for (struct claim *claim = LIST_FIRST(&claimant->claims), *next; claim; claim = next) {
        next = LIST_NEXT(claim, link);
        end_claim(claims, claim);
    }
    free(claimant);
}

void claims_advance(struct core *core) {
    /* The list may grow meanwhile. */
    for (size_t i = 0; i < core->claims->woken.count; i++) {
        struct waiter waiter = core->claims->woken.items[i];
        if (membership_find(core, waiter.caller))
            claims_locate_block(core, waiter.caller, &waiter.call);
    }
    core->claims->woken.count = 0;
}
