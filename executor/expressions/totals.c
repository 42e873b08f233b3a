#include "executor/expressions/totals.h"

rdd_sql_type total_type(enum total_kind kind, rdd_sql_type argument) {
    enum { DIGITS_FOR_SUMS = 10 };
    if (kind == TOTAL_COUNT) return RDD_BIGINT;
    if (kind != TOTAL_SUM || !is_decimal(argument)) return argument;
    return RDD_DECIMAL_OF(MIN(rdd_precision(argument) + DIGITS_FOR_SUMS, MAX_PRECISION),
                          rdd_scale(argument));
}

const char *total_name(enum total_kind kind) {
    static const char *const names[] = {
        [TOTAL_KEY] = "key",      [TOTAL_COUNT] = "count",     [TOTAL_SUM] = "sum",
        [TOTAL_MIN] = "min",      [TOTAL_MAX] = "max",         [TOTAL_FIRST] = "first",
        [TOTAL_LAST] = "last",    [TOTAL_MOMENTS] = "moments", [TOTAL_PERCENTILE] = "percentile",
        [TOTAL_VALUES] = "values"};
    return names[kind];
}

bool sum_store(sum192 sum, rdd_sql_type type, void *values, uint32_t row, struct error *error) {
    int128 value = int128_of((int64_t)sum.middle, sum.low);
    bool fits = type == RDD_BIGINT ? value == (int64_t)value : decimal_fits(value, type);
    if (!fits || sum.high != (int64_t)(value >> 127))
        return fail(error, "a sum overflows %s; cast its argument to %s", rdd_sql_type_name(type),
                    type == RDD_BIGINT ? "DECIMAL(38, 0) or DOUBLE" : "DOUBLE");
    decimal_store(values, row, is_wide(type), value);
    return true;
}
