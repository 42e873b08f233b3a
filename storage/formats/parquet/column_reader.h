/* Reads one column of a Parquet file, a page at a time. It holds one page and the chunk's
 * dictionary, and its strings point into those. A reader belongs to one thread. */
#ifndef STORAGE_FORMATS_PARQUET_COLUMN_READER_H
#define STORAGE_FORMATS_PARQUET_COLUMN_READER_H

#include "storage/formats/parquet/codecs.h"
#include "storage/formats/parquet/encodings.h"
#include "storage/formats/parquet/footer.h"

struct dictionary {
    bool loaded;
    uint32_t count;
    rdd_column values; /* in the SQL type */
    struct buffer page;
    struct value_decoder decoder;
    struct converted converted;
};

/* Set the first four fields and zero the rest. Failures go to the file's error. */
struct column_reader {
    struct file_reader *file;
    struct page_codecs *codecs;
    const struct parquet_column *column; /* NULL if the file lacks it, so that it is all NULL */
    rdd_sql_type type;                   /* that the query wants */

    const struct column_metadata *chunk;
    uint64_t offset, end; /* of the chunk's bytes that have not been read from the file */
    struct buffer stored; /* bytes that have; those before `consumed` are done with */
    size_t consumed;
    struct dictionary dictionary;

    uint64_t rows; /* left in the page */
    struct buffer page, levels_page;
    struct rle_decoder levels, indexes;
    bool uses_dictionary;
    struct value_decoder decoder;

    struct converted converted;
    struct buffer positions, nulls, gathered; /* for one batch */
};

bool column_reader_start(struct column_reader *reader, const struct row_group *group);
/* Reads the next page if this one is used up. Afterwards `rows` is above 0. */
bool column_reader_fill(struct column_reader *reader);
/* The next `count` rows, at most `rows` and BATCH_ROWS. They are valid until the next call. */
bool column_reader_next(struct column_reader *reader, uint32_t count, rdd_column *values);
void column_reader_fini(struct column_reader *reader);

#endif
