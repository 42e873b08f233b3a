/* An executor is killed with several tasks running, and leaves no record of whose fault it was. */
#include "support/job.h"

static void check_that_only_the_culprit_fails(unsigned executors) {
    struct job *job =
        JOB_RUN(.program = "culprit", .executors = executors, .settings = LIST("RDD_THREADS=6"));
    assert_contains(job_output(job),
                    "10 executors were lost while running the task for partition 1");
    assert_contains(job_output(job), "culprit.c:");
    cr_assert_eq(job_event_count(job, "executor_retired"), 0);
}

Test(culprit, fails_alone_on_one_executor) { check_that_only_the_culprit_fails(1); }

Test(culprit, fails_alone_on_two_executors) { check_that_only_the_culprit_fails(2); }
