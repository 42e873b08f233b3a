#include "sql/pool.h"

#include <stdarg.h>
#include <stdio.h>

struct pool *pool_new(void) {
    struct pool *pool = xcalloc(1, sizeof *pool);
    atomic_init(&pool->references, 1);
    return pool;
}

struct pool *pool_retain(struct pool *pool) {
    atomic_fetch_add(&pool->references, 1);
    return pool;
}

/* A chain of borrowing may be any length, so this does not recurse. */
void pool_release(struct pool *pool) {
    ARRAY(struct pool *) waiting = {0};
    if (pool) array_push(&waiting, pool);
    while (waiting.count) {
        pool = array_pop(&waiting);
        if (atomic_fetch_sub(&pool->references, 1) > 1) continue;
        array_each (other, &pool->borrowed) array_push(&waiting, *other);
        array_each (cleanup, &pool->cleanups) cleanup->release(cleanup->resource);
        array_fini(&pool->borrowed);
        array_fini(&pool->cleanups);
        arena_fini(&pool->arena);
        free(pool);
    }
    array_fini(&waiting);
}

void pool_borrow(struct pool *pool, struct pool *other) {
    array_push(&pool->borrowed, pool_retain(other));
}

void pool_own(struct pool *pool, void (*release)(void *), void *resource) {
    array_push(&pool->cleanups, (struct cleanup){release, resource});
}

char *arena_format(struct arena *arena, const char *format, ...) {
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    char *text = arena_new(arena, size);
    vsnprintf(text, size, format, again);
    va_end(again);
    va_end(arguments);
    return text;
}
