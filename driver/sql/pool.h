/* A pool is the memory of one statement or DataFrame call, with all that its plans borrow: other
 * pools, RDDs and files. One thread fills it; then any thread may read, retain and release it. */
#ifndef SQL_POOL_H
#define SQL_POOL_H

#include "base/arena.h"
#include "base/array.h"

#include <stdatomic.h>

struct cleanup {
    void (*release)(void *resource);
    void *resource;
};

struct pool {
    struct arena arena;
    ARRAY(struct pool *) borrowed;
    ARRAY(struct cleanup) cleanups;
    atomic_size_t references;
};

struct pool *pool_new(void);
struct pool *pool_retain(struct pool *pool);
/* `pool` may be NULL. */
void pool_release(struct pool *pool);
/* Keeps `other` alive as long as `pool`. */
void pool_borrow(struct pool *pool, struct pool *other);
void pool_own(struct pool *pool, void (*release)(void *), void *resource);

char *arena_format(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
#define ARENA_ARRAY(arena, type, count) ((type *)arena_zeroed(arena, sizeof(type) * (count)))

#endif
