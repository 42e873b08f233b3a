/* Jobs at their extremes: more data than memory, one huge key, one huge record, and many
 * partitions, joins, rounds and threads. */
#include "support/check.h"

#include <pthread.h>
#include <unistd.h>

/* The most memory any executor has had resident, in bytes. */
static int64_t peak_resident(rdd_context *context) {
    rdd_executor executors[8];
    long most = 0;
    for (uint32_t i = rdd_executors(context, executors, 8); i-- > 0;) {
        char line[256];
        snprintf(line, sizeof line, "/proc/%d/status", executors[i].pid);
        FILE *status = fopen(line, "r");
        CHECK(status && executors[i].incarnation == 1);
        while (fgets(line, sizeof line, status)) {
            long size = strncmp(line, "VmHWM:", 6) == 0 ? strtol(line + 6, NULL, 10) : 0;
            if (size > most) most = size;
        }
        fclose(status);
    }
    return most * 1024;
}

static void check_budget(rdd_context *context) {
    rdd_executor executor;
    rdd_executors(context, &executor, 1);
    int64_t bound = (int64_t)(executor.memory + executor.memory / 10) + (32 << 20);
    int64_t peak = peak_resident(context);
#ifndef RDD__SANITIZED
    CHECK_THAT(peak <= bound, "an executor held %ld bytes, past the bound of %ld", peak, bound);
#endif
    printf("peak %ld of %ld\n", peak, bound);
}

RDD_STRUCT(wide, (i64, numbers, 16));

RDD_MAP(mostly_one_key, (i64, n), (i64, wide)) { rdd_emit(n % 10 ? 0 : n, ((wide){{n}})); }
RDD_GROUP(sum_if_in_order, (i64, key), (wide), (i64)) {
    int64_t sum = 0;
    int64_t last = -1;
    for (wide value; rdd_next(&value); sum += last) {
        if (value.numbers[0] <= last) rdd_fail(task, "a group's values are out of order");
        last = value.numbers[0];
    }
    rdd_emit(sum);
}
RDD_MAP(under_small_key, (i64, n), (i64, i64)) { rdd_emit(n - 1, n); }
RDD_MAP(right_or_minus_one, (i64, key, i64_opt, left, wide_opt, right), (i64)) {
    rdd_emit(right.present ? right.value.numbers[0] : -1);
}

/* SPARK-3074 */
static void hot_key(rdd_context *context, char **arguments) {
    int64_t count = strtoll(arguments[0], NULL, 10);
    int64_t sum = count * (count - 1) / 2;
    rdd *rows = rdd_map(rdd_range(context, 0, count, 1, 6), mostly_one_key);
    CHECK_EQUAL(sum_of(context, rdd_map_groups(rows, sum_if_in_order, 0)), sum);
    /* Keys -1 to 2: the hot one matches once, and the others not at all. */
    rdd *few = rdd_map(rdd_range(context, 0, 4, 1, 2), under_small_key);
    rdd *joined = rdd_full_outer_join(few, rows, 2);
    CHECK_EQUAL(sum_of(context, rdd_map(joined, right_or_minus_one)), sum - 3);
    check_budget(context);
}

RDD_MAP(scrambled, (i64, n), (i64, i64)) {
    rdd_emit((int64_t)((uint64_t)n * 0x9e3779b97f4a7c15U), n);
}
RDD_PARTITION(count_rising, (i64, i64), (i64)) {
    int64_t count = 0;
    for (int64_t last = INT64_MIN, key, value; rdd_next(&key, &value); last = key)
        count += key >= last;
    rdd_emit(count);
}

/* One reducer takes everything while the cache is full, so each operator must spill. */
static void spills(rdd_context *context, char **arguments) {
    int64_t count = strtoll(arguments[0], NULL, 10);
    rdd *filler = rdd_cache(rdd_range(context, 0, 8000000, 1, 64));
    CHECK_EQUAL(rdd_count(filler), 8000000);
    rdd *rows = rdd_map(rdd_range(context, 0, count, 1, 4), scrambled);
    rdd *sums = rdd_reduce_by_key(rdd_union(rows, rows), RDD_SUM, 1);
    CHECK_EQUAL(rdd_count(sums), count);
    CHECK_EQUAL(sum_of(context, rdd_values(sums)), count * (count - 1));
    CHECK_EQUAL(rdd_count(rdd_join(rows, sums, 1)), count);
    rdd *sorted = rdd_sort_by_key(rows, RDD_ASCENDING, 1);
    CHECK_EQUAL(sum_of(context, rdd_map_partitions(sorted, count_rising)), count);
    check_budget(context);
}

RDD_MAP(widened, (i64, n), (i64, wide)) { rdd_emit(n, ((wide){{n}})); }
RDD_MAP(zero_of, (wide, value), (i64)) { rdd_emit(0); }
RDD_MAP(add_first, (i64, sum, wide, right), (i64)) { rdd_emit(sum + right.numbers[0]); }

/* Joins that need no shuffle run in one task, and each right side alone just fits in memory. */
static void many_joins(rdd_context *context, char **arguments) {
    int64_t count = strtoll(arguments[0], NULL, 10);
    rdd *table = rdd_partition_by(rdd_map(rdd_range(context, 0, count, 1, 1), widened), 1);
    rdd *sums = rdd_map_values(table, zero_of);
    for (int i = 0; i < 40; i++) sums = rdd_map_values(rdd_join(sums, table, 1), add_first);
    CHECK_EQUAL(sum_of(context, rdd_values(sums)), 20 * count * (count - 1));
    check_budget(context);
}

enum { HUGE_SIZE = 100 * 1000 * 1000 };

