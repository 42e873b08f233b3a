#include "executor/expressions/long_decimal.h"

/* A magnitude of 256 bits. Signs are kept apart. */
struct long_number {
    uint128 high, low;
};

static uint128 power_of_ten(int64_t exponent) { return (uint128)POWERS_OF_TEN[exponent]; }

static struct long_number long_add(struct long_number a, struct long_number b) {
    return (struct long_number){a.high + b.high + (a.low + b.low < a.low), a.low + b.low};
}

static struct long_number long_subtract(struct long_number a, struct long_number b) {
    return (struct long_number){a.high - b.high - (a.low < b.low), a.low - b.low};
}

static bool long_less(struct long_number a, struct long_number b) {
    return a.high != b.high ? a.high < b.high : a.low < b.low;
}

static struct long_number long_multiply(uint128 a, uint128 b) {
    uint128 a_low = (uint64_t)a, b_low = (uint64_t)b, a_high = a >> 64, b_high = b >> 64;
    uint128 first = a_high * b_low, second = a_low * b_high;
    struct long_number product = {a_high * b_high, a_low * b_low};
    product = long_add(product, (struct long_number){first >> 64, first << 64});
    return long_add(product, (struct long_number){second >> 64, second << 64});
}

/* Leaves the quotient in `number`, and returns the remainder. `divisor` is below 2^127. */
static uint128 long_divide(struct long_number *number, uint128 divisor) {
    uint128 remainder;
    if (!number->high) {
        remainder = number->low % divisor;
        number->low /= divisor;
        return remainder;
    }
    remainder = number->high % divisor;
    number->high /= divisor;
    for (int bit = 0; bit < 128; bit++) {
        remainder = remainder << 1 | number->low >> 127;
        number->low = number->low << 1 | (remainder >= divisor);
        if (remainder >= divisor) remainder -= divisor;
    }
    return remainder;
}

static struct long_number rounded_quotient(struct long_number number, uint128 divisor) {
    uint128 remainder = long_divide(&number, divisor);
    return long_add(number, (struct long_number){0, remainder >= divisor - remainder});
}

/* The magnitude at a scale that is larger by at most 38. */
static struct long_number at_scale(struct decimal value, int scale) {
    return long_multiply(magnitude(value.unscaled), power_of_ten(scale - value.scale));
}

/* `number` has a scale of at least that of `type`. */
static bool narrowed(struct long_number number, bool negative, int scale, rdd_sql_type type,
                     int128 *result) {
    int dropped = scale - rdd_scale(type);
    /* Only the first digit that is dropped decides the rounding, so later ones may go first. */
    if (dropped > MAX_PRECISION) long_divide(&number, power_of_ten(dropped - MAX_PRECISION));
    if (dropped > 0) number = rounded_quotient(number, power_of_ten(MIN(dropped, MAX_PRECISION)));
    if (number.high || number.low >= power_of_ten(rdd_precision(type))) return false;
    *result = negative ? -(int128)number.low : (int128)number.low;
    return true;
}

bool decimal_add(struct decimal a, struct decimal b, rdd_sql_type type, int128 *result) {
    int scale = MAX(a.scale, b.scale);
    struct long_number left = at_scale(a, scale), right = at_scale(b, scale);
    if ((a.unscaled < 0) == (b.unscaled < 0))
        return narrowed(long_add(left, right), a.unscaled < 0, scale, type, result);
    if (long_less(left, right))
        return narrowed(long_subtract(right, left), b.unscaled < 0, scale, type, result);
    return narrowed(long_subtract(left, right), a.unscaled < 0, scale, type, result);
}

bool decimal_subtract(struct decimal a, struct decimal b, rdd_sql_type type, int128 *result) {
    return decimal_add(a, (struct decimal){-b.unscaled, b.scale}, type, result);
}

static bool signs_differ(struct decimal a, struct decimal b) {
    return (a.unscaled < 0) != (b.unscaled < 0);
}

bool decimal_multiply(struct decimal a, struct decimal b, rdd_sql_type type, int128 *result) {
    return narrowed(long_multiply(magnitude(a.unscaled), magnitude(b.unscaled)), signs_differ(a, b),
                    a.scale + b.scale, type, result);
}

bool decimal_divide(struct decimal a, struct decimal b, rdd_sql_type type, int128 *result) {
    /* Spark's rules never give a quotient so few digits that this is negative. */
    int added = rdd_scale(type) + b.scale - a.scale;
    struct long_number dividend = at_scale(a, a.scale + MAX(added - MAX_PRECISION, 0));
    /* Another 38 digits would then give more than 38 after dividing by any decimal. */
    if (dividend.high) return false;
    dividend = long_multiply(dividend.low, power_of_ten(MIN(added, MAX_PRECISION)));
    return narrowed(rounded_quotient(dividend, magnitude(b.unscaled)), signs_differ(a, b),
                    rdd_scale(type), type, result);
}

/* Divides the magnitudes at their common scale, and returns the remainder. */
static uint128 divide_whole(struct decimal a, struct decimal b, struct long_number *quotient) {
    int scale = MAX(a.scale, b.scale);
    struct long_number divisor = at_scale(b, scale);
    *quotient = at_scale(a, scale);
    /* Only one of them was scaled up, so the lesser has at most 38 digits. */
    if (!long_less(*quotient, divisor)) return long_divide(quotient, divisor.low);
    uint128 remainder = quotient->low;
    *quotient = (struct long_number){0};
    return remainder;
}

bool decimal_remainder(struct decimal a, struct decimal b, rdd_sql_type type, int128 *result) {
    struct long_number quotient, remainder = {0, divide_whole(a, b, &quotient)};
    return narrowed(remainder, a.unscaled < 0, MAX(a.scale, b.scale), type, result);
}

bool decimal_quotient(struct decimal a, struct decimal b, rdd_sql_type type, int128 *result) {
    struct long_number quotient;
    divide_whole(a, b, &quotient);
    return narrowed(quotient, signs_differ(a, b), 0, type, result);
}

static bool rounds_away(enum rounding rounding, bool negative, uint128 kept, uint128 rest,
                        uint128 unit) {
    switch (rounding) {
    case HALF_UP: return rest >= unit - rest;
    case HALF_EVEN: return rest > unit - rest || (rest == unit - rest && kept % 2);
    case DOWN: return false;
    default: return rest && negative == (rounding == FLOOR);
    }
}

bool decimal_round(struct decimal value, int64_t digits, enum rounding rounding, rdd_sql_type type,
                   int128 *result) {
    digits = MAX(MIN(digits, value.scale), -MAX_PRECISION);
    uint128 kept = magnitude(value.unscaled);
    if (digits < value.scale) {
        /* A unit of more than 38 digits is over twice any value, as this stand-in for it is. */
        int64_t dropped = value.scale - digits;
        uint128 unit = dropped > MAX_PRECISION ? ~(uint128)0 : power_of_ten(dropped);
        uint128 rest = kept % unit;
        kept /= unit;
        kept += rounds_away(rounding, value.unscaled < 0, kept, rest, unit);
    }
    return narrowed(long_multiply(kept, power_of_ten(rdd_scale(type) - digits)), value.unscaled < 0,
                    rdd_scale(type), type, result);
}
