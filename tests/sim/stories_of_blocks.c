/* One story for each rule about cached blocks and their copies. script.h explains the verbs. */
#include "sim/script.h"

Story(blocks, a_replica_stands_in_for_a_killed_executor_and_the_copy_is_restored) {
    cluster_starts(3, 1);
    uint32_t numbers = source(1, RDD_NONE);
    level_changes(numbers, RDD_MEMORY_ONLY_2);
    cached(numbers);
    cr_assert_str_eq(holders(numbers, 0), "12");

    executor_is_killed(1);
    cr_assert_str_eq(holders(numbers, 0), "2");
    struct action *count = action_starts(numbers);
    cr_assert_eq(running(count, 0).executor, 2);

    /* The answer comes first, and the repair in the pause that follows. */
    time_passes(100 * MILLISECOND);
    cr_assert_eq(repairs_ordered(), 0);
    task_succeeds(running(count, 0));
    time_passes(100 * MILLISECOND);
    cr_assert_eq(repair_ends(true), 3);
    cr_assert_str_eq(holders(numbers, 0), "23");
    cr_assert_eq(times_computed(numbers), 1);
}

Story(blocks, a_program_that_never_pauses_still_gets_its_repairs) {
    cluster_starts(3, 1);
    uint32_t numbers = cached(source(6, RDD_MEMORY_ONLY_2));
    executor_is_killed(1);
    action_starts(acted_on(source(1, RDD_NONE)));
    time_passes(1100 * MILLISECOND);
    cr_assert_eq(repairs_ordered(), 1, "one at a time");
    repairs_succeed();
    cr_assert_eq(copies_on(2, numbers) + copies_on(3, numbers), 12);
}

Story(blocks, a_lost_block_with_no_replica_is_computed_again_and_counts_once) {
    cluster_starts(2, 1);
    uint32_t numbers = cached(source(4, RDD_MEMORY_ONLY));
    executor_is_killed(1);
    time_passes(SECOND);
    cr_assert_eq(repairs_ordered(), 0);

    cached(numbers);
    cr_assert_eq(times_computed(numbers), 4 + 2);
    cr_assert_eq(blocks_counted(), 4);
}

Story(blocks, replicas_go_to_another_host) {
    cluster_starts_on("aab", 1);
    uint32_t numbers = cached(source(6, RDD_MEMORY_ONLY_2));
    cr_assert_eq(copies_on(3, numbers), 6);
}

Story(blocks, an_action_waits_for_the_report_of_a_replica) {
    cluster_starts(2, 1);
    uint32_t numbers = source(1, RDD_MEMORY_ONLY_2);
    struct action *count = action_starts(numbers);
    executor_freezes(2);
    executor_reports(
        1, (struct block_report){{numbers, 0}, BLOCK_COMPUTED, .copy_count = 1, .memory_bytes = 1});
    task_succeeds(running(count, 0));
    assert_running(count);

    executor_reports(2, (struct block_report){{numbers, 0}, BLOCK_COPIED, .memory_bytes = 1});
    assert_succeeded(count);
}

Story(blocks, a_corrupt_copy_is_repaired_and_an_evicted_one_is_not) {
    cluster_starts(2, 1);
    uint32_t numbers = cached(source(2, RDD_MEMORY_ONLY_2));
    executor_reports(1, (struct block_report){{numbers, 0}, .event = BLOCK_MOVED});
    executor_reports(1, (struct block_report){{numbers, 1}, .event = BLOCK_CORRUPT});
    time_passes(SECOND);
    repairs_succeed();
    cr_assert_str_eq(holders(numbers, 0), "2");
    cr_assert_str_eq(holders(numbers, 1), "12");
}

Story(blocks, a_repair_that_all_refuse_waits_for_a_new_executor) {
    cluster_starts(4, 1);
    uint32_t numbers = cached(source(1, RDD_MEMORY_ONLY_2));
    executor_is_killed(1);
    time_passes(SECOND);
    cr_assert_eq(repair_ends(false) + repair_ends(false), 3 + 4);
    time_passes(SECOND);
    cr_assert_eq(repairs_ordered(), 0);

    executor_restarts(1);
    time_passes(SECOND);
    repairs_succeed();
    cr_assert_eq(strlen(holders(numbers, 0)), 2);
}

Story(blocks, too_few_executors_for_the_level_give_one_warning) {
    cluster_starts(1, 1);
    cached(source(3, RDD_MEMORY_ONLY_2));
    cr_assert_eq(times_logged(LOG_SHORTFALL), 3);
    cr_assert_eq(times_logged(LOG_USER_WARNING), 1);
}

Story(blocks, a_copy_from_before_an_unpersist_is_not_listed_after_the_next_persist) {
    cluster_starts(1, 1);
    uint32_t numbers = source(1, RDD_MEMORY_ONLY);
    level_changes(numbers, RDD_NONE);
    level_changes(numbers, RDD_DISK_ONLY);
    executor_reports(
        1, (struct block_report){{numbers, 0}, BLOCK_COMPUTED, .epoch = 1, .memory_bytes = 1});
    cr_assert_str_eq(holders(numbers, 0), "");
}

Story(blocks, records_that_change_after_reaching_the_program_fail_one_action) {
    cluster_starts(2, 1);
    uint32_t lottery = cached(source(1, RDD_MEMORY_ONLY));
    executor_is_killed(1);
    struct action *count = action_starts(lottery);
    struct sent_task again = running(count, 0);
    task_computes(again, lottery, 0xd1ff);
    assert_failed(count, "gave different records, after the first ones had reached the program");

    /* The next action starts once the cancelled task can no longer store a block. */
    struct action *next = action_starts(lottery);
    cr_assert_eq(tasks_of(next->node), 0);
    cancelled_tasks_end();
    cr_assert_eq(sent_to(2, MSG_DROP), 1);
    tasks_succeed(lottery);
    assert_succeeded(next);
}

Story(blocks, a_joiner_that_takes_a_replica_of_a_past_level_is_told_of_the_change) {
    cluster_starts(1, 1);
    uint32_t numbers = source(1, RDD_MEMORY_ONLY_2);
    action_starts(numbers);
    level_changes(numbers, RDD_NONE);
    executor_joins(2, GIB);
    cr_assert_eq(sent_to(2, MSG_DEFINE), 0);

    executor_reports(
        2, (struct block_report){{numbers, 0}, BLOCK_COPIED, .epoch = 1, .memory_bytes = 1});
    cr_assert_eq(sent_to(2, MSG_DEFINE), 1);
}

Story(blocks, a_refresh_undoes_the_finished_tasks_of_a_job_that_is_about_to_end) {
    cluster_starts(2, 1);
    uint32_t lines = source(2, RDD_NONE);
    struct action *count = action_starts(lines);
    task_succeeds(running(count, 0));
    struct sent_task last = running(count, 1);
    source_is_refreshed(lines);
    task_succeeds(last);
    assert_running(count);
    cr_assert_eq(tasks_of(count->node), 2);
}

Story(blocks, an_rdd_that_is_persisted_anew_during_a_purge_can_be_cached_afterwards) {
    cluster_starts(1, 1);
    uint32_t lines = source(1, RDD_MEMORY_ONLY);
    struct action *count = action_starts(lines);
    source_is_refreshed(lines);
    level_changes(lines, RDD_NONE);
    level_changes(lines, RDD_DISK_ONLY);
    cr_assert_eq(tasks_of(count->node), 0);

    cancelled_tasks_end();
    tasks_succeed(lines);
    assert_succeeded(count);
    cr_assert_str_eq(holders(lines, 0), "1");
}
