#include "runtime/net/backlog.h"

#include "runtime/base/alloc.h"
#include "runtime/base/assert.h"
#include "runtime/base/pages.h"

#include <string.h>

/* Small messages share a chunk. Long ones take many, which are freed as they go out. */
#define SMALLEST_CHUNK (4 * KIB)
#define LARGEST_CHUNK (256 * KIB)

struct backlog_chunk {
    struct backlog_chunk *next;
    size_t start, end, capacity;
    char data[];
};

static struct backlog_chunk *chunk_with_room(struct backlog *backlog, size_t wanted) {
    if (backlog->last && backlog->last->end < backlog->last->capacity) return backlog->last;
    size_t size = MIN(MAX(sizeof(struct backlog_chunk) + wanted, SMALLEST_CHUNK), LARGEST_CHUNK);
    struct backlog_chunk *chunk = pages_new_reserved(size);
    *chunk = (struct backlog_chunk){.capacity = size - sizeof *chunk};
    *(backlog->last ? &backlog->last->next : &backlog->first) = chunk;
    return backlog->last = chunk;
}

void backlog_add(struct backlog *backlog, const struct iovec *pieces, size_t count, size_t skip) {
    size_t total = pieces_size(pieces, count);
    ASSERT(skip <= total);
    size_t left = total - skip;
    backlog->size += left;
    for (size_t i = 0; i < count; i++) {
        size_t done = MIN(skip, pieces[i].iov_len);
        skip -= done;
        while (done < pieces[i].iov_len) {
            struct backlog_chunk *chunk = chunk_with_room(backlog, left);
            size_t size = MIN(pieces[i].iov_len - done, chunk->capacity - chunk->end);
            memcpy(chunk->data + chunk->end, (const char *)pieces[i].iov_base + done, size);
            chunk->end += size;
            done += size;
            left -= size;
        }
    }
}

size_t backlog_peek(const struct backlog *backlog, size_t offset, struct iovec *pieces,
                    size_t capacity) {
    size_t count = 0;
    for (struct backlog_chunk *chunk = backlog->first; chunk && count < capacity;
         chunk = chunk->next) {
        size_t start = MIN(chunk->start + offset, chunk->end);
        offset -= start - chunk->start;
        if (start < chunk->end)
            pieces[count++] = (struct iovec){chunk->data + start, chunk->end - start};
    }
    return count;
}

void backlog_consume(struct backlog *backlog, size_t size) {
    ASSERT(size <= backlog->size);
    backlog->size -= size;
    while (size) {
        ASSERT(backlog->first);
        struct backlog_chunk *chunk = backlog->first;
        size_t used = MIN(size, chunk->end - chunk->start);
        chunk->start += used;
        size -= used;
        if (chunk->start < chunk->end) return;
        backlog->first = chunk->next;
        if (!backlog->first) backlog->last = NULL;
        pages_free(chunk, sizeof *chunk + chunk->capacity);
    }
}
