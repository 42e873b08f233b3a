/* Made-up numbers whose cost to compute, and whose size when compressed, can be chosen. */
#ifndef COMMON_VALUES_H
#define COMMON_VALUES_H

#include "options.h"

/* Rounds of hashing for each value. */
enum cost { CHEAP = 2, MIDDLING = 16, COSTLY = 64 };
/* The bits of each value that are random. */
enum entropy { COMPRESSIBLE = 12, NOISE = 64 };

struct recipe {
    double bytes;
    uint64_t partitions;
    enum cost cost;
    enum entropy entropy;
};

/* An RDD of u64. */
rdd *make_values(rdd_context *context, struct recipe recipe);
/* Exits if the action fails. */
uint64_t sum_values(const struct options *options, rdd *values);

#endif
