/* rdd_try_map on functions that really crash, exit, hang and start processes. */
#include "support/check.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

/* Appends a byte to the file "runs", whose size is then the number of calls. */
static void count_run(void) {
    int file = open("runs", O_WRONLY | O_APPEND | O_CREAT, 0600);
    CHECK(write(file, "", 1) == 1);
    close(file);
}

static int64_t runs(void) {
    struct stat status;
    return stat("runs", &status) == 0 ? status.st_size : 0;
}

/* Leaves a grandchild in a session of its own, which no signal to a process group reaches. */
static void start_daemon(void) {
    if (fork() != 0) return;
    setsid();
    if (fork() != 0) _exit(0);
    for (;;) pause();
}

static const char *const REASONS[] = {"it was killed by SIGSEGV", "it exited with status 0",
                                      "it was killed by SIGABRT", "3003 is refused",
                                      "it ran for more than 2 s", "it was killed by SIGKILL"};
enum { RECORDS = 6000, BAD_EVERY = 1001 };

RDD_MAP(misbehave, (bytes, name, i64, n), (i64, bytes)) {
    count_run();
    rdd_emit(n, name);
    rdd_add_i64(task, *(const rdd_accumulator *)rdd_env(task), 1);
    switch (n % BAD_EVERY ? -1 : n / BAD_EVERY) {
    case 0: raise(SIGSEGV); break;
    case 1: printf("last words\n"); exit(0);
    case 2: abort();
    case 3: rdd_fail(task, "%d is refused", (int)n); return;
    case 4:
        start_daemon();
        pause();
        break;
    case 5: raise(SIGKILL); break;
    default: rdd_emit(-n, name);
    }
}

RDD_MAP(name_of, (i64, n), (bytes)) {
    char text[RDD_NUMBER_SIZE];
    rdd_emit(((rdd_bytes){text, rdd_format_i64(text, n)}));
}

static void bad_records(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd_accumulator successes = rdd_accumulator_new(context);
    rdd *source = rdd_cache(rdd_key_by(rdd_range(context, 0, RECORDS, 1, 3), name_of));
    rdd *failed;
    rdd *results = rdd_try_map(source, RDD_WITH(misbehave, successes), 2, &failed);
    rdd_batch *bad = rdd_collect(failed);
    rdd_batch *good = rdd_collect(results);
    CHECK_OK(context, bad && good && bad->count == 6 && good->count == 2 * (RECORDS - 6));
    for (uint32_t i = 0; i < bad->count; i++) {
        rdd_bytes reason = RDD_GET(bad, bytes, 2, i);
        CHECK_EQUAL(RDD_GET(bad, i64, 1, i), i * BAD_EVERY);
        CHECK_THAT(memmem(reason.data, reason.size, REASONS[i], strlen(REASONS[i])), "%.*s",
                   (int)reason.size, reason.data);
    }
    for (uint32_t n = 0, row = 0; n < RECORDS; n++) {
        if (n % BAD_EVERY == 0) continue;
        int64_t named;
        CHECK(rdd_parse_i64(RDD_GET(good, bytes, 1, row), &named) && named == n);
        CHECK(RDD_GET(good, i64, 0, row) == n && RDD_GET(good, i64, 0, row + 1) == -(int64_t)n);
        row += 2;
    }
    CHECK_EQUAL(runs(), RECORDS + 1); /* SIGKILL earns a second run */
    CHECK_EQUAL(rdd_accumulator_i64(context, successes), RECORDS - 6);
    CHECK_EQUAL(rdd_partition_count(results), 3);
    rdd_storage *cache = rdd_storage_status(source);
    CHECK(cache->times_computed == 3 && cache->cached_partitions == 3);
    free(cache);
    rdd_batch_free(bad);
    rdd_batch_free(good);
}

static void *open_partition(rdd_task *task) {
    if (rdd_env_size(task)) abort();
    return calloc(1, 3 << 20);
}

