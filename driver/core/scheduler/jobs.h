/* Jobs. Each action runs one or more, and each collects the rows of some partitions of one node
 * through its result stage. */
#ifndef DRIVER_CORE_SCHEDULER_JOBS_H
#define DRIVER_CORE_SCHEDULER_JOBS_H

#include "driver/core/accumulators.h"
#include "driver/core/scheduler/stages.h"

struct job {
    uint64_t id;
    struct submission *submission;
    struct stage *stage;
    struct update_list *updates; /* by task; they count only if the job succeeds */
    uint64_t result_bytes;
    uint32_t mismatches; /* of digests, each of which undid some of its work */
    uint64_t barrier;    /* that will confirm the replicas made for it, or 0 */
};

typedef ARRAY(struct job *) job_list;

struct jobs *jobs_new(void);
void jobs_free(struct jobs *jobs);
const job_list *jobs_running(const struct core *core);

void jobs_submit(struct core *core, struct submission *submission);
void jobs_fail_all(struct core *core, const char *reason);
/* Counts rows that arrived for the job against RDD_MAX_RESULT_SIZE. */
void jobs_count_rows(struct core *core, struct job *job, size_t bytes);
/* Takes over `rows`. */
void jobs_keep_result(struct core *core, const struct task_state *task, struct buffer *rows,
                      rdd_bytes updates);
void jobs_discard_result(const struct task_state *task);
/* For a job whose tasks are all done: whether its action may return. */
bool jobs_may_end(struct core *core, struct job *job);
/* `failure` is NULL for success. Frees the job. */
void jobs_end(struct core *core, struct job *job, const char *failure);
void jobs_advance(struct core *core);

#endif
