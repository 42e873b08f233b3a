/* Decimals and timestamps: their text and arithmetic, against simpler models and the C library. */
#include "executor/expressions/long_decimal.h"
#include "runtime/base/random.h"
#include "runtime/data/time_pattern.h"
#include "runtime/data/value.h"

#include <criterion/criterion.h>
#include <time.h>

enum { ROUNDS = 20000 };

static struct decimal random_decimal(uint64_t *random, int most_digits, int most_scale) {
    uint128 bits = (uint128)random_next(random) << 64 | random_next(random);
    int128 limit = POWERS_OF_TEN[1 + random_below(random, (uint64_t)most_digits)];
    int128 unscaled = random_below(random, 8) ? (int128)(bits % (uint128)limit) : limit - 1;
    return (struct decimal){random_below(random, 2) ? unscaled : -unscaled,
                            (int)random_below(random, (uint64_t)most_scale + 1)};
}

static rdd_sql_type widest(int scale) { return RDD_DECIMAL_OF(MAX_PRECISION, scale); }

Test(decimals, text_reads_back_and_rounds_as_arithmetic_does) {
    uint64_t random = 1;
    for (int round = 0; round < ROUNDS; round++) {
        struct decimal value = random_decimal(&random, MAX_PRECISION, MAX_PRECISION);
        char spare[DECIMAL_TEXT_SIZE], copy[DECIMAL_TEXT_SIZE + 1] = "";
        rdd_bytes text = decimal_text(value.unscaled, value.scale, spare);
        memcpy(copy, text.data, text.size);
        int scale = (int)random_below(&random, MAX_PRECISION + 1);
        int128 same, read = 0, rounded = 0;
        bool fits = decimal_round(value, scale, HALF_UP, widest(scale), &rounded);
        if (!parse_decimal(text, widest(value.scale), &same) || same != value.unscaled ||
            parse_decimal(text, widest(scale), &read) != fits || (fits && read != rounded) ||
            decimal_to_real(value.unscaled, value.scale) != strtod(copy, NULL))
            cr_assert_fail("%s at scale %d", copy, scale);
    }
}

/* Multiplying by `b` can pass 128 bits, and dividing by it again must undo that exactly. */
Test(decimals, dividing_undoes_multiplying) {
    uint64_t random = 2;
    int checked = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct decimal a = random_decimal(&random, 30, 19), b = random_decimal(&random, 30, 19);
        struct decimal product = {.scale = a.scale + b.scale};
        struct decimal one = {POWERS_OF_TEN[MAX_PRECISION - 1], MAX_PRECISION - 1};
        int128 back, times_one, over_one;
        cr_assert(decimal_multiply(a, one, widest(a.scale), &times_one) && times_one == a.unscaled);
        cr_assert(decimal_divide(a, one, widest(a.scale), &over_one) && over_one == a.unscaled);
        int128 exact;
        bool fits = !__builtin_mul_overflow(a.unscaled, b.unscaled, &exact) &&
                    decimal_fits(exact, widest(0));
        cr_assert_eq(decimal_multiply(a, b, widest(product.scale), &product.unscaled), fits);
        if (!fits || !b.unscaled) continue;
        cr_assert(product.unscaled == exact);
        cr_assert(decimal_divide(product, b, widest(a.scale), &back) && back == a.unscaled);
        checked++;
    }
    cr_assert_gt(checked, ROUNDS / 2);
}

Test(decimals, sums_and_remainders_agree_with_whole_numbers_at_one_scale) {
    uint64_t random = 3;
    for (int round = 0; round < ROUNDS; round++) {
        struct decimal a = random_decimal(&random, 25, 12), b = random_decimal(&random, 25, 12);
        int scale = MAX(a.scale, b.scale);
        int128 x = a.unscaled * POWERS_OF_TEN[scale - a.scale];
        int128 y = b.unscaled * POWERS_OF_TEN[scale - b.scale], got;
        cr_assert(decimal_add(a, b, widest(scale), &got) && got == x + y);
        cr_assert(decimal_subtract(a, b, widest(scale), &got) && got == x - y);
        cr_assert(!y || (decimal_remainder(a, b, widest(scale), &got) && got == x % y));
        cr_assert(!y || (decimal_quotient(a, b, widest(0), &got) && got == x / y));
    }
}

Test(timestamps, text_and_patterns_agree_with_the_c_library_and_read_back) {
    struct time_pattern pattern;
    struct error error;
    cr_assert(
        time_pattern_compile(&pattern, rdd_text("EEE MMMM dd yyyy DDD hh:mm:ss a.SSSSSS"), &error));
    struct buffer text = {0};
    uint64_t random = 4;
    for (int round = 0; round < ROUNDS; round++) {
        time_t seconds =
            FIRST_DATE * INT64_C(86400) +
            (time_t)random_below(&random, (LAST_DATE - FIRST_DATE + 1) * UINT64_C(86400));
        int64_t timestamp = seconds * SECOND_MICROS + (int64_t)random_below(&random, 1000) * 1000,
                back;
        struct tm fields;
        gmtime_r(&seconds, &fields);
        char wanted[64], spare[TIMESTAMP_TEXT_SIZE];
        size_t size = strftime(wanted, sizeof wanted, "%a %B %d ", &fields);
        size += (size_t)sprintf(wanted + size, "%04d", fields.tm_year + 1900);
        size += strftime(wanted + size, sizeof wanted - size, " %j %I:%M:%S %p.", &fields);
        text.size = 0;
        time_pattern_format(&pattern, timestamp, &text);
        rdd_bytes formatted = {text.data, text.size};
        if (text.size != size + 6 || memcmp(text.data, wanted, size) != 0 ||
            !time_pattern_parse(&pattern, formatted, &back) || back != timestamp ||
            !parse_timestamp(timestamp_text(timestamp, spare), &back) || back != timestamp)
            cr_assert_fail("%.*s, not %s", (int)text.size, text.data, wanted);
    }
    buffer_fini(&text);
}
