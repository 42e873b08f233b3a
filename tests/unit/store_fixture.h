/* A store with room for five blocks, and ways to write, read and see them. Define SUITE first. */
#ifndef UNIT_STORE_FIXTURE_H
#define UNIT_STORE_FIXTURE_H

#include "storage/blocks/store.h"

#include "runtime/base/map.h"
#include "runtime/base/pages.h"
#include "storage/blocks/chunker.h"
#include "storage/blocks/level.h"
#include "storage/shuffle/shuffle_index.h"
#include "support/folders.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <unistd.h>

enum { NODES = 8, PARTITIONS = 8, ROWS = 2048, WIDTH = 56 };
enum { BATCHES = 9 }; /* make a block of just under a MiB */
#define RESERVE (2 * MIB)
#define ROOM (5 * MIB + MIB / 2)

static struct store *store;
static struct block_report reports[NODES][PARTITIONS];
static atomic_uint warnings;

static inline void keep_report(struct store_listener *listener, const struct block_report *report,
                               rdd_bytes updates) {
    (void)listener, (void)updates;
    if (report->block.partition < PARTITIONS)
        reports[report->block.node][report->block.partition] = *report;
}

static inline void count_warning(struct store_listener *listener, const char *text) {
    (void)listener, (void)text;
    warnings++;
}

static inline void open_store(size_t room, const char *folder) {
    static struct store_listener listener = {keep_report, count_warning, count_warning};
    store = store_new(&(struct store_settings){.folder = folder,
                                               .memory = room + RESERVE,
                                               .working_reserve = RESERVE,
                                               .off_heap_memory = 2 * MIB + MIB / 2,
                                               .listener = &listener});
}

static inline void close_store(void) {
    store_free(store);
    cr_assert_str_empty(test_list("blocks/*"));
}

/* A letter per partition: Memory, Off-heap, Disk, Both, or nowhere. */
static inline const char *places(uint32_t node, uint32_t count) {
    static char letters[PARTITIONS + 1];
    for (uint32_t i = 0; i < count; i++) {
        const struct block_report *at = &reports[node][i];
        letters[i] =
            "-MOODBBB"[!!at->memory_bytes + 2 * !!at->off_heap_bytes + 4 * !!at->disk_bytes];
    }
    letters[count] = 0;
    return letters;
}

/* Of each word, only these bits are random. With few, the block can be compressed. */
static uint64_t random_bits = UINT64_MAX;

static inline void fill(uint64_t *words, struct block_id id, uint32_t batch) {
    uint64_t seed = random_stream(pair_key(id.node, id.partition), batch);
    for (size_t i = 0; i < ROWS * WIDTH / 8; i++) words[i] = random_next(&seed) & random_bits;
}

struct writer {
    struct block *block;
    struct chunker chunker;
    struct segments segments;
    uint32_t batches;
    bool lost;
};

static inline struct writer writer_for(struct block_spec spec) {
    return (struct writer){.block = block_new(store, spec),
                           .chunker.encoder.compress = level_is_serialized(spec.level)};
}

static inline void write_chunk(struct writer *writer, bool last) {
    struct error error = {0};
    rdd_bytes chunk = chunker_take(&writer->chunker, last);
    if (chunk.size && !writer->lost) writer->lost = !block_append(writer->block, chunk, &error);
}

/* In a map output, batches go to two reducers in turn. */
static inline void write_batches(struct writer *writer, uint32_t count) {
    uint64_t *words = xmalloc(ROWS * WIDTH + PADDING);
    rdd_column column = {.data = (const char *)words, .width = WIDTH};
    for (; count--; writer->batches++) {
        uint64_t offset = writer->chunker.size;
        fill(words, writer->block->spec.id, writer->batches);
        chunker_add(&writer->chunker,
                    &(rdd_batch){.count = ROWS, .column_count = 1, .columns = &column});
        uint32_t size = (uint32_t)(writer->chunker.size - offset);
        array_push(&writer->segments.list,
                   (struct segment){offset, writer->batches % 2, size / 16});
        write_chunk(writer, false);
    }
    free(words);
}

