/* Transformations of one RDD that move no records between partitions. */
#ifndef DRIVER_API_NARROW_H
#define DRIVER_API_NARROW_H

#include "driver/api/partitioning.h"

/* Runs an RDD_ROLE_MAP function that yields `schema`. Its rdd_out is a builder's (data/builder.h),
 * so library code may add whole columns, or push its own batches to the builder's sink. */
rdd *make_map(rdd *source, const char *label, rdd_fn fn, struct schema schema,
              struct map_parameters parameters);
/* As rdd_select, but it may keep no column, for a count. */
rdd *make_select(rdd *source, const uint32_t *columns, uint32_t count);
/* The columns from `first` on, as `schema`, which may make them optional. */
rdd *make_slice(rdd *source, const char *label, uint32_t first, struct schema schema);
/* One i64 per partition: how many records it has. */
rdd *make_counts(rdd *source);
/* At most `count` records of each partition. */
rdd *make_limit(rdd *source, uint64_t count);

#endif
