#include "driver/core/scheduler/jobs.h"

#include "driver/core/blocks/directory.h"
#include "driver/core/cluster/announcements.h"
#include "driver/core/cluster/failures.h"
#include "driver/core/outbox.h"

#include <inttypes.h>

struct jobs {
    job_list running;
    uint64_t last_id;
};

struct jobs *jobs_new(void) { return xcalloc(1, sizeof(struct jobs)); }

void jobs_free(struct jobs *jobs) {
    ASSERT(jobs->running.count == 0);
    array_fini(&jobs->running);
    free(jobs);
}

const job_list *jobs_running(const struct core *core) { return &core->jobs->running; }

static void take_earlier_work(struct core *core, struct job *job) {
    struct submission *submission = job->submission;
    struct update_list updates = accumulators_parse(buffer_bytes(&submission->earlier_updates));
    accumulators_add(core, updates, 1);
    free(updates.items);
    for (uint32_t i = 0; submission->earlier_results && i < job->stage->task_count; i++) {
        const struct earlier_result *result = &submission->earlier_results[i];
        if (!result->exists) continue;
        buffer_append(&submission->results[i], result->rows.data, result->rows.size);
        job->updates[i] = accumulators_parse(result->updates);
        jobs_count_rows(core, job, result->rows.size);
        stages_finish_task(core, &job->stage->tasks[i]);
    }
}

void jobs_submit(struct core *core, struct submission *submission) {
    const struct job_request *request = &submission->request;
    struct job *job = xcalloc(1, sizeof *job);
    job->id = ++core->jobs->last_id;
    job->submission = submission;
    job->updates = xcalloc(request->partition_count, sizeof *job->updates);
    array_push(&core->jobs->running, job);
    LOG_EVENT(core, .kind = LOG_JOB_START, .job = job->id, .text = request->action,
              .block.node = request->node, .count = request->partition_count,
              .internal = request->internal);
    struct rdd_state *output = lineage_find(core, request->node);
    ASSERT(output &&
           request->first_partition + request->partition_count <= output->node->partitions);
    job->stage = stages_new_result(core, job, output);
    take_earlier_work(core, job);
    if (core->stopping) stages_fail(core, job->stage, "rdd_stop was called");
}

void jobs_fail_all(struct core *core, const char *reason) {
    array_each (job, &core->jobs->running) stages_fail(core, (*job)->stage, "%s", reason);
}

void jobs_count_rows(struct core *core, struct job *job, size_t bytes) {
    job->result_bytes += bytes;
    if (job->result_bytes <= core->config.max_result_size) return;
    stages_fail(core, job->stage,
                "its result is larger than RDD_MAX_RESULT_SIZE (%" PRIu64 " bytes); raise that, "
                "save the RDD to files, or read it with rdd_iterator_new",
                core->config.max_result_size);
}

void jobs_keep_result(struct core *core, const struct task_state *task, struct buffer *rows,
                      rdd_bytes updates) {
    struct job *job = task->stage->job;
    struct task_result result = {job->submission, task_index(task), buffer_bytes(rows), updates};
    if (job->submission->request.key)
        outbox_command(core, (struct command){.kind = COMMAND_RESULT, .result = result});
    job->submission->results[task_index(task)] = *rows;
    *rows = (struct buffer){0};
    job->updates[task_index(task)] = accumulators_parse(updates);
}

void jobs_discard_result(const struct task_state *task) {
    struct job *job = task->stage->job;
    struct buffer *rows = &job->submission->results[task_index(task)];
    job->result_bytes -= rows->size;
    buffer_fini(rows);
    free(job->updates[task_index(task)].items);
    job->updates[task_index(task)] = (struct update_list){0};
    job->barrier = 0;
}

/* When an action returns, rdd_storage_status must show the replicas that it made. Their holders
 * report on their own links, so the last task's end can overtake those reports. A barrier then
 * waits for them, and ends the wait for any that will never come. */
bool jobs_may_end(struct core *core, struct job *job) {
    if (directory_all_replicas_reported(core)) return true;
    if (!job->barrier) {
        job->barrier = barrier_send(core, NULL);
        directory_expect_replicas_by(core, job->barrier);
    }
    if (!barrier_answered_by_prompt(core, job->barrier)) return false;
    directory_expire_replicas(core, job->barrier);
    return true;
}

static void remove_job(job_list *list, const struct job *job) {
    size_t at = 0;
    while (at < list->count && list->items[at] != job) at++;
    ASSERT(at < list->count);
    array_swap_remove(list, at);
}

void jobs_end(struct core *core, struct job *job, const char *failure) {
    struct submission *submission = job->submission;
    const struct job_request *request = &submission->request;
    bool delivered = !failure && !request->internal;
    for (uint32_t i = 0; i < request->partition_count; i++) {
        if (delivered && !request->skips_accumulators) accumulators_add(core, job->updates[i], 1);
        free(job->updates[i].items);
    }
    if (delivered) job->stage->output->delivered = core_next_sequence(core);
    if (failure)
        error_set(submission->error, "%s failed: %s", request->action, failure);
    else
        failures_job_succeeded(core);
    submission->succeeded = !failure;
    LOG_EVENT(core, .kind = LOG_JOB_END, .job = job->id, .ok = !failure,
              .nanoseconds = core->now - job->stage->job_started,
              .text = failure ? submission->error->message : NULL);
    outbox_command(core, (struct command){.kind = COMMAND_END_JOB, .submission = submission});
    remove_job(&core->jobs->running, job);
    free(job->updates);
    free(job);
}

void jobs_advance(struct core *core) {
    struct error error;
    if (core->jobs->running.count && membership_none_left(core, &error))
        jobs_fail_all(core, error.message);
    array_each (job, &core->jobs->running)
        if ((*job)->barrier) stages_mark_changed(core, (*job)->stage);
}
