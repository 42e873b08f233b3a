/* Jobs whose executors die under them. A task that kills its executor does so with a real signal,
 * once: a file in the working folder records that it has. */
#include "support/check.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/random.h>
#include <unistd.h>

enum { PARTITIONS = 8, LAST = PARTITIONS - 1 };

static void die_once_at(rdd_task *task, uint32_t partition) {
    if (rdd_partition_index(task) != partition) return;
    if (open("died", O_CREAT | O_EXCL | O_CLOEXEC, 0600) >= 0) raise(SIGKILL);
}

RDD_PARTITION(pass_then_die, (i64), (i64)) {
    for (int64_t number; rdd_next(&number);) rdd_emit(number);
    die_once_at(task, LAST);
}

/* Returns once the driver has noticed. */
static void kill_executor(rdd_context *context, uint32_t id) {
    rdd_executor before[PARTITIONS];
    rdd_executor now[PARTITIONS];
    rdd_executors(context, before, PARTITIONS);
    CHECK(kill(before[id - 1].pid, SIGKILL) == 0);
    do {
        usleep(1000);
        rdd_executors(context, now, PARTITIONS);
    } while (now[id - 1].alive && now[id - 1].incarnation == before[id - 1].incarnation);
}

static void check_each_once(rdd_context *context, rdd *numbers, int64_t count) {
    rdd_batch *rows = rdd_collect(numbers);
    CHECK_OK(context, rows != NULL);
    CHECK_EQUAL(rows->count, count);
    bool *seen = calloc((size_t)count, sizeof *seen);
    for (uint32_t row = 0; row < rows->count; row++) {
        int64_t number = RDD_GET(rows, i64, 0, row);
        CHECK(number >= 0 && number < count && !seen[number]);
        seen[number] = true;
    }
    free(seen);
    rdd_batch_free(rows);
}

static int64_t reduced_sum(rdd_context *context, rdd *numbers) {
    rdd_batch *sum = rdd_reduce(numbers, RDD_SUM);
    CHECK_OK(context, sum != NULL);
    int64_t value = RDD_GET(sum, i64, 0, 0);
    rdd_batch_free(sum);
    return value;
}

/* ---- Lost map outputs ---- */

static void repartition(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *shuffled = rdd_distinct(rdd_range(context, 0, 1000000, 1, PARTITIONS), PARTITIONS);
    rdd *spread = rdd_repartition(shuffled, PARTITIONS);
    check_each_once(context, rdd_map_partitions(spread, pass_then_die), 1000000);
}

RDD_MAP(with_random_key, (i64, number), (i64, i64)) {
    int64_t key;
    CHECK(getrandom(&key, sizeof key, 0) == sizeof key);
    rdd_emit(key, number);
}

static rdd *randomly_keyed(rdd_context *context) {
    return rdd_map(rdd_range(context, 0, 1000, 1, PARTITIONS), with_random_key);
}

static rdd *randomly_shuffled(rdd_context *context) {
    return rdd_values(rdd_partition_by(randomly_keyed(context), PARTITIONS));
}

static void random_keys(rdd_context *context, char **arguments) {
    (void)arguments;
    check_each_once(context, rdd_map_partitions(randomly_shuffled(context), pass_then_die), 1000);
}

static void changed_after_an_action(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *pairs = rdd_set_name(rdd_cache(randomly_keyed(context)), "lottery");
    CHECK_EQUAL(rdd_count(pairs), 1000);
    kill_executor(context, 1);
    CHECK_EQUAL(rdd_count(pairs), -1);
    const char *error = rdd_error(context);
    CHECK_CONTAINS(error, "\"lottery\"");
    CHECK_CONTAINS(error, "gave different records, after the first ones had reached the program");
    check_each_once(context, rdd_values(pairs), 1000);
}

RDD_FOREACH(act_then_die, (i64, number)) {
    (void)number;
    die_once_at(task, LAST);
}

static void changed_after_effects(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *numbers = randomly_shuffled(context);
    CHECK(!rdd_foreach(numbers, act_then_die));
    CHECK_ERROR(context, "gave different records, after the first ones had reached the program");
    check_each_once(context, numbers, 1000);
}

/* ---- Accumulators ---- */

RDD_MAP(accumulate, (i64, number), (i64)) {
    const rdd_accumulator *accumulator = rdd_env(task);
    rdd_add_i64(task, *accumulator, 1);
    rdd_add_f64(task, *accumulator, ldexp(0.1, (int)(number % 61) - 30) * (number % 2 ? 1 : -1));
    rdd_emit(number);
}

static rdd *accumulated(rdd *numbers, rdd_accumulator accumulator) {
    return rdd_map(numbers, RDD_WITH(accumulate, accumulator));
}

RDD_PARTITION(pass_then_fail_at_first, (i64), (i64)) {
    for (int64_t number; rdd_next(&number);) rdd_emit(number);
    if (rdd_attempt(task) == 0) rdd_fail(task, "not yet");
}

