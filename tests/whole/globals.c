/* Functions see the program's global variables, however the program was built and launched. */
#include "support/job.h"

#include <libgen.h>

#define SCENARIO(...) .program = "globals", .arguments = LIST(__VA_ARGS__)

static struct job *run_quietly(struct job *job) {
    assert_lacks(job_errors(job_succeeds(job)), "warning");
    return job;
}

TestInEveryMode(globals, values_set_after_the_start_arrive) {
    run_quietly(JOB_START(SCENARIO("values_arrive", "0.005"), .mode = mode));
}

Test(globals, a_large_table_arrives_and_can_be_read_into) {
    run_quietly(JOB_START(SCENARIO("large_table")));
}

Test(globals, each_process_keeps_its_own_variables) {
    run_quietly(JOB_START(SCENARIO("own_variables")));
}

Test(globals, a_table_that_a_function_builds_on_first_use_works) {
    JOB_RUN(SCENARIO("table_built_on_first_use"));
}

Test(globals, a_variable_that_functions_keep_writing_gets_one_warning) {
    for (const char *const *partitions = LIST("1", "16"); *partitions; partitions++) {
        const char *errors = job_errors(JOB_RUN(SCENARIO("written_by_functions", *partitions)));
        cr_assert_eq(count_occurrences(errors, "warning"), 1, "%s", errors);
        assert_contains(errors, "keep writing the global variable `calls`");
    }
}

static void skip_if_addresses_coincide(void) {
    if (jobs_are_sanitized())
        cr_skip_test("a sanitizer gives every process the same heap addresses");
}

Test(globals, a_pointer_to_the_drivers_memory_is_named_at_once) {
    skip_if_addresses_coincide();
    struct job *job = JOB_RUN(SCENARIO("stray_pointers", "error"), .executors = 1);
    assert_contains(job_output(job), "the environment of weigh_by_environment, at byte 8, holds");
    assert_contains(job_output(job), "it crashed, because the global variable `weights` holds a");
    assert_lacks(job_output(job), "times");
}

Test(globals, a_pointer_is_named_where_a_crash_ends_the_job) {
    skip_if_addresses_coincide();
    job_fails(JOB_START(SCENARIO("stray_pointers", ""), .mode = JOB_MPIRUN_MPI),
              "the environment of weigh_by_environment, at byte 8, holds");
}

Test(globals, a_function_that_cannot_be_sent_fails_only_its_own_actions) {
    JOB_RUN(SCENARIO("function_on_the_heap"));
}

Test(globals, lost_rounds_of_a_loop_are_computed_with_the_values_they_first_saw) {
    run_quietly(JOB_START(SCENARIO("loop_recovers")));
}

Test(globals, a_failed_action_or_an_unpersist_lets_an_rdd_see_new_values) {
    JOB_RUN(SCENARIO("pins_end"));
}

Test(globals, a_partition_that_cannot_be_repeated_names_the_variable) {
    JOB_RUN(SCENARIO("mixed_partitions"));
}

Test(globals, concurrent_actions_each_see_their_own_values) { JOB_RUN(SCENARIO("threads")); }

Test(globals, a_mutex_that_the_driver_holds_arrives_unlocked) { JOB_RUN(SCENARIO("held_mutex")); }

/* ---- Other ways to build ---- */

static void build(const char *command) {
    if (jobs_are_sanitized()) cr_skip_test("the library would need its sanitizer linked in");
    const char *libraries =
        test_format("%s/../lib", dirname(test_format("%s", job_program("rdd"))));
    JOB_RUN(.program = "sh", .arguments = LIST("-ec", command),
            .settings = LIST(test_format("TESTS=%s", source_path("tests")),
                             test_format("CPATH=%s", source_path("runtime/include")),
                             test_format("LIBRARY_PATH=%s:.", libraries),
                             test_format("LD_RUN_PATH=%s:%s", libraries, test_folder())));
}

Test(globals, a_stripped_program_without_pie_on_the_shared_library) {
    build("cc -O1 -fno-pie -no-pie -s -I\"$TESTS\" \"$TESTS\"/jobs/globals.c -lrdd -lm -o built");
    JOB_RUN(.program = "./built", .arguments = LIST("values_arrive", "3"));
    JOB_RUN(.program = "./built", .arguments = LIST("own_variables"));
    assert_contains(
        job_output(JOB_RUN(.program = "./built", .arguments = LIST("stray_pointers", ""))),
        "(a build that is not stripped names it) holds a pointer");
}

Test(globals, link_time_optimisation_on_the_static_library) {
    build("libraries=$(pkg-config --static --libs \"${LIBRARY_PATH%%:*}\"/../rdd.pc)\n"
          "cc -O1 -flto -I\"$TESTS\" \"$TESTS\"/jobs/globals.c -l:librdd.a -Wl,--as-needed "
          "$libraries -o built");
    JOB_RUN(.program = "./built", .arguments = LIST("values_arrive", "3"));
    JOB_RUN(.program = "./built", .arguments = LIST("table_built_on_first_use"));
}

Test(globals, cxx_with_functions_in_a_library_of_its_own) {
    build("cc -shared -fPIC \"$TESTS\"/outside/globals_library.c -lrdd -o libmodel.so\n"
          "c++ \"$TESTS\"/outside/globals.cpp -lmodel -lrdd -o built");
    struct job *job = JOB_RUN(.program = "./built");
    assert_contains(job_output(job), "sum 1130\n");
    assert_contains(job_output(job), "the global variable `model::weights` holds a pointer");
}
