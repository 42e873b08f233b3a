/* The task threads and their queue. Called from the network thread, and at start and stop. */
#ifndef TASK_POOL_H
#define TASK_POOL_H

#include "task/task.h"

struct pool *pool_new(struct executor *executor, uint32_t threads);
void pool_submit(struct pool *pool, struct task_head head);
void pool_cancel(struct pool *pool, uint64_t task);
/* Cancels every task, and takes no more. */
void pool_close(struct pool *pool);
/* After pool_close. False if user code still holds a thread after `nanoseconds`. */
bool pool_join(struct pool *pool, uint64_t nanoseconds);
void pool_free(struct pool *pool);

#endif
