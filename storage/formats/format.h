/* The interface of a file format. Listing, pinning, splitting, decompression, key=value folders,
 * refreshing and committing are the same for all formats, so a format only turns the bytes of one
 * open file into batches, or batches into bytes. Its functions run on a task's thread, except where
 * they say otherwise. */
#ifndef STORAGE_FORMATS_FORMAT_H
#define STORAGE_FORMATS_FORMAT_H

#include "runtime/base/wire.h"
#include "runtime/data/schema.h"
#include "storage/formats/bounds.h"
#include "storage/formats/reader.h"

/* ---- Reading ---- */

/* What a query wants from a table's files. Columns that come from folder names are not in it. */
struct table_scan {
    const rdd_table_column *columns; /* all of the table's */
    uint32_t column_count;
    const uint32_t *wanted; /* for each column of the batches, its index in `columns` */
    const struct column_bounds *bounds;
    uint32_t bounds_count;
};

/* One range of one file, open for reading. */
struct file_scan {
    struct file_reader reader; /* failures go to reader.error */
    struct file_range range;
    rdd_bytes settings;   /* the format's own, from the driver, aligned to 8 */
    struct schema schema; /* of the batches; it has no columns if a query only counts rows */
    struct table_scan table;
    /* If `sketch_stride` is not 0, a few records every that many bytes will do. The next are due
     * `sketch_gap` bytes into the range, and the format updates that. */
    uint64_t sketch_stride, sketch_gap;
};

/* What a file says of itself. */
struct file_description {
    const rdd_table_column *columns;
    uint32_t column_count;
    uint64_t rows;
    uint64_t bytes; /* of its values in memory, roughly */
};

/* ---- Writing ---- */

/* One file being written. The format appends to `pending`, and the caller drains that. */
struct file_output {
    struct buffer pending;
    uint64_t drained; /* so `drained + pending.size` is the offset of the next byte */
    struct schema schema;
    const rdd_table_column *columns; /* of a table; NULL for an RDD */
    rdd_bytes settings;
    uint32_t codec;        /* an index into the format's `codecs` */
    size_t working_memory; /* how much it may hold back */
    bool continues_file;   /* it will be joined onto another part, so it needs no header */
    uint64_t summary;      /* one number that the format may report to the driver */
    void *state;           /* the format's own */
    struct error *error;
};

/* ---- The formats ---- */

struct survey;

/* Functions that a format does not need are NULL. All return false after setting the error. */
struct file_format {
    const char *name;
    const char *suffix; /* of the parts that it writes */
    enum file_content content;
    bool reads_whole_files; /* it cannot start in the middle of one */
    bool sketches;          /* it heeds a scan's `sketch_stride` */
    bool durable;           /* what it writes is synced to disk */
    /* NULL, or the ways in which it compresses its own pages: the default first, and NULL last. */
    const char *const *codecs;

    /* On the driver, for each file when it is listed: refuses one that cannot be right. */
    bool (*check)(struct file_scan *scan);
    /* On the driver, for a format whose files name their columns. The result lies in `arena`. */
    bool (*describe)(struct file_reader *reader, struct arena *arena,
                     struct file_description *description);
    /* For a format that needs a first pass over the data; see survey.h. */
    bool (*survey)(struct file_scan *scan, struct survey *survey);
    /* Pushes the records that belong to the range. The ranges of a file cover each byte once, so a
     * record, or a group of rows, may belong to the range that holds any one chosen byte of it.
     * Returns false with no error if the sink wanted no more. */
    bool (*read)(struct file_scan *scan, struct sink *sink);

    bool (*write_begin)(struct file_output *output);
    bool (*write)(struct file_output *output, const rdd_batch *batch);
    /* Always follows write_begin, and frees `state`. Only if `complete` does it finish the file. */
    bool (*write_end)(struct file_output *output, bool complete);
};

/* X(constant, the format's definition) */
#define FILE_FORMATS(X)                       \
    X(FORMAT_LINES, lines_format)             \
    X(FORMAT_LINE_GROUPS, line_groups_format) \
    X(FORMAT_WHOLE_FILES, whole_files_format) \
    X(FORMAT_RECORDS, records_format)         \
    X(FORMAT_NPY, npy_format)                 \
    X(FORMAT_DATASET, dataset_format)         \
    X(FORMAT_BGZF_BLOCKS, bgzf_blocks_format) \
    X(FORMAT_CSV, csv_format)                 \
    X(FORMAT_JSON, json_format)               \
    X(FORMAT_PARQUET, parquet_format)

#define FORMAT_CONSTANT(constant, definition) constant,
enum format_id { FILE_FORMATS(FORMAT_CONSTANT) FORMAT_COUNT };
#define FORMAT_DECLARATION(constant, definition) extern const struct file_format definition;
FILE_FORMATS(FORMAT_DECLARATION)

const struct file_format *file_format_of(enum format_id id);

/* The struct at the start of a scan's or an output's settings. */
#define SETTINGS(owner, type) ((const type *)(const void *)(owner)->settings.data)

#endif
