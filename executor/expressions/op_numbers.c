/* Arithmetic and the number functions. As in Spark 4, overflow and division by zero are errors. */
#include "executor/expressions/rowwise.h"

#include <math.h>

static const char OVERFLOWS[] = "the result overflows BIGINT; cast to DOUBLE first";
static const char BY_ZERO[] = "division by zero; try_divide or nullif gives NULL instead";

KERNEL(add, RDD_BIGINT, RDD_BIGINT, RDD_BIGINT) {
    return __builtin_add_overflow(in[0].bigint, in[1].bigint, &out->bigint) ? OVERFLOWS : NULL;
}

KERNEL(subtract, RDD_BIGINT, RDD_BIGINT, RDD_BIGINT) {
    return __builtin_sub_overflow(in[0].bigint, in[1].bigint, &out->bigint) ? OVERFLOWS : NULL;
}

KERNEL(multiply, RDD_BIGINT, RDD_BIGINT, RDD_BIGINT) {
    return __builtin_mul_overflow(in[0].bigint, in[1].bigint, &out->bigint) ? OVERFLOWS : NULL;
}

KERNEL(negate, RDD_BIGINT, RDD_BIGINT) {
    return __builtin_sub_overflow(0, in[0].bigint, &out->bigint) ? OVERFLOWS : NULL;
}

KERNEL(absolute, RDD_BIGINT, RDD_BIGINT) {
    out->bigint = in[0].bigint;
    return in[0].bigint < 0 ? negate_row(call, in, out) : NULL;
}

KERNEL(quotient, RDD_BIGINT, RDD_BIGINT, RDD_BIGINT) {
    if (in[1].bigint == 0) return BY_ZERO;
    if (in[1].bigint == -1) return negate_row(call, in, out);
    out->bigint = in[0].bigint / in[1].bigint;
    return NULL;
}

KERNEL(modulo, RDD_BIGINT, RDD_BIGINT, RDD_BIGINT) {
    if (in[1].bigint == 0) return BY_ZERO;
    out->bigint = in[1].bigint == -1 ? 0 : in[0].bigint % in[1].bigint;
    return NULL;
}

KERNEL(positive_modulo, RDD_BIGINT, RDD_BIGINT, RDD_BIGINT) {
    const char *problem = modulo_row(call, in, out);
    if (!problem && out->bigint < 0 && in[1].bigint > 0) out->bigint += in[1].bigint;
    return problem;
}

KERNEL(round_whole, RDD_BIGINT, RDD_BIGINT, RDD_BIGINT) {
    __extension__ __int128 unit = 1, rounded = in[0].bigint;
    for (int64_t digits = MAX(in[1].bigint, -20); digits < 0; digits++) unit *= 10;
    if (unit > 1) rounded = (rounded + (rounded < 0 ? -unit : unit) / 2) / unit * unit;
    out->bigint = (int64_t)rounded;
    return out->bigint == rounded ? NULL : OVERFLOWS;
}

/* Halves go away from zero, judged on the decimal as it prints: 1.005 rounds to 1.01. */
static double rounded_to(double real, int64_t digits) {
    if (digits < -308) return isfinite(real) ? 0 : real;
    double size = fabs(real), unit = pow(10, fabs((double)digits));
    double whole = floor(digits < 0 ? size / unit : size * unit);
    if (!(whole < 0x1p52)) return real;
    whole += size >= (digits < 0 ? (whole + 0.5) * unit : (whole + 0.5) / unit);
    return whole == 0 ? 0 : copysign(digits < 0 ? whole * unit : whole / unit, real);
}

static const char *whole_number(double real, rdd_value *out) {
    if (!(real >= -0x1p63 && real < 0x1p63)) return "the result does not fit BIGINT";
    out->bigint = (int64_t)real;
    return NULL;
}

KERNEL(real_floor, RDD_BIGINT, RDD_DOUBLE) { return whole_number(floor(in[0].real), out); }
KERNEL(real_ceil, RDD_BIGINT, RDD_DOUBLE) { return whole_number(ceil(in[0].real), out); }

KERNEL(divide, RDD_DOUBLE, RDD_DOUBLE, RDD_DOUBLE) {
    if (in[1].real == 0) return BY_ZERO;
    out->real = in[0].real / in[1].real;
    return NULL;
}

KERNEL(real_modulo, RDD_DOUBLE, RDD_DOUBLE, RDD_DOUBLE) {
    if (in[1].real == 0) return BY_ZERO;
    out->real = fmod(in[0].real, in[1].real);
    return NULL;
}

static const char *logarithm(double (*function)(double), double real, rdd_value *out) {
    if (real <= 0) return GIVES_NULL;
    out->real = function(real);
    return NULL;
}

