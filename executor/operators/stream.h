/* The state behind the rdd_input of a function that pulls its records with rdd_next. */
#ifndef EXECUTOR_OPERATORS_STREAM_H
#define EXECUTOR_OPERATORS_STREAM_H

#include "executor/task/invocation.h"

struct puller {
    rdd_input input;
    /* The next batch, valid until the next call; NULL at the end. */
    const rdd_batch *(*next)(struct puller *puller);
    struct invocation *invocation;
};

#endif
