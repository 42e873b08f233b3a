/* The ways a compressed frame codes one part of a column. Their numbers and output are stored. Any
 * thread. */
#ifndef STORAGE_CODEC_CODEC_H
#define STORAGE_CODEC_CODEC_H

#include "runtime/base/buffer.h"

#include <rdd/records.h>

/* From the fastest to the slowest. */
enum codec {
    CODEC_RAW,
    CODEC_INT64,
    CODEC_DECIMAL,
    CODEC_INT32,
    CODEC_INT16,
    CODEC_ALPHABET,
    CODEC_LZ4,
    CODEC_KINDS
};

/* Decoding never multiplies a size by more than this, which bounds what a decoder allocates. */
enum { CODEC_MAX_RATIO = 256 };

/* In these functions, `stride` is the bytes per record, or 0 if that varies. */

/* Tries each codec on a sample and returns the best, or CODEC_RAW if none saves a fifth. */
enum codec codec_choose(rdd_bytes raw, uint32_t stride);
/* Appends the coded bytes, and returns the codec used: CODEC_RAW if `codec` gained nothing. */
enum codec codec_encode(enum codec codec, rdd_bytes raw, uint32_t stride, struct buffer *to);
/* Fills exactly `size` bytes, or returns false. `coded` is not trusted, and has PADDING after it.
 */
bool codec_decode(enum codec codec, rdd_bytes coded, uint32_t stride, char *to, size_t size);

#endif
