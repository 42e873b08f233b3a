/* The integer codecs see their input as rows of words, so each field of a struct is a lane of its
 * own. Rows go in groups. Each lane of a group is coded as a byte (the bit count, plus DIFFERENCES
 * if words are relative to the one before), a base word, and each word's excess over the base in
 * that many bits. Bytes after the last whole row follow as they are. */
#include "codec.h"

#include "base/alloc.h"
#include "base/wire.h"

#include <lz4.h>

#define SAMPLE_BYTES (64 * KIB)
#define SPECIALISED static inline __attribute__((always_inline))

enum { GROUP_ROWS = 128, MAX_LANES = 32, DIFFERENCES = 128 };
/* Up to this many bits, wherever they start, lie within one 8-byte load. */
enum { MAX_PACKED_BITS = 56 };

static size_t row_size(uint32_t stride, size_t word) {
    return stride && stride % word == 0 && stride / word <= MAX_LANES ? stride : word;
}

SPECIALISED uint64_t load_word(const char *at, size_t word) {
    uint64_t value = 0;
    memcpy(&value, at, word);
    return value;
}

SPECIALISED int64_t signed_word(uint64_t value, size_t word) {
    return (int64_t)(value << (64 - 8 * word)) >> (64 - 8 * word);
}

struct spread {
    uint64_t base;
    unsigned bits;
};

static struct spread spread_of(const int64_t *values, size_t count) {
    int64_t low = values[0];
    int64_t high = values[0];
    for (size_t i = 1; i < count; i++) {
        low = MIN(low, values[i]);
        high = MAX(high, values[i]);
    }
    uint64_t range = (uint64_t)high - (uint64_t)low;
    unsigned bits = range ? 64 - (unsigned)__builtin_clzll(range) : 0;
    return (struct spread){(uint64_t)low, bits > MAX_PACKED_BITS ? 64 : bits};
}

/* Writes up to 8 bytes past the end that it returns. */
static char *pack_bits(const int64_t *values, size_t count, struct spread spread, char *to) {
    uint64_t pending = 0;
    unsigned held = 0;
    for (size_t i = 0; i < count; i++) {
        pending |= ((uint64_t)values[i] - spread.base) << held;
        held += spread.bits;
        memcpy(to, &pending, sizeof pending);
        to += held / 8;
        pending = held == 64 ? 0 : pending >> (held & ~7U);
        held %= 8;
    }
    *to = (char)pending;
    return to + (held > 0);
}

/* `previous` is the lane's word in the row before. */
SPECIALISED char *pack_lane(const char *from, size_t rows, size_t row, size_t word,
                            uint64_t previous, char *to) {
    int64_t values[GROUP_ROWS];
    int64_t differences[GROUP_ROWS];
    for (size_t i = 0; i < rows; i++) {
        uint64_t value = load_word(from + i * row, word);
        values[i] = signed_word(value, word);
        differences[i] = signed_word(value - previous, word);
        previous = value;
    }
    struct spread absolute = spread_of(values, rows);
    struct spread relative = spread_of(differences, rows);
    bool differ = relative.bits < absolute.bits;
    struct spread spread = differ ? relative : absolute;
    *to++ = (char)(spread.bits | (differ ? DIFFERENCES : 0));
    memcpy(to, &spread.base, word);
    return pack_bits(differ ? differences : values, rows, spread, to + word);
}

/* Returns the coded size, or 0 once it is clear that nothing is gained. */
SPECIALISED size_t pack_words(rdd_bytes raw, uint32_t stride, size_t word, char *to) {
    size_t row = row_size(stride, word);
    size_t rows = raw.size / row;
    size_t rest = raw.size % row;
    char *end = to;
    for (size_t first = 0; first < rows; first += GROUP_ROWS) {
        for (size_t lane = 0; lane < row; lane += word) {
            const char *from = raw.data + first * row + lane;
            uint64_t previous = first ? load_word(from - row, word) : 0;
            end = pack_lane(from, MIN(rows - first, GROUP_ROWS), row, word, previous, end);
            if ((size_t)(end - to) + rest >= raw.size) return 0;
        }
    }
    memcpy(end, raw.data + rows * row, rest);
    return (size_t)(end - to) + rest;
}

