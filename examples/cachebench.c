#include "common/points.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const char usage[] =
    "cachebench [IN] [--level LEVEL]... [--json]\n"
    "Parses points, persists them and adds up every number: the first pass against the best of "
    "five\n"
    "later ones, at each level. Without IN it makes its own points.\n"
    "  --curve         instead, time a pass as 0 to 100% of made-up points fit in memory\n"
    "  --latency       instead, time a job of 8 tiny cached tasks";

enum { LATER_PASSES = 5, CURVE_POINTS_EACH = 16384, TINY_JOBS = 1001 };

struct measurement {
    struct pass first, again;
    uint64_t computed_again;
    rdd_storage storage; /* without its blocks */
};

static rdd_storage storage_of(rdd *points) {
    rdd_storage *status = rdd_storage_status(points), totals = *status;
    totals.blocks = NULL;
    free(status);
    return totals;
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
    rdd_unpersist(points);
    return result;
}

static void print_level_json(rdd_level level, struct measurement got) {
    printf("{\"level\": \"%s\", \"first_s\": %.6f, \"again_s\": %.6f, \"sum\": %.17g, "
           "\"partitions\": %u, \"computed_again\": %" PRIu64 ", \"memory_bytes\": %" PRIu64
           ", \"disk_bytes\": %" PRIu64 "}\n",
           rdd_level_name(level), got.first.seconds, got.again.seconds, got.again.sum,
           got.storage.partitions, got.computed_again, got.storage.memory_bytes,
           got.storage.disk_bytes);
}

static void compare_levels(struct options *options) {
    if (options->level_count == 0)
        for (uint32_t i = 0; i < RDD_NAMED_LEVEL_COUNT; i++)
            options->levels[options->level_count++] = rdd_named_level(i);
    rdd *points = read_or_make_points(options);
    bool json = options->flags & FLAG_JSON;
    double recomputing = json ? 0 : sum_points(options, points).seconds;
    if (!json)
        printf("%-22s %10s %10s %9s %10s %10s %11s\n", "level", "first", "later", "speed-up",
               "memory", "disk", "recomputed");
    for (uint32_t i = 0; i < options->level_count; i++) {
        rdd_level level = options->levels[i];
        struct measurement got = measure(options, points, level);
        if (level == RDD_NONE) recomputing = got.again.seconds;
        if (json)
            print_level_json(level, got);
        else
            printf("%-22s %7.1f ms %7.1f ms %8.1fx %7.1f MB %7.1f MB %6" PRIu64 " of %u\n",
                   rdd_level_name(level), got.first.seconds * 1e3, got.again.seconds * 1e3,
                   recomputing / got.again.seconds, (double)got.storage.memory_bytes / 1e6,
                   (double)got.storage.disk_bytes / 1e6, got.computed_again,
                   got.storage.partitions);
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

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "--curve") == 0) rdd_set("RDD_MEMORY", "128M");
    rdd_context *context = rdd_start(&argc, &argv);
    struct options options =
        read_options(context, argv,
                     (struct usage){usage, .most = 1, .levels = MAX_LEVELS,
                                    .flags = FLAG_JSON | FLAG_CURVE | FLAG_LATENCY});
    if (!(options.flags & (FLAG_CURVE | FLAG_LATENCY)))
        compare_levels(&options);
    else if (options.arguments[0] || options.level_count)
        quit(&options, 2, "--curve and --latency make their own data, and take no IN or --level");
    if (options.flags & FLAG_CURVE) draw_curve(&options);
    if (options.flags & FLAG_LATENCY) time_tiny_jobs(&options);
    return rdd_stop(context);
}
