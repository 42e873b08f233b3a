/* Arithmetic on decimals, with Spark's rules for the precision and scale of each result.
 *
 * Those rules give a sum or a product all the digits that it can need, up to 38. So nearly always
 * nothing is rounded and nothing can overflow, and a loop for the columns' widths does one machine
 * operation a row. The other rows go to long_decimal.h. */
#include "executor/expressions/long_decimal.h"
#include "executor/expressions/rowwise.h"

static const char TOO_LARGE[] = "the result overflows its DECIMAL type; cast to DOUBLE first";

/* ---- The types of results ---- */

/* Past 38 digits, those after the point give way to those before it, until six are left. */
static rdd_sql_type adjusted(int whole, int scale) {
    enum { LEAST_SCALE = 6 };
    if (whole + scale <= MAX_PRECISION) return RDD_DECIMAL_OF(whole + scale, scale);
    return RDD_DECIMAL_OF(MAX_PRECISION, MAX(MAX_PRECISION - whole, MIN(scale, LEAST_SCALE)));
}

#define TYPE_RULE(name) \
    static rdd_sql_type name(const rdd_sql_type *in, RDD__UNUSED const rdd_value *constants)

TYPE_RULE(sum_type) {
    return adjusted(MAX(whole_digits(in[0]), whole_digits(in[1])) + 1,
                    MAX(rdd_scale(in[0]), rdd_scale(in[1])));
}

TYPE_RULE(product_type) {
    return adjusted(whole_digits(in[0]) + whole_digits(in[1]) + 1,
                    rdd_scale(in[0]) + rdd_scale(in[1]));
}

TYPE_RULE(ratio_type) {
    return adjusted(whole_digits(in[0]) + rdd_scale(in[1]),
                    MAX(6, rdd_scale(in[0]) + rdd_precision(in[1]) + 1));
}

TYPE_RULE(remainder_type) {
    return adjusted(MIN(whole_digits(in[0]), whole_digits(in[1])),
                    MAX(rdd_scale(in[0]), rdd_scale(in[1])));
}

TYPE_RULE(bigint_type) {
    (void)in;
    return RDD_BIGINT;
}

/* Rounding may carry into one more digit. */
TYPE_RULE(rounded_type) {
    int digits = in[1] ? (int)MAX(MIN(constants[1].bigint, rdd_scale(in[0])), -MAX_PRECISION) : 0;
    unsigned scale = (unsigned)MAX(digits, 0);
    unsigned whole = (unsigned)MAX(whole_digits(in[0]), -digits) + 1;
    return RDD_DECIMAL_OF(MIN(whole + scale, MAX_PRECISION), scale);
}

/* ---- Sums, differences and products ---- */

static struct decimal decimal_of(const rdd_value *value) {
    return (struct decimal){unscaled_of(value), rdd_scale(value->type)};
}

static bool compute_long(struct call *call, decimal_operator *compute, uint32_t row) {
    rdd_value a = value_in(call->in[0], row, call->types[0]);
    rdd_value b = value_in(call->in[1], row, call->types[1]);
    int128 result = 0;
    bool fits = compute(decimal_of(&a), decimal_of(&b), call->result, &result);
    decimal_store(call->out->values, row, is_wide(call->result), result);
    return fits || call_reject(call, row, TOO_LARGE);
}

/* For a sum or difference, what brings each argument to the result's scale, with its sign. */
struct factors {
    int64_t a, b;
};

/* A result from two values and two factors that all fit 64 bits is below 10^38, so it needs no
 * check: a type with fewer digits than that was made wide enough for every result. */
ALWAYS_INLINE bool quick_loop(struct call *call, decimal_operator *compute, struct factors factors,
                              bool wide_a, bool wide_b, bool wide) {
    const rdd_column first = *call->in[0], second = *call->in[1];
    void *restrict values = call->out->values;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        int128 a = wide_a ? wide_in(&first, row) : rdd__get_i64(&first, row);
        int128 b = wide_b ? wide_in(&second, row) : rdd__get_i64(&second, row);
        int64_t short_a = (int64_t)a, short_b = (int64_t)b;
        if (RDD__UNLIKELY(a != short_a || b != short_b)) {
            if (!compute_long(call, compute, row)) return false;
        } else if (compute == decimal_multiply) {
            decimal_store(values, row, wide, (int128)short_a * short_b);
        } else {
            decimal_store(values, row, wide,
                          (int128)short_a * factors.a + (int128)short_b * factors.b);
        }
    }
    return true;
}

ALWAYS_INLINE bool arithmetic(struct call *call, decimal_operator *compute) {
    int scale = rdd_scale(call->result), added_a = scale - rdd_scale(call->types[0]);
    int added_b = scale - rdd_scale(call->types[1]);
    bool quick = compute == decimal_multiply
                     ? added_a == rdd_scale(call->types[1])
                     : MIN(added_a, added_b) == 0 && MAX(added_a, added_b) <= MAX_NARROW_PRECISION;
    if (!quick) {
        for (uint32_t row = 0; row < call->count; row++)
            if (!compute_long(call, compute, row)) return false;
        return true;
    }
    struct factors factors = {(int64_t)POWERS_OF_TEN[added_a], (int64_t)POWERS_OF_TEN[added_b]};
    if (compute == decimal_subtract) factors.b = -factors.b;
    bool wide_a = is_wide(call->types[0]), wide_b = is_wide(call->types[1]);
    if (!is_wide(call->result)) return quick_loop(call, compute, factors, false, false, false);
    if (!wide_a && !wide_b) return quick_loop(call, compute, factors, false, false, true);
    if (!wide_b) return quick_loop(call, compute, factors, true, false, true);
    return quick_loop(call, compute, factors, wide_a, true, true);
}