RDD_MAP(one_is_huge, (i64, n), (bytes, i64)) {
    size_t size = n == 3 ? HUGE_SIZE : 5;
    rdd_emit(((rdd_bytes){memset(rdd_scratch(task, size), (int)('a' + n), size), size}), n);
}
RDD_MAP(key_size, (bytes, key, i64, value), (i64)) {
    rdd_emit(key.data[key.size - 1] == 'a' + value ? (int64_t)key.size : -1);
}

static void huge_record(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *rows = rdd_map(rdd_range(context, 0, 6, 1, 2), one_is_huge);
    rdd *sorted = rdd_sort_by_key(rdd_reduce_by_key(rows, RDD_SUM, 2), RDD_ASCENDING, 2);
    rdd_batch *sizes = rdd_collect(rdd_map(sorted, key_size));
    CHECK_OK(context, sizes && sizes->count == 6);
    for (uint32_t i = 0; i < 6; i++) CHECK_EQUAL(RDD_GET(sizes, i64, 0, i), i == 3 ? HUGE_SIZE : 5);
    rdd_batch_free(sizes);
}

static void many_partitions(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *rows = rdd_map(rdd_range(context, 0, 15000, 1, 10000), scrambled);
    CHECK_EQUAL(sum_of(context, rdd_values(rdd_reduce_by_key(rows, RDD_SUM, 10000))), 112492500);
    check_budget(context);
}

RDD_MAP(hashed, (i64, n), (i64)) { rdd_emit((int64_t)((uint64_t)n * 0x9e3779b97f4a7c15U >> 1)); }

/* The memory that each reducer needs in a map task grows with the number of columns. */
static void wide_shuffle(rdd_context *context, char **arguments) {
    static const uint32_t first_column[1000];
    uint32_t columns = (uint32_t)strtol(arguments[0], NULL, 10);
    uint32_t reducers = (uint32_t)strtol(arguments[1], NULL, 10);
    int64_t count = 2 * (int64_t)reducers;
    rdd *keys = rdd_map(rdd_range(context, 0, count, 1, 2), hashed);
    rdd *moved = rdd_partition_by(rdd_select(keys, first_column, columns), reducers);
    CHECK_EQUAL(rdd_count(moved), count);
    check_budget(context);
}

static int64_t resident(int pid) {
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/statm", pid);
    FILE *sizes = fopen(line, "r");
    CHECK(sizes && fgets(line, sizeof line, sizes));
    fclose(sizes);
    return strtol(strchr(line, ' '), NULL, 10) * getpagesize();
}

static int64_t job_resident(rdd_context *context) {
    rdd_executor executor;
    rdd_executors(context, &executor, 1);
    return resident(getpid()) + resident(executor.pid);
}

RDD_MAP(under_broadcast_key, (i64, n), (i64, i64)) {
    rdd_emit(n % *(const int64_t *)(const void *)rdd_broadcast_value(task, 0).data, n);
}

/* A broadcast, a shuffle, a cached block and an action, all released. */
static void run_round(rdd_context *context, rdd *numbers, int64_t keys) {
    rdd_broadcast *shared = rdd_broadcast_new(context, &keys, sizeof keys);
    rdd *pairs = rdd_map(numbers, rdd_with_broadcast(under_broadcast_key, shared));
    rdd *sums = rdd_cache(rdd_reduce_by_key(pairs, RDD_SUM, 2));
    rdd_broadcast_release(shared);
    rdd_release(pairs);
    CHECK_OK(context, rdd_count(sums) == keys);
    rdd_release(sums);
}

static void long_loop(rdd_context *context, char **arguments) {
    int64_t rounds = strtoll(arguments[0], NULL, 10);
    rdd *numbers = rdd_cache(rdd_range(context, 0, 100, 1, 2));
    for (int64_t round = 0; round < 500; round++) run_round(context, numbers, 1 + round % 100);
    int64_t before = job_resident(context);
    for (int64_t round = 0; round < rounds; round++) run_round(context, numbers, 1 + round % 100);
    int64_t growth = job_resident(context) - before;
    printf("grew by %ld bytes\n", growth);
#ifndef RDD__SANITIZED
    CHECK_THAT(growth < 512 << 10, "%ld rounds kept %ld bytes", rounds, growth);
#endif
}

struct shared_job {
    rdd_context *context;
    rdd *numbers;
};

/* Builds on, persists, unpersists and names an RDD that other threads are using. */
static void *act(void *argument) {
    const struct shared_job *job = argument;
    for (int64_t round = 0; round < 40; round++) {
        run_round(job->context, rdd_set_name(job->numbers, "shared"), 1 + round);
        rdd *sorted = rdd_sort_by_key(job->numbers, RDD_DESCENDING, 2);
        rdd_batch *first = rdd_first(sorted);
        CHECK_OK(job->context, first && RDD_GET(first, i64, 0, 0) == 99);
        rdd_batch_free(first);
        rdd_release(sorted);
        rdd *wrong = rdd_keys(round % 3 ? rdd_cache(job->numbers) : rdd_unpersist(job->numbers));
        CHECK_EQUAL(rdd_count(wrong), -1);
        CHECK_ERROR(job->context, "needs keys");
        rdd_release(wrong);
    }
    return NULL;
}

static void many_threads(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *numbers = rdd_repartition(rdd_range(context, 0, 100, 1, 2), 3);
    struct shared_job job = {context, numbers};
    pthread_t threads[6];
    for (size_t i = 0; i < 6; i++) CHECK(pthread_create(&threads[i], NULL, act, &job) == 0);
    for (size_t i = 0; i < 6; i++) pthread_join(threads[i], NULL);
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(hot_key), SCENARIO(spills), SCENARIO(huge_record),
                        SCENARIO(many_partitions), SCENARIO(many_joins), SCENARIO(long_loop),
                        SCENARIO(many_threads), SCENARIO(wide_shuffle));
}
