#include "support/job.h"

#define ONCE(...) JOB_RUN(.program = "computed_once", __VA_ARGS__)

Test(computed_once, by_tasks_of_one_executor) {
    ONCE(.arguments = LIST("in_one_action", "MEMORY_ONLY"), .executors = 1,
         .settings = LIST("RDD_THREADS=4"));
}

TestOnBothTransports(computed_once, by_tasks_of_several_executors) {
    ONCE(.arguments = LIST("in_one_action", "MEMORY_AND_DISK_SER_2"), .mode = mode, .executors = 3,
         .settings = LIST("RDD_THREADS=1"));
}

Test(computed_once, by_actions_from_four_threads) {
    ONCE(.arguments = LIST("from_four_threads"), .settings = LIST("RDD_THREADS=4"));
}

Test(computed_once, by_the_readers_of_one_task_even_if_it_does_not_fit) {
    ONCE(.arguments = LIST("with_no_room"), .executors = 1,
         .settings = LIST("RDD_THREADS=2", "RDD_MEMORY=12M"));
}

Test(computed_once, by_another_task_if_the_first_fails_dies_or_is_cancelled) {
    ONCE(.arguments = LIST("whose_maker_is_unlucky"), .settings = LIST("RDD_THREADS=2"));
}

Test(computed_once, in_each_of_1000_rounds_that_read_the_last_twice_after_a_kill) {
    ONCE(.arguments = LIST("after_a_loss", "1000"), .settings = LIST("RDD_THREADS=1"));
}
