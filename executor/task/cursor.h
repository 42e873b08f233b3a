/* Pulls a step's input one batch at a time. Operators push their records, so a cursor runs the
 * input on a fiber and suspends it after each batch. Zips, groupings and partition functions
 * need this, since they decide when to read. Used on the task's thread. */
#ifndef EXECUTOR_TASK_CURSOR_H
#define EXECUTOR_TASK_CURSOR_H

#include "executor/task/task.h"

struct cursor *cursor_new(const struct step *step, uint32_t index);
/* The next batch, valid until the next call. NULL at the end, or if the task stopped. */
const rdd_batch *cursor_next(struct cursor *cursor);
/* Stops the input, if it has not ended. */
void cursor_free(struct cursor *cursor);

#endif
