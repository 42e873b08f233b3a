/* Each operator and action on small inputs whose results are known, and on records of every shape.
 */
#include "support/check.h"

RDD_STRUCT(tag, (u8, kind), (f64, weight), (char, code, 3));
RDD_STRUCT(point, (i32, x), (f64, y, 2));

static rdd *numbers(rdd_context *context, int64_t count) {
    return rdd_range(context, 0, count, 1, 3);
}

static rdd *words_of(rdd_context *context, const char *text) {
    rdd_bytes words[32];
    size_t count = 0;
    for (rdd_bytes rest = rdd_text(text); rdd_next_field(&rest, &words[count]);) count++;
    return rdd_parallelize(context, RDD_ITEMS(bytes, words), count, 3);
}

/* Records as text: columns joined by colons, and records by spaces. Frees the batch. */
static void expect_at(rdd_context *context, rdd_batch *rows, const char *wanted, int line) {
    check_that(rows, __FILE__, line, "%s", rdd_error(context));
    char got[1024] = "";
    FILE *text = fmemopen(got, sizeof got, "w");
    for (uint32_t row = 0; row < rows->count; row++) {
        for (uint32_t i = 0; i < rows->column_count; i++) {
            rdd_bytes cell = rdd_cell(&rows->columns[i], row);
            fputs(i ? ":" : row ? " " : "", text);
            if (rows->columns[i].nulls && rows->columns[i].nulls[row])
                fputs("-", text);
            else if (rows->types[i].kind == RDD_KIND_CHAR)
                fwrite(cell.data, 1, cell.size, text);
            else if (rows->types[i].kind == RDD_KIND_F64)
                fprintf(text, "%g", RDD_AT(rows, f64, i, row));
            for (size_t at = 0; rows->types[i].kind == RDD_KIND_I64 && at < cell.size / 8; at++)
                if (!rows->columns[i].nulls || !rows->columns[i].nulls[row])
                    fprintf(text, at ? ",%ld" : "%ld",
                            ((const int64_t *)(const void *)cell.data)[at]);
        }
    }
    fclose(text);
    rdd_batch_free(rows);
    check_that(strcmp(got, wanted) == 0, __FILE__, line, "got \"%s\", not \"%s\"", got, wanted);
}

#define EXPECT(rows, wanted) expect_at(context, rows, wanted, __LINE__)
#define EXPECT_ALL(source, wanted) EXPECT(rdd_collect(source), wanted)
#define EXPECT_SORTED(source, wanted) EXPECT(rdd_take_ordered(source, 100), wanted)

RDD_MAP(parity, (i64, n), (i64)) { rdd_emit(n % 2); }
RDD_MAP(length, (bytes, word), (i64)) { rdd_emit((int64_t)word.size); }
RDD_MAP_BATCH(doubled, (i64), (i64)) {
    for (uint32_t i = 0; i < batch->count; i++) rdd_emit(2 * RDD_COLUMN(batch, i64, 0)[i]);
}
RDD_FILTER_BATCH(first_of_batch, (i64)) {
    kept[0] = 0;
    return batch->count > 0;
}
RDD_PARTITION(with_partition, (i64), (i64, i64)) {
    for (int64_t n; rdd_next(&n);) rdd_emit(rdd_partition_index(task), n);
}
RDD_ZIP(add_sides, (i64), (bytes), (i64)) {
    int64_t n;
    for (rdd_bytes word; rdd_next(&n) && rdd_next_right(&word);) rdd_emit(n + (int64_t)word.size);
}
RDD_GENERATE(forever, (i64)) {
    for (int64_t n = 0; rdd_emit(n);) n++;
}

