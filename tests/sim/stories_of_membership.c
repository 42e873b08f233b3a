/* One story for each rule about executors that join, drain or crawl, and tasks that straggle.
 * script.h explains the verbs. */
#include "sim/script.h"

/* Lets the time pass, while every repair that is ordered succeeds. */
static void repairs_run_for(uint64_t nanoseconds) {
    for (uint64_t passed = 0; passed < nanoseconds; passed += 50 * MILLISECOND) {
        time_passes(50 * MILLISECOND);
        repairs_succeed();
    }
}

/* ---- Joining ---- */

Story(joining, a_joiner_gets_the_tasks_that_are_waiting) {
    cluster_starts(1, 1);
    struct action *count = action_starts(source(20, RDD_NONE));
    executor_joins(3, GIB);
    cr_assert_gt(tasks_on(3), 0);
    cr_assert_not(executor_is_up(2), "the ids of joiners may have gaps");
    tasks_succeed(0);
    assert_succeeded(count);
}

Story(joining, joiners_get_a_fair_share_of_the_cached_blocks) {
    cluster_starts(2, 1);
    uint32_t single = cached(source(12, RDD_MEMORY_ONLY));
    uint32_t replicated = cached(source(12, RDD_MEMORY_ONLY_2));
    executor_joins(3, GIB);
    executor_joins(4, GIB);
    repairs_run_for(SECOND);
    for (uint32_t executor = 1; executor <= 4; executor++) {
        cr_assert_eq(copies_on(executor, single), 3);
        cr_assert(copies_on(executor, replicated) >= 5 && copies_on(executor, replicated) <= 7);
    }
    cr_assert_eq(times_computed(single) + times_computed(replicated), 24);
}

Story(joining, a_block_stays_where_it_is_if_the_joiner_has_no_room) {
    cluster_starts(1, 1);
    uint32_t numbers = cached(source(2, RDD_MEMORY_ONLY));
    executor_joins(2, GIB);
    time_passes(SECOND);
    repair_ends(false);
    time_passes(SECOND);
    cr_assert(repairs_ordered() == 0 && copies_on(1, numbers) == 2);
}

Story(joining, a_joiner_with_less_working_memory_than_the_job_is_refused) {
    cluster_starts(1, 1);
    executor_joins(2, GIB / 2);
    cr_assert_not_null(strstr(last_sent_to(2, MSG_RETIRE)->payload.data, "raise RDD_MEMORY"));
    cr_assert(!executor_is_up(2) && sent_to(2, MSG_WELCOME) == 0);
}

/* ---- Draining ---- */

static const struct message drain = {.kind = MSG_DRAIN};

Story(draining, blocks_and_map_outputs_move_and_nothing_is_computed_again) {
    cluster_starts(3, 1);
    uint32_t numbers = cached(source(6, RDD_MEMORY_ONLY));
    uint32_t shuffle = shuffle_of(numbers);
    uint32_t totals = reduced(shuffle, 2);
    action_starts(totals);
    tasks_succeed(0);

    supervisor_sends(2, drain);
    time_passes(SECOND);
    cr_assert_eq(sent_to(2, MSG_STOP), 0, "its blocks are still on their way");
    repairs_run_for(SECOND);
    cr_assert_eq(sent_to(2, MSG_STOP), 1);
    executor_vanishes(2);
    cr_assert_eq(sent_to(2, MSG_RETIRE), 1);

    struct action *again = action_starts(totals);
    tasks_succeed(numbers);
    assert_succeeded(again);
    cached(numbers);
    cr_assert(times_computed(numbers) == 6 && times_computed(shuffle) == 6);
    cr_assert_eq(times_logged(LOG_USER_WARNING), 0);
}

Story(draining, a_running_task_finishes_and_its_block_moves_too) {
    cluster_starts(2, 1);
    uint32_t numbers = source(1, RDD_MEMORY_ONLY);
    struct action *count = action_starts(numbers);
    supervisor_sends(1, drain);
    repairs_run_for(SECOND);
    cr_assert_eq(sent_to(1, MSG_STOP), 0);

    tasks_succeed(numbers);
    assert_succeeded(count);
    repairs_run_for(SECOND);
    cr_assert_str_eq(holders(numbers, 0), "2");
    cr_assert_eq(sent_to(1, MSG_STOP), 1);
}

Story(draining, an_executor_stays_while_a_reducer_may_read_from_it) {
    cluster_starts(2, 1);
    uint32_t shuffle = shuffle_of(source(2, RDD_NONE));
    struct action *count = action_starts(reduced(shuffle, 1));
    for (uint32_t map = 0; map < 2; map++) {
        task_computes(running_task(shuffle, map), shuffle, 0);
        task_succeeds(running_task(shuffle, map));
    }
    uint32_t other = 3 - running(count, 0).executor;
    supervisor_sends(other, drain);
    repairs_run_for(SECOND);
    cr_assert(copies_on(other, shuffle) == 0 && sent_to(other, MSG_STOP) == 0);

    task_succeeds(running(count, 0));
    time_passes(SECOND);
    cr_assert_eq(sent_to(other, MSG_STOP), 1);
}

