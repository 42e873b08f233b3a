/* Transformations that match two RDDs by key: joins, cogroup and the set operations. */
#ifndef DRIVER_API_JOIN_H
#define DRIVER_API_JOIN_H

#include "driver/api/partitioning.h"

/* Gives (key, left values, right values). Absent keys equal each other, so SQL filters them first.
 * The right side is the one held in memory. */
rdd *make_join(rdd *left, rdd *right, const char *label, struct join_parameters parameters,
               uint32_t partitions);
/* As make_join, but gives all of `right` to each partition of `left`, which is not shuffled. The
 * keys must have equal types, and the kind must keep no unmatched record of `right`. */
rdd *make_broadcast_join(rdd *left, rdd *right, struct join_parameters parameters);

#endif
