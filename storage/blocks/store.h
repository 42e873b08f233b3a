/* The block manager: one executor's persisted partitions, map outputs and spills, in memory, off
 * the heap and on disk. Any thread; the network thread may only drop. See block.h for the bytes. */
#ifndef STORAGE_BLOCKS_STORE_H
#define STORAGE_BLOCKS_STORE_H

#include "runtime/net/message.h"
#include "storage/blocks/block.h"

struct store_listener {
    /* A copy appeared, moved or went. Called under the store's lock, so that reports are in order:
     * it must not wait, call the store or allocate working memory. */
    void (*report)(struct store_listener *listener, const struct block_report *report,
                   rdd_bytes updates);
    void (*warn)(struct store_listener *listener, const char *text);
};

struct store_settings {
    const char *folder;
    size_t memory;          /* the budget of pages.h, which the store sets and enforces */
    size_t working_reserve; /* the part of it that blocks never take */
    size_t off_heap_memory;
    struct store_listener *listener;
};

/* A process has one at a time. */
struct store *store_new(const struct store_settings *settings);
/* After every block has been released. */
void store_free(struct store *store);

/* Makes a sealed block visible in place of any older copy, and reports it. If it was lost on the
 * way or is not sealed, returns false, and a computed partition is reported as not kept. `segments`
 * lists a map output's frames, and is otherwise NULL. An older map output with other records stays,
 * and is reported in its place. */
struct publication {
    enum block_event event;
    uint64_t digest;
    uint32_t replicas;
    rdd_bytes updates;
    const struct segments *segments;
};
bool store_publish(struct block *block, const struct publication *publication);

/* A visible block, to release with block_release; NULL if there is none. It counts as used now. */
struct block *store_find(struct store *store, struct block_id id);

/* Reports what it drops. Readers finish undisturbed. With ALL_PARTITIONS, blocks being written are
 * dropped too. */
void store_drop(struct store *store, struct block_id id);
/* Drops the node's blocks of earlier epochs, unreported, and refuses any more. block_new does the
 * same, since a peer's replica may overtake the driver's news. */
void store_begin_epoch(struct store *store, uint32_t node, uint32_t epoch);
/* Drops all of a released node, unreported. */
void store_forget(struct store *store, uint32_t node);

/* ---- Map outputs ---- */

/* A place in a reduce partition, whose frames are ordered by map, then by offset. */
struct shuffle_position {
    uint32_t map;
    uint64_t offset;
};

#define SHUFFLE_END ALL_PARTITIONS /* as `map`: there is nothing more */

struct shuffle_query {
    uint32_t node;
    uint32_t reducer;
    const uint64_t *maps; /* a bit for each map output to read */
    size_t map_words;
    struct shuffle_position from;
    size_t byte_limit;
    bool at_least_one; /* frame, even if it passes the limit */
};

struct shuffle_piece {
    struct block *block;
    uint64_t offset;
    size_t size;
};

static inline uint32_t piece_map(const struct shuffle_piece *piece) {
    return piece->block->plan.id.partition;
}

/* A zeroed one is empty. It holds its blocks until it is used again or finished. */
struct shuffle_answer {
    ARRAY(struct shuffle_piece) pieces; /* a frame each */
    struct shuffle_position next;
};

/* False if the store lacks a map output, which `next.map` then names; ALL_PARTITIONS if it can
 * vouch for none. May wait for the disk. */
bool store_query_shuffle(struct store *store, const struct shuffle_query *query,
                         struct shuffle_answer *answer);
void shuffle_answer_fini(struct shuffle_answer *answer);

#endif