SPECIALISED bool unpack_lane(struct reader *from, size_t rows, size_t row, size_t word,
                             uint64_t previous, char *to) {
    rdd_bytes head = read_span(from, 1 + word);
    if (from->failed) return false;
    size_t bits = (uint8_t)head.data[0] % DIFFERENCES;
    read_span(from, divide_up(rows * bits, 8));
    if (from->failed || (bits > MAX_PACKED_BITS && bits != 64)) return false;
    const char *packed = head.data + head.size;
    uint64_t base = load_word(head.data + 1, word);
    uint64_t mask = bits == 64 ? UINT64_MAX : ((uint64_t)1 << bits) - 1;
    uint64_t carried = head.data[0] & DIFFERENCES ? UINT64_MAX : 0;
    for (size_t i = 0, bit = 0; i < rows; i++, bit += bits) {
        previous = (previous & carried) + base + (load_word(packed + bit / 8, 8) >> bit % 8 & mask);
        memcpy(to + i * row, &previous, word);
    }
    return true;
}

SPECIALISED bool unpack_words(rdd_bytes coded, uint32_t stride, size_t word, char *to,
                              size_t size) {
    struct reader from = {.rest = coded};
    size_t row = row_size(stride, word);
    size_t rows = size / row;
    for (size_t first = 0; first < rows; first += GROUP_ROWS) {
        for (size_t lane = 0; lane < row; lane += word) {
            char *at = to + first * row + lane;
            uint64_t previous = first ? load_word(at - row, word) : 0;
            if (!unpack_lane(&from, MIN(rows - first, GROUP_ROWS), row, word, previous, at))
                return false;
        }
    }
    read_into(&from, to + rows * row, size % row);
    return !from.failed && from.rest.size == 0;
}

/* pack_words notices that it has lost only after the lane that does it. */
#define OVERRUN (GROUP_ROWS * sizeof(uint64_t) + 32)

/* `to` has raw.size + OVERRUN bytes. Returns the coded size, or 0 if nothing is gained. */
static size_t shrink(enum codec codec, rdd_bytes raw, uint32_t stride, char *to) {
    switch (codec) {
    case CODEC_LZ4:
        if (raw.size > LZ4_MAX_INPUT_SIZE) return 0;
        return (size_t)LZ4_compress_default(raw.data, to, (int)raw.size, (int)raw.size - 1);
    case CODEC_INT16: return pack_words(raw, stride, 2, to);
    case CODEC_INT32: return pack_words(raw, stride, 4, to);
    case CODEC_INT64: return pack_words(raw, stride, 8, to);
    default: return 0;
    }
}

enum codec codec_choose(rdd_bytes raw, uint32_t stride) {
    rdd_bytes sample = {raw.data, MIN(raw.size, SAMPLE_BYTES)};
    struct buffer scratch = {0};
    buffer_reserve(&scratch, sample.size + OVERRUN);
    enum codec best = CODEC_RAW;
    size_t enough = sample.size - sample.size / 5;
    /* From the fastest to the slowest, which has to be clearly better to win. */
    for (enum codec codec = CODEC_INT64; codec > CODEC_RAW; codec--) {
        size_t size = shrink(codec, sample, stride, scratch.data);
        if (size == 0 || size > enough) continue;
        best = codec;
        enough = size - size / 8;
    }
    buffer_fini(&scratch);
    return best;
}

enum codec codec_encode(enum codec codec, rdd_bytes raw, uint32_t stride, struct buffer *to) {
    buffer_reserve(to, to->size + raw.size + OVERRUN);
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
    case CODEC_INT16: return unpack_words(coded, stride, 2, to, size);
    case CODEC_INT32: return unpack_words(coded, stride, 4, to, size);
    case CODEC_INT64: return unpack_words(coded, stride, 8, to, size);
    default: return false;
    }
}