static void accumulate_in_cache(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd_accumulator stored = rdd_accumulator_new(context);
    rdd_accumulator passing = rdd_accumulator_new(context);
    rdd *cached = rdd_cache(accumulated(rdd_range(context, 0, 100, 1, PARTITIONS), stored));
    rdd *later = accumulated(cached, passing);
    CHECK_EQUAL(rdd_count(rdd_map_partitions(later, pass_then_fail_at_first)), 100);
    CHECK_EQUAL(rdd_accumulator_i64(context, stored), 100);
    CHECK_EQUAL(rdd_accumulator_i64(context, passing), 100);
    CHECK_EQUAL(rdd_count(rdd_map_partitions(later, pass_then_die)), 100);
    CHECK_EQUAL(rdd_count(cached), 100);
    CHECK_EQUAL(rdd_accumulator_i64(context, stored), 100);
    CHECK_EQUAL(rdd_accumulator_i64(context, passing), 200);
    CHECK_EQUAL(rdd_count(rdd_zip_with_index(later)), 100);
    CHECK_EQUAL(rdd_accumulator_i64(context, passing), 300);
}

static void accumulate_before_shuffle(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *numbers = rdd_range(context, 0, 1000, 1, PARTITIONS);
    rdd_accumulator calm = rdd_accumulator_new(context);
    rdd_accumulator rough = rdd_accumulator_new(context);
    CHECK_EQUAL(rdd_count(rdd_repartition(accumulated(numbers, calm), PARTITIONS)), 1000);
    rdd *shuffled = rdd_repartition(accumulated(numbers, rough), PARTITIONS);
    CHECK_EQUAL(rdd_count(rdd_map_partitions(shuffled, pass_then_die)), 1000);
    CHECK_EQUAL(rdd_accumulator_i64(context, rough), 1000);
    CHECK(rdd_accumulator_f64(context, rough) == rdd_accumulator_f64(context, calm));
    CHECK(rdd_accumulator_f64(context, rough) != 0);
}

/* ---- Deep lineage ---- */

RDD_MAP(add_one, (i64, number), (i64)) { rdd_emit(number + 1); }

static void long_chain(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *numbers = rdd_range(context, 0, 100, 1, PARTITIONS);
    for (int i = 0; i < 10000; i++) numbers = rdd_map(numbers, add_one);
    CHECK_EQUAL(reduced_sum(context, rdd_map_partitions(numbers, pass_then_die)), 1004950);
}

static void cached_rounds(rdd_context *context, char **arguments) {
    int64_t rounds = strtol(arguments[0], NULL, 10);
    rdd *numbers = rdd_cache(rdd_range(context, 0, 100, 1, 2));
    for (int64_t round = 0; round < rounds; round++) {
        rdd *next = rdd_cache(rdd_map(numbers, add_one));
        CHECK_EQUAL(rdd_count(next), 100);
        rdd_release(rdd_unpersist(numbers));
        numbers = next;
    }
    kill_executor(context, 1);
    CHECK_EQUAL(reduced_sum(context, numbers), 4950 + 100 * rounds);
}

/* ---- Functions that never succeed ---- */

static int64_t descend(volatile const char *above, uint64_t depth) {
    volatile char frame[512];
    frame[0] = *above;
    return depth ? descend(frame, depth - 1) + frame[0] : 0;
}

RDD_PARTITION(misbehave, (i64), (i64)) {
    const char *how = rdd_env(task);
    for (int64_t number; rdd_next(&number);) rdd_emit(number);
    if (rdd_partition_index(task) != 5) return;
    char mark[32];
    snprintf(mark, sizeof mark, "attempt-%u", rdd_attempt(task));
    close(open(mark, O_CREAT | O_CLOEXEC, 0600));
    if (strcmp(how, "segfault") == 0) *(volatile char *)(uintptr_t)"read-only" = 0;
    if (strcmp(how, "overflow") == 0) rdd_emit(descend(how, UINT64_MAX));
    if (strcmp(how, "exit") == 0) exit(3);
    if (strcmp(how, "kill") == 0) raise(SIGKILL);
    rdd_fail(task, "no luck");
}

static void hopeless(rdd_context *context, char **arguments) {
    rdd *numbers = rdd_range(context, 0, 1000, 1, PARTITIONS);
    rdd_fn function = rdd_with(misbehave, arguments[0], strlen(arguments[0]) + 1);
    printf("line %d\n", __LINE__ + 1);
    CHECK_EQUAL(rdd_count(rdd_map_partitions(numbers, function)), -1);
    printf("error: %s\n", rdd_error(context));
    check_each_once(context, numbers, 1000);
}

/* Counts for each line of its input, while the test does the harm. */
static void count_on_request(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *numbers = rdd_persist(rdd_range(context, 0, 1000, 1, PARTITIONS), RDD_MEMORY_ONLY);
    puts("ready");
    for (char line[16]; fgets(line, sizeof line, stdin);)
        printf("count %lld\n", (long long)rdd_count(numbers));
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(repartition), SCENARIO(random_keys),
                        SCENARIO(changed_after_an_action), SCENARIO(changed_after_effects),
                        SCENARIO(accumulate_in_cache), SCENARIO(accumulate_before_shuffle),
                        SCENARIO(long_chain), SCENARIO(cached_rounds), SCENARIO(hopeless),
                        SCENARIO(count_on_request));
}
