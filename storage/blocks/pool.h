/* The memory that blocks lie in: a share of the executor's budget, or the off-heap budget. Nothing
 * here evicts. Any thread. */
#ifndef STORAGE_BLOCKS_POOL_H
#define STORAGE_BLOCKS_POOL_H

#include "runtime/base/buffer.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct pool {
    size_t limit;
    size_t page_size; /* for a block that is still growing */
    bool off_heap;
    atomic_size_t used;
};

/* Pages are reference counted, so that a reader can finish with one after its block has been
 * evicted. */
struct page {
    struct pool *pool;
    atomic_uint references;
    char *data;
    size_t size;    /* as charged to the pool */
    uint64_t start; /* where its bytes belong in their spillable */
    size_t filled;
};

void pool_init(struct pool *pool, size_t limit, bool off_heap);
size_t pool_room(const struct pool *pool);
/* Returns the size of page to ask for when exactly `bytes` remain to be stored. The page may hold
 * fewer than that, if one page for them all would waste much memory. */
size_t pool_fitted_size(const struct pool *pool, size_t bytes);

/* `size` is the pool's page_size or a fitted size. Returns NULL if there is no room. */
struct page *page_try_new(struct pool *pool, size_t size);
/* Ignores the limits, for a page that is about to replace a larger one. */
struct page *page_new(struct pool *pool, size_t size);
struct page *page_retain(struct page *page);
void page_release(struct page *page);

static inline size_t page_room(const struct page *page) {
    return page->size - PADDING - page->filled;
}

#endif
