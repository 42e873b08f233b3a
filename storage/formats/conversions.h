/* Values that Parquet and Arrow both have and SQL lacks, as the nearest that it has. Any thread. */
#ifndef STORAGE_FORMATS_CONVERSIONS_H
#define STORAGE_FORMATS_CONVERSIONS_H

#include "runtime/data/value.h"

#include <math.h>

/* Reads a number that may not be aligned. */
#define LOAD(type, at)                      \
    __extension__({                         \
        type loaded;                        \
        memcpy(&loaded, at, sizeof loaded); \
        loaded;                             \
    })

/* From IEEE 754's 16-bit form. */
static inline double real_of_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

/* From seconds, or from milli-, micro- or nanoseconds. It rounds down, also before 1970. An
 * overflow gives a value that is no timestamp. */
static inline int64_t micros_of(int64_t ticks, int64_t per_second) {
    if (per_second == SECOND_MICROS) return ticks;
    if (per_second > SECOND_MICROS) return ticks / 1000 - (ticks % 1000 < 0);
    int64_t micros, factor = per_second == 1 ? SECOND_MICROS : 1000;
    return __builtin_mul_overflow(ticks, factor, &micros) ? INT64_MAX : micros;
}

/* Appends a time of day as HH:MM:SS, with any fraction. False if it is not within a day. */
static inline bool append_time(struct buffer *to, int64_t micros) {
    char text[TIMESTAMP_TEXT_SIZE];
    if (micros < 0 || micros >= DAY_MICROS) return false;
    size_t size = timestamp_text(micros, text).size, date = strlen("1970-01-01 ");
    buffer_append(to, text + date, size - date);
    return true;
}

#endif
