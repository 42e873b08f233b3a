/* tiny [JOBS]: counts a small cached RDD of 8 partitions, then that many times more, and prints how
 * long those took. Without JOBS, it is the least that a program can do. */
#include <rdd.h>

#include <stdlib.h>
#include <time.h>

enum { RECORDS = 1000, PARTITIONS = 8 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    long jobs = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    rdd *numbers = rdd_cache(rdd_range(context, 0, RECORDS, 1, PARTITIONS));
    bool right = rdd_count(numbers) == RECORDS;
    double start = now();
    for (long i = 0; right && i < jobs; i++) right = rdd_count(numbers) == RECORDS;
    if (jobs > 0) fprintf(stderr, "time jobs %.6f\n", now() - start);
    return rdd_stop(context) || !right;
}
