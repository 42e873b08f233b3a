/* Storage levels, eviction and the memory budget, with no faults. */
#include "jobs/storage.h"

#include <sys/resource.h>

static void check_places(const rdd_block *block, rdd_level level) {
    bool in_memory = level & RDD_USE_MEMORY;
    bool off_heap = level & RDD_USE_OFF_HEAP;
    CHECK_EQUAL(block->copy_count, rdd_level_copies(level));
    CHECK_EQUAL(block->times_computed, 1);
    CHECK_EQUAL(block->last_access, in_memory || off_heap ? RDD_FROM_MEMORY : RDD_FROM_DISK);
    for (const rdd_copy *copy = block->copies; copy < block->copies + block->copy_count; copy++) {
        CHECK_EQUAL(copy->memory_bytes > 0, in_memory);
        CHECK_EQUAL(copy->off_heap_bytes > 0, off_heap);
        CHECK_EQUAL(copy->disk_bytes > 0, !in_memory && !off_heap);
    }
}

static void check_level(rdd_context *context, rdd_level level, struct shape shape) {
    fprintf(stderr, "%s (%#x)\n", rdd_level_name(level), level);
    struct data data = data_new(context, shape, level);
    CHECK_EQUAL(rdd_get_level(data.values), level);
    CHECK_EQUAL(check_sum(&data), shape.partitions);
    CHECK_EQUAL(check_sum(&data), level == RDD_NONE ? shape.partitions : 0);
    const rdd_storage *status = status_of(data.values);
    for (uint32_t i = 0; level != RDD_NONE && i < shape.partitions; i++)
        check_places(&status->blocks[i], level);
    bool on_disk = level != RDD_NONE && !(level & (RDD_USE_MEMORY | RDD_USE_OFF_HEAP));
    CHECK_EQUAL(scratch_files("block-*")->gl_pathc,
                on_disk ? shape.partitions * rdd_level_copies(level) : 0);

    rdd_unpersist(data.values);
    CHECK_EQUAL(status_of(data.values)->cached_partitions, 0);
    AWAIT(scratch_files("block-*")->gl_pathc == 0);
    CHECK_EQUAL(check_sum(&data), shape.partitions);
    rdd_release(data.values);
}

static void every_level(rdd_context *context, char **arguments) {
    (void)arguments;
    const rdd_level custom[] = {RDD_USE_MEMORY | RDD_COPIES(3), RDD_USE_OFF_HEAP | RDD_COPIES(2),
                                RDD_USE_DISK | RDD_SERIALIZED | RDD_COPIES(2)};
    for (uint32_t i = 0; i < RDD_NAMED_LEVEL_COUNT + COUNT_OF(custom); i++) {
        rdd_level level =
            i < RDD_NAMED_LEVEL_COUNT ? rdd_named_level(i) : custom[i - RDD_NAMED_LEVEL_COUNT];
        check_level(context, level, (struct shape){5, 40 * KIB, 3 * MIB});
        check_level(context, level, (struct shape){3, 0, 8});
    }
}

static void laziness(rdd_context *context, char **arguments) {
    (void)arguments;
    struct data data = data_new(context, (struct shape){4, MIB, 0}, RDD_MEMORY_ONLY_2);
    CHECK_EQUAL(status_of(data.values)->cached_partitions, 0);
    rdd_batch_free(rdd_take(data.values, 1));
    CHECK_EQUAL(status_of(data.values)->cached_partitions, 1);
    CHECK_EQUAL(status_of(data.values)->blocks[0].copy_count, 2);
    CHECK_EQUAL(check_sum(&data), 3);

    CHECK_OK(context, rdd_count(rdd_persist(data.values, RDD_MEMORY_ONLY_2)) > 0);
    CHECK_EQUAL(rdd_count(rdd_persist(data.values, RDD_DISK_ONLY)), -1);
    CHECK_ERROR(context, "MEMORY_ONLY_2");
    CHECK_EQUAL(rdd_count(rdd_persist(rdd_range(context, 0, 9, 1, 1), RDD_USE_DISK)), -1);
    CHECK_ERROR(context, "RDD_COPIES");
    rdd_persist(rdd_unpersist(data.values), RDD_DISK_ONLY_3);
    CHECK_EQUAL(check_sum(&data), 4);
    check_copies(data.values, 2); /* all that two executors can hold */
}

RDD_MAP(small_number, (u64, value), (i64)) { rdd_emit((int64_t)(value >> 44)); }

RDD_MAP(log_line, (u64, value), (bytes)) {
    static const char *const pages[] = {"index", "search", "basket", "account/orders"};
    char line[100];
    snprintf(line, sizeof line, "10.0.0.%u GET /%s.html HTTP/1.1 200", (unsigned)(value >> 56),
             pages[value >> 8 & 3]);
    rdd_emit(rdd_text(line));
}

