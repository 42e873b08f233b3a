/* CAST between the types. As in Spark 4, a value that does not fit is an error. */
#include "executor/expressions/rowwise.h"

#include <rdd/text.h>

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

KERNEL(text_to_boolean, RDD_BOOLEAN, RDD_STRING) {
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        out->boolean = i % 2;
        if (is_word(stripped(in[0].string), words[i])) return NULL;
    }
    return "neither true nor false";
}

/* A time may follow a whole date, and a year or a month stands for its first day. */
KERNEL(text_to_date, RDD_DATE, RDD_STRING) {
    static const char problem[] = "not a date of the form YYYY-MM-DD";
    rdd_bytes text = stripped(in[0].string);
    size_t size = 0, dashes = 0;
    for (; size < text.size && text.data[size] != ' ' && text.data[size] != 'T'; size++)
        dashes += text.data[size] == '-';
    if (dashes >= 2) return parse_date((rdd_bytes){text.data, size}, &out->date) ? NULL : problem;

    char whole[] = "YYYY-MM-1-1";
    if (text.size < 4 || text.size > 7) return problem;
    memcpy(whole, text.data, text.size);
    memcpy(whole + text.size, "-1-1", 5);
    return parse_date((rdd_bytes){whole, text.size + 4 - 2 * dashes}, &out->date) ? NULL : problem;
}

KERNEL(real_to_bigint, RDD_BIGINT, RDD_DOUBLE) {
    if (!(in[0].real >= -0x1p63 && in[0].real < 0x1p63)) return "it overflows BIGINT";
    out->bigint = (int64_t)in[0].real;
    return NULL;
}

static const char *put_value(struct call *call, const rdd_value *value) {
    char spare[VALUE_TEXT_SIZE];
    return put_text(call, value_text(value, spare));
}

KERNEL(boolean_to_text, RDD_STRING, RDD_BOOLEAN) { return put_value(call, in); }
KERNEL(bigint_to_text, RDD_STRING, RDD_BIGINT) { return put_value(call, in); }
KERNEL(real_to_text, RDD_STRING, RDD_DOUBLE) { return put_value(call, in); }
KERNEL(date_to_text, RDD_STRING, RDD_DATE) { return put_value(call, in); }

/* clang-format off */
FORMULA(bigint_to_real, real, (double)in[0].bigint, RDD_DOUBLE, RDD_BIGINT)
FORMULA(boolean_to_real, real, in[0].boolean, RDD_DOUBLE, RDD_BOOLEAN)
FORMULA(boolean_to_bigint, bigint, in[0].boolean, RDD_BIGINT, RDD_BOOLEAN)
FORMULA(bigint_to_boolean, boolean, in[0].bigint != 0, RDD_BOOLEAN, RDD_BIGINT)
FORMULA(real_to_boolean, boolean, in[0].real != 0, RDD_BOOLEAN, RDD_DOUBLE)

#define CAST(name, flags) ENTRY("to type", name, IS_CAST | (flags))

const struct operation cast_operations[] = {
    CAST(text_to_bigint, FALLIBLE), CAST(text_to_real, FALLIBLE),
    CAST(text_to_boolean, FALLIBLE), CAST(text_to_date, FALLIBLE),
    CAST(boolean_to_text, 0), CAST(bigint_to_text, 0), CAST(real_to_text, 0), CAST(date_to_text, 0),
    CAST(real_to_bigint, FALLIBLE), CAST(bigint_to_real, 0),
    CAST(boolean_to_real, 0), CAST(boolean_to_bigint, 0),
    CAST(bigint_to_boolean, 0), CAST(real_to_boolean, 0),
    {0},
};
/* clang-format on */
