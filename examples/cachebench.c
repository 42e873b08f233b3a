#include "common/points.h"
#include "common/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const char usage[] =
    "cachebench [IN] [--level LEVEL]... [--json]\n"
    "Parses points, persists them and adds up every number: the first pass against the best\n"
    "of five later ones, at each level. Without IN it makes its own points.\n"
    "  --contend       instead, read a small costly RDD and a large cheap one in turn, with room\n"
    "                  for either but not both\n"
    "  --curve         instead, time a pass as 0 to 100% of made-up points fit in memory\n"
    "  --latency       instead, time a job of 8 tiny cached tasks";

enum { LATER_PASSES = 5, CURVE_POINTS_EACH = 16384, TINY_JOBS = 1001, CONTEND_ROUNDS = 20 };

struct measurement {
    struct pass first, again;
    uint64_t computed_again;
    uint32_t copies;     /* of the block that has fewest */
    rdd_storage storage; /* without its blocks */
};

static rdd_storage storage_of(rdd *points) {
    rdd_storage *status = rdd_storage_status(points), totals = *status;
    totals.blocks = NULL;
    free(status);
    return totals;
}

static uint32_t fewest_copies(rdd *points) {
    rdd_storage *status = rdd_storage_status(points);
    uint32_t fewest = RDD_MAX_COPIES;
    for (uint32_t i = 0; i < status->partitions; i++)
        if (status->blocks[i].copy_count < fewest) fewest = status->blocks[i].copy_count;
    free(status);
    return fewest;
}

static struct measurement measure(const struct options *options, rdd *points, rdd_level level) {
    struct measurement result = {.first = sum_points(options, rdd_persist(points, level)),
                                 .again.seconds = INFINITY};
    for (int i = 0; i < LATER_PASSES; i++) {
        uint64_t computed = storage_of(points).times_computed;
        struct pass pass = sum_points(options, points);
        if (pass.sum != result.first.sum)
            quit(options, 1, "the sums at %s differ", rdd_level_name(level));
        if (pass.seconds < result.again.seconds) result.again = pass;
        result.storage = storage_of(points);
        /* The status counts only what is persisted. */
        result.computed_again = level == RDD_NONE ? result.storage.partitions
                                                  : result.storage.times_computed - computed;
    }
    result.copies = fewest_copies(points);
    rdd_unpersist(points);
    return result;
}

static void print_level_json(rdd_level level, struct measurement got) {
    printf("{\"level\": \"%s\", \"first_s\": %.6f, \"again_s\": %.6f, \"sum\": %.17g, "
           "\"partitions\": %u, \"computed_again\": %" PRIu64 ", \"memory_bytes\": %" PRIu64
           ", \"disk_bytes\": %" PRIu64 ", \"copies\": %u}\n",
           rdd_level_name(level), got.first.seconds, got.again.seconds, got.again.sum,
           got.storage.partitions, got.computed_again, got.storage.memory_bytes,
           got.storage.disk_bytes, got.copies);
}

/* Unless --level was given: every level that the job has enough executors for. */
static void choose_levels(struct options *options) {
    if (options->level_count) return;
    uint32_t executors = rdd_executors(options->context, NULL, 0);
    for (uint32_t i = 0; i < RDD_NAMED_LEVEL_COUNT + 2; i++) {
        rdd_level level = i < RDD_NAMED_LEVEL_COUNT    ? rdd_named_level(i)
                          : i == RDD_NAMED_LEVEL_COUNT ? RDD_AUTO
                                                       : RDD_AUTO_2;
        if (rdd_level_copies(level) <= executors) options->levels[options->level_count++] = level;
    }
}

static void compare_levels(struct options *options) {
    choose_levels(options);
    rdd *points = read_or_make_points(options);
    bool json = options->flags & FLAG_JSON;
    double recomputing = json ? 0 : sum_points(options, points).seconds;
    if (!json)
        printf("%-22s %10s %10s %9s %10s %10s %7s %11s\n", "level", "first", "later", "speed-up",
               "memory", "disk", "copies", "recomputed");
    for (uint32_t i = 0; i < options->level_count; i++) {
        rdd_level level = options->levels[i];
        struct measurement got = measure(options, points, level);
        if (level == RDD_NONE) recomputing = got.again.seconds;
        if (json)
            print_level_json(level, got);
        else
            printf("%-22s %7.1f ms %7.1f ms %8.1fx %7.1f MB %7.1f MB %7u %6" PRIu64 " of %u\n",
                   rdd_level_name(level), got.first.seconds * 1e3, got.again.seconds * 1e3,
                   recomputing / got.again.seconds, (double)got.storage.memory_bytes / 1e6,
                   (double)got.storage.disk_bytes / 1e6, got.copies, got.computed_again,
                   got.storage.partitions);
        fflush(stdout);
    }
}

/* How often each of the RDD's partitions was computed, on average. Releases the RDD. */
static double passes_computed(rdd *values) {
    rdd_storage storage = storage_of(values);
    rdd_release(rdd_unpersist(values));
    return storage.level == RDD_NONE ? CONTEND_ROUNDS
                                     : (double)storage.times_computed / storage.partitions;
}

