/* Times every operator and level on cached (i64, i64) pairs, in which each key comes about eight
 * times. Usage: operators RECORDS [PART]. Prints "NAME<TAB>seconds" for each whose name contains
 * PART. It makes and removes FOLDER. */
#include <rdd.h>

#include <ftw.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#define FOLDER "operators-scratch"

RDD_MAP(make_pair, (i64, n), (i64, i64)) {
    uint64_t keys = *(const uint64_t *)rdd_env(task);
    uint64_t bits = (uint64_t)n * 0x9e3779b97f4a7c15U;
    rdd_emit((int64_t)(((bits ^ bits >> 29) * 0xbf58476d1ce4e5b9U >> 20) % keys), n);
}
RDD_MAP(triple, (i64, n), (i64)) { rdd_emit(3 * n); }
RDD_MAP_BATCH(triple_batch, (i64), (i64)) {
    for (uint32_t i = 0; i < batch->count; i++) rdd_emit(3 * RDD_COLUMN(batch, i64, 0)[i]);
}
RDD_MAP(evens_twice, (i64, n), (i64)) {
    for (int i = 0; n % 2 == 0 && i < 2; i++) rdd_emit(n);
}
RDD_FILTER(is_even, (i64, n)) { return n % 2 == 0; }
RDD_FILTER_BATCH(is_even_batch, (i64)) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        kept[count] = i;
        count += RDD_COLUMN(batch, i64, 0)[i] % 2 == 0;
    }
    return count;
}
RDD_PARTITION(copy_all, (i64), (i64)) {
    for (int64_t n; rdd_next(&n);) rdd_emit(n);
}
RDD_ZIP(add_sides, (i64), (i64), (i64)) {
    for (int64_t a, b; rdd_next(&a) && rdd_next_right(&b);) rdd_emit(a + b);
}
RDD_REDUCE(plus, i64, a, b) { return a + b; }
RDD_AGGREGATE_BATCH(add_batch, (i64, total), (i64)) {
    for (uint32_t i = 0; i < batch->count; i++) *total += RDD_COLUMN(batch, i64, 0)[i];
}
RDD_GROUP(sum_group, (i64, key), (i64), (i64)) {
    for (int64_t n; rdd_next(&n);) key += n;
    rdd_emit(key);
}
RDD_MAP(two_keys, (i64, key, i64, value), (f64, i64)) { rdd_emit((double)(value % 1000), key); }
RDD_COMPARE(rising, i64, a, b) { return (a > b) - (a < b); }
RDD_PARTITIONER(by_remainder, (i64, key)) { return (uint64_t)key; }
RDD_FOREACH(add_to_total, (i64, n)) {
    rdd_add_i64(task, *(const rdd_accumulator *)rdd_env(task), n);
}

/* Small inputs are timed several times, for the best. */
static struct {
    const char *part;
    int runs, run;
    double start, best;
} timer = {.part = ""};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static bool another_run(const char *name) {
    if (!strstr(name, timer.part)) return false;
    timer.best = timer.run ? fmin(timer.best, now() - timer.start) : INFINITY;
    timer.start = now();
    if (timer.run++ < timer.runs) return true;
    printf("%s\t%.9f\n", name, timer.best);
    timer.run = 0;
    return false;
}

static void count(rdd *made) {
    rdd_count(made);
    rdd_release(made);
}

static rdd *copy_of(rdd *pairs) { return rdd_select(pairs, (uint32_t[]){0, 1}, 2); }

#define TIME(name) while (another_run(name))

static void time_narrow(rdd_context *context, rdd *numbers, rdd *pairs, int64_t records) {
    rdd *few = rdd_range(context, 0, 100, 1, 1);
    rdd *hundredth = rdd_range(context, 0, records / 100, 1, 0);
    TIME("map") count(rdd_map(numbers, triple));
    TIME("map, per batch") count(rdd_map(numbers, triple_batch));
    TIME("flat_map") count(rdd_flat_map(numbers, evens_twice));
    TIME("filter") count(rdd_filter(numbers, is_even));
    TIME("filter, per batch") count(rdd_filter(numbers, is_even_batch));
    TIME("map_partitions") count(rdd_map_partitions(numbers, copy_all));
    TIME("key_by") count(rdd_key_by(numbers, triple));
    TIME("map_values") count(rdd_map_values(pairs, triple));
    TIME("flat_map_values") count(rdd_flat_map_values(pairs, evens_twice));
    TIME("sample") count(rdd_sample(pairs, false, 0.5, 1));
    TIME("sample, with replacement") count(rdd_sample(pairs, true, 0.5, 1));
    TIME("random_split") {
        rdd *parts[2];
        rdd_random_split(pairs, (double[]){0.8, 0.2}, 2, 1, parts);
        for (int i = 0; i < 2; i++) count(parts[i]);
    }
    TIME("keys") count(rdd_keys(pairs));
    TIME("coalesce") count(rdd_coalesce(pairs, 2));
    TIME("pipe, through cat") count(rdd_pipe(numbers, "cat"));
    TIME("union") count(rdd_union(pairs, pairs));
    TIME("zip") count(rdd_zip(numbers, pairs));
    TIME("zip_partitions") count(rdd_zip_partitions(numbers, numbers, add_sides));
    TIME("zip_with_index") count(rdd_zip_with_index(numbers));
    TIME("cartesian") count(rdd_cartesian(hundredth, few));
}