Story(draining, the_request_for_a_host_is_answered_with_what_nobody_could_take) {
    enum { COMMAND = 8 };
    cluster_starts_on("aab", 1);
    cached(source(3, RDD_MEMORY_ONLY));
    supervisor_sends(COMMAND, (struct message){.kind = MSG_DRAIN, .payload = rdd_text("a")});
    repair_ends(true);
    repair_ends(false);
    time_passes(SECOND);
    executor_vanishes(1);
    cr_assert_eq(sent_to(COMMAND, MSG_DRAINED), 0);

    executor_vanishes(2);
    struct drained answer = last_sent_to(COMMAND, MSG_DRAINED)->drained;
    cr_assert(answer.executors == 2 && answer.lost == 1);
    cr_assert_eq(times_logged(LOG_USER_WARNING), 1);
}

Story(draining, an_executor_that_dies_meanwhile_is_not_restarted) {
    cluster_starts(2, 1);
    cached(source(2, RDD_MEMORY_ONLY));
    supervisor_sends(1, drain);
    executor_is_killed(1);
    cr_assert_eq(sent_to(1, MSG_RETIRE), 1);
}

/* ---- Stragglers ---- */

/* Four executors have done enough work to afford one duplicate that may be in vain. */
static void busy_cluster_starts(void) {
    cluster_starts(4, 1);
    action_starts(source(4, RDD_NONE));
    time_passes(4 * SECOND);
    tasks_succeed(0);
}

/* Every task but that of partition 0 succeeds after 100 ms. Returns that one's attempt. */
static struct sent_task one_task_lags(const struct action *action, uint32_t partitions) {
    time_passes(100 * MILLISECOND);
    for (uint32_t i = 1; i < partitions; i++) task_succeeds(running(action, i));
    return running(action, 0);
}

Story(stragglers, a_slow_task_is_also_started_elsewhere_and_the_first_result_counts) {
    busy_cluster_starts();
    struct action *count = action_starts(source(4, RDD_NONE));
    struct sent_task first = one_task_lags(count, 4);
    time_passes(800 * MILLISECOND);
    cr_assert_eq(tasks_of(count->node), 1);

    time_passes(200 * MILLISECOND);
    struct sent_task second = running(count, 0);
    cr_assert(tasks_of(count->node) == 2 && second.executor != first.executor);
    task_succeeds(second);
    assert_succeeded(count);
    cr_assert(is_cancelled(first));
}

Story(stragglers, a_task_that_acts_on_the_world_is_never_duplicated) {
    cluster_starts(4, 1);
    struct action *each = action_starts(acted_on(source(4, RDD_NONE)));
    executor_freezes(one_task_lags(each, 4).executor);
    time_passes(5 * SECOND);
    cr_assert_eq(times_logged(LOG_EXECUTOR_SLOW), 1);
    cr_assert_eq(tasks_of(each->node), 1);
}

Story(stragglers, the_duplicate_of_a_large_task_is_given_up_and_costs_its_executor_nothing) {
    busy_cluster_starts();
    struct action *count = action_starts(source(4, RDD_NONE));
    struct sent_task large = one_task_lags(count, 4);
    time_passes(SECOND);
    struct sent_task duplicate = running(count, 0);
    time_passes(SECOND);
    cr_assert(is_cancelled(duplicate) && !is_cancelled(large));

    /* The duplicate does not notice, and tasks wait for its thread. */
    action_starts(source(20, RDD_NONE));
    time_passes(20 * SECOND);
    cr_assert_eq(tasks_of(count->node), 1);
    cr_assert_eq(times_logged(LOG_EXECUTOR_LOST), 0);
}

Story(stragglers, no_more_duplicates_are_risked_while_too_much_time_was_lost_on_them) {
    busy_cluster_starts();
    for (uint32_t round = 0; round < 2; round++) {
        struct action *count = action_starts(source(4, RDD_NONE));
        struct sent_task large = one_task_lags(count, 4);
        time_passes(1100 * MILLISECOND);
        cr_assert_eq(tasks_of(count->node), round == 0 ? 2 : 1);
        task_succeeds(large);
        cancelled_tasks_end();
    }
}

Story(stragglers, a_short_job_risks_a_duplicate_only_once_its_straggler_has_run_for_long) {
    cluster_starts(4, 1);
    struct action *count = action_starts(source(4, RDD_NONE));
    one_task_lags(count, 4);
    time_passes(14 * SECOND);
    cr_assert_eq(times_logged(LOG_TASK_END) + tasks_of(count->node), 4);
    time_passes(750 * MILLISECOND);
    cr_assert_eq(tasks_of(count->node), 2);
}

