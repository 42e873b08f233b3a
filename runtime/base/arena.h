/* The arena: many small allocations that never move and are freed together. A zeroed one is empty.
 */
#ifndef RUNTIME_BASE_ARENA_H
#define RUNTIME_BASE_ARENA_H

#include <stddef.h>

struct arena {
    struct arena_slab *slabs;
    size_t used;  /* of the newest slab */
    size_t total; /* handed out */
};

/* Undefined contents, aligned to 16 bytes. */
void *arena_new(struct arena *arena, size_t size);
void *arena_zeroed(struct arena *arena, size_t size);
/* A copy with a terminator after it. */
char *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_format(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
#define ARENA_ARRAY(arena, type, count) ((type *)arena_zeroed(arena, sizeof(type) * (count)))
void arena_fini(struct arena *arena);

#endif
