/* RDD_CACHE=auto, loops that release nothing, and local checkpoints. */
#include "jobs/storage.h"

#include <signal.h>
#include <sys/random.h>

enum { RECORDS = 2000, PARTITIONS = 4 };

static int64_t offset;

/* Leaves a byte in a file for each partition, as make_values does. */
RDD_MAP(costly, (i64, number), (i64)) {
    if (number % (RECORDS / PARTITIONS) == 0) {
        int log = open("computed", O_WRONLY | O_APPEND | O_CREAT, 0600);
        CHECK(write(log, "x", 1) == 1 && close(log) == 0);
    }
    for (int i = 0; i < 50; i++) rdd_random(task);
    rdd_emit(number + offset);
}
RDD_MAP(counted, (i64, number), (i64)) {
    rdd_add_i64(task, *(const rdd_accumulator *)rdd_env(task), 1);
    rdd_emit(number);
}

static rdd *costly_numbers(rdd_context *context) {
    return rdd_map(rdd_range(context, 0, RECORDS, 1, PARTITIONS), costly);
}

static void check_pass(rdd_context *context, rdd *numbers, int64_t computed) {
    newly_computed();
    CHECK_EQUAL(sum_of(context, numbers), RECORDS * (RECORDS - 1) / 2 + RECORDS * offset);
    CHECK_EQUAL(newly_computed(), computed);
}

static void kill_holder(rdd_context *context, rdd *source) {
    uint32_t holder = status_of(source)->blocks[0].copies[0].executor;
    CHECK(kill(executor_numbered(context, holder).pid, SIGKILL) == 0);
    AWAIT(!holds(status_of(source)->blocks, holder) ||
          executor_numbered(context, holder).incarnation > 1);
}

/* ---- With RDD_CACHE=auto ---- */

static void second_time(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *numbers = costly_numbers(context);
    rdd_batch_free(rdd_take(numbers, 1));
    check_pass(context, numbers, PARTITIONS);
    CHECK_EQUAL(status_of(numbers)->cached_partitions, 0);
    check_pass(context, numbers, PARTITIONS);
    check_pass(context, numbers, 0);
    CHECK_EQUAL(rdd_get_level(numbers), RDD_NONE);

    offset = 5;
    check_pass(context, numbers, PARTITIONS);
    check_pass(context, numbers, PARTITIONS);
    check_pass(context, numbers, 0);

    rdd_persist(numbers, RDD_DISK_ONLY);
    check_pass(context, numbers, PARTITIONS);
    CHECK_EQUAL(status_of(numbers)->memory_bytes, 0);

    rdd *twice = costly_numbers(context);
    newly_computed();
    CHECK_EQUAL(rdd_count(rdd_union(twice, twice)), 2 * RECORDS);
    CHECK_EQUAL(newly_computed(), PARTITIONS);
}

static void accumulators(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd_accumulator seen = rdd_accumulator_new(context);
    rdd *above = rdd_map(rdd_map(costly_numbers(context), RDD_WITH(counted, seen)), costly);
    for (int64_t pass = 1; pass <= 4; pass++) {
        CHECK_EQUAL(rdd_count(above), RECORDS);
        CHECK_EQUAL(rdd_accumulator_i64(context, seen), pass * RECORDS);
    }
    /* An accumulator downstream is no obstacle. */
    rdd *below = costly_numbers(context);
    for (int pass = 0; pass < 3; pass++)
        check_pass(context, rdd_map(below, RDD_WITH(counted, seen)), pass < 2 ? PARTITIONS : 0);
    CHECK_EQUAL(rdd_accumulator_i64(context, seen), 7 * RECORDS);

    rdd *persisted = rdd_cache(rdd_map(costly_numbers(context), RDD_WITH(counted, seen)));
    above = rdd_map(persisted, costly);
    for (int pass = 0; pass < 3; pass++) rdd_count(above);
    rdd_unpersist(persisted);
    rdd_count(above);
    CHECK_EQUAL(rdd_accumulator_i64(context, seen), 9 * RECORDS);
}

RDD_MAP(length_of, (bytes, line), (i64)) { rdd_emit((int64_t)line.size); }

