#include "runtime/base/pages.h"

#include "runtime/base/array.h"
#include "runtime/base/assert.h"
#include "runtime/base/map.h"

#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

#define HUGE_PAGE (2 * MIB)
/* Smaller sizes come from malloc, which reuses them well. */
#define MAPPED_FROM (32 * KIB)
/* Unmapping less than this at a time would take too many system calls. */
#define LEAST_UNMAPPED (256 * KIB)
/* With no budget, as in the driver, this much may lie idle. */
#define UNBUDGETED_IDLE (64 * MIB)
/* A process that uses less than this would lose more by clearing a huge page than it gains. */
#define HUGE_PAGES_FROM (4 * MIB)

/* Kept pages may take one part in this many of the memory that is not in use. */
enum { KEPT_SHARE = 4 };

/* Neighbouring pages. */
struct run {
    char *start;
    size_t size;
};

/* What pages_keep was given. */
struct kept {
    uint64_t name;
    struct run pages;
    TAILQ_ENTRY(kept) link;
};

static struct page_pool {
    /* No system call is made and no page is touched while it is held. */
    pthread_mutex_t lock;
    ARRAY(struct run) runs; /* the idle ones, in address order and never touching */
    atomic_size_t idle_bytes;
    TAILQ_HEAD(, kept) kept; /* oldest first */
    struct map kept_by_name;
    atomic_size_t kept_bytes;
    atomic_size_t in_use;
    size_t budget;
    pages_reclaimer *reclaim;
    void *owner;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .kept = TAILQ_HEAD_INITIALIZER(pool.kept),
          .budget = SIZE_MAX};

static unsigned log2_of(size_t size) { return 63 - (unsigned)__builtin_clzll(size); }

/* Four classes per doubling, and whole huge pages from the first one on. */
size_t pages_size(size_t size) {
    if (size < MAPPED_FROM) return round_up(MAX(size, 1), 64);
    size_t step = (size_t)1 << (log2_of(size) - 2);
    return round_up(size, size > HUGE_PAGE ? MAX(step, HUGE_PAGE) : step);
}

/* The system's pages may be larger than the steps between the smallest classes. */
static size_t mapped_size(size_t size) { return round_up(size, (size_t)getpagesize()); }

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
static void *take_idle(size_t size) {
    struct run *best = NULL;
    array_each (run, &pool.runs) {
        if (run->size >= size && (!best || run->size < best->size)) best = run;
        if (run->size == size) break;
    }
    return best ? take_from_run(best, size) : NULL;
}

static void add_idle(char *pages, size_t size) {
    pool.idle_bytes += size;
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

/* The lock is held. */
static void give_back(struct run pages) {
    if (pages.size < MAPPED_FROM)
        free(pages.start);
    else
        add_idle(pages.start, mapped_size(pages.size));
}

/* The lock is held. */
static struct run remove_kept(struct kept *kept) {
    struct run pages = kept->pages;
    TAILQ_REMOVE(&pool.kept, kept, link);
    map_remove(&pool.kept_by_name, kept->name);
    pool.kept_bytes -= pages.size;
    free(kept);
    return pages;
}

/* What idle and kept pages may take together. */
static size_t allowance(void) {
    return pool.budget == SIZE_MAX ? UNBUDGETED_IDLE : pages_available();
}

static size_t spare_bytes(void) { return pool.idle_bytes + pool.kept_bytes; }

/* Drops kept pages and unmaps idle ones, until together they take at most `most` bytes. */
static void shrink(size_t most) {
    while (spare_bytes() > most || pool.kept_bytes > most / KEPT_SHARE) {
        struct run excess = {0};
        pthread_mutex_lock(&pool.lock);
        while (pool.kept_bytes > most / KEPT_SHARE) give_back(remove_kept(TAILQ_FIRST(&pool.kept)));
        if (spare_bytes() > most) {
            struct run *run = &array_last(&pool.runs);
            excess.size = MIN(run->size, round_up(spare_bytes() - most, LEAST_UNMAPPED));
            excess.start = take_from_run(run, excess.size);
        }
        pthread_mutex_unlock(&pool.lock);
        if (excess.size) munmap(excess.start, excess.size);
    }
}

/* Maps whole huge pages if the budget has room for the rest of the last one, which becomes idle. */
static void *map_fresh(size_t size) {
    size_t rest = round_up(size, HUGE_PAGE) - size;
    if (!rest || pages_in_use() < HUGE_PAGES_FROM || spare_bytes() + rest > allowance())
        return pages_map(size);
    char *pages = pages_map(size + rest);
    pthread_mutex_lock(&pool.lock);
    add_idle(pages + size, rest);
    pthread_mutex_unlock(&pool.lock);
    return pages;
}

/* `size` is rounded, and already counted as in use. */
static void *allocate(size_t size) {
    void *pages = NULL;
    if (size >= MAPPED_FROM) {
        pthread_mutex_lock(&pool.lock);
        pages = take_idle(mapped_size(size));
        pthread_mutex_unlock(&pool.lock);
    }
    shrink(allowance());
    if (pages) return pages;
    return size < MAPPED_FROM ? xmalloc(size) : map_fresh(mapped_size(size));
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
    add_idle(pages, mapped_size(size));
    pthread_mutex_unlock(&pool.lock);
    shrink(allowance());
}

void pages_keep(uint64_t name, void *pages, size_t size) {
    struct kept *kept = xmalloc(sizeof *kept);
    *kept = (struct kept){.name = name, .pages = {pages, pages_size(size)}};
    pool.in_use -= kept->pages.size;
    pthread_mutex_lock(&pool.lock);
    struct kept *older = map_get(&pool.kept_by_name, name);
    if (older) give_back(remove_kept(older));
    map_put(&pool.kept_by_name, name, kept);
    TAILQ_INSERT_TAIL(&pool.kept, kept, link);
    pool.kept_bytes += kept->pages.size;
    pthread_mutex_unlock(&pool.lock);
    shrink(allowance());
}

void *pages_take_kept(uint64_t name) {
    pthread_mutex_lock(&pool.lock);
    struct kept *kept = map_get(&pool.kept_by_name, name);
    struct run pages = kept ? remove_kept(kept) : (struct run){0};
    pthread_mutex_unlock(&pool.lock);
    pool.in_use += pages.size;
    return pages.start;
}

size_t pages_keepable(void) { return allowance() / KEPT_SHARE; }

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
    pool = (struct page_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                              .kept = TAILQ_HEAD_INITIALIZER(pool.kept),
                              .in_use = pages_in_use(),
                              .budget = SIZE_MAX};
}

void pages_trim(void) {
    shrink(0);
    pthread_mutex_lock(&pool.lock);
    if (!pool.runs.count) array_fini(&pool.runs);
    if (!pool.kept_by_name.count) map_fini(&pool.kept_by_name);
    pthread_mutex_unlock(&pool.lock);
}
