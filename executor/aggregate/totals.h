/* Running totals by id, a column each, which fold functions change in place. */
#ifndef EXECUTOR_AGGREGATE_TOTALS_H
#define EXECUTOR_AGGREGATE_TOTALS_H

#include "executor/task/invocation.h"

struct total_column {
    rdd_states states;
    struct buffer values; /* a spare one comes first, for RDD__SKIP to land on */
    struct buffer capacities;
    size_t variable_bytes;
};

struct totals {
    struct schema schema;
    struct total_column *columns;
    rdd_states **states;
    uint32_t count;
};

void totals_init(struct totals *totals, struct schema schema);
void totals_fini(struct totals *totals);
void totals_clear(struct totals *totals);
size_t totals_bytes(const struct totals *totals);

/* Starts `count` more totals as copies of the listed rows, or without a list of the first ones. */
void totals_append(struct totals *totals, const rdd_column *from, const uint32_t *rows,
                   uint32_t count);
/* As rdd_fold_code, with the user's function or a built-in one. False if the task failed. */
bool totals_fold(struct totals *totals, struct invocation *function, const uint32_t *ids,
                 const rdd_batch *values);
/* Adds each id's key and totals to `output`. */
bool totals_emit(struct totals *totals, const rdd_batch *keys, struct builder *output);

/* RDD_SUM, RDD_MIN or RDD_MAX for one column. */
void fold_builtin(struct invocation *function, const rdd_type *type, rdd_states *states,
                  const uint32_t *ids, const rdd_batch *values);

#endif
