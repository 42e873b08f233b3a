/* Jobs that show where and when the driver runs tasks. Tasks meet each other, and the test, through
 * files in the working folder. */
#include "support/check.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

static void announce(const char *name) { close(open(name, O_CREAT | O_CLOEXEC, 0600)); }

static void await_file(const char *name) {
    while (access(name, F_OK) != 0) usleep(2000);
}

struct meeting {
    char announces[16];
    char awaits[16];
};

RDD_PARTITION(meet, (i64), (i64)) {
    const struct meeting *meeting = rdd_env(task);
    announce(meeting->announces);
    await_file(meeting->awaits);
    for (int64_t number; rdd_next(&number);) rdd_emit(number);
}

static rdd *meeting(rdd_context *context, uint32_t partitions, struct meeting names) {
    return rdd_map_partitions(rdd_range(context, 0, 100, 1, partitions), RDD_WITH(meet, names));
}

/* ---- Locality ---- */

static void locality(rdd_context *context, char **arguments) {
    (void)arguments;
    uint32_t executors = rdd_executors(context, NULL, 0);
    rdd *numbers = rdd_persist(rdd_range(context, 0, 1200, 1, 12), RDD_MEMORY_ONLY_2);
    CHECK_EQUAL(rdd_count(numbers), 1200);
    rdd_storage *first = rdd_storage_status(numbers);
    CHECK_EQUAL(rdd_count(numbers), 1200);
    rdd_storage *second = rdd_storage_status(numbers);
    uint32_t copies[8] = {0};
    for (uint32_t i = 0; i < 12; i++) {
        CHECK_EQUAL(first->blocks[i].last_executor, 1 + i % executors);
        CHECK_EQUAL(first->blocks[i].copy_count, 2);
        CHECK_EQUAL(second->blocks[i].last_access, RDD_FROM_MEMORY);
        for (uint32_t j = 0; j < 2; j++) copies[first->blocks[i].copies[j].executor]++;
    }
    for (uint32_t id = 1; id <= executors; id++) CHECK_EQUAL(copies[id], 24 / executors);
    CHECK_EQUAL(second->times_computed, 12);
    free(first);
    free(second);
}

/* ---- Side by side ---- */

static int64_t count_both_shuffled(rdd *left, rdd *right) {
    return rdd_count(rdd_union(rdd_repartition(left, 2), rdd_repartition(right, 2)));
}

static void independent_stages(rdd_context *context, char **arguments) {
    (void)arguments;
    CHECK_EQUAL(count_both_shuffled(meeting(context, 1, (struct meeting){"left", "right"}),
                                    meeting(context, 1, (struct meeting){"right", "left"})),
                200);
}

static void *count_hundred(void *numbers) {
    for (int i = 0; i < 20; i++) CHECK_EQUAL(rdd_count(numbers), 100);
    return NULL;
}

static void shared_shuffle(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *shuffled = rdd_repartition(meeting(context, 4, (struct meeting){"begun", "go"}), 4);
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++) pthread_create(&threads[i], NULL, count_hundred, shuffled);
    for (size_t i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}

/* ---- Tasks that never end ---- */

static void *cancel_once_begun(void *context) {
    await_file("begun");
    rdd_cancel(context);
    return NULL;
}

static void cancel(rdd_context *context, char **arguments) {
    pthread_t canceller;
    pthread_create(&canceller, NULL, cancel_once_begun, context);
    uint32_t stuck = (uint32_t)strtoul(arguments[0], NULL, 10);
    CHECK_EQUAL(rdd_count(meeting(context, stuck, (struct meeting){"begun", "never"})), -1);
    CHECK_ERROR(context, "count failed: it was cancelled");
    pthread_join(canceller, NULL);
    CHECK_EQUAL(rdd_count(rdd_range(context, 0, 100, 1, 8)), 100);
}

RDD_GENERATE(fail_once_begun, (i64)) {
    await_file("begun");
    rdd_fail(task, "no luck");
}

static void fail_beside_a_stuck_task(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *stuck = meeting(context, 1, (struct meeting){"begun", "never"});
    CHECK_EQUAL(rdd_count(rdd_union(stuck, rdd_generate(context, fail_once_begun, 1))), -1);
    CHECK_ERROR(context, "no luck");
}

/* ---- What the user sees ---- */

static void two_slow_stages(rdd_context *context, char **arguments) {
    (void)arguments;
    CHECK_EQUAL(count_both_shuffled(meeting(context, 1, (struct meeting){"left", "go"}),
                                    meeting(context, 1, (struct meeting){"right", "go"})),
                200);
    puts("done");
}

RDD_GENERATE(always_fail, (i64)) { rdd_fail(task, "bad \xff byte"); }

static void some_of_everything(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *numbers = rdd_set_name(rdd_range(context, 0, 100, 1, 2), "caf\xc3\xa9 \"\xff\xc0\x80\"\n");
    rdd *shuffled = rdd_repartition(rdd_persist(numbers, RDD_DISK_ONLY_3), 3);
    CHECK_EQUAL(rdd_count(shuffled), 100);
    CHECK_EQUAL(rdd_count(shuffled), 100);
    rdd_unpersist(numbers);
    CHECK_EQUAL(rdd_count(rdd_generate(context, always_fail, 1)), -1);
    CHECK_ERROR(context, "byte");
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(locality), SCENARIO(independent_stages),
                        SCENARIO(shared_shuffle), SCENARIO(cancel),
                        SCENARIO(fail_beside_a_stuck_task), SCENARIO(two_slow_stages),
                        SCENARIO(some_of_everything));
}