static void contend(struct options *options) {
    choose_levels(options);
    rdd_executor first;
    /* Of each budget, 4 MiB for the network and for each thread is not for blocks. */
    double room = rdd_executors(options->context, &first, 1);
    room *= (double)first.memory - (first.threads + 1) * 4.0 * (1 << 20);
    bool json = options->flags & FLAG_JSON;
    if (!json)
        printf("%-22s %10s %16s %16s\n", "level", "time", "costly computed", "cheap computed");
    for (rdd_level *level = options->levels; level < options->levels + options->level_count;
         level++) {
        rdd *costly = rdd_persist(
            make_values(options->context, (struct recipe){0.5 * room, 16, COSTLY, NOISE}), *level);
        rdd *cheap = rdd_persist(
            make_values(options->context, (struct recipe){0.95 * room, 32, CHEAP, NOISE}), *level);
        double start = seconds_now();
        for (int round = 0; round < CONTEND_ROUNDS; round++) {
            sum_values(options, costly);
            sum_values(options, cheap);
        }
        double seconds = seconds_now() - start;
        printf(json ? "{\"level\": \"%s\", \"seconds\": %.6f, \"costly_computed\": %.2f, "
                      "\"cheap_computed\": %.2f}\n"
                    : "%-22s %8.2f s %10.1f times %10.1f times\n",
               rdd_level_name(*level), seconds, passes_computed(costly), passes_computed(cheap));
        fflush(stdout);
    }
}

/* How many partitions of made-up points the executors can hold, found by offering too many. */
static uint32_t partitions_that_fit(const struct options *options) {
    rdd_executor first;
    uint32_t executors = rdd_executors(options->context, &first, 1);
    uint64_t offered =
        executors * first.memory / (CURVE_POINTS_EACH * sizeof(double[MADE_UP_COLUMNS]));
    rdd *points =
        rdd_cache(make_points(options->context, (uint32_t)offered + 1, CURVE_POINTS_EACH));
    sum_points(options, points);
    uint32_t held = storage_of(points).cached_partitions;
    rdd_unpersist(points);
    return held;
}

/* The budget is fixed, so the data grows instead, and times are per point. */
static void draw_curve(const struct options *options) {
    static const char bar[] = "############################################################";
    uint32_t room = partitions_that_fit(options);
    double slowest = 0;
    if (!(options->flags & FLAG_JSON)) printf("in memory  later pass per point\n");
    for (uint32_t percent = 0; percent <= 100; percent += 25) {
        uint32_t partitions = percent % 100 ? room * 100 / percent + 1 : room * 3 / 4 + 1;
        rdd *points = make_points(options->context, partitions, CURVE_POINTS_EACH);
        struct measurement got = measure(options, points, percent ? RDD_MEMORY_ONLY : RDD_NONE);
        double cached = (double)got.storage.cached_partitions / partitions;
        double each = got.again.seconds * 1e9 / ((double)partitions * CURVE_POINTS_EACH);
        if (percent == 0) slowest = each;
        if (options->flags & FLAG_JSON)
            printf("{\"cached\": %.3f, \"ns_per_point\": %.2f}\n", cached, each);
        else
            printf("%8.0f%% %8.1f ns  %.*s\n", cached * 100, each, (int)ceil(50 * each / slowest),
                   bar);
        fflush(stdout);
    }
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void time_tiny_jobs(const struct options *options) {
    uint32_t tasks = options->partitions ? options->partitions : 8;
    rdd *numbers = rdd_cache(rdd_range(options->context, 0, 1000, 1, tasks));
    double times[TINY_JOBS];
    for (int i = 0; i < TINY_JOBS; i++) {
        double start = seconds_now();
        require(options, rdd_count(numbers) >= 0);
        times[i] = seconds_now() - start;
    }
    qsort(times, TINY_JOBS, sizeof *times, by_value);
    double median = times[TINY_JOBS / 2];
    if (options->flags & FLAG_JSON)
        printf("{\"tasks\": %u, \"job_s\": %.7f, \"best_s\": %.7f}\n", tasks, median, times[0]);
    else
        printf("A job of %u cached tasks takes %.0f microseconds (the median of %d).\n", tasks,
               median * 1e6, TINY_JOBS);
}

/* Three executors, so that every level can have its copies. The other modes want one. */
static void choose_settings(char **argv) {
    rdd_set("RDD_EXECUTORS", "3");
    for (char **word = argv + 1; *word; word++) {
        bool sized = strcmp(*word, "--curve") == 0 || strcmp(*word, "--contend") == 0;
        if (sized) rdd_set("RDD_MEMORY", "128M");
        if (sized || strcmp(*word, "--latency") == 0) rdd_set("RDD_EXECUTORS", "1");
    }
}

int main(int argc, char **argv) {
    const unsigned modes = FLAG_CONTEND | FLAG_CURVE | FLAG_LATENCY;
    choose_settings(argv);
    rdd_context *context = rdd_start(&argc, &argv);
    struct options options = read_options(
        context, argv,
        (struct usage){usage, .most = 1, .levels = MAX_LEVELS, .flags = FLAG_JSON | modes});
    if (options.flags & modes && options.arguments[0])
        quit(&options, 2, "--contend, --curve and --latency make their own data, and take no IN");
    if (options.flags & (FLAG_CURVE | FLAG_LATENCY) && options.level_count)
        quit(&options, 2, "--curve and --latency take no --level");
    if (!(options.flags & modes)) compare_levels(&options);
    if (options.flags & FLAG_CONTEND) contend(&options);
    if (options.flags & FLAG_CURVE) draw_curve(&options);
    if (options.flags & FLAG_LATENCY) time_tiny_jobs(&options);
    return rdd_stop(context);
}
