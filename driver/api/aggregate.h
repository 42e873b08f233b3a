/* Combines all of an RDD's records into one total, for reduce, fold and aggregate.
 *
 * Each partition is folded into a total of its own. If those are small, one task merges them all.
 * Otherwise they merge in a tree: groups of neighbouring partitions merge side by side, and the
 * groups' totals then merge in order. The tree's shape follows only from the number of partitions,
 * so the bits of the result do not depend on the cluster.
 *
 * Every total is a map output until it has been merged. So that they do not pile up, the groups run
 * in waves of one job each, and the merged total of the earlier waves starts the next one's merge.
 * Any thread. */
#ifndef DRIVER_API_AGGREGATE_H
#define DRIVER_API_AGGREGATE_H

#include "driver/api/combine.h"

/* `combiner` has no key columns. The result is as from action_collect: one record, or none if there
 * is neither a zero nor any input. */
rdd_batch *aggregate_all(rdd *source, const char *action, const struct combiner *combiner);

#endif
