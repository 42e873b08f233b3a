#include "common/points.h"

#include <stdlib.h>

static const char usage[] =
    "logreg IN ITERATIONS\n"
    "Prints logistic regression weights. Each line of IN is a label, 1 or -1, then features.";

/* The environment is the weights. The total is the points' gradient, then their number. */
RDD_AGGREGATE_BATCH(add_gradients, (f64_array, total), (f64_array)) {
    rdd_matrix features = rdd_matrix_of(task, batch, 0, 1);
    size_t rows = features.rows;
    double *labels = rdd_scratch(task, 2 * rows * sizeof *labels), *scales = labels + rows;
    rdd_matrix_dot(features, rdd_env(task), scales);
    for (size_t row = 0; row < rows; row++) {
        labels[row] = RDD_AT(batch, f64_array, 0, row).items[0];
        scales[row] *= labels[row];
    }
    rdd_vector_exp(scales, rows);
    for (size_t row = 0; row < rows; row++) scales[row] = -labels[row] / (1 + scales[row]);
    rdd_matrix_add(total->items, scales, features);
    total->items[features.columns] += batch->count;
}

static bool descend(struct points points, double *weights, size_t features) {
    double *total = calloc(points.columns, sizeof *total);
    rdd_fn add = rdd_with(add_gradients, weights, features * sizeof *weights);
    bool ok = rdd_aggregate(points.rows, RDD_MANY(f64, total, points.columns), add, RDD_SUM);
    for (size_t i = 0; i < features; i++) weights[i] -= total[i] / total[features];
    free(total);
    return ok;
}

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    struct options options =
        read_options(context, argv, (struct usage){usage, .fewest = 2, .most = 2, .levels = 1});
    uint32_t iterations = count_argument(&options, "ITERATIONS", options.arguments[1], 0);

    struct points points = read_points(&options, true);
    size_t features = points.columns - 1;
    if (features == 0) quit(&options, 1, "%s has labels but no features", options.arguments[0]);
    rdd_persist(points.rows, options.levels[0]);
    double *weights = calloc(features, sizeof *weights);
    bool ok = true;
    while (ok && iterations--) ok = descend(points, weights, features);

    if (ok) print_point(weights, features);
    free(weights);
    return rdd_stop(context);
}
