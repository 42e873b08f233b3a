/* The codecs for integers and decimals, which keep only the bits in which neighbours differ. They
 * see bits, not types, so they are lossless on any data. Any thread. */
#ifndef STORAGE_CODEC_NUMBERS_H
#define STORAGE_CODEC_NUMBERS_H

#include "runtime/base/cpu.h"
#include "storage/codec/codec.h"

enum { GROUP_ROWS = 128 };
/* Packing checks its output size only after each field of a group, so it may write this far past
 * the size of its input. */
#define NUMBERS_OVERRUN (GROUP_ROWS * sizeof(uint64_t) + 32)

struct number_codecs {
    /* `to` has raw.size + NUMBERS_OVERRUN bytes. Returns the coded size, or 0 if nothing is gained.
     */
    size_t (*pack)(enum codec codec, rdd_bytes raw, uint32_t stride, char *to);
    /* As codec_decode. */
    bool (*unpack)(enum codec codec, rdd_bytes coded, uint32_t stride, char *to, size_t size);
};

/* By cpu_level. All give the same bytes. */
extern const struct number_codecs NUMBER_CODECS[CPU_AVX512 + 1];

#endif