static void time_wide(rdd *pairs, rdd *unique) {
    rdd_ref zero = RDD_ONE(i64, &(int64_t){0});
    TIME("repartition") count(rdd_repartition(pairs, 0));
    TIME("partition_by") count(rdd_partition_by(pairs, 0));
    TIME("partition_with") count(rdd_partition_with(pairs, by_remainder, 0));
    TIME("reduce_by_key, RDD_SUM") count(rdd_reduce_by_key(pairs, RDD_SUM, 0));
    TIME("reduce_by_key") count(rdd_reduce_by_key(pairs, plus, 0));
    TIME("aggregate_by_key") count(rdd_aggregate_by_key(pairs, zero, plus, plus, 0));
    TIME("combine_by_key") count(rdd_combine_by_key(pairs, triple, plus, plus, 0));
    TIME("distinct") count(rdd_distinct(pairs, 0));
    TIME("group_by_key") count(rdd_group_by_key(pairs, 0));
    TIME("map_groups") count(rdd_map_groups(pairs, sum_group, 0));
    TIME("cogroup") count(rdd_cogroup(pairs, unique, 0));
    TIME("join") count(rdd_join(pairs, unique, 0));
    TIME("left_outer_join") count(rdd_left_outer_join(pairs, unique, 0));
    TIME("right_outer_join") count(rdd_right_outer_join(unique, pairs, 0));
    TIME("subtract_by_key") count(rdd_subtract_by_key(pairs, unique, 0));
    TIME("full_outer_join") count(rdd_full_outer_join(unique, pairs, 0));
    TIME("subtract") count(rdd_subtract(pairs, unique, 0));
    TIME("intersection") count(rdd_intersection(pairs, unique, 0));
    TIME("sort_by_key") count(rdd_sort_by_key(pairs, RDD_ASCENDING, 0));
    TIME("sort_by, two keys") count(rdd_sort_by(pairs, two_keys, RDD_DESCENDING, 0));
    TIME("sort_with") count(rdd_sort_with(pairs, rising, 0));
}

static void time_actions(rdd_context *context, rdd *numbers, rdd *pairs) {
    rdd_accumulator total = rdd_accumulator_new(context);
    rdd_summary summary;
    TIME("count") rdd_count(pairs);
    TIME("collect") rdd_batch_free(rdd_collect(numbers));
    TIME("iterator") {
        rdd_iterator *iterator = rdd_iterator_new(numbers);
        while (rdd_iterator_next(iterator)) continue;
        rdd_iterator_free(iterator);
    }
    TIME("count_by_key") rdd_batch_free(rdd_count_by_key(pairs));
    TIME("reduce") rdd_batch_free(rdd_reduce(numbers, plus));
    TIME("fold, RDD_SUM") rdd_fold(numbers, RDD_ONE(i64, &(int64_t){0}), RDD_SUM);
    TIME("aggregate, per batch")
    rdd_aggregate(numbers, RDD_ONE(i64, &(int64_t){0}), add_batch, plus);
    TIME("stats") rdd_stats(numbers, &summary);
    TIME("top") rdd_batch_free(rdd_top(pairs, 10));
    TIME("take_ordered_with") rdd_batch_free(rdd_take_ordered_with(pairs, 10, rising));
    TIME("lookup") rdd_batch_free(rdd_lookup(pairs, RDD_ONE(i64, &(int64_t){7})));
    TIME("foreach, with an accumulator") rdd_foreach(numbers, RDD_WITH(add_to_total, total));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static const char *empty_folder(void) {
    nftw(FOLDER, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return FOLDER;
}

static void time_files(rdd_context *context, rdd *pairs) {
    const rdd_type *types[] = {RDD_TYPE(i64), RDD_TYPE(i64)};
    TIME("files: save_text") rdd_save_text(pairs, empty_folder());
    TIME("files: text_file") count(rdd_text_file(context, FOLDER, 0));
    TIME("files: save_text_gzip") rdd_save_text_gzip(pairs, empty_folder());
    TIME("files: save") rdd_save(pairs, empty_folder());
    TIME("files: load") count(rdd_load(context, FOLDER, types, 2));
    TIME("files: checkpoint") count(rdd_checkpoint(copy_of(pairs), empty_folder()));
    empty_folder();
}

/* Levels with several copies need as many executors, and the others are timed on one. */
static void time_levels(rdd_context *context, rdd *pairs) {
    bool replicating = rdd_executors(context, NULL, 0) > 1;
    for (uint32_t i = 1; i < RDD_NAMED_LEVEL_COUNT; i++) {
        rdd_level level = rdd_named_level(i);
        if ((rdd_level_copies(level) > 1) != replicating) continue;
        char name[64];
        snprintf(name, sizeof name, "store and read, %s", rdd_level_name(level));
        TIME(name) {
            rdd *copy = rdd_persist(copy_of(pairs), level);
            for (int pass = 0; pass < 2; pass++) rdd_batch_free(rdd_reduce(copy, RDD_SUM));
            rdd_release(copy);
        }
    }
}

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    int64_t records = argc > 1 ? strtoll(argv[1], NULL, 10) : 1000;
    if (argc > 2) timer.part = argv[2];
    timer.runs = records < 1000000 ? 10 : 1;
    uint64_t keys = (uint64_t)records / 8 + 1;
    rdd *numbers = rdd_cache(rdd_range(context, 0, records, 1, 0));
    rdd *pairs = rdd_cache(rdd_map(numbers, RDD_WITH(make_pair, keys)));
    rdd *unique = rdd_cache(rdd_zip_with_index(rdd_range(context, 0, (int64_t)keys, 1, 0)));
    rdd_count(pairs);
    rdd_count(unique);
    time_narrow(context, numbers, pairs, records);
    time_wide(pairs, unique);
    time_actions(context, numbers, pairs);
    time_files(context, pairs);
    time_levels(context, pairs);
    return rdd_stop(context);
}
