/* Heap allocation for bookkeeping, and small helpers for sizes. Running out of memory ends the
 * process with a message; for an executor, the driver recovers as from any other loss. Bulk data
 * belongs in pages.h. Any thread. */
#ifndef RUNTIME_BASE_ALLOC_H
#define RUNTIME_BASE_ALLOC_H

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer) - offsetof(type, member)))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

void *xmalloc(size_t size) ALLOCATES;
void *xcalloc(size_t count, size_t size) ALLOCATES;
void *xrealloc(void *memory, size_t size) ALLOCATES;
void *xmemdup(const void *data, size_t size) ALLOCATES;
char *xstrdup(const char *text) ALLOCATES;
char *xformat(const char *format, ...) ALLOCATES __attribute__((format(printf, 1, 2)));
_Noreturn void out_of_memory(size_t size);

static inline size_t divide_up(size_t size, size_t unit) { return (size + unit - 1) / unit; }
static inline size_t round_up(size_t size, size_t unit) { return divide_up(size, unit) * unit; }

/* Where share `index` starts, when `total` is cut into `shares` nearly equal ones. */
static inline uint64_t share_boundary(uint64_t total, uint32_t index, uint32_t shares) {
    return total / shares * index + total % shares * index / shares;
}

#endif
