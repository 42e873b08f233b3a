#include "driver/core/exact_sum.h"

#include <math.h>
#include <string.h>

enum { DIGIT_BITS = 32, FRACTION_BITS = 52, LOWEST_EXPONENT = -1074, TOP = EXACT_SUM_DIGITS - 1 };

__extension__ typedef unsigned __int128 three_digits;

static void carry(int64_t *digits) {
    for (int i = 0; i < TOP; i++) {
        digits[i + 1] += digits[i] >> DIGIT_BITS;
        digits[i] &= UINT32_MAX;
    }
}

void exact_sum_add(struct exact_sum *sum, double term, int sign) {
    if (isnan(term)) sum->nans += sign;
    if (isinf(term)) sum->infinities[term < 0] += sign;
    if (!isfinite(term) || term == 0) return;
    uint64_t bits;
    memcpy(&bits, &term, sizeof bits);
    uint64_t implied = (uint64_t)1 << FRACTION_BITS;
    unsigned exponent = bits >> FRACTION_BITS & 0x7ff;
    unsigned shift = exponent ? exponent - 1 : 0;
    three_digits part = (bits & (implied - 1)) | (exponent ? implied : 0);
    part <<= shift % DIGIT_BITS;
    if (term < 0) sign = -sign;
    for (unsigned i = shift / DIGIT_BITS; part; i++, part >>= DIGIT_BITS)
        sum->digits[i] += sign * (int64_t)(uint32_t)part;
    carry(sum->digits);
}

static double magnitude(const int64_t *digits) {
    int high = TOP;
    while (high > 2 && digits[high] == 0) high--;
    three_digits leading = 0;
    for (int i = high; i > high - 3; i--) leading = leading << DIGIT_BITS | (uint64_t)digits[i];
    /* Lower digits matter only to break a tie. */
    for (int i = 0; i <= high - 3; i++) leading |= digits[i] != 0;
    return ldexp((double)leading, (high - 2) * DIGIT_BITS + LOWEST_EXPONENT);
}

double exact_sum_value(const struct exact_sum *sum) {
    if (sum->nans || (sum->infinities[0] && sum->infinities[1])) return NAN;
    if (sum->infinities[0]) return INFINITY;
    if (sum->infinities[1]) return -INFINITY;
    if (sum->digits[TOP] >= 0) return magnitude(sum->digits);
    int64_t negated[EXACT_SUM_DIGITS];
    for (int i = 0; i <= TOP; i++) negated[i] = -sum->digits[i];
    carry(negated);
    return -magnitude(negated);
}
