/* Tells the event log which tasks have been running for long. A task is otherwise logged only when
 * it ends, so the report of a job that hangs would not show where. */
#ifndef DRIVER_CORE_SCHEDULER_LONG_TASKS_H
#define DRIVER_CORE_SCHEDULER_LONG_TASKS_H

#include "driver/core/state.h"

/* Call this during a tick. *logged_at is the awake time of the last such event. */
void long_tasks_log(struct core *core, uint64_t *logged_at);

#endif
