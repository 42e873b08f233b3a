/* The RDD API through whole jobs: known results, random pipelines, and shuffles at their extremes.
 */
#include "support/job.h"

#define SCENARIO(name, ...) JOB_START(.program = "operators", .arguments = LIST(name), __VA_ARGS__)

TestOnBothTransports(operators, narrow_ones_give_known_results) {
    job_succeeds(SCENARIO("narrow", .mode = mode));
}

TestOnBothTransports(operators, actions_give_known_results) {
    job_succeeds(SCENARIO("actions", .mode = mode));
}

TestOnBothTransports(operators, joins_and_groups_give_known_results) {
    job_succeeds(SCENARIO("pairs", .mode = mode));
}

Test(operators, keys_ignore_padding_and_the_signs_of_zero_and_nan) {
    job_succeeds(SCENARIO("keys", .executors = 2));
}

Test(operators, samples_follow_their_fraction_and_seed) {
    job_succeeds(SCENARIO("sampling", .executors = 1));
}

Test(operators, functions_get_hooks_broadcasts_and_a_large_stack) {
    const char *output = job_output(job_succeeds(SCENARIO("handles", .executors = 1)));
    cr_assert_eq(count_occurrences(output, "executor 1 set up\n"), 1, "%s", output);
    cr_assert_eq(count_occurrences(output, "shared state torn down\n"), 1, "%s", output);
    assert_contains(output, "\"by length\" (group_by_key, made at operators.c:");
    assert_contains(output, "(i64, bytes_list, bytes_list), 2 partitions, MEMORY_ONLY\n");
    cr_assert_eq(count_occurrences(output, "shuffled from"), 1, "the join moved data:\n%s", output);
}

Test(operators, misuse_is_an_error_that_a_program_can_handle) {
    job_succeeds(SCENARIO("errors", .settings = LIST("RDD_MAX_RESULT_SIZE=1M")));
}

Test(operators, a_chain_with_too_many_stacks_is_refused) {
    if (jobs_are_sanitized()) cr_skip_test("a sanitizer needs too much memory for each stack");
    job_succeeds(SCENARIO("too_deep", .executors = 1));
}

Test(operators, comparators_in_each_usual_style_sort_stably) {
    job_succeeds(SCENARIO("comparators", .executors = 1));
}

Test(operators, unhandled_errors_are_printed_and_fail_the_job) {
    struct job *job = job_fails(SCENARIO("unhandled", .executors = 1), "3 is not allowed");
    assert_contains(job_errors(job), "from MEMORY_ONLY to DISK_ONLY");
}

static void check_pipelines(enum job_mode mode, unsigned executors, const char *const *settings,
                            const char *const *arguments) {
    struct job *job = JOB_RUN(.program = "pipelines", .speculates = true, .arguments = arguments,
                              .mode = mode, .executors = executors, .settings = settings);
    assert_contains(job_output(job), test_format("%s pipelines agree\n", arguments[1]));
}

TestOnBothTransports(pipelines, match_the_model) {
    check_pipelines(mode, 3, LIST("RDD_THREADS=1"),
                    LIST(test_format("%d", 1000 * mode), "60", "5000"));
}

Test(pipelines, match_the_model_on_one_executor_of_many_threads) {
    check_pipelines(JOB_LOCAL, 1, LIST("RDD_THREADS=5"), LIST("5000", "150", "300"));
}

Test(pipelines, match_the_model_on_the_smallest_budget) {
    check_pipelines(JOB_LOCAL, 2, LIST("RDD_MEMORY=12M", "RDD_OFF_HEAP_MEMORY=2M"),
                    LIST("6000", "24", "120000"));
}

Test(pipelines, match_the_model_with_automatic_caching_while_executors_are_killed) {
    check_pipelines(JOB_LOCAL, 2, LIST("RDD_CACHE=auto", "RDD_THREADS=2", "RDD_MEMORY=13M"),
                    LIST("7000", "25", "40000", "kills"));
}

Test(extremes, a_key_five_times_the_budget_is_streamed_and_joined) {
    JOB_RUN(.program = "extremes", .arguments = LIST("hot_key", "750000"),
            .settings = LIST("RDD_MEMORY=16M"));
}

Test(extremes, operators_spill_within_budget_while_the_cache_is_full) {
    JOB_RUN(.program = "extremes", .arguments = LIST("spills", "1000000"), .executors = 1,
            .settings = LIST("RDD_MEMORY=16M"));
}

Test(extremes, a_record_of_100_mb_is_shuffled_and_sorted) {
    JOB_RUN(.program = "extremes", .arguments = LIST("huge_record"),
            .settings = LIST("RDD_MEMORY=64M"));
}

Test(extremes, ten_thousand_partitions_shuffle_to_ten_thousand) {
    JOB_RUN(.program = "extremes", .arguments = LIST("many_partitions"),
            .settings = LIST("RDD_MEMORY=64M"));
}

Test(extremes, a_thousand_columns_shuffle_to_a_thousand_reducers_within_budget) {
    JOB_RUN(.program = "extremes", .arguments = LIST("wide_shuffle", "1000", "1000"),
            .executors = 1, .settings = LIST("RDD_MEMORY=64M"));
}

Test(extremes, a_hundred_thousand_reducers_stay_within_budget) {
    JOB_RUN(.program = "extremes", .arguments = LIST("wide_shuffle", "4", "100000"), .executors = 1,
            .settings = LIST("RDD_MEMORY=32M"));
}

Test(extremes, forty_joins_in_one_task_stay_within_budget) {
    JOB_RUN(.program = "extremes", .arguments = LIST("many_joins", "20000"), .executors = 1,
            .settings = LIST("RDD_MEMORY=32M", "RDD_THREADS=1"));
}

Test(extremes, a_loop_that_releases_its_rdds_runs_in_flat_memory) {
    JOB_RUN(.program = "extremes", .arguments = LIST("long_loop", "2000"), .executors = 1);
}

Test(extremes, threads_share_an_rdd_and_keep_their_own_errors) {
    JOB_RUN(.program = "extremes", .arguments = LIST("many_threads"), .executors = 2);
}
