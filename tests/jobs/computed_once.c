/* A persisted partition that several readers want at once is computed by one of them. */
#include "jobs/storage.h"

#include <pthread.h>
#include <signal.h>
#include <sys/random.h>

RDD_MAP(fresh_id, (i64, number), (i64)) {
    int64_t id;
    CHECK(getrandom(&id, sizeof id, 0) == sizeof id);
    rdd_emit(id);
}
RDD_FILTER(are_equal, (i64, left, i64, right)) { return left == right; }
RDD_ZIP(count_equal, (i64), (i64), (i64)) {
    for (int64_t left, right; rdd_next(&left) && rdd_next_right(&right);)
        if (left == right) rdd_emit(left);
}

/* A second computation would give other records, and so show in the answer too. */
static rdd *fresh_ids(rdd_context *context, int64_t count, uint32_t partitions, rdd_level level) {
    return rdd_persist(rdd_map(rdd_range(context, 0, count, 1, partitions), fresh_id), level);
}

static void check_once(rdd *source) {
    CHECK_EQUAL(status_of(source)->times_computed, status_of(source)->partitions);
    check_copies(source, rdd_level_copies(rdd_get_level(source)));
}

static void in_one_action(rdd_context *context, char **arguments) {
    enum { COUNT = 30000, FEW = 100 };
    rdd_level level;
    CHECK(rdd_parse_level(arguments[0], &level));
    rdd *ids = fresh_ids(context, COUNT, 2, level);
    CHECK_EQUAL(rdd_count(rdd_filter(rdd_zip(ids, ids), are_equal)), COUNT);
    check_once(ids);
    ids = fresh_ids(context, COUNT, 2, level);
    CHECK_EQUAL(rdd_count(rdd_zip_partitions(ids, ids, count_equal)), COUNT);
    check_once(ids);
    ids = fresh_ids(context, COUNT, 1, level);
    CHECK_EQUAL(rdd_count(rdd_distinct(rdd_union(ids, ids), 2)), COUNT);
    check_once(ids);
    ids = fresh_ids(context, FEW, 3, level);
    CHECK_EQUAL(rdd_count(rdd_filter(rdd_cartesian(ids, ids), are_equal)), FEW);
    check_once(ids);

    /* Two tasks want the same two blocks, in opposite orders. */
    rdd *left = fresh_ids(context, COUNT, 1, level);
    rdd *right = fresh_ids(context, COUNT, 1, level);
    CHECK_EQUAL(rdd_count(rdd_union(rdd_zip(left, right), rdd_zip(right, left))), 2 * COUNT);
    check_once(left);
    check_once(right);
}

static void *sum_on_thread(void *argument) {
    const struct data *data = argument;
    uint64_t sum = 0;
    CHECK(rdd_fold(data->values, RDD_ONE(u64, &sum), RDD_SUM));
    CHECK_EQUAL(sum, data->sum);
    return NULL;
}

static void sum_on_four_threads(struct data *data) {
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_create(&threads[i], NULL, sum_on_thread, data);
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
}

static void from_four_threads(rdd_context *context, char **arguments) {
    (void)arguments;
    struct data data = data_new(context, (struct shape){2, 8 * MIB, 0}, RDD_MEMORY_ONLY);
    sum_on_four_threads(&data);
    CHECK_EQUAL(newly_computed(), 2);
    check_once(data.values);
}

RDD_MAP(half, (i64, value), (i64)) { rdd_emit(value / 2); }
RDD_MAP(add, (i64, left, i64, right), (i64)) { rdd_emit((left + right + 1) % 1000); }

/* Each round reads the one before it twice. */
static rdd *next_round(rdd *last) {
    return rdd_cache(rdd_map(rdd_zip(last, rdd_map(last, half)), add));
}

