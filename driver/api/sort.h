/* Sorting. A job samples the keys, their range is cut into even shares, and each reducer sorts one
 * share. */
#ifndef DRIVER_API_SORT_H
#define DRIVER_API_SORT_H

#include "driver/api/handle.h"

/* An order on the first columns. `flags` has KEY_DESCENDING and KEY_NULLS_LAST for each. */
struct ordering {
    uint32_t key_columns;
    const uint8_t *flags; /* NULL: ascending */
    rdd_fn comparator;    /* replaces the natural order, if it has code */
    bool may_recur;       /* as in struct combine_parameters */
};

rdd *make_sorted(rdd *source, const char *label, const struct ordering *ordering,
                 uint32_t partitions);
/* The first `count` records in that order, in one partition, with no sampling job. */
rdd *make_top(rdd *source, const char *label, const struct ordering *ordering, uint64_t count);

/* Sorts within each partition, and keeps the first `limit` records of each. */
rdd *make_locally_sorted(rdd *source, const char *label, const struct ordering *ordering,
                         uint64_t limit);

#endif
