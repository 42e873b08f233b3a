/* Global variables that the driver sets and functions read. tests/whole/globals.c runs each
 * scenario, and also builds this file in the ways that users do. */
#include "support/check.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { RECORDS = 1000, PARTITIONS = 4, LARGE = 1 << 20 };

static struct {
    double scale;
    int unused;
} settings;
static double table[RECORDS];
int64_t offset = 7;
static int64_t large[LARGE];

static rdd *numbers(rdd_context *context) { return rdd_range(context, 0, RECORDS, 1, PARTITIONS); }

static int64_t sum(rdd *values) {
    int64_t total = 0;
    return rdd_fold(values, RDD_ONE(i64, &total), RDD_SUM) ? total : -1;
}

static const int64_t RANGE_SUM = (int64_t)RECORDS * (RECORDS - 1) / 2;

RDD_MAP(score, (i64, i), (f64)) { rdd_emit(table[i] * settings.scale); }
RDD_MAP(shift, (i64, i), (i64)) { rdd_emit(i + offset); }
RDD_MAP(look_up, (i64, i), (i64)) { rdd_emit(large[i * (LARGE / RECORDS)]); }

/* The executor has gone once its process has, since its supervisor reaps it. */
static void kill_executors(rdd_context *context) {
    rdd_executor executors[8];
    uint32_t count = rdd_executors(context, executors, 8);
    for (uint32_t i = 0; i < count; i++) {
        if (!executors[i].alive) continue;
        CHECK(kill(executors[i].pid, SIGKILL) == 0);
        while (kill(executors[i].pid, 0) == 0) usleep(1000);
    }
}

static void values_arrive(rdd_context *context, char **arguments) {
    settings.scale = strtod(arguments[0], NULL);
    for (int i = 0; i < RECORDS; i++) table[i] = i;
    double total = 0;
    CHECK_OK(context, rdd_fold(rdd_map(numbers(context), score), RDD_ONE(f64, &total), RDD_SUM));
    CHECK_NEAR(total, (double)RANGE_SUM * settings.scale);

    /* One RDD sees each new value, and the first one again at the end. */
    rdd *shifted = rdd_map(numbers(context), shift);
    for (offset = 20; offset >= 7; offset--)
        CHECK_EQUAL(sum(shifted), RANGE_SUM + RECORDS * offset);
}

/* Large tables are watched by the kernel, which must still be able to write to them. */
static void large_table(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *values = rdd_map(numbers(context), look_up);
    CHECK_EQUAL(sum(values), 0);
    for (int64_t i = 0; i < LARGE; i++) large[i] = 1;
    CHECK_EQUAL(sum(values), RECORDS);
    for (int64_t round = 1; round <= 3; round++) {
        large[round * 300 * (LARGE / RECORDS)] += 5;
        CHECK_EQUAL(sum(values), RECORDS + 5 * round);
    }
    int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    CHECK_EQUAL(read(zeros, large, sizeof large), sizeof large);
    close(zeros);
    CHECK_EQUAL(sum(values), 0);
}

/* ---- Variables that stay with each process ---- */

static int64_t *made_before_start;
RDD_PER_PROCESS static int64_t own = 3;

__attribute__((constructor)) static void before_start(void) {
    made_before_start = malloc(sizeof *made_before_start);
    *made_before_start = 100;
}

static int64_t square_of(int64_t i) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int64_t *squares;
    pthread_mutex_lock(&lock);
    if (!squares) {
        squares = malloc(RECORDS * sizeof *squares);
        for (int64_t j = 0; j < RECORDS; j++) squares[j] = j * j;
    }
    pthread_mutex_unlock(&lock);
    return squares[i];
}

RDD_MAP(square, (i64, i), (i64)) { rdd_emit(square_of(i)); }
RDD_MAP(own_values, (i64, i), (i64)) { rdd_emit(*made_before_start + own + optind); }

