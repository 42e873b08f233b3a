#include "storage/blocks/eviction.h"
#include "storage/blocks/level.h"
#include "storage/blocks/store_state.h"

bool block_is_dropped(struct block *block) {
    pthread_mutex_lock(&block->store->lock);
    bool dropped = block->dropped || (block->shelf && block->shelf->dropped);
    pthread_mutex_unlock(&block->store->lock);
    return dropped;
}

static bool extend(struct block *block, size_t page_size, struct error *error) {
    if (block->plan.kind == BLOCK_CACHED && block_is_dropped(block)) return false;
    return evict_for_block(block, page_size, error);
}

bool block_append(struct block *block, rdd_bytes chunk, struct error *error) {
    const struct pool *pool = pool_of(block);
    bool last = chunk.size < CHUNK_BYTES;
    bool kept = spillable_append(&block->spillable, &chunk, error);
    while (kept && chunk.size)
        kept = extend(block, last ? pool_fitted_size(pool, chunk.size) : pool->page_size, error) &&
               spillable_append(&block->spillable, &chunk, error);
    if (kept) {
        array_push(&block->chunk_ends, block->spillable.size);
    } else {
        spillable_abandon(&block->spillable);
        if (block->plan.kind == BLOCK_CACHED)
            store_warn_of_disk(block->store, block->plan.id.node, error);
    }
    return kept;
}

bool block_seal(struct block *block) {
    /* Trimming costs a copy, which only a long life repays. */
    return spillable_seal(&block->spillable,
                          block->spillable.size / (block->plan.kind == BLOCK_CACHED ? 128 : 4));
}

bool block_is_stranded(const struct block *block) {
    return block->spillable.on_disk && !may_rest_on_disk(block);
}

void block_condemn(struct block *block, const char *reason) {
    pthread_mutex_lock(&block->store->lock);
    bool news = block->published;
    block_withdraw(block, BLOCK_CORRUPT);
    pthread_mutex_unlock(&block->store->lock);
    if (news)
        store_warn(block->store, "dropped a bad copy of %s %u of RDD %u: %s",
                   block->plan.kind == BLOCK_CACHED ? "partition" : "map output",
                   block->plan.id.partition, block->plan.id.node, reason);
}

bool block_read(struct block *block, uint64_t offset, size_t size, struct spillable_reader *reader,
                rdd_bytes *frames, struct error *error) {
    if (spillable_read(&block->spillable, offset, size, reader, frames, error)) {
        bool trusted = !reader->from_disk && !level_is_serialized(block->plan.level);
        if (trusted || frames_verify(*frames, error)) return true;
        error_set(error, "in %s, %s",
                  reader->from_disk ? disk_file_path(block->spillable.file) : "memory",
                  error->message);
    }
    block_condemn(block, error->message);
    return false;
}

bool block_read_chunk(struct block *block, size_t index, struct spillable_reader *reader,
                      rdd_bytes *frames, struct error *error) {
    uint64_t start = index ? block->chunk_ends.items[index - 1] : 0;
    return block_read(block, start, block->chunk_ends.items[index] - start, reader, frames, error);
}

void block_scan_init(struct block_scan *scan, struct block *block) {
    *scan = (struct block_scan){.block = block};
    if (block->spillable.in_memory || !(block->plan.level & (RDD_USE_MEMORY | RDD_USE_OFF_HEAP)))
        return;
    size_t page_size = pool_of(block)->page_size;
    size_t size = block->spillable.size;
    if (!room_can_be_made(block, size < CHUNK_BYTES ? size : round_up(size, page_size))) return;
    struct block_plan plan = {.kind = BLOCK_CACHED,
                              .id = block->plan.id,
                              .epoch = block->plan.epoch,
                              .level = block->plan.level & ~(rdd_level)RDD_USE_DISK};
    scan->returning = block_new(block->store, plan);
}

static void return_chunk(struct block_scan *scan, rdd_bytes frames) {
    struct error error = {0};
    bool kept = block_append(scan->returning, frames, &error);
    if (kept && scan->next < scan->block->chunk_ends.count) return;
    if (kept && block_seal(scan->returning)) {
        spillable_share_disk(&scan->returning->spillable, &scan->block->spillable);
        store_replace(scan->block, scan->returning);
    }
    block_release(scan->returning);
    scan->returning = NULL;
}

bool block_scan_next(struct block_scan *scan, rdd_bytes *frames) {
    if (scan->next == scan->block->chunk_ends.count) return false;
    struct error error;
    scan->failed = !block_read_chunk(scan->block, scan->next++, &scan->reader, frames, &error);
    if (!scan->failed && scan->returning) return_chunk(scan, *frames);
    return !scan->failed;
}

void block_scan_fini(struct block_scan *scan) {
    block_release(scan->returning);
    spillable_reader_fini(&scan->reader);
}
