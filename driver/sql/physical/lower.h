/* From a bound plan to RDDs, by way of the optimizer. Sorts and joins run jobs here, to sample and
 * to measure their inputs, so the calling thread must not hold the catalog's lock. */
#ifndef DRIVER_SQL_PHYSICAL_LOWER_H
#define DRIVER_SQL_PHYSICAL_LOWER_H

#include "driver/sql/catalog.h"

/* Each gives a new handle, which may carry an error. */

rdd *lower_table(struct catalog *catalog, const struct plan *plan);
/* As many records as the table has rows, with as few columns as can be. */
rdd *lower_for_count(struct catalog *catalog, const struct plan *plan);
/* Ignores the plan's own cache, and gives an RDD that nothing else holds. */
rdd *lower_for_cache(struct catalog *catalog, const struct plan *plan);

/* explain.c. Appends the optimized plan, a step on each line. It makes no RDD and runs no job. */
void explain_plan(struct catalog *catalog, const struct plan *plan, struct buffer *to);

#endif
