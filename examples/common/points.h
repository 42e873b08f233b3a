/* Points: a line of numbers each, separated by spaces, tabs or commas. */
#ifndef COMMON_POINTS_H
#define COMMON_POINTS_H

#include "options.h"

enum { MADE_UP_COLUMNS = 16 };

struct points {
    rdd *rows; /* of f64_array */
    size_t columns;
};

/* The first argument's points, each as long as its first. If `labelled`, each starts with 1 or -1.
 * Exits if there are none. */
struct points read_points(const struct options *options, bool labelled);
/* Random lines of text, parsed. */
rdd *make_points(rdd_context *context, uint32_t partitions, uint32_t points_each);
/* The first argument's points, or without one, some made-up ones. */
rdd *read_or_make_points(const struct options *options);

struct pass {
    double sum;
    double seconds;
};

/* Adds up every number. Exits if that fails. */
struct pass sum_points(const struct options *options, rdd *points);
/* Prints a line of numbers. */
void print_point(const double *values, size_t count);

#endif
