#include "runtime/base/buffer.h"

#include "runtime/base/alloc.h"
#include "runtime/base/pages.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void buffer_grow(struct buffer *buffer, size_t capacity) {
    size_t size = buffer->size;
    size_t doubled = buffer->data ? 2 * (buffer->capacity + PADDING) : 0;
    size_t bytes = (size ? pages_roomy_size : pages_size)(MAX(capacity + PADDING, doubled));
    if (size == 0) buffer_fini(buffer);
    char *data = pages_new(bytes);
    if (buffer->data) memcpy(data, buffer->data, size);
    buffer_fini(buffer);
    *buffer = (struct buffer){.data = data, .size = size, .capacity = bytes - PADDING};
}

void buffer_append(struct buffer *buffer, const void *data, size_t size) {
    void *to = buffer_extend(buffer, size);
    if (size) memcpy(to, data, size);
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    for (size_t needed = 1;;) {
        buffer_reserve(buffer, buffer->size + needed);
        size_t room = buffer->capacity - buffer->size;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(buffer->data + buffer->size, room, format, arguments);
        va_end(arguments);
        needed = (size_t)MAX(length, 0) + 1;
        if (needed > room) continue;
        buffer->size += needed - 1;
        return;
    }
}

void buffer_fini(struct buffer *buffer) {
    pages_free(buffer->data, buffer->capacity + PADDING);
    *buffer = (struct buffer){0};
}
