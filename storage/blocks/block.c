#include "runtime/base/assert.h"
#include "runtime/base/clock.h"
#include "storage/blocks/auto.h"
#include "storage/blocks/eviction.h"
#include "storage/blocks/level.h"
#include "storage/blocks/store_state.h"

bool block_is_dropped(struct block *block) {
    pthread_mutex_lock(&block->store->lock);
    bool dropped = block->dropped || (block->rdd_blocks && block->rdd_blocks->dropped);
    pthread_mutex_unlock(&block->store->lock);
    return dropped;
}

static bool extend(struct block *block, size_t page_size, struct error *error) {
    if (block->spec.kind == BLOCK_CACHED && block_is_dropped(block)) return false;
    if (!block->spec.beyond_limit) return evict_for_block(block, page_size, error);
    spillable_add_page(&block->spillable, page_new(pool_of(block), page_size));
    return true;
}

bool block_append(struct block *block, rdd_bytes chunk, struct error *error) {
    ASSERT(!block->spillable.sealed && chunk.size % 16 == 0);
    const struct pool *pool = pool_of(block);
    bool automatic = block->spec.level & RDD_AUTOMATIC;
    bool kept = !automatic || auto_accepts_chunk(block, chunk);
    /* A small chunk is the last, except in a block that was compressed after it was stored. */
    bool last = chunk.size < CHUNK_BYTES && (!automatic || block->chunk_ends.count == 0);
    kept = kept && spillable_append(&block->spillable, &chunk, error);
    while (kept && chunk.size)
        kept = extend(block, last ? pool_fitted_size(pool, chunk.size) : pool->page_size, error) &&
               spillable_append(&block->spillable, &chunk, error);
    if (kept) {
        array_push(&block->chunk_ends, block->spillable.size);
    } else {
        spillable_abandon(&block->spillable);
        if (block->spec.kind == BLOCK_CACHED)
            store_report_disk_failure(block->store, block->spec.id.node, error);
    }
    return kept;
}

double block_disk_speed(const struct block *block) {
    struct store *store = block->store;
    if (!block->spillable.on_disk && pool_room(&store->heap) > store->settings.memory / 4) return 0;
    struct disk_estimate disk = disk_estimate(&store->disk);
    return SECOND / (disk.write_cost + disk.read_cost);
}

bool block_seal(struct block *block) {
    /* Trimming the last page costs a copy. Cached blocks live long, so they tolerate less waste
     * than map outputs and spill files do. */
    return spillable_seal(&block->spillable,
                          block->spillable.size / (block->spec.kind == BLOCK_CACHED ? 128 : 4));
}

bool block_is_temporary(const struct block *block) {
    return block->spillable.on_disk && !may_stay_on_disk(block);
}

void block_drop_corrupt(struct block *block, const char *reason) {
    pthread_mutex_lock(&block->store->lock);
    bool was_visible = block->published;
    block_withdraw(block, BLOCK_CORRUPT);
    pthread_mutex_unlock(&block->store->lock);
    if (was_visible)
        store_warn(block->store, "dropped a bad copy of %s %u of RDD %u: %s",
                   block->spec.kind == BLOCK_CACHED ? "partition" : "map output",
                   block->spec.id.partition, block->spec.id.node, reason);
}

bool block_read(struct block *block, uint64_t offset, size_t size, struct spillable_reader *reader,
                rdd_bytes *frames, struct error *error) {
    if (spillable_read(&block->spillable, offset, size, reader, frames, error)) {
        bool trusted = !reader->from_disk && !level_is_serialized(block->spec.level);
        if (trusted || frames_verify(*frames, error)) return true;
        error_set(error, "in %s, %s",
                  reader->from_disk ? disk_file_path(block->spillable.file) : "memory",
                  error->message);
    }
    block_drop_corrupt(block, error->message);
    return false;
}

bool block_read_chunk(struct block *block, size_t index, struct spillable_reader *reader,
                      rdd_bytes *frames, struct error *error) {
    ASSERT(index < block->chunk_ends.count);
    uint64_t start = index ? block->chunk_ends.items[index - 1] : 0;
    return block_read(block, start, block->chunk_ends.items[index] - start, reader, frames, error);
}

