/* Runs jobs, and turns their rows into batches for the program. Any thread. */
#ifndef DRIVER_API_RESULTS_H
#define DRIVER_API_RESULTS_H

#include "driver/api/errors.h"

/* Runs a job over some partitions, and adds their records to `rows` in order. It fills in
 * `request.node`. A failure, or the handle's own error, goes to `error` and nowhere else. */
bool action_run(rdd *source, struct job_request request, struct builder *rows, struct error *error);
/* Every record, to be freed with rdd_batch_free. On failure it calls context_fail and returns NULL.
 */
rdd_batch *action_collect(rdd *source, const char *action);
/* As action_collect, for the partitions that `request` names. */
rdd_batch *action_collect_range(rdd *source, struct job_request request);
/* As action_collect, for a handle that was made for this one action. */
rdd_batch *collect_and_release(rdd *made, const char *action);
/* A copy of `batch`, to be freed with rdd_batch_free. */
rdd_batch *result_new(const rdd_batch *batch, struct schema schema);

#endif
