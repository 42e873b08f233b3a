#include "net/outbox.h"

#include "base/alloc.h"
#include "base/pages.h"

#include <string.h>

/* Small messages share a parcel. Long ones take many, which are freed as they go out. */
#define SMALLEST_PARCEL (4 * KIB)
#define LARGEST_PARCEL (256 * KIB)

struct parcel {
    struct parcel *next;
    size_t start, end, capacity;
    char data[];
};

static struct parcel *parcel_with_room(struct outbox *outbox, size_t wanted) {
    if (outbox->last && outbox->last->end < outbox->last->capacity) return outbox->last;
    size_t size = MIN(MAX(sizeof(struct parcel) + wanted, SMALLEST_PARCEL), LARGEST_PARCEL);
    struct parcel *parcel = pages_new_reserved(size);
    *parcel = (struct parcel){.capacity = size - sizeof *parcel};
    *(outbox->last ? &outbox->last->next : &outbox->first) = parcel;
    return outbox->last = parcel;
}

void outbox_add(struct outbox *outbox, const struct iovec *pieces, size_t count, size_t skip) {
    size_t left = pieces_size(pieces, count) - skip;
    outbox->size += left;
    for (size_t i = 0; i < count; i++) {
        size_t done = MIN(skip, pieces[i].iov_len);
        skip -= done;
        while (done < pieces[i].iov_len) {
            struct parcel *parcel = parcel_with_room(outbox, left);
            size_t size = MIN(pieces[i].iov_len - done, parcel->capacity - parcel->end);
            memcpy(parcel->data + parcel->end, (const char *)pieces[i].iov_base + done, size);
            parcel->end += size;
            done += size;
            left -= size;
        }
    }
}

size_t outbox_peek(const struct outbox *outbox, size_t offset, struct iovec *pieces,
                   size_t capacity) {
    size_t count = 0;
    for (struct parcel *parcel = outbox->first; parcel && count < capacity; parcel = parcel->next) {
        size_t start = MIN(parcel->start + offset, parcel->end);
        offset -= start - parcel->start;
        if (start < parcel->end)
            pieces[count++] = (struct iovec){parcel->data + start, parcel->end - start};
    }
    return count;
}

void outbox_consume(struct outbox *outbox, size_t size) {
    outbox->size -= size;
    while (size) {
        struct parcel *parcel = outbox->first;
        size_t used = MIN(size, parcel->end - parcel->start);
        parcel->start += used;
        size -= used;
        if (parcel->start < parcel->end) return;
        outbox->first = parcel->next;
        if (!outbox->first) outbox->last = NULL;
        pages_free(parcel, sizeof *parcel + parcel->capacity);
    }
}
