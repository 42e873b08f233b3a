/* One story for each rule about lost executors and failed tasks. script.h explains the verbs. */
#include "sim/script.h"

static const struct task_end failed = {.outcome = TASK_FAILED};

/* ---- Executors ---- */

Story(executors, a_killed_executors_task_runs_on_another) {
    cluster_starts(2, 1);
    struct action *count = action_starts(source(1, RDD_NONE));
    cr_assert_eq(running(count, 0).executor, 1);

    /* The driver does not wait for the supervisor's report. */
    executor_vanishes(1);
    cr_assert_eq(running(count, 0).executor, 2);
    cr_assert_eq(sent_to(2, MSG_PEER_DOWN), 1);
    task_succeeds(running(count, 0));
    assert_succeeded(count);
}

Story(executors, a_silent_executor_is_given_up_and_killed) {
    cluster_starts(2, 1);
    executor_freezes(2);
    time_passes(SCRIPT_HEARTBEAT_TIMEOUT - SECOND);
    cr_assert(executor_is_up(2));

    time_passes(2 * SECOND);
    cr_assert_not(executor_is_up(2));
    cr_assert_eq(sent_to(2, MSG_KILL), 1);
    cr_assert(executor_is_up(1));
}

Story(executors, the_drivers_own_pause_is_held_against_nobody) {
    cluster_starts(2, 1);
    driver_is_paused_for(10 * SCRIPT_HEARTBEAT_TIMEOUT);
    cr_assert(executor_is_up(1) && executor_is_up(2));
}

Story(executors, an_incarnation_that_was_given_up_is_not_believed) {
    cluster_starts(2, 1);
    uint32_t numbers = source(2, RDD_MEMORY_ONLY);
    executor_is_killed(1);
    executor_reports(1, (struct block_report){{numbers, 0}, BLOCK_COMPUTED, .memory_bytes = 1});
    cr_assert_str_eq(holders(numbers, 0), "");
}

Story(executors, a_job_waits_for_its_only_executor_to_restart) {
    cluster_starts(1, 1);
    struct action *count = action_starts(source(1, RDD_NONE));
    executor_is_killed(1);
    time_passes(5 * SECOND);
    assert_running(count);

    executor_restarts(1);
    task_succeeds(running(count, 0));
    assert_succeeded(count);
}

Story(executors, a_job_fails_when_no_executor_comes_back) {
    cluster_starts(1, 1);
    struct action *count = action_starts(source(1, RDD_NONE));
    executor_is_killed(1);
    time_passes(11 * SECOND);
    assert_failed(count, "no executor is left; the last was executor 1: it got SIGKILL");
}

Story(executors, one_that_keeps_dying_with_no_task_to_blame_is_retired) {
    cluster_starts(2, 1);
    for (int deaths = 0; deaths < 15; deaths++) {
        executor_is_killed(2);
        executor_restarts(2);
    }
    cr_assert_eq(sent_to(2, MSG_RETIRE), 0);
    executor_is_killed(2);
    cr_assert_eq(sent_to(2, MSG_RETIRE), 1);
}

Story(executors, one_of_two_that_cannot_reach_each_other_is_excluded_for_a_minute) {
    cluster_starts(2, 1);
    uint32_t shuffle = shuffle_of(source(2, RDD_NONE));
    struct action *count = action_starts(reduced(shuffle, 2));
    for (uint32_t map = 0; map < 2; map++) {
        task_computes(running_task(shuffle, map), shuffle, 0);
        task_succeeds(running_task(shuffle, map));
    }
    task_succeeds(running(count, 1));

    /* Whichever executor runs the reducer, it cannot reach the other. One failure proves nothing.
     */
    for (int failures = 0; !times_logged(LOG_USER_WARNING); failures++) {
        cr_assert_lt(failures, 3);
        struct sent_task reducer = running(count, 0);
        task_ends(reducer, (struct task_end){.outcome = TASK_UNREACHABLE,
                                             .missing = {shuffle, ALL_PARTITIONS},
                                             .holder = {3 - reducer.executor, 1}});
        cr_assert(failures > 0 || !times_logged(LOG_USER_WARNING));
    }
    tasks_succeed(0);
    assert_succeeded(count);
    cr_assert_str_eq(holders(shuffle, 0), copies_on(1, shuffle) == 2 ? "1" : "2");
    cr_assert_eq(copies_on(1, shuffle) * copies_on(2, shuffle), 0);

    time_passes(61 * SECOND);
    action_starts(source(2, RDD_NONE));
    cr_assert(tasks_on(1) == 1 && tasks_on(2) == 1);
}

/* ---- Tasks ---- */

Story(tasks, a_failing_task_gets_four_attempts_on_alternate_executors) {
    cluster_starts(2, 1);
    struct action *count = action_starts(source(1, RDD_NONE));
    for (uint32_t attempt = 0; attempt < 4; attempt++) {
        cr_assert_eq(running(count, 0).executor, 1 + attempt % 2);
        task_ends(running(count, 0), failed);
    }
    assert_failed(count, "partition 0 failed 4 times: bad luck");
}

Story(tasks, bad_input_fails_the_job_at_once_and_cancels_its_other_tasks) {
    cluster_starts(2, 1);
    struct action *count = action_starts(source(2, RDD_NONE));
    struct sent_task other = running(count, 1);
    task_ends(running(count, 0), (struct task_end){.outcome = TASK_REFUSED});
    assert_failed(count, "bad luck");
    cr_assert(is_cancelled(other));
}

