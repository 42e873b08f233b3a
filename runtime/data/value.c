#include "runtime/data/value.h"

#include "runtime/data/schema.h"

#include <math.h>
#include <pthread.h>
#include <rdd/text.h>

static const struct {
    const char *name;
    const rdd_type *column;
} types[] = {
    [RDD_VOID] = {"VOID", RDD_TYPE(boolean_opt)},
    [RDD_BOOLEAN] = {"BOOLEAN", RDD_TYPE(boolean_opt)},
    [RDD_BIGINT] = {"BIGINT", RDD_TYPE(i64_opt)},
    [RDD_DOUBLE] = {"DOUBLE", RDD_TYPE(f64_opt)},
    [RDD_STRING] = {"STRING", RDD_TYPE(bytes_opt)},
    [RDD_DATE] = {"DATE", RDD_TYPE(i32_opt)},
    [RDD_TIMESTAMP] = {"TIMESTAMP", &(const rdd_type){RDD_KIND_I64, sizeof(int64_t),
                                                      .optional = true, .sql_type = RDD_TIMESTAMP}},
    [RDD_DECIMAL] = {"DECIMAL", RDD_TYPE(i64_opt)},
};

/* By precision and scale. Callers keep pointers to names and column types, so each has a place. */
static struct decimal_type {
    char name[sizeof "DECIMAL(38,38)"];
    rdd_type column;
} decimal_types[MAX_PRECISION + 1][MAX_PRECISION + 1];

static void fill_decimal_types(void) {
    for (unsigned precision = 1; precision <= MAX_PRECISION; precision++) {
        for (unsigned scale = 0; scale <= precision; scale++) {
            struct decimal_type *made = &decimal_types[precision][scale];
            rdd_sql_type type = RDD_DECIMAL_OF(precision, scale);
            snprintf(made->name, sizeof made->name, "DECIMAL(%u,%u)", precision, scale);
            made->column = is_wide(type) ? *RDD_TYPE(i128_opt) : *RDD_TYPE(i64_opt);
            made->column.sql_type = type;
        }
    }
}

/* NULL unless `type` is a decimal with a valid precision and scale. */
static const struct decimal_type *decimal_type(rdd_sql_type type) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int precision = rdd_precision(type);
    if (!is_decimal(type) || !precision || precision > MAX_PRECISION || rdd_scale(type) > precision)
        return NULL;
    pthread_once(&once, fill_decimal_types);
    return &decimal_types[precision][rdd_scale(type)];
}

const char *rdd_sql_type_name(rdd_sql_type type) {
    if ((size_t)type < COUNT_OF(types)) return types[type].name;
    return decimal_type(type) ? decimal_type(type)->name : "UNKNOWN";
}

const rdd_type *column_type(rdd_sql_type type) {
    return (size_t)type < COUNT_OF(types) ? types[type].column : &decimal_type(type)->column;
}

rdd_sql_type sql_type_of(const rdd_type *type) {
    if (type->sql_type && type_is_fixed(type)) return (rdd_sql_type)type->sql_type;
    for (rdd_sql_type found = RDD_BOOLEAN; found <= RDD_DATE; found++)
        if (types[found].column->kind == type->kind && types[found].column->depth == type->depth)
            return found;
    return RDD_VOID;
}

rdd_value rdd_null(void) { return (rdd_value){0}; }
rdd_value rdd_bool(bool value) { return (rdd_value){RDD_BOOLEAN, .boolean = value}; }
rdd_value rdd_bigint(int64_t value) { return (rdd_value){RDD_BIGINT, .bigint = value}; }
rdd_value rdd_double(double value) { return (rdd_value){RDD_DOUBLE, .real = value}; }
rdd_value rdd_timestamp(int64_t micros) { return (rdd_value){RDD_TIMESTAMP, .timestamp = micros}; }

rdd_value rdd_decimal(int64_t unscaled, int scale) {
    /* An invalid scale gives an invalid type, which the call that takes the value refuses. */
    if (scale < 0 || scale > MAX_PRECISION) return (rdd_value){.type = RDD_DECIMAL};
    rdd_value value = decimal_value(RDD_DECIMAL_OF(MAX(scale, 19), scale), unscaled);
    value.real = decimal_to_real(unscaled, scale);
    return value;
}

rdd_value rdd_string(const char *text) {
    return text ? (rdd_value){RDD_STRING, .string = rdd_text(text)} : rdd_null();
}

rdd_bytes value_cell(const rdd_value *value) {
    if (value->type == RDD_VOID) return (rdd_bytes){0};
    if (value->type == RDD_STRING) return value->string.size ? value->string : rdd_text("");
    if (is_wide(value->type))
        return (rdd_bytes){(const char *)&value->decimal.unscaled, sizeof(rdd_i128)};
    if (is_decimal(value->type))
        return (rdd_bytes){(const char *)&value->decimal.unscaled.low, sizeof(int64_t)};
    return (rdd_bytes){(const char *)&value->bigint, column_type(value->type)->size};
}

/* ---- Text ---- */

