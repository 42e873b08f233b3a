/* The running totals of a combine: for each column, an array indexed by the id of the key. Fold
 * functions change them in place, on the task's thread. */
#ifndef EXECUTOR_AGGREGATE_TOTALS_H
#define EXECUTOR_AGGREGATE_TOTALS_H

#include "executor/task/invocation.h"

struct total_column {
    rdd_states states;
    struct buffer values; /* the first is a spare, which takes the records with id RDD__SKIP */
    struct buffer capacities;
    size_t variable_bytes;
    bool has_long_list; /* see add_to_lists */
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
/* For totals of bytes: appends each row's eight-byte value to its total, with `ids` as for
 * rdd_fold_code. A combine before a shuffle emits its totals when such a list grows long. */
void add_to_lists(rdd_states *states, const uint32_t *ids, const rdd_batch *values);
bool totals_have_long_list(const struct totals *totals);
/* Adds each id's key and totals to `output`. */
bool totals_emit(struct totals *totals, const rdd_batch *keys, struct builder *output);

/* ---- builtins.c. Each folds one column, with `ids` as for rdd_fold_code. ---- */

/* RDD_SUM, RDD_MIN or RDD_MAX, whichever `function` is. */
void fold_builtin(struct invocation *function, const rdd_type *type, rdd_states *states,
                  const uint32_t *ids, const rdd_batch *values);
/* `role` is RDD_ROLE_MIN or RDD_ROLE_MAX. */
void fold_extremes(rdd_role role, const rdd_type *type, rdd_states *states, const uint32_t *ids,
                   const rdd_batch *values);

struct fold_input {
    const char *values;
    const uint32_t *ids;
    uint32_t count;
    bool few_totals; /* they are in the processor's cache, so prefetching would only cost time */
};

/* `role` is RDD_ROLE_SUM, RDD_ROLE_MIN or RDD_ROLE_MAX. A spare total lies before `states`. */
void fold_numbers(rdd_role role, rdd_kind kind, struct fold_input input, char *states);
/* Replaces one total with a copy of `value`. */
void set_total(const rdd_type *type, rdd_states *states, uint32_t id, rdd_bytes value);

#endif
