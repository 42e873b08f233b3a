/* CAST between the types. As in Spark 4, a value that does not fit is an error. */
#include "executor/expressions/long_decimal.h"
#include "executor/expressions/rowwise.h"

#include <rdd/text.h>

/* ---- From text ---- */

/* Without white space or control bytes at either end. */
static rdd_bytes stripped(rdd_bytes text) {
    while (text.size && (uint8_t)text.data[0] <= ' ')
        text = (rdd_bytes){text.data + 1, text.size - 1};
    while (text.size && (uint8_t)text.data[text.size - 1] <= ' ') text.size--;
    return text;
}

KERNEL(text_to_bigint, RDD_BIGINT, RDD_STRING) {
    return rdd_parse_i64(stripped(in[0].string), &out->bigint) ? NULL
                                                               : "not a whole number in range";
}

KERNEL(text_to_real, RDD_DOUBLE, RDD_STRING) {
    return rdd_parse_f64(stripped(in[0].string), &out->real) ? NULL : "not a number";
}

KERNEL(text_to_decimal, RDD_DECIMAL, RDD_STRING) {
    return parse_value(stripped(in[0].string), call->result, out) ? NULL : "not a number in range";
}

KERNEL(text_to_boolean, RDD_BOOLEAN, RDD_STRING) {
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        out->boolean = i % 2;
        if (is_word(stripped(in[0].string), words[i])) return NULL;
    }
    return "neither true nor false";
}

/* A year, or a year and a month, stands for its first day. */
static bool parse_period(rdd_bytes text, int32_t *date) {
    struct civil civil = {.month = 1, .day = 1};
    return take_digits(&text, 4, 4, &civil.year) &&
           (!skip_byte(&text, '-') || take_digits(&text, 1, 2, &civil.month)) && !text.size &&
           date_of(civil, date);
}

/* As in Spark, anything may follow a whole date after a space or a T. */
KERNEL(text_to_date, RDD_DATE, RDD_STRING) {
    rdd_bytes text = stripped(in[0].string), day = {text.data, 0};
    while (day.size < text.size && text.data[day.size] != ' ' && text.data[day.size] != 'T')
        day.size++;
    if (parse_date(day, &out->date) || parse_period(text, &out->date)) return NULL;
    return "not a date of the form YYYY-MM-DD";
}

KERNEL(text_to_timestamp, RDD_TIMESTAMP, RDD_STRING) {
    rdd_bytes text = stripped(in[0].string);
    int32_t date;
    if (parse_timestamp(text, &out->timestamp)) return NULL;
    if (!parse_period(text, &date))
        return "not a timestamp of the form YYYY-MM-DD hh:mm:ss, with any zone as Z or +hh:mm";
    out->timestamp = date * DAY_MICROS;
    return NULL;
}

/* ---- To text ---- */

static const char *put_value(struct call *call, const rdd_value *value) {
    char spare[VALUE_TEXT_SIZE];
    return put_text(call, value_text(value, spare));
}

KERNEL(boolean_to_text, RDD_STRING, RDD_BOOLEAN) { return put_value(call, in); }
KERNEL(bigint_to_text, RDD_STRING, RDD_BIGINT) { return put_value(call, in); }
KERNEL(real_to_text, RDD_STRING, RDD_DOUBLE) { return put_value(call, in); }
KERNEL(decimal_to_text, RDD_STRING, RDD_DECIMAL) { return put_value(call, in); }
KERNEL(date_to_text, RDD_STRING, RDD_DATE) { return put_value(call, in); }
KERNEL(timestamp_to_text, RDD_STRING, RDD_TIMESTAMP) { return put_value(call, in); }

/* ---- Between numbers ---- */

static const char OUT_OF_RANGE[] = "it is outside the range of that type";

KERNEL(real_to_bigint, RDD_BIGINT, RDD_DOUBLE) {
    if (!(in[0].real >= -0x1p63 && in[0].real < 0x1p63)) return "it overflows BIGINT";
    out->bigint = (int64_t)in[0].real;
    return NULL;
}

ALWAYS_INLINE const char *to_decimal(struct decimal value, rdd_sql_type type, rdd_value *out) {
    int added = rdd_scale(type) - value.scale;
    int128 result;
    if (added >= 0 && added <= MAX_NARROW_PRECISION && value.unscaled == (int64_t)value.unscaled)
        result = (int128)(int64_t)value.unscaled * (int64_t)POWERS_OF_TEN[added];
    else if (!decimal_round(value, rdd_scale(type), HALF_UP, type, &result))
        return OUT_OF_RANGE;
    *out = decimal_value(type, result);
    return decimal_fits(result, type) ? NULL : OUT_OF_RANGE;
}

KERNEL(decimal_to_decimal, RDD_DECIMAL, RDD_DECIMAL) {
    return to_decimal((struct decimal){unscaled_of(in), rdd_scale(in[0].type)}, call->result, out);
}

KERNEL(bigint_to_decimal, RDD_DECIMAL, RDD_BIGINT) {
    return to_decimal((struct decimal){in[0].bigint, 0}, call->result, out);
}

KERNEL(boolean_to_decimal, RDD_DECIMAL, RDD_BOOLEAN) {
    return to_decimal((struct decimal){in[0].boolean, 0}, call->result, out);
}

/* As in Spark, it is the number as it prints that is rounded, so 1.005 gives 1.01. */
KERNEL(real_to_decimal, RDD_DECIMAL, RDD_DOUBLE) {
    char text[RDD_NUMBER_SIZE];
    if (!__builtin_isfinite(in[0].real)) return GIVES_NULL;
    size_t size = rdd_format_f64(text, in[0].real);
    return parse_value((rdd_bytes){text, size}, call->result, out) ? NULL : OUT_OF_RANGE;
}

