/* Gives each function the version of the program's global variables that it must see. A process has
 * only one copy of them, so tasks that need different versions take turns. Task threads. */
#ifndef EXECUTOR_TASK_GLOBALS_H
#define EXECUTOR_TASK_GLOBALS_H

#include "executor/task/task.h"

struct executor_globals *executor_globals_new(void);
void executor_globals_free(struct executor_globals *globals);

/* Each task calls these at its start and its end. */
void task_globals_begin(struct task *task);
void task_globals_end(struct task *task);
/* Looks for variables that functions write, as task_globals_end also does. */
void task_check_global_writes(struct task *task);

/* Makes that version the process's, and keeps it so until the task's next call. 0 holds none, which
 * is needed before waiting for another task. Fails only if the task has stopped. */
bool task_hold_globals(struct task *task, uint32_t version);

#endif
