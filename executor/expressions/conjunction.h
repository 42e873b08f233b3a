/* A filter of several tests, none of which can fail. It runs on task threads. */
#ifndef EXECUTOR_EXPRESSIONS_CONJUNCTION_H
#define EXECUTOR_EXPRESSIONS_CONJUNCTION_H

#include <rdd/functions.h>

/* Each test has an evaluator's memory, so there are few. */
enum { MOST_TESTS = 8 };

/* The step's environment. An offset counts from its start. */
struct conjunction {
    uint32_t test_count;
    struct conjunct {
        uint32_t program; /* the offset of a program whose one output is the test */
        uint32_t cost;    /* for each row, in comparisons of two numbers */
    } tests[MOST_TESTS];
    uint32_t columns[]; /* of the input: one for each output */
};

/* Emits those columns, for the rows in which every test is true. */
extern const rdd_fn conjunction_step;

#endif
