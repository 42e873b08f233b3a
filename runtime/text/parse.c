/* Parses one integer or floating-point number, the same in every locale. */
#include "runtime/base/alloc.h"
#include "runtime/text/digits.h"
#include "runtime/text/powers.h"

#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <rdd/text.h>
#include <stdlib.h>

enum { SAFE_DIGITS = 19, LAST_DOUBLE_POWER = 22 };

/* The powers of ten that a double holds exactly. */
static const double exact_powers[LAST_DOUBLE_POWER + 1] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static inline void skip(rdd_bytes *text, size_t size) {
    text->data += size;
    text->size -= size;
}

static inline bool take_minus(rdd_bytes *text) {
    if (text->size == 0) return false;
    bool minus = text->data[0] == '-';
    skip(text, minus | (text->data[0] == '+'));
    return minus;
}

/* Appends leading digits to `number`, which wraps, and returns how many there were. */
static inline size_t take_digits(rdd_bytes *text, uint64_t *number) {
    size_t size = text->size;
    for (; text->size >= 8; skip(text, 8)) {
        uint64_t digits = load_digits(text->data, 8);
        if (non_digits(digits)) break;
        *number = *number * 100000000 + digits_value(digits);
    }
    for (; text->size && (unsigned)(text->data[0] - '0') < 10; skip(text, 1))
        *number = *number * 10 + (unsigned)(text->data[0] - '0');
    return size - text->size;
}

static inline bool parse_magnitude(rdd_bytes text, uint64_t *number) {
    rdd_bytes rest = text;
    *number = 0;
    if (take_digits(&rest, number) == 0 || rest.size) return false;
    if (text.size <= SAFE_DIGITS) return true;
    while (text.size && text.data[0] == '0') skip(&text, 1);
    return text.size <= SAFE_DIGITS ||
           (text.size == SAFE_DIGITS + 1 && memcmp(text.data, "18446744073709551615", 20) <= 0);
}

bool rdd_parse_u64(rdd_bytes text, uint64_t *value) {
    uint64_t number;
    bool minus = take_minus(&text);
    if (!parse_magnitude(text, &number) || (minus && number)) return false;
    *value = number;
    return true;
}

bool rdd_parse_i64(rdd_bytes text, int64_t *value) {
    uint64_t number;
    bool minus = take_minus(&text);
    if (!parse_magnitude(text, &number) || number > (uint64_t)INT64_MAX + minus) return false;
    *value = (int64_t)(minus ? -number : number);
    return true;
}

/* The Eisel-Lemire method: 128 bits of digits * 10^power settle the rounding, unless they are too
 * close to half-way or the result is not a normal double. */
static bool scale_widely(uint64_t digits, int64_t power, double *value) {
    if (power < LOWEST_POWER || power > HIGHEST_POWER) return false;
    int zeros = __builtin_clzll(digits);
    uint128 product = multiply_high(power_of_ten((int)power), digits << zeros);
    int dropped = 74 + (int)(product >> 127);
    uint128 half = (uint128)1 << (dropped - 1), rest = product & (2 * half - 1);
    if (rest <= half && rest + 2 >= half) return false;
    int exponent = power_exponent((int)power) - zeros + dropped + 1012;
    if (exponent < 1 || exponent > 2045) return false;
    uint64_t bits =
        ((uint64_t)(exponent - 1) << 52) + (uint64_t)(product >> dropped) + (rest > half);
    memcpy(value, &bits, sizeof bits);
    return true;
}

static inline bool scale(uint64_t digits, int64_t power, double *value) {
    if (digits > (uint64_t)1 << 53 || power < -LAST_DOUBLE_POWER || power > LAST_DOUBLE_POWER)
        return digits && scale_widely(digits, power, value);
    /* Both numbers are exact, so the one operation rounds correctly. */
    double whole = (double)(int64_t)digits;
    *value = power < 0 ? whole / exact_powers[-power] : whole * exact_powers[power];
    return true;
}

static locale_t c_locale;

static void make_c_locale(void) { c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); }

static double parse_slowly(rdd_bytes text) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_c_locale);
    char small[128];
    char *copy = text.size < sizeof small ? small : xmalloc(text.size + 1);
    memcpy(copy, text.data, text.size);
    copy[text.size] = 0;
    double value = strtod_l(copy, NULL, c_locale);
    if (copy != small) free(copy);
    return value;
}

static bool is_word(rdd_bytes text, const char *word) {
    if (text.size != strlen(word)) return false;
    for (size_t i = 0; i < text.size; i++)
        if ((text.data[i] | 0x20) != word[i]) return false;
    return true;
}

static bool parse_word(rdd_bytes text, double *value) {
    *value = is_word(text, "nan") ? NAN : INFINITY;
    return isnan(*value) || is_word(text, "inf") || is_word(text, "infinity");
}

/* The count of digits after any zeros that lead them. */
static size_t significant_digits(rdd_bytes text, size_t count) {
    for (size_t i = 0; i < text.size && (text.data[i] == '0' || text.data[i] == '.'); i++)
        count -= text.data[i] == '0';
    return count;
}

static inline bool parse_decimal(rdd_bytes text, double *value) {
    rdd_bytes rest = text;
    uint64_t digits = 0, exponent = 0;
    size_t count = take_digits(&rest, &digits), decimals = 0, exponent_size = 0;
    if (rest.size && rest.data[0] == '.') {
        skip(&rest, 1);
        count += decimals = take_digits(&rest, &digits);
    }
    if (count == 0) return parse_word(text, value);
    if (rest.size && (rest.data[0] | 0x20) == 'e') {
        skip(&rest, 1);
        bool minus = take_minus(&rest);
        if ((exponent_size = take_digits(&rest, &exponent)) == 0) return false;
        exponent = minus ? -exponent : exponent;
    }
    if (rest.size) return false;
    bool fits = count <= SAFE_DIGITS || significant_digits(text, count) <= SAFE_DIGITS;
    if (!fits || exponent_size > 8 || !scale(digits, (int64_t)(exponent - decimals), value))
        *value = parse_slowly(text);
    return true;
}

/* Signs in data are unpredictable, so this avoids a branch. */
static inline double with_sign(double magnitude, bool minus) {
    static const double signs[] = {1, -1};
    return __builtin_copysign(magnitude, signs[minus]);
}

bool rdd_parse_f64(rdd_bytes text, double *value) {
    double magnitude;
    bool minus = take_minus(&text);
    if (!parse_decimal(text, &magnitude)) return false;
    *value = with_sign(magnitude, minus);
    return true;
}
