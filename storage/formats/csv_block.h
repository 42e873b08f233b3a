/* The fast path of a CSV reader: many plain rows at once, to be taken a column at a time.
 *
 * A row is plain if it has the dialect's number of fields and ends in LF or CRLF, and each quote in
 * it opens or closes a whole field that holds no escape or line end. csv_next would give the same
 * fields for it. Every other row is left to csv_next. */
#ifndef STORAGE_FORMATS_CSV_BLOCK_H
#define STORAGE_FORMATS_CSV_BLOCK_H

#include "storage/formats/csv.h"

/* Few enough for their text to stay in the first-level cache. */
enum { CSV_BLOCK_FIELDS = 4096 };

/* A zeroed one is ready. */
struct csv_block {
    uint32_t rows;
    uint32_t width; /* the fields of a row, with any empty one after its last separator */
    const char *text;
    char quote;
    bool bare;        /* there is no quote or CR to take off a field */
    uint32_t resting; /* how many more calls will find nothing, since few rows have been plain */
    /* The offset in `text` of what ends each field, after a first entry that stands for -1. */
    uint32_t stops[1 + CSV_BLOCK_FIELDS + MASK_BYTES + 8];
};

/* Finds plain rows from the reader's position on that start before `limit`, and returns whether
 * there are any. They are valid until the reader next reads, and it stays where it is. */
bool csv_block_find(struct csv_block *block, const struct csv_reader *reader, uint64_t limit);

/* Where a row starts in `text`. For `rows` itself, where the block ends. */
static inline uint32_t csv_block_offset(const struct csv_block *block, uint32_t row) {
    return block->stops[(size_t)row * block->width] + 1;
}

static inline struct csv_field csv_block_field(const struct csv_block *block, uint32_t row,
                                               uint32_t index) {
    const uint32_t *stop = &block->stops[(size_t)row * block->width + index];
    uint32_t start = stop[0] + 1;
    rdd_bytes text = {block->text + start, stop[1] - start};
    if (block->bare || !text.size) return (struct csv_field){.text = text};
    text.size -= text.data[text.size - 1] == '\r';
    bool quoted = block->quote && text.data[0] == block->quote;
    return (struct csv_field){{text.data + quoted, text.size - 2 * (size_t)quoted},
                              .quoted = quoted};
}

/* Moves the reader past the block's first `rows` rows. */
static inline void csv_block_pass(const struct csv_block *block, uint32_t rows,
                                  struct csv_reader *reader) {
    reader->scanner.text.at += csv_block_offset(block, rows);
    reader->lines += rows;
}

#endif
