#include "runtime/data/value.h"

#include <math.h>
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
};

const char *rdd_sql_type_name(rdd_sql_type type) {
    return (size_t)type < COUNT_OF(types) ? types[type].name : "UNKNOWN";
}

const rdd_type *column_type(rdd_sql_type type) { return types[type].column; }

rdd_sql_type sql_type_of(const rdd_type *type) {
    for (rdd_sql_type found = RDD_BOOLEAN; found <= RDD_DATE; found++)
        if (types[found].column->kind == type->kind && types[found].column->depth == type->depth)
            return found;
    return RDD_VOID;
}

rdd_value rdd_null(void) { return (rdd_value){0}; }
rdd_value rdd_bool(bool value) { return (rdd_value){RDD_BOOLEAN, .boolean = value}; }
rdd_value rdd_bigint(int64_t value) { return (rdd_value){RDD_BIGINT, .bigint = value}; }
rdd_value rdd_double(double value) { return (rdd_value){RDD_DOUBLE, .real = value}; }

rdd_value rdd_string(const char *text) {
    return text ? (rdd_value){RDD_STRING, .string = rdd_text(text)} : rdd_null();
}

rdd_bytes value_cell(const rdd_value *value) {
    if (value->type == RDD_VOID) return (rdd_bytes){0};
    if (value->type == RDD_STRING) return value->string.size ? value->string : rdd_text("");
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

int32_t next_character(rdd_bytes *text) {
    static const int32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text->data;
    size_t expected = bytes[0] < 0xc0 ? 1 : bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    int32_t code = expected == 1 ? bytes[0] : bytes[0] & (0x7f >> expected);
    size_t size = 1;
    for (; size < MIN(expected, text->size) && continues_character(text->data[size]); size++)
        code = code << 6 | (bytes[size] & 0x3f);
    *text = (rdd_bytes){text->data + size, text->size - size};
    if (size != expected || continues_character((char)bytes[0]) || bytes[0] > 0xf4) return -1;
    return code < least[size] ? -1 : code;
}

void append_character(struct buffer *to, uint32_t code) {
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    uint8_t *bytes = buffer_extend(to, size);
    for (size_t i = size - 1; i > 0; i--, code >>= 6) bytes[i] = (uint8_t)(0x80 | (code & 0x3f));
    bytes[0] = (uint8_t)(size == 1 ? code : (0xff00U >> size) | code);
}

/* ---- The calendar ---- */

/* Without branches, which dates in no order would defeat. */
static bool is_leap(int64_t year) { return ((uint32_t)year & ((uint32_t)year % 25 ? 3 : 15)) == 0; }

/* `month` may be 13. */
static int64_t days_before_month(int64_t year, int64_t month) {
    static const int16_t days[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    return days[month - 1] + ((month > 2) & is_leap(year));
}

static int64_t new_year(int64_t year) {
    uint32_t past = (uint32_t)(year - 1);
    return FIRST_DATE + (int64_t)(past * 365 + past / 4 - past / 100 + past / 400);
}

int64_t days_in_month(int64_t year, int64_t month) {
    return days_before_month(year, month + 1) - days_before_month(year, month);
}

ALWAYS_INLINE bool count_days(struct civil civil, int32_t *date) {
    if (civil.year < 1 || civil.year > 9999 || civil.month < 1 || civil.month > 12) return false;
    if (civil.day < 1 || civil.day > days_in_month(civil.year, civil.month)) return false;
    *date = (int32_t)(new_year(civil.year) + days_before_month(civil.year, civil.month) +
                      civil.day - 1);
    return true;
}

bool date_of(struct civil civil, int32_t *date) { return count_days(civil, date); }

static bool take_digits(rdd_bytes *text, size_t least, size_t most, int64_t *number) {
    size_t size = 0;
    for (*number = 0; size < MIN(most, text->size); size++) {
        unsigned digit = (unsigned)(text->data[size] - '0');
        if (digit > 9) break;
        *number = *number * 10 + digit;
    }
    *text = (rdd_bytes){text->data + size, text->size - size};
    return size >= least;
}

static bool take_dash(rdd_bytes *text) {
    if (!text->size || text->data[0] != '-') return false;
    *text = (rdd_bytes){text->data + 1, text->size - 1};
    return true;
}

/* The usual form, with every digit there. */
static bool parse_full_date(const char *text, struct civil *civil) {
    uint64_t word;
    memcpy(&word, text, sizeof word);
    word ^= 0x2d30302d30303030U; /* "0000-00-" */
    uint8_t digit[8];
    memcpy(digit, &word, sizeof digit);
    unsigned tens = (unsigned)(text[8] - '0'), ones = (unsigned)(text[9] - '0');
    *civil = (struct civil){((digit[0] * 10 + digit[1]) * 10 + digit[2]) * 10 + digit[3],
                            digit[5] * 10 + digit[6], tens * 10 + ones};
    /* Adding 0x76 carries a byte over 9 into its top bit, and adding 0x7f one over 0. */
    return !(((word + 0x7f76767f76767676U) | word) & 0x8080808080808080U) && tens < 10 && ones < 10;
}

bool parse_date(rdd_bytes text, int32_t *date) {
    struct civil civil;
    if (text.size == 10) return parse_full_date(text.data, &civil) && count_days(civil, date);
    return take_digits(&text, 4, 4, &civil.year) && take_dash(&text) &&
           take_digits(&text, 1, 2, &civil.month) && take_dash(&text) &&
           take_digits(&text, 1, 2, &civil.day) && !text.size && date_of(civil, date);
}

/* ---- Formatting ---- */

static rdd_bytes date_text(int32_t date, char *to) {
    struct civil civil = civil_of(date);
    int64_t digits = civil.year * 10000 + civil.month * 100 + civil.day;
    for (int at = 9; at >= 0; at--) {
        bool dash = at == 4 || at == 7;
        to[at] = (char)(dash ? '-' : '0' + digits % 10);
        if (!dash) digits /= 10;
    }
    return (rdd_bytes){to, 10};
}

/* Spark writes the shortest digits too, but goes over to "1.0E7" sooner. */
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
    switch (value->type) {
    case RDD_BOOLEAN: return rdd_text(value->boolean ? "true" : "false");
    case RDD_BIGINT: return (rdd_bytes){spare, rdd_format_i64(spare, value->bigint)};
    case RDD_DOUBLE: return real_text(value->real, spare);
    case RDD_STRING: return value->string;
    case RDD_DATE: return date_text(value->date, spare);
    default: return rdd_text("NULL");
    }
}

void quote_value(struct buffer *to, rdd_value value) {
    enum { SHOWN = 60 };
    char spare[VALUE_TEXT_SIZE];
    rdd_bytes text = value_text(&value, spare);
    const char *quote = value.type == RDD_STRING || value.type == RDD_DATE ? "'" : "";
    size_t shown = MIN(character_offset(text, SHOWN), (size_t)SHOWN * 4);
    buffer_printf(to, "%s%s", value.type == RDD_DATE ? "DATE " : "", quote);
    for (size_t i = 0; i < shown; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte < ' ' || byte == 0x7f)
            buffer_printf(to, "\\x%02x", byte);
        else
            buffer_append(to, &byte, 1);
    }
    buffer_printf(to, "%s%s", shown < text.size ? "..." : "", quote);
}
