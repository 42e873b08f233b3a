/* Memory is taken from blocks in this order.
 *
 * 1. Map outputs and spill files. They lose nothing by moving to disk, so they never evict anything
 *    themselves.
 * 2. AUTO blocks that no task is using, in the order that auto.c chooses. A block at an AUTO level
 *    goes no further down this list.
 * 3. Other cached blocks that no task is using, least recently used first. A block never evicts one
 *    of its own RDD: a scan that does not fit would then evict each block just before it is read.
 * 4. Cached blocks in use. Only working memory takes these, as an operator cannot do without it.
 *
 * A victim moves to disk if its level has disk, and is otherwise dropped. A block that needs room
 * evicts nothing unless the possible victims together would free enough. */
#include "storage/blocks/eviction.h"

#include "runtime/base/assert.h"
#include "storage/blocks/auto.h"
#include "storage/blocks/store_state.h"

/* The store's lock is released from begin_eviction to end_eviction, so that the disk can be
 * written. Threads that find no victim meanwhile wait for the memory that is about to be freed. */
static void begin_eviction(struct block *block) {
    block_dequeue(block);
    block->store->evictions_under_way++;
    pthread_mutex_unlock(&block->store->lock);
}

static void end_eviction(struct store *store) {
    pthread_mutex_lock(&store->lock);
    ASSERT(store->evictions_under_way > 0);
    store->evictions_under_way--;
    pthread_cond_broadcast(&store->eviction_ended);
}

static bool is_automatic(const struct block *block) { return block->spec.level & RDD_AUTOMATIC; }

/* Whether a block that leaves memory stays cached on disk. */
static bool goes_to_disk(struct block *block) {
    if (!may_stay_on_disk(block)) return false;
    return !is_automatic(block) || auto_choose_disk(block) || block->must_stay_readable;
}

/* Frees the block's memory. Its bytes move to disk if its level has disk or a task is reading them.
 * Releases the lock meanwhile. */
static void evict(struct block *block) {
    struct store *store = block->store;
    uint32_t node = block->spec.id.node;
    bool stays = goes_to_disk(block);
    bool being_read = (block->users > 0 && block->spillable.sealed) || block->must_stay_readable;
    block->users++;
    if (!stays) block_withdraw(block, BLOCK_MOVED);

    begin_eviction(block);
    struct error error = {0};
    bool spilled = (stays || being_read) && spillable_spill(&block->spillable, &error);
    /* A map output or spill file that cannot be written has to stay in memory. */
    bool lost = !spilled && block->spec.kind == BLOCK_CACHED;
    if (lost) spillable_abandon(&block->spillable);
    end_eviction(store);

    if (lost) block_withdraw(block, BLOCK_MOVED);
    if (spilled) block_report_moved(block);
    block_release_locked(block);
    if (!error_is_set(&error)) return;
    pthread_mutex_unlock(&store->lock);
    store_report_disk_failure(store, node, &error);
    pthread_mutex_lock(&store->lock);
}

/* Evicts the victim. If that is NULL, waits for an eviction on another thread instead, and returns
 * false if none is under way. */
static bool evict_or_wait(struct store *store, struct block *victim) {
    if (victim)
        evict(victim);
    else if (store->evictions_under_way)
        pthread_cond_wait(&store->eviction_ended, &store->lock);
    else
        return false;
    return true;
}

static bool may_be_evicted_for(const struct block *victim, const struct block *block) {
    if (victim->spillable.memory_bytes == 0) return false;
    if (victim->spec.kind != BLOCK_CACHED) return true;
    return victim->users == 0 && victim->spec.id.node != block->spec.id.node;
}

static bool may_evict(const struct block *block) {
    return block->spec.kind == BLOCK_CACHED && !block->spec.free_room_only;
}

