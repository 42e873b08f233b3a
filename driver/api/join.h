/* Transformations that match two RDDs by key: joins, cogroup and the set operations. */
#ifndef DRIVER_API_JOIN_H
#define DRIVER_API_JOIN_H

#include "driver/api/partitioning.h"

/* Gives (key, left values, right values). Absent keys equal each other, so SQL filters them first.
 * The right side is the one held in memory. `condition` may have no code: see join_parameters. */
rdd *make_join(rdd *left, rdd *right, const char *label, struct join_parameters parameters,
               rdd_fn condition, uint32_t partitions);
/* As make_join, but gives `right`, which has one partition, to each partition of `left`,
 * unshuffled. The keys must have equal types, and the kind must keep no unmatched record of
 * `right`. */
rdd *make_broadcast_join(rdd *left, rdd *right, struct join_parameters parameters,
                         rdd_fn condition);

#endif
