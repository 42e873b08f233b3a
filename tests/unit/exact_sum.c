#include "driver/core/exact_sum.h"

#include "runtime/base/random.h"

#include <criterion/criterion.h>
#include <float.h>
#include <math.h>
#include <string.h>

static double sum_of(const double *terms, size_t count) {
    struct exact_sum sum = {0};
    for (size_t i = 0; i < count; i++) exact_sum_add(&sum, terms[i], 1);
    return exact_sum_value(&sum);
}

#define SUM(...) sum_of((double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double))

static double any_finite(uint64_t *state) {
    for (;;) {
        uint64_t bits = random_next(state);
        double value;
        memcpy(&value, &bits, sizeof value);
        if (isfinite(value)) return value;
    }
}

Test(exact_sum, rounds_two_terms_as_the_processor_does_whatever_came_and_went) {
    uint64_t state = 1;
    for (int i = 0; i < 100000; i++) {
        double a = any_finite(&state);
        double b = ldexp(a * (2 * random_uniform(&state) - 1), -(int)random_below(&state, 120));
        double passing = any_finite(&state);
        struct exact_sum sum = {0};
        exact_sum_add(&sum, passing, 1);
        exact_sum_add(&sum, a, 1);
        exact_sum_add(&sum, b, 1);
        exact_sum_add(&sum, passing, -1);
        if (exact_sum_value(&sum) != a + b) cr_assert_fail("%a + %a", a, b);
    }
}

Test(exact_sum, loses_nothing_on_the_way) {
    cr_assert(SUM(1e300, 1, -1e300) == 1);
    cr_assert(SUM(DBL_MAX, DBL_MAX, -DBL_MAX) == DBL_MAX);
    cr_assert(SUM(1, 0x1p-53, 0x1p-1074) == 1 + 0x1p-52);
    cr_assert(SUM(0x1p-1074, 0x1p-1074) == 0x1p-1073);
    cr_assert(SUM(3, -3) == 0);
}

Test(exact_sum, keeps_infinities_and_nans) {
    cr_assert(SUM(DBL_MAX, DBL_MAX) == INFINITY);
    cr_assert(SUM(1, -INFINITY) == -INFINITY);
    cr_assert(isnan(SUM(INFINITY, -INFINITY)));
    cr_assert(isnan(SUM(1, NAN)));
}
