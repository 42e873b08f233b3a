/* Decimal arithmetic for any values and scales, with 256 bits for what lies between the arguments
 * and the result. Kernels use it where their quicker loops do not apply. Any thread. */
#ifndef EXECUTOR_EXPRESSIONS_LONG_DECIMAL_H
#define EXECUTOR_EXPRESSIONS_LONG_DECIMAL_H

#include "runtime/data/decimal.h"

struct decimal {
    int128 unscaled;
    int scale;
};

/* Each rounds the exact result to the scale of `type`, with halves away from zero, and returns
 * false if it is then too large for `type`. A divisor is never zero. */
typedef bool decimal_operator(struct decimal a, struct decimal b, rdd_sql_type type,
                              int128 *result);
decimal_operator decimal_add, decimal_subtract, decimal_multiply, decimal_divide, decimal_remainder;
/* Rounds towards zero, to a whole number. */
decimal_operator decimal_quotient;

enum rounding { HALF_UP, HALF_EVEN, DOWN, FLOOR, CEILING };

/* Keeps `digits` digits after the point, which may be negative, and gives the result as `type`.
 * That has a scale of at least the digits that remain. */
bool decimal_round(struct decimal value, int64_t digits, enum rounding rounding, rdd_sql_type type,
                   int128 *result);

#endif
