/* SQL values: how columns hold them, the calendar, and their text forms. Any thread. */
#ifndef RUNTIME_DATA_VALUE_H
#define RUNTIME_DATA_VALUE_H

#include "runtime/data/batch.h"

#include <rdd/table.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

const rdd_type *column_type(rdd_sql_type type);
/* The reverse, for a column of a table. */
rdd_sql_type sql_type_of(const rdd_type *type);

/* The value in a row, whether or not the row is NULL. */
ALWAYS_INLINE rdd_value value_in(const rdd_column *column, size_t row, rdd_sql_type type) {
    rdd_value value;
    value.type = type;
    switch (type) {
    case RDD_VOID: value.bigint = 0; break;
    case RDD_BOOLEAN: value.boolean = rdd__get_boolean(column, row); break;
    case RDD_BIGINT: value.bigint = rdd__get_i64(column, row); break;
    case RDD_DOUBLE: value.real = rdd__get_f64(column, row); break;
    case RDD_STRING: value.string = rdd_cell(column, row); break;
    case RDD_DATE: value.date = rdd__get_i32(column, row); break;
    }
    return value;
}

static inline rdd_value value_at(const rdd_column *column, size_t row, rdd_sql_type type) {
    return column_is_null(column, row) ? (rdd_value){0} : value_in(column, row, type);
}

/* The bytes that a column holds for `value`, borrowed from it. NULL has no data. */
rdd_bytes value_cell(const rdd_value *value);

/* As unsigned bytes, which for UTF-8 is the order of code points. */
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
/* Takes one UTF-8 character off the front of `text`, which is not empty. -1 if it is malformed. */
int32_t next_character(rdd_bytes *text);
void append_character(struct buffer *to, uint32_t code);

/* Dates run from 0001-01-01 to 9999-12-31 in the proleptic Gregorian calendar. */
enum { FIRST_DATE = -719162, LAST_DATE = 2932896 };

struct civil {
    int64_t year, month, day;
};

/* Counts from 1 March of the year 0, so that a leap day ends its year. A century and a year are
 * then a whole number of quarter days on average, and five months are 153 days. */
static inline struct civil civil_of(int32_t date) {
    enum { MARCH_TO_JANUARY = 306 };
    uint32_t quarters = 4 * (uint32_t)(date - FIRST_DATE + MARCH_TO_JANUARY) + 3;
    uint32_t in_century = quarters % 146097 | 3, day = in_century % 1461 / 4;
    uint32_t year = quarters / 146097 * 100 + in_century / 1461, month = (5 * day + 2) / 153;
    uint32_t wraps = day >= MARCH_TO_JANUARY;
    return (struct civil){year + wraps, month + 3 - 12 * wraps, day - (153 * month + 2) / 5 + 1};
}

/* False if there is no such day. */
bool date_of(struct civil civil, int32_t *date);
int64_t days_in_month(int64_t year, int64_t month);
/* Takes exactly YYYY-M[M]-D[D]. */
bool parse_date(rdd_bytes text, int32_t *date);

enum { VALUE_TEXT_SIZE = 40 };
/* What CAST(value AS STRING) gives, or "NULL". It lies in `spare`, or is borrowed from `value`. */
rdd_bytes value_text(const rdd_value *value, char spare[VALUE_TEXT_SIZE]);
/* Appends `value` as a SQL literal for a message: long text is cut, and control bytes are escaped.
 */
void quote_value(struct buffer *to, rdd_value value);

#endif