static void own_variables(rdd_context *context, char **arguments) {
    (void)arguments;
    own = 4;
    optind = 9; /* the C library's */
    CHECK_EQUAL(sum(rdd_map(numbers(context), own_values)), RECORDS * (100 + 3 + 1));

    /* Once the driver's pointer is back to what it was, so is each executor's. */
    int64_t *kept = made_before_start;
    made_before_start = NULL;
    CHECK_EQUAL(sum(rdd_map(numbers(context), shift)), RANGE_SUM + RECORDS * offset);
    made_before_start = kept;
    CHECK_EQUAL(sum(rdd_map(numbers(context), own_values)), RECORDS * (100 + 3 + 1));
}

static void table_built_on_first_use(rdd_context *context, char **arguments) {
    (void)arguments;
    int64_t expected = 0;
    for (int64_t i = 0; i < RECORDS; i++) expected += square_of(i);
    CHECK_EQUAL(sum(rdd_map(numbers(context), square)), expected);
}

static _Atomic int64_t calls;
RDD_PER_PROCESS static _Atomic int64_t intended_calls;

RDD_MAP(count_calls, (i64, i), (i64)) {
    calls++;
    intended_calls++;
    rdd_emit(i);
}

static void written_by_functions(rdd_context *context, char **arguments) {
    uint32_t partitions = (uint32_t)strtoul(arguments[0], NULL, 10);
    CHECK_EQUAL(rdd_count(rdd_map(rdd_range(context, 0, 100000, 1, partitions), count_calls)),
                100000);
    CHECK_EQUAL(calls, 0);
}

/* ---- Pointers ---- */

static int64_t *weights;
static const char *label;

struct with_pointer {
    int64_t factor;
    const int64_t *values;
};

RDD_MAP(weigh, (i64, i), (i64)) { rdd_emit(weights[i]); }
RDD_MAP(weigh_by_environment, (i64, i), (i64)) {
    rdd_emit(((const struct with_pointer *)rdd_env(task))->values[i]);
}

static void stray_pointers(rdd_context *context, char **arguments) {
    label = arguments[0]; /* a pointer that no function follows does no harm */
    int64_t *values = calloc(LARGE, sizeof *values);
    struct with_pointer environment = {2, values};
    CHECK_EQUAL(sum(rdd_map(numbers(context), RDD_WITH(weigh_by_environment, environment))), -1);
    printf("%s: %s\n", label, rdd_error(context));
    weights = values;
    CHECK_EQUAL(sum(rdd_map(numbers(context), weigh)), -1);
    printf("%s: %s\n", label, rdd_error(context));
    CHECK_EQUAL(sum(rdd_map(numbers(context), shift)), RANGE_SUM + RECORDS * offset);
    free(values);
}

static void function_on_the_heap(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd_code *code = malloc(sizeof *code);
    *code = *shift.code;
    rdd *unsendable = rdd_map(numbers(context), (rdd_fn){.code = code});
    CHECK_OK(context, sum(numbers(context)) == RANGE_SUM);
    CHECK_EQUAL(sum(unsendable), -1);
    CHECK_ERROR(context, "not in static storage");
    CHECK_OK(context, sum(numbers(context)) == RANGE_SUM);
    free(code);
}

/* ---- Computing again ---- */

RDD_MAP(keyed_shift, (i64, i), (i64, i64)) { rdd_emit(i, i + offset); }

/* Each round adds its own offset, and after the kill one task needs all of them. Enough changes for
 * the driver to prune the versions that no RDD is pinned to. */
static void loop_recovers(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *current = numbers(context);
    int64_t expected = RANGE_SUM;
    for (int round = 1; round <= 12; round++) {
        offset = round;
        rdd *next = rdd_cache(round % 4 ? rdd_map(current, shift)
                                        : rdd_values(rdd_reduce_by_key(
                                              rdd_map(current, keyed_shift), RDD_SUM, PARTITIONS)));
        expected += RECORDS * offset;
        CHECK_EQUAL(sum(next), expected);
        rdd_unpersist(current);
        current = next;
        for (int64_t i = 0; i < LARGE / 16; i++) large[i] = offset = -round;
        CHECK_EQUAL(sum(rdd_map(current, shift)), expected + RECORDS * offset);
    }
    kill_executors(context);
    offset = 1000;
    CHECK_EQUAL(sum(rdd_map(current, shift)), expected + RECORDS * offset);
}

