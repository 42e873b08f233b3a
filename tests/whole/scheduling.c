/* Where and when tasks run, and what the driver tells about it. */
#include "support/job.h"

#include <unistd.h>

TestOnBothTransports(scheduling, blocks_are_spread_evenly_and_read_in_place) {
    JOB_RUN(.program = "scheduling", .arguments = LIST("locality"), .mode = mode, .executors = 3);
}

Test(scheduling, independent_stages_run_side_by_side) {
    JOB_RUN(.program = "scheduling", .arguments = LIST("independent_stages"));
}

static size_t count_flagged(struct job *job, const char *kind, const char *flag) {
    json_t *events = job_events(job, kind);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(events); i++)
        count += json_is_true(json_object_get(json_array_get(events, i), flag));
    return count;
}

TestOnBothTransports(scheduling, concurrent_actions_share_a_shuffle) {
    struct job *job =
        JOB_START(.program = "scheduling", .arguments = LIST("shared_shuffle"), .mode = mode);
    job_await_event(job, "job_start", 4);
    test_write("go", "");
    job_succeeds(job);
    cr_assert_eq(count_flagged(job, "stage_start", "shuffle"), 1);
    cr_assert_eq(job_event_count(job, "stage_skipped"), 76);
    cr_assert_eq(count_flagged(job, "job_end", "ok"), 80);
}

TestOnBothTransports(scheduling, cancelling_does_not_wait_for_a_stuck_task) {
    struct job *job =
        JOB_RUN(.program = "scheduling", .arguments = LIST("cancel", "1"), .mode = mode);
    cr_assert_eq(job_event_count(job, "executor_lost"), 0);
}

Test(scheduling, an_executor_full_of_stuck_tasks_is_restarted) {
    struct job *job = JOB_RUN(.program = "scheduling", .arguments = LIST("cancel", "4"),
                              .executors = 1, .settings = LIST("RDD_THREADS=1"));
    assert_contains(event_text(job_await_event(job, "executor_lost", 1), "reason"),
                    "would not end");
}

Test(scheduling, a_failed_action_does_not_wait_for_a_stuck_task) {
    JOB_RUN(.program = "scheduling", .arguments = LIST("fail_beside_a_stuck_task"));
}

/* ---- The event log ---- */

static struct job *run_some_of_everything(const char *const *settings) {
    return JOB_START(.program = "scheduling", .arguments = LIST("some_of_everything"),
                     .settings = settings);
}

Test(event_log, has_exactly_the_documented_fields) {
    const char *manual = test_read(source_path("docs/events.md"));
    json_t *events = job_events(job_succeeds(run_some_of_everything(NULL)), NULL);
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        const char *row = strstr(manual, test_format("\n| `%s` | ", event_text(event, "event")));
        cr_assert_not_null(row, "%s is not documented", event_text(event, "event"));
        row = test_format("`event` `time` %.*s", (int)strcspn(row + 1, "\n"), row + 1);
        for (void *field = json_object_iter(event); field;
             field = json_object_iter_next(event, field))
            assert_contains(row, test_format("`%s`", json_object_iter_key(field)));
    }
    cr_assert_str_eq(event_text(json_array_get(events, 0), "event"), "log_start");
    cr_assert_str_eq(event_text(json_array_get(events, json_array_size(events) - 1), "event"),
                     "log_end");
}

Test(event_log, tells_the_story_and_keeps_any_name_as_text) {
    struct job *job = job_succeeds(run_some_of_everything(NULL));
    json_t *numbers = job_await_event(job, "rdd", 1);
    cr_assert_str_eq(event_text(numbers, "name"), "caf\u00e9 \"\ufffd\ufffd\ufffd\"\n");
    cr_assert_str_eq(event_text(numbers, "level"), "DISK_ONLY_3");
    assert_contains(event_text(numbers, "site"), "scheduling.c:");
    cr_assert_eq(job_event_count(job, "task_end"), 2 + 3 + 3 + 4);
    cr_assert_eq(job_event_count(job, "block"), 2 * 2 + 2);
    cr_assert_eq(job_event_count(job, "stage_skipped"), 1);
    cr_assert_eq(job_event_count(job, "rdd_dropped"), 1);
    cr_assert_eq(job_event_count(job, "shortfall"), 2);
    cr_assert_eq(count_occurrences(job_errors(job), "has 2 of the 3 copies"), 1);
    assert_contains(event_text(job_await_event(job, "job_end", 3), "error"), "bad \ufffd byte");
}

Test(event_log, that_cannot_be_opened_is_refused_at_start) {
    job_fails(run_some_of_everything(LIST("RDD_EVENT_LOG=missing/log")), "change RDD_EVENT_LOG");
}

Test(event_log, on_a_full_disk_costs_one_warning) {
    struct job *job = job_succeeds(run_some_of_everything(LIST("RDD_EVENT_LOG=/dev/full")));
    cr_assert_eq(count_occurrences(job_errors(job), "cannot write the event log"), 1);
}

/* ---- The terminal ---- */

static struct job *start_slow_stages(enum job_mode mode, bool terminal) {
    return JOB_START(.program = "scheduling", .arguments = LIST("two_slow_stages"), .mode = mode,
                     .terminal = terminal, .settings = LIST("TERM=xterm"));
}

TestInSupervisedModes(progress, a_terminal_shows_each_stage_and_news_of_a_loss) {
    struct job *job = start_slow_stages(mode, true);
    assert_contains(job_await_line(job, "stage 2 ["), "] 0/1, 1 running");
    job_signal(job, job_executor_pid(job, 1), SIGKILL);
    job_await_line(job, "rdd: executor 1 was lost: ");
    job_await_line(job, "rdd: executor 1 is back");
    job_await_line(job, "stage 2 [");
    test_write("go", "");
    assert_contains(job_output(job_succeeds(job)), "stage 3 [");
    assert_contains(job_output(job), "\033[Jdone\r\n");
}

Test(progress, a_background_job_draws_nothing) {
    struct job *job = JOB_START(.program = "scheduling", .arguments = LIST("two_slow_stages"),
                                .wrapper = LIST("bash", "-mc", "\"$@\" & wait $!", "bash"),
                                .terminal = true, .settings = LIST("TERM=xterm"));
    job_await_event(job, "stage_start", 2);
    usleep(700000); /* the foreground would have progress lines by now */
    test_write("go", "");
    assert_lacks(job_output(job_succeeds(job)), "\033");
}

Test(progress, a_pipe_gets_none_of_it) {
    struct job *job = start_slow_stages(JOB_LOCAL, false);
    job_await_event(job, "stage_start", 2);
    usleep(700000); /* a terminal would have progress lines by now */
    job_signal(job, job_executor_pid(job, 1), SIGKILL);
    job_await_event(job, "executor_up", 3);
    test_write("go", "");
    cr_assert_str_eq(job_output(job_succeeds(job)), "done\n");
    cr_assert_str_eq(job_errors(job), "");
}