static void narrow(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *six = numbers(context, 6);
    rdd *words = words_of(context, "a bb ccc a bb a");
    EXPECT_ALL(rdd_range(context, 10, 0, -4, 5), "10 6 2");
    EXPECT_ALL(rdd_range(context, INT64_MIN, INT64_MAX, INT64_MAX, 2),
               "-9223372036854775808 -1 9223372036854775806");
    EXPECT_ALL(rdd_map(six, doubled), "0 2 4 6 8 10");
    EXPECT_ALL(rdd_filter(six, first_of_batch), "0 2 4");
    EXPECT_ALL(rdd_map_partitions(six, with_partition), "0:0 0:1 1:2 1:3 2:4 2:5");
    EXPECT_ALL(rdd_key_by(words, length), "1:a 2:bb 3:ccc 1:a 2:bb 1:a");
    EXPECT_ALL(rdd_zip_with_index(words), "a:0 bb:1 ccc:2 a:3 bb:4 a:5");
    EXPECT_ALL(rdd_zip_partitions(six, words, add_sides), "1 3 5 4 6 6");
    EXPECT_ALL(rdd_select(rdd_zip(six, words), (uint32_t[]){1, 1}, 2),
               "a:a bb:bb ccc:ccc a:a bb:bb a:a");
    EXPECT_SORTED(rdd_cartesian(numbers(context, 2), words_of(context, "x y")), "0:x 0:y 1:x 1:y");
    CHECK_EQUAL(rdd_count(rdd_cartesian(numbers(context, 7000), numbers(context, 300))), 2100000);
    EXPECT(rdd_take(rdd_map_partitions(rdd_generate(context, forever, 2), with_partition), 2),
           "0:0 0:1");
}

RDD_REDUCE(longer, bytes, a, b) { return b.size > a.size ? b : a; }
RDD_COMPARE(longest_first, bytes, a, b) { return (int)b.size - (int)a.size; }
RDD_AGGREGATE(append, (bytes, text), (bytes, word)) {
    char *joined = rdd_scratch(task, text->size + word.size);
    memcpy(joined, text->data, text->size);
    memcpy(joined + text->size, word.data, word.size);
    *text = (rdd_bytes_state){joined, text->size + word.size};
}
RDD_AGGREGATE(count_length, (i64_array, counts), (bytes, word)) { counts->items[word.size]++; }

