/* Tables to and from Apache Arrow, through its C stream interface, so no Arrow library is needed.
 * Include this after <rdd.h>, and before or after any header of Arrow's. */
#ifndef RDD_ARROW_H
#define RDD_ARROW_H

#include "table.h"

RDD__BEGIN

/* Arrow's specification fixes these structs, and the macros that keep them from being defined
 * twice. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *schema);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *array);
    void *private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *stream, struct ArrowSchema *schema);
    int (*get_next)(struct ArrowArrayStream *stream, struct ArrowArray *array);
    const char *(*get_last_error)(struct ArrowArrayStream *stream);
    void (*release)(struct ArrowArrayStream *stream);
    void *private_data;
};
#endif

/* Fills `stream` with the table's rows, in order. Reading it runs the query a few partitions at a
 * time, so the table may be larger than the driver's memory. Release the stream before rdd_stop;
 * the schemas and arrays that it gave stay valid. */
RDD_API bool rdd_table_to_arrow(rdd_table *table, struct ArrowArrayStream *stream);
/* Copies all of a stream of flat columns to the driver now, and releases it, also on failure. */
RDD_API rdd_table *rdd_table_from_arrow(rdd_session *session, struct ArrowArrayStream *stream);

RDD__END

#endif
