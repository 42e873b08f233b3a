#include "storage/blocks/auto.h"
#include "storage/blocks/eviction.h"
#include "storage/blocks/store_state.h"

#include "runtime/base/assert.h"
#include "runtime/base/pages.h"

struct store *store_new(const struct store_settings *settings) {
    struct store *store = xmalloc(sizeof *store);
    *store = (struct store){.settings = *settings,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .auto_policy = auto_policy_new(),
                            .eviction_ended = PTHREAD_COND_INITIALIZER};
    disk_init(&store->disk, settings->folder);
    size_t reserve = MIN(settings->working_reserve, settings->memory);
    pool_init(&store->heap, settings->memory - reserve, false);
    pool_init(&store->off_heap, settings->off_heap_memory, true);
    TAILQ_INIT(&store->cached);
    TAILQ_INIT(&store->cached_off_heap);
    TAILQ_INIT(&store->working);
    pages_set_budget(settings->memory, evict_for_working_memory, store);
    return store;
}

static void drop_rdd(struct store *store, struct rdd_blocks *rdd_blocks, bool report);

static struct rdd_blocks *replace_rdd(struct store *store, uint32_t node, uint32_t epoch,
                                      bool report) {
    struct rdd_blocks *rdd_blocks = xmalloc(sizeof *rdd_blocks);
    *rdd_blocks = (struct rdd_blocks){.epoch = epoch, .references = 1};
    drop_rdd(store, map_put(&store->blocks_by_rdd, node, rdd_blocks), report);
    return rdd_blocks;
}

struct rdd_blocks *rdd_blocks_latest(struct store *store, uint32_t node, uint32_t epoch) {
    struct rdd_blocks *rdd_blocks = map_get(&store->blocks_by_rdd, node);
    return rdd_blocks && rdd_blocks->epoch >= epoch ? rdd_blocks
                                                    : replace_rdd(store, node, epoch, false);
}

void rdd_blocks_release(struct rdd_blocks *rdd_blocks, struct store *store) {
    if (!rdd_blocks || --rdd_blocks->references) return;
    ASSERT(rdd_blocks->dropped && rdd_blocks->blocks.count == 0);
    map_fini(&rdd_blocks->blocks);
    if (rdd_blocks->index) rdd_blocks->index->free(rdd_blocks->index, store);
    auto_rdd_free(store, rdd_blocks->auto_state);
    for (size_t i = 0; i < FILES_PER_SHUFFLE; i++) disk_file_release(rdd_blocks->files[i]);
    free(rdd_blocks);
}

/* Each thread keeps to one of the shuffle's files. */
static struct disk_file *shuffle_file(struct store *store, struct rdd_blocks *rdd_blocks,
                                      uint32_t node) {
    static unsigned threads_seen;
    static _Thread_local unsigned thread;
    if (!thread) thread = ++threads_seen;
    struct disk_file **file = &rdd_blocks->files[thread % FILES_PER_SHUFFLE];
    if (!*file) *file = disk_file_new(&store->disk, "shuffle-%u", node);
    return disk_file_retain(*file);
}

static struct disk_file *file_for(struct store *store, struct rdd_blocks *rdd_blocks,
                                  struct block_spec spec) {
    if (!rdd_blocks) return disk_file_new(&store->disk, "spill");
    if (spec.kind == BLOCK_MAP_OUTPUT) return shuffle_file(store, rdd_blocks, spec.id.node);
    return disk_file_new(&store->disk, "block-%u-%u", spec.id.node, spec.id.partition);
}

static struct block_queue *queue_for(struct block *block) {
    struct store *store = block->store;
    rdd_level level = block->spec.level;
    if (block->spec.kind != BLOCK_CACHED) return &store->working;
    if (level & RDD_AUTOMATIC) return auto_queue_for(block);
    if (level & RDD_USE_OFF_HEAP) return &store->cached_off_heap;
    return level & RDD_USE_MEMORY ? &store->cached : NULL;
}

struct block *block_new(struct store *store, struct block_spec spec) {
    struct block *block = xmalloc(sizeof *block);
    *block = (struct block){.store = store, .spec = spec, .users = 1};
    pthread_mutex_lock(&store->lock);
    if (spec.kind != BLOCK_SPILL_FILE) {
        block->rdd_blocks = rdd_blocks_latest(store, spec.id.node, spec.epoch);
        block->rdd_blocks->references++;
        block->dropped = spec.epoch < block->rdd_blocks->epoch;
    }
    block->queue = queue_for(block);
    spillable_init(&block->spillable, file_for(store, block->rdd_blocks, spec),
                   block->queue != NULL);
    if (block->queue) TAILQ_INSERT_TAIL(block->queue, block, link);
    pthread_mutex_unlock(&store->lock);
    return block;
}

