/* SQL's types and values: how columns hold them, and their text forms. Any thread. */
#ifndef RUNTIME_DATA_VALUE_H
#define RUNTIME_DATA_VALUE_H

#include "runtime/data/calendar.h"
#include "runtime/data/decimal.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* The type of the RDD column that holds `type`. It is always optional. */
const rdd_type *column_type(rdd_sql_type type);
/* The reverse, whether or not `type` is optional. RDD_VOID if no SQL type is held that way. */
rdd_sql_type sql_type_of(const rdd_type *type);

/* The value in a row, without looking at its mark for NULL. A NULL then reads as zero or empty. */
ALWAYS_INLINE rdd_value value_in(const rdd_column *column, size_t row, rdd_sql_type type) {
    rdd_value value = {type, .decimal = {0}};
    switch (rdd_sql_kind(type)) {
    case RDD_BOOLEAN: value.boolean = rdd__get_boolean(column, row); break;
    case RDD_BIGINT:
    case RDD_TIMESTAMP: value.bigint = rdd__get_i64(column, row); break;
    case RDD_DECIMAL: return decimal_value(type, decimal_in(column, row, type));
    case RDD_DOUBLE: value.real = rdd__get_f64(column, row); break;
    case RDD_STRING: value.string = rdd_cell(column, row); break;
    case RDD_DATE: value.date = rdd__get_i32(column, row); break;
    default: break;
    }
    return value;
}

static inline rdd_value value_at(const rdd_column *column, size_t row, rdd_sql_type type) {
    return column_is_null(column, row) ? (rdd_value){0} : value_in(column, row, type);
}

/* The bytes that a column holds for `value`, borrowed from it. NULL has no data. */
rdd_bytes value_cell(const rdd_value *value);

/* Compares unsigned bytes, which for UTF-8 gives the order of code points. */
static inline int compare_text(rdd_bytes a, rdd_bytes b) {
    size_t common = MIN(a.size, b.size);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* SQL's order, in which NaN is the greatest number. */
ALWAYS_INLINE bool real_less(double a, double b) { return !(a >= b) & !__builtin_isnan(a); }

/* Whether `text` is `word`, ignoring the case of ASCII letters. */
bool is_word(rdd_bytes text, const char *word);

static inline bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }
size_t character_count(rdd_bytes text);
/* The size of the first `count` characters, or of all if there are fewer. */
size_t character_offset(rdd_bytes text, uint64_t count);

/* Reads the whole of `text`, with no spaces round it, in the standard form of `type`. A STRING
 * borrows it. */
bool parse_value(rdd_bytes text, rdd_sql_type type, rdd_value *value);

enum { VALUE_TEXT_SIZE = DECIMAL_TEXT_SIZE };
/* What CAST(value AS STRING) gives, or "NULL". It lies in `spare`, or is borrowed from `value`. */
rdd_bytes value_text(const rdd_value *value, char spare[VALUE_TEXT_SIZE]);
/* Appends `value` as a SQL literal for a message: long text is cut, and control bytes are escaped.
 */
void quote_value(struct buffer *to, rdd_value value);

#endif
