/* Arithmetic and the number functions. As in Spark 4, overflow and division by zero are errors. */
#include "executor/expressions/rowwise.h"

#include <math.h>

static const char OVERFLOWS[] =
    "the result overflows BIGINT; cast to DECIMAL(38, 0) or DOUBLE first";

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

/* Many processors divide 32-bit numbers several times as fast. */
static inline bool are_short(const rdd_value *in) {
    return ((uint64_t)in[0].bigint | (uint64_t)in[1].bigint) >> 32 == 0;
}

KERNEL(quotient, RDD_BIGINT, RDD_BIGINT, RDD_BIGINT) {
    if (in[1].bigint == 0) return BY_ZERO;
    if (in[1].bigint == -1) return negate_row(call, in, out);
    out->bigint = are_short(in) ? (uint32_t)in[0].bigint / (uint32_t)in[1].bigint
                                : in[0].bigint / in[1].bigint;
    return NULL;
}

KERNEL(modulo, RDD_BIGINT, RDD_BIGINT, RDD_BIGINT) {
    if (in[1].bigint == 0) return BY_ZERO;
    if (are_short(in))
        out->bigint = (uint32_t)in[0].bigint % (uint32_t)in[1].bigint;
    else
        out->bigint = in[1].bigint == -1 ? 0 : in[0].bigint % in[1].bigint;
    return NULL;
}

KERNEL(positive_modulo, RDD_BIGINT, RDD_BIGINT, RDD_BIGINT) {
    const char *problem = modulo_row(call, in, out);
    if (!problem && out->bigint < 0 && in[1].bigint > 0) out->bigint += in[1].bigint;
    return problem;
}

KERNEL(round_whole, RDD_BIGINT, RDD_BIGINT, RDD_BIGINT) {
    int128 unit = 1, rounded = in[0].bigint;
    for (int64_t digits = MAX(in[1].bigint, -20); digits < 0; digits++) unit *= 10;
    if (unit > 1) rounded = (rounded + (rounded < 0 ? -unit : unit) / 2) / unit * unit;
    out->bigint = (int64_t)rounded;
    return out->bigint == rounded ? NULL : OVERFLOWS;
}

/* Halves go away from zero. As in Spark, a half is judged by how the number prints, so 1.005 rounds
 * to 1.01 although the nearest double is a little less. */
ALWAYS_INLINE double rounded_to(double real, int64_t digits) {
    if (digits < -308) return isfinite(real) ? 0 : real;
    double size = fabs(real), unit = digits >= 0 && digits <= MAX_NARROW_PRECISION
                                         ? (double)(int64_t)POWERS_OF_TEN[digits]
                                         : pow(10, fabs((double)digits));
    double whole = floor(digits < 0 ? size / unit : size * unit);
    if (!(whole < 0x1p52)) return real;
    whole += size >= (digits < 0 ? (whole + 0.5) * unit : (whole + 0.5) / unit);
    return whole == 0 ? 0 : copysign(digits < 0 ? whole * unit : whole / unit, real);
}

/* As in Java, and unlike in C, 1 to the power of NaN or of an infinity is NaN. */
static double raised(double base, double exponent) {
    return fabs(base) == 1 && !isfinite(exponent) ? NAN : pow(base, exponent);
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
VECTOR_FORMULA(real_add, real, in[0].real + in[1].real, RDD_DOUBLE, RDD_DOUBLE, RDD_DOUBLE)
VECTOR_FORMULA(real_subtract, real, in[0].real - in[1].real, RDD_DOUBLE, RDD_DOUBLE, RDD_DOUBLE)
VECTOR_FORMULA(real_multiply, real, in[0].real * in[1].real, RDD_DOUBLE, RDD_DOUBLE, RDD_DOUBLE)
FORMULA(unchanged, bigint, in[0].bigint, RDD_BIGINT, RDD_BIGINT)
FORMULA(real_unchanged, real, in[0].real, RDD_DOUBLE, RDD_DOUBLE)
FORMULA(real_negate, real, -in[0].real, RDD_DOUBLE, RDD_DOUBLE)
FORMULA(real_absolute, real, fabs(in[0].real), RDD_DOUBLE, RDD_DOUBLE)
VECTOR_FORMULA(real_round, real, round(in[0].real) + 0.0, RDD_DOUBLE, RDD_DOUBLE)
VECTOR_FORMULA(real_round_to, real, rounded_to(in[0].real, in[1].bigint), RDD_DOUBLE, RDD_DOUBLE, RDD_BIGINT)
FORMULA(sign, real, in[0].real > 0 ? 1 : in[0].real < 0 ? -1 : in[0].real, RDD_DOUBLE, RDD_DOUBLE)
FORMULA(power, real, raised(in[0].real, in[1].real), RDD_DOUBLE, RDD_DOUBLE, RDD_DOUBLE)
FORMULA(angle, real, atan2(in[0].real + 0.0, in[1].real + 0.0), RDD_DOUBLE, RDD_DOUBLE, RDD_DOUBLE)
FORMULA(is_nan, boolean, isnan(in[0].real), RDD_BOOLEAN, RDD_DOUBLE)
FORMULA(bits_and, bigint, in[0].bigint & in[1].bigint, RDD_BIGINT, RDD_BIGINT, RDD_BIGINT)
FORMULA(bits_or, bigint, in[0].bigint | in[1].bigint, RDD_BIGINT, RDD_BIGINT, RDD_BIGINT)
FORMULA(bits_xor, bigint, in[0].bigint ^ in[1].bigint, RDD_BIGINT, RDD_BIGINT, RDD_BIGINT)
FORMULA(bits_not, bigint, ~in[0].bigint, RDD_BIGINT, RDD_BIGINT)

/* These have the same name and meaning in SQL as in C. */
#define MATH_FUNCTIONS(X) X(sqrt) X(cbrt) X(exp) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan)
#define MATH_KERNEL(name) FORMULA(real_##name, real, name(in[0].real), RDD_DOUBLE, RDD_DOUBLE)
#define MATH_ENTRY(name) ENTRY(#name, real_##name, 0),

MATH_FUNCTIONS(MATH_KERNEL)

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
    MATH_FUNCTIONS(MATH_ENTRY) ENTRY("power", power, 0), ENTRY("atan2", angle, 0),
    ENTRY("&", bits_and, 0), ENTRY("|", bits_or, 0), ENTRY("^", bits_xor, 0),
    ENTRY("bitwise_not", bits_not, 0),
    ENTRY("sign", sign, 0), ENTRY("isnan", is_nan, 0),
    {0},
};
/* clang-format on */
