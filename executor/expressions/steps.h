/* The functions that a table's RDDs run. The driver gives each its environment with rdd_with; they
 * run on task threads, and their rdd_out is a builder. */
#ifndef EXECUTOR_EXPRESSIONS_STEPS_H
#define EXECUTOR_EXPRESSIONS_STEPS_H

#include "executor/expressions/evaluator.h"
#include "executor/expressions/totals.h"
#include "runtime/data/builder.h"

#include <rdd/functions.h>

/* Emits a program's outputs. */
extern const rdd_fn project_step;
/* The program's first output is a condition. Emits the others, for the rows in which it is true. An
 * output whose type is not optional must not be NULL in those rows. */
extern const rdd_fn filter_step;
/* An RDD_ROLE_FILTER that keeps the rows in which a program's one output is true. */
extern const rdd_fn condition_test;
/* Emits the number of rows and the size in bytes of each batch, as two i64. */
extern const rdd_fn measure_step;
/* Passes rows on with a further boolean, which is false. At the batch that takes it past either of
 * the limits in its environment, it emits one row in which that is true, and no more. */
extern const rdd_fn capped_step;
struct cap {
    uint64_t rows, bytes;
};
/* Widens an RDD's numbers to BIGINT and DOUBLE. The environment is each column's rdd_kind. */
extern const rdd_fn widen_step;

/* Fails the task for something in its rows, which no retry would change. */
void refuse_data(rdd_task *task, const char *message);

/* Sends a batch on without copying it into the builder. False if no more are wanted. */
bool emit_batch(struct builder *out, const rdd_batch *batch);

static inline struct builder *builder_of(rdd_out *out) {
    return CONTAINER_OF(out, struct builder, out);
}

#endif