static int ascii_lower(char byte) { return byte >= 'A' && byte <= 'Z' ? byte + 32 : byte; }

bool is_word(rdd_bytes text, const char *word) {
    for (size_t i = 0; i < text.size; i++)
        if (!word[i] || ascii_lower(text.data[i]) != ascii_lower(word[i])) return false;
    return !word[text.size];
}

size_t character_count(rdd_bytes text) {
    size_t count = text.size > 0;
    for (size_t i = 1; i < text.size; i++) count += !continues_character(text.data[i]);
    return count;
}

size_t character_offset(rdd_bytes text, uint64_t count) {
    size_t at = 0;
    for (; count && at < text.size; count--)
        for (at++; at < text.size && continues_character(text.data[at]);) at++;
    return at;
}

bool parse_value(rdd_bytes text, rdd_sql_type type, rdd_value *value) {
    int128 unscaled;
    value->type = type;
    switch (rdd_sql_kind(type)) {
    case RDD_BOOLEAN: return (value->boolean = is_word(text, "true")) || is_word(text, "false");
    case RDD_BIGINT: return rdd_parse_i64(text, &value->bigint);
    case RDD_DOUBLE: return rdd_parse_f64(text, &value->real);
    case RDD_STRING: value->string = text; return true;
    case RDD_DATE: return parse_date(text, &value->date);
    case RDD_TIMESTAMP: return parse_timestamp(text, &value->timestamp);
    case RDD_DECIMAL:
        if (!parse_decimal(text, type, &unscaled)) return false;
        *value = decimal_value(type, unscaled);
        return true;
    default: return false;
    }
}

/* ---- Formatting ---- */

/* The shortest digits that read back the same. As in Spark, an exponent is used from 1.0E7 up and
 * below 0.001. */
static rdd_bytes real_text(double real, char *to) {
    if (isnan(real)) return rdd_text("NaN");
    if (isinf(real)) return rdd_text(real < 0 ? "-Infinity" : "Infinity");
    double size = fabs(real);
    if (size == 0 || (size >= 1e-3 && size < 1e7)) return (rdd_bytes){to, rdd_format_f64(to, real)};

    char plain[RDD_NUMBER_SIZE], digits[RDD_NUMBER_SIZE] = "";
    rdd_format_f64(plain, size);
    const char *at = plain;
    long exponent = (long)strcspn(plain, ".e") - 1;
    int count = 0;
    for (; *at && *at != 'e'; at++) {
        if (*at == '0' && !count)
            exponent--;
        else if (*at != '.')
            digits[count++] = *at;
    }
    if (*at) exponent += strtol(at + 1, NULL, 10);
    while (count > 1 && digits[count - 1] == '0') count--;
    int length = snprintf(to, VALUE_TEXT_SIZE, "%s%c.%.*sE%ld", real < 0 ? "-" : "", digits[0],
                          MAX(count - 1, 1), count > 1 ? digits + 1 : "0", exponent);
    return (rdd_bytes){to, (size_t)length};
}

rdd_bytes value_text(const rdd_value *value, char spare[VALUE_TEXT_SIZE]) {
    switch (rdd_sql_kind(value->type)) {
    case RDD_BOOLEAN: return rdd_text(value->boolean ? "true" : "false");
    case RDD_BIGINT: return (rdd_bytes){spare, rdd_format_i64(spare, value->bigint)};
    case RDD_DOUBLE: return real_text(value->real, spare);
    case RDD_STRING: return value->string;
    case RDD_DATE: return date_text(value->date, spare);
    case RDD_TIMESTAMP: return timestamp_text(value->timestamp, spare);
    case RDD_DECIMAL: return decimal_text(unscaled_of(value), rdd_scale(value->type), spare);
    default: return rdd_text("NULL");
    }
}

void quote_value(struct buffer *to, rdd_value value) {
    enum { SHOWN = 60 };
    char spare[VALUE_TEXT_SIZE];
    rdd_bytes text = value_text(&value, spare);
    bool typed = value.type == RDD_DATE || value.type == RDD_TIMESTAMP;
    const char *quote = typed || value.type == RDD_STRING ? "'" : "";
    size_t shown = MIN(character_offset(text, SHOWN), (size_t)SHOWN * 4);
    if (typed) buffer_printf(to, "%s ", rdd_sql_type_name(value.type));
    buffer_printf(to, "%s", quote);
    for (size_t i = 0; i < shown; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte < ' ' || byte == 0x7f)
            buffer_printf(to, "\\x%02x", byte);
        else
            buffer_append(to, &byte, 1);
    }
    buffer_printf(to, "%s%s", shown < text.size ? "..." : "", quote);
}

size_t rdd_format_value(char *to, size_t size, rdd_value value) {
    char spare[VALUE_TEXT_SIZE];
    rdd_bytes text = value_text(&value, spare);
    if (size) {
        size_t kept = MIN(text.size, size - 1);
        if (kept) memcpy(to, text.data, kept);
        to[kept] = 0;
    }
    return text.size;
}
