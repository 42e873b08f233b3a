/* The input is treated as rows of equal words, so that each field of a struct is coded on its own.
 * Rows are coded in groups. Each field of a group is coded as a byte (the bit count, plus
 * DIFFERENCES if words are relative to the one before), a base word, and each word's excess over
 * the base in that many bits. Bytes after the last whole row follow as they are.
 *
 * CODEC_DECIMAL puts a byte before each field: the decimal places of its doubles, which are then
 * coded as whole numbers plus ROUNDER, or NOT_DECIMAL. */
#include "storage/codec/numbers.h"

#include "runtime/base/alloc.h"
#include "runtime/base/lanes.h"
#include "runtime/base/wire.h"
#include "storage/codec/bits.h"

#include <fenv.h>

#define SPECIALISED static inline __attribute__((always_inline))

enum { MAX_FIELDS = 32, DIFFERENCES = 128 };

static size_t row_size(uint32_t stride, size_t word) {
    return stride && stride % word == 0 && stride / word <= MAX_FIELDS ? stride : word;
}

SPECIALISED uint64_t load_word(const void *at, size_t word) {
    uint64_t value = 0;
    memcpy(&value, at, word);
    return value;
}

SPECIALISED int64_t signed_word(uint64_t value, size_t word) {
    return (int64_t)(value << (64 - 8 * word)) >> (64 - 8 * word);
}

struct bounds {
    int64_t low;
    int64_t high;
};

#define NO_BOUNDS ((struct bounds){INT64_MAX, INT64_MIN})

SPECIALISED int64_t widen(struct bounds *bounds, int64_t value) {
    *bounds = (struct bounds){MIN(bounds->low, value), MAX(bounds->high, value)};
    return value;
}

static struct bit_range range_of(struct bounds bounds) {
    uint64_t width = (uint64_t)bounds.high - (uint64_t)bounds.low;
    unsigned bits = width ? 64 - (unsigned)__builtin_clzll(width) : 0;
    return (struct bit_range){(uint64_t)bounds.low, bits > MAX_PACKED_BITS ? 64 : bits};
}

/* One word of each row in a group. */
struct field {
    size_t rows;
    size_t row_size;
    size_t word;
    uint64_t previous; /* the word before the first, for coding differences */
};

SPECIALISED char *pack_field(const char *from, struct field field, char *to) {
    int64_t values[GROUP_ROWS];
    int64_t differences[GROUP_ROWS];
    struct bounds of_values = NO_BOUNDS;
    struct bounds of_differences = NO_BOUNDS;
    /* The words are first copied side by side, so that the second loop can be vectorised. */
    uint64_t words[GROUP_ROWS + 1];
    words[0] = field.previous;
    for (size_t i = 0; i < field.rows; i++)
        words[i + 1] = load_word(from + i * field.row_size, field.word);
    for (size_t i = 0; i < field.rows; i++) {
        values[i] = widen(&of_values, signed_word(words[i + 1], field.word));
        differences[i] = widen(&of_differences, signed_word(words[i + 1] - words[i], field.word));
    }
    struct bit_range absolute = range_of(of_values);
    struct bit_range relative = range_of(of_differences);
    bool differ = relative.bits < absolute.bits;
    struct bit_range range = differ ? relative : absolute;
    *to++ = (char)(range.bits | (differ ? DIFFERENCES : 0));
    memcpy(to, &range.base, field.word);
    return bits_pack(differ ? differences : values, field.rows, range, to + field.word);
}

