/* The block manager: one executor's cached partitions, map outputs and spill files, in memory, off
 * the heap and on disk. Any thread may call it, but the network thread may only drop blocks. See
 * block.h for reading and writing a block. */
#ifndef STORAGE_BLOCKS_STORE_H
#define STORAGE_BLOCKS_STORE_H

#include "runtime/net/message.h"
#include "storage/blocks/block.h"

struct store_listener {
    /* A copy appeared, moved or went. This is called under the store's lock, which keeps reports in
     * order, so it must not wait, call the store or allocate working memory. */
    void (*report)(struct store_listener *listener, const struct block_report *report,
                   rdd_bytes updates);
    void (*warn)(struct store_listener *listener, const char *text);
    /* A cached block was not kept because the disk failed. A full disk causes many of these. */
    void (*disk_failed)(struct store_listener *listener, const char *text);
};

struct store_settings {
    const char *folder;
    size_t memory;          /* the budget of pages.h, which the store sets and enforces */
    size_t working_reserve; /* the part of it that blocks never take */
    size_t off_heap_memory;
    struct store_listener *listener;
};

/* A process has one store at a time. */
struct store *store_new(const struct store_settings *settings);
/* Every block must have been released. */
void store_free(struct store *store);

/* What is reported with a new block. */
struct publication {
    enum block_event event;
    uint64_t digest;
    uint32_t replicas; /* made on other executors */
    rdd_bytes updates; /* of accumulators */
};

/* Makes a sealed block visible in place of any older copy, and reports it. Returns false if the
 * block was dropped or is not sealed; a computed partition is then reported as not kept. */
bool store_publish(struct block *block, const struct publication *publication);

/* Returns a published block, or NULL, and counts it as used now. Release it with block_release. */
struct block *store_find(struct store *store, struct block_id id);

/* Drops a block and reports that. Its readers finish undisturbed. With ALL_PARTITIONS, the blocks
 * that are being written are dropped too. */
void store_drop(struct store *store, struct block_id id);
/* Drops the node's blocks of earlier epochs without reports, and refuses any more of them.
 * block_new does the same, since a peer's replica may arrive before the driver's definition. */
void store_begin_epoch(struct store *store, uint32_t node, uint32_t epoch);
/* Drops every block of a released node, without reports. */
void store_forget(struct store *store, uint32_t node);

#endif
