#include "runtime/base/pages.h"

#include "runtime/base/alloc.h"
#include "runtime/base/assert.h"

#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE (2 * MIB)
/* Smaller sizes come from malloc, which reuses them well. */
#define MAPPED_FROM (32 * KIB)
/* With no budget, as in the driver, this much may lie idle. */
#define UNBUDGETED_IDLE (64 * MIB)

enum { CLASSES = 4 * 64 };

struct idle {
    struct idle *next;
    size_t size;
};

static struct page_pool {
    pthread_mutex_t lock;
    struct idle *idle[CLASSES];
    atomic_size_t idle_bytes;
    atomic_size_t in_use;
    size_t budget;
    pages_reclaimer *reclaim;
    void *owner;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER, .budget = SIZE_MAX};

static unsigned log2_of(size_t size) { return 63 - (unsigned)__builtin_clzll(size); }

/* Four classes per doubling, and whole huge pages from the first one on. */
size_t pages_size(size_t size) {
    if (size < MAPPED_FROM) return round_up(MAX(size, 1), 64);
    size_t step = (size_t)1 << (log2_of(size) - 2);
    return round_up(size, size > HUGE_PAGE ? MAX(step, HUGE_PAGE) : step);
}

static unsigned class_of(size_t size) {
    return 4 * log2_of(size) + (unsigned)(size >> (log2_of(size) - 2) & 3);
}

void *pages_map(size_t size) {
    size_t slack = size >= HUGE_PAGE ? HUGE_PAGE : 0;
    char *start =
        mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) out_of_memory(size);
    if (!slack) return start;
    size_t lead = -(uintptr_t)start & (HUGE_PAGE - 1);
    if (lead) munmap(start, lead);
    munmap(start + lead + size, slack - lead);
    madvise(start + lead, size, MADV_HUGEPAGE);
    return start + lead;
}

static struct idle *pop_idle(unsigned class) {
    struct idle *pages = pool.idle[class];
    if (!pages) return NULL;
    pool.idle[class] = pages->next;
    pool.idle_bytes -= pages->size;
    ASAN_UNPOISON_MEMORY_REGION(pages, pages->size);
    return pages;
}

static void shrink_idle(size_t keep) {
    for (unsigned class = CLASSES; pool.idle_bytes > keep && class -- > 0;)
        for (struct idle *pages; pool.idle_bytes > keep && (pages = pop_idle(class));)
            munmap(pages, pages->size);
}

static size_t idle_allowance(void) {
    return pool.budget == SIZE_MAX ? UNBUDGETED_IDLE : pages_available();
}

/* `size` is rounded, and already counted as in use. */
static void *allocate(size_t size) {
    if (size < MAPPED_FROM && pool.idle_bytes <= idle_allowance()) return xmalloc(size);
    pthread_mutex_lock(&pool.lock);
    void *pages = size < MAPPED_FROM ? NULL : pop_idle(class_of(size));
    shrink_idle(idle_allowance());
    pthread_mutex_unlock(&pool.lock);
    if (pages) return pages;
    return size < MAPPED_FROM ? xmalloc(size) : pages_map(size);
}

void pages_set_budget(size_t bytes, pages_reclaimer *reclaim, void *owner) {
    pool.budget = bytes;
    pool.reclaim = reclaim;
    pool.owner = owner;
}

void *pages_new(size_t size) {
    size = pages_size(size);
    size_t total = atomic_fetch_add(&pool.in_use, size) + size;
    if (total > pool.budget && pool.reclaim) pool.reclaim(pool.owner, total - pool.budget);
    return allocate(size);
}

void *pages_new_reserved(size_t size) {
    size = pages_size(size);
    atomic_fetch_add(&pool.in_use, size);
    return allocate(size);
}

void *pages_try_new(size_t size) {
    size = pages_size(size);
    size_t used = atomic_load(&pool.in_use);
    do {
        if (used + size > pool.budget) return NULL;
    } while (!atomic_compare_exchange_weak(&pool.in_use, &used, used + size));
    return allocate(size);
}

void pages_free(void *pages, size_t size) {
    if (!pages) return;
    size = pages_size(size);
    size_t was_in_use = atomic_fetch_sub(&pool.in_use, size);
    ASSERT(was_in_use >= size);
    if (size < MAPPED_FROM) {
        free(pages);
        return;
    }
    struct idle *idle = pages;
    pthread_mutex_lock(&pool.lock);
    *idle = (struct idle){.next = pool.idle[class_of(size)], .size = size};
    ASAN_POISON_MEMORY_REGION(idle + 1, size - sizeof *idle);
    pool.idle[class_of(size)] = idle;
    pool.idle_bytes += size;
    shrink_idle(idle_allowance());
    pthread_mutex_unlock(&pool.lock);
}

size_t pages_roomy_size(size_t size) {
    size = pages_size(size);
    if (size < HUGE_PAGE) return size;
    size_t most = MIN(32 * size, pages_available() / 16);
    pthread_mutex_lock(&pool.lock);
    for (unsigned class = class_of(size); class < CLASSES; class ++)
        if (pool.idle[class] && pool.idle[class]->size <= most) size = pool.idle[class]->size;
    pthread_mutex_unlock(&pool.lock);
    return size;
}

size_t pages_in_use(void) { return atomic_load(&pool.in_use); }

size_t pages_available(void) {
    size_t used = pages_in_use();
    return pool.budget - MIN(used, pool.budget);
}

void pages_reset_after_fork(void) {
    pool = (struct page_pool){
        .lock = PTHREAD_MUTEX_INITIALIZER, .in_use = pages_in_use(), .budget = SIZE_MAX};
}

void pages_trim(void) {
    pthread_mutex_lock(&pool.lock);
    shrink_idle(0);
    pthread_mutex_unlock(&pool.lock);
}