/* Its records are larger than the memory that a worker shares with its task. */
RDD_MAP(use_everything, (i64, n), (i64, u64, bytes)) {
    const int64_t *shared = (const void *)rdd_broadcast_value(task, 0).data;
    rdd_bytes large = {rdd_partition_state(task), (size_t)n << 19};
    rdd_emit(*shared + rdd_partition_index(task), rdd_random(task), large);
}

static void facilities(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd_fn fn = rdd_with_hooks(
        rdd_with_broadcast(use_everything, rdd_broadcast_new(context, &(int64_t){100}, 8)),
        (rdd_hooks){.partition_setup = open_partition});
    rdd *numbers = rdd_range(context, 0, 6, 1, 2);
    rdd_batch *rows = rdd_collect(rdd_try_map(numbers, fn, 0, NULL));
    CHECK_OK(context, rows && rows->count == 6);
    for (uint32_t i = 0; i < 6; i++) {
        CHECK_EQUAL(RDD_GET(rows, i64, 0, i), 100 + i / 3);
        CHECK_EQUAL(RDD_GET(rows, bytes, 2, i).size, i << 19);
        CHECK(i == 0 || RDD_GET(rows, u64, 1, i) != RDD_GET(rows, u64, 1, i - 1));
        printf("%lx\n", (unsigned long)RDD_GET(rows, u64, 1, i));
    }
    rdd_batch_free(rows);
    CHECK_EQUAL(rdd_count(rdd_try_map(numbers, rdd_with(fn, "crash", 5), 0, NULL)), -1);
    CHECK_ERROR(context, "in its set-up or tear-down: it was killed by SIGABRT");
    rdd *failed;
    CHECK_EQUAL(rdd_count(rdd_try_map(numbers, fn, -1, &failed)), -1);
    CHECK_EQUAL(rdd_count(failed), -1);
    CHECK_ERROR(context, "the time limit is -1 s");
}

static int64_t factor;

/* Each record here has a task of its own, so `calls` starts at 0 every time. */
RDD_MAP(scale_by_global, (i64, n), (i64)) {
    static int calls;
    rdd_emit(n * factor + calls++);
}

static int64_t *coefficients;

/* Odd records follow a null pointer, which is their own fault. */
RDD_MAP(look_up_coefficient, (i64, n), (i64)) {
    int64_t *volatile table = n % 2 ? NULL : coefficients;
    rdd_emit(table[n]); /* NOLINT(clang-analyzer-core.NullDereference) */
}

static void stray_pointer(rdd_context *context, char **arguments) {
    (void)arguments;
    coefficients = calloc(10, sizeof *coefficients);
    rdd *failed;
    rdd_try_map(rdd_range(context, 1, 6, 2, 0), look_up_coefficient, 0, &failed);
    CHECK_EQUAL(rdd_count(failed), 3);
    rdd_try_map(rdd_range(context, 0, 6, 2, 0), look_up_coefficient, 0, &failed);
    CHECK_EQUAL(rdd_count(failed), -1);
    CHECK_ERROR(context, "the global variable `coefficients` holds a pointer");
    free(coefficients);
}

static void globals(rdd_context *context, char **arguments) {
    (void)arguments;
    for (factor = 1; factor <= 3; factor++) {
        int64_t sum = 0;
        rdd_scope *scope = rdd_scope_begin(context);
        rdd *failed;
        rdd *scaled = rdd_try_map(rdd_range(context, 0, 5, 1, 0), scale_by_global, 0, &failed);
        CHECK_OK(context, rdd_fold(scaled, RDD_ONE(i64, &sum), RDD_SUM));
        CHECK_EQUAL(sum, 10 * factor);
        rdd_scope_end(scope);
    }
}

/* The first call hangs, with a daemon, until the test kills something. */
RDD_MAP(hang_once, (i64, n), (i64)) {
    if (mkdir("hung", 0700) == 0) {
        start_daemon();
        printf("hanging\n");
        for (;;) pause();
    }
    rdd_emit(n);
}

