/* Growable bytes in working memory (pages.h). A zeroed buffer is empty. */
#ifndef RUNTIME_BASE_BUFFER_H
#define RUNTIME_BASE_BUFFER_H

#include <stddef.h>

/* This much past a buffer's capacity, or a column's last value, may be read, so loops can use wide
 * loads with no tail case. */
enum { PADDING = 64 };

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

/* An upper estimate of the memory of buffers that have grown, by doubling, to hold `size` bytes. */
static inline size_t growing_bytes(size_t size) { return 2 * size; }

void buffer_grow(struct buffer *buffer, size_t capacity);

/* Keeps the first `size` bytes. Afterwards `data` is not NULL. */
static inline void buffer_reserve(struct buffer *buffer, size_t capacity) {
    if (capacity > buffer->capacity || !buffer->data) buffer_grow(buffer, capacity);
}

/* Adds `size` undefined bytes, and returns them. */
static inline void *buffer_extend(struct buffer *buffer, size_t size) {
    buffer_reserve(buffer, buffer->size + size);
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

/* Discards the contents, and returns `size` undefined bytes. */
static inline void *buffer_reset(struct buffer *buffer, size_t size) {
    buffer->size = 0;
    return buffer_extend(buffer, size);
}

void buffer_append(struct buffer *buffer, const void *data, size_t size);
/* Leaves a terminator just past `size`. */
void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void buffer_fini(struct buffer *buffer);

#endif