KERNEL(decimal_to_bigint, RDD_BIGINT, RDD_DECIMAL) {
    int128 whole = unscaled_of(in) / POWERS_OF_TEN[rdd_scale(in[0].type)];
    out->bigint = (int64_t)whole;
    return out->bigint == whole ? NULL : "it overflows BIGINT";
}

/* ---- Between numbers and timestamps, which count seconds ---- */

static const char *to_timestamp(int128 micros, rdd_value *out) {
    out->timestamp = (int64_t)micros;
    return micros == out->timestamp && is_timestamp(out->timestamp) ? NULL : OUT_OF_RANGE;
}

KERNEL(bigint_to_timestamp, RDD_TIMESTAMP, RDD_BIGINT) {
    return to_timestamp((int128)in[0].bigint * SECOND_MICROS, out);
}

KERNEL(real_to_timestamp, RDD_TIMESTAMP, RDD_DOUBLE) {
    if (!(__builtin_fabs(in[0].real) < 1e12)) return OUT_OF_RANGE;
    return to_timestamp((int64_t)(in[0].real * SECOND_MICROS), out);
}

enum { MICROS_SCALE = 6 };

KERNEL(decimal_to_timestamp, RDD_TIMESTAMP, RDD_DECIMAL) {
    int128 micros;
    if (!decimal_round((struct decimal){unscaled_of(in), rdd_scale(in[0].type)}, MICROS_SCALE, DOWN,
                       RDD_DECIMAL_OF(MAX_PRECISION, MICROS_SCALE), &micros))
        return OUT_OF_RANGE;
    return to_timestamp(micros, out);
}

KERNEL(timestamp_to_decimal, RDD_DECIMAL, RDD_TIMESTAMP) {
    return to_decimal((struct decimal){in[0].timestamp, MICROS_SCALE}, call->result, out);
}

/* The same as a C cast, which AVX2 has no instruction for. Each half goes into the mantissa of a
 * power of two, so that only the last addition rounds. */
static inline double real_of(int64_t value) {
    uint64_t halves[] = {((uint64_t)value >> 32) ^ 0x4530000080000000U,
                         ((uint64_t)value & UINT32_MAX) | 0x4330000000000000U};
    double high, low;
    memcpy(&high, &halves[0], sizeof high);
    memcpy(&low, &halves[1], sizeof low);
    return high - (0x1p84 + 0x1p63 + 0x1p52) + low;
}

/* clang-format off */
VECTOR_FORMULA(bigint_to_real, real, real_of(in[0].bigint), RDD_DOUBLE, RDD_BIGINT)
FORMULA(decimal_as_real, real, decimal_to_real(unscaled_of(in), rdd_scale(in[0].type)), RDD_DOUBLE, RDD_DECIMAL)
FORMULA(boolean_to_real, real, in[0].boolean, RDD_DOUBLE, RDD_BOOLEAN)
FORMULA(boolean_to_bigint, bigint, in[0].boolean, RDD_BIGINT, RDD_BOOLEAN)
FORMULA(bigint_to_boolean, boolean, in[0].bigint != 0, RDD_BOOLEAN, RDD_BIGINT)
FORMULA(real_to_boolean, boolean, in[0].real != 0, RDD_BOOLEAN, RDD_DOUBLE)
FORMULA(decimal_to_boolean, boolean, unscaled_of(in) != 0, RDD_BOOLEAN, RDD_DECIMAL)
FORMULA(date_to_timestamp, timestamp, in[0].date * DAY_MICROS, RDD_TIMESTAMP, RDD_DATE)
FORMULA(timestamp_to_date, date, date_at(in[0].timestamp), RDD_DATE, RDD_TIMESTAMP)
FORMULA(timestamp_to_real, real, (double)in[0].timestamp / SECOND_MICROS, RDD_DOUBLE, RDD_TIMESTAMP)
FORMULA(timestamp_to_bigint, bigint,
        (in[0].timestamp - time_of_day(in[0].timestamp) % SECOND_MICROS) / SECOND_MICROS,
        RDD_BIGINT, RDD_TIMESTAMP)

#define CAST(name) ENTRY("to type", name, IS_CAST)
#define CHECKED(name) ENTRY("to type", name, IS_CAST | FALLIBLE)

const struct operation cast_operations[] = {
    CHECKED(text_to_bigint), CHECKED(text_to_real), CHECKED(text_to_decimal),
    CHECKED(text_to_boolean), CHECKED(text_to_date), CHECKED(text_to_timestamp),
    CAST(boolean_to_text), CAST(bigint_to_text), CAST(real_to_text), CAST(decimal_to_text),
    CAST(date_to_text), CAST(timestamp_to_text),
    CHECKED(real_to_bigint), CHECKED(decimal_to_bigint), CAST(boolean_to_bigint),
    CAST(timestamp_to_bigint),
    CAST(bigint_to_real), CAST(decimal_as_real), CAST(boolean_to_real), CAST(timestamp_to_real),
    CHECKED(bigint_to_decimal), CHECKED(real_to_decimal), CHECKED(decimal_to_decimal),
    CHECKED(boolean_to_decimal), CHECKED(timestamp_to_decimal),
    CAST(bigint_to_boolean), CAST(real_to_boolean), CAST(decimal_to_boolean),
    CAST(date_to_timestamp), CAST(timestamp_to_date),
    CHECKED(bigint_to_timestamp), CHECKED(real_to_timestamp), CHECKED(decimal_to_timestamp),
    {0},
};
/* clang-format on */
