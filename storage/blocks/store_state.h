/* The store's state. Only storage/blocks and storage/shuffle include this. */
#ifndef STORAGE_BLOCKS_STORE_STATE_H
#define STORAGE_BLOCKS_STORE_STATE_H

#include "runtime/base/map.h"
#include "storage/blocks/store.h"

/* Map outputs share files. Writers of one file hold each other up, so a shuffle has several. */
enum { FILES_PER_SHUFFLE = 8 };

/* An index over one RDD's blocks, which a later layer keeps. The store calls it with its lock held.
 */
struct block_index {
    /* The block is no longer published. */
    void (*remove)(struct block_index *index, struct block *block);
    void (*free)(struct block_index *index, struct store *store);
};

/* The blocks of one RDD in one epoch. After a drop it lives on until its last block is released. */
struct rdd_blocks {
    struct map blocks;           /* the published ones, by partition */
    struct block_index *index;   /* NULL unless the blocks are map outputs */
    struct auto_rdd *auto_state; /* NULL unless the level is AUTO */
    struct disk_file *files[FILES_PER_SHUFFLE];
    uint32_t epoch;
    uint32_t references; /* one for each block, and one until it is dropped */
    bool dropped;
};

/* Blocks that hold memory, least recently used first. */
TAILQ_HEAD(block_queue, block);

struct store {
    struct store_settings settings;
    struct disk disk;
    struct pool heap;
    struct pool off_heap;

    /* The lock guards the rest. It is never held while waiting for a spillable or the disk. */
    pthread_mutex_t lock;
    struct map blocks_by_rdd; /* node id to struct rdd_blocks */
    struct block_queue cached;
    struct block_queue cached_off_heap;
    struct block_queue working;      /* map outputs and spill files */
    struct auto_policy *auto_policy; /* has the queues of AUTO blocks */
    size_t index_entries; /* that indexes hold outside blocks, and so outside the budget */
    uint32_t evictions_under_way;
    pthread_cond_t eviction_ended;
};

static inline struct pool *pool_of(const struct block *block) {
    return block->spec.level & RDD_USE_OFF_HEAP ? &block->store->off_heap : &block->store->heap;
}

static inline bool may_stay_on_disk(const struct block *block) {
    return block->spec.kind != BLOCK_CACHED || block->spec.level & RDD_USE_DISK;
}

/* ---- With the lock held ---- */

/* Returns the node's blocks of `epoch` or a later one. Blocks of an earlier epoch are dropped
 * without reports, since the driver has already forgotten them. */
struct rdd_blocks *rdd_blocks_latest(struct store *store, uint32_t node, uint32_t epoch);
void rdd_blocks_release(struct rdd_blocks *rdd_blocks, struct store *store);
/* Takes the block out of its eviction queue. */
void block_dequeue(struct block *block);
void block_release_locked(struct block *block);
/* As store_publish. An older map output with other records is not replaced: it is reported again,
 * and the new block stays unpublished although the result is true. */
bool block_publish_locked(struct block *block, const struct publication *publication);
/* Tells the listener where a published block now is. */
void block_report_moved(const struct block *block);
/* Hides a block for good, and reports that if it was published. The caller is one of its users. */
void block_withdraw(struct block *block, enum block_event event);

/* ---- Without the lock ---- */

/* Publishes `copy`, which holds the same records in memory, if `original` is still published. */
void store_replace(struct block *original, struct block *copy);
void store_warn(struct store *store, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* If `error` is set, tells the listener that a cached copy was lost to a failing disk. */
void store_report_disk_failure(struct store *store, uint32_t node, const struct error *error);

#endif
