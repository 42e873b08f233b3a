/* For a query that keeps only the first few ranks of each window partition: a step that drops most
 * of the other rows before they are shuffled and sorted. It runs on task threads. */
#ifndef EXECUTOR_WINDOW_RANK_LIMIT_H
#define EXECUTOR_WINDOW_RANK_LIMIT_H

#include <rdd/functions.h>

/* The work for a row, and the memory for a partition, grow with the limit. */
enum { MAX_RANK_LIMIT = 128 };

struct rank_limit {
    uint32_t last_rank; /* from 1 to MAX_RANK_LIMIT */
    uint32_t dense;     /* equal rows take one rank, as in dense_rank */
    uint32_t partition_keys;
    uint32_t order_flags; /* of the first key of ORDER BY, which follows those of PARTITION BY */
};

/* An RDD_ROLE_STREAM whose environment is a struct rank_limit. It keeps every row within the limit,
 * and perhaps others, in their order. */
extern const rdd_fn rank_limit_step;

#endif