static void write_input(const char *text) {
    FILE *file = fopen("input", "we");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void changed_file(rdd_context *context, char **arguments) {
    (void)arguments;
    write_input("one\ntwo\n");
    rdd *lines = rdd_text_file(context, "input", 1);
    rdd *lengths = rdd_map(lines, length_of);
    for (int pass = 0; pass < 3; pass++) CHECK_EQUAL(sum_of(context, lengths), 6);
    CHECK_EQUAL(status_of(lengths)->cached_partitions, 1);
    write_input("one\ntwo\nthree\n");
    CHECK_EQUAL(rdd_count(lengths), -1);
    CHECK_ERROR(context, "has changed");
    CHECK(rdd_refresh(lines));
    for (int pass = 0; pass < 3; pass++) CHECK_EQUAL(sum_of(context, lengths), 11);
}

RDD_MAP(fresh_id, (i64, number), (i64)) {
    CHECK(getrandom(&number, sizeof number, 0) == sizeof number);
    rdd_emit(number);
}

static void not_deterministic(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *ids = rdd_map(rdd_range(context, 0, RECORDS, 1, PARTITIONS), fresh_id);
    for (int pass = 0; pass < 3; pass++) CHECK_EQUAL(rdd_count(ids), RECORDS);
    kill_holder(context, ids);
    CHECK_EQUAL(rdd_count(ids), RECORDS);
}

/* ---- Loops ---- */

RDD_MAP(scramble, (i64, key, i64, value), (i64, i64)) { rdd_emit((key * 7 + 1) % 100000, value); }
RDD_MAP(with_one, (i64, key), (i64, i64)) { rdd_emit(key, 1); }

static uint64_t scratch_bytes(void) {
    const glob_t *files = scratch_files("*");
    uint64_t total = 0;
    struct stat status;
    for (size_t i = 0; i < files->gl_pathc; i++)
        if (stat(files->gl_pathv[i], &status) == 0) total += (uint64_t)status.st_size;
    return total;
}

static void check_scratch(rdd_context *context) {
    AWAIT(scratch_bytes() <= 2 * executor_numbered(context, 1).memory);
}

/* Each round shuffles 1.6 MB. Arguments: the level, and whether each round has an action. */
static void shuffled_rounds(rdd_context *context, char **arguments) {
    enum { KEYS = 100000, ROUNDS = 50 };
    rdd_level level;
    CHECK(rdd_parse_level(arguments[0], &level));
    rdd *pairs = rdd_map(rdd_range(context, 0, KEYS, 1, 2), with_one);
    for (int round = 0; round < ROUNDS; round++) {
        pairs = rdd_persist(rdd_partition_by(rdd_map(pairs, scramble), 2), level);
        if (strcmp(arguments[1], "eager") == 0) CHECK_EQUAL(rdd_count(rdd_keys(pairs)), KEYS);
    }
    CHECK_EQUAL(sum_of(context, rdd_values(pairs)), KEYS);
    check_scratch(context);
    CHECK(kill(executor_numbered(context, 1).pid, SIGKILL) == 0);
    CHECK_EQUAL(sum_of(context, rdd_keys(pairs)), (int64_t)KEYS * (KEYS - 1) / 2);
    check_scratch(context);
}

/* The input is larger than all that is kept of stale shuffles, and every round supersedes it. */
static void reused_input(rdd_context *context, char **arguments) {
    (void)arguments;
    struct data data = data_new(context, (struct shape){2, 10 * MIB, 0}, RDD_NONE);
    rdd *input = rdd_repartition(data.values, 2);
    for (int round = 0; round < 12; round++)
        CHECK(rdd_count(rdd_repartition(rdd_sample(input, false, 0.2, 1), 2)) > 0);
    CHECK_EQUAL(newly_computed(), 2);
}

/* With one executor and memory to spare. Each round shuffles 8 MB. Argument: whether each round has
 * an action. */
static void old_rounds(rdd_context *context, char **arguments) {
    enum { ROUNDS = 12 };
    struct data data = data_new(context, (struct shape){2, 4 * MIB, 0}, RDD_NONE);
    rdd *input = rdd_repartition(data.values, 2);
    rdd *rounds[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        rounds[i] = rdd_repartition(i ? rounds[i - 1] : input, 2);
        if (strcmp(arguments[0], "eager") == 0) CHECK(rdd_count(rounds[i]) > 0);
    }
    int64_t count = rdd_count(rounds[ROUNDS - 1]);
    CHECK_EQUAL(rdd_count(rounds[0]), count);
    CHECK_EQUAL(newly_computed(), 2);
}

struct change {
    int64_t round, record;
};

enum { LOOP_RECORDS = 60000, LOOP_KEYS = 20011 };

static int64_t key_in_round(struct change change, int64_t number) {
    return (number * 7919 + (number == change.record)) % LOOP_KEYS;
}
RDD_MAP(keyed_in_round, (i64, number), (i64, i64)) {
    const struct change *change = rdd_env(task);
    rdd_emit(key_in_round(*change, number), number + change->round);
}
RDD_GROUP(sum_group, (i64, key), (i64), (i64, i64)) {
    int64_t sum = 0;
    for (int64_t value; rdd_next(&value);) sum += value;
    rdd_emit(key, sum);
}

static void check_sums(rdd_context *context, rdd *sums, struct change change) {
    static int64_t expected[LOOP_KEYS];
    memset(expected, 0, sizeof expected);
    for (int64_t i = 0; i < LOOP_RECORDS; i++)
        expected[key_in_round(change, i)] += i + change.round;
    rdd_batch *rows = rdd_collect(sums);
    CHECK_OK(context, rows && rows->count == LOOP_KEYS);
    for (uint32_t i = 0; i < LOOP_KEYS; i++)
        CHECK_EQUAL(RDD_AT(rows, i64, 1, i), expected[RDD_AT(rows, i64, 0, i)]);
    rdd_batch_free(rows);
}

/* The values differ in every round, and one key does in the fifth. */
static void recurring_keys(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *numbers = rdd_range(context, 0, LOOP_RECORDS, 1, 1);
    for (int64_t round = 0; round < 6; round++) {
        struct change change = {round, round == 4 ? LOOP_RECORDS / 2 : -1};
        rdd *pairs = rdd_map(numbers, RDD_WITH(keyed_in_round, change));
        check_sums(context, rdd_reduce_by_key(pairs, RDD_SUM, 1), change);
        check_sums(context, rdd_map_groups(pairs, sum_group, 1), change);
    }
}

static void local_checkpoint(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *ancestor = rdd_persist(costly_numbers(context), RDD_DISK_ONLY);
    rdd *numbers = rdd_cache(rdd_coalesce(ancestor, 2));
    rdd_release(ancestor);
    CHECK(rdd_local_checkpoint(rdd_local_checkpoint(numbers)) == numbers);
    CHECK_EQUAL(rdd_get_level(rdd_cache(rdd_unpersist(numbers))), RDD_MEMORY_AND_DISK_2);
    check_copies(numbers, 2);
    AWAIT(scratch_files("block-*")->gl_pathc == 0);
    kill_holder(context, numbers);
    check_pass(context, numbers, 0);

    CHECK(rdd_await_copies(numbers, PATIENCE_SECONDS));
    pid_t pids[] = {executor_numbered(context, 1).pid, executor_numbered(context, 2).pid};
    CHECK(kill(pids[0], SIGSTOP) == 0 && kill(pids[1], SIGKILL) == 0 &&
          kill(pids[0], SIGKILL) == 0);
    CHECK_EQUAL(rdd_count(numbers), -1);
    CHECK_ERROR(context, "rdd_local_checkpoint has cut its lineage");
}

/* An executor with the smallest budget forgets the definitions of most of these nodes. */
static void forgotten_nodes(rdd_context *context, char **arguments) {
    (void)arguments;
    static struct {
        rdd_accumulator seen;
        char ballast[64 * KIB];
    } environment;
    environment.seen = rdd_accumulator_new(context);
    rdd *first = costly_numbers(context);
    check_pass(context, first, PARTITIONS);
    for (int i = 0; i < 400; i++)
        rdd_count(rdd_map(rdd_range(context, 0, 1, 1, 1), RDD_WITH(counted, environment)));
    check_pass(context, first, PARTITIONS);
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(second_time), SCENARIO(accumulators),
                        SCENARIO(changed_file), SCENARIO(not_deterministic),
                        SCENARIO(shuffled_rounds), SCENARIO(reused_input), SCENARIO(old_rounds),
                        SCENARIO(recurring_keys), SCENARIO(local_checkpoint),
                        SCENARIO(forgotten_nodes));
}
