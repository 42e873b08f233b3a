/* Jobs with a task that straggles, or an executor that is stopped by a real SIGSTOP. */
#include "support/check.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <unistd.h>

enum { EXECUTORS = 4, PARTITIONS = 16, RECORDS = 16000, STRAGGLER = 3 };

static rdd *numbers_of(rdd_context *context) {
    return rdd_range(context, 0, RECORDS, 1, PARTITIONS);
}

/* The first attempt at one partition ends only after its action has. */
RDD_PARTITION(pass_but_hang_once, (i64), (i64)) {
    const rdd_accumulator *tasks = rdd_env(task);
    rdd_add_i64(task, *tasks, 1);
    for (int64_t number; rdd_next(&number);) rdd_emit(number);
    if (rdd_partition_index(task) != STRAGGLER || rdd_attempt(task) > 0) return;
    while (access("action-ended", F_OK) != 0) usleep(10000);
}

static void hanging_attempt(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd_accumulator tasks = rdd_accumulator_new(context);
    rdd *passed = rdd_map_partitions(numbers_of(context), RDD_WITH(pass_but_hang_once, tasks));
    CHECK_EQUAL(rdd_count(rdd_distinct(rdd_cache(passed), 4)), RECORDS);
    close(open("action-ended", O_CREAT | O_CLOEXEC, 0600));
    CHECK_EQUAL(rdd_count(passed), RECORDS);
    CHECK_EQUAL(rdd_accumulator_i64(context, tasks), PARTITIONS);
}

RDD_FOREACH(act_slowly_once, (i64, number)) {
    if (number != 0) return;
    puts("acted");
    sleep(11); /* another function would have a duplicate after 10 s */
}

static void slow_effect(rdd_context *context, char **arguments) {
    (void)arguments;
    CHECK_OK(context, rdd_foreach(numbers_of(context), act_slowly_once));
}

RDD_MAP(keyed, (i64, number), (i64, i64)) { rdd_emit(number % 1000, number); }

static uint32_t copies_on(rdd *persisted, uint32_t executor) {
    rdd_storage *storage = rdd_storage_status(persisted);
    uint32_t count = 0;
    for (uint32_t i = 0; i < storage->partitions; i++)
        for (uint32_t j = 0; j < storage->blocks[i].copy_count; j++)
            count += storage->blocks[i].copies[j].executor == executor;
    free(storage);
    return count;
}

static uint64_t times_computed(rdd *persisted) {
    rdd_storage *storage = rdd_storage_status(persisted);
    uint64_t times = storage->times_computed;
    free(storage);
    return times;
}

static bool thread_is_stopped(const char *path) {
    char state = 0;
    FILE *file = fopen(path, "re");
    if (!file) return true;
    CHECK(fscanf(file, "%*[^)]) %c", &state) <= 1);
    fclose(file);
    return state == 'T';
}

/* Its threads stop some time after the signal, and till then could finish a task whose output
 * nobody could read. */
static void stop_process(pid_t pid) {
    CHECK(kill(pid, SIGSTOP) == 0);
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/stat", (int)pid);
    glob_t threads;
    CHECK(glob(pattern, 0, NULL, &threads) == 0);
    for (size_t i = 0; i < threads.gl_pathc; i++)
        while (!thread_is_stopped(threads.gl_pathv[i])) usleep(1000);
    globfree(&threads);
}

static void stopped_executor(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd_executor executors[EXECUTORS];
    rdd_executors(context, executors, EXECUTORS);
    rdd *earlier = rdd_persist(numbers_of(context), RDD_MEMORY_ONLY_2);
    CHECK_EQUAL(rdd_count(earlier), RECORDS);
    uint64_t computed = times_computed(earlier);

    stop_process(executors[1].pid);
    rdd *pairs = rdd_persist(rdd_map(numbers_of(context), keyed), RDD_MEMORY_ONLY_2);
    CHECK_EQUAL(rdd_count(rdd_reduce_by_key(pairs, RDD_SUM, 4)), 1000);
    CHECK_EQUAL(copies_on(pairs, 2), 0);
    while (copies_on(earlier, 2) > 0) usleep(10000);
    CHECK_EQUAL(rdd_count(earlier), RECORDS);

    CHECK(kill(executors[1].pid, SIGCONT) == 0);
    while (copies_on(earlier, 2) == 0) usleep(10000);
    CHECK_EQUAL(times_computed(earlier), computed);
}

/* Reads a cached RDD and the outputs of a shuffle, at first and for each line of its input. */
static void sum_on_request(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *pairs = rdd_cache(rdd_map(rdd_range(context, 0, 1000000, 1, PARTITIONS), keyed));
    rdd *values = rdd_values(rdd_partition_by(pairs, 50));
    char line[16];
    do {
        rdd_batch *sum = rdd_reduce(values, RDD_SUM);
        CHECK_OK(context, sum != NULL);
        CHECK_EQUAL(RDD_GET(sum, i64, 0, 0), 499999500000);
        CHECK_EQUAL(rdd_count(pairs), 1000000);
        rdd_batch_free(sum);
        puts("summed");
    } while (fgets(line, sizeof line, stdin));
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(hanging_attempt), SCENARIO(slow_effect),
                        SCENARIO(stopped_executor), SCENARIO(sum_on_request));
}