static bool add(struct call *call) { return arithmetic(call, decimal_add); }
static bool subtract(struct call *call) { return arithmetic(call, decimal_subtract); }
static bool multiply(struct call *call) { return arithmetic(call, decimal_multiply); }

/* ---- Dividing and rounding ---- */

static const char *divided(decimal_operator *compute, const rdd_value *in, rdd_sql_type type,
                           rdd_value *out) {
    int128 result;
    if (!unscaled_of(&in[1])) return BY_ZERO;
    if (!compute(decimal_of(&in[0]), decimal_of(&in[1]), type, &result)) return TOO_LARGE;
    *out = decimal_value(type, result);
    return NULL;
}

static const char *rounded(const rdd_value *in, int64_t digits, enum rounding rounding,
                           rdd_sql_type type, rdd_value *out) {
    int128 result;
    if (!decimal_round(decimal_of(in), digits, rounding, type, &result)) return TOO_LARGE;
    *out = decimal_value(type, result);
    return NULL;
}

#define WHOLE_DECIMAL RDD_DECIMAL_OF(MAX_PRECISION, 0)

/* Turns a result of the type WHOLE_DECIMAL into a BIGINT, unless there was a `problem`. */
static const char *as_bigint(const char *problem, rdd_value *out) {
    if (problem == BY_ZERO) return problem;
    int128 whole = problem ? 0 : unscaled_of(out);
    out->bigint = (int64_t)whole;
    return problem || out->bigint != whole ? "the result overflows BIGINT" : NULL;
}

KERNEL(from_unscaled, RDD_DECIMAL, RDD_DECIMAL) {
    *out = *in;
    return decimal_fits(unscaled_of(in), call->result) ? NULL
                                                       : "it has too many digits for its type";
}

/* clang-format off */
#define CHECKED(name, problem, ...) KERNEL(name, __VA_ARGS__) { return problem; }

CHECKED(divide, divided(decimal_divide, in, call->result, out), RDD_DECIMAL, RDD_DECIMAL, RDD_DECIMAL)
CHECKED(modulo, divided(decimal_remainder, in, call->result, out), RDD_DECIMAL, RDD_DECIMAL, RDD_DECIMAL)
CHECKED(quotient, as_bigint(divided(decimal_quotient, in, WHOLE_DECIMAL, out), out),
        RDD_BIGINT, RDD_DECIMAL, RDD_DECIMAL)
CHECKED(floor_whole, as_bigint(rounded(in, 0, FLOOR, WHOLE_DECIMAL, out), out), RDD_BIGINT, RDD_DECIMAL)
CHECKED(ceil_whole, as_bigint(rounded(in, 0, CEILING, WHOLE_DECIMAL, out), out), RDD_BIGINT, RDD_DECIMAL)
CHECKED(round_whole, rounded(in, 0, HALF_UP, call->result, out), RDD_DECIMAL, RDD_DECIMAL)
CHECKED(bround_whole, rounded(in, 0, HALF_EVEN, call->result, out), RDD_DECIMAL, RDD_DECIMAL)

#define ROUNDING(name, rounding) \
    CHECKED(name, rounded(in, in[1].bigint, rounding, call->result, out), \
            RDD_DECIMAL, RDD_DECIMAL, RDD_BIGINT)

ROUNDING(round_to, HALF_UP)
ROUNDING(bround_to, HALF_EVEN)
ROUNDING(floor_to, FLOOR)
ROUNDING(ceil_to, CEILING)

#define SAME_TYPE(unscaled) decimal_value(call->result, unscaled).decimal

FORMULA(unchanged, decimal, in[0].decimal, RDD_DECIMAL, RDD_DECIMAL)
FORMULA(negate, decimal, SAME_TYPE(-unscaled_of(in)), RDD_DECIMAL, RDD_DECIMAL)
FORMULA(absolute, decimal, SAME_TYPE((int128)magnitude(unscaled_of(in))), RDD_DECIMAL, RDD_DECIMAL)

#define ARITHMETIC(text, kernel, rule) \
    {text, kernel, RDD_DECIMAL, {RDD_DECIMAL, RDD_DECIMAL}, FALLIBLE | FITS_BELOW_38, rule}
#define ROUNDS(text, name) TYPED_ENTRY(text, name, FALLIBLE | FITS_BELOW_38, rounded_type)

const struct operation decimal_operations[] = {
    ARITHMETIC("+", add, sum_type), ARITHMETIC("-", subtract, sum_type),
    ARITHMETIC("*", multiply, product_type),
    TYPED_ENTRY("/", divide, FALLIBLE, ratio_type), TYPED_ENTRY("%", modulo, FALLIBLE, remainder_type),
    TYPED_ENTRY("div", quotient, FALLIBLE, bigint_type),
    /* These two give whatever type the caller names. */
    ENTRY("decimal ratio", divide, FALLIBLE), ENTRY("from unscaled", from_unscaled, FALLIBLE),
    ENTRY("positive", unchanged, 0), ENTRY("negative", negate, 0), ENTRY("abs", absolute, 0),
    ENTRY("floor", floor_whole, FALLIBLE), ROUNDS("floor", floor_to),
    ENTRY("ceil", ceil_whole, FALLIBLE), ROUNDS("ceil", ceil_to),
    ROUNDS("round", round_whole), ROUNDS("round", round_to),
    ROUNDS("bround", bround_whole), ROUNDS("bround", bround_to),
    {0},
};
/* clang-format on */
