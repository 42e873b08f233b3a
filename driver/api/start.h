/* What rdd_start and rdd_run share. */
#ifndef DRIVER_API_START_H
#define DRIVER_API_START_H

#include "driver/api/context.h"

/* Waits for the executors. If none arrives, it ends the job. rdd_stop frees the context. */
rdd_context *context_new(struct launch *launch);

#endif
