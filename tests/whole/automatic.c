#include "support/job.h"

#define RUN(...) JOB_RUN(.program = "automatic", __VA_ARGS__)
#define AUTO_CACHE .settings = LIST("RDD_CACHE=auto")
#define SMALL_BUDGET \
    .executors = 1, .seconds = 20, .settings = LIST("RDD_THREADS=1", "RDD_MEMORY=10M")

Test(automatic, an_rdd_is_kept_when_it_is_computed_a_second_time_with_the_same_globals) {
    struct job *job = RUN(.arguments = LIST("second_time"), AUTO_CACHE);
    json_t *choice = job_await_event(job, "auto_choice", 1);
    cr_assert_str_eq(event_text(choice, "form"), "in_place");
    cr_assert_gt(json_number_value(json_object_get(choice, "compute_seconds")), 0);
}

Test(automatic, caching_changes_no_accumulator) {
    RUN(.arguments = LIST("accumulators"), AUTO_CACHE);
}

Test(automatic, caching_hides_no_changed_file) {
    RUN(.arguments = LIST("changed_file"), AUTO_CACHE);
}

Test(automatic, an_unpersisted_rdd_may_still_differ_after_a_loss) {
    RUN(.arguments = LIST("not_deterministic"), AUTO_CACHE);
}

Test(automatic, a_loop_that_releases_nothing_does_not_fill_the_disk_and_still_recovers) {
    RUN(.arguments = LIST("shuffled_rounds", "NONE", "eager"), SMALL_BUDGET);
    RUN(.arguments = LIST("shuffled_rounds", "AUTO", "eager"), SMALL_BUDGET);
}

Test(automatic, one_job_of_many_shuffles_does_not_fill_the_disk) {
    RUN(.arguments = LIST("shuffled_rounds", "NONE", "lazy"), SMALL_BUDGET);
}

Test(automatic, the_shuffled_input_of_a_loop_is_not_dropped) {
    RUN(.arguments = LIST("reused_input"), SMALL_BUDGET);
}

static size_t shuffles_run_by(const char *loop) {
    struct job *job = RUN(.arguments = LIST("old_rounds", loop), .executors = 1);
    size_t shuffles = 0;
    json_t *stages = job_events(job, "stage_start");
    for (size_t i = 0; i < json_array_size(stages); i++)
        shuffles += json_is_true(json_object_get(json_array_get(stages, i), "shuffle"));
    return shuffles;
}

Test(automatic, a_lone_executor_drops_old_rounds_but_not_the_input_of_the_loop) {
    cr_assert_eq(shuffles_run_by("lazy"), 1 + 12 + 1, "the first round alone should run again");
}

Test(automatic, a_lone_executor_keeps_rounds_that_had_actions_of_their_own) {
    cr_assert_eq(shuffles_run_by("eager"), 1 + 12);
}

Test(automatic, rounds_with_the_same_keys_or_nearly_give_their_own_answers) {
    RUN(.arguments = LIST("recurring_keys"), .executors = 1);
}

Test(automatic, a_local_checkpoint_frees_its_ancestors_and_survives_one_loss) {
    RUN(.arguments = LIST("local_checkpoint"), .executors = 2);
}

Test(automatic, an_executor_fetches_a_node_that_it_has_forgotten) {
    RUN(.arguments = LIST("forgotten_nodes"), SMALL_BUDGET);
}
