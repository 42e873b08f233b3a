/* GROUP BY as RDDs: a combine on each side of a shuffle, then a map that gives SQL values. */
#ifndef DRIVER_SQL_PHYSICAL_TOTALS_H
#define DRIVER_SQL_PHYSICAL_TOTALS_H

#include "executor/expressions/totals.h"

#include <rdd.h>

/* A new handle with a column for each of `totals`, whose keys come first. Each names a column of
 * `input`, which is borrowed. Without keys there is always exactly one row. */
rdd *make_totals(rdd *input, const struct total *totals, uint32_t count);

#endif