static inline bool finish(struct writer *writer) {
    write_chunk(writer, true);
    if (!writer->lost) block_seal(writer->block);
    bool shuffled = writer->block->spec.kind == BLOCK_MAP_OUTPUT;
    struct publication publication = {.event = BLOCK_COMPUTED, .digest = writer->chunker.digest};
    bool kept = shuffled ? shuffle_publish(writer->block, &publication, &writer->segments)
                         : store_publish(writer->block, &publication);
    block_release(writer->block);
    chunker_fini(&writer->chunker);
    array_fini(&writer->segments.list);
    return kept;
}

static inline bool put(struct block_spec spec, uint32_t batches) {
    struct writer writer = writer_for(spec);
    write_batches(&writer, batches);
    return finish(&writer);
}

static inline struct block_spec cached(uint32_t node, uint32_t partition, rdd_level level) {
    return (struct block_spec){.id = {node, partition}, .level = level};
}

static inline struct block_spec map_output(uint32_t node, uint32_t map) {
    return (struct block_spec){.kind = BLOCK_MAP_OUTPUT, .id = {node, map}};
}

static inline void check_frame(rdd_bytes frames, struct block_id id, uint32_t index) {
    struct frame_decoder decoder = {0};
    struct error error;
    uint64_t *words = xmalloc(ROWS * WIDTH);
    fill(words, id, index);
    const rdd_batch *batch = frame_decode(&decoder, frames_next(&frames), NULL, &error);
    if (!batch || memcmp(batch->columns[0].data, words, ROWS * WIDTH) != 0) abort();
    frame_decoder_fini(&decoder);
    free(words);
}

/* Whether the block is there and can be read. `meanwhile` runs while a chunk is in hand. */
static inline bool scan_while(struct block_id id, void (*meanwhile)(void)) {
    struct block *block = store_find(store, id);
    if (!block) return false;
    struct block_scan scan;
    block_scan_init(&scan, block);
    uint32_t index = 0;
    for (rdd_bytes frames; block_scan_next(&scan, &frames);) {
        if (meanwhile && index == 2) meanwhile();
        for (; frames.size; frames_next(&frames)) check_frame(frames, id, index++);
    }
    block_scan_fini(&scan);
    block_release(block);
    return !scan.failed;
}

/* As a task would for each partition. Returns how many had to be computed. */
static inline uint32_t pass(uint32_t node, uint32_t partitions, rdd_level level) {
    uint32_t computed = 0;
    for (uint32_t i = 0; i < partitions; i++) {
        if (scan_while((struct block_id){node, i}, NULL)) continue;
        put(cached(node, i, level), BATCHES);
        computed++;
    }
    return computed;
}

static inline void drop(uint32_t node) {
    store_drop(store, (struct block_id){node, ALL_PARTITIONS});
}

static inline void need_working_memory(size_t bytes) {
    void *pieces[64];
    size_t count = bytes / (256 * KIB);
    for (size_t i = 0; i < count; i++) pieces[i] = pages_new(256 * KIB);
    cr_assert_leq(pages_in_use(), ROOM + RESERVE);
    for (size_t i = 0; i < count; i++) pages_free(pieces[i], 256 * KIB);
}

static inline void need_nearly_everything(void) {
    need_working_memory(ROOM + RESERVE - 3 * 256 * KIB);
}

/* Criterion's own fixtures will not do: a failure in a tear-down does not fail the test. */
#define TestInSmallStore(name) TestInSuite(SUITE, name)
#define TestInSuite(suite, name)                \
    static void name(void);                     \
    Test(suite, name) {                         \
        open_store(ROOM, test_mkdir("blocks")); \
        name();                                 \
        close_store();                          \
    }                                           \
    static void name(void)

#endif
