/* Planning shuffles: how many reducers, by what rule, and when none is needed. */
#ifndef DRIVER_API_SHUFFLE_H
#define DRIVER_API_SHUFFLE_H

#include "driver/api/primitives.h"

/* Where records go. */
struct rule {
    struct shuffle_parameters parameters;
    rdd_bytes bounds; /* a packed batch, for SPREAD_RANGE */
    rdd_fn fn;
};

/* `requested`, or if that is 0, enough to use every thread and to fit each reducer's share in
 * memory. */
uint32_t reducers_for(const rdd_context *context, uint32_t requested, uint64_t estimated_bytes);
uint32_t sort_reducers_for(const rdd *source, uint32_t requested);
struct rule hash_rule(uint32_t key_columns, uint32_t reducers);
/* The rule that a partitioned RDD follows. False if it cannot be applied to another. */
bool rule_of(const rdd *source, struct rule *rule);

/* Whether equal keys are together already, in `requested` partitions unless that is 0. */
bool is_keyed(const rdd *source, uint32_t key_columns, uint32_t requested);
bool are_copartitioned(const rdd *left, const rdd *right);

rdd *make_shuffle(rdd *source, const char *label, const struct rule *rule);
/* Shuffles by hash, unless is_keyed. */
rdd *make_keyed(rdd *source, const char *label, uint32_t key_columns, uint32_t requested);
/* Sorts within each partition. */
rdd *make_locally_sorted(rdd *source, const char *label, const struct ordering *ordering,
                         uint64_t limit);

#endif
