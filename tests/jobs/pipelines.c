/* Builds random pipelines over (i64, i64) pairs, and checks each against a plain sequential model.
 * Usage: pipelines FIRST_SEED SEEDS RECORDS [kills] */
#include "support/check.h"

#include <signal.h>

typedef struct {
    int64_t key, value;
} pair;

/* An RDD and what it should hold. */
typedef struct {
    rdd *rdd;
    pair *pairs;
    size_t count, capacity;
    bool ordered; /* the model has the RDD's order, not only its records */
} modelled;

enum { MISSING = -7, MODULUS = 1000003, MOST_STEPS = 6 };

static rdd_context *context;
static uint64_t state;
static size_t most_records;
static bool with_kills;

static uint64_t below(uint64_t bound) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 24) % bound;
}

static uint32_t some_partitions(void) { return below(3) ? (uint32_t)below(9) : 0; }

static void add(modelled *to, int64_t key, int64_t value) {
    if (to->count == to->capacity) {
        to->capacity = 2 * to->capacity + 16;
        to->pairs = realloc(to->pairs, to->capacity * sizeof *to->pairs);
        CHECK(to->pairs);
    }
    to->pairs[to->count++] = (pair){key, value};
}

static void modelled_free(modelled *done) {
    rdd_release(done->rdd);
    free(done->pairs);
}

