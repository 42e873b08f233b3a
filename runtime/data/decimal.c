#include "runtime/data/decimal.h"

#include <rdd/text.h>

/* clang-format off */
#define TEN_POWERS(base) \
    (base), (base) * 10, (base) * 100, (base) * 1000, (base) * 10000, (base) * 100000, \
    (base) * 1000000, (base) * 10000000, (base) * 100000000
#define E10 ((int128)10000000000)

const int128 POWERS_OF_TEN[] = {
    TEN_POWERS((int128)1), E10 / 10,
    TEN_POWERS(E10), E10 * E10 / 10,
    TEN_POWERS(E10 * E10), E10 * E10 * E10 / 10,
    TEN_POWERS(E10 * E10 * E10),
};
/* clang-format on */

/* The parts of a number's text. Its value is `digits`, less any point, divided by 10^scale. */
struct numeral {
    bool negative;
    rdd_bytes digits;
    int64_t count; /* of digits, without leading zeros */
    int64_t scale;
    uint64_t low; /* the value of the digits, if there are at most 19 */
};

static inline bool scan_numeral(rdd_bytes text, struct numeral *numeral) {
    const char *at = text.data, *end = at + text.size, *point = NULL;
    *numeral = (struct numeral){.negative = at < end && *at == '-'};
    at += at < end && (*at == '-' || *at == '+');
    const char *first = at;
    for (; at < end; at++) {
        unsigned digit = (unsigned)(*at - '0');
        if (digit <= 9) {
            numeral->low = numeral->low * 10 + digit;
            numeral->count += numeral->count || digit;
        } else if (*at == '.' && !point) {
            point = at;
        } else {
            break;
        }
    }
    numeral->digits = (rdd_bytes){first, (size_t)(at - first)};
    numeral->scale = point ? at - point - 1 : 0;
    if (at - first == (point != NULL)) return false;
    if (at == end) return true;
    int64_t exponent;
    if ((*at | 32) != 'e' || !rdd_parse_i64((rdd_bytes){at + 1, (size_t)(end - at - 1)}, &exponent))
        return false;
    numeral->scale -= MAX(MIN(exponent, INT32_MAX), INT32_MIN);
    return true;
}

/* The first `kept` digits, rounded by the next. There may be fewer than that, or `kept` may be 0 or
 * less. */
static int128 leading_digits(const struct numeral *numeral, int64_t kept) {
    int128 value = 0;
    for (size_t at = 0; at < numeral->digits.size && kept >= 0; at++) {
        int digit = numeral->digits.data[at] - '0';
        if (digit < 0 || (!digit && !value)) continue;
        if (kept-- == 0) return value + (digit >= 5);
        value = value * 10 + digit;
    }
    return value;
}

bool parse_decimal(rdd_bytes text, rdd_sql_type type, int128 *unscaled) {
    struct numeral numeral;
    if (!scan_numeral(text, &numeral)) return false;
    int64_t added = numeral.count ? rdd_scale(type) - numeral.scale : 0;
    if (numeral.count + added > rdd_precision(type)) return false;
    int128 value = added >= 0 && numeral.count <= 19
                       ? numeral.low
                       : leading_digits(&numeral, numeral.count + added);
    if (added > 0) value *= POWERS_OF_TEN[added];
    *unscaled = numeral.negative ? -value : value;
    return decimal_fits(value, type);
}

rdd_sql_type decimal_type_of(rdd_bytes text) {
    struct numeral numeral;
    if (!scan_numeral(text, &numeral)) return RDD_VOID;
    int64_t scale = MAX(numeral.scale, 0);
    int64_t precision = MAX(MAX(numeral.count, 1) + scale - numeral.scale, scale);
    return precision > MAX_PRECISION ? RDD_VOID : RDD_DECIMAL_OF(precision, scale);
}

rdd_bytes decimal_text(int128 unscaled, int scale, char spare[DECIMAL_TEXT_SIZE]) {
    char *end = spare + DECIMAL_TEXT_SIZE, *at = end;
    uint128 rest = magnitude(unscaled);
    for (int written = 0; rest || written <= scale; written++) {
        if (written == scale && scale) *--at = '.';
        /* Division of 64 bits is several times quicker. */
        uint128 tens = rest >> 64 ? rest / 10 : (uint64_t)rest / 10;
        *--at = (char)('0' + (rest - tens * 10));
        rest = tens;
    }
    if (unscaled < 0) *--at = '-';
    return (rdd_bytes){at, (size_t)(end - at)};
}

double decimal_to_real(int128 unscaled, int scale) {
    /* Both numbers are then exact as doubles, so the division rounds only once. */
    if (magnitude(unscaled) <= (uint128)1 << 53 && scale <= MAX_NARROW_PRECISION)
        return (double)(int64_t)unscaled / (double)(int64_t)POWERS_OF_TEN[scale];
    char spare[DECIMAL_TEXT_SIZE];
    double real = 0;
    rdd_parse_f64(decimal_text(unscaled, scale, spare), &real);
    return real;
}
