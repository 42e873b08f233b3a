/* Stories of tasks that want the same missing block. script.h explains the verbs. */
#include "sim/script.h"

/* The task asks where partition 0 is. Returns whether the driver answered at once. */
static bool asks_for(struct sent_task task, uint32_t id) {
    uint32_t before = sent_to(task.executor, MSG_REPLY);
    struct locate_block request = {.block = {id, 0}, .epoch = 1, .task = task.head.id};
    executor_sends(task.executor,
                   (struct message){.kind = MSG_LOCATE_BLOCK, .call = 1, .locate_block = request});
    return sent_to(task.executor, MSG_REPLY) > before;
}

static uint32_t persisted_source(void) {
    uint32_t id = source(1, RDD_NONE);
    level_changes(id, RDD_MEMORY_ONLY);
    return id;
}

/* Starts an action of one task. Actions that start together run on different executors. */
static struct sent_task some_task(void) { return running(action_starts(source(1, RDD_NONE)), 0); }

static size_t holders_offered_to(struct sent_task task) {
    return last_sent_to(task.executor, MSG_REPLY)->payload.size / sizeof(struct peer);
}

Story(claims, the_second_reader_waits_and_is_then_sent_to_the_copy) {
    cluster_starts(2, 1);
    uint32_t numbers = persisted_source();
    struct sent_task first = some_task(), second = some_task();
    cr_assert(asks_for(first, numbers));
    cr_assert_not(asks_for(second, numbers));
    task_computes(first, numbers, 7);
    cr_assert_eq(sent_to(second.executor, MSG_REPLY), 1);
    cr_assert_eq(holders_offered_to(second), 1);
}

Story(claims, one_waiting_reader_takes_over_from_a_killed_one) {
    cluster_starts(3, 1);
    uint32_t numbers = persisted_source();
    struct sent_task first = some_task(), second = some_task(), third = some_task();
    cr_assert(asks_for(first, numbers) && !asks_for(second, numbers) && !asks_for(third, numbers));
    executor_is_killed(first.executor);
    cr_assert_eq(holders_offered_to(second), 0);
    cr_assert_eq(sent_to(third.executor, MSG_REPLY), 0);
}

Story(claims, nobody_waits_for_a_block_that_did_not_fit) {
    cluster_starts(3, 1);
    uint32_t numbers = persisted_source();
    struct sent_task first = some_task(), second = some_task(), third = some_task();
    cr_assert(asks_for(first, numbers) && !asks_for(second, numbers));
    executor_reports(first.executor, (struct block_report){{numbers, 0}, .event = BLOCK_COMPUTED});
    cr_assert_eq(holders_offered_to(second), 0);
    cr_assert(asks_for(third, numbers));
}

Story(claims, two_tasks_never_wait_for_each_other) {
    cluster_starts(2, 1);
    uint32_t left = persisted_source(), right = persisted_source();
    struct sent_task first = some_task(), second = some_task();
    cr_assert(asks_for(first, left) && asks_for(second, right));
    cr_assert_not(asks_for(first, right));
    cr_assert(asks_for(second, left));
}