static int by_pair(const void *left, const void *right) {
    const pair *a = left;
    const pair *b = right;
    if (a->key != b->key) return a->key < b->key ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

static void sort_model(modelled *model) {
    if (model->count) qsort(model->pairs, model->count, sizeof(pair), by_pair);
    model->ordered = false;
}

static size_t key_end(const modelled *model, size_t at, int64_t key) {
    while (at < model->count && model->pairs[at].key == key) at++;
    return at;
}

static int64_t blend(int64_t a, int64_t b) { return (a * 31 + b) % MODULUS; }

/* Releases `used`, and returns the RDD that was made from it. */
static rdd *release_and_return(rdd *used, rdd *made) {
    rdd_release(used);
    return made;
}

static modelled source(void) {
    modelled made = {.ordered = true};
    size_t count = below(4) ? below(most_records) : below(5);
    uint64_t keys = below(3) ? 1 + count : 1 + below(50);
    bool hot = below(4) == 0;
    int64_t *columns = calloc(2 * count + 1, sizeof *columns);
    CHECK(columns);
    for (size_t i = 0; i < count; i++) {
        columns[i] = hot && below(2) ? 3 : (int64_t)below(keys) - (int64_t)keys / 2;
        columns[count + i] = (int64_t)below(100);
        add(&made, columns[i], columns[count + i]);
    }
    made.rdd = rdd_parallelize_pairs(context, RDD_ITEMS(i64, columns),
                                     RDD_ITEMS(i64, columns + count), count, some_partitions());
    free(columns);
    return made;
}

RDD_MAP(swap, (i64, key, i64, value), (i64, i64)) { rdd_emit(blend(key, value), key); }
RDD_FILTER(is_kept, (i64, key, i64, value)) { return (key + value) % 3 != 0; }
RDD_MAP(repeat, (i64, value), (i64)) {
    for (int64_t i = 0; i < value % 3; i++) rdd_emit(value + i);
}
RDD_PARTITION(negate, (i64, i64), (i64, i64)) {
    for (int64_t key, value; rdd_next(&key, &value);) rdd_emit(-key, value);
}

static modelled step_map(modelled *in) {
    modelled out = {rdd_map(in->rdd, swap), .ordered = in->ordered};
    for (size_t i = 0; i < in->count; i++)
        add(&out, blend(in->pairs[i].key, in->pairs[i].value), in->pairs[i].key);
    return out;
}

static modelled step_filter(modelled *in) {
    modelled out = {rdd_filter(in->rdd, is_kept), .ordered = in->ordered};
    for (size_t i = 0; i < in->count; i++)
        if ((in->pairs[i].key + in->pairs[i].value) % 3)
            add(&out, in->pairs[i].key, in->pairs[i].value);
    return out;
}

static modelled step_flat_map_values(modelled *in) {
    modelled out = {rdd_flat_map_values(in->rdd, repeat), .ordered = in->ordered};
    for (size_t i = 0; i < in->count; i++)
        for (int64_t copy = 0; copy < in->pairs[i].value % 3; copy++)
            add(&out, in->pairs[i].key, in->pairs[i].value + copy);
    return out;
}

static modelled step_map_partitions(modelled *in) {
    modelled out = {rdd_map_partitions(in->rdd, negate), .ordered = in->ordered};
    for (size_t i = 0; i < in->count; i++) add(&out, -in->pairs[i].key, in->pairs[i].value);
    return out;
}

static modelled copy_as(rdd *made, const modelled *in, bool ordered) {
    modelled out = {made, .ordered = ordered};
    for (size_t i = 0; i < in->count; i++) add(&out, in->pairs[i].key, in->pairs[i].value);
    return out;
}

RDD_PARTITIONER(by_tens, (i64, key)) { return (uint64_t)(key / 10); }

static modelled step_move(modelled *in) {
    switch (below(4)) {
    case 0: return copy_as(rdd_coalesce(in->rdd, some_partitions()), in, in->ordered);
    case 1: return copy_as(rdd_repartition(in->rdd, some_partitions()), in, false);
    case 2: return copy_as(rdd_partition_by(in->rdd, some_partitions()), in, false);
    default: return copy_as(rdd_partition_with(in->rdd, by_tens, some_partitions()), in, false);
    }
}

static modelled step_union(modelled *in) {
    modelled other = source();
    modelled out = copy_as(rdd_union(in->rdd, other.rdd), in, in->ordered);
    for (size_t i = 0; i < other.count; i++) add(&out, other.pairs[i].key, other.pairs[i].value);
    modelled_free(&other);
    return out;
}

static modelled step_split_and_rejoin(modelled *in) {
    rdd *parts[2];
    rdd_random_split(in->rdd, (double[]){1, 3}, 2, below(100), parts);
    return copy_as(
        release_and_return(parts[0], release_and_return(parts[1], rdd_union(parts[0], parts[1]))),
        in, false);
}

static modelled step_unzip_and_zip(modelled *in) {
    rdd *keys = rdd_keys(in->rdd);
    rdd *values = rdd_values(in->rdd);
    return copy_as(release_and_return(keys, release_and_return(values, rdd_zip(keys, values))), in,
                   in->ordered);
}

RDD_MAP(counted, (i64, key, i64, value), (i64, i64)) {
    rdd_add_i64(task, *(const rdd_accumulator *)rdd_env(task), 1);
    rdd_emit(key, value);
}

/* A persisted RDD that the rest of the pipeline reads by two paths. */
static struct diamond {
    rdd *shared;
    rdd_accumulator seen;
    size_t records;
} diamonds[MOST_STEPS];
static size_t diamond_count;

static modelled step_diamond(modelled *in) {
    /* These levels drop no block for lack of memory, except the last two. */
    static const rdd_level levels[] = {RDD_MEMORY_AND_DISK, RDD_MEMORY_AND_DISK_SER,
                                       RDD_DISK_ONLY_2, RDD_AUTO, RDD_AUTO_2};
    rdd_accumulator seen = rdd_accumulator_new(context);
    modelled shared = *in;
    shared.rdd = rdd_persist(rdd_map(in->rdd, RDD_WITH(counted, seen)), levels[below(5)]);
    diamonds[diamond_count++] = (struct diamond){shared.rdd, seen, in->count};
    return below(2) ? step_unzip_and_zip(&shared) : step_split_and_rejoin(&shared);
}

static void check_diamonds(const char *story) {
    while (diamond_count) {
        struct diamond diamond = diamonds[--diamond_count];
        CHECK_THAT(rdd_accumulator_i64(context, diamond.seen) == (int64_t)diamond.records,
                   "%s: a persisted RDD did not count once", story);
        rdd_storage *status = rdd_storage_status(diamond.shared);
        CHECK_THAT(with_kills || status->level & RDD_AUTOMATIC ||
                       status->times_computed == status->partitions,
                   "%s: a block was computed twice", story);
        free(status);
        rdd_release(diamond.shared);
    }
}

RDD_REDUCE(plus, i64, a, b) { return a + b; }
RDD_MAP(same, (i64, value), (i64)) { rdd_emit(value); }
RDD_MAP(sum_array, (i64_array, values), (i64)) {
    int64_t sum = 0;
    for (size_t i = 0; i < values.count; i++) sum += values.items[i];
    rdd_emit(sum);
}
RDD_GROUP(sum_stream, (i64, key), (i64), (i64, i64)) {
    int64_t sum = 0;
    for (int64_t value; rdd_next(&value);) sum += value;
    rdd_emit(key, sum);
}
/* Texts of one to forty bytes, so that keys are short, long, and alike in their first bytes. */
RDD_MAP(key_as_text, (i64, key, i64, value), (bytes, i64)) {
    char text[64];
    int size = snprintf(text, sizeof text, "%*lld", (int)(llabs(key) % 40), (long long)key);
    rdd_emit(((rdd_bytes){text, (size_t)size}), value);
}
RDD_MAP(key_as_number, (bytes, key, i64, value), (i64, i64)) {
    rdd_emit(strtoll(rdd_c_string(task, key), NULL, 10), value);
}

static rdd *sum_some_way(rdd *pairs) {
    uint32_t partitions = some_partitions();
    rdd *between;
    switch (below(7)) {
    case 0: return rdd_reduce_by_key(pairs, RDD_SUM, partitions);
    case 1: return rdd_reduce_by_key(pairs, plus, partitions);
    case 2:
        return rdd_aggregate_by_key(pairs, RDD_ONE(i64, &(int64_t){0}), plus, RDD_SUM, partitions);
    case 3: return rdd_combine_by_key(pairs, same, plus, plus, partitions);
    case 4: return rdd_map_groups(pairs, sum_stream, partitions);
    case 5:
        between = rdd_group_by_key(pairs, partitions);
        return release_and_return(between, rdd_map_values(between, sum_array));
    default:
        between = rdd_map(pairs, key_as_text);
        between = release_and_return(between,
                                     below(2) ? rdd_sort_by_key(between, RDD_ASCENDING, partitions)
                                              : rdd_retain(between));
        between = release_and_return(between, rdd_reduce_by_key(between, RDD_SUM, partitions));
        return release_and_return(between, rdd_map(between, key_as_number));
    }
}

RDD_MAP(wrap, (i64, value), (i64)) { rdd_emit(value % MODULUS); }

static modelled step_sum(modelled *in) {
    rdd *sums = sum_some_way(in->rdd);
    modelled out = {.rdd = release_and_return(sums, rdd_map_values(sums, wrap))};
    sort_model(in);
    for (size_t i = 0; i < in->count; i++) {
        if (i == 0 || in->pairs[i].key != in->pairs[i - 1].key) add(&out, in->pairs[i].key, 0);
        out.pairs[out.count - 1].value += in->pairs[i].value;
    }
    for (size_t i = 0; i < out.count; i++) out.pairs[i].value %= MODULUS;
    return out;
}

static modelled step_extreme(modelled *in) {
    bool largest = below(2);
    modelled out = {.rdd =
                        rdd_reduce_by_key(in->rdd, largest ? RDD_MAX : RDD_MIN, some_partitions())};
    sort_model(in);
    for (size_t at = 0, end; at < in->count; at = end) {
        end = key_end(in, at, in->pairs[at].key);
        add(&out, in->pairs[at].key, in->pairs[largest ? end - 1 : at].value);
    }
    return out;
}

static modelled step_distinct(modelled *in) {
    modelled out = {.rdd = rdd_distinct(in->rdd, some_partitions())};
    sort_model(in);
    for (size_t i = 0; i < in->count; i++)
        if (i == 0 || by_pair(&in->pairs[i], &in->pairs[i - 1]))
            add(&out, in->pairs[i].key, in->pairs[i].value);
    return out;
}

RDD_MAP(whole_record, (i64, key, i64, value), (i64, i64)) { rdd_emit(key, value); }
RDD_MAP(value_of, (i64, key, i64, value), (i64)) { rdd_emit(value); }
RDD_COMPARE(rising, i64, a, b) { return (a > b) - (a < b); }

/* By value and then by key gives the whole record's order only if sorting is stable. */
static modelled step_sort(modelled *in) {
    sort_model(in);
    if (below(3) == 0) {
        modelled out = {rdd_sort_by(in->rdd, whole_record, RDD_DESCENDING, some_partitions()),
                        .ordered = true};
        for (size_t i = in->count; i-- > 0;) add(&out, in->pairs[i].key, in->pairs[i].value);
        return out;
    }
    rdd *by_value = rdd_sort_by(in->rdd, value_of, RDD_ASCENDING, some_partitions());
    rdd *by_key = below(2) ? rdd_sort_by_key(by_value, RDD_ASCENDING, some_partitions())
                           : rdd_sort_with(by_value, rising, some_partitions());
    return copy_as(release_and_return(by_value, by_key), in, true);
}

RDD_MAP(blend_sides, (i64_opt, left, i64_opt, right), (i64)) {
    rdd_emit(blend(left.present ? left.value : MISSING, right.present ? right.value : MISSING));
}
RDD_MAP(cross_groups, (i64_array, left, i64_array, right), (i64)) {
    for (size_t i = 0; i < left.count; i++)
        for (size_t j = 0; j < right.count; j++) rdd_emit(blend(left.items[i], right.items[j]));
}

/* The inner join, with unmatched records of the sides that `kept` has a bit for. Gives up,
 * returning false, if that is too many records. */
static bool join_model(const modelled *left, const modelled *right, unsigned kept, modelled *out) {
    for (size_t l = 0, r = 0; l < left->count || r < right->count;) {
        bool left_first =
            r == right->count || (l < left->count && left->pairs[l].key < right->pairs[r].key);
        int64_t key = left_first ? left->pairs[l].key : right->pairs[r].key;
        size_t left_end = key_end(left, l, key);
        size_t right_end = key_end(right, r, key);
        if (out->count + (left_end - l) * (right_end - r) > 4 * most_records) return false;
        for (size_t i = l; i < left_end; i++)
            for (size_t j = r; j < right_end; j++)
                add(out, key, blend(left->pairs[i].value, right->pairs[j].value));
        for (size_t i = l; kept & 1 && r == right_end && i < left_end; i++)
            add(out, key, blend(left->pairs[i].value, MISSING));
        for (size_t j = r; kept & 2 && l == left_end && j < right_end; j++)
            add(out, key, blend(MISSING, right->pairs[j].value));
        l = left_end;
        r = right_end;
    }
    return true;
}

static modelled step_join(modelled *in) {
    static rdd *(*const JOINS[])(rdd *, rdd *, uint32_t) = {
        rdd_join, rdd_left_outer_join, rdd_right_outer_join, rdd_full_outer_join, rdd_cogroup};
    modelled other = source();
    if (below(2))
        other.rdd = release_and_return(other.rdd, rdd_partition_by(other.rdd, some_partitions()));
    bool swapped = below(2);
    modelled *left = swapped ? &other : in;
    modelled *right = swapped ? in : &other;
    sort_model(left);
    sort_model(right);
    unsigned kind = (unsigned)below(5);
    modelled out = {0};
    if (join_model(left, right, kind % 4, &out)) {
        rdd *joined = JOINS[kind](left->rdd, right->rdd, some_partitions());
        out.rdd = release_and_return(joined, kind == 4 ? rdd_flat_map_values(joined, cross_groups)
                                                       : rdd_map_values(joined, blend_sides));
    } else {
        free(out.pairs);
        out = step_distinct(in);
    }
    modelled_free(&other);
    return out;
}

static modelled step_set(modelled *in) {
    modelled other = source();
    sort_model(in);
    sort_model(&other);
    bool common = below(2);
    modelled out = {.rdd = common ? rdd_intersection(in->rdd, other.rdd, some_partitions())
                                  : rdd_subtract(in->rdd, other.rdd, some_partitions())};
    for (const pair *each = in->pairs; in->count && each < in->pairs + in->count; each++) {
        bool found = other.count && bsearch(each, other.pairs, other.count, sizeof *each, by_pair);
        bool repeated = each > in->pairs && by_pair(each, each - 1) == 0;
        if (common ? found && !repeated : !found) add(&out, each->key, each->value);
    }
    modelled_free(&other);
    return out;
}

static const struct {
    const char *name;
    modelled (*run)(modelled *in);
} STEPS[] = {{"map", step_map},
             {"filter", step_filter},
             {"flat_map_values", step_flat_map_values},
             {"map_partitions", step_map_partitions},
             {"move", step_move},
             {"union", step_union},
             {"split", step_split_and_rejoin},
             {"zip", step_unzip_and_zip},
             {"diamond", step_diamond},
             {"diamond", step_diamond},
             {"sum", step_sum},
             {"sum", step_sum},
             {"extreme", step_extreme},
             {"distinct", step_distinct},
             {"sort", step_sort},
             {"join", step_join},
             {"join", step_join},
             {"set", step_set}};

/* The next action starts before the driver has noticed. */
static void kill_an_executor(void) {
    static uint32_t last_killed[2];
    rdd_executor executors[2];
    rdd_executors(context, executors, 2);
    size_t victim = below(2);
    if (!executors[victim].alive || executors[victim].incarnation == last_killed[victim]) return;
    last_killed[victim] = executors[victim].incarnation;
    CHECK(kill(executors[victim].pid, SIGKILL) == 0);
}

/* An unpersisted RDD adds to accumulators in every action, whatever RDD_CACHE says. */
static void check_counts(const modelled *expected, const char *story) {
    rdd_accumulator seen = rdd_accumulator_new(context);
    rdd *watched = rdd_map(expected->rdd, RDD_WITH(counted, seen));
    for (int64_t pass = 1; pass <= 3; pass++) {
        if (below(6) == 0) kill_an_executor();
        CHECK_THAT(rdd_count(watched) == (int64_t)expected->count, "%s: the count differs", story);
        CHECK_THAT(rdd_accumulator_i64(context, seen) == pass * (int64_t)expected->count,
                   "%s: the accumulator differs", story);
    }
    rdd_release(watched);
}

static void verify(modelled *expected, const char *story) {
    if (with_kills) check_counts(expected, story);
    rdd_batch *rows = rdd_collect(expected->rdd);
    CHECK_THAT(rows, "%s: %s", story, rdd_error(context));
    modelled got = {0};
    for (uint32_t i = 0; i < rows->count; i++)
        add(&got, RDD_GET(rows, i64, 0, i), RDD_GET(rows, i64, 1, i));
    rdd_batch_free(rows);
    if (!expected->ordered) {
        sort_model(&got);
        sort_model(expected);
    }
    CHECK_THAT(got.count == expected->count, "%s: %zu records, not %zu", story, got.count,
               expected->count);
    for (size_t i = 0; i < got.count; i++)
        CHECK_THAT(by_pair(&got.pairs[i], &expected->pairs[i]) == 0, "%s: record %zu differs",
                   story, i);
    CHECK_THAT(rdd_count(expected->rdd) == (int64_t)got.count, "%s: the count differs", story);
    free(got.pairs);
}

static rdd_level some_level(void) {
    if (below(4) == 0) return below(2) ? RDD_AUTO : RDD_AUTO_2;
    return rdd_named_level((uint32_t)below(RDD_NAMED_LEVEL_COUNT));
}

static void run_seed(uint64_t seed) {
    char story[512];
    int length = snprintf(story, sizeof story, "seed %llu:", (unsigned long long)seed);
    state = seed * 0x9e3779b97f4a7c15U;
    modelled current = source();
    for (uint64_t steps = 1 + below(MOST_STEPS); steps > 0; steps--) {
        size_t index = below(sizeof STEPS / sizeof *STEPS);
        length += snprintf(story + length, sizeof story - (size_t)length, " %s", STEPS[index].name);
        modelled next = STEPS[index].run(&current);
        modelled_free(&current);
        current = next;
        if (below(3) == 0 && rdd_get_level(current.rdd) == RDD_NONE)
            rdd_persist(current.rdd, some_level());
        if (below(4) == 0) verify(&current, story);
    }
    verify(&current, story);
    check_diamonds(story);
    modelled_free(&current);
}

int main(int argc, char **argv) {
    /* A speculative attempt would compute a block a second time. */
    if (argc == 4) rdd_set("RDD_SPECULATION", "off");
    context = rdd_start(&argc, &argv);
    CHECK(argc >= 4);
    with_kills = argc > 4;
    uint64_t first = strtoull(argv[1], NULL, 10);
    uint64_t seeds = strtoull(argv[2], NULL, 10);
    most_records = strtoull(argv[3], NULL, 10);
    for (uint64_t seed = first; seed < first + seeds; seed++) run_seed(seed);
    printf("%llu pipelines agree\n", (unsigned long long)seeds);
    return rdd_stop(context);
}
