/* Batches an operator reads: one bucket of a spill_file that it filled, or else one of its step's
 * inputs.
 */
#ifndef EXECUTOR_TASK_BUCKET_H
#define EXECUTOR_TASK_BUCKET_H

#include "executor/task/task.h"

struct bucket {
    const struct step *step;
    struct spill_file *spill_file; /* NULL for the step's input */
    uint32_t index;
};

/* As step_read. */
bool bucket_replay(struct bucket bucket, struct sink *sink);

/* Adds what it is given to a spill_file's bucket. */
struct bucket_sink {
    struct sink sink;
    struct bucket bucket;
};

struct bucket_sink bucket_sink(struct bucket bucket);

#endif
