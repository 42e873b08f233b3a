/* A source of batches for an operator that spills: either one bucket of a spill file that it
 * filled earlier, or one of its step's inputs. The same code can then serve the first pass and
 * the later ones. Used on the task's thread. */
#ifndef EXECUTOR_TASK_BUCKET_H
#define EXECUTOR_TASK_BUCKET_H

#include "executor/task/task.h"

struct bucket {
    const struct step *step;
    struct spill_file *spill_file; /* NULL to read the step's input number `index` */
    uint32_t index;
};

/* Pushes every batch to `sink`, with the same result as step_read. It may be called again. */
bool bucket_replay(struct bucket bucket, struct sink *sink);

/* A sink that appends to one bucket of a spill file. */
struct bucket_sink {
    struct sink sink;
    struct bucket bucket;
};

struct bucket_sink bucket_sink(struct bucket bucket);

#endif
