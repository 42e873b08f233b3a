/* Writing and reading flat little-endian encodings. A reader never leaves its input: after a short
 * read it yields zeros and stays failed, so callers check once, at the end. */
#ifndef RUNTIME_BASE_WIRE_H
#define RUNTIME_BASE_WIRE_H

#include "runtime/base/buffer.h"

#include <rdd/records.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "encodings are in memory order");

struct reader {
    rdd_bytes rest;
    bool failed;
};

static inline rdd_bytes buffer_bytes(const struct buffer *buffer) {
    return (rdd_bytes){buffer->data, buffer->size};
}

static inline void write_u32(struct buffer *to, uint32_t value) {
    buffer_append(to, &value, sizeof value);
}

static inline void write_u64(struct buffer *to, uint64_t value) {
    buffer_append(to, &value, sizeof value);
}

/* The size, then the bytes. */
static inline void write_bytes(struct buffer *to, rdd_bytes bytes) {
    write_u64(to, bytes.size);
    buffer_append(to, bytes.data, bytes.size);
}

/* Borrows the next `size` bytes; empty on failure. */
static inline rdd_bytes read_span(struct reader *from, uint64_t size) {
    from->failed |= size > from->rest.size;
    if (from->failed || size == 0) return (rdd_bytes){"", 0};
    rdd_bytes span = {from->rest.data, size};
    from->rest = (rdd_bytes){span.data + size, from->rest.size - size};
    return span;
}

static inline void read_into(struct reader *from, void *to, size_t size) {
    rdd_bytes span = read_span(from, size);
    if (from->failed)
        memset(to, 0, size);
    else
        memcpy(to, span.data, size);
}

static inline uint32_t read_u32(struct reader *from) {
    uint32_t value;
    read_into(from, &value, sizeof value);
    return value;
}

static inline uint64_t read_u64(struct reader *from) {
    uint64_t value;
    read_into(from, &value, sizeof value);
    return value;
}

static inline rdd_bytes read_bytes(struct reader *from) { return read_span(from, read_u64(from)); }

#endif
