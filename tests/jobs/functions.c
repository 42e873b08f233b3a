/* What a function may do beyond a plain loop: hand its output on, start threads, and draw random
 * numbers. */
#include "support/check.h"

#include <pthread.h>

RDD_OUTPUT(labelled, (bytes, i64));

/* NOLINTNEXTLINE(misc-no-recursion) */
static void emit_digits(labelled *output, int64_t number) {
    if (number >= 10) emit_digits(output, number / 10);
    rdd_emit_labelled(output, rdd_text("digit"), number % 10);
}

static void count_up(bool (*visit)(void *state, int64_t number), void *state) {
    for (int64_t number = 0; visit(state, number);) number++;
}

static bool emit_number(void *output, int64_t number) {
    return rdd_emit_labelled(output, rdd_text("number"), number);
}

RDD_MAP(digits, (i64, n), (bytes, i64)) { emit_digits(rdd_output(labelled), n); }
RDD_GENERATE(endless, (bytes, i64)) { count_up(emit_number, rdd_output(labelled)); }

static void helpers(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *numbers = rdd_range(context, 0, 10000, 1, 2);
    CHECK_EQUAL(sum_of(context, rdd_values(rdd_flat_map(numbers, digits))), 180000);
    CHECK_OK(context, rdd_count(rdd_map(rdd_range(context, 0, 10, 1, 1), digits)) == 10);
    CHECK_EQUAL(rdd_count(rdd_map(numbers, digits)), -1);
    CHECK_ERROR(context, "exactly one record");
    rdd_batch *first = rdd_take(rdd_generate(context, endless, 1), 5000);
    CHECK_OK(context, first && first->count == 5000 && RDD_GET(first, i64, 1, 4999) == 4999);
    rdd_batch_free(first);
}

static const char *const CALLS[] = {"rdd_emit",    "rdd_random",   "rdd_uniform", "rdd_scratch",
                                    "rdd_add_i64", "rdd_c_string", "rdd_add_f64", "its own words"};

struct thread_work {
    rdd_task *task;
    labelled *output;
};

static void *make_call(void *argument) {
    const struct thread_work *work = argument;
    rdd_task *task = work->task;
    switch (*(const size_t *)rdd_env(task)) {
    case 0: emit_digits(work->output, 1); break;
    case 1: rdd_random(task); break;
    case 2: rdd_uniform(task); break;
    case 3: memset(rdd_scratch(task, 100), 1, 100); break;
    case 4: rdd_add_i64(task, (rdd_accumulator){1}, 1); break;
    case 5: CHECK(strcmp(rdd_c_string(task, rdd_text("text")), "text") == 0); break;
    case 6: rdd_add_f64(task, (rdd_accumulator){1}, 1); break;
    default: rdd_fail(task, "its own words");
    }
    return NULL;
}

RDD_MAP(in_threads, (i64, n), (bytes, i64)) {
    struct thread_work work = {task, rdd_output(labelled)};
    pthread_t threads[2];
    for (size_t i = 0; i < 2; i++) CHECK(pthread_create(&threads[i], NULL, make_call, &work) == 0);
    rdd_emit(rdd_text("own"), n);
    for (size_t i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

static void other_threads(rdd_context *context, char **arguments) {
    (void)arguments;
    for (size_t call = 0; call < sizeof CALLS / sizeof *CALLS; call++) {
        rdd *made = rdd_map(rdd_range(context, 0, 4, 1, 2), RDD_WITH(in_threads, call));
        CHECK_EQUAL(rdd_count(made), -1);
        CHECK_ERROR(context, CALLS[call]);
    }
}

RDD_MAP(draw, (i64, n), (i64)) { rdd_emit((int64_t)(rdd_random(task) >> 8)); }
RDD_MAP(doubled, (i64, n), (i64)) { rdd_emit(2 * n); }

/* With an argument, it does unrelated work between the draws. */
static void draws(rdd_context *context, char **arguments) {
    int64_t last = 0;
    rdd *numbers = rdd_range(context, 0, 10, 1, 2);
    for (int round = 0; round < 3; round++) {
        if (arguments[0]) {
            rdd_count(rdd_range(context, 0, 10, 1, 2));
            rdd_count(rdd_map(numbers, doubled));
            rdd_count(rdd_map(rdd_range(context, 0, 77, 1, 2), draw));
        }
        int64_t sum = sum_of(context, rdd_map(numbers, draw));
        CHECK(sum != last);
        printf("%ld\n", last = sum);
    }
}

/* Sends each kind of parameter that an operator has, for Valgrind to look at. */
static void sort_cache_save(rdd_context *context, char **arguments) {
    rdd *pairs = rdd_flat_map(rdd_range(context, 0, 1000, 1, 3), digits);
    rdd *sorted = rdd_cache(rdd_sort_by_key(rdd_values(pairs), RDD_ASCENDING, 2));
    CHECK_EQUAL(sum_of(context, sorted), 13500);
    rdd *sums = rdd_reduce_by_key(rdd_sample(pairs, false, 1, 1), RDD_SUM, 2);
    CHECK_OK(context, rdd_count(rdd_join(pairs, sums, 2)) == 2890);
    CHECK_OK(context, rdd_save_text(sorted, "text") && rdd_save(sorted, arguments[0]));
    CHECK_OK(context, rdd_count(rdd_text_file(context, "text", 0)) == 2890);
}

RDD_MAP(repeated, (i64, n), (f64_array)) {
    double values[] = {(double)n, 1, 1};
    rdd_emit((rdd_f64_array){values, n < 100 ? 3 : 2});
}

RDD_AGGREGATE_BATCH(count_cells, (i64, total), (f64_array)) {
    rdd_matrix matrix = rdd_matrix_of(task, batch, 0, *(const size_t *)rdd_env(task));
    *total += (int64_t)(matrix.rows * matrix.columns);
}

/* -1 if it fails. */
static int64_t cells_of(rdd_context *context, int64_t rows, size_t first) {
    int64_t total = 0;
    rdd *arrays = rdd_map(rdd_range(context, 0, rows, 1, 1), repeated);
    bool ok = rdd_aggregate(arrays, RDD_ONE(i64, &total), RDD_WITH(count_cells, first), RDD_SUM);
    return ok ? total : -1;
}

static void matrices(rdd_context *context, char **arguments) {
    (void)arguments;
    CHECK_EQUAL(cells_of(context, 100, 1), 200);
    CHECK_EQUAL(cells_of(context, 101, 1), -1);
    CHECK_ERROR(context, "arrays of one length");
    CHECK_EQUAL(cells_of(context, 100, 4), -1);
    CHECK_ERROR(context, "at least 4 numbers");
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(helpers), SCENARIO(other_threads), SCENARIO(draws),
                        SCENARIO(matrices), SCENARIO(sort_cache_save));
}
