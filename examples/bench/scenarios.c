/* scenarios SCENARIO DISK LEVEL SCALE LIMIT
 *
 * Persists every RDD of a scenario at one level, and prints the seconds that its passes took and
 * their checksum. It gives up after LIMIT seconds, and then prints no checksum. DISK is `fast`,
 * `slow` or `full`. Sizes are multiples of the room for blocks, of which SCALE 1 gives 52 MiB. */
#include "common/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MEBIBYTE = 1 << 20, PARTITIONS_IN_ROOM = 26, SLOW_NANOSECONDS_A_BYTE = 10 };

/* ---- The slow disk: each of the two threads gets 100 MB/s, and no page cache ---- */

static bool disk_is_slow;

/* Short sleeps overshoot, so the delay is owed until it reaches a millisecond. */
static void throttle(size_t bytes) {
    static _Thread_local size_t owed;
    owed += disk_is_slow ? bytes * SLOW_NANOSECONDS_A_BYTE : 0;
    if (owed < 1000000) return;
    usleep((useconds_t)(owed / 1000));
    owed = 0;
}

/* These take the place of the C library's, for librdd too. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t pread(int descriptor, void *to, size_t size, off_t offset) {
    throttle(size);
    return syscall(SYS_pread64, descriptor, to, size, offset);
}

ssize_t pwrite(int descriptor, const void *from, size_t size, off_t offset) {
    throttle(size);
    return syscall(SYS_pwrite64, descriptor, from, size, offset);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* ---- Data ---- */

struct run {
    struct options options;
    rdd_level level;
    double room; /* in bytes */
    double deadline;
    uint64_t checksum;
};

static rdd *make(const struct run *run, double size, enum cost cost, enum entropy entropy) {
    struct recipe recipe = {size * run->room, (uint64_t)(size * PARTITIONS_IN_ROOM), cost, entropy};
    return rdd_persist(make_values(run->options.context, recipe), run->level);
}

static void read_times(struct run *run, rdd *values, int times) {
    while (times-- && seconds_now() < run->deadline)
        run->checksum += sum_values(&run->options, values);
}

/* ---- Scenarios ---- */

static void fits(struct run *run) { read_times(run, make(run, 0.8, MIDDLING, COMPRESSIBLE), 40); }

static void fits_compressed(struct run *run) {
    read_times(run, make(run, 3, MIDDLING, COMPRESSIBLE), 10);
}

static void too_large(struct run *run) { read_times(run, make(run, 2, MIDDLING, NOISE), 6); }

static void too_large_and_cheap(struct run *run) {
    read_times(run, make(run, 2, CHEAP, NOISE), 10);
}

static void too_cheap_to_keep(struct run *run) { read_times(run, make(run, 8, CHEAP, NOISE), 10); }

static void costly_and_cheap(struct run *run) {
    rdd *costly = make(run, 0.5, COSTLY, NOISE);
    rdd *cheap = make(run, 0.95, CHEAP, NOISE);
    for (int round = 0; round < 12; round++) {
        read_times(run, costly, 1);
        read_times(run, cheap, 1);
    }
}

/* The first two RDDs come back into use at the end. */
static void moving(struct run *run) {
    rdd *sets[3];
    for (int i = 0; i < 3; i++) sets[i] = make(run, 0.8, MIDDLING, NOISE);
    for (int i = 0; i < 5; i++) read_times(run, sets[i % 3], 6);
}

static void never_read_again(struct run *run) {
    rdd *hot = make(run, 0.6, MIDDLING, NOISE);
    for (int round = 0; round < 8; round++) {
        read_times(run, hot, 1);
        read_times(run, make(run, 0.8, MIDDLING, NOISE), 1);
    }
}

#define SCENARIO(function) {#function, function}

static const struct {
    const char *name;
    void (*play)(struct run *run);
} scenarios[] = {SCENARIO(fits),
                 SCENARIO(fits_compressed),
                 SCENARIO(too_large),
                 SCENARIO(too_large_and_cheap),
                 SCENARIO(costly_and_cheap),
                 SCENARIO(too_cheap_to_keep),
                 SCENARIO(moving),
                 SCENARIO(never_read_again)};

int main(int argc, char **argv) {
    struct run run = {0};
    if (argc != 6 || !rdd_parse_level(argv[3], &run.level)) return 2;
    disk_is_slow = strcmp(argv[2], "slow") == 0;
    if (strcmp(argv[2], "full") == 0) setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
    run.room = strtod(argv[4], NULL) * 52 * MEBIBYTE;
    char budget[32];
    snprintf(budget, sizeof budget, "%.0f", run.room + 12 * MEBIBYTE);
    rdd_set("RDD_MEMORY", budget);
    rdd_set("RDD_THREADS", "2");
    run.options.context = rdd_start(&argc, &argv);

    double start = seconds_now();
    run.deadline = start + strtod(argv[5], NULL);
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(argv[1], scenarios[i].name) == 0) scenarios[i].play(&run);
    double end = seconds_now();
    printf("%.6f", end - start);
    if (end < run.deadline) printf(" %" PRIu64, run.checksum);
    putchar('\n');
    return rdd_stop(run.options.context);
}
