/* Transformations that bring each key's values together: reducing, aggregating and grouping. */
#ifndef DRIVER_API_COMBINE_H
#define DRIVER_API_COMBINE_H

#include "driver/api/handle.h"

/* How values become one total per key. Totals may be several columns.
 *
 * With both a zero and `create`, keys that seldom repeat skip the table before a shuffle. `create`
 * must then give what adding the value to the zero would. */
struct combiner {
    /* With 0, the result is one record in one partition, or none if there is no input or zero. */
    uint32_t key_columns;
    struct schema totals; /* these follow the key */
    /* A total starts as `zero`, which is one record. If that is NULL, `create` makes it from the
     * first value. With neither, the first value is the total. */
    const rdd_batch *zero;
    rdd_fn create;
    rdd_fn add; /* no code if there are no totals, as for distinct */
    rdd_fn merge;
    bool may_recur, by_row; /* as in struct combine_parameters */
};

rdd *make_combined(rdd *source, const char *label, const struct combiner *combiner,
                   uint32_t partitions);
/* Combines within each partition. `partial` says that a shuffle will merge the results. */
rdd *combine_locally(rdd *source, const char *label, const struct combiner *combiner, bool partial);
/* Checks the types of the user's `add` and `merge`, as refuse_function does. */
rdd *refuse_combiner(rdd *source, const char *call, const struct combiner *combiner);
/* rdd_group_by_key, with `call` as its name in messages. */
rdd *make_grouped(rdd *pairs, const char *call, uint32_t partitions);

#endif