static void actions(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *words = words_of(context, "bb a ccc a bb a");
    EXPECT(rdd_first(words), "bb");
    EXPECT(rdd_take(words, 0), "");
    EXPECT(rdd_take(words, 5), "bb a ccc a bb");
    EXPECT(rdd_take(words, 99), "bb a ccc a bb a");
    EXPECT(rdd_top(words, 2), "ccc bb");
    EXPECT(rdd_top(numbers(context, 100000), 2), "99999 99998");
    EXPECT(rdd_take_ordered_with(words, 3, longest_first), "ccc bb bb");
    EXPECT(rdd_reduce(words, longer), "ccc");
    EXPECT(rdd_reduce(words, append), "bbacccabba");
    EXPECT(rdd_reduce(words, RDD_MIN), "a");
    EXPECT(rdd_count_by_value(words_of(context, "x x x")), "x:3");
    EXPECT(rdd_count_by_key(rdd_key_by(words_of(context, "x y z"), length)), "1:3");
    rdd *by_length = rdd_key_by(words, length);
    EXPECT(rdd_lookup(by_length, RDD_ONE(i64, &(int64_t){2})), "bb bb");
    EXPECT(rdd_lookup(by_length, RDD_ONE(i64, &(int64_t){9})), "");
    rdd *spread = rdd_cache(rdd_partition_by(by_length, 5));
    EXPECT(rdd_lookup(spread, RDD_ONE(i64, &(int64_t){1})), "a a a");
    rdd_storage *status = rdd_storage_status(spread);
    CHECK_EQUAL(status->cached_partitions, 1);
    free(status);
    rdd *places = rdd_zip_with_index(words);
    rdd_bytes word = rdd_text("bb");
    EXPECT(rdd_lookup(rdd_partition_by(places, 50), RDD_ONE(bytes, &word)), "0 4");
    EXPECT(rdd_lookup(rdd_sort_by_key(places, RDD_DESCENDING, 3), RDD_BYTES("bb", 2)), "0 4");

    char printed[64] = "";
    FILE *stream = fmemopen(printed, sizeof printed, "w");
    rdd_batch *best = rdd_batch_print(rdd_top(places, 2), stream);
    fclose(stream);
    CHECK(strcmp(printed, "ccc\t2\nbb\t4\n") == 0);
    EXPECT_ALL(rdd_parallelize_batch(context, best, 3), "ccc:2 bb:4");
    rdd_batch_free(best);

    /* As in Spark, the zero counts once per partition and once more. */
    int64_t total = 100;
    CHECK_OK(context, rdd_fold(numbers(context, 5), RDD_ONE(i64, &total), RDD_SUM));
    CHECK_EQUAL(total, 410);
    int64_t counts[4] = {0};
    CHECK_OK(context, rdd_aggregate(words, RDD_MANY(i64, counts, 4), count_length, RDD_SUM));
    CHECK(counts[0] == 0 && counts[1] == 3 && counts[2] == 2 && counts[3] == 1);
    int64_t again[4] = {0};
    rdd_i64_array array = {again, 4};
    CHECK_OK(context, rdd_aggregate(words, RDD_ONE(i64_array, &array), count_length, RDD_SUM));
    CHECK(memcmp(again, counts, sizeof counts) == 0);

    rdd_summary summary;
    CHECK_OK(context, rdd_stats(rdd_range(context, 1000000001, 1000000006, 1, 4), &summary));
    CHECK(summary.count == 5 && summary.min == 1000000001 && summary.max == 1000000005);
    CHECK_NEAR(summary.mean - 1e9, 3);
    CHECK_NEAR(summary.variance, 2);
    CHECK_NEAR(summary.sample_variance, 2.5);

    rdd_iterator *iterator = rdd_iterator_new(rdd_range(context, 0, 2, 1, 5));
    for (int64_t n = 0; n < 2; n++) CHECK_EQUAL(RDD_GET(rdd_iterator_next(iterator), i64, 0, 0), n);
    CHECK_OK(context, !rdd_iterator_next(iterator));
    rdd_iterator_free(iterator);
}

RDD_MAP(join_list, (bytes_list, words), (bytes)) {
    char text[64];
    size_t size = 0;
    for (rdd_bytes word; rdd_next_bytes(&words, &word); text[size++] = '+') {
        memcpy(text + size, word.data, word.size);
        size += word.size;
    }
    rdd_emit(((rdd_bytes){text, size}));
}

static void pairs(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *left = rdd_key_by(words_of(context, "a bb cc"), length);
    rdd *right = rdd_key_by(words_of(context, "xx yyy"), length);
    EXPECT_SORTED(rdd_join(left, right, 0), "2:bb:xx 2:cc:xx");
    rdd *outer = rdd_full_outer_join(left, right, 0);
    EXPECT_SORTED(outer, "1:a:- 2:bb:xx 2:cc:xx 3:-:yyy");
    EXPECT_SORTED(rdd_join(rdd_values(outer), rdd_zip_with_index(rdd_values(left)), 0),
                  "a:-:0 bb:xx:1 cc:xx:2");
    EXPECT_SORTED(rdd_subtract_by_key(left, right, 0), "1:a");
    EXPECT_SORTED(rdd_map_values(rdd_group_by_key(left, 0), join_list), "1:a+ 2:bb+cc+");
    EXPECT_SORTED(rdd_aggregate_by_key(left, RDD_BYTES("", 0), append, append, 0), "1:a 2:bbcc");
    rdd *by_parity = rdd_key_by(numbers(context, 5), parity);
    EXPECT_SORTED(rdd_cogroup(by_parity, rdd_key_by(numbers(context, 1), parity), 0),
                  "0:0,2,4:0 1:1,3:");
    EXPECT_SORTED(rdd_reduce_by_key(rdd_zip_with_index(by_parity), RDD_MAX, 0), "0:4:4 1:3:3");
}

