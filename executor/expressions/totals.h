/* The totals that every SQL aggregate is an expression over, and their arithmetic. GROUP BY and
 * window frames share them. Any thread. */
#ifndef EXECUTOR_EXPRESSIONS_TOTALS_H
#define EXECUTOR_EXPRESSIONS_TOTALS_H

#include "runtime/base/error.h"
#include "runtime/data/value.h"

/* A total passes over NULLs. Over no values, a count is 0 and any other total is NULL. */
enum total_kind {
    TOTAL_KEY, /* not a total, but a column to group by */
    TOTAL_COUNT,
    TOTAL_SUM, /* of BIGINT, DECIMAL or DOUBLE */
    TOTAL_MIN,
    TOTAL_MAX,
    TOTAL_FIRST,
    TOTAL_LAST,
    TOTAL_MOMENTS, /* its argument is a pair, and its result a struct moments; each is a STRING */
    TOTAL_PERCENTILE, /* of a type of eight bytes, which is DOUBLE if it is continuous */
    TOTAL_VALUES      /* no query's own, but what its percentiles are selected from */
};

#define EVERY_ROW UINT32_MAX

/* These two have no padding, since they are hashed and sent as they are. */
struct percentile {
    enum { NO_PERCENTILE, PERCENTILE_CONTINUOUS, PERCENTILE_DISCRETE } kind;
    uint32_t descending; /* 0 or 1 */
    double fraction;
};

struct total {
    enum total_kind kind;
    uint32_t column; /* of the argument; EVERY_ROW for count(*) */
    struct percentile percentile;
};

rdd_sql_type total_type(enum total_kind kind, rdd_sql_type argument);
const char *total_name(enum total_kind kind);

/* Sums of integers and decimals have 64 more bits than their values, so they cannot overflow on the
 * way. Only the result's range counts, whatever the order of the rows. */
RDD_STRUCT(sum128, (u64, low), (i64, high));
RDD_STRUCT(sum192, (u64, low), (u64, middle), (i64, high));

static inline int128 sum128_value(sum128 sum) { return int128_of(sum.high, sum.low); }
static inline sum128 sum128_of(int128 value) {
    return (sum128){(uint64_t)value, (int64_t)(value >> 64)};
}

static inline sum192 sum192_of(int128 value) {
    return (sum192){(uint64_t)value, (uint64_t)(value >> 64), (int64_t)(value >> 127)};
}

static inline sum192 sum192_add(sum192 a, sum192 b) {
    uint128 low;
    bool carry = __builtin_add_overflow((uint128)a.middle << 64 | a.low,
                                        (uint128)b.middle << 64 | b.low, &low);
    return (sum192){(uint64_t)low, (uint64_t)(low >> 64), a.high + b.high + carry};
}

/* Writes `sum` to row `row` of the values of a BIGINT or DECIMAL column, if it fits `type`. */
bool sum_store(sum192 sum, rdd_sql_type type, void *values, uint32_t row, struct error *error);

/* For pairs (x, y): their number, their means, and the sums of products of their deviations. */
RDD_STRUCT(moments, (f64, count), (f64, mean_x), (f64, mean_y), (f64, xx), (f64, yy), (f64, xy));

struct real_pair {
    double x, y;
};

static inline struct real_pair pair_in(rdd_bytes cell) {
    struct real_pair pair;
    memcpy(&pair, cell.data, sizeof pair);
    return pair;
}

/* A value that is not finite has no finite deviation, even from itself. */
static inline moments moments_of(struct real_pair pair) {
    double x = pair.x - pair.x, y = pair.y - pair.y; /* NOLINT(misc-redundant-expression) */
    return (moments){1, pair.x, pair.y, x, y, x + y};
}

/* The cell holds moments or one pair. A NULL's empty cell gives the moments of no pairs. */
static inline moments moments_in(rdd_bytes cell) {
    moments found = {0};
    if (cell.size == sizeof(struct real_pair)) return moments_of(pair_in(cell));
    if (cell.size == sizeof found) memcpy(&found, cell.data, sizeof found);
    return found;
}

/* Works on deviations from the means. Sums of squares would lose every digit of a small variance
 * around a large mean. */
static inline void moments_merge(moments *total, moments added) {
    if (total->count == 0) {
        *total = added;
    } else if (added.count != 0) {
        double count = total->count + added.count, share = added.count / count;
        double dx = added.mean_x - total->mean_x, dy = added.mean_y - total->mean_y;
        double weight = total->count * share;
        *total = (moments){count,
                           total->mean_x + dx * share,
                           total->mean_y + dy * share,
                           total->xx + added.xx + dx * dx * weight,
                           total->yy + added.yy + dy * dy * weight,
                           total->xy + added.xy + dx * dy * weight};
    }
}

#endif
