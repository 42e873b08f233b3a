/* rdd_try_map. The harness fails any of these tests if a worker or its child stays behind. */
#include "support/job.h"

#define SCENARIO(name, ...) JOB_START(.program = "sweeps", .arguments = LIST(name), __VA_ARGS__)

TestOnBothTransports(sweeps, bad_records_are_set_aside_with_their_reasons) {
    struct job *job = job_succeeds(SCENARIO("bad_records", .mode = mode));
    cr_assert_eq(count_occurrences(job_output(job), "last words\n"), 1);
    cr_assert_eq(job_event_count(job, "executor_up"), 2);
}

Test(sweeps, workers_have_hooks_broadcasts_and_the_same_random_numbers_on_any_cluster) {
    struct job *small = job_succeeds(SCENARIO("facilities", .executors = 1));
    struct job *large = job_succeeds(SCENARIO("facilities", .executors = 2));
    cr_assert_str_eq(job_output(small), job_output(large));
}

Test(sweeps, no_record_runs_again_however_old_its_outcome) {
    job_succeeds(SCENARIO("old_outcomes", .executors = 1, .settings = LIST("RDD_MEMORY=16m")));
}

Test(sweeps, workers_see_the_current_globals_and_no_static_state_of_other_tasks) {
    struct job *job = job_succeeds(SCENARIO("globals", .executors = 1));
    /* Each round's scope released the failures too. */
    cr_assert_eq(job_event_count(job, "rdd_released"), job_event_count(job, "rdd"));
}

TestOnBothTransports(sweeps, a_pointer_to_the_drivers_memory_fails_the_action_and_no_record) {
    if (jobs_are_sanitized())
        cr_skip_test("a sanitizer gives every process the same heap addresses");
    job_succeeds(SCENARIO("stray_pointer", .mode = mode));
}

Test(sweeps, a_suspension_does_not_count_toward_the_time_limit) {
    job_succeeds(
        SCENARIO("suspension", .executors = 1, .settings = LIST("RDD_HEARTBEAT_TIMEOUT=60s")));
}

Test(sweeps, a_slow_record_holds_up_no_other) {
    job_succeeds(SCENARIO("slow_record", .executors = 1));
}

static struct job *start_hanging(void) {
    struct job *job = SCENARIO("hangs_once", .executors = 1, .settings = LIST("RDD_THREADS=1"));
    job_await_line(job, "hanging");
    return job;
}

Test(sweeps, a_worker_killed_from_outside_does_not_fail_its_record) {
    struct job *job = start_hanging();
    cr_assert(job_signal(job, job_find_process(job, "rdd-worker"), SIGKILL));
    job_succeeds(job);
}

Test(sweeps, workers_and_their_children_go_with_a_killed_executor) {
    struct job *job = start_hanging();
    cr_assert(job_signal(job, job_executor_pid(job, 1), SIGKILL));
    job_succeeds(job);
}

Test(sweeps, workers_and_their_children_go_with_a_killed_driver) {
    struct job *job = start_hanging();
    cr_assert(job_signal(job, job_pid(job), SIGKILL));
    cr_assert_eq(job_wait(job), 128 + SIGKILL);
}

Test(sweeps, the_example_saves_each_result_and_names_each_failure) {
    JOB_RUN(.program = "sweep", .arguments = LIST("results", "failures"), .executors = 1);
    cr_assert_eq(count_occurrences(test_read("results/part-*"), "\n"), 115);
    cr_assert_str_eq(test_read("failures/part-*"),
                     "37\tit was killed by SIGSEGV (Segmentation fault)\n"
                     "50\tit exited with status 2\n"
                     "74\tit was killed by SIGSEGV (Segmentation fault)\n"
                     "90\tit ran for more than 2 s\n"
                     "111\tit was killed by SIGSEGV (Segmentation fault)\n");
}

Test(sweeps, a_crash_outside_try_map_shows_its_record) {
    job_succeeds(SCENARIO("crash_outside", .executors = 1));
}
