/* Numbers packed side by side in a fixed number of bits each, lowest bits first. Any thread. */
#ifndef STORAGE_CODEC_BITS_H
#define STORAGE_CODEC_BITS_H

#include "runtime/base/cpu.h"

#include <stddef.h>
#include <stdint.h>

/* Up to this many bits, wherever they start, lie within one 8-byte load. */
enum { MAX_PACKED_BITS = 56 };

/* Numbers that are all at least `base`, and exceed it by a number of `bits` bits. */
struct bit_range {
    uint64_t base;
    unsigned bits; /* up to MAX_PACKED_BITS, or else 64 */
};

/* Writes up to 8 bytes past the end that it returns. */
char *bits_pack(const int64_t *values, size_t count, struct bit_range range, char *to);
/* `packed` has PADDING after it, and `values` has room for `count` rounded up to a multiple of 8.
 * `level` is at most cpu_level(). */
void bits_unpack(enum cpu_level level, const char *packed, size_t count, struct bit_range range,
                 uint64_t *values);

#endif
