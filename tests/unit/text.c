#include "runtime/base/random.h"
#include "runtime/text/decimals.h"
#include "runtime/text/records.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <rdd.h>
#include <sys/mman.h>
#include <unistd.h>

static uint64_t state = 20270102;

static size_t below(size_t bound) { return random_below(&state, bound); }

static uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static double random_double(void) {
    uint64_t bits = random_next(&state) >> (below(20) ? 0 : below(64));
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void random_text(char *to, size_t size, const char *alphabet) {
    for (size_t i = 0; i < size; i++) to[i] = alphabet[below(strlen(alphabet))];
    to[size] = 0;
}

/* A copy that ends at, or a little before, a page that cannot be read. */
static rdd_bytes before_guard_page(const char *text) {
    static char *guard_page;
    size_t page = (size_t)getpagesize(), size = strlen(text);
    if (!guard_page) {
        char *pages =
            mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        cr_assert(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
        guard_page = pages + page;
    }
    /* NOLINTNEXTLINE(bugprone-not-null-terminated-result): the text must have no terminator */
    return (rdd_bytes){memcpy(guard_page - size - (below(3) ? below(200) : 0), text, size), size};
}

/* Criterion's own assertions are too slow for a million cases. */
#define HOLDS(condition, ...) \
    if (!(condition)) cr_assert_fail(__VA_ARGS__)

static void check_like_strtod(const char *text) {
    char *end;
    double wanted = strtod(text, &end), got = 0, in_line = 0;
    bool is_number = end > text && !*end;
    rdd_bytes line = before_guard_page(text);
    HOLDS(rdd_parse_f64(line, &got) == is_number, "\"%s\"", text);
    HOLDS(rdd_parse_f64s(&line, &in_line, 1) == is_number, "\"%s\"", text);
    HOLDS(!is_number || (bits_of(got) == bits_of(wanted) && bits_of(in_line) == bits_of(wanted)),
          "\"%s\" gave %a and %a, not %a", text, got, in_line, wanted);
}

Test(text, doubles_parse_as_strtod_does) {
    static const char *const edges[] = {"",
                                        ".",
                                        "-",
                                        "-.",
                                        "1.",
                                        ".5",
                                        "-0",
                                        "+1",
                                        "1e",
                                        "1e+",
                                        "e5",
                                        "1..2",
                                        "--1",
                                        "inf",
                                        "-INF",
                                        "Infinity",
                                        "infinit",
                                        "NaN",
                                        "-nan",
                                        "9007199254740993",
                                        "9007199254740992.000000000000000001",
                                        "1e23",
                                        "4.9e-324",
                                        "2.4703282292062327e-324",
                                        "2.2250738585072011e-308",
                                        "1.7976931348623158e308",
                                        "1.7976931348623159e308",
                                        "1e400",
                                        "1e-400",
                                        "0e999999999999999999999",
                                        "1e18446744073709551617",
                                        "18446744073709551616",
                                        "0.00000000000000000000000000123",
                                        "1\xb0",
                                        "1\3772"};
    for (size_t i = 0; i < COUNT_OF(edges); i++) check_like_strtod(edges[i]);
    char text[800];
    for (int i = 0; i < 60000; i++) {
        random_text(text, below(12), "0123456789012345678901234567890123456789..-+eE/:");
        check_like_strtod(text);
        double value = random_double();
        snprintf(text, sizeof text, "%.*e", (int)below(22), value);
        check_like_strtod(text);
        snprintf(text, sizeof text, "%.*f", (int)below(12),
                 (random_uniform(&state) - 0.5) * pow(10, (double)below(12)));
        check_like_strtod(text);
        long double half_way = ((long double)value + nextafter(value, INFINITY)) / 2;
        snprintf(text, sizeof text, "%.*Le", i % 50 ? 18 : 770, half_way);
        check_like_strtod(text);
    }
}

Test(text, hexadecimal_and_blanks_are_not_numbers) {
    double value;
    cr_assert_not(rdd_parse_f64(rdd_text("0x10"), &value));
    cr_assert_not(rdd_parse_f64(rdd_text(" 1"), &value));
    cr_assert_not(rdd_parse_f64(rdd_text("1,5"), &value));
}

static void check_like_strtol(const char *text) {
    char *end;
    errno = 0;
    int64_t wanted = strtoll(text, &end, 10), got = 0, in_line = 0;
    bool fits = end > text && !*end && !errno;
    rdd_bytes field = before_guard_page(text), line = field;
    HOLDS(rdd_parse_i64(field, &got) == fits && rdd_parse_i64s(&line, &in_line, 1) == fits,
          "\"%s\"", text);
    HOLDS(!fits || (got == wanted && in_line == wanted), "\"%s\"", text);
    errno = 0;
    uint64_t wanted_unsigned = strtoull(text, &end, 10), got_unsigned = 0;
    fits = end > text && !*end && !errno && (text[0] != '-' || wanted_unsigned == 0);
    HOLDS(rdd_parse_u64(field, &got_unsigned) == fits, "\"%s\"", text);
    HOLDS(!fits || got_unsigned == wanted_unsigned, "\"%s\"", text);
}

Test(text, integers_parse_and_format_as_the_c_library_does) {
    static const char *const edges[] = {"9223372036854775807",
                                        "9223372036854775808",
                                        "-9223372036854775808",
                                        "-9223372036854775809",
                                        "18446744073709551615",
                                        "18446744073709551616",
                                        "36893488147419103233",
                                        "0000000000000000000000000007",
                                        "-0",
                                        "+",
                                        ""};
    for (size_t i = 0; i < COUNT_OF(edges); i++) check_like_strtol(edges[i]);
    char text[RDD_NUMBER_SIZE], ours[RDD_NUMBER_SIZE];
    for (int i = 0; i < 100000; i++) {
        random_text(text, below(23), "0123456789012345678901234567890123456789012345678900-+.");
        check_like_strtol(text);
        int64_t value = i ? (int64_t)random_next(&state) >> below(64) : INT64_MIN;
        size_t size = (size_t)snprintf(text, sizeof text, "%lld", (long long)value);
        HOLDS(rdd_format_i64(ours, value) == size && strcmp(ours, text) == 0, "%s", text);
        check_like_strtol(text);
    }
    rdd_format_u64(ours, UINT64_MAX);
    cr_assert_str_eq(ours, "18446744073709551615");
}

static int digits_in(const char *text) {
    int count = 0, zeros = 0;
    for (; *text && *text != 'e'; text++) {
        if (*text == '0') zeros += count > 0;
        if (*text < '1' || *text > '9') continue;
        count += zeros + 1;
        zeros = 0;
    }
    return count;
}

static double read_back(const char *text, bool single) {
    return single ? strtof(text, NULL) : strtod(text, NULL);
}

static void check_shortest(double value, bool single) {
    char ours[RDD_NUMBER_SIZE], theirs[64];
    if (!isfinite(value) || value == 0) return;
    size_t size = single ? rdd_format_f32(ours, (float)value) : rdd_format_f64(ours, value);
    HOLDS(size == strlen(ours) && read_back(ours, single) == value, "%a gave %s", value, ours);
    int digits = digits_in(ours);
    snprintf(theirs, sizeof theirs, "%.*e", MAX(digits - 2, 0), value);
    HOLDS(digits == 1 || read_back(theirs, single) != value, "%s is longer than %s", ours, theirs);
    snprintf(theirs, sizeof theirs, "%.*e", digits - 1, value);
    HOLDS(read_back(theirs, single) != value || strtold(theirs, NULL) == strtold(ours, NULL),
          "%s is closer than %s", theirs, ours);
}

Test(text, fractions_format_in_the_fewest_digits_that_read_back) {
    for (int power = -1074; power < 1024; power++) {
        check_shortest(ldexp(1, power), false);
        check_shortest(nextafter(ldexp(1, power), 0), false);
        check_shortest(ldexpf(1, power), true);
    }
    for (int i = 0; i < 50000; i++) {
        check_shortest(random_double(), false);
        check_shortest((double)below(1000000) / pow(10, (double)below(9)), false);
        check_shortest(ldexpf((float)below(1 << 24), (int)below(260) - 160), true);
    }
}

Test(text, fractions_have_a_point_or_an_exponent) {
    static const struct {
        double value;
        const char *text;
    } cases[] = {{0.1, "0.1"},        {3, "3.0"},
                 {-0.0, "-0.0"},      {1e15, "1000000000000000.0"},
                 {1e16, "1e+16"},     {0.0001, "0.0001"},
                 {2.5e-5, "2.5e-05"}, {-DBL_MAX, "-1.7976931348623157e+308"},
                 {5e-324, "5e-324"},  {-INFINITY, "-inf"},
                 {NAN, "nan"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[RDD_NUMBER_SIZE];
        rdd_format_f64(text, cases[i].value);
        cr_assert_str_eq(text, cases[i].text);
    }
}

Test(text, fields_are_those_of_strtok) {
    char text[300], *rest;
    for (int i = 0; i < 30000; i++) {
        random_text(text, below(120), i % 2 ? "ab \t" : "abcdefghijklmnopqrstuvwxyz\x01\xe9\r ");
        rdd_bytes line = before_guard_page(text), other = line, field, token;
        for (char *word = strtok_r(text, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest))
            HOLDS(rdd_next_field(&line, &field) && rdd_equal(field, rdd_text(word)) &&
                      rdd_next_token(&other, " \t", &token) && rdd_equal(token, field),
                  "case %d", i);
        HOLDS(!rdd_next_field(&line, &field) && !rdd_next_token(&other, " \t", &token), "case %d",
              i);
    }
}

Test(text, split_keeps_empty_fields) {
    rdd_bytes line = rdd_text("a,, b ,"), field;
    static const char *const wanted[] = {"a", "", " b ", ""};
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        cr_assert(rdd_split(&line, ',', &field) && rdd_equal(field, rdd_text(wanted[i])));
    cr_assert_not(rdd_split(&line, ',', &field));
    cr_assert(rdd_equal(rdd_trim(rdd_text("\t b c ")), rdd_text("b c")));
}

/* Short decimals, as most files have them, with a rare malformed one. */
static void write_short_decimals(char *to) {
    size_t extra = below(3) ? 0 : 6; /* digits, which bring numbers up to the fast paths' limits */
    for (size_t left = below(extra ? 18 : 30); left > 0; left--) {
        if (below(2)) *to++ = '-';
        random_text(to, below(40) ? below(3 + extra) + 1 : 0, "0123456789");
        to += strlen(to);
        if (below(4)) *to++ = '.';
        random_text(to, below(5 + extra), below(40) ? "0123456789" : "-./:e\xb0");
        to += strlen(to);
        *to++ = ' ';
    }
    *to = 0;
}

Test(text, a_line_of_numbers_stops_at_the_first_that_is_bad_or_does_not_fit) {
    static const char *const alphabets[] = {
        "0123456789 ", "0123456789012345678901234567890123456789.-   \t,", "1 ,",
        "01234567890123456789012345678901234567890123456789012345678901234567890123456789 "};
    char text[400], *rest, *end;
    double values[200];
    for (int i = 0; i < 30000; i++) {
        random_text(text, below(300), alphabets[i % 4]);
        if (i % 8 == 0) write_short_decimals(text);
        rdd_bytes whole = before_guard_page(text), line = whole;
        size_t capacity = below(4) ? COUNT_OF(values) : below(10), count = 0;
        size_t got = rdd_parse_f64s(&line, values, capacity);
        char *word = strtok_r(text, " \t,", &rest);
        for (; word && count < capacity; word = strtok_r(NULL, " \t,", &rest), count++) {
            double wanted = strtod(word, &end);
            if (*end) break;
            HOLDS(count < got && bits_of(values[count]) == bits_of(wanted), "case %d: %s", i, word);
        }
        HOLDS(got == count && line.size == (word ? whole.size - (size_t)(word - text) : 0),
              "case %d", i);
        HOLDS(!word || line.data == whole.data + (word - text), "case %d", i);
    }
}

Test(text, every_processor_parses_short_decimals_alike) {
    char text[400];
    double values[200], wanted;
    size_t totals[CPU_AVX512 + 1] = {0};
    for (int i = 0; i < 10000; i++) {
        write_short_decimals(text);
        rdd_bytes whole = before_guard_page(text);
        for (enum cpu_level level = CPU_AVX2; level <= cpu_level(); level++) {
            rdd_bytes line = whole, rest = whole, field = {whole.data, 0};
            size_t count = parse_decimals(level, &line, values, COUNT_OF(values));
            for (size_t j = 0; j < count; j++)
                HOLDS(rdd_next_field(&rest, &field) && rdd_parse_f64(field, &wanted) &&
                          bits_of(wanted) == bits_of(values[j]),
                      "level %d: %s", level, text);
            HOLDS(line.data == field.data + field.size, "level %d: %s", level, text);
            totals[level] += count;
        }
    }
    cr_assert(cpu_level() == CPU_BASELINE || totals[cpu_level()] > 1000);
}

Test(text, a_return_at_the_end_of_the_window_waits_for_the_next_byte) {
    char data[16 + PADDING] = "a\r\n\nb\rc\r";
    static struct spans spans;
    struct text_window text = {.data = data, .size = strlen(data)};
    cr_assert_eq(find_lines(&text, SIZE_MAX, BATCH_ROWS, &spans), 3);
    cr_assert(spans.ends[0] == 1 && spans.starts[1] == 3 && spans.starts[2] == 4 && text.at == 6);
    text.ended = true;
    cr_assert_eq(find_lines(&text, SIZE_MAX, BATCH_ROWS, &spans), 1);
    cr_assert_eq(find_lines(&text, SIZE_MAX, BATCH_ROWS, &spans), 0);
}

/* The order of additions that every machine must follow. */
static double in_lanes(const double *terms, size_t count, size_t groups) {
    double sums[16] = {0};
    size_t i = 0;
    for (; i < count - count % (4 * groups); i++) sums[i % (4 * groups)] += terms[i];
    for (; i < count - count % 4; i++) sums[i % 4] += terms[i];
    for (size_t j = 0; j < 4; j++) sums[j] = (sums[j] + sums[j + 4]) + (sums[j + 8] + sums[j + 12]);
    double total = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    for (; i < count; i++) total += terms[i];
    return total;
}

Test(vector, kernels_add_in_one_fixed_order) {
    double a[70] = {0}, b[70] = {0}, products[70] = {0}, squares[70] = {0}, added[70];
    for (size_t count = 0; count < COUNT_OF(a); count++) {
        for (size_t i = 0; i < count; i++) {
            added[i] = a[i] = random_uniform(&state) - 0.5;
            b[i] = random_uniform(&state) * 1e3;
            products[i] = a[i] * b[i];
            squares[i] = (a[i] - b[i]) * (a[i] - b[i]);
        }
        cr_assert_eq(rdd_vector_sum(a, count), in_lanes(a, count, 4));
        cr_assert_eq(rdd_vector_dot(a, b, count), in_lanes(products, count, 1));
        cr_assert_eq(rdd_vector_squared_distance(a, b, count), in_lanes(squares, count, 1));
        rdd_vector_add(added, 0.3, b, count);
        for (size_t i = 0; i < count; i++) HOLDS(added[i] == a[i] + 0.3 * b[i], "%zu", count);
    }
}

Test(vector, the_nearest_is_the_first_of_the_closest) {
    double point[20], centres[20 * 20];
    for (int round = 0; round < 20000; round++) {
        size_t count = 1 + below(20), k = 1 + below(20), best = 0;
        bool ties = below(2);
        for (size_t i = 0; i < count; i++) point[i] = (double)below(3);
        for (size_t i = 0; i < k * count; i++)
            centres[i] = ties ? (double)below(3) : below(200) ? random_uniform(&state) : NAN;
        double least = INFINITY;
        for (size_t i = 0; i < k; i++) {
            double distance = rdd_vector_squared_distance(point, centres + i * count, count);
            if (distance < least) best = i, least = distance;
        }
        HOLDS(rdd_vector_nearest(point, centres, k, count) == best, "round %d", round);
    }
}