/* The padding differs from record to record, and so does the sign of the zero. */
RDD_MAP(dirty_tag, (i64, n), (tag, point)) {
    tag key;
    memset(&key, (int)n, sizeof key);
    key.kind = (uint8_t)(n % 2);
    key.weight = n % 3 ? 0.0 : -0.0;
    memcpy(key.code, "abc", 3);
    rdd_emit(key, ((point){1, {(double)n, 0.5}}));
}

static void keys(rdd_context *context, char **arguments) {
    (void)arguments;
    double reals[] = {NAN, 0.0, -INFINITY, -NAN, -0.0, 2.5, -1};
    rdd *odd_numbers = rdd_parallelize(context, RDD_ITEMS(f64, reals), 7, 3);
    CHECK_EQUAL(rdd_count(rdd_distinct(odd_numbers, 0)), 5);
    EXPECT_ALL(rdd_sort_by_key(odd_numbers, RDD_ASCENDING, 3), "-inf -1 0 -0 2.5 nan -nan");
    EXPECT(rdd_reduce(odd_numbers, RDD_MIN), "-inf");

    rdd *tagged = rdd_map(numbers(context, 100), dirty_tag);
    rdd_batch *sums =
        rdd_collect(rdd_sort_by_key(rdd_reduce_by_key(tagged, RDD_SUM, 4), RDD_DESCENDING, 0));
    CHECK_OK(context, sums && sums->count == 2);
    point odd = RDD_GET(sums, point, 1, 0);
    CHECK(RDD_GET(sums, tag, 0, 0).kind == 1 && odd.x == 50 && odd.y[0] == 2500 && odd.y[1] == 25);
    CHECK_EQUAL(rdd_cell(sums->columns, 0).data[1], 0);
    rdd_batch_free(sums);

    rdd_i64_array arrays[] = {{(int64_t[]){1, -2}, 2},
                              {NULL, 0},
                              {(int64_t[]){1}, 1},
                              {(int64_t[]){-1, 5}, 2},
                              {(int64_t[]){1, -2}, 2}};
    EXPECT_SORTED(rdd_distinct(rdd_parallelize(context, RDD_ITEMS(i64_array, arrays), 5, 2), 0),
                  " -1,5 1 1,-2");
}

static void sampling(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *many = numbers(context, 100000);
    int64_t tenth = rdd_count(rdd_sample(many, false, 0.1, 7));
    CHECK(llabs(tenth - 10000) < 500);
    CHECK_EQUAL(rdd_count(rdd_sample(many, false, 0.1, 7)), tenth);
    CHECK(rdd_count(rdd_sample(many, false, 0.1, 8)) != tenth);
    CHECK(llabs(rdd_count(rdd_sample(many, true, 2.5, 7)) - 250000) < 2500);
    CHECK(llabs(rdd_count(rdd_sample(numbers(context, 100), true, 3000, 7)) - 300000) < 2500);
    CHECK_EQUAL(rdd_count(rdd_sample(many, false, 1, 7)), 100000);
    CHECK_EQUAL(rdd_count(rdd_sample(many, true, 0, 7)), 0);
}

static void *open_executor(rdd_task *task) {
    printf("executor %u set up\n", rdd_executor_id(task));
    return strdup("shared");
}
static void close_executor(void *state) {
    printf("%s state torn down\n", (char *)state);
    free(state);
}
static void *open_partition(rdd_task *task) {
    CHECK(strcmp(rdd_executor_state(task), "shared") == 0);
    return calloc(1, sizeof(int64_t));
}
static void close_partition(void *state, rdd_task *task) {
    rdd_add_i64(task, *(const rdd_accumulator *)rdd_env(task), *(int64_t *)state);
    free(state);
}
RDD_FOREACH(sum_in_state, (i64, n)) { *(int64_t *)rdd_partition_state(task) += n; }
RDD_MAP(letter, (i64, n), (bytes)) {
    rdd_bytes alphabet = rdd_broadcast_value(task, 0);
    if (alphabet.data) rdd_emit(((rdd_bytes){alphabet.data + n, 1}));
}
RDD_GENERATE(draw, (i64)) { rdd_emit((int64_t)rdd_random(task)); }
RDD_PARTITION(use_big_stack, (i64), (i64)) {
    volatile char local[8000000];
    local[0] = local[sizeof local - 1] = 1;
    for (int64_t n; rdd_next(&n);) rdd_emit(n + local[0]);
}

