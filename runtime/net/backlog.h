/* A queue of the bytes that could not be written to a link yet. A zeroed one is empty. The caller
 * does any locking. */
#ifndef RUNTIME_NET_BACKLOG_H
#define RUNTIME_NET_BACKLOG_H

#include <stddef.h>
#include <sys/uio.h>

struct backlog {
    struct backlog_chunk *first, *last;
    size_t size;
};

/* Adds the pieces' bytes, except the first `skip`. Queued bytes never move, so MPI can send from
 * them. */
void backlog_add(struct backlog *backlog, const struct iovec *pieces, size_t count, size_t skip);
/* Points up to `capacity` pieces at the bytes from `offset` on, and returns how many it used. */
size_t backlog_peek(const struct backlog *backlog, size_t offset, struct iovec *pieces,
                    size_t capacity);
void backlog_consume(struct backlog *backlog, size_t size);

static inline void backlog_clear(struct backlog *backlog) {
    backlog_consume(backlog, backlog->size);
}

static inline size_t pieces_size(const struct iovec *pieces, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++) size += pieces[i].iov_len;
    return size;
}

#endif
