/* scale KIND NUMBER: jobs whose cost must follow their data, and not their number of tasks or
 * executors. Each checks its answer, and prints its figures as lines of `time NAME VALUE`.
 *
 *   grid N RECORDS      shuffles pairs from N maps to N reducers
 *   broadcast BYTES     has every executor read a broadcast
 *   aggregate N COUNT   adds up a total of COUNT doubles over N partitions
 *   trivial RECORDS     runs a trivial function with rdd_map, then with rdd_try_map
 *   uneven RECORDS      runs records of 2 ms with rdd_try_map, the last twentieth of them 200 ms */
#include "common/options.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { MOST_EXECUTORS = 256 };

/* The number after `label` in a file of /proc/PID. */
static double process_figure(int pid, const char *file, const char *label) {
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/%s", pid, file);
    FILE *figures = fopen(line, "r");
    double figure = 0;
    while (figures && fgets(line, sizeof line, figures))
        if (strncmp(line, label, strlen(label)) == 0) figure = strtod(line + strlen(label), NULL);
    if (figures) fclose(figures);
    return figure;
}

static double processor_seconds(int pid) {
    clockid_t clock;
    struct timespec used = {0};
    if (clock_getcpuclockid(pid, &clock) == 0) clock_gettime(clock, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static void print_usage_figures(rdd_context *context) {
    static rdd_executor executors[MOST_EXECUTORS];
    double seconds = processor_seconds(getpid()), peak = 0, written = 0;
    for (uint32_t i = rdd_executors(context, executors, MOST_EXECUTORS); i-- > 0;) {
        if (i >= MOST_EXECUTORS) continue;
        double own_peak = process_figure(executors[i].pid, "status", "VmHWM:");
        peak = own_peak > peak ? own_peak : peak;
        seconds += processor_seconds(executors[i].pid);
        written += process_figure(executors[i].pid, "io", "write_bytes:");
    }
    fprintf(stderr, "time processor %.6f\ntime written %.0f\n", seconds, written);
    fprintf(stderr, "time executor-peak %.0f\ntime driver-peak %.0f\n", 1024 * peak,
            1024 * process_figure(getpid(), "status", "VmHWM:"));
}

RDD_MAP(scrambled, (i64, n), (i64, i64)) {
    rdd_emit((int64_t)((uint64_t)n * 0x9e3779b97f4a7c15U), n);
}

static bool grid(rdd_context *context, int64_t side, int64_t records) {
    rdd *pairs = rdd_map(rdd_range(context, 0, records, 1, (uint32_t)side), scrambled);
    return rdd_count(rdd_partition_by(pairs, (uint32_t)side)) == records;
}

RDD_FILTER(is_set, (i64, at)) { return rdd_broadcast_value(task, 0).data[at] == 1; }

static bool broadcast(rdd_context *context, int64_t size, int64_t unused) {
    (void)unused;
    char *value = memset(malloc((size_t)size), 1, (size_t)size);
    rdd_broadcast *shared = rdd_broadcast_new(context, value, (size_t)size);
    free(value);
    rdd *places = rdd_range(context, 0, size, 64, 0);
    return rdd_count(rdd_filter(places, rdd_with_broadcast(is_set, shared))) == rdd_count(places);
}

RDD_AGGREGATE(count_in, (f64_array, counts), (i64, n)) {
    counts->items[(size_t)n % counts->count]++;
}

static bool aggregate(rdd_context *context, int64_t partitions, int64_t count) {
    double *counts = calloc((size_t)count, sizeof *counts);
    rdd *numbers = rdd_range(context, 0, count, 1, (uint32_t)partitions);
    bool right = rdd_aggregate(numbers, RDD_MANY(f64, counts, (size_t)count), count_in, RDD_SUM);
    for (int64_t i = 0; i < count; i++) right &= counts[i] == 1;
    free(counts);
    return right;
}

static bool time_count(const char *name, rdd *made, int64_t records) {
    double start = seconds_now();
    bool right = rdd_count(made) == records;
    fprintf(stderr, "time %s %.6f\n", name, seconds_now() - start);
    return right;
}

static bool trivial(rdd_context *context, int64_t records, int64_t unused) {
    (void)unused;
    rdd *numbers = rdd_range(context, 0, records, 1, 0);
    return time_count("map", rdd_map(numbers, scrambled), records) &&
           time_count("try_map", rdd_try_map(numbers, scrambled, 10, NULL), records);
}

RDD_MAP(wait_a_while, (i64, n), (i64)) {
    usleep(n >= *(const int64_t *)rdd_env(task) ? 200000 : 2000);
    rdd_emit(n);
}

static bool uneven(rdd_context *context, int64_t records, int64_t unused) {
    (void)unused;
    int64_t first_slow = records - records / 20;
    double work = 0.002 * (double)first_slow + 0.2 * (double)(records - first_slow);
    fprintf(stderr, "time ideal %.6f\n", work / rdd_default_parallelism(context));
    rdd *numbers = rdd_range(context, 0, records, 1, 0);
    return time_count("try_map", rdd_try_map(numbers, RDD_WITH(wait_a_while, first_slow), 0, NULL),
                      records);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        bool (*run)(rdd_context *context, int64_t first, int64_t second);
    } KINDS[] = {{"grid", grid},
                 {"broadcast", broadcast},
                 {"aggregate", aggregate},
                 {"trivial", trivial},
                 {"uneven", uneven}};
    rdd_context *context = rdd_start(&argc, &argv);
    bool right = false;
    for (size_t i = 0; argc > 2 && i < sizeof KINDS / sizeof *KINDS; i++)
        if (strcmp(argv[1], KINDS[i].name) == 0)
            right = KINDS[i].run(context, strtoll(argv[2], NULL, 10),
                                 argc > 3 ? strtoll(argv[3], NULL, 10) : 0);
    print_usage_figures(context);
    return rdd_stop(context) || !right;
}