static uint64_t memory_at(rdd *source, rdd_level level) {
    rdd_batch *computed = rdd_collect(rdd_persist(source, level));
    rdd_batch *cached = rdd_collect(source);
    CHECK(computed && cached && computed->count == cached->count);
    for (size_t row = 0; row < cached->count; row++)
        CHECK(rdd_equal(rdd_cell(computed->columns, row), rdd_cell(cached->columns, row)));
    rdd_batch_free(computed);
    rdd_batch_free(cached);
    uint64_t bytes = status_of(source)->memory_bytes;
    rdd_unpersist(source);
    return bytes;
}

static void sizes(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *values = data_new(context, (struct shape){2, MIB, 0}, RDD_NONE).values;
    CHECK((double)memory_at(values, RDD_MEMORY_ONLY) <= 1.02 * 2 * MIB);
    rdd *kinds[] = {rdd_map(values, small_number), rdd_map(values, log_line)};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        uint64_t plain = memory_at(kinds[i], RDD_MEMORY_ONLY);
        CHECK(memory_at(kinds[i], RDD_MEMORY_ONLY_SER) < plain / 2);
        CHECK(memory_at(kinds[i], RDD_OFF_HEAP) < plain / 2);
    }
}

/* `wanted` has a letter for each partition: M in memory, D on disk, B in both, or - for none. */
static void check_locations(const struct data *data, const char *wanted) {
    const rdd_storage *status = status_of(data->values);
    char got[16] = "";
    for (uint32_t i = 0; i < status->partitions; i++) {
        const rdd_copy *copy = status->blocks[i].copy_count ? status->blocks[i].copies : NULL;
        got[i] = "-MDB"[copy ? !!copy->memory_bytes + 2 * !!copy->disk_bytes : 0];
    }
    CHECK_THAT(strcmp(got, wanted) == 0, "the blocks are %s, not %s", got, wanted);
}

/* With room for five and a half blocks of 4 MB. */
static void eviction_order(rdd_context *context, char **arguments) {
    (void)arguments;
    struct data a = data_new(context, (struct shape){8, 4000000, 0}, RDD_MEMORY_ONLY);
    struct data b = data_new(context, (struct shape){2, 4000000, 0}, RDD_MEMORY_ONLY);
    struct data c = data_new(context, (struct shape){8, 4000000, 0}, RDD_MEMORY_AND_DISK);
    struct data d = data_new(context, (struct shape){4, 4000000, 0}, RDD_MEMORY_ONLY);
    CHECK_EQUAL(check_sum(&a), 8);
    check_locations(&a, "MMMMM---");
    CHECK_EQUAL(check_sum(&a), 3);
    check_locations(&a, "MMMMM---");
    check_sum(&b);
    check_locations(&a, "--MMM---");
    check_locations(&b, "MM");
    rdd_unpersist(a.values);
    rdd_unpersist(b.values);
    check_sum(&c);
    check_locations(&c, "MMMMMDDD");
    check_sum(&d);
    check_locations(&c, "DDDDMDDD");
    check_locations(&d, "MMMM");
    rdd_unpersist(d.values);
    CHECK_EQUAL(check_sum(&c), 0);
    check_locations(&c, "BBBBMDDD");
}

static uint64_t peak_resident(pid_t pid) {
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", pid);
    FILE *file = fopen(line, "r");
    CHECK(file != NULL);
    while (fgets(line, sizeof line, file) && strncmp(line, "VmHWM:", 6) != 0) continue;
    fclose(file);
    return strtoull(line + 6, NULL, 10) * KIB;
}

/* Persists ten times the memory of an executor. Arguments: the partition count, "measure" or not,
 * and the levels. With no level it uses all. */
static void tenfold(rdd_context *context, char **arguments) {
    uint32_t partitions = (uint32_t)strtoul(arguments[0], NULL, 10);
    uint64_t budget = executor_numbered(context, 1).memory;
    struct shape shape = {partitions, 10 * budget / partitions, 0};
    struct data data = data_new(context, shape, RDD_NONE);
    for (uint32_t i = 0; arguments[2] ? arguments[2 + i] != NULL : i < RDD_NAMED_LEVEL_COUNT; i++) {
        rdd_level level = rdd_named_level(i);
        CHECK(!arguments[2] || rdd_parse_level(arguments[2 + i], &level));
        rdd_persist(data.values, level);
        CHECK_EQUAL(check_sum(&data), partitions);
        uint32_t cached = status_of(data.values)->cached_partitions;
        CHECK(level & RDD_USE_DISK ? cached == partitions : cached <= partitions / 5);
        /* Repair may yet add copies, but of partitions that have one. */
        CHECK_EQUAL(check_sum(&data), partitions - cached);
        rdd_unpersist(data.values);
    }
    uint64_t bound = budget + budget / 10 + 32000000;
    for (uint32_t id = 1; strcmp(arguments[1], "measure") == 0 && id <= 2; id++) {
        uint64_t peak = peak_resident(executor_numbered(context, id).pid);
        CHECK_THAT(peak <= bound, "executor %u reached %zu bytes", id, (size_t)peak);
    }
}

