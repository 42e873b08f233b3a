/* The executor's pool of task threads, which run tasks in the order they were submitted. Called
 * from the network thread, and from the main thread at start and stop. */
#ifndef EXECUTOR_TASK_THREADS_H
#define EXECUTOR_TASK_THREADS_H

#include "executor/task/task.h"

struct task_threads *task_threads_new(struct executor *executor, uint32_t threads);
void task_threads_submit(struct task_threads *pool, struct task_head head);
void task_threads_cancel(struct task_threads *pool, uint64_t task);
/* Cancels every task, and takes no more. */
void task_threads_close(struct task_threads *pool);
/* Waits for the threads to end, after task_threads_close. False if a user's function is still
 * running after `nanoseconds`. */
bool task_threads_join(struct task_threads *pool, uint64_t nanoseconds);
void task_threads_free(struct task_threads *pool);

#endif
