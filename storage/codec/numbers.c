/* The input is treated as rows of equal words, so that each field of a struct is coded on its own.
 * Rows are coded in groups. Each field of a group is coded as a byte (the bit count, plus
 * DIFFERENCES if words are relative to the one before), a base word, and each word's excess over
 * the base in that many bits. Bytes after the last whole row follow as they are.
 *
 * CODEC_DECIMAL puts a byte before each field: the decimal places of its doubles, which are then
 * coded as whole numbers plus ROUNDER, or NOT_DECIMAL. */
#include "storage/codec/numbers.h"

#include "runtime/base/alloc.h"
#include "runtime/base/wire.h"

#include <fenv.h>

#define SPECIALISED static inline __attribute__((always_inline))

enum { MAX_FIELDS = 32, DIFFERENCES = 128 };
/* Up to this many bits, wherever they start, lie within one 8-byte load. */
enum { MAX_PACKED_BITS = 56 };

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

/* The values of a field are all at least `base`, and exceed it by a number of `bits` bits. */
struct range {
    uint64_t base;
    unsigned bits;
};

struct bounds {
    int64_t low;
    int64_t high;
};

#define NO_BOUNDS ((struct bounds){INT64_MAX, INT64_MIN})

SPECIALISED int64_t widen(struct bounds *bounds, int64_t value) {
    *bounds = (struct bounds){MIN(bounds->low, value), MAX(bounds->high, value)};
    return value;
}

static struct range range_of(struct bounds bounds) {
    uint64_t width = (uint64_t)bounds.high - (uint64_t)bounds.low;
    unsigned bits = width ? 64 - (unsigned)__builtin_clzll(width) : 0;
    return (struct range){(uint64_t)bounds.low, bits > MAX_PACKED_BITS ? 64 : bits};
}

/* Writes up to 8 bytes past the end that it returns. */
static char *pack_bits(const int64_t *values, size_t count, struct range range, char *to) {
    uint64_t pending = 0;
    unsigned held = 0;
    for (size_t i = 0; i < count; i++) {
        pending |= ((uint64_t)values[i] - range.base) << held;
        held += range.bits;
        memcpy(to, &pending, sizeof pending);
        to += held / 8;
        pending = held == 64 ? 0 : pending >> (held & ~7U);
        held %= 8;
    }
    *to = (char)pending;
    return to + (held > 0);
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
    for (size_t i = 0; i < field.rows; i++) {
        uint64_t value = load_word(from + i * field.row_size, field.word);
        values[i] = widen(&of_values, signed_word(value, field.word));
        differences[i] = widen(&of_differences, signed_word(value - field.previous, field.word));
        field.previous = value;
    }
    struct range absolute = range_of(of_values);
    struct range relative = range_of(of_differences);
    bool differ = relative.bits < absolute.bits;
    struct range range = differ ? relative : absolute;
    *to++ = (char)(range.bits | (differ ? DIFFERENCES : 0));
    memcpy(to, &range.base, field.word);
    return pack_bits(differ ? differences : values, field.rows, range, to + field.word);
}

SPECIALISED bool unpack_field(struct reader *from, struct field field, char *to) {
    rdd_bytes head = read_span(from, 1 + field.word);
    if (from->failed) return false;
    size_t bits = (uint8_t)head.data[0] % DIFFERENCES;
    read_span(from, divide_up(field.rows * bits, 8));
    if (from->failed || (bits > MAX_PACKED_BITS && bits != 64)) return false;
    const char *packed = head.data + head.size;
    uint64_t base = load_word(head.data + 1, field.word);
    uint64_t mask = bits == 64 ? UINT64_MAX : ((uint64_t)1 << bits) - 1;
    bool differ = head.data[0] & DIFFERENCES;
    for (size_t i = 0, bit = 0; i < field.rows; i++, bit += bits) {
        uint64_t value = base + (load_word(packed + bit / 8, 8) >> bit % 8 & mask);
        if (differ) value = field.previous += value;
        memcpy(to + i * field.row_size, &value, field.word);
    }
    return true;
}

static const double powers_of_ten[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
enum { NOT_DECIMAL = COUNT_OF(powers_of_ten) };

/* Adding this rounds a double to a whole number, and leaves that in the low bits of the sum. */
#define ROUNDER 0x1.8p52

/* Whether every value is, to the bit, a whole number over `scale`. */
static bool scale_up(const double *values, size_t count, double scale, double *scaled) {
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

static char *pack_decimal_field(const char *from, struct field field, char *to) {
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

static bool unpack_decimal_field(struct reader *from, struct field field, char *to) {
    uint8_t places;
    read_into(from, &places, 1);
    if (places >= NOT_DECIMAL)
        return unpack_field(from, (struct field){field.rows, field.row_size, 8, 0}, to);
    double values[GROUP_ROWS];
    if (!unpack_field(from, (struct field){field.rows, 8, 8, 0}, (char *)values)) return false;
    double scale = powers_of_ten[places];
    for (size_t i = 0; i < field.rows; i++)
        memcpy(to + i * field.row_size, &(double){(values[i] - ROUNDER) / scale}, 8);
    return true;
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

SPECIALISED bool unpack_words(rdd_bytes coded, uint32_t stride, size_t word, bool decimal, char *to,
                              size_t size) {
    struct reader from = {.rest = coded};
    size_t row = row_size(stride, word);
    size_t rows = size / row;
    for (size_t first = 0; first < rows; first += GROUP_ROWS) {
        for (size_t offset = 0; offset < row; offset += word) {
            char *at = to + first * row + offset;
            struct field field = {MIN(rows - first, GROUP_ROWS), row, word,
                                  first ? load_word(at - row, word) : 0};
            if (!(decimal ? unpack_decimal_field(&from, field, at)
                          : unpack_field(&from, field, at)))
                return false;
        }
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

size_t numbers_pack(enum codec codec, rdd_bytes raw, uint32_t stride, char *to) {
    if (codec == CODEC_INT16) return pack_words(raw, stride, 2, false, to);
    if (codec == CODEC_INT32) return pack_words(raw, stride, 4, false, to);
    if (codec == CODEC_INT64) return pack_words(raw, stride, 8, false, to);
    fenv_t before = enter_plain_arithmetic();
    size_t size = pack_words(raw, stride, 8, true, to);
    fesetenv(&before);
    return size;
}

bool numbers_unpack(enum codec codec, rdd_bytes coded, uint32_t stride, char *to, size_t size) {
    if (codec == CODEC_INT16) return unpack_words(coded, stride, 2, false, to, size);
    if (codec == CODEC_INT32) return unpack_words(coded, stride, 4, false, to, size);
    if (codec == CODEC_INT64) return unpack_words(coded, stride, 8, false, to, size);
    fenv_t before = enter_plain_arithmetic();
    bool valid = unpack_words(coded, stride, 8, true, to, size);
    fesetenv(&before);
    return valid;
}
