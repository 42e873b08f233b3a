/* Encodes and compresses one column's chunk of a row group, in memory. A writer belongs to one
 * thread.
 *
 * Each chunk starts with a dictionary. If the dictionary grows too large, or the first page shows
 * that values hardly repeat, the rest of the chunk is written plainly. */
#ifndef STORAGE_FORMATS_PARQUET_COLUMN_WRITER_H
#define STORAGE_FORMATS_PARQUET_COLUMN_WRITER_H

#include "runtime/base/map.h"
#include "storage/formats/parquet/codecs.h"
#include "storage/formats/parquet/types.h"

/* What the columns of one file share. */
struct page_compressor {
    enum parquet_codec codec;
    struct page_codecs codecs;
    struct buffer page, compressed;
};

struct column_writer {
    struct page_compressor *compressor;
    struct parquet_type type;
    size_t page_bytes; /* at which a page, or the dictionary, is full */

    /* The chunk so far. */
    struct buffer pages;
    uint64_t rows, nulls, nans, uncompressed_bytes;
    rdd_value least, greatest; /* strings lie in the two buffers */
    struct buffer least_text, greatest_text;
    bool plain;            /* the dictionary takes no more values */
    struct map index_of;   /* from a value, or its hash, to 1 + its index */
    struct buffer entries; /* the dictionary's values, in the plain encoding */
    struct buffer starts;  /* a uint32_t for each */

    /* The page so far. */
    struct buffer levels; /* a uint32_t a row */
    struct buffer values; /* plain; or a uint32_t each, for indexes and booleans */
};

struct column_writer column_writer(struct page_compressor *compressor,
                                   const struct schema_element *element, size_t page_bytes);
void column_writer_add(struct column_writer *writer, const rdd_column *column, uint32_t count);
/* The memory that the chunk takes so far. */
size_t column_writer_bytes(const struct column_writer *writer);
/* Appends the chunk to `to`, whose first byte is at `offset` in the file, and starts the next. The
 * result lacks only the column's path, and lies in `arena`. */
struct column_metadata column_writer_finish(struct column_writer *writer, struct buffer *to,
                                            uint64_t offset, struct arena *arena);
void column_writer_fini(struct column_writer *writer);

#endif
