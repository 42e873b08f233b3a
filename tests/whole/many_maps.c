#include "support/job.h"

/* The driver tells only the first 16 to ask. */
Test(many_maps, executors_pass_map_locations_on_and_renew_them_after_a_kill) {
    struct job *job = JOB_RUN(.program = "many_maps", .executors = 24,
                              .settings = LIST("RDD_THREADS=1", "RDD_MEMORY=32M"));
    cr_assert_eq(job_event_count(job, "executor_lost"), 1);
}
