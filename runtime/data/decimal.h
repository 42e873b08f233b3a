/* DECIMAL(p, s): a whole number of at most p digits, which stands for itself divided by 10^s. This
 * file has its two forms in a column, its text, and its conversion to DOUBLE. Any thread. */
#ifndef RUNTIME_DATA_DECIMAL_H
#define RUNTIME_DATA_DECIMAL_H

#include "runtime/data/batch.h"

#include <rdd/table.h>

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;

/* A narrow decimal is held as an i64, and a wide one as an rdd_i128. */
enum { MAX_NARROW_PRECISION = 18, MAX_PRECISION = 38 };

static inline bool is_decimal(rdd_sql_type type) { return rdd_sql_kind(type) == RDD_DECIMAL; }
static inline bool is_wide(rdd_sql_type type) { return rdd_precision(type) > MAX_NARROW_PRECISION; }

static inline int whole_digits(rdd_sql_type type) { return rdd_precision(type) - rdd_scale(type); }

static inline int128 int128_of(int64_t high, uint64_t low) {
    return (int128)((uint128)high << 64 | low);
}

static inline uint128 magnitude(int128 value) {
    return value < 0 ? -(uint128)value : (uint128)value;
}

extern const int128 POWERS_OF_TEN[MAX_PRECISION + 1];

static inline bool decimal_fits(int128 unscaled, rdd_sql_type type) {
    return magnitude(unscaled) < (uint128)POWERS_OF_TEN[rdd_precision(type)];
}

static inline int128 wide_in(const rdd_column *column, size_t row) {
    rdd_i128 wide = rdd__get_i128(column, row);
    return int128_of(wide.high, wide.low);
}

static inline int128 decimal_in(const rdd_column *column, size_t row, rdd_sql_type type) {
    return is_wide(type) ? wide_in(column, row) : rdd__get_i64(column, row);
}

/* Writes one of a column's values. */
static inline void decimal_store(void *values, size_t row, bool wide, int128 unscaled) {
    if (wide)
        ((rdd_i128 *)values)[row] = (rdd_i128){(int64_t)(unscaled >> 64), (uint64_t)unscaled};
    else
        ((int64_t *)values)[row] = (int64_t)unscaled;
}

static inline int128 unscaled_of(const rdd_value *value) {
    return int128_of(value->decimal.unscaled.high, value->decimal.unscaled.low);
}

/* Leaves `.real` at 0, since only rdd_table_value needs it. */
static inline rdd_value decimal_value(rdd_sql_type type, int128 unscaled) {
    return (rdd_value){type, .decimal = {0, {(int64_t)(unscaled >> 64), (uint64_t)unscaled}}};
}

/* Takes a number such as "-12.50" or "1.2e3", and rounds halves away from zero. False if the text
 * is anything else, or the number is too large for `type`. */
bool parse_decimal(rdd_bytes text, rdd_sql_type type, int128 *unscaled);
/* The least type that holds every digit written, as for a literal. RDD_VOID if there is none. */
rdd_sql_type decimal_type_of(rdd_bytes text);

enum { DECIMAL_TEXT_SIZE = MAX_PRECISION + sizeof "-0." };
/* With all the digits of its scale. The text lies somewhere in `spare`. */
rdd_bytes decimal_text(int128 unscaled, int scale, char spare[DECIMAL_TEXT_SIZE]);
/* The nearest DOUBLE. */
double decimal_to_real(int128 unscaled, int scale);

#endif
