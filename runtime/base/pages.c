#include "runtime/base/pages.h"

#include "runtime/base/array.h"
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

/* Four for each doubling below HUGE_PAGE. */
enum { CLASSES = 4 * 21 };

struct idle {
    struct idle *next;
    size_t size;
};

/* Neighbouring huge pages that are idle. */
struct run {
    char *start;
    size_t size;
};

static struct page_pool {
    pthread_mutex_t lock;
    struct idle *idle[CLASSES];
    ARRAY(struct run) runs; /* in address order, and never touching */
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
    /* Mappings are placed downwards, so keeping the highest aligned part makes them neighbours. */
    size_t lead = HUGE_PAGE - ((uintptr_t)start & (HUGE_PAGE - 1));
    munmap(start, lead);
    if (lead < slack) munmap(start + lead + size, slack - lead);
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

static void push_idle(char *pages, size_t size) {
    struct idle *idle = (void *)pages;
    *idle = (struct idle){.next = pool.idle[class_of(size)], .size = size};
    ASAN_POISON_MEMORY_REGION(idle + 1, size - sizeof *idle);
    pool.idle[class_of(size)] = idle;
}

static void remove_run(struct run *run) {
    memmove(run, run + 1, (size_t)(&array_last(&pool.runs) - run) * sizeof *run);
    pool.runs.count--;
}

static void *take_from_run(struct run *run, size_t size) {
    char *pages = run->start;
    *run = (struct run){pages + size, run->size - size};
    if (run->size == 0) remove_run(run);
    pool.idle_bytes -= size;
    ASAN_UNPOISON_MEMORY_REGION(pages, size);
    return pages;
}

/* Takes from the shortest run that is long enough, which keeps long ones whole. */
static void *take_huge_pages(size_t size) {
    struct run *best = NULL;
    array_each (run, &pool.runs) {
        if (run->size >= size && (!best || run->size < best->size)) best = run;
        if (run->size == size) break;
    }
    return best ? take_from_run(best, size) : NULL;
}

static void add_huge_pages(char *pages, size_t size) {
    ASAN_POISON_MEMORY_REGION(pages, size);
    size_t at = array_partition_point(run, &pool.runs, run->start < pages);
    array_reserve(&pool.runs, pool.runs.count + 1);
    struct run *run = pool.runs.items + at;
    memmove(run + 1, run, (pool.runs.count++ - at) * sizeof *run);
    *run = (struct run){pages, size};
    if (at + 1 < pool.runs.count && pages + size == run[1].start) {
        run->size += run[1].size;
        remove_run(run + 1);
    }
    if (at > 0 && run[-1].start + run[-1].size == pages) {
        run[-1].size += run->size;
        remove_run(run);
    }
}

static void shrink_idle(size_t keep) {
    while (pool.idle_bytes > keep && pool.runs.count) {
        struct run *run = &array_last(&pool.runs);
        size_t size = MIN(run->size, round_up(pool.idle_bytes - keep, HUGE_PAGE));
        munmap(take_from_run(run, size), size);
    }
    for (unsigned class = CLASSES; pool.idle_bytes > keep && class-- > 0;)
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
    void *pages = NULL;
    if (size >= MAPPED_FROM)
        pages = size < HUGE_PAGE ? pop_idle(class_of(size)) : take_huge_pages(size);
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
    pthread_mutex_lock(&pool.lock);
    (size < HUGE_PAGE ? push_idle : add_huge_pages)(pages, size);
    pool.idle_bytes += size;
    shrink_idle(idle_allowance());
    pthread_mutex_unlock(&pool.lock);
}

size_t pages_roomy_size(size_t size) {
    size = pages_size(size);
    if (size < HUGE_PAGE) return size;
    size_t most = MIN(32 * size, pages_available() / 16);
    pthread_mutex_lock(&pool.lock);
    size_t longest = 0;
    array_each (run, &pool.runs) longest = MAX(longest, run->size);
    pthread_mutex_unlock(&pool.lock);
    while (pages_size(2 * size) <= MIN(longest, most)) size = pages_size(2 * size);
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
    array_fini(&pool.runs);
    pthread_mutex_unlock(&pool.lock);
}