/* Returns the first victim, or NULL if all victims together would not free `shortfall` bytes. */
static struct block *victim_for(const struct block *block, size_t shortfall) {
    struct store *store = block->store;
    struct block_queue *for_heap[] = {&store->working, is_automatic(block) ? NULL : &store->cached,
                                      NULL};
    struct block_queue *for_off_heap[] = {&store->cached_off_heap, NULL};
    struct block *first = NULL;
    size_t freed = 0;
    for (struct block_queue **queue = pool_of(block)->off_heap ? for_off_heap : for_heap; *queue;
         queue++) {
        for (struct block *victim = TAILQ_FIRST(*queue); victim;
             victim = TAILQ_NEXT(victim, link)) {
            if (!may_be_evicted_for(victim, block)) continue;
            if (!first) first = victim;
            freed += victim->spillable.memory_bytes;
            if (freed >= shortfall) return first;
        }
    }
    return NULL;
}

/* The next step towards finding `shortfall` more bytes for the block. */
static struct auto_step step_for(struct block *block, size_t shortfall) {
    struct block *victim = victim_for(block, shortfall);
    if (pool_of(block)->off_heap || (victim && victim->spec.kind != BLOCK_CACHED))
        return (struct auto_step){.victim = victim};
    if (is_automatic(block)) return auto_step_for(block);
    struct block *automatic = auto_cheapest_victim(block->store, false);
    return (struct auto_step){.victim = automatic ? automatic : victim};
}

/* Frees some memory for the block, or waits for another thread that is doing so. Returns false if
 * neither is possible. */
static bool make_room(struct block *block, size_t shortfall) {
    struct store *store = block->store;
    struct auto_step step = step_for(block, shortfall);
    if (step.compress)
        auto_compress(step.victim);
    else if (!step.victim && auto_is_compressing(store))
        pthread_cond_wait(&store->eviction_ended, &store->lock);
    else
        return evict_or_wait(store, step.victim);
    return true;
}

bool room_can_be_made(struct block *block, size_t bytes) {
    pthread_mutex_lock(&block->store->lock);
    size_t room = pool_room(pool_of(block));
    bool possible = room >= bytes || step_for(block, bytes - room).victim;
    pthread_mutex_unlock(&block->store->lock);
    return possible;
}

/* Evicts the block that is being written. This counts as an eviction under way, so that when
 * several writers run out of room together, the others wait for its memory and do not all give up.
 */
static bool evict_self(struct block *block, struct error *error) {
    bool stays = goes_to_disk(block);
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
        bool retry = room >= page_size || (may_evict(block) && make_room(block, page_size - room));
        bool spilled = !retry && evict_self(block, error);
        pthread_mutex_unlock(&store->lock);
        if (!retry) return spilled;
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

/* Picks the least recently used RDD, and returns its most recently used idle block. During a scan
 * the least recently used block is the next to be read, so plain LRU would have each task evict the
 * input of the task after it. */
static struct block *idle_cached_victim(struct store *store) {
    const struct block *least_recent = oldest(&store->cached, false);
    if (!least_recent) return NULL;
    struct block *block = TAILQ_LAST(&store->cached, block_queue);
    while (block != least_recent && (block->rdd_blocks != least_recent->rdd_blocks || block->users))
        block = TAILQ_PREV(block, block_queue, link);
    return block;
}

static struct block *victim_for_working_memory(struct store *store) {
    struct block *victim = oldest(&store->working, true);
    if (!victim) victim = auto_cheapest_victim(store, false);
    if (!victim) victim = idle_cached_victim(store);
    if (victim || store->evictions_under_way) return victim;
    victim = auto_cheapest_victim(store, true);
    return victim ? victim : oldest(&store->cached, true);
}

void evict_for_working_memory(void *owner, size_t bytes) {
    struct store *store = owner;
    (void)bytes; /* other threads change the shortfall while this one writes */
    pthread_mutex_lock(&store->lock);
    while (pages_in_use() > store->settings.memory)
        if (!evict_or_wait(store, victim_for_working_memory(store))) break;
    pthread_mutex_unlock(&store->lock);
}
