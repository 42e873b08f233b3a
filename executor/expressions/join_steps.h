/* The functions that SQL's joins run, on task threads. */
#ifndef EXECUTOR_EXPRESSIONS_JOIN_STEPS_H
#define EXECUTOR_EXPRESSIONS_JOIN_STEPS_H

#include <rdd/functions.h>

/* An RDD_ROLE_FILTER that keeps the rows in which a program's one output is true. The environment
 * is the program. */
extern const rdd_fn condition_test;
/* Emits the size in bytes of each batch, as an i64. */
extern const rdd_fn measure_step;

#endif
