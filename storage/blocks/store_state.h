/* The store's state, shared by the files of this folder and nobody else. */
#ifndef STORAGE_BLOCKS_STORE_STATE_H
#define STORAGE_BLOCKS_STORE_STATE_H

#include "runtime/base/map.h"
#include "storage/blocks/store.h"
#include "storage/shuffle/shuffle_index.h"

/* A file takes one writer at a time, so a shuffle has several. */
enum { FILES_PER_SHUFFLE = 8 };

/* The blocks of one epoch of one node. It outlives a drop for as long as any of them does. */
struct shelf {
    struct map blocks; /* the published ones, by partition */
    struct shuffle_index index;
    struct disk_file *files[FILES_PER_SHUFFLE];
    uint32_t epoch;
    uint32_t references;
    bool dropped;
};

/* Blocks that hold memory, least recently used first. */
TAILQ_HEAD(block_queue, block);

struct store {
    struct store_settings settings;
    struct disk disk;
    struct pool heap;
    struct pool off_heap;
    atomic_uint last_node_warned_of;

    pthread_mutex_t lock; /* of the rest. Never held while waiting for a spillable or the disk */
    struct map shelves;   /* by node */
    struct block_queue cached;
    struct block_queue cached_off_heap;
    struct block_queue working; /* map outputs and spill_files */
    size_t listed_segments;     /* that shuffle indexes hold outside blocks */
    uint32_t evictions_under_way;
    pthread_cond_t eviction_ended;
};

static inline struct pool *pool_of(const struct block *block) {
    return block->plan.level & RDD_USE_OFF_HEAP ? &block->store->off_heap : &block->store->heap;
}

static inline bool may_rest_on_disk(const struct block *block) {
    return block->plan.kind != BLOCK_CACHED || block->plan.level & RDD_USE_DISK;
}

/* ---- With the lock held ---- */

void shelf_release(struct shelf *shelf, struct store *store);
void block_dequeue(struct block *block);
void block_release_locked(struct block *block);
/* Tells the listener where a published block now is. */
void block_report_moved(const struct block *block);
/* Hides a block for good, and reports that if it was visible. The caller is one of its users. */
void block_withdraw(struct block *block, enum block_event event);

/* ---- Without it ---- */

/* Publishes `copy`, which holds the same bytes in memory, if `original` is still published. */
void store_replace(struct block *original, struct block *copy);
void store_warn(struct store *store, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Says that a cached copy was lost to a failing disk, once for a run of blocks of one node. */
void store_warn_of_disk(struct store *store, uint32_t node, const struct error *error);

#endif