void block_dequeue(struct block *block) {
    if (block->queue) TAILQ_REMOVE(block->queue, block, link);
    block->queue = NULL;
}

static void mark_used(struct block *block) {
    if (!block->queue) return;
    TAILQ_REMOVE(block->queue, block, link);
    block->queue = queue_for(block);
    TAILQ_INSERT_TAIL(block->queue, block, link);
}

static void free_if_unused(struct block *block) {
    if (block->users || block->published) return;
    block_dequeue(block);
    spillable_fini(&block->spillable);
    rdd_blocks_release(block->rdd_blocks, block->store);
    array_fini(&block->chunk_ends);
    free((void *)block->segments.data);
    free((char *)block->updates.data);
    free(block);
}

struct block *block_retain(struct block *block) {
    pthread_mutex_lock(&block->store->lock);
    ASSERT(block->users > 0);
    block->users++;
    pthread_mutex_unlock(&block->store->lock);
    return block;
}

void block_release_locked(struct block *block) {
    ASSERT(block->users > 0);
    block->users--;
    free_if_unused(block);
}

void block_release(struct block *block) {
    if (!block) return;
    struct store *store = block->store;
    pthread_mutex_lock(&store->lock);
    block_release_locked(block);
    pthread_mutex_unlock(&store->lock);
}

/* Adds the block's sizes to `report` and sends it. They stay 0 unless the block is published. */
static void send_report(const struct block *block, struct block_report report, rdd_bytes updates) {
    report.block = block->spec.id;
    report.epoch = block->spec.epoch;
    if (block->published) {
        *(pool_of(block)->off_heap ? &report.off_heap_bytes : &report.memory_bytes) =
            block->spillable.memory_bytes;
        /* Read second, because a spill reaches the disk before it leaves memory. */
        report.disk_bytes = block->spillable.on_disk ? block->spillable.size : 0;
    }
    if (block->spec.level & RDD_AUTOMATIC) {
        report.choice = auto_choice_of(block);
        report.compute_nanoseconds = block->compute_nanoseconds;
    }
    struct store_listener *listener = block->store->settings.listener;
    listener->report(listener, &report, updates);
}

static void report_event(const struct block *block, enum block_event event) {
    send_report(block, (struct block_report){.event = event}, (rdd_bytes){0});
}

void block_report_moved(const struct block *block) {
    if (block->published) report_event(block, BLOCK_MOVED);
}

static void unpublish(struct block *block) {
    ASSERT(block->published);
    block->published = false;
    map_remove(&block->rdd_blocks->blocks, block->spec.id.partition);
    if (block->rdd_blocks->index) block->rdd_blocks->index->remove(block->rdd_blocks->index, block);
}

void block_withdraw(struct block *block, enum block_event event) {
    block->dropped = true;
    if (!block->published) return;
    unpublish(block);
    report_event(block, event);
}

static struct block *find_block(struct store *store, struct block_id id) {
    const struct rdd_blocks *rdd_blocks = map_get(&store->blocks_by_rdd, id.node);
    return rdd_blocks ? map_get(&rdd_blocks->blocks, id.partition) : NULL;
}

static void drop_block(struct block *block, bool report) {
    if (!block) return;
    unpublish(block);
    if (report) report_event(block, BLOCK_MOVED);
    free_if_unused(block);
}

static void make_visible(struct block *block, uint64_t digest, rdd_bytes updates) {
    ASSERT(block->spillable.sealed && !block->published && !block->rdd_blocks->dropped);
    block->digest = digest;
    if (updates.size)
        block->updates = (rdd_bytes){xmemdup(updates.data, updates.size), updates.size};
    block->published = true;
    const struct block *replaced =
        map_put(&block->rdd_blocks->blocks, block->spec.id.partition, block);
    ASSERT(!replaced);
    mark_used(block);
}