KERNEL(natural_log, RDD_DOUBLE, RDD_DOUBLE) { return logarithm(log, in[0].real, out); }
KERNEL(decimal_log, RDD_DOUBLE, RDD_DOUBLE) { return logarithm(log10, in[0].real, out); }
KERNEL(binary_log, RDD_DOUBLE, RDD_DOUBLE) { return logarithm(log2, in[0].real, out); }

KERNEL(based_log, RDD_DOUBLE, RDD_DOUBLE, RDD_DOUBLE) {
    if (in[0].real <= 0 || in[1].real <= 0) return GIVES_NULL;
    out->real = log(in[1].real) / log(in[0].real);
    return NULL;
}

/* clang-format off */
WIDE_FORMULA(real_add, real, in[0].real + in[1].real, RDD_DOUBLE, RDD_DOUBLE, RDD_DOUBLE)
WIDE_FORMULA(real_subtract, real, in[0].real - in[1].real, RDD_DOUBLE, RDD_DOUBLE, RDD_DOUBLE)
WIDE_FORMULA(real_multiply, real, in[0].real * in[1].real, RDD_DOUBLE, RDD_DOUBLE, RDD_DOUBLE)
FORMULA(unchanged, bigint, in[0].bigint, RDD_BIGINT, RDD_BIGINT)
FORMULA(real_unchanged, real, in[0].real, RDD_DOUBLE, RDD_DOUBLE)
FORMULA(real_negate, real, -in[0].real, RDD_DOUBLE, RDD_DOUBLE)
FORMULA(real_absolute, real, fabs(in[0].real), RDD_DOUBLE, RDD_DOUBLE)
FORMULA(real_round, real, round(in[0].real) + 0.0, RDD_DOUBLE, RDD_DOUBLE)
FORMULA(real_round_to, real, rounded_to(in[0].real, in[1].bigint), RDD_DOUBLE, RDD_DOUBLE, RDD_BIGINT)
FORMULA(sign, real, in[0].real > 0 ? 1 : in[0].real < 0 ? -1 : in[0].real, RDD_DOUBLE, RDD_DOUBLE)
FORMULA(square_root, real, sqrt(in[0].real), RDD_DOUBLE, RDD_DOUBLE)
FORMULA(exponential, real, exp(in[0].real), RDD_DOUBLE, RDD_DOUBLE)
FORMULA(power, real, pow(in[0].real, in[1].real), RDD_DOUBLE, RDD_DOUBLE, RDD_DOUBLE)
FORMULA(sine, real, sin(in[0].real), RDD_DOUBLE, RDD_DOUBLE)
FORMULA(cosine, real, cos(in[0].real), RDD_DOUBLE, RDD_DOUBLE)
FORMULA(tangent, real, tan(in[0].real), RDD_DOUBLE, RDD_DOUBLE)
FORMULA(is_nan, boolean, isnan(in[0].real), RDD_BOOLEAN, RDD_DOUBLE)

const struct operation number_operations[] = {
    ENTRY("+", add, FALLIBLE), ENTRY("+", real_add, 0),
    ENTRY("-", subtract, FALLIBLE), ENTRY("-", real_subtract, 0),
    ENTRY("*", multiply, FALLIBLE), ENTRY("*", real_multiply, 0),
    ENTRY("/", divide, FALLIBLE), ENTRY("div", quotient, FALLIBLE),
    ENTRY("%", modulo, FALLIBLE), ENTRY("%", real_modulo, FALLIBLE),
    ENTRY("pmod", positive_modulo, FALLIBLE),
    ENTRY("positive", unchanged, 0), ENTRY("positive", real_unchanged, 0),
    ENTRY("negative", negate, FALLIBLE), ENTRY("negative", real_negate, 0),
    ENTRY("abs", absolute, FALLIBLE), ENTRY("abs", real_absolute, 0),
    ENTRY("round", unchanged, 0), ENTRY("round", real_round, 0),
    ENTRY("round", round_whole, FALLIBLE), ENTRY("round", real_round_to, 0),
    ENTRY("floor", unchanged, 0), ENTRY("floor", real_floor, FALLIBLE),
    ENTRY("ceil", unchanged, 0), ENTRY("ceil", real_ceil, FALLIBLE),
    ENTRY("ln", natural_log, 0), ENTRY("log", natural_log, 0), ENTRY("log", based_log, 0),
    ENTRY("log10", decimal_log, 0), ENTRY("log2", binary_log, 0),
    ENTRY("sqrt", square_root, 0), ENTRY("exp", exponential, 0), ENTRY("power", power, 0),
    ENTRY("sin", sine, 0), ENTRY("cos", cosine, 0), ENTRY("tan", tangent, 0),
    ENTRY("sign", sign, 0), ENTRY("isnan", is_nan, 0),
    {0},
};
/* clang-format on */