static void hangs_once(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *failed;
    rdd *results = rdd_try_map(rdd_range(context, 0, 1, 1, 1), hang_once, 0, &failed);
    CHECK_OK(context, rdd_count(results) == 1 && rdd_count(failed) == 0);
}

/* Stops its executor, and does nothing itself, for longer than the limit, as a batch system would.
 */
RDD_MAP(be_suspended, (i64, n), (i64)) {
    pid_t executor = *(const pid_t *)rdd_env(task);
    kill(executor, SIGSTOP);
    usleep(2200000);
    kill(executor, SIGCONT);
    usleep(150000);
    rdd_emit(n);
}

static void suspension(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd_executor executor;
    rdd_executors(context, &executor, 1);
    rdd *one = rdd_range(context, 0, 1, 1, 1);
    rdd_fn fn = RDD_WITH(be_suspended, executor.pid);
    CHECK_OK(context, rdd_count(rdd_try_map(one, fn, 2, NULL)) == 1);
}

/* Record 0 ends only after all the others have, so none may be waiting behind it. */
RDD_MAP(outlast_the_others, (i64, n), (i64)) {
    count_run();
    while (n == 0 && runs() < 40) usleep(1000);
    rdd_emit(n);
}

static void slow_record(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *results = rdd_try_map(rdd_range(context, 0, 40, 1, 0), outlast_the_others, 0, NULL);
    CHECK_OK(context, rdd_count(results) == 40);
}

/* Division by zero traps on x86-64 only, so this raises the signal itself. */
static int64_t checked(int64_t n) {
    if (n == 4321) raise(SIGFPE);
    return n;
}

RDD_MAP(crash_in_map, (bytes, name, i64, n), (i64)) { rdd_emit(checked(n)); }
RDD_FILTER(crash_in_filter, (i64, n)) { return checked(n) % 2; }
RDD_REDUCE(crash_in_reducer, i64, a, b) { return a + checked(b); }
RDD_FILTER(fails_three_times, (i64, n)) {
    if (rdd_attempt(task) < 3) rdd_fail(task, "not yet");
    return n % 3 == 1;
}

static void crash_outside(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *numbers = rdd_range(context, 0, 5000, 1, 1);
    CHECK_EQUAL(rdd_count(rdd_map(rdd_key_by(numbers, name_of), crash_in_map)), -1);
    CHECK_ERROR(context, "on the record (4321, 4321)");
    CHECK_EQUAL(rdd_count(rdd_filter(numbers, crash_in_filter)), -1);
    CHECK_ERROR(context, "on the record (4321)");
    CHECK(!rdd_reduce(numbers, crash_in_reducer));
    CHECK_ERROR(context, "on the record (4321)");
    /* The attempt that goes a record at a time must give the same answer. */
    int64_t sum = 0;
    rdd *kept = rdd_filter(rdd_range(context, 0, 3000, 1, 1), fails_three_times);
    CHECK_OK(context, rdd_fold(kept, RDD_ONE(i64, &sum), crash_in_reducer));
    CHECK_EQUAL(sum, 1499500);
}

RDD_MAP(counted, (i64, n), (i64)) {
    count_run();
    rdd_emit(n);
}

/* Later shuffles push those of the sweep far past the limit on stale ones. */
static void old_outcomes(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *results = rdd_try_map(rdd_range(context, 0, 100, 1, 2), counted, 0, NULL);
    CHECK_EQUAL(sum_of(context, results), 4950);
    for (int round = 0; round < 40; round++)
        CHECK_EQUAL(rdd_count(rdd_repartition(rdd_range(context, 0, 100, 1, 32), 1)), 100);
    CHECK_EQUAL(sum_of(context, results), 4950);
    CHECK_EQUAL(runs(), 100);
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(bad_records), SCENARIO(facilities),
                        SCENARIO(hangs_once), SCENARIO(slow_record), SCENARIO(globals),
                        SCENARIO(suspension), SCENARIO(crash_outside), SCENARIO(stray_pointer),
                        SCENARIO(old_outcomes));
}
