/* A sum of doubles with no rounding until it is read, so that neither the order of its terms nor
 * taking one back can change a bit of it. A zeroed one is 0. */
#ifndef DRIVER_CORE_EXACT_SUM_H
#define DRIVER_CORE_EXACT_SUM_H

#include <stdint.h>

/* Fixed point, in units of the smallest double: 2,098 bits of range, and room to carry. */
enum { EXACT_SUM_DIGITS = 68 };

struct exact_sum {
    int64_t digits[EXACT_SUM_DIGITS]; /* base 2^32; only the last may be negative */
    int64_t nans;
    int64_t infinities[2]; /* positive, negative */
};

/* `sign` is 1, or -1 to take back a term. */
void exact_sum_add(struct exact_sum *sum, double term, int sign);
/* Rounded to nearest. */
double exact_sum_value(const struct exact_sum *sum);

#endif
