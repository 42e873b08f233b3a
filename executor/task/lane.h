/* Batches an operator reads: one lane of a spool that it filled, or else one of its step's inputs.
 */
#ifndef TASK_LANE_H
#define TASK_LANE_H

#include "task/task.h"

struct lane {
    const struct step *step;
    struct spool *spool; /* NULL for the step's input */
    uint32_t index;
};

/* As step_read. */
bool lane_replay(struct lane lane, struct sink *sink);

/* Adds what it is given to a spool's lane. */
struct lane_sink {
    struct sink sink;
    struct lane lane;
};

struct lane_sink lane_sink(struct lane lane);

#endif
