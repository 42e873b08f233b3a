#include "runtime/base/arena.h"

#include "runtime/base/alloc.h"
#include "runtime/base/buffer.h"
#include "runtime/base/pages.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct arena_slab {
    struct arena_slab *next;
    size_t size;
};

void *arena_new(struct arena *arena, size_t size) {
    size = round_up(size, 16);
    if (!arena->slabs || arena->used + size + PADDING > arena->slabs->size) {
        size_t usual = MIN(MAX(arena->total / 4, 4 * KIB), 2 * MIB);
        size_t bytes = pages_size(MAX(usual, sizeof *arena->slabs + size + PADDING));
        struct arena_slab *slab = pages_new(bytes);
        *slab = (struct arena_slab){.next = arena->slabs, .size = bytes};
        arena->slabs = slab;
        arena->used = sizeof *slab;
    }
    arena->used += size;
    arena->total += size;
    return (char *)arena->slabs + arena->used - size;
}

void *arena_zeroed(struct arena *arena, size_t size) {
    return memset(arena_new(arena, size), 0, size);
}

char *arena_copy(struct arena *arena, const void *data, size_t size) {
    char *copy = arena_new(arena, size + 1);
    if (size) memcpy(copy, data, size);
    copy[size] = 0;
    return copy;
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

void arena_fini(struct arena *arena) {
    for (struct arena_slab *slab = arena->slabs, *next; slab; slab = next) {
        next = slab->next;
        pages_free(slab, slab->size);
    }
    *arena = (struct arena){0};
}