RDD_MAP(with_one, (u64, value), (u64, i64)) { rdd_emit(value, 1); }

/* A reduction needs working memory that only the cache can give. */
static void operator_evicts_cache(rdd_context *context, char **arguments) {
    (void)arguments;
    struct data data = data_new(context, (struct shape){24, MIB, 0}, RDD_MEMORY_ONLY);
    check_sum(&data);
    uint32_t fitting = status_of(data.values)->cached_partitions;
    CHECK(fitting >= 12 && fitting < 24);
    rdd *keys = rdd_keys(rdd_reduce_by_key(rdd_map(data.values, with_one), RDD_SUM, 2));
    CHECK(check_sum_of(&data, keys) <= 24 - fitting / 2);
}

/* Random passes over RDDs that together are several times the room, each evicting the others. */
static void contention(rdd_context *context, char **arguments) {
    uint64_t seed = strtoull(arguments[0], NULL, 10);
    struct data sets[5];
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        sets[i] = data_new(context, (struct shape){8, (i + 1) * 150 * KIB, 2 * MIB}, RDD_NONE);
    for (int step = 0; step < 40; step++) {
        struct data *data = &sets[random_below(&seed, COUNT_OF(sets))];
        if (rdd_get_level(data->values) == RDD_NONE || random_below(&seed, 6) == 0)
            rdd_persist(rdd_unpersist(data->values),
                        rdd_named_level((uint32_t)random_below(&seed, RDD_NAMED_LEVEL_COUNT)));
        uint64_t how = random_below(&seed, 4);
        rdd *view = data->values;
        if (how == 0) view = rdd_coalesce(view, 3);
        if (how == 1) view = rdd_repartition(view, 5);
        check_sum_of(data, view);
    }
}

RDD_PARTITION(as_one_record, (u64), (u64_array)) {
    uint64_t *values = rdd_scratch(task, *(const size_t *)rdd_env(task));
    size_t count = 0;
    for (uint64_t value; rdd_next(&value);) values[count++] = value;
    rdd_emit((rdd_u64_array){values, count});
}

RDD_MAP(record_sum, (u64_array, values), (u64)) {
    uint64_t sum = 0;
    for (size_t i = 0; i < values.count; i++) sum += values.items[i];
    rdd_emit(sum);
}

/* Each record is many pages long, and larger than what may be in flight to a peer. */
static void large_records(rdd_context *context, char **arguments) {
    (void)arguments;
    const rdd_level levels[] = {RDD_MEMORY_AND_DISK_2, RDD_MEMORY_ONLY_SER, RDD_OFF_HEAP};
    size_t size = 6 * MIB;
    struct data data = data_new(context, (struct shape){2, size, 0}, RDD_NONE);
    rdd *records = rdd_map_partitions(data.values, RDD_WITH(as_one_record, size));
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        rdd_persist(rdd_unpersist(records), levels[i]);
        CHECK_EQUAL(check_sum_of(&data, rdd_map(records, record_sum)), 2);
        CHECK_EQUAL(check_sum_of(&data, rdd_map(rdd_coalesce(records, 1), record_sum)), 0);
    }
    check_sum_of(&data, rdd_map(rdd_repartition(records, 1), record_sum));
}

static void few_descriptors(rdd_context *context, char **arguments) {
    (void)arguments;
    for (uint32_t id = 1; id <= 2; id++)
        CHECK(!prlimit(executor_numbered(context, id).pid, RLIMIT_NOFILE,
                       &(struct rlimit){128, 128}, NULL));
    struct data data = data_new(context, (struct shape){1000, 800, 0}, RDD_DISK_ONLY_2);
    CHECK_EQUAL(check_sum(&data), 1000);
    rdd *shuffled = rdd_keys(rdd_partition_by(rdd_map(data.values, with_one), 1000));
    CHECK_EQUAL(check_sum_of(&data, shuffled), 0);
    AWAIT(scratch_files("shuffle-*")->gl_pathc ==
          4); /* per task thread, one for each half of the relayed shuffle */
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(every_level), SCENARIO(laziness), SCENARIO(sizes),
                        SCENARIO(eviction_order), SCENARIO(tenfold),
                        SCENARIO(operator_evicts_cache), SCENARIO(contention),
                        SCENARIO(large_records), SCENARIO(few_descriptors));
}
