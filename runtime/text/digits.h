/* Helpers for the number parsers. They treat eight digits as the bytes of one integer, and the
 * separators of a line as the bits of one. */
#ifndef RUNTIME_TEXT_DIGITS_H
#define RUNTIME_TEXT_DIGITS_H

#include "runtime/text/masks.h"

#include <rdd/records.h>

#define EACH_BYTE(byte) (0x0101010101010101U * (byte))

/* Reads 8 bytes, and gives the first `count`, 1 to 8, as digit values with zeros before them. */
static inline uint64_t load_digits(const char *at, size_t count) {
    uint64_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    return (bytes ^ EACH_BYTE('0')) << (8 * (8 - count));
}

/* Sets the top bit of each byte that is not a digit. Bytes after the first such one may be
 * marked too. */
static inline uint64_t non_digits(uint64_t digits) {
    return ((digits + EACH_BYTE(0x80 - 10)) | digits) & EACH_BYTE(0x80);
}

/* The number that eight digit values spell. It combines them into pairs, then fours, then all
 * eight. */
static inline uint32_t digits_value(uint64_t digits) {
    digits = (digits * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ffU;
    digits = (digits * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffffU;
    return (uint32_t)(digits * (1 + ((uint64_t)10000 << 32)) >> 32);
}

/* A number as most files write it: perhaps a minus, 1 to 8 digits, and perhaps a point and 1 to 8
 * more. With at most 15 digits in all, a double holds them exactly. */
struct short_number {
    bool minus;
    bool has_leading_zero; /* as 007 has, and 0.7 has not */
    uint32_t decimals;
    uint64_t digits;
};

/* False unless `text` is a short number with no point. It may read 9 bytes from the text's start.
 */
RDD__INLINE bool parse_short_integer(rdd_bytes text, struct short_number *number) {
    bool minus = text.data[0] == '-';
    size_t size = text.size - minus;
    if (size - 1 >= 8) return false;
    uint64_t digits = load_digits(text.data + minus, size);
    *number =
        (struct short_number){minus, size > 1 && text.data[minus] == '0', 0, digits_value(digits)};
    return !non_digits(digits);
}

static inline int64_t short_integer_value(struct short_number number) {
    return (int64_t)((number.digits ^ -(uint64_t)number.minus) + number.minus);
}

/* False if `text` is no short number. It may read 18 bytes from the text's start. */
RDD__INLINE bool parse_short_number(rdd_bytes text, struct short_number *number) {
    static const uint32_t scales[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    bool minus = text.data[0] == '-';
    const char *at = text.data + minus;
    size_t size = text.size - minus;
    uint64_t others = non_digits(load_digits(at, 8));
    size_t whole = others ? lowest_bit(others) / 8 : 8;
    if (!whole || text.size <= minus) return false;
    whole = whole < size ? whole : size;
    *number = (struct short_number){minus, (at[0] == '0') & (whole > 1), 0,
                                    digits_value(load_digits(at, whole))};
    if (whole == size) return true;
    size_t decimals = size - whole - 1;
    if (at[whole] != '.' || decimals - 1 >= 8 || size > 16) return false;
    uint64_t fraction = load_digits(at + whole + 1, decimals);
    number->decimals = (uint32_t)decimals;
    number->digits = number->digits * scales[decimals] + digits_value(fraction);
    return !non_digits(fraction);
}

/* Both operands of the division are exact, so it rounds correctly. */
static inline double short_number_value(struct short_number number) {
    static const double divisors[2][9] = {{1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8},
                                          {-1e0, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7, -1e8}};
    return (double)(int64_t)number.digits / divisors[number.minus][number.decimals];
}

/* Whether it is safe to read MASK_BYTES of the line, and 18 bytes from any field that starts in
 * them: either the line is that long, or the reads stay within its page. */
static inline bool can_look_ahead(rdd_bytes line) {
    const size_t reach = MASK_BYTES + 17;
#ifdef RDD__SANITIZED
    return line.size >= reach;
#else
    return line.size >= reach || (line.size && ((uintptr_t)line.data & 4095) <= 4096 - reach);
#endif
}

/* A bit for each separator among the line's first MASK_BYTES. Bytes past its end count as
 * separators. */
static inline uint64_t gaps_in(rdd_bytes line) {
    uint64_t gaps = mask_of(line.data, ' ', '\t', ',');
    return line.size < MASK_BYTES ? gaps | UINT64_MAX << line.size : gaps;
}

static inline uint64_t field_starts(uint64_t gaps) { return ~gaps & (gaps << 1 | 1); }
static inline uint64_t field_ends(uint64_t gaps) { return gaps & ~gaps << 1; }

#endif
