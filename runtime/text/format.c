/* Formats numbers as text. Floating-point numbers get their shortest exact form by Giulietti's
 * Schubfach method. */
#include "runtime/text/powers.h"

#include <math.h>
#include <rdd/text.h>

enum { MOST_DIGITS = 20 };

static size_t count_digits(uint64_t value) {
    size_t count = 1;
    for (; value >= 10000; value /= 10000) count += 4;
    return count + (value >= 10) + (value >= 100) + (value >= 1000);
}

size_t rdd_format_u64(char *to, uint64_t value) {
    size_t size = count_digits(value);
    char *at = to + size;
    *at = 0;
    for (; value >= 10; value /= 100) {
        uint32_t pair = (uint32_t)(value % 100);
        *--at = (char)('0' + pair % 10);
        *--at = (char)('0' + pair / 10);
    }
    if (at > to) *to = (char)('0' + value);
    return size;
}

size_t rdd_format_i64(char *to, int64_t value) {
    bool minus = value < 0;
    *to = '-';
    return minus + rdd_format_u64(to + minus, minus ? -(uint64_t)value : (uint64_t)value);
}

/* digits * 10^power */
struct decimal {
    uint64_t digits;
    int power;
};

/* The whole part of scale * number / 2^128, made odd if there is a fraction. */
static uint64_t scaled(uint128 scale, uint64_t number) {
    uint128 product = multiply_high(scale, number);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

/* The shortest decimal that rounds to significand * 2^exponent, and of those the closest. The gap
 * below is half the gap above if `uneven`. The work is done in quarters of the last digit. */
static struct decimal shortest(uint64_t significand, int exponent, bool uneven) {
    int power = (exponent * 1262611 - (uneven ? 524031 : 0)) >> 22;
    int shift = exponent + power_exponent(-power) + 1;
    uint128 scale = power_of_ten(-power) + (power > 0 || -power > LAST_EXACT_POWER);
    uint64_t open = significand & 1; /* a tie rounds away from an odd significand */
    uint64_t low = scaled(scale, (4 * significand - 2 + uneven) << shift) + open;
    uint64_t exact = scaled(scale, 4 * significand << shift);
    uint64_t high = scaled(scale, (4 * significand + 2) << shift) - open;

    uint64_t tens = exact / 40;
    bool down = low <= 40 * tens, up = 40 * tens + 40 <= high;
    if (tens > 0 && down != up) return (struct decimal){tens + up, power + 1};
    uint64_t units = exact / 4;
    down = low <= 4 * units;
    up = 4 * units + 4 <= high;
    if (down == up) up = exact + (units & 1) > 4 * units + 2;
    return (struct decimal){units + up, power};
}

static char *put(char *to, const char *text, int size) { return mempcpy(to, text, (size_t)size); }

static char *put_decimal(char *to, struct decimal number) {
    static const char zeros[] = "0000000000000000";
    for (; number.digits % 10 == 0; number.digits /= 10) number.power++;
    char digits[MOST_DIGITS + 1];
    int count = (int)rdd_format_u64(digits, number.digits);
    int whole = count + number.power;
    if (whole > 16 || whole < -3) {
        *to++ = digits[0];
        if (count > 1) to = put(put(to, ".", 1), digits + 1, count - 1);
        int exponent = whole > 0 ? whole - 1 : 1 - whole;
        to = put(to, whole > 0 ? "e+0" : "e-0", exponent < 10 ? 3 : 2);
        return to + rdd_format_i64(to, exponent);
    }
    if (whole <= 0) return put(put(to, "0.000", 2 - whole), digits, count);
    if (whole >= count) return put(put(put(to, digits, count), zeros, whole - count), ".0", 2);
    return put(put(put(to, digits, whole), ".", 1), digits + whole, count - whole);
}

/* `bits` is the magnitude of `value` in a format with this many fraction bits and this bias. */
static size_t format_fraction(char *to, double value, uint64_t bits, int fraction_bits, int bias) {
    char *at = to;
    if (signbit(value) && !isnan(value)) *at++ = '-';
    if (!isfinite(value) || bits == 0) {
        at = put(at, bits == 0 ? "0.0" : isnan(value) ? "nan" : "inf", 3);
    } else {
        uint64_t one = (uint64_t)1 << fraction_bits, fraction = bits & (one - 1);
        int stored = (int)(bits >> fraction_bits);
        int exponent = (stored ? stored : 1) - bias - fraction_bits;
        at = put_decimal(at, shortest(stored ? one | fraction : fraction, exponent,
                                      fraction == 0 && stored > 1));
    }
    *at = 0;
    return (size_t)(at - to);
}

size_t rdd_format_f64(char *to, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return format_fraction(to, value, bits & INT64_MAX, 52, 1023);
}

size_t rdd_format_f32(char *to, float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return format_fraction(to, value, bits & INT32_MAX, 23, 127);
}
