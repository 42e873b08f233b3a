/* Builds batches by copying records. With a sink, it pushes each batch as it fills. Without one,
 * it grows, up to 4 GiB a column. Where batches end depends only on the records given, so a
 * recomputed partition has the same digest. A builder is used by one thread. */
#ifndef RUNTIME_DATA_BUILDER_H
#define RUNTIME_DATA_BUILDER_H

#include "runtime/base/error.h"
#include "runtime/data/batch.h"
#include "runtime/data/schema.h"

#include <rdd/functions.h>

struct builder {
    rdd_out out; /* what rdd_emit fills; out.count is the number of records held */
    struct schema schema;
    struct sink *sink;
    struct builder_column *columns;
    struct batch_view view;
    uint32_t allocated_rows;
    uint32_t full_rows;
    uint64_t pushed;                 /* records given to the sink so far */
    const struct rdd_origin *origin; /* passed on with each batch */
    bool *stop;                      /* if not NULL, set together with `stopped` */
    bool stopped;                    /* the sink wants no more, or `too_large` */
    bool too_large;                  /* a record passed MAX_RECORD_BYTES, or a column 4 GiB */
};

/* Borrows the schema's types. The builder must not move once it holds records. */
void builder_init(struct builder *builder, struct schema schema, struct sink *sink);
void builder_fini(struct builder *builder);

/* A selection of rows from some columns: those listed in `rows`, or if that is NULL, the
 * consecutive rows from `first` on. */
struct pick {
    const rdd_column *columns; /* NULL gives absent values */
    uint32_t column_count;
    const uint32_t *rows; /* RDD__SKIP gives an absent value, or zeros if the type is required */
    uint32_t first;
};

/* Adds `count` records, each the picks' columns side by side. These return false once stopped. */
bool builder_add_picks(struct builder *builder, const struct pick *picks, uint32_t pick_count,
                       uint32_t count);
/* `rows` may be NULL for the first `count`. */
bool builder_add_rows(struct builder *builder, const rdd_batch *batch, const uint32_t *rows,
                      uint32_t count);
bool builder_add_batch(struct builder *builder, const rdd_batch *batch);
bool builder_add_range(struct builder *builder, const rdd_column *columns, uint32_t first,
                       uint32_t count);
/* One record, from a cell per column. A cell whose data is NULL is absent, or else empty. */
bool builder_add_cells(struct builder *builder, const rdd_bytes *cells);

/* Sizes an empty builder that has no sink for the packed batches in these buffers. */
void builder_reserve_for_packed(struct builder *builder, const struct buffer *buffers,
                                size_t count);

/* Pushes what is held. */
bool builder_flush(struct builder *builder);
/* What is held, valid until the builder changes. Padding inside structs is zeroed. */
const rdd_batch *builder_batch(struct builder *builder);
/* The bytes of what is held. */
size_t builder_bytes(const struct builder *builder);
/* The memory that a builder of this schema takes beyond its records, however few they are. */
size_t builder_overhead(struct schema schema);
/* Drops the records, and keeps the memory. */
void builder_clear(struct builder *builder);

#endif
