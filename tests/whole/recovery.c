/* The driver's answer to executors that die, freeze or cannot succeed. */
#include "support/job.h"

#include <unistd.h>

static struct job *survive_a_kill(const char *const *arguments, enum job_mode mode) {
    struct job *job = JOB_RUN(.program = "recovery", .arguments = arguments, .mode = mode);
    cr_assert_eq(job_event_count(job, "executor_lost"), 1, "%s", job_describe(job));
    return job;
}

/* SPARK-23207 */
TestInSupervisedModes(recovery, repartition_keeps_each_record_once) {
    struct job *job = survive_a_kill(LIST("repartition"), mode);
    cr_assert_eq(job_event_count(job, "digest_mismatch"), 0);
    size_t index;
    json_t *stage;
    size_t reruns = 0;
    json_t *stages = job_events(job, "stage_start");
    json_array_foreach (stages, index, stage)
        reruns += event_integer(stage, "tasks") < event_integer(stage, "partitions");
    cr_assert_gt(reruns, 0, "only the missing map outputs should be made again");
}

/* SPARK-53575 */
Test(recovery, random_keys_rerun_every_reducer) {
    struct job *job = survive_a_kill(LIST("random_keys"), JOB_LOCAL);
    cr_assert_gt(job_event_count(job, "digest_mismatch"), 0);
}

Test(recovery, records_that_change_after_an_action_fail_the_next_one_only) {
    survive_a_kill(LIST("changed_after_an_action"), JOB_LOCAL);
}

Test(recovery, records_that_change_after_side_effects_fail_the_action) {
    survive_a_kill(LIST("changed_after_effects"), JOB_LOCAL);
}

/* SPARK-41497 */
Test(recovery, a_cached_block_counts_once) {
    survive_a_kill(LIST("accumulate_in_cache"), JOB_LOCAL);
}

/* SPARK-732 */
Test(recovery, a_map_output_counts_once) {
    survive_a_kill(LIST("accumulate_before_shuffle"), JOB_LOCAL);
}

/* SPARK-4672. The log is off, since it would hold every step of every task. */
Test(recovery, ten_thousand_chained_maps) {
    JOB_RUN(.program = "recovery", .arguments = LIST("long_chain"),
            .settings = LIST("RDD_EVENT_LOG"));
    cr_assert_str_neq(test_list("died"), "");
}

Test(recovery, a_thousand_cached_rounds_then_a_kill) {
    survive_a_kill(LIST("cached_rounds", "1000"), JOB_LOCAL);
}

/* ---- Bounded retries ---- */

static struct job *give_up_on(const char *how, size_t attempts, enum job_mode mode) {
    struct job *job =
        JOB_RUN(.program = "recovery", .arguments = LIST("hopeless", how), .mode = mode);
    cr_assert_eq(count_occurrences(test_list("attempt-*"), "\n"), attempts, "%s",
                 job_describe(job));
    cr_assert_eq(job_event_count(job, "executor_retired"), 0);
    assert_contains(job_output(job), "partition 5");
    return job;
}

static void check_crash(const char *how, const char *cause, enum job_mode mode) {
    struct job *job = give_up_on(how, 4, mode);
    const char *place = test_format("recovery.c:%s)", job_await_line(job, "line "));
    const char *error = job_await_line(job, "error: ");
    assert_contains(error, cause);
    assert_contains(error, "misbehave");
    assert_contains(error, place);
}

TestInSupervisedModes(recovery, a_segfault_is_traced_to_its_function) {
    check_crash("segfault", "SIGSEGV", mode);
}

Test(recovery, a_stack_overflow_is_traced_to_its_function) {
    check_crash("overflow", "SIGSEGV", JOB_LOCAL);
}

Test(recovery, an_exit_is_traced_to_its_function) { check_crash("exit", "exit(3)", JOB_LOCAL); }

TestOnBothTransports(recovery, a_failing_task_gets_four_attempts) {
    assert_contains(job_output(give_up_on("fail", 4, mode)), "no luck");
}

Test(recovery, a_task_that_is_always_killed_gets_ten_attempts) {
    assert_contains(job_output(give_up_on("kill", 10, JOB_LOCAL)), "lower RDD_MEMORY");
}

/* ---- Membership ---- */

static struct job *start_counter(const char *const *settings) {
    struct job *job = JOB_START(.program = "recovery", .arguments = LIST("count_on_request"),
                                .interactive = true, .settings = settings);
    job_await_line(job, "ready");
    return job;
}

static const char *request_count(struct job *job) {
    job_write(job, "\n");
    return job_await_line(job, "count ");
}

Test(recovery, an_executor_that_keeps_dying_is_retired_and_the_last_is_missed) {
    enum { MAX_DEATHS = 16 };
    struct job *job = start_counter(NULL);
    for (size_t deaths = 0; deaths < MAX_DEATHS; deaths++) {
        job_await_event(job, "executor_up", 2 + deaths);
        cr_assert_eq(job_event_count(job, "executor_retired"), 0);
        job_signal(job, job_executor_pid(job, 1), SIGKILL);
    }
    cr_assert_eq(event_integer(job_await_event(job, "executor_retired", 1), "executor"), 1);
    cr_assert_str_eq(request_count(job), "1000");

    job_signal(job, job_find_process(job, "rdd-super-2"), SIGTERM);
    job_await_event(job, "executor_retired", 2);
    cr_assert_str_eq(request_count(job), "-1");
    job_close_input(job);
    job_fails(job, "no executor is left");
}

Test(recovery, a_frozen_executor_is_given_up_and_restarted) {
    struct job *job = start_counter(LIST("RDD_HEARTBEAT_TIMEOUT=1s"));
    cr_assert_str_eq(request_count(job), "1000");
    job_signal(job, job_executor_pid(job, 2), SIGSTOP);
    cr_assert_str_eq(request_count(job), "1000");
    assert_contains(event_text(job_await_event(job, "executor_lost", 1), "reason"), "silent");
    cr_assert_eq(event_integer(job_await_event(job, "executor_up", 3), "incarnation"), 2);
    job_close_input(job);
    job_succeeds(job);
}

Test(recovery, a_paused_driver_gives_nobody_up) {
    struct job *job = start_counter(LIST("RDD_HEARTBEAT_TIMEOUT=1s"));
    /* The executors stop too, so no heartbeat is waiting when the driver wakes. */
    pid_t paused[] = {job_pid(job), job_executor_pid(job, 1), job_executor_pid(job, 2)};
    for (size_t i = 0; i < 3; i++) job_signal(job, paused[i], SIGSTOP);
    usleep(1500000); /* the fault itself */
    for (size_t i = 0; i < 3; i++) job_signal(job, paused[i], SIGCONT);
    cr_assert_str_eq(request_count(job), "1000");
    job_close_input(job);
    cr_assert_eq(job_event_count(job_succeeds(job), "executor_lost"), 0);
}
