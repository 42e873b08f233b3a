#include "common/points.h"

#include <stdlib.h>

static const char usage[] =
    "kmeans IN K ITERATIONS\n"
    "Prints K cluster centres for the points of IN, starting from its first K.";

/* The environment is the centres. The totals are the sum of each one's points, and after all those,
 * how many points each has. */
RDD_AGGREGATE_BATCH(add_to_nearest, (f64_array, totals), (f64_array)) {
    rdd_matrix points = rdd_matrix_of(task, batch, 0, 0);
    size_t k = totals->count / (points.columns + 1);
    uint32_t *nearest = rdd_scratch(task, points.rows * sizeof *nearest);
    rdd_matrix_nearest(points, rdd_env(task), k, nearest);
    rdd_matrix_add_by(totals->items, nearest, points);
    double *members = totals->items + k * points.columns;
    for (size_t row = 0; row < points.rows; row++) members[nearest[row]]++;
}

static double *first_centres(const struct options *options, struct points points, size_t k) {
    rdd_batch *first = rdd_take(points.rows, k);
    require(options, first);
    size_t found = first->count, size = points.columns * sizeof(double);
    double *centres = found == k ? malloc(k * size) : NULL;
    for (size_t i = 0; centres && i < k; i++)
        memcpy(centres + i * points.columns, RDD_GET(first, f64_array, 0, i).items, size);
    rdd_batch_free(first);
    if (!centres)
        quit(options, 1, "K is %zu, but %s has %zu points", k, options->arguments[0], found);
    return centres;
}

static bool move_centres(struct points points, double *centres, size_t k) {
    size_t columns = points.columns, size = k * (columns + 1);
    double *totals = calloc(size, sizeof *totals);
    rdd_fn add = rdd_with(add_to_nearest, centres, k * columns * sizeof *centres);
    bool ok = rdd_aggregate(points.rows, RDD_MANY(f64, totals, size), add, RDD_SUM);
    const double *members = totals + k * columns;
    for (size_t i = 0; i < k * columns; i++)
        if (members[i / columns] > 0) centres[i] = totals[i] / members[i / columns];
    free(totals);
    return ok;
}

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    struct options options =
        read_options(context, argv, (struct usage){usage, .fewest = 3, .most = 3, .levels = 1});
    size_t k = count_argument(&options, "K", options.arguments[1], 1);
    uint32_t iterations = count_argument(&options, "ITERATIONS", options.arguments[2], 0);

    struct points points = read_points(&options, false);
    double *centres = first_centres(&options, points, k);
    rdd_persist(points.rows, options.levels[0]);
    bool ok = true;
    while (ok && iterations--) ok = move_centres(points, centres, k);

    for (size_t i = 0; ok && i < k; i++) print_point(centres + i * points.columns, points.columns);
    free(centres);
    return rdd_stop(context);
}