Story(tasks, a_crash_counts_only_against_the_task_that_crashed) {
    cluster_starts(1, 2);
    struct action *bystander = action_starts(source(1, RDD_NONE));
    struct action *crasher = action_starts(source(1, RDD_NONE));
    for (int crashes = 0; crashes < 4; crashes++) {
        uint64_t attempt = running(crasher, 0).head.id;
        executor_vanishes(1);
        supervisor_reports_death(1, attempt);
        executor_restarts(1);
    }
    assert_failed(crasher, "failed 4 times, last by a crash");
    task_succeeds(running(bystander, 0));
    assert_succeeded(bystander);
}

Story(tasks, a_last_attempt_is_not_repeated_until_its_loss_is_explained) {
    cluster_starts(2, 1);
    struct action *count = action_starts(source(1, RDD_NONE));
    for (int failures = 0; failures < 3; failures++) task_ends(running(count, 0), failed);
    uint32_t executor = running(count, 0).executor;
    executor_vanishes(executor);
    cr_assert_eq(tasks_of(count->node), 0);

    supervisor_reports_death(executor, 0);
    task_succeeds(running(count, 0));
    assert_succeeded(count);
}

Story(tasks, the_suspects_of_unexplained_losses_run_apart_and_only_the_culprit_fails) {
    cluster_starts(1, 4);
    struct action *innocent = action_starts(source(2, RDD_NONE));
    struct action *guilty = action_starts(source(1, RDD_NONE));
    for (int losses = 0; losses < 2; losses++) {
        cr_assert_eq(tasks_on(1), 3);
        executor_is_killed(1);
        executor_restarts(1);
    }

    /* From now on each suspect has the executor to itself. */
    for (uint32_t partition = 0; partition < 2; partition++) {
        cr_assert_eq(tasks_on(1), 1);
        task_succeeds(running(innocent, partition));
    }
    assert_succeeded(innocent);
    struct action *later = action_starts(source(1, RDD_NONE));
    for (int losses = 2; losses < 10; losses++) {
        cr_assert(tasks_on(1) == 1 && tasks_of(guilty->node) == 1);
        executor_is_killed(1);
        executor_restarts(1);
    }
    assert_failed(guilty, "10 executors were lost while running the task for partition 0");
    task_succeeds(running(later, 0));
    assert_succeeded(later);
}

Story(tasks, a_stage_moves_off_an_executor_whose_disk_fails) {
    cluster_starts(2, 1);
    uint32_t shuffle = shuffle_of(source(4, RDD_NONE));
    struct action *count = action_starts(reduced(shuffle, 1));
    task_ends(running_task(shuffle, 0), (struct task_end){.outcome = TASK_NO_STORAGE});
    tasks_succeed(0);
    assert_succeeded(count);
    cr_assert_eq(copies_on(2, shuffle), 4);
}

Story(tasks, a_cancelled_task_that_never_ends_costs_a_restart_only_if_it_is_in_the_way) {
    cluster_starts(1, 1);
    struct action *stuck = action_starts(source(1, RDD_NONE));
    program_cancels();
    assert_failed(stuck, "cancelled");
    time_passes(20 * SECOND);
    cr_assert(executor_is_up(1));

    action_starts(source(1, RDD_NONE));
    time_passes(SECOND);
    cr_assert_eq(sent_to(1, MSG_KILL), 1);
}

/* ---- Shuffles ---- */

/* Two executors of one thread have each stored two map outputs, and started a reducer. */
static struct action *reducers_start(uint32_t *shuffle) {
    cluster_starts(2, 1);
    *shuffle = shuffle_of(source(4, RDD_NONE));
    struct action *count = action_starts(reduced(*shuffle, 2));
    for (uint32_t map = 0; map < 4; map++) {
        time_passes(10 * MILLISECOND);
        task_computes(running_task(*shuffle, map), *shuffle, 0);
        task_succeeds(running_task(*shuffle, map));
    }
    cr_assert(copies_on(1, *shuffle) == 2 && tasks_of(count->node) == 2);
    return count;
}

Story(shuffles, only_the_lost_map_outputs_are_computed_again) {
    uint32_t shuffle;
    struct action *count = reducers_start(&shuffle);
    executor_is_killed(1);
    tasks_succeed(0);
    assert_succeeded(count);
    cr_assert_eq(times_computed(shuffle), 4 + 2);
    cr_assert_eq(blocks_counted(), 4);
}

Story(shuffles, a_map_output_that_a_reducer_cannot_read_is_computed_again) {
    uint32_t shuffle;
    struct action *count = reducers_start(&shuffle);
    cr_assert_str_eq(holders(shuffle, 0), "1");
    task_ends(running(count, 0), (struct task_end){.outcome = TASK_MISSING_INPUT,
                                                   .missing = {shuffle, 0},
                                                   .holder = {1, 1}});
    cr_assert_eq(sent_to(1, MSG_DROP), 1);
    tasks_succeed(0);
    assert_succeeded(count);
    cr_assert_eq(times_computed(shuffle), 4 + 1);
}

Story(shuffles, reducers_start_over_when_a_map_output_comes_out_different) {
    uint32_t shuffle;
    struct action *count = reducers_start(&shuffle);
    uint32_t finished = running(count, 0).executor == 2 ? 0 : 1;
    task_succeeds(running(count, finished));
    executor_is_killed(1);

    struct sent_task again = running_task(shuffle, 0);
    task_computes(again, shuffle, 0xd1ff);
    cr_assert_eq(times_logged(LOG_MISMATCH), 1);
    cr_assert(is_cancelled(again));
    uint32_t tasks_before = sent_to(2, MSG_TASK);
    cancelled_tasks_end();
    tasks_succeed(0);
    assert_succeeded(count);
    cr_assert_eq(sent_to(2, MSG_TASK) - tasks_before, 2 + 2, "two map tasks, and both reducers");
}
