/* The one batch format: how batches flow through a task, and the packed form that storage, the wire
 * and saved datasets hold.
 *
 * A batch that flows has 1 to BATCH_ROWS records, and PADDING readable bytes after each column's
 * last value and last offset. Values are aligned for their type, and a fixed-width type never has
 * `starts`. */
#ifndef RUNTIME_DATA_BATCH_H
#define RUNTIME_DATA_BATCH_H

#include "runtime/base/alloc.h"
#include "runtime/base/array.h"
#include "runtime/base/buffer.h"

#include <rdd/records.h>

enum { BATCH_ROWS = 2048 };
/* A producer ends a batch at about this size, so that it stays in the processor's cache. */
#define BATCH_BYTES (128 * KIB)
#define MAX_RECORD_BYTES GIB

/* The consumer of a stream of batches. Each batch is borrowed until `push` returns. A result of
 * false stops the producer, because the task failed or no more records are wanted. Embed it as
 * the first member of the consumer's own state. */
struct sink {
    bool (*push)(struct sink *sink, const rdd_batch *batch);
    const bool *wanted; /* NULL, or per column whether it is read; others may arrive empty */
};

/* Where a batch's records were read from. Sources embed it. */
struct rdd_origin {
    const char *path;
    /* The line, from 1, that holds the byte at `at`; 0 if that is not in the source's buffer. */
    uint64_t (*line_of)(const struct rdd_origin *origin, const char *at);
};

/* Some of a batch's columns, borrowed. */
static inline rdd_batch batch_columns(const rdd_batch *batch, uint32_t from, uint32_t count) {
    return (rdd_batch){.count = batch->count,
                       .column_count = count,
                       .columns = batch->columns + from,
                       .origin = batch->origin};
}

static inline bool column_is_null(const rdd_column *column, size_t row) {
    return column->nulls && column->nulls[row];
}

/* A value in the form that builder_add_cells takes: its data is NULL if it is absent. */
static inline rdd_bytes column_cell_or_null(const rdd_column *column, size_t row) {
    return column_is_null(column, row) ? (rdd_bytes){0} : rdd_cell(column, row);
}

/* Whether each value starts where the one before it ends. */
static inline bool column_is_dense(const rdd_column *column) {
    return !column->starts || column->ends == column->starts + 1;
}

/* Copies a value, perhaps with extra bytes. Both the source and the target need PADDING after
 * them. */
static inline void copy_padded(char *to, const char *from, size_t size) {
    if (size <= 32)
        memcpy(to, from, 32);
    else
        memcpy(to, from, size);
}

/* A value of up to 16 bytes, followed by zeros. */
struct short_value {
    uint64_t low, high;
};

/* The value needs PADDING after it. */
static inline struct short_value load_short(rdd_bytes value) {
    /* Read from an offset that depends on the size, this keeps just the value's bytes. */
    static const uint64_t WINDOW[4] = {UINT64_MAX, UINT64_MAX};
    struct short_value bytes, mask;
    memcpy(&bytes, value.data, sizeof bytes);
    memcpy(&mask, (const char *)WINDOW + sizeof mask - value.size, sizeof mask);
    return (struct short_value){bytes.low & mask.low, bytes.high & mask.high};
}

/* Copies the listed values of `width` bytes side by side. RDD__SKIP gives zeros. */
void gather_fixed(char *to, const char *from, const uint32_t *rows, uint32_t count, size_t width);

/* The same column, starting at `row`. */
static inline rdd_column column_from(const rdd_column *column, uint32_t row) {
    rdd_column rest = *column;
    if (rest.nulls) rest.nulls += row;
    if (rest.starts) {
        rest.starts += row;
        rest.ends += row;
    } else if (rest.width) {
        rest.data += (size_t)row * rest.width;
    }
    return rest;
}
/* The total size of the values, without offsets or null flags. */
size_t column_bytes(const rdd_column *column, uint32_t count);
size_t batch_bytes(const rdd_batch *batch);

/* A batch whose column descriptors are owned, and whose values are borrowed. A zeroed one is empty.
 */
struct batch_view {
    rdd_batch batch;
    ARRAY(rdd_column) columns;
};

/* Returns the view's columns, to fill in. */
rdd_column *batch_view_reset(struct batch_view *view, uint32_t count, uint32_t column_count);
const rdd_batch *batch_view_slice(struct batch_view *view, const rdd_batch *batch, uint32_t from,
                                  uint32_t count);
/* The left batch's columns, then the right's. */
const rdd_batch *batch_view_join(struct batch_view *view, const rdd_batch *left,
                                 const rdd_batch *right);
void batch_view_fini(struct batch_view *view);

/* The packed form is a packed_batch, a packed_column for each column, then each column's body: its
 * nulls if any, its count + 1 offsets if widths differ, and its values. Every part is padded with
 * zeros to 16 bytes, so equal records pack to equal bytes. It is stored: changing it needs a
 * version. */
struct packed_batch {
    uint32_t count;
    uint32_t column_count;
    uint64_t size; /* of the whole */
};

/* Only in the cache, a column may have a coding in place of its offsets and values. With a
 * dictionary (dictionary.h), its width is that of a slot. With narrow integers (narrow.h), the
 * flags from PACKED_EXCESS_SHIFT on give the bytes of an excess. */
enum { PACKED_NULLS = 1, PACKED_OFFSETS = 2, PACKED_DICTIONARY = 4, PACKED_NARROW = 8 };
enum { PACKED_CODINGS = PACKED_DICTIONARY | PACKED_NARROW, PACKED_EXCESS_SHIFT = 8 };

struct packed_column {
    uint32_t flags;
    uint32_t width;
    uint64_t size; /* of the body */
};

/* The packed size, a multiple of 16. */
size_t batch_packed_size(const rdd_batch *batch);
/* Appends the packed form. */
void batch_pack_onto(const rdd_batch *batch, struct buffer *to);
/* The same, with each column's coding if that makes it much smaller. `codings` has one of
 * PACKED_CODINGS or 0 for each column, or is NULL for none. */
void batch_pack_coded(const rdd_batch *batch, const uint8_t *codings, struct buffer *to);
/* Points `view` into the first packed batch of `bytes`, and moves `bytes` past it. `bytes` is
 * 16-aligned with PADDING after it. False if the sizes do not add up. Offsets are not checked. */
bool batch_unpack(rdd_bytes *bytes, struct batch_view *view);
/* The same, for a batch that may have codings. What they expand to goes in `expanded`. Columns that
 * `wanted` excludes may be empty; NULL wants all. */
bool batch_unpack_coded(rdd_bytes *bytes, const bool *wanted, struct batch_view *view,
                        struct buffer *expanded);

struct schema;
/* Checks a batch from outside the job, such as a file's: whether it is safe to read as `schema`. */
bool batch_is_sound(const rdd_batch *batch, const struct schema *schema);

#endif
