/* Tasks that straggle and executors that crawl. Each job would hang, or lose an executor to the
 * heartbeat timeout, if the driver simply waited. */
#include "support/job.h"

Test(stragglers, a_hanging_attempt_is_overtaken_and_counts_once) {
    struct job *job =
        JOB_RUN(.program = "stragglers", .speculates = true, .arguments = LIST("hanging_attempt"));
    cr_assert_eq(job_event_count(job, "executor_lost"), 0);
}

Test(stragglers, a_slow_foreach_runs_once) {
    struct job *job =
        JOB_RUN(.program = "stragglers", .speculates = true, .arguments = LIST("slow_effect"));
    cr_assert_str_eq(job_output(job), "acted\n");
}

Test(stragglers, work_and_replicas_leave_a_stopped_executor_and_come_back) {
    struct job *job =
        JOB_RUN(.program = "stragglers", .speculates = true, .arguments = LIST("stopped_executor"),
                .executors = 4, .settings = LIST("RDD_THREADS=1", "RDD_HEARTBEAT_TIMEOUT=10m"));
    cr_assert_eq(job_event_count(job, "executor_lost"), 0);
    cr_assert_gt(job_event_count(job, "executor_slow"), 0);
    cr_assert_gt(job_event_count(job, "executor_recovered"), 0);
}

Test(stragglers, the_report_of_a_job_that_hangs_shows_the_task) {
    struct job *job =
        JOB_START(.program = "stragglers", .speculates = true, .arguments = LIST("hanging_attempt"),
                  .settings = LIST("RDD_SPECULATION=off"));
    const json_t *longest =
        json_array_get(json_object_get(job_await_event(job, "running", 1), "tasks"), 0);
    cr_assert_eq(event_integer(longest, "partition"), 3);
    assert_contains(
        job_output(JOB_RUN(.program = "rdd", .arguments = LIST("report", job_event_log(job)))),
        "Running tasks");
    test_write("action-ended", "");
    job_succeeds(job);
}
