/* Reads and checks a Parquet file's footer, and lists its top-level columns. Any thread. */
#ifndef STORAGE_FORMATS_PARQUET_FOOTER_H
#define STORAGE_FORMATS_PARQUET_FOOTER_H

#include "storage/formats/parquet/types.h"
#include "storage/formats/reader.h"

struct parquet_column {
    const char *name;
    const char *problem; /* NULL, or why it cannot be read, to follow its name in a message */
    struct parquet_type type;
    bool optional;
    size_t leaf; /* its index among a row group's chunks */
};

struct parquet_footer {
    struct file_metadata metadata;
    struct parquet_column *columns;
    uint32_t column_count;
};

/* The footer lies in `arena`. Each row group has a chunk for each leaf, and no negative count. */
bool parquet_footer_read(struct file_reader *reader, struct arena *arena,
                         struct parquet_footer *footer);

/* Where the chunk's first page is. */
uint64_t chunk_offset(const struct column_metadata *chunk);

#endif
