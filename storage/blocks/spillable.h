/* A spillable buffer, which holds a block's bytes. One thread appends to it and seals it, and then
 * any thread may read it. The bytes are all in memory, all on disk, or both, and any thread may
 * move them to disk at any time. Calls may wait for the disk, so the network thread may call only
 * spillable_fini. */
#ifndef STORAGE_BLOCKS_SPILLABLE_H
#define STORAGE_BLOCKS_SPILLABLE_H

#include "runtime/base/array.h"
#include "storage/blocks/disk.h"
#include "storage/blocks/pool.h"

/* The spillable's bytes from `start` to the next extent's lie at `offset` in the file. */
struct extent {
    uint64_t start;
    uint64_t offset;
};

struct spillable {
    /* These may be read with no lock. */
    atomic_uint_fast64_t size;
    atomic_size_t memory_bytes;
    atomic_bool in_memory;
    atomic_bool on_disk;
    atomic_bool sealed;

    pthread_mutex_t lock; /* never held while allocating working memory */
    ARRAY(struct page *) pages;
    ARRAY(struct extent) extents;
    struct disk_file *file;
};

/* Takes over the reference to `file`, which other spillables may share. */
void spillable_init(struct spillable *spillable, struct disk_file *file, bool in_memory);
void spillable_fini(struct spillable *spillable);

/* Appends as much of `rest` as fits, and advances `rest` past it. If bytes remain, the caller must
 * add a page. Returns false with `error` set if the disk failed, and false with no error if the
 * buffer was abandoned. */
bool spillable_append(struct spillable *spillable, rdd_bytes *rest, struct error *error);
/* Takes ownership of the page. The previous page must be full. */
void spillable_add_page(struct spillable *spillable, struct page *page);
/* Ends appending. Unused room in the last page is given back if it exceeds `spare` bytes. False if
 * the spillable was abandoned. */
bool spillable_seal(struct spillable *spillable, size_t spare);

/* Frees the memory, after writing the bytes to disk if they are not there yet. */
bool spillable_spill(struct spillable *spillable, struct error *error);
/* Gives up the bytes of a spillable that is in memory and not sealed. Any other is left as it is.
 */
void spillable_abandon(struct spillable *spillable);
/* Lets a sealed spillable in memory use the disk copy of another with the same bytes. */
void spillable_share_disk(struct spillable *spillable, const struct spillable *spilled);

/* What one thread needs to read spillables. A zeroed reader is ready. */
struct spillable_reader {
    bool from_disk; /* where the last read came from */
    struct page *page;
    ARRAY(struct disk_file *) open_files;
    struct buffer copy;
};

/* Gives bytes with PADDING after them, valid until the reader's next use. They are read in place
 * unless they are on disk or cross a page. Only its writer may read a spillable that is not sealed.
 */
bool spillable_read(struct spillable *spillable, uint64_t offset, size_t size,
                    struct spillable_reader *reader, rdd_bytes *bytes, struct error *error);
void spillable_reader_fini(struct spillable_reader *reader);
/* Whether the bytes are in memory, and yet cannot be read in place. */
bool spillable_crosses_page(struct spillable *spillable, uint64_t offset, size_t size);
/* False unless the bytes are in memory. */
bool spillable_copy(struct spillable *spillable, uint64_t offset, char *to, size_t size);

#endif