/* Tries every length, since at one of them the terminator is what makes the scratch memory move. */
RDD_GENERATE(terminate_scratch, (i64)) {
    size_t right = 0;
    for (size_t size = 1; size <= 1000; size++) {
        rdd_bytes text = {memset(rdd_scratch(task, size), 'x', size), size};
        right += strspn(rdd_c_string(task, text), "x") == size;
    }
    rdd_emit((int64_t)right);
}

static void handles(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd_accumulator total = rdd_accumulator_new(context);
    rdd_hooks hooks = {open_executor, close_executor, open_partition, close_partition};
    rdd_fn summing = rdd_with_hooks(RDD_WITH(sum_in_state, total), hooks);
    CHECK_OK(context, rdd_foreach(rdd_range(context, 0, 101, 1, 8), summing));
    CHECK_EQUAL(rdd_accumulator_i64(context, total), 5050);

    rdd_broadcast *alphabet = rdd_broadcast_new(context, "abcdef", 6);
    rdd *letters = rdd_map(numbers(context, 4), rdd_with_broadcast(letter, alphabet));
    rdd_broadcast_release(alphabet);
    EXPECT_ALL(letters, "a b c d");

    EXPECT_ALL(rdd_generate(context, terminate_scratch, 1), "1000");
    rdd *drawn = rdd_generate(context, draw, 4);
    CHECK_EQUAL(rdd_count(rdd_distinct(rdd_union(drawn, drawn), 0)), 4);
    rdd *deep = rdd_map_partitions(numbers(context, 2), use_big_stack);
    EXPECT_ALL(rdd_map_partitions(deep, use_big_stack), "2 3");

    rdd *grouped = rdd_set_name(rdd_group_by_key(rdd_key_by(letters, length), 2), "by length");
    rdd_print_lineage(rdd_cache(rdd_join(grouped, grouped, 0)), stdout);
}

RDD_MAP(twice, (i64, n), (i64)) {
    rdd_emit(n);
    rdd_emit(n);
}
RDD_MAP(none_then_two, (i64, n), (i64)) {
    for (int64_t i = 0; i < n % 2 * 2; i++) rdd_emit(n);
}
RDD_FILTER(refuse_three, (i64, n)) {
    if (n == 3) rdd_fail(task, "%d is not allowed", (int)n);
    return true;
}

#define EXPECT_ERROR(source, part) (CHECK_EQUAL(rdd_count(source), -1), CHECK_ERROR(context, part))

