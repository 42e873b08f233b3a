#include "points.h"

#include "lines.h"

#include <math.h>

struct shape {
    size_t columns; /* 0 accepts any number */
    size_t labelled;
};

RDD_MAP(parse_point, (bytes, line), (f64_array)) {
    if (!has_fields(task, line)) return;
    const struct shape *shape = rdd_env(task);
    size_t room = line.size / 2 + 1;
    double *values = rdd_scratch(task, room * sizeof *values);
    rdd_bytes rest = line, field;
    size_t count = rdd_parse_f64s(&rest, values, room);
    if (rest.size && rdd_next_token(&rest, " \t,", &field))
        fail_at(task, "a number", field);
    else if (!isfinite(rdd_vector_sum(values, count)))
        fail_at(task, "finite numbers", line);
    else if (shape->columns && count != shape->columns)
        rdd_fail(task, "expected %zu numbers, as in the first point, not %zu", shape->columns,
                 count);
    else if (shape->labelled && fabs(values[0]) != 1)
        fail_at(task, "a label of 1 or -1 first", line);
    else
        rdd_emit((rdd_f64_array){values, count});
}

struct points read_points(const struct options *options, bool labelled) {
    struct shape shape = {.labelled = labelled};
    rdd *lines = rdd_text_file(options->context, options->arguments[0], options->partitions);
    rdd_batch *first = rdd_take(rdd_flat_map(lines, RDD_WITH(parse_point, shape)), 1);
    require(options, first);
    shape.columns = first->count ? RDD_GET(first, f64_array, 0, 0).count : 0;
    rdd_batch_free(first);
    if (!shape.columns) quit(options, 1, "%s has no points", options->arguments[0]);
    rdd *rows = rdd_flat_map(lines, RDD_WITH(parse_point, shape));
    return (struct points){rdd_set_name(rows, "points"), shape.columns};
}

RDD_GENERATE(random_lines, (bytes)) {
    char line[MADE_UP_COLUMNS * RDD_NUMBER_SIZE];
    for (uint32_t left = *(const uint32_t *)rdd_env(task); left > 0; left--) {
        size_t size = 0;
        for (int column = 0; column < MADE_UP_COLUMNS; column++) {
            size += rdd_format_i64(line + size, (int64_t)(rdd_random(task) % 20001) - 10000);
            line[size++] = ' ';
        }
        if (!rdd_emit((rdd_bytes){line, size})) return;
    }
}

rdd *make_points(rdd_context *context, uint32_t partitions, uint32_t points_each) {
    struct shape shape = {.columns = MADE_UP_COLUMNS};
    rdd *lines = rdd_generate(context, RDD_WITH(random_lines, points_each), partitions);
    return rdd_set_name(rdd_flat_map(lines, RDD_WITH(parse_point, shape)), "points");
}

rdd *read_or_make_points(const struct options *options) {
    if (options->arguments[0]) return read_points(options, false).rows;
    uint32_t partitions = options->partitions ? options->partitions : 12;
    return make_points(options->context, partitions, 480000 / partitions);
}

RDD_AGGREGATE(add_point, (f64, total), (f64_array, point)) {
    *total += rdd_vector_sum(point.items, point.count);
}

struct pass sum_points(const struct options *options, rdd *points) {
    double start = seconds_now(), sum = 0;
    require(options, rdd_aggregate(points, RDD_ONE(f64, &sum), add_point, RDD_SUM));
    return (struct pass){sum, seconds_now() - start};
}

void print_point(const double *values, size_t count) {
    for (size_t i = 0; i < count; i++) printf("%.6f%c", values[i], i + 1 < count ? ' ' : '\n');
}
