/* Pulls a step's input a batch at a time, for operators that cannot be pushed to. */
#ifndef EXECUTOR_TASK_CURSOR_H
#define EXECUTOR_TASK_CURSOR_H

#include "executor/task/task.h"

struct cursor *cursor_new(const struct step *step, uint32_t index);
/* Valid until the next call. NULL at the end, or if the task stopped. */
const rdd_batch *cursor_next(struct cursor *cursor);
/* Stops the input, if it has not ended. */
void cursor_free(struct cursor *cursor);

#endif
