/* Jobs: each collects the rows of some partitions of one node, through its result stage. */
#include "driver/core/parts.h"

#include <inttypes.h>

void jobs_submit(struct core *core, struct submission *submission) {
    const struct job_request *request = &submission->request;
    struct job *job = xcalloc(1, sizeof *job);
    job->id = ++core->last_job;
    job->submission = submission;
    job->updates = xcalloc(request->partition_count, sizeof *job->updates);
    array_push(&core->jobs, job);
    LOG_NOTE(core, .kind = NOTE_JOB_START, .job = job->id, .text = request->action,
             .block.node = request->node, .count = request->partition_count,
             .internal = request->internal);
    job->stage = stages_new_result(core, job, lineage_find(core, request->node));
    if (core->stopping) stages_fail(core, job->stage, "rdd_stop was called");
}

void jobs_fail_all(struct core *core, const char *reason) {
    array_each (job, &core->jobs) stages_fail(core, (*job)->stage, "%s", reason);
}

void jobs_count_rows(struct core *core, struct job *job, size_t bytes) {
    job->result_bytes += bytes;
    if (job->result_bytes <= core->config.max_result_size) return;
    stages_fail(core, job->stage,
                "its result is larger than RDD_MAX_RESULT_SIZE (%" PRIu64 " bytes); raise that, "
                "save the RDD to files, or read it with rdd_iterator_new",
                core->config.max_result_size);
}

void jobs_keep_result(const struct slot *slot, struct buffer *rows, rdd_bytes updates) {
    struct job *job = slot->stage->job;
    job->submission->results[slot_index(slot)] = *rows;
    *rows = (struct buffer){0};
    job->updates[slot_index(slot)] = accumulators_parse(updates);
}

void jobs_discard_result(const struct slot *slot) {
    struct job *job = slot->stage->job;
    struct buffer *rows = &job->submission->results[slot_index(slot)];
    job->result_bytes -= rows->size;
    buffer_fini(rows);
    free(job->updates[slot_index(slot)].items);
    job->updates[slot_index(slot)] = (struct update_list){0};
    job->barrier = 0;
}

/* A replica's holder reports on its own link, so the task's end can overtake it. */
bool jobs_may_end(struct core *core, struct job *job) {
    if (directory_promises_kept(core)) return true;
    if (!job->barrier) {
        job->barrier = outbox_barrier(core, NULL);
        array_each (promise, &core->promises)
            if (!promise->barrier) promise->barrier = job->barrier;
    }
    if (!outbox_barrier_passed(core, job->barrier)) return false;
    for (size_t i = core->promises.count; i-- > 0;) {
        struct promise promise = core->promises.items[i];
        if (!promise.barrier || promise.barrier > job->barrier) continue;
        array_swap_remove(&core->promises, i);
        directory_break_promise(core, promise);
    }
    return true;
}

void jobs_end(struct core *core, struct job *job, const char *failure) {
    struct submission *submission = job->submission;
    const struct job_request *request = &submission->request;
    bool delivered = !failure && !request->internal;
    for (uint32_t i = 0; i < request->partition_count; i++) {
        if (delivered && !request->untallied) accumulators_add(core, job->updates[i], 1);
        free(job->updates[i].items);
    }
    if (delivered) job->stage->dataset->delivered = core_moment(core);
    if (failure)
        error_set(submission->error, "%s failed: %s", request->action, failure);
    else
        blame_pardon(core);
    submission->succeeded = !failure;
    LOG_NOTE(core, .kind = NOTE_JOB_END, .job = job->id, .ok = !failure,
             .nanoseconds = core->now - job->stage->job_started,
             .text = failure ? submission->error->message : NULL);
    outbox_command(core, (struct command){.kind = COMMAND_END_JOB, .submission = submission});
    size_t at = 0;
    while (core->jobs.items[at] != job) at++;
    array_swap_remove(&core->jobs, at);
    free(job->updates);
    free(job);
}

void jobs_advance(struct core *core) {
    struct error error;
    if (core->jobs.count && membership_is_hopeless(core, &error))
        jobs_fail_all(core, error.message);
    array_each (job, &core->jobs)
        if ((*job)->barrier) stages_touch(core, (*job)->stage);
}