/* The budget has no room for blocks. */
static void with_no_room(rdd_context *context, char **arguments) {
    (void)arguments;
    enum { COUNT = 100000, ROUNDS = 12 };
    rdd *first = fresh_ids(context, COUNT, 1, RDD_MEMORY_ONLY);
    CHECK_EQUAL(rdd_count(rdd_filter(rdd_zip(first, first), are_equal)), COUNT);
    CHECK_EQUAL(status_of(first)->times_computed, 1);
    CHECK_EQUAL(status_of(first)->cached_partitions, 0);

    rdd *last = first = rdd_cache(rdd_range(context, 0, COUNT, 1, 1));
    for (int round = 0; round < ROUNDS; round++) last = next_round(last);
    CHECK_EQUAL(rdd_count(last), COUNT);
    CHECK_EQUAL(status_of(first)->times_computed, 1);

    struct data data = data_new(context, (struct shape){1, 4 * MIB, 0}, RDD_MEMORY_ONLY);
    sum_on_four_threads(&data);
    AWAIT(scratch_files("block-*")->gl_pathc == 0);
}

/* The first run goes wrong in the way that its environment says, once the others are waiting. */
enum mishap { FAILS, IS_KILLED, HANGS };

RDD_GENERATE(unlucky_at_first, (i64)) {
    if (mkdir("first run", 0700) != 0) {
        CHECK(mkdir("second run", 0700) == 0);
        rdd_emit(7);
        return;
    }
    enum mishap mishap = *(const enum mishap *)rdd_env(task);
    usleep(50000);
    if (mishap == IS_KILLED) raise(SIGKILL);
    if (mishap == FAILS) rdd_fail(task, "bad luck");
    AWAIT(mishap != HANGS || access("second run", F_OK) == 0);
    if (mishap == HANGS) rdd_emit(7);
}

static rdd_context *cancelled_context;

static void *count_until_cancelled(void *source) {
    CHECK_EQUAL(rdd_count(source), -1);
    CHECK_ERROR(cancelled_context, "cancelled");
    return NULL;
}

static void whose_maker_is_unlucky(rdd_context *context, char **arguments) {
    (void)arguments;
    for (enum mishap mishap = FAILS; mishap <= HANGS; mishap++) {
        rdd *one = rdd_cache(rdd_generate(context, RDD_WITH(unlucky_at_first, mishap), 1));
        rdd *thrice = rdd_union(one, rdd_union(one, one));
        pthread_t thread;
        if (mishap == HANGS) {
            cancelled_context = context;
            pthread_create(&thread, NULL, count_until_cancelled, thrice);
            AWAIT(access("first run", F_OK) == 0);
            rdd_cancel(context);
            pthread_join(thread, NULL);
        }
        CHECK_EQUAL(sum_of(context, thrice), 21);
        CHECK(rmdir("first run") == 0 && (mishap == HANGS || rmdir("second run") == 0));
    }
}

/* Arguments: the number of rounds. */
static void after_a_loss(rdd_context *context, char **arguments) {
    size_t rounds = strtoul(arguments[0], NULL, 10);
    rdd **all = calloc(rounds + 1, sizeof(rdd *));
    CHECK(all);
    all[0] = rdd_cache(rdd_range(context, 0, 1000, 1, 2));
    int64_t sum = 0;
    for (size_t round = 1; round <= rounds; round++) {
        all[round] = next_round(all[round - 1]);
        sum = sum_of(context, all[round]);
    }
    uint32_t holder = status_of(all[rounds])->blocks[0].copies[0].executor;
    CHECK(kill(executor_numbered(context, holder).pid, SIGKILL) == 0);
    AWAIT(status_of(all[rounds])->blocks[0].copy_count == 0);
    CHECK_EQUAL(sum_of(context, all[rounds]), sum);
    for (size_t round = 0; round <= rounds; round++) {
        CHECK_EQUAL(status_of(all[round])->blocks[0].times_computed, 2);
        CHECK_EQUAL(status_of(all[round])->blocks[1].times_computed, 1);
    }
    free(all);
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(in_one_action), SCENARIO(from_four_threads),
                        SCENARIO(with_no_room), SCENARIO(whose_maker_is_unlucky),
                        SCENARIO(after_a_loss));
}
