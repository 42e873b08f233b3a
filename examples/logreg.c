#include "common/points.h"

#include <math.h>
#include <stdlib.h>

static const char usage[] =
    "logreg IN ITERATIONS\n"
    "Prints logistic regression weights. Each line of IN is a label, 1 or -1, then features.";

/* The environment is the weights. The total is the points' gradient, then their number. A loop for
 * each step lets the processor work on several points at once. */
RDD_AGGREGATE_BATCH(add_gradients, (f64_array, total), (f64_array)) {
    size_t features = total->count - 1;
    double *scales = rdd_scratch(task, batch->count * sizeof *scales);
    for (uint32_t row = 0; row < batch->count; row++) {
        const double *point = RDD_AT(batch, f64_array, 0, row).items;
        scales[row] = point[0] * rdd_vector_dot(rdd_env(task), point + 1, features);
    }
    for (uint32_t row = 0; row < batch->count; row++) scales[row] = -1 / (1 + exp(scales[row]));
    for (uint32_t row = 0; row < batch->count; row++) {
        const double *point = RDD_AT(batch, f64_array, 0, row).items;
        rdd_vector_add(total->items, point[0] * scales[row], point + 1, features);
    }
    total->items[features] += batch->count;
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