static const double powers_of_ten[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
static const double reciprocals[] = {1e0,  1e-1, 1e-2,  1e-3,  1e-4,  1e-5,  1e-6,  1e-7,
                                     1e-8, 1e-9, 1e-10, 1e-11, 1e-12, 1e-13, 1e-14, 1e-15};
enum { NOT_DECIMAL = COUNT_OF(powers_of_ten) };

/* Adding this rounds a double to a whole number, and leaves that in the low bits of the sum. */
#define ROUNDER 0x1.8p52

/* Whether every value is, to the bit, a whole number over `scale`. */
SPECIALISED bool scale_up(const double *values, size_t count, double scale, double *scaled) {
    uint64_t lost = 0;
    for (size_t i = 0; i < count; i++) {
        scaled[i] = values[i] * scale + ROUNDER;
        double back = (scaled[i] - ROUNDER) / scale;
        lost |= load_word(&back, 8) ^ load_word(&values[i], 8);
        /* Such a sum is in ROUNDER's own binade, which rules out NaNs and infinities. */
        lost |= (load_word(&scaled[i], 8) ^ load_word(&(double){ROUNDER}, 8)) >> 52;
    }
    return lost == 0;
}

SPECIALISED char *pack_decimal_field(const char *from, struct field field, char *to) {
    double values[GROUP_ROWS];
    double scaled[GROUP_ROWS];
    for (size_t i = 0; i < field.rows; i++) memcpy(&values[i], from + i * field.row_size, 8);
    size_t places = 0;
    while (places < NOT_DECIMAL &&
           !(scale_up(values, MIN(field.rows, 2), powers_of_ten[places], scaled) &&
             scale_up(values, field.rows, powers_of_ten[places], scaled)))
        places++;
    *to++ = (char)places;
    const double *words = places == NOT_DECIMAL ? values : scaled;
    return pack_field((const char *)words, (struct field){field.rows, 8, 8, 0}, to);
}

SPECIALISED size_t pack_words(rdd_bytes raw, uint32_t stride, size_t word, bool decimal, char *to) {
    size_t row = row_size(stride, word);
    size_t rows = raw.size / row;
    size_t rest = raw.size % row;
    char *end = to;
    for (size_t first = 0; first < rows; first += GROUP_ROWS) {
        for (size_t offset = 0; offset < row; offset += word) {
            const char *from = raw.data + first * row + offset;
            struct field field = {MIN(rows - first, GROUP_ROWS), row, word,
                                  first ? load_word(from - row, word) : 0};
            end = decimal ? pack_decimal_field(from, field, end) : pack_field(from, field, end);
            if ((size_t)(end - to) + rest >= raw.size) return 0;
        }
    }
    memcpy(end, raw.data + rows * row, rest);
    return (size_t)(end - to) + rest;
}

SPECIALISED bool unpack_field(enum cpu_level level, struct reader *from, struct field field,
                              uint64_t *values) {
    rdd_bytes head = read_span(from, 1 + field.word);
    if (from->failed) return false;
    struct bit_range range = {load_word(head.data + 1, field.word),
                              (uint8_t)head.data[0] % DIFFERENCES};
    read_span(from, divide_up(field.rows * range.bits, 8));
    if (from->failed || (range.bits > MAX_PACKED_BITS && range.bits != 64)) return false;
    bits_unpack(level, head.data + head.size, field.rows, range, values);
    if (head.data[0] & DIFFERENCES)
        for (size_t i = 0; i < field.rows; i++) values[i] = field.previous += values[i];
    return true;
}

SPECIALISED bool unpack_decimal_field(enum cpu_level level, struct reader *from, struct field field,
                                      uint64_t *values) {
    uint8_t places;
    read_into(from, &places, 1);
    field.previous = 0;
    if (!unpack_field(level, from, field, values)) return false;
    if (places >= NOT_DECIMAL) return true;
    /* A division is slow, so a processor that fuses multiplications uses the reciprocal, in two
     * parts. That is within 2^-50 of a step of the quotient, which over a scale of up to 10^15 is
     * at least 2^-36 of a step from any tie. So both round to the same double. */
    double scale = powers_of_ten[places], high = reciprocals[places];
    double low = level == CPU_BASELINE ? 0 : __builtin_fma(-high, scale, 1) * high;
    for (size_t i = 0; i < field.rows; i++) {
        double value;
        memcpy(&value, &values[i], 8);
        value -= ROUNDER;
        value = level == CPU_BASELINE ? value / scale : __builtin_fma(value, high, value * low);
        memcpy(&values[i], &value, 8);
    }
    return true;
}

/* The fields of one group, each unpacked side by side. They stay in the first-level cache, and a
 * line's gap after each spreads them over its sets. */
struct group {
    _Alignas(64) uint64_t fields[MAX_FIELDS][GROUP_ROWS + 8];
};

SPECIALISED void store_rows(const struct group *group, size_t rows, size_t row, size_t word,
                            char *to) {
    if (row == word) {
        for (size_t i = 0; i < rows; i++) memcpy(to + i * word, &group->fields[0][i], word);
        return;
    }
    size_t fields = row / word, done = word == 8 && fields >= 4 ? rows - rows % 4 : 0;
    for (size_t i = 0; i < done; i += 4) {
        for (size_t field = 0; field < fields; field += 4) {
            size_t first = MIN(field, fields - 4); /* the last four may overlap those before */
            const char *from = (const char *)&group->fields[first][i];
            const size_t step = sizeof *group->fields;
            transpose4((const char *[]){from, from + step, from + 2 * step, from + 3 * step},
                       to + i * row + first * word, row);
        }
    }
    for (size_t field = 0; field < fields; field++)
        for (size_t i = done; i < rows; i++)
            memcpy(to + i * row + field * word, &group->fields[field][i], word);
}

SPECIALISED bool unpack_words(enum cpu_level level, rdd_bytes coded, uint32_t stride, size_t word,
                              bool decimal, char *to, size_t size) {
    struct reader from = {.rest = coded};
    struct group group;
    size_t row = row_size(stride, word);
    size_t rows = size / row;
    for (size_t first = 0; first < rows; first += GROUP_ROWS) {
        char *at = to + first * row;
        size_t count = MIN(rows - first, GROUP_ROWS);
        for (size_t i = 0; i < row / word; i++) {
            struct field field = {count, row, word,
                                  first ? load_word(at - row + i * word, word) : 0};
            if (!(decimal ? unpack_decimal_field(level, &from, field, group.fields[i])
                          : unpack_field(level, &from, field, group.fields[i])))
                return false;
        }
        store_rows(&group, count, row, word, at);
    }
    read_into(&from, to + rows * row, size % row);
    return !from.failed && from.rest.size == 0;
}

/* A user's function may have changed the rounding or enabled traps on this thread. */
static fenv_t enter_plain_arithmetic(void) {
    fenv_t before;
    feholdexcept(&before);
    fesetround(FE_TONEAREST);
    return before;
}

SPECIALISED size_t pack(enum codec codec, rdd_bytes raw, uint32_t stride, char *to) {
    if (codec == CODEC_INT16) return pack_words(raw, stride, 2, false, to);
    if (codec == CODEC_INT32) return pack_words(raw, stride, 4, false, to);
    if (codec == CODEC_INT64) return pack_words(raw, stride, 8, false, to);
    fenv_t before = enter_plain_arithmetic();
    size_t size = pack_words(raw, stride, 8, true, to);
    fesetenv(&before);
    return size;
}

SPECIALISED bool unpack(enum cpu_level level, enum codec codec, rdd_bytes coded, uint32_t stride,
                        char *to, size_t size) {
    if (codec == CODEC_INT16) return unpack_words(level, coded, stride, 2, false, to, size);
    if (codec == CODEC_INT32) return unpack_words(level, coded, stride, 4, false, to, size);
    if (codec == CODEC_INT64) return unpack_words(level, coded, stride, 8, false, to, size);
    fenv_t before = enter_plain_arithmetic();
    bool valid = unpack_words(level, coded, stride, 8, true, to, size);
    fesetenv(&before);
    return valid;
}

#define COMPILE_FOR(target, level)                                                        \
    target static size_t pack_##level(enum codec codec, rdd_bytes raw, uint32_t stride,   \
                                      char *to) {                                         \
        return pack(codec, raw, stride, to);                                              \
    }                                                                                     \
    target static bool unpack_##level(enum codec codec, rdd_bytes coded, uint32_t stride, \
                                      char *to, size_t size) {                            \
        return unpack(level, codec, coded, stride, to, size);                             \
    }

COMPILE_FOR(, CPU_BASELINE)
COMPILE_FOR(FOR_AVX2, CPU_AVX2)
COMPILE_FOR(FOR_AVX512, CPU_AVX512)

const struct number_codecs NUMBER_CODECS[] = {
    [CPU_BASELINE] = {pack_CPU_BASELINE, unpack_CPU_BASELINE},
    [CPU_AVX2] = {pack_CPU_AVX2, unpack_CPU_AVX2},
    [CPU_AVX512] = {pack_CPU_AVX512, unpack_CPU_AVX512}};
