/* SQL's aggregates, as fold functions for the same combine that rdd_aggregate_by_key uses. The
 * driver describes a query's totals in the functions' environment, and they run on task threads. */
#ifndef EXECUTOR_AGGREGATE_SQL_TOTALS_H
#define EXECUTOR_AGGREGATE_SQL_TOTALS_H

#include "executor/expressions/totals.h"

#include <rdd/functions.h>

/* One column of running totals. Each starts as zero bytes. */
struct running_total {
    enum total_kind kind;
    rdd_sql_type type;   /* of the argument */
    uint32_t column;     /* the argument's place after the keys, or EVERY_ROW */
    uint32_t counted_by; /* the TOTAL_COUNT of the same argument, which tells if there is a value */
};

/* How such a column is held and shuffled. */
rdd_type running_total_type(const struct running_total *total);

/* The environment of each is an array of struct running_total. */
extern const rdd_fn add_to_totals, merge_totals, create_totals_of_rows;
/* A map from the keys and running totals to the keys and SQL values. Its schema may leave out the
 * last totals. It fails the task if a sum is outside the range of its type. */
extern const rdd_fn finish_totals;

#endif
