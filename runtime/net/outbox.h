/* Copies of the bytes that wait for a link, in order. A zeroed one is empty. No locking. */
#ifndef NET_OUTBOX_H
#define NET_OUTBOX_H

#include <stddef.h>
#include <sys/uio.h>

struct outbox {
    struct parcel *first, *last;
    size_t size;
};

/* Adds the pieces' bytes, but for the first `skip`. Queued bytes never move. */
void outbox_add(struct outbox *outbox, const struct iovec *pieces, size_t count, size_t skip);
/* Points up to `capacity` pieces at the bytes from `offset` on, and returns how many it used. */
size_t outbox_peek(const struct outbox *outbox, size_t offset, struct iovec *pieces,
                   size_t capacity);
void outbox_consume(struct outbox *outbox, size_t size);

static inline void outbox_clear(struct outbox *outbox) { outbox_consume(outbox, outbox->size); }

static inline size_t pieces_size(const struct iovec *pieces, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++) size += pieces[i].iov_len;
    return size;
}

#endif
