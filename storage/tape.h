/* A block's bytes: appended by one thread, sealed, then read by any. They are all in memory, all on
 * disk, or both, and any thread may move them to disk at any time. Calls may wait for the disk, so
 * the network thread makes none but tape_fini. */
#ifndef TAPE_H
#define TAPE_H

#include "base/array.h"
#include "disk.h"
#include "pool.h"

/* The tape's bytes from `start` to the next run's lie at `offset` in the file. */
struct run {
    uint64_t start;
    uint64_t offset;
};

struct tape {
    /* These may be read with no lock. */
    atomic_uint_fast64_t size;
    atomic_size_t memory_bytes;
    atomic_bool in_memory;
    atomic_bool on_disk;
    atomic_bool sealed;

    pthread_mutex_t lock; /* never held while allocating working memory */
    ARRAY(struct page *) pages;
    ARRAY(struct run) runs;
    struct disk_file *file;
};

/* Takes over the reference to `file`, which other tapes may share. */
void tape_init(struct tape *tape, struct disk_file *file, bool in_memory);
void tape_fini(struct tape *tape);

/* Moves `rest` past what it took, which is all of it unless a page is needed. False if the disk
 * failed, or with no error if the tape was abandoned. */
bool tape_append(struct tape *tape, rdd_bytes *rest, struct error *error);
/* Takes over the page. The last one is full. */
void tape_add_page(struct tape *tape, struct page *page);
/* Ends appending. Unused room in the last page is given back if it exceeds `spare` bytes. False if
 * the tape was abandoned. */
bool tape_seal(struct tape *tape, size_t spare);

/* Frees the memory, after writing the bytes to disk if they are not there yet. */
bool tape_spill(struct tape *tape, struct error *error);
/* Gives up the bytes of a tape that is in memory and not sealed. Any other is left as it is. */
void tape_abandon(struct tape *tape);
/* Lets a sealed tape in memory use the disk copy of another with the same bytes. */
void tape_share_disk(struct tape *tape, const struct tape *spilled);

/* What one thread needs to read tapes. A zeroed one is ready. */
struct tape_reader {
    bool from_disk; /* the last read was */
    struct page *page;
    ARRAY(struct disk_file *) open_files;
    struct buffer copy;
};

/* Bytes with PADDING after them, valid until the reader's next use. They are read in place unless
 * they are on disk or cross a page. Only its writer may read a tape that is not sealed. */
bool tape_read(struct tape *tape, uint64_t offset, size_t size, struct tape_reader *reader,
               rdd_bytes *bytes, struct error *error);
void tape_reader_fini(struct tape_reader *reader);

#endif