void block_scan_init(struct block_scan *scan, struct block *block) {
    *scan = (struct block_scan){.block = block};
    if (block->spillable.in_memory || !(block->spec.level & (RDD_USE_MEMORY | RDD_USE_OFF_HEAP)) ||
        block_is_dropped(block))
        return;
    size_t page_size = pool_of(block)->page_size;
    size_t size = block->spillable.size;
    if (!room_can_be_made(block, size < CHUNK_BYTES ? size : round_up(size, page_size))) return;
    struct block_spec spec = {.kind = BLOCK_CACHED,
                              .id = block->spec.id,
                              .epoch = block->spec.epoch,
                              .level = block->spec.level & ~(rdd_level)RDD_USE_DISK};
    scan->memory_copy = block_new(block->store, spec);
}

static void copy_to_memory(struct block_scan *scan, rdd_bytes frames) {
    struct error error = {0};
    bool kept = block_append(scan->memory_copy, frames, &error);
    if (kept && scan->next < scan->block->chunk_ends.count) return;
    if (kept && block_seal(scan->memory_copy)) {
        spillable_share_disk(&scan->memory_copy->spillable, &scan->block->spillable);
        store_replace(scan->block, scan->memory_copy);
    }
    block_release(scan->memory_copy);
    scan->memory_copy = NULL;
}

static bool copy_onto(struct spillable *spillable, uint64_t *offset, size_t size,
                      struct buffer *to) {
    *offset += size;
    return spillable_copy(spillable, *offset - size, buffer_extend(to, size), size);
}

/* Appends the frame at `offset` without the columns that are not wanted, and moves `offset` past
 * it. False if it is compressed, or has left memory. */
static bool copy_wanted_columns(struct spillable *spillable, uint64_t *offset, const bool *wanted,
                                struct buffer *to) {
    struct {
        struct frame_head frame;
        struct packed_batch batch;
    } heads;
    size_t start = to->size, table = start + sizeof heads;
    if (!copy_onto(spillable, offset, sizeof heads, to)) return false;
    memcpy(&heads, to->data + start, sizeof heads);
    if (heads.frame.compressed ||
        !copy_onto(spillable, offset, heads.batch.column_count * sizeof(struct packed_column), to))
        return false;
    for (uint32_t i = 0; i < heads.batch.column_count; i++) {
        struct packed_column *column = (struct packed_column *)(void *)(to->data + table) + i;
        if (!wanted[i]) {
            *offset += column->size;
            *column = (struct packed_column){0};
        } else if (!copy_onto(spillable, offset, column->size, to)) {
            return false;
        }
    }
    heads.frame.size = to->size - start;
    heads.batch.size = heads.frame.size - sizeof heads.frame;
    memcpy(to->data + start, &heads, sizeof heads);
    return true;
}

/* A chunk that crosses a page has to be copied. For a few columns of a wide table, copying it whole
 * would cost as much as reading all the chunks that lie in place. False if it does not apply. */
static bool read_wanted_columns(struct block_scan *scan, rdd_bytes *frames) {
    struct block *block = scan->block;
    uint64_t offset = scan->next ? block->chunk_ends.items[scan->next - 1] : 0;
    uint64_t end = block->chunk_ends.items[scan->next];
    if (!scan->wanted || scan->memory_copy || level_is_serialized(block->spec.level) ||
        !spillable_crosses_page(&block->spillable, offset, end - offset))
        return false;
    struct buffer *copy = &scan->reader.copy;
    for (copy->size = 0; offset < end;)
        if (!copy_wanted_columns(&block->spillable, &offset, scan->wanted, copy)) return false;
    *frames = buffer_bytes(copy);
    scan->next++;
    return true;
}

bool block_scan_next(struct block_scan *scan, rdd_bytes *frames) {
    if (scan->next == scan->block->chunk_ends.count) return false;
    if (read_wanted_columns(scan, frames)) return true;
    struct error error;
    scan->failed = !block_read_chunk(scan->block, scan->next++, &scan->reader, frames, &error);
    if (!scan->failed && scan->memory_copy) copy_to_memory(scan, *frames);
    return !scan->failed;
}

void block_scan_fini(struct block_scan *scan) {
    block_release(scan->memory_copy);
    spillable_reader_fini(&scan->reader);
}
