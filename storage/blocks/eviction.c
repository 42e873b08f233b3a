/* Map outputs and spill_files go first: they lose nothing by moving to disk, and so they never
 * evict anything themselves. Cached blocks follow, least recently used first, except those in use.
 * A block never evicts one of its own RDD, or a scan that does not fit would evict each block just
 * before it is read. Working memory has no such limits. */
#include "storage/blocks/eviction.h"

#include "storage/blocks/store_state.h"

/* The store's lock is free between these two. Waiters go on once it is released again. */
static void begin_eviction(struct block *block) {
    block_dequeue(block);
    block->store->evictions_under_way++;
    pthread_mutex_unlock(&block->store->lock);
}

static void end_eviction(struct store *store) {
    pthread_mutex_lock(&store->lock);
    store->evictions_under_way--;
    pthread_cond_broadcast(&store->eviction_ended);
}

/* Takes the block's memory, and keeps its bytes on disk if anyone needs them. Drops the lock
 * meanwhile. */
static void evict(struct block *block) {
    struct store *store = block->store;
    uint32_t node = block->plan.id.node;
    bool stays = may_rest_on_disk(block);
    bool being_read = (block->users > 0 && block->spillable.sealed) || block->must_stay_readable;
    block->users++;
    if (!stays) block_withdraw(block, BLOCK_MOVED);

    begin_eviction(block);
    struct error error = {0};
    bool spilled = (stays || being_read) && spillable_spill(&block->spillable, &error);
    /* A map output or spill_file that the disk refuses has to stay where it is. */
    bool lost = !spilled && block->plan.kind == BLOCK_CACHED;
    if (lost) spillable_abandon(&block->spillable);
    end_eviction(store);

    if (lost) block_withdraw(block, BLOCK_MOVED);
    if (spilled) block_report_moved(block);
    block_release_locked(block);
    if (!error_is_set(&error)) return;
    pthread_mutex_unlock(&store->lock);
    store_warn_of_disk(store, node, &error);
    pthread_mutex_lock(&store->lock);
}

/* Evicts the victim, or with none waits for room that another thread is making. False if there is
 * nothing to wait for. */
static bool evict_or_wait(struct store *store, struct block *victim) {
    if (victim)
        evict(victim);
    else if (store->evictions_under_way)
        pthread_cond_wait(&store->eviction_ended, &store->lock);
    else
        return false;
    return true;
}

static bool yields_to(const struct block *victim, const struct block *block) {
    if (victim->spillable.memory_bytes == 0) return false;
    if (victim->plan.kind != BLOCK_CACHED) return true;
    return victim->users == 0 && victim->plan.id.node != block->plan.id.node;
}

static bool may_evict(const struct block *block) {
    return block->plan.kind == BLOCK_CACHED && !block->plan.free_room_only;
}

/* The first victim, if all of them together would free `shortfall` bytes. */
static struct block *victim_for(const struct block *block, size_t shortfall) {
    struct store *store = block->store;
    struct block_queue *for_heap[] = {&store->working, &store->cached, NULL};
    struct block_queue *for_off_heap[] = {&store->cached_off_heap, NULL};
    struct block *first = NULL;
    size_t freed = 0;
    for (struct block_queue **queue = pool_of(block)->off_heap ? for_off_heap : for_heap; *queue;
         queue++) {
        for (struct block *victim = TAILQ_FIRST(*queue); victim;
             victim = TAILQ_NEXT(victim, link)) {
            if (!yields_to(victim, block)) continue;
            if (!first) first = victim;
            freed += victim->spillable.memory_bytes;
            if (freed >= shortfall) return first;
        }
    }
    return NULL;
}

bool room_can_be_made(struct block *block, size_t bytes) {
    pthread_mutex_lock(&block->store->lock);
    size_t room = pool_room(pool_of(block));
    bool possible = room >= bytes || victim_for(block, bytes - room);
    pthread_mutex_unlock(&block->store->lock);
    return possible;
}

/* The block itself gives way. That counts as an eviction, so that of several writers who run out of
 * room together, the others wait for its memory instead of all giving up. */
static bool give_way(struct block *block, struct error *error) {
    bool stays = may_rest_on_disk(block);
    block->dropped |= !stays;
    begin_eviction(block);
    bool spilled =
        (stays || block->must_stay_readable) && spillable_spill(&block->spillable, error);
    if (!spilled) spillable_abandon(&block->spillable);
    end_eviction(block->store);
    return spilled;
}

bool evict_for_block(struct block *block, size_t page_size, struct error *error) {
    struct store *store = block->store;
    struct pool *pool = pool_of(block);
    struct page *page;
    while (!(page = page_try_new(pool, page_size))) {
        pthread_mutex_lock(&store->lock);
        size_t room = pool_room(pool);
        bool hope = room >= page_size ||
                    (may_evict(block) && evict_or_wait(store, victim_for(block, page_size - room)));
        bool spilled = !hope && give_way(block, error);
        pthread_mutex_unlock(&store->lock);
        if (!hope) return spilled;
    }
    spillable_add_page(&block->spillable, page);
    return true;
}

static struct block *oldest(struct block_queue *queue, bool even_in_use) {
    struct block *block = TAILQ_FIRST(queue);
    while (block && (block->spillable.memory_bytes == 0 || (block->users && !even_in_use)))
        block = TAILQ_NEXT(block, link);
    return block;
}

/* Of the least recently used RDD, the block used last. In a scan under way, the block used longest
 * ago is the next to be read: every task would evict its successor's input. */
static struct block *idle_cached_victim(struct store *store) {
    const struct block *stalest = oldest(&store->cached, false);
    if (!stalest) return NULL;
    struct block *block = TAILQ_LAST(&store->cached, block_queue);
    while (block != stalest && (block->shelf != stalest->shelf || block->users))
        block = TAILQ_PREV(block, block_queue, link);
    return block;
}

static struct block *victim_for_working_memory(struct store *store) {
    struct block *victim = oldest(&store->working, true);
    if (!victim) victim = idle_cached_victim(store);
    if (!victim && !store->evictions_under_way) victim = oldest(&store->cached, true);
    return victim;
}

void evict_for_working_memory(void *owner, size_t bytes) {
    struct store *store = owner;
    (void)bytes; /* other threads change the shortfall while this one writes */
    pthread_mutex_lock(&store->lock);
    while (pages_in_use() > store->settings.memory)
        if (!evict_or_wait(store, victim_for_working_memory(store))) break;
    pthread_mutex_unlock(&store->lock);
}
