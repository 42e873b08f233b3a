/* The few operations that the public transformations and the SQL layer are built from. Unlike the
 * public calls, they take keys of several columns and schemas known only at run time. Each returns
 * a new handle, and passes errors on. `label` names the user's call in messages. */
#ifndef DRIVER_API_PRIMITIVES_H
#define DRIVER_API_PRIMITIVES_H

#include "driver/api/context.h"
#include "runtime/plan/parameters.h"

static inline uint32_t partitions_or_default(const rdd_context *context, uint32_t partitions) {
    return partitions ? partitions : context->capacity.threads;
}

/* How many leading columns its partitioner looks at; 0 if it has none. */
uint32_t partitioned_columns(const rdd *source);

/* As handle_new, with `source` as the one parent. */
rdd *derive(rdd *source, struct recipe recipe);

/* Copies a batch of any length. */
rdd *make_parallel(rdd_context *context, const rdd_batch *rows, struct schema schema,
                   uint32_t partitions);

/* Runs an RDD_ROLE_MAP function that yields `schema`. Its rdd_out is a builder's (data/builder.h),
 * so library code may add whole columns, or push its own batches to the builder's sink. */
rdd *make_map(rdd *source, const char *label, rdd_fn fn, struct schema schema,
              struct map_parameters parameters);
/* The same for an RDD_ROLE_STREAM function of 0 to 2 sources. `partitions` is for none. */
rdd *make_stream(rdd_context *context, rdd *const *sources, uint32_t source_count,
                 const char *label, rdd_fn fn, struct schema schema, uint32_t partitions);
/* As rdd_select, but it may keep no column, for a count. */
rdd *make_select(rdd *source, const uint32_t *columns, uint32_t count);
/* The columns from `first` on, as `schema`, which may make them optional. */
rdd *make_slice(rdd *source, const char *label, uint32_t first, struct schema schema);
/* One i64 per partition: how many records it has. */
rdd *make_counts(rdd *source);
/* At most `count` records of each partition. */
rdd *make_limit(rdd *source, uint64_t count);

/* How values become one total per key. Totals may be several columns. */
struct combiner {
    uint32_t
        key_columns; /* 0 gives one record in one partition; none if there is no input or zero */
    struct schema totals; /* these follow the key */
    const rdd_batch
        *zero;     /* one record; or NULL, and `create` makes a total from the first value */
    rdd_fn create; /* without it either, the first value is the total */
    rdd_fn add;    /* no code if there are no totals, as for distinct */
    rdd_fn merge;
};

rdd *make_combined(rdd *source, const char *label, const struct combiner *combiner,
                   uint32_t partitions);
/* The same, once the user's `add` and `merge` are seen to fit. */
rdd *make_checked_combined(rdd *source, const char *call, const struct combiner *combiner,
                           uint32_t partitions);
/* rdd_aggregate and rdd_group_by_key, under other names. */
bool aggregate_as(rdd *source, const char *action, rdd_ref total, rdd_fn add, rdd_fn merge);
rdd *make_grouped(rdd *pairs, const char *call, uint32_t partitions);
/* (key, left values, right values). Absent keys equal each other, so SQL filters them first. The
 * right side is the one held in memory. */
rdd *make_join(rdd *left, rdd *right, const char *label, struct join_parameters parameters,
               uint32_t partitions);
/* The same, giving all of `right` to each partition of `left`, which is not shuffled. The keys must
 * have equal types, and the kind must keep no unmatched record of `right`. */
rdd *make_broadcast_join(rdd *left, rdd *right, struct join_parameters parameters);

/* By the first columns. `flags` has KEY_DESCENDING and KEY_NULLS_LAST for each. */
struct ordering {
    uint32_t key_columns;
    const uint8_t *flags; /* NULL: ascending */
    rdd_fn comparator;    /* replaces the natural order, if it has code */
};

rdd *make_sorted(rdd *source, const char *label, const struct ordering *ordering,
                 uint32_t partitions);
/* The first `count` records in that order, in one partition, with no sampling job. */
rdd *make_top(rdd *source, const char *label, const struct ordering *ordering, uint64_t count);

#endif
