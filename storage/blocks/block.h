/* One block: a spillable of frames, cut into chunks that are read and sent one at a time. One
 * thread writes and seals it; then any may read it. These calls may wait for the disk. */
#ifndef STORAGE_BLOCKS_BLOCK_H
#define STORAGE_BLOCKS_BLOCK_H

#include "runtime/plan/node.h"
#include "storage/blocks/spillable.h"
#include "storage/codec/frame.h"

/* A writer ends a chunk at the first frame that reaches this size, so only the last is smaller. */
#define CHUNK_BYTES (96 * KIB)

enum block_kind {
    BLOCK_CACHED,
    /* These two cannot be lost. They stay in memory while nothing else wants it. */
    BLOCK_MAP_OUTPUT,
    BLOCK_SPILL_FILE
};

struct block_plan {
    enum block_kind kind;
    struct block_id id;
    rdd_level level; /* these two are a cached block's */
    uint32_t epoch;
    bool free_room_only;
};

struct block {
    struct store *store;
    struct block_plan plan;
    struct spillable spillable;
    ARRAY(uint64_t) chunk_ends;
    uint64_t digest; /* these two are set on publication */
    rdd_bytes updates;
    /* Set while its writer may have to read it back. Then it goes to disk instead of being lost,
     * even if its level has none, in which case it can no longer be published. */
    atomic_bool must_stay_readable;

    /* The store's own, under its lock. */
    struct shelf *shelf;
    struct index_part *listed_in; /* a map output's */
    struct block_queue *queue;    /* NULL if it has no memory to give up */
    TAILQ_ENTRY(block) link;
    uint32_t users;
    bool published;
    bool dropped;
};

/* Where a frame lies in a block that has several buckets, such as a map output's reducers. */
struct segment {
    uint64_t offset;
    uint32_t bucket;
    uint32_t size_in_16s;
};

struct segments {
    ARRAY(struct segment) list;
};

static inline size_t segment_size(const struct segment *segment) {
    return (size_t)segment->size_in_16s * 16;
}

/* An empty block, which nobody else sees until store_publish. */
struct block *block_new(struct store *store, struct block_plan plan);
/* Whether it can no longer be published. One of an epoch that has passed is so from the start. */
bool block_is_dropped(struct block *block);
void block_release(struct block *block);

/* Adds whole frames as a chunk, evicting as the level allows. After false the block can only be
 * released; `error` is set only if the disk failed, and for a cached block the store has warned. */
bool block_append(struct block *block, rdd_bytes chunk, struct error *error);
bool block_seal(struct block *block);
/* Whether only `must_stay_readable` has kept its bytes. */
bool block_is_stranded(const struct block *block);

/* As spillable_read, for whole frames. They are verified, unless they lie deserialized in memory. A
 * block that cannot be read is dropped, and reported as corrupt. Its writer need not seal it. */
bool block_read(struct block *block, uint64_t offset, size_t size, struct spillable_reader *reader,
                rdd_bytes *frames, struct error *error);
bool block_read_chunk(struct block *block, size_t index, struct spillable_reader *reader,
                      rdd_bytes *frames, struct error *error);
/* Drops a block whose bytes are wrong. */
void block_condemn(struct block *block, const char *reason);

/* Reads a cached block's chunks in order. One that was spilled returns to memory on the way, if its
 * level and the room allow, and keeps its disk copy. */
struct block_scan {
    struct block *block;
    struct block *returning;
    struct spillable_reader reader;
    size_t next;
    bool failed;
};

void block_scan_init(struct block_scan *scan, struct block *block);
/* False at the end, or if the scan failed. */
bool block_scan_next(struct block_scan *scan, rdd_bytes *frames);
void block_scan_fini(struct block_scan *scan);

#endif