bool block_publish_locked(struct block *block, const struct publication *publication) {
    ASSERT(block->spec.kind != BLOCK_SPILL_FILE);
    block->digest = publication->digest;
    bool kept = block->spillable.sealed && !block->dropped && !block->rdd_blocks->dropped;
    bool computed = publication->event == BLOCK_COMPUTED && block->spec.kind == BLOCK_CACHED;
    struct block *older = find_block(block->store, block->spec.id);
    if (older && older->spec.epoch != block->spec.epoch) older = NULL;
    if (kept && older && block->spec.kind == BLOCK_MAP_OUTPUT &&
        older->digest != publication->digest) {
        /* If it were replaced, reducers could read the new records before the driver knew of them.
         */
        send_report(older, (struct block_report){.event = BLOCK_COMPUTED, .digest = older->digest},
                    older->updates);
    } else if (kept || computed) {
        /* Two tasks may compute one partition at once, with room for only one copy. */
        bool older_serves = older && !kept && older->digest == publication->digest;
        if (!older_serves) drop_block(older, false);
        if (kept) make_visible(block, publication->digest, publication->updates);
        struct block_report report = {.event = publication->event,
                                      .copy_count = publication->replicas,
                                      .digest = publication->digest};
        send_report(older_serves ? older : block, report, publication->updates);
    }
    return kept;
}

bool store_publish(struct block *block, const struct publication *publication) {
    pthread_mutex_lock(&block->store->lock);
    bool kept = block_publish_locked(block, publication);
    pthread_mutex_unlock(&block->store->lock);
    return kept;
}

void store_replace(struct block *original, struct block *copy) {
    struct store *store = original->store;
    pthread_mutex_lock(&store->lock);
    if (original->published && !copy->dropped) {
        unpublish(original);
        copy->spec.level = original->spec.level;
        copy->was_compressed = original->was_compressed;
        copy->compute_nanoseconds = original->compute_nanoseconds;
        make_visible(copy, original->digest, original->updates);
        block_report_moved(copy);
    }
    pthread_mutex_unlock(&store->lock);
}

struct block *store_find(struct store *store, struct block_id id) {
    pthread_mutex_lock(&store->lock);
    struct block *block = find_block(store, id);
    if (block) {
        block->users++;
        mark_used(block);
    }
    pthread_mutex_unlock(&store->lock);
    return block;
}

static void drop_rdd(struct store *store, struct rdd_blocks *rdd_blocks, bool report) {
    if (!rdd_blocks) return;
    struct map blocks = rdd_blocks->blocks;
    rdd_blocks->blocks = (struct map){0};
    rdd_blocks->dropped = true;
    map_each (entry, &blocks) drop_block(entry->value, report);
    map_fini(&blocks);
    rdd_blocks_release(rdd_blocks, store);
}

void store_drop(struct store *store, struct block_id id) {
    pthread_mutex_lock(&store->lock);
    const struct rdd_blocks *rdd_blocks = map_get(&store->blocks_by_rdd, id.node);
    /* A shuffle has no epochs to remember, so nothing need stay of it. */
    if (rdd_blocks && id.partition == ALL_PARTITIONS && rdd_blocks->epoch == 0)
        drop_rdd(store, map_remove(&store->blocks_by_rdd, id.node), true);
    else if (rdd_blocks && id.partition == ALL_PARTITIONS)
        replace_rdd(store, id.node, rdd_blocks->epoch, true);
    else
        drop_block(find_block(store, id), true);
    pthread_mutex_unlock(&store->lock);
}

void store_begin_epoch(struct store *store, uint32_t node, uint32_t epoch) {
    pthread_mutex_lock(&store->lock);
    rdd_blocks_latest(store, node, epoch);
    pthread_mutex_unlock(&store->lock);
}

void store_forget(struct store *store, uint32_t node) {
    pthread_mutex_lock(&store->lock);
    drop_rdd(store, map_remove(&store->blocks_by_rdd, node), false);
    pthread_mutex_unlock(&store->lock);
}

void store_free(struct store *store) {
    pages_set_budget(SIZE_MAX, NULL, NULL);
    map_each (entry, &store->blocks_by_rdd) drop_rdd(store, entry->value, false);
    map_fini(&store->blocks_by_rdd);
    ASSERT(store->heap.used == 0 && store->off_heap.used == 0);
    auto_policy_free(store->auto_policy);
    disk_fini(&store->disk);
    free(store);
}

void store_warn(struct store *store, const char *format, ...) {
    struct error text;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&text, format, arguments);
    va_end(arguments);
    store->settings.listener->warn(store->settings.listener, text.message);
}

void store_report_disk_failure(struct store *store, uint32_t node, const struct error *error) {
    if (!error_is_set(error)) return;
    struct error text;
    error_set(&text, "a block of RDD %u could not go to disk: %s", node, error->message);
    store->settings.listener->disk_failed(store->settings.listener, text.message);
}
