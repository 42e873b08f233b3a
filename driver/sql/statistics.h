/* What has been measured of a cached table: its rows, and for each column that a query has needed,
 * the number of different values and the range in each zone. The catalog's lock guards it. */
#ifndef DRIVER_SQL_STATISTICS_H
#define DRIVER_SQL_STATISTICS_H

#include "executor/expressions/statistics.h"
#include "runtime/base/array.h"

struct column_statistics {
    bool is_measured;
    double distinct;
    struct value_range range;
    ARRAY(struct value_range) zones; /* of all partitions, in order */
};

/* A zeroed one knows nothing. */
struct table_statistics {
    double rows;
    ARRAY(uint64_t) first_zones; /* of each partition */
    ARRAY(struct column_statistics) columns;
    /* The cache's count of computed blocks when the zones were measured. A block that has been
     * computed since may have other rows, if its source is not deterministic. */
    uint64_t times_computed;
};

static inline void statistics_fini(struct table_statistics *statistics) {
    array_each (column, &statistics->columns) array_fini(&column->zones);
    array_fini(&statistics->columns);
    array_fini(&statistics->first_zones);
}

#endif
