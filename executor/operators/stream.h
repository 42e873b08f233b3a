/* What stands behind the rdd_input of a function that pulls its records. */
#ifndef OPERATORS_STREAM_H
#define OPERATORS_STREAM_H

#include "task/invocation.h"

struct puller {
    rdd_input input;
    /* The next batch, valid until the next call; NULL at the end. */
    const rdd_batch *(*next)(struct puller *puller);
    struct invocation *invocation;
};

#endif
