/* How an RDD's records are spread over its partitions. It decides how many reducers a shuffle has,
 * and when no shuffle is needed. Any thread. */
#ifndef DRIVER_API_PARTITIONING_H
#define DRIVER_API_PARTITIONING_H

#include "driver/api/handle.h"
#include "runtime/plan/parameters.h"

/* Spark's Partitioner: what sends each record to its reducer. It borrows what it points to. */
struct partitioner {
    struct shuffle_parameters parameters;
    rdd_bytes bounds; /* a packed batch, for SPREAD_RANGE */
    rdd_fn fn;
};

/* `requested` or, if that is 0, enough reducers to use every thread and to fit each one's share in
 * memory. */
uint32_t reducers_for(const rdd_context *context, uint32_t requested, uint64_t estimated_bytes);
uint32_t sort_reducers_for(const rdd *source, uint32_t requested);
struct partitioner hash_partitioner(uint32_t key_columns, uint32_t reducers);
/* The partitioner of `source`. False if it has none, or if it cannot be applied to another RDD. */
bool partitioner_of(const rdd *source, struct partitioner *partitioner);

/* How many leading columns its partitioner looks at; 0 if it has none. */
uint32_t partitioned_columns(const rdd *source);
bool is_partitioned_by(const rdd *source, const struct partitioner *partitioner);
/* Whether equal keys are together already, in `requested` partitions unless that is 0. */
bool is_keyed(const rdd *source, uint32_t key_columns, uint32_t requested);
bool are_copartitioned(const rdd *left, const rdd *right);

#endif