Story(stragglers, a_task_goes_on_with_its_duplicate_when_the_first_attempt_is_lost) {
    busy_cluster_starts();
    struct action *count = action_starts(source(4, RDD_NONE));
    struct sent_task first = one_task_lags(count, 4);
    time_passes(SECOND);
    struct sent_task second = running(count, 0);
    executor_is_killed(first.executor);
    time_passes(5 * SECOND);
    cr_assert_eq(tasks_of(count->node), 1);
    task_succeeds(second);
    assert_succeeded(count);
}

Story(stragglers, other_map_output_from_the_losing_attempt_undoes_nothing) {
    cluster_starts(2, 1);
    uint32_t shuffle = shuffle_of(source(1, RDD_NONE));
    struct action *count = action_starts(reduced(shuffle, 1));
    struct sent_task first = running_task(shuffle, 0);
    executor_freezes(first.executor);
    time_passes(SECOND);
    task_computes(running_task(shuffle, 0), shuffle, 0);
    task_succeeds(running_task(shuffle, 0));

    struct sent_task reducer = running(count, 0);
    executor_thaws(first.executor);
    task_computes(first, shuffle, 0xd1ff);
    cr_assert_not(is_cancelled(reducer));
    cr_assert_eq(copies_on(first.executor, shuffle), 0);
}

Story(stragglers, work_and_blocks_leave_a_stalled_executor_and_come_back_when_it_recovers) {
    cluster_starts(4, 1);
    uint32_t old = cached(source(8, RDD_MEMORY_ONLY_2));
    executor_freezes(2);
    uint32_t fresh = source(40, RDD_MEMORY_ONLY_2);
    struct action *count = action_starts(fresh);
    time_passes(450 * MILLISECOND);
    cr_assert(last_sent_to(1, MSG_PEER_SLOW)->peer_slow.is_slow);

    /* The others take its queue, then duplicate the tasks that it was sent. */
    time_passes(50 * MILLISECOND);
    tasks_succeed(fresh);
    assert_succeeded(count);
    cr_assert_eq(copies_on(2, fresh), 0);
    repairs_run_for(SECOND);
    cr_assert_eq(copies_on(2, old), 0);
    cr_assert_eq(times_logged(LOG_EXECUTOR_LOST), 0);

    executor_thaws(2);
    cancelled_tasks_end();
    repairs_run_for(2 * SECOND);
    cr_assert_not(last_sent_to(1, MSG_PEER_SLOW)->peer_slow.is_slow);
    cr_assert(copies_on(2, old) == 4 && copies_on(2, fresh) == 20);
}

Story(stragglers,
      an_executor_whose_tasks_wait_for_the_processor_is_slow_and_one_with_more_work_is_not) {
    cluster_starts(4, 1);
    struct action *count = action_starts(source(60, RDD_MEMORY_ONLY));
    time_passes(10 * MILLISECOND);
    for (uint32_t partition = 0; partition < 4; partition++)
        task_ends(running(count, partition), (struct task_end){.processor_time = 10 * MILLISECOND});
    for (uint32_t first = 4; first < 12; first += 4) {
        time_passes(200 * MILLISECOND);
        task_ends(running(count, first), (struct task_end){.processor_time = 10 * MILLISECOND});
    }
    time_passes(50 * MILLISECOND);
    cr_assert_eq(last_sent_to(2, MSG_PEER_SLOW)->peer_slow.peer.executor, 1);

    for (uint32_t first = 5; first < 13; first += 4)
        task_ends(running(count, first), (struct task_end){.processor_time = 400 * MILLISECOND});
    time_passes(50 * MILLISECOND);
    cr_assert_eq(times_logged(LOG_EXECUTOR_SLOW), 1);
}

Story(stragglers, when_most_executors_stall_none_counts_as_slow) {
    cluster_starts(3, 1);
    action_starts(source(3, RDD_NONE));
    executor_freezes(1);
    executor_freezes(2);
    time_passes(2 * SECOND);
    cr_assert_eq(times_logged(LOG_EXECUTOR_SLOW), 0);
}

Story(stragglers, a_purge_shuts_out_the_replicas_that_nobody_waited_for) {
    cluster_starts(3, 1);
    uint32_t lottery = cached(source(1, RDD_MEMORY_ONLY));
    executor_freezes(3);
    executor_is_killed(1);
    executor_restarts(1);
    struct action *count = action_starts(acted_on(lottery));
    time_passes(SECOND);
    task_computes(running(count, 0), lottery, 0xd1ff);
    cancelled_tasks_end();
    cr_assert(sent_to(3, MSG_REFUSE_REPLICAS) == 1 && sent_to(2, MSG_REFUSE_REPLICAS) == 0);
}
