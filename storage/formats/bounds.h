/* What a query's filter says about one column, in a form simple enough to test against a folder's
 * name or a file's statistics. Any thread. */
#ifndef STORAGE_FORMATS_BOUNDS_H
#define STORAGE_FORMATS_BOUNDS_H

#include "runtime/data/value.h"

/* A wanted row has a value in `column` that is not NULL and lies from `low` to `high`, inclusive,
 * in SQL's order. All values have the column's type. Bounds are only a hint: a reader may skip
 * rows outside them, and the query still filters what is read. */
struct column_bounds {
    uint32_t column;
    rdd_value low, high;    /* NULL leaves that end open */
    const rdd_value *among; /* if `among_count` is not 0, the value is also one of these */
    uint32_t among_count;
};

/* Whether rows whose values lie from `least` to `greatest` may include a wanted one. Pass NULL for
 * an end that is not known. NaN is the greatest DOUBLE. */
bool bounds_overlap(const struct column_bounds *bounds, rdd_value least, rdd_value greatest);

#endif
