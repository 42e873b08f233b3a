#include "storage/blocks/eviction.h"
#include "storage/blocks/store_state.h"

#include "runtime/base/pages.h"

struct store *store_new(const struct store_settings *settings) {
    struct store *store = xmalloc(sizeof *store);
    *store = (struct store){.settings = *settings,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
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

static void drop_shelf(struct store *store, struct shelf *shelf, bool report);

static struct shelf *replace_shelf(struct store *store, uint32_t node, uint32_t epoch,
                                   bool report) {
    struct shelf *shelf = xmalloc(sizeof *shelf);
    *shelf = (struct shelf){.epoch = epoch, .references = 1};
    drop_shelf(store, map_put(&store->shelves, node, shelf), report);
    return shelf;
}

/* Of `epoch` or a later one. The driver has already forgotten the blocks of earlier ones. */
static struct shelf *latest_shelf(struct store *store, uint32_t node, uint32_t epoch) {
    struct shelf *shelf = map_get(&store->shelves, node);
    return shelf && shelf->epoch >= epoch ? shelf : replace_shelf(store, node, epoch, false);
}

void shelf_release(struct shelf *shelf, struct store *store) {
    if (!shelf || --shelf->references) return;
    map_fini(&shelf->blocks);
    shuffle_index_fini(&shelf->index, store);
    for (size_t i = 0; i < FILES_PER_SHUFFLE; i++) disk_file_release(shelf->files[i]);
    free(shelf);
}

static struct disk_file *shuffle_file(struct store *store, struct shelf *shelf, uint32_t node) {
    static unsigned threads_seen;
    static _Thread_local unsigned thread;
    if (!thread) thread = ++threads_seen;
    struct disk_file **file = &shelf->files[thread % FILES_PER_SHUFFLE];
    if (!*file) *file = disk_file_new(&store->disk, "shuffle-%u", node);
    return disk_file_retain(*file);
}

static struct disk_file *file_for(struct store *store, struct shelf *shelf,
                                  struct block_plan plan) {
    if (!shelf) return disk_file_new(&store->disk, "spill");
    if (plan.kind == BLOCK_MAP_OUTPUT) return shuffle_file(store, shelf, plan.id.node);
    return disk_file_new(&store->disk, "block-%u-%u", plan.id.node, plan.id.partition);
}

static struct block_queue *queue_for(struct store *store, struct block_plan plan) {
    if (plan.kind != BLOCK_CACHED) return &store->working;
    if (plan.level & RDD_USE_OFF_HEAP) return &store->cached_off_heap;
    return plan.level & RDD_USE_MEMORY ? &store->cached : NULL;
}

struct block *block_new(struct store *store, struct block_plan plan) {
    struct block *block = xmalloc(sizeof *block);
    *block =
        (struct block){.store = store, .plan = plan, .queue = queue_for(store, plan), .users = 1};
    pthread_mutex_lock(&store->lock);
    if (plan.kind != BLOCK_SPILL_FILE) {
        block->shelf = latest_shelf(store, plan.id.node, plan.epoch);
        block->shelf->references++;
        block->dropped = plan.epoch < block->shelf->epoch;
    }
    spillable_init(&block->spillable, file_for(store, block->shelf, plan), block->queue != NULL);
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
    TAILQ_INSERT_TAIL(block->queue, block, link);
}

static void free_if_unused(struct block *block) {
    if (block->users || block->published) return;
    block_dequeue(block);
    spillable_fini(&block->spillable);
    shelf_release(block->shelf, block->store);
    array_fini(&block->chunk_ends);
    free((char *)block->updates.data);
    free(block);
}

void block_release_locked(struct block *block) {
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

/* Completes `report` with where the block is; nowhere, unless it is published. */
static void send_report(const struct block *block, struct block_report report, rdd_bytes updates) {
    report.block = block->plan.id;
    report.epoch = block->plan.epoch;
    if (block->published) {
        *(pool_of(block)->off_heap ? &report.off_heap_bytes : &report.memory_bytes) =
            block->spillable.memory_bytes;
        /* Read second, because a spill reaches the disk before it leaves memory. */
        report.disk_bytes = block->spillable.on_disk ? block->spillable.size : 0;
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
    block->published = false;
    map_remove(&block->shelf->blocks, block->plan.id.partition);
    if (block->listed_in) shuffle_index_remove(block);
}

void block_withdraw(struct block *block, enum block_event event) {
    block->dropped = true;
    if (!block->published) return;
    unpublish(block);
    report_event(block, event);
}

static struct block *find_block(struct store *store, struct block_id id) {
    const struct shelf *shelf = map_get(&store->shelves, id.node);
    return shelf ? map_get(&shelf->blocks, id.partition) : NULL;
}

static void drop_block(struct block *block, bool report) {
    if (!block) return;
    unpublish(block);
    if (report) report_event(block, BLOCK_MOVED);
    free_if_unused(block);
}

static void shelve(struct block *block, uint64_t digest, rdd_bytes updates) {
    block->digest = digest;
    if (updates.size)
        block->updates = (rdd_bytes){xmemdup(updates.data, updates.size), updates.size};
    block->published = true;
    map_put(&block->shelf->blocks, block->plan.id.partition, block);
    mark_used(block);
}

bool store_publish(struct block *block, const struct publication *publication) {
    struct store *store = block->store;
    pthread_mutex_lock(&store->lock);
    bool kept = block->spillable.sealed && !block->dropped && !block->shelf->dropped;
    bool computed = publication->event == BLOCK_COMPUTED && block->plan.kind == BLOCK_CACHED;
    struct block *older = find_block(store, block->plan.id);
    if (older && older->plan.epoch != block->plan.epoch) older = NULL;
    if (kept && older && publication->segments && older->digest != publication->digest) {
        /* Reducers would read other records before the driver knew of them. */
        send_report(older, (struct block_report){.event = BLOCK_COMPUTED, .digest = older->digest},
                    older->updates);
    } else if (kept || computed) {
        /* Two tasks may compute one partition at once, with room for only one copy. */
        bool older_serves = older && !kept && older->digest == publication->digest;
        if (!older_serves) drop_block(older, false);
        if (kept) shelve(block, publication->digest, publication->updates);
        if (publication->segments) shuffle_index_add(block, publication->segments);
        struct block_report report = {.event = publication->event,
                                      .copy_count = publication->replicas,
                                      .digest = publication->digest};
        send_report(older_serves ? older : block, report, publication->updates);
    }
    pthread_mutex_unlock(&store->lock);
    if (block->listed_in) shuffle_index_limit(block);
    return kept;
}

void store_replace(struct block *original, struct block *copy) {
    struct store *store = original->store;
    pthread_mutex_lock(&store->lock);
    if (original->published && !copy->dropped) {
        unpublish(original);
        copy->plan.level = original->plan.level;
        shelve(copy, original->digest, original->updates);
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

static void drop_shelf(struct store *store, struct shelf *shelf, bool report) {
    if (!shelf) return;
    struct map blocks = shelf->blocks;
    shelf->blocks = (struct map){0};
    shelf->dropped = true;
    map_each (entry, &blocks) drop_block(entry->value, report);
    map_fini(&blocks);
    shelf_release(shelf, store);
}

void store_drop(struct store *store, struct block_id id) {
    pthread_mutex_lock(&store->lock);
    const struct shelf *shelf = map_get(&store->shelves, id.node);
    if (shelf && id.partition == ALL_PARTITIONS)
        replace_shelf(store, id.node, shelf->epoch, true);
    else
        drop_block(find_block(store, id), true);
    pthread_mutex_unlock(&store->lock);
}

void store_begin_epoch(struct store *store, uint32_t node, uint32_t epoch) {
    pthread_mutex_lock(&store->lock);
    latest_shelf(store, node, epoch);
    pthread_mutex_unlock(&store->lock);
}

void store_forget(struct store *store, uint32_t node) {
    pthread_mutex_lock(&store->lock);
    drop_shelf(store, map_remove(&store->shelves, node), false);
    pthread_mutex_unlock(&store->lock);
}

void store_free(struct store *store) {
    pages_set_budget(SIZE_MAX, NULL, NULL);
    map_each (entry, &store->shelves) drop_shelf(store, entry->value, false);
    map_fini(&store->shelves);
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

void store_warn_of_disk(struct store *store, uint32_t node, const struct error *error) {
    if (error_is_set(error) && atomic_exchange(&store->last_node_warned_of, node) != node)
        store_warn(store, "a block of RDD %u could not go to disk: %s", node, error->message);
}
