/* Calls a user's function on a batch, so that a crash can name its record.
 *
 * The compiler is free to reorder a function's loop, so the row it is at cannot be read after a
 * crash. Instead, on the last attempt that a crashing task gets, a per-record function is called on
 * one record at a time, and each is first written to the crash context as text. That is slower, but
 * gives the same output. Used on the task's thread:
 *
 *   for (struct calls_on calls = calls_on(invocation, batch); next_call(&calls);)
 *       CODE_OF(invocation, ...)(calls.batch, ...); */
#ifndef EXECUTOR_TASK_TRACING_H
#define EXECUTOR_TASK_TRACING_H

#include "executor/task/invocation.h"

struct calls_on {
    struct invocation *invocation;
    const rdd_batch *whole;
    const rdd_batch *batch; /* what to call the function on: `whole`, or one record of it */
    uint32_t first_row;     /* of `batch` in `whole` */
};

static inline struct calls_on calls_on(struct invocation *invocation, const rdd_batch *batch) {
    return (struct calls_on){.invocation = invocation, .whole = batch};
}

/* False once the batch is done or the function has stopped. */
bool next_call(struct calls_on *calls);

#endif
