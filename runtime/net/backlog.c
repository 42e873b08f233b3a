#include "runtime/net/backlog.h"

#include "runtime/base/alloc.h"
#include "runtime/base/pages.h"

#include <string.h>

/* Small messages share a parcel. Long ones take many, which are freed as they go out. */
#define SMALLEST_PARCEL (4 * KIB)
#define LARGEST_PARCEL (256 * KIB)

struct parcel {
    struct parcel *next;
    size_t start, end, capacity;
    char data[];
};

static struct parcel *parcel_with_room(struct backlog *backlog, size_t wanted) {
    if (backlog->last && backlog->last->end < backlog->last->capacity) return backlog->last;
    size_t size = MIN(MAX(sizeof(struct parcel) + wanted, SMALLEST_PARCEL), LARGEST_PARCEL);
    struct parcel *parcel = pages_new_reserved(size);
    *parcel = (struct parcel){.capacity = size - sizeof *parcel};
    *(backlog->last ? &backlog->last->next : &backlog->first) = parcel;
    return backlog->last = parcel;
}

void backlog_add(struct backlog *backlog, const struct iovec *pieces, size_t count, size_t skip) {
    size_t left = pieces_size(pieces, count) - skip;
    backlog->size += left;
    for (size_t i = 0; i < count; i++) {
        size_t done = MIN(skip, pieces[i].iov_len);
        skip -= done;
        while (done < pieces[i].iov_len) {
            struct parcel *parcel = parcel_with_room(backlog, left);
            size_t size = MIN(pieces[i].iov_len - done, parcel->capacity - parcel->end);
            memcpy(parcel->data + parcel->end, (const char *)pieces[i].iov_base + done, size);
            parcel->end += size;
            done += size;
            left -= size;
        }
    }
}

size_t backlog_peek(const struct backlog *backlog, size_t offset, struct iovec *pieces,
                    size_t capacity) {
    size_t count = 0;
    for (struct parcel *parcel = backlog->first; parcel && count < capacity;
         parcel = parcel->next) {
        size_t start = MIN(parcel->start + offset, parcel->end);
        offset -= start - parcel->start;
        if (start < parcel->end)
            pieces[count++] = (struct iovec){parcel->data + start, parcel->end - start};
    }
    return count;
}

void backlog_consume(struct backlog *backlog, size_t size) {
    backlog->size -= size;
    while (size && backlog->first) {
        struct parcel *parcel = backlog->first;
        size_t used = MIN(size, parcel->end - parcel->start);
        parcel->start += used;
        size -= used;
        if (parcel->start < parcel->end) return;
        backlog->first = parcel->next;
        if (!backlog->first) backlog->last = NULL;
        pages_free(parcel, sizeof *parcel + parcel->capacity);
    }
}
