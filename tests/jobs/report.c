/* Jobs that give `rdd report` something to say. */
#include "support/check.h"

#include <signal.h>
#include <time.h>

enum { RECORDS = 4000, PARTITIONS = 4 };

RDD_MAP(churn, (i64, number), (i64)) {
    uint64_t bits = 0;
    for (int i = 0; i < 4000; i++) bits ^= rdd_random(task);
    rdd_emit(number + (bits == 0));
}

RDD_FILTER(is_odd, (i64, number)) { return number % 2 != 0; }

static rdd_level level_named(const char *name) {
    rdd_level level;
    CHECK(rdd_parse_level(name, &level));
    return level;
}

/* Uses one costly RDD three times, at the level given. */
static void wasteful(rdd_context *context, char **arguments) {
    rdd *costly = rdd_map(rdd_range(context, 0, RECORDS, 1, PARTITIONS), churn);
    printf("line %d\n", __LINE__ - 1);
    if (level_named(arguments[0]) != RDD_NONE) rdd_persist(costly, level_named(arguments[0]));
    CHECK_EQUAL(rdd_count(costly), RECORDS);
    CHECK_EQUAL(rdd_count(rdd_filter(costly, is_odd)), RECORDS / 2);
    CHECK_EQUAL(rdd_count(rdd_distinct(costly, 0)), RECORDS);
}

/* Scans 64 MB twice, at the level given. */
static void oversized(rdd_context *context, char **arguments) {
    const int64_t records = 8000000;
    rdd *numbers = rdd_persist(rdd_range(context, 0, records, 1, 16), level_named(arguments[0]));
    for (int pass = 0; pass < 2; pass++) CHECK_EQUAL(rdd_count(numbers), records);
}

/* Loses an executor between two passes, then waits for the test to close standard input. */
static void troubled(rdd_context *context, char **arguments) {
    rdd *numbers = rdd_range(context, 0, RECORDS, 1, PARTITIONS);
    rdd_persist(rdd_set_name(numbers, arguments[0]), RDD_MEMORY_ONLY_2);
    CHECK_EQUAL(rdd_count(numbers), RECORDS);
    rdd_executor victim;
    rdd_executors(context, &victim, 1);
    CHECK(kill(victim.pid, SIGKILL) == 0);
    CHECK_EQUAL(rdd_count(rdd_distinct(numbers, 0)), RECORDS);
    puts("waiting");
    while (getchar() != EOF) continue;
}

/* Caches and shuffles 2 MB a round, and releases either everything or all but each round's keys. */
static void looping(rdd_context *context, char **arguments) {
    bool forgetful = strcmp(arguments[0], "forgetful") == 0;
    rdd *start = rdd_zip_with_index(rdd_range(context, 0, 125000, 1, PARTITIONS));
    for (int round = 0; round < 12; round++) {
        rdd *moved = rdd_cache(rdd_repartition(start, PARTITIONS));
        rdd *keys = rdd_keys(moved);
        printf("lines %d and %d\n", __LINE__ - 2, __LINE__ - 1);
        CHECK_EQUAL(rdd_count(keys), 125000);
        if (!forgetful) rdd_release(keys);
        rdd_release(moved);
    }
}

RDD_MAP(nap, (i64, number), (i64)) {
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    rdd_emit(number);
}

static void coalesced(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *merged = rdd_coalesce(rdd_map(rdd_range(context, 0, 4, 1, PARTITIONS), nap), 1);
    CHECK_EQUAL(rdd_count(merged), 4);
}

/* Counting wants no column of the filter's 500,000 records of 8 bytes. */
static void counted(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *odd = rdd_filter(rdd_range(context, 0, 1000000, 1, 1), is_odd);
    CHECK_EQUAL(rdd_count(odd), 500000);
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(wasteful), SCENARIO(oversized), SCENARIO(troubled),
                        SCENARIO(looping), SCENARIO(coalesced), SCENARIO(counted));
}
