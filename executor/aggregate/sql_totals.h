/* SQL's aggregates, as fold functions for the same combine that rdd_aggregate_by_key uses. The
 * driver describes a query's totals in the functions' environment, and they run on task threads. */
#ifndef EXECUTOR_AGGREGATE_SQL_TOTALS_H
#define EXECUTOR_AGGREGATE_SQL_TOTALS_H

#include "executor/expressions/totals.h"

#include <rdd/functions.h>

/* One column of running totals. Every TOTAL_COUNT but the first holds its difference from the
 * first, so that rows without NULLs leave it alone. Any TOTAL_VALUES come last. */
struct running_total {
    enum total_kind kind;
    rdd_sql_type type;   /* of the argument */
    uint32_t column;     /* the argument's place after the keys, or EVERY_ROW */
    uint32_t counted_by; /* the TOTAL_COUNT of the same argument, which tells if there is a value */
    struct percentile percentile;
};

/* How such a column is held and shuffled. */
rdd_type running_total_type(const struct running_total *total);
/* What it starts as. */
rdd_bytes running_total_zero(const struct running_total *total);

/* The environment of each is an array of struct running_total. */
extern const rdd_fn add_to_totals, merge_totals, create_totals_of_rows;
/* A map from the keys and running totals to the keys and SQL values. Its schema may leave out the
 * last totals. It fails the task if a sum is outside the range of its type. */
extern const rdd_fn finish_totals;
/* An RDD_ROLE_STREAM for running totals that are sorted by their keys. It passes them on without
 * the TOTAL_VALUES, and adds a row for each key, in which all but the percentiles are zero. */
extern const rdd_fn select_percentiles;

#endif
