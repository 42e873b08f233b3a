/* Broadcasts, aggregates and shuffles with many executors or partitions. */
#include "support/check.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int64_t peak_resident(int pid) {
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", pid);
    FILE *status = fopen(line, "r");
    CHECK(status != NULL);
    int64_t peak = 0;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0) peak = strtol(line + 6, NULL, 10) << 10;
    fclose(status);
    return peak;
}

static void check_peak(int pid, int64_t bound) {
    int64_t peak = peak_resident(pid);
    printf("peak %ld of %ld\n", peak, bound);
#ifndef RDD__SANITIZED
    CHECK(peak <= bound);
#endif
}

RDD_FILTER(is_intact, (i64, n)) {
    rdd_bytes value = rdd_broadcast_value(task, 0);
    const uint64_t *words = (const void *)value.data;
    bool intact = value.size == *(const size_t *)rdd_env(task);
    for (size_t i = 0; i < value.size / 8; i++) intact &= words[i] == i;
    return intact;
}

static rdd_broadcast *numbered_words(rdd_context *context, size_t size) {
    uint64_t *words = calloc(size / 8 + 1, 8);
    for (size_t i = 0; i < size / 8; i++) words[i] = i;
    rdd_broadcast *shared = rdd_broadcast_new(context, words, size);
    free(words);
    return shared;
}

static void check_everywhere(rdd_context *context, rdd_broadcast *shared, size_t size) {
    uint32_t tasks = rdd_default_parallelism(context);
    rdd_fn check = rdd_with_broadcast(RDD_WITH(is_intact, size), shared);
    rdd *checked = rdd_filter(rdd_range(context, 0, tasks, 1, tasks), check);
    CHECK_OK(context, rdd_count(checked) == tasks);
    rdd_release(checked);
}

static void large_broadcast(rdd_context *context, char **arguments) {
    (void)arguments;
    const size_t sizes[] = {0, 64 << 10, (64 << 10) + 1, 2 << 20, 40 << 20, (40 << 20) + 3};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        rdd_broadcast *shared = numbered_words(context, sizes[i]);
        check_everywhere(context, shared, sizes[i]);
        rdd_broadcast_release(shared);
    }
    rdd_executor executor;
    rdd_executors(context, &executor, 1);
    check_peak(getpid(), (2 * 40 + 32) << 20);
    check_peak(executor.pid, (40 + 32) << 20);
}

/* Each executor in turn is killed while the others fetch, so some lose their source. */
static void broadcast_with_kills(rdd_context *context, char **arguments) {
    (void)arguments;
    for (uint32_t victim = 0; victim < 4; victim++) {
        rdd_executor executors[4];
        rdd_executors(context, executors, 4);
        rdd_broadcast *shared = numbered_words(context, 24 << 20);
        pid_t killer = fork();
        if (killer == 0) {
            usleep(5000);
            _exit(executors[victim].alive && kill(executors[victim].pid, SIGKILL) != 0);
        }
        check_everywhere(context, shared, 24 << 20);
        CHECK(waitpid(killer, NULL, 0) == killer);
        rdd_broadcast_release(shared);
    }
}

RDD_AGGREGATE(add_fraction, (f64_array, sums), (i64, n)) {
    sums->items[0] += 1.0 / (double)(n + 1);
    sums->items[sums->count - 1] += 1;
}

RDD_MAP(as_letter, (i64, n), (bytes)) { rdd_emit(((rdd_bytes){&"0123456789"[n % 10], 1})); }

RDD_REDUCE(concatenate, bytes, a, b) {
    char *joined = rdd_scratch(task, a.size + b.size);
    memcpy(mempcpy(joined, a.data, a.size), b.data, b.size);
    return (rdd_bytes){joined, a.size + b.size};
}

static void large_total(rdd_context *context, char **arguments) {
    (void)arguments;
    enum { COUNT = 250000, PARTITIONS = 200 };
    double *sums = calloc(COUNT, sizeof *sums);
    sums[1] = 1;
    rdd *numbers = rdd_range(context, 0, 1000, 1, PARTITIONS);
    CHECK_OK(context, rdd_aggregate(numbers, RDD_MANY(f64, sums, COUNT), add_fraction, RDD_SUM));
    CHECK(sums[1] == PARTITIONS + 1 && sums[COUNT - 1] == 1000);
    CHECK_NEAR(sums[0], 7.485470860550345);
    printf("bits %a\n", sums[0]);
    free(sums);
    rdd_executor executor;
    rdd_executors(context, &executor, 1);
    check_peak(executor.pid, PARTITIONS * COUNT * 8 * 3 / 5);

    /* Totals merge in partition order, also when whole groups are empty. */
    for (int64_t count = 0; count <= 400; count = 20 * count + 3) {
        rdd *letters = rdd_map(rdd_range(context, 0, count, 1, 50), as_letter);
        rdd_batch *joined = rdd_reduce(letters, concatenate);
        if (count == 0) CHECK_ERROR(context, "is empty");
        for (int64_t i = 0; i < count; i++)
            CHECK_EQUAL(RDD_GET(joined, bytes, 0, 0).data[i], '0' + i % 10);
        rdd_batch_free(joined);
    }
}

RDD_MAP(scrambled, (i64, n), (i64, i64)) { rdd_emit(n * 7919 % 5003, n); }
RDD_MAP(with_partition, (i64, key, i64, n), (i64, i64, i64)) {
    rdd_emit(key, n, rdd_partition_index(task));
}

/* The first attempt of one reducer takes its executor's map outputs with it. */
RDD_FILTER(dies_once, (i64, key, i64, n)) {
    if (n == 10000 && mkdir("died", 0700) == 0) raise(SIGKILL);
    return true;
}

static void check_same(rdd_context *context, rdd *relayed, rdd *direct) {
    rdd_batch *got = rdd_collect(rdd_map(relayed, with_partition));
    rdd_batch *wanted = rdd_collect(rdd_map(direct, with_partition));
    CHECK_OK(context, got && wanted && got->count == wanted->count && got->count >= 20000);
    for (uint32_t i = 0; i < 3; i++)
        CHECK(memcmp(got->columns[i].data, wanted->columns[i].data, got->count * 8) == 0);
    rdd_batch_free(got);
    rdd_batch_free(wanted);
}

/* From 600 partitions the shuffle is relayed, and from 2 it is not. */
static void relayed_shuffle(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *many = rdd_map(rdd_range(context, 0, 20000, 1, 600), scrambled);
    rdd *few = rdd_map(rdd_range(context, 0, 20000, 1, 2), scrambled);
    rdd *relayed = rdd_partition_by(many, 501), *direct = rdd_partition_by(few, 501);
    check_same(context, rdd_filter(relayed, dies_once), direct);
    rdd_print_lineage(rdd_join(relayed, direct, 0), stdout);
    rdd_batch *got = rdd_collect(rdd_sort_by_key(many, RDD_DESCENDING, 501));
    rdd_batch *wanted = rdd_collect(rdd_sort_by_key(few, RDD_DESCENDING, 2));
    CHECK_OK(context, got && wanted && got->count == 20000);
    CHECK(memcmp(got->columns[1].data, wanted->columns[1].data, 20000 * sizeof(int64_t)) == 0);
    rdd_batch_free(got);
    rdd_batch_free(wanted);
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(large_broadcast), SCENARIO(broadcast_with_kills),
                        SCENARIO(large_total), SCENARIO(relayed_shuffle));
}
