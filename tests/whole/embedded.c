/* Jobs inside an MPI program. job_wait itself checks that nothing is left behind. */
#include "support/job.h"

static struct job *run(const char *scenario, unsigned ranks, const char *setting) {
    require_rdd_run();
    struct job *job =
        JOB_RUN(.program = "embedded", .arguments = LIST(scenario), .executors = ranks - 1,
                .mode = ranks > 1 ? JOB_MPIRUN_TCP : JOB_LOCAL, .settings = LIST(setting));
    cr_assert_eq(count_occurrences(job_output(job), "finished"), ranks, "%s", job_describe(job));
    return job;
}

Test(embedded, runs_again_and_leaves_the_program_as_it_was) { run("repeat", 3, NULL); }
Test(embedded, runs_without_a_launcher) { run("repeat", 1, NULL); }
Test(embedded, runs_on_two_communicators_at_once) { run("two_groups", 4, "RDD_EVENT_LOG"); }

Test(embedded, a_rank_gets_each_record_once_although_executors_are_killed) {
    cr_assert_geq(job_event_count(run("kills", 3, NULL), "executor_lost"), 1);
}

Test(embedded, returns_errors_on_every_rank_and_can_go_on) {
    const char *errors = job_errors(run("errors", 3, NULL));
    assert_contains(errors, "to_ranks needs one column");
    assert_contains(errors, "outside any other job");
    cr_assert_eq(count_occurrences(errors, "cannot use RDD_TRANSPORT=mpi"), 1);
}

/* Heat is neither made nor lost, and a wave of this length decays at a known rate. */
Test(embedded, the_stencil_example_gets_its_cells_back_sorted) {
    require_rdd_run();
    const char *output = job_output(JOB_RUN(.program = "stencil", .mode = JOB_MPIRUN_TCP));
    cr_assert_eq(count_occurrences(output, ": 300000 cells, mean 50.00"), 3, "%s", output);
    assert_contains(strstr(output, "step 300: 300000"), "deviation 16.69");
    cr_assert_eq(count_occurrences(output, " cells from "), 9);
}

TestInEveryMode(embedded, explains_a_misplaced_mpi_init) {
    for (const char *const *order = LIST("init_then_start", "start_then_init"); *order; order++)
        job_fails(JOB_START(.program = "embedded", .arguments = LIST(*order), .mode = mode),
                  "calls both MPI_Init and rdd_start; remove MPI_Init, or call rdd_run");
}
