/* One block: a cached partition, a map output or a spill file. Its bytes are frames, grouped into
 * chunks that are read and sent one at a time. One thread writes the block and seals it, and after
 * that any thread may read it. These calls may wait for the disk. */
#ifndef STORAGE_BLOCKS_BLOCK_H
#define STORAGE_BLOCKS_BLOCK_H

#include "runtime/net/message.h"
#include "storage/blocks/spillable.h"
#include "storage/codec/frame.h"

/* A writer ends a chunk at the first frame that reaches this size, so only the last is smaller. */
#define CHUNK_BYTES (96 * KIB)

enum block_kind {
    BLOCK_CACHED,
    /* Eviction never drops these two kinds. They stay in memory until something else needs the
     * room, and then move to disk. */
    BLOCK_MAP_OUTPUT,
    BLOCK_SPILL_FILE
};

/* What a new block is. The fields from `level` on apply to cached blocks only. */
struct block_spec {
    enum block_kind kind;
    struct block_id id;
    rdd_level level;
    uint32_t epoch;
    bool free_room_only; /* storing it must evict nothing */
    bool beyond_limit; /* it replaces a larger block, so it may take memory when there is no room */
};

struct block {
    struct store *store;
    struct block_spec spec;
    struct spillable spillable;
    ARRAY(uint64_t) chunk_ends;
    /* store_publish sets the digest, and the accumulator updates if it keeps the block. */
    uint64_t digest;
    rdd_bytes updates;
    rdd_bytes segments; /* from malloc: a map output's, if RDD_RESUME may have to write it */
    /* The writer sets this while it may have to read the block back. Eviction then moves the block
     * to disk even if its level has no disk. That makes it temporary: it cannot be published. */
    atomic_bool must_stay_readable;
    atomic_uint_fast64_t plain_bytes; /* at an AUTO level, in frames that are not compressed */

    /* The store's lock guards the rest. */
    struct rdd_blocks *rdd_blocks; /* NULL for a spill file */
    struct index_part *listed_in;  /* where the shuffle's index lists a map output */
    struct block_queue *queue;     /* its eviction queue, or NULL if it has no memory to give up */
    TAILQ_ENTRY(block) link;
    uint32_t users;
    bool published;
    bool dropped;
    /* These are kept at an AUTO level only. */
    bool was_compressed;     /* after it was stored, or that was tried */
    enum auto_choice choice; /* made when it last left memory */
    uint64_t compute_nanoseconds;
};

/* Returns an empty block, which no other thread sees until store_publish. */
struct block *block_new(struct store *store, struct block_spec spec);
/* Whether the block can no longer be published. A block of a past epoch starts out dropped. */
bool block_is_dropped(struct block *block);
struct block *block_retain(struct block *block);
void block_release(struct block *block);

/* Adds whole frames as a chunk, evicting other blocks as the level allows. After a result of false
 * the block can only be released. `error` is set only if the disk failed, in which case the store
 * has already reported it for a cached block. */
bool block_append(struct block *block, rdd_bytes chunk, struct error *error);
/* The bytes a second at which the disk would take the block and give it back, or 0 if memory is so
 * plentiful that the block will probably stay there. */
double block_disk_speed(const struct block *block);
/* Ends writing. Returns false if the block's bytes were given up. */
bool block_seal(struct block *block);
/* Whether the block is on disk only because of `must_stay_readable`. */
bool block_is_temporary(const struct block *block);

/* As spillable_read, for whole frames. Their checksums are verified unless they lie deserialized in
 * memory. A block that cannot be read is dropped and reported as corrupt. The writer may read its
 * block before sealing it. */
bool block_read(struct block *block, uint64_t offset, size_t size, struct spillable_reader *reader,
                rdd_bytes *frames, struct error *error);
bool block_read_chunk(struct block *block, size_t index, struct spillable_reader *reader,
                      rdd_bytes *frames, struct error *error);
/* Drops a block whose bytes are wrong, with a report and a warning. */
void block_drop_corrupt(struct block *block, const char *reason);

/* Reads a cached block's chunks in order. A block on disk is copied back into memory on the way, if
 * its level and the room allow, and keeps its disk copy. */
struct block_scan {
    struct block *block;
    struct block *memory_copy; /* being written, or NULL */
    struct spillable_reader reader;
    /* NULL, or as in struct sink. Frames may then lack the other columns, and fit no checksum. */
    const bool *wanted;
    size_t next;
    bool failed;
};

void block_scan_init(struct block_scan *scan, struct block *block);
/* Returns false at the end, or if the scan failed. */
bool block_scan_next(struct block_scan *scan, rdd_bytes *frames);
void block_scan_fini(struct block_scan *scan);

#endif
