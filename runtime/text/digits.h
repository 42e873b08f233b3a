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

/* Whether it is safe to read MASK_BYTES of the line, and 9 bytes from any field that starts in
 * them: either the line is that long, or the reads stay within its page. */
static inline bool can_look_ahead(rdd_bytes line) {
    const size_t reach = MASK_BYTES + 8;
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