RDD_MAP(divide, (i64, i), (i64)) {
    if (offset == 0) rdd_fail(task, "the offset is 0");
    rdd_emit(i + offset);
}

static void pins_end(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *cached = rdd_cache(rdd_map(numbers(context), divide));
    offset = 0;
    CHECK_EQUAL(sum(cached), -1);
    CHECK_ERROR(context, "the offset is 0");
    offset = 1;
    CHECK_EQUAL(sum(cached), RANGE_SUM + RECORDS);
    offset = 2;
    CHECK_EQUAL(sum(cached), RANGE_SUM + RECORDS);
    rdd_unpersist(cached);
    CHECK_EQUAL(sum(cached), RANGE_SUM + RECORDS * 2);
    offset = 3;
    CHECK_EQUAL(sum(rdd_cache(cached)), RANGE_SUM + RECORDS * 3);
}

/* Here the partitions of one RDD saw different values, and only the later ones are kept. */
static void mixed_partitions(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *cached = rdd_cache(rdd_map(numbers(context), shift));
    rdd_batch_free(rdd_first(cached));
    offset++;
    CHECK_EQUAL(sum(cached), RANGE_SUM + RECORDS * offset - RECORDS / PARTITIONS);
    kill_executors(context);
    CHECK_EQUAL(sum(cached), -1);
    CHECK_ERROR(context, "the program has changed the global variable `offset`");
}

/* ---- Several driver threads ---- */

RDD_MAP(shift_slowly, (i64, i), (i64)) {
    if (i == 0) close(open("started", O_CREAT | O_WRONLY | O_CLOEXEC, 0600));
    usleep(200);
    rdd_emit(i + offset);
}

static void *sum_slowly(void *context) {
    rdd *many = rdd_range(context, 0, RECORDS, 1, 40);
    CHECK_EQUAL(sum(rdd_map(many, shift_slowly)), RANGE_SUM + RECORDS * 7);
    return NULL;
}

static void threads(rdd_context *context, char **arguments) {
    (void)arguments;
    pthread_t other;
    CHECK(pthread_create(&other, NULL, sum_slowly, context) == 0);
    while (access("started", F_OK) != 0) usleep(1000);
    for (offset = 100; offset < 110; offset++)
        CHECK_EQUAL(sum(rdd_map(numbers(context), shift)), RANGE_SUM + RECORDS * offset);
    pthread_join(other, NULL);
}

static pthread_mutex_t offset_lock = PTHREAD_MUTEX_INITIALIZER;
static int32_t like_a_mutex[sizeof(pthread_mutex_t) / sizeof(int32_t)];

RDD_MAP(shift_under_lock, (i64, i), (i64)) {
    pthread_mutex_lock(&offset_lock);
    int64_t shifted = i + offset + like_a_mutex[0];
    pthread_mutex_unlock(&offset_lock);
    rdd_emit(shifted);
}

/* Any thread of the driver may hold a lock just as an action begins. */
static void held_mutex(rdd_context *context, char **arguments) {
    (void)arguments;
    like_a_mutex[0] = like_a_mutex[3] = 1;
    like_a_mutex[2] = INT32_MAX; /* which no thread has as its id */
    pthread_mutex_lock(&offset_lock);
    CHECK_EQUAL(sum(rdd_map(numbers(context), shift_under_lock)), RANGE_SUM + RECORDS * 8);
    pthread_mutex_unlock(&offset_lock);
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(values_arrive), SCENARIO(large_table),
                        SCENARIO(own_variables), SCENARIO(table_built_on_first_use),
                        SCENARIO(written_by_functions), SCENARIO(stray_pointers),
                        SCENARIO(function_on_the_heap), SCENARIO(loop_recovers), SCENARIO(pins_end),
                        SCENARIO(mixed_partitions), SCENARIO(threads), SCENARIO(held_mutex));
}
