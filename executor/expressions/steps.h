/* The functions that a table's RDDs run. The driver gives each its environment with rdd_with; they
 * run on task threads, and their rdd_out is a builder. */
#ifndef EXECUTOR_EXPRESSIONS_STEPS_H
#define EXECUTOR_EXPRESSIONS_STEPS_H

#include "executor/expressions/evaluator.h"
#include "runtime/data/builder.h"

#include <rdd/functions.h>

/* Emits a program's outputs. */
extern const rdd_fn project_step;
/* Emits a program's other outputs in the rows where its first is true. Those whose type is not
 * optional must not be NULL in these rows. */
extern const rdd_fn filter_step;
/* Widens an RDD's numbers to BIGINT and DOUBLE. The environment is each column's rdd_kind. */
extern const rdd_fn widen_step;

/* A total is never NULL: it starts from its identity, and a count beside it tells if that stands.
 */
enum total_kind {
    TOTAL_KEY, /* no total, but a column to group by */
    TOTAL_COUNT,
    TOTAL_SUM_BIGINT,
    TOTAL_MIN_BIGINT,
    TOTAL_MAX_BIGINT,
    TOTAL_SUM_DOUBLE,
    TOTAL_MIN_DOUBLE,
    TOTAL_MAX_DOUBLE,
    TOTAL_MIN_STRING, /* its input has no empty strings, so an empty total means none */
    TOTAL_MAX_STRING
};

#define EVERY_ROW UINT32_MAX

struct total {
    enum total_kind kind;
    uint32_t column; /* EVERY_ROW for count(*) */
};

rdd_value total_identity(enum total_kind kind);

/* The environment is an array of totals, keys first. Emits one row for each group of each batch, or
 * for each row while grouping gains little. */
extern const rdd_fn subtotal_step;
/* The fold that merges those rows. Its environment is the same array without the keys. */
extern const rdd_fn merge_totals;

/* Fails the task for something in its rows, which no retry would change. */
void refuse_data(rdd_task *task, const char *message);

static inline struct builder *builder_of(rdd_out *out) {
    return CONTAINER_OF(out, struct builder, out);
}

#endif
