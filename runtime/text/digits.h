/* Eight decimal digits at a time, as the bytes of one integer. For the parsers in this folder. */
#ifndef TEXT_DIGITS_H
#define TEXT_DIGITS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define EACH_BYTE(byte) (0x0101010101010101U * (byte))

enum { LAST_DOUBLE_POWER = 22 };
/* The powers of ten that a double holds exactly. */
extern const double exact_powers[LAST_DOUBLE_POWER + 1];

/* Reads 8 bytes, and gives the first `count`, 1 to 8, as digit values with zeros before them. */
static inline uint64_t load_digits(const char *at, size_t count) {
    uint64_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    return (bytes ^ EACH_BYTE('0')) << (8 * (8 - count));
}

/* The top bit of each byte that is no digit, and perhaps of those after it. */
static inline uint64_t non_digits(uint64_t digits) {
    return ((digits + EACH_BYTE(0x80 - 10)) | digits) & EACH_BYTE(0x80);
}

/* Joins neighbours into pairs, fours, then all eight. */
static inline uint32_t digits_value(uint64_t digits) {
    digits = (digits * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ffU;
    digits = (digits * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffffU;
    return (uint32_t)(digits * (1 + ((uint64_t)10000 << 32)) >> 32);
}

/* Signs in data are as good as random, so this takes no branch. */
static inline double with_sign(double magnitude, bool minus) {
    static const double signs[] = {1, -1};
    return __builtin_copysign(magnitude, signs[minus]);
}

#endif
