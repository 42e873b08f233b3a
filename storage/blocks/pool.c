#include "storage/blocks/pool.h"

#include "runtime/base/alloc.h"
#include "runtime/base/assert.h"
#include "runtime/base/pages.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define LARGEST_PAGE (2 * MIB)
#define SMALLEST_FULL_PAGE (64 * KIB)
/* Each writer holds a page that is partly empty, so a page must be a small share of the pool. */
enum { LEAST_PAGES_PER_POOL = 32 };

static size_t power_of_two_below(size_t size) { return (size_t)1 << (63 - __builtin_clzll(size)); }

void pool_init(struct pool *pool, size_t limit, bool off_heap) {
    size_t share = power_of_two_below(MAX(limit / LEAST_PAGES_PER_POOL, SMALLEST_FULL_PAGE));
    *pool =
        (struct pool){.limit = limit, .page_size = MIN(share, LARGEST_PAGE), .off_heap = off_heap};
}

size_t pool_room(const struct pool *pool) {
    size_t used = pool->used;
    size_t room = pool->limit - MIN(used, pool->limit);
    size_t available = pool->off_heap ? SIZE_MAX : pages_available();
    return MIN(room, available);
}

size_t pool_fitted_size(const struct pool *pool, size_t bytes) {
    size_t size = bytes + PADDING;
    if (pool->off_heap) return round_up(size, (size_t)getpagesize());
    /* Large sizes are rounded down to one that pages.h has, small ones up. */
    if (size >= 32 * KIB) size -= size % (power_of_two_below(size) / 4);
    return pages_size(size);
}

static struct page *wrap(struct pool *pool, char *data, size_t size) {
    struct page *page = xmalloc(sizeof *page);
    *page = (struct page){.pool = pool, .references = 1, .size = size};
    page->data = data;
    return page;
}

struct page *page_try_new(struct pool *pool, size_t size) {
    size_t used = pool->used;
    do {
        if (used + size > pool->limit) return NULL;
    } while (!atomic_compare_exchange_weak(&pool->used, &used, used + size));
    char *data = pool->off_heap ? pages_map(size) : pages_try_new(size);
    if (data) return wrap(pool, data, size);
    pool->used -= size;
    return NULL;
}

struct page *page_new(struct pool *pool, size_t size) {
    pool->used += size;
    return wrap(pool, pool->off_heap ? pages_map(size) : pages_new_reserved(size), size);
}

struct page *page_retain(struct page *page) {
    atomic_fetch_add(&page->references, 1);
    return page;
}

void page_release(struct page *page) {
    if (!page || atomic_fetch_sub(&page->references, 1) > 1) return;
    if (page->pool->off_heap)
        munmap(page->data, page->size);
    else
        pages_free(page->data, page->size);
    ASSERT(page->pool->used >= page->size);
    page->pool->used -= page->size;
    free(page);
}
