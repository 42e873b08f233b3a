/* The functions that measure a cached table, and that skip parts of it by those measurements. They
 * run on task threads. */
#ifndef EXECUTOR_EXPRESSIONS_STATISTICS_H
#define EXECUTOR_EXPRESSIONS_STATISTICS_H

#include "runtime/data/value.h"

#include <rdd/functions.h>

/* Each partition is cut into zones of this many rows. */
enum { ZONE_ROWS = 16384, SKETCH_BITS = 9 };

/* The values of a column, as positions. It is empty if `low` > `high`. */
struct value_range {
    double low, high;
};

/* Maps numbers, dates and timestamps of one type to doubles, so that a greater value never has a
 * lesser position. Other types, and NULL, give NaN. */
double value_position(rdd_value value);

/* A HyperLogLog sketch, whose estimates are good to about 5%. */
struct distinct_sketch {
    uint8_t ranks[1 << SKETCH_BITS];
};

void sketch_merge(struct distinct_sketch *total, const struct distinct_sketch *added);
double sketch_estimate(const struct distinct_sketch *sketch);

/* An RDD_ROLE_STREAM that emits one `bytes` for its partition: a uint64_t count of rows, a sketch
 * for each column, and then for each zone a value_range for each column. The environment is each
 * column's rdd_sql_type. */
extern const rdd_fn statistics_step;
/* Drops each batch that has no row in a wanted zone. The environment is a uint64_t for each
 * partition, with the offset in the environment of a bool for each of its zones. */
extern const rdd_fn skip_zones_step;

#endif
