#include "storage/codec/codec.h"

#include "runtime/base/alloc.h"
#include "storage/codec/alphabet.h"
#include "storage/codec/numbers.h"

#include <lz4.h>

#define SAMPLE_BYTES (64 * KIB)

/* `to` has raw.size + NUMBERS_OVERRUN bytes. Returns the coded size, or 0 if nothing is gained. */
static size_t shrink(enum codec codec, rdd_bytes raw, uint32_t stride, char *to) {
    switch (codec) {
    case CODEC_LZ4:
        if (raw.size > LZ4_MAX_INPUT_SIZE) return 0;
        return (size_t)LZ4_compress_default(raw.data, to, (int)raw.size, (int)raw.size - 1);
    case CODEC_ALPHABET: return alphabet_pack(raw, to);
    case CODEC_RAW: return 0;
    default: return NUMBER_CODECS[cpu_level()].pack(codec, raw, stride, to);
    }
}

enum codec codec_choose(rdd_bytes raw, uint32_t stride) {
    rdd_bytes sample = {raw.data, MIN(raw.size, SAMPLE_BYTES)};
    struct buffer scratch = {0};
    buffer_reserve(&scratch, sample.size + NUMBERS_OVERRUN);
    enum codec best = CODEC_RAW;
    size_t enough = sample.size - sample.size / 5;
    /* A slower codec has to be clearly better to win. */
    for (enum codec codec = CODEC_RAW + 1; codec < CODEC_KINDS; codec++) {
        size_t size = shrink(codec, sample, stride, scratch.data);
        if (size == 0 || size > enough) continue;
        best = codec;
        enough = size - size / 8;
    }
    buffer_fini(&scratch);
    return best;
}

enum codec codec_encode(enum codec codec, rdd_bytes raw, uint32_t stride, struct buffer *to) {
    buffer_reserve(to, to->size + raw.size + NUMBERS_OVERRUN);
    size_t size = shrink(codec, raw, stride, to->data + to->size);
    to->size += size;
    if (size) return codec;
    buffer_append(to, raw.data, raw.size);
    return CODEC_RAW;
}

bool codec_decode(enum codec codec, rdd_bytes coded, uint32_t stride, char *to, size_t size) {
    switch (codec) {
    case CODEC_RAW:
        if (coded.size == size) memcpy(to, coded.data, size);
        return coded.size == size;
    case CODEC_LZ4:
        return MAX(size, coded.size) <= LZ4_MAX_INPUT_SIZE &&
               LZ4_decompress_safe(coded.data, to, (int)coded.size, (int)size) == (int)size;
    case CODEC_ALPHABET: return alphabet_unpack(coded, to, size);
    default:
        return codec < CODEC_KINDS &&
               NUMBER_CODECS[cpu_level()].unpack(codec, coded, stride, to, size);
    }
}