static void errors(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *six = numbers(context, 6);
    rdd *words = words_of(context, "a b");
    rdd *mismatch = rdd_map(six, length);
    EXPECT_ERROR(mismatch, "map: length takes (bytes), but would be given (i64) (at operators.c:");
    EXPECT_ERROR(
        rdd_distinct(rdd_sort_by_key(rdd_cache(rdd_join(mismatch, six, 0)), RDD_ASCENDING, 0), 0),
        "length takes (bytes)");
    EXPECT_ERROR(rdd_filter(six, parity), "needs a function defined with RDD_FILTER");
    EXPECT_ERROR(rdd_map(six, twice), "exactly one record");
    EXPECT_ERROR(rdd_key_by(six, twice), "exactly one record");
    EXPECT_ERROR(rdd_key_by(rdd_range(context, 0, 2, 1, 1), none_then_two), "exactly one record");
    EXPECT_ERROR(rdd_filter(six, refuse_three), "3 is not allowed");
    EXPECT_ERROR(rdd_map(six, letter), "no broadcast 0");
    EXPECT_ERROR(rdd_union(six, words), "cannot match records of (i64) with records of (bytes)");
    EXPECT_ERROR(rdd_zip(six, words), "same number of records");
    EXPECT_ERROR(rdd_zip(six, rdd_coalesce(six, 2)), "not 3 and 2");
    EXPECT_ERROR(rdd_reduce_by_key(six, RDD_SUM, 0), "needs keys with values");
    EXPECT_ERROR(rdd_reduce_by_key(rdd_key_by(words, length), RDD_SUM, 0),
                 "cannot combine (bytes)");
    EXPECT_ERROR(rdd_sort_by_key(six, true, 0), "RDD_ASCENDING or RDD_DESCENDING");
    EXPECT_ERROR(rdd_sort_by(six, parity, false, 0), "RDD_ASCENDING or RDD_DESCENDING");
    EXPECT_ERROR(rdd_parallelize(context, RDD_BYTES("a", 1), 1, 0), "RDD_ITEMS");
    EXPECT_ERROR(rdd_parallelize_batch(context, NULL, 0), "an action that succeeded");
    EXPECT_ERROR(rdd_range(context, 0, 1, 0, 0), "step");
    EXPECT_ERROR(rdd_select(six, NULL, 0), "at least one column");
    EXPECT_ERROR(rdd_repartition(six, UINT32_MAX), "at most");
    EXPECT_ERROR(rdd_sample(six, false, 1.5, 0), "fraction");
    EXPECT_ERROR(rdd_persist(rdd_cache(numbers(context, 1)), RDD_DISK_ONLY), "rdd_unpersist");
    CHECK(!rdd_reduce(numbers(context, 0), RDD_SUM));
    CHECK_ERROR(context, "is empty");
    CHECK(!rdd_collect(numbers(context, 1000000)));
    CHECK_ERROR(context, "RDD_MAX_RESULT_SIZE");
    CHECK_OK(context, rdd_count(six) == 6);
}

RDD_PARTITION(copy_all, (i64), (i64)) {
    for (int64_t n; rdd_next(&n);) rdd_emit(n);
}

static void too_deep(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *first = rdd_map_partitions(rdd_range(context, 0, 3, 1, 1), copy_all);
    rdd *chain = first;
    for (int i = 0; i < 40000; i++) chain = rdd_map_partitions(chain, copy_all);
    EXPECT_ERROR(chain, "cut the chain with rdd_checkpoint");
    CHECK_EQUAL(rdd_count(first), 3);
}

RDD_COMPARE(by_last_digit, i64, a, b) { return (int)(a % 10 - b % 10); }
RDD_COMPARE(never_equal, i64, a, b) { return a % 10 < b % 10 ? -1 : 1; }
RDD_COMPARE(never_equal_below, i64, a, b) { return a % 10 <= b % 10 ? -1 : 1; }
RDD_COMPARE(as_boolean, i64, a, b) { return a > b; }

static void comparators(rdd_context *context, char **arguments) {
    (void)arguments;
    enum { COUNT = 50000, EACH = COUNT / 10 };
    const rdd_fn styles[] = {by_last_digit, never_equal, never_equal_below};
    for (size_t style = 0; style < sizeof styles / sizeof *styles; style++) {
        rdd_batch *rows = rdd_collect(rdd_sort_with(numbers(context, COUNT), styles[style], 4));
        CHECK_OK(context, rows && rows->count == COUNT);
        for (uint32_t i = 0; i < COUNT; i++)
            CHECK_EQUAL(RDD_AT(rows, i64, 0, i), i % EACH * 10 + i / EACH);
        rdd_batch_free(rows);
    }
    EXPECT_ERROR(rdd_sort_with(numbers(context, COUNT), as_boolean, 1), "opposite signs");
}

static void unhandled(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd_count(rdd_filter(numbers(context, 6), refuse_three));
    rdd_persist(rdd_cache(numbers(context, 1)), RDD_DISK_ONLY);
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(narrow), SCENARIO(actions), SCENARIO(pairs),
                        SCENARIO(keys), SCENARIO(sampling), SCENARIO(handles), SCENARIO(errors),
                        SCENARIO(too_deep), SCENARIO(comparators), SCENARIO(unhandled));
}
