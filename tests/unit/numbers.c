/* The number codecs give the same bytes with each set of vector instructions. */
#include "storage/codec/numbers.h"

#include "runtime/base/alloc.h"
#include "runtime/base/random.h"

#include <criterion/criterion.h>

enum { MOST_BYTES = 300 * 17 * 8 };

/* Words of `bits` random bits, or running sums of such, or those over a power of ten as doubles. */
static void fill(char *raw, size_t size, enum codec codec, unsigned bits, uint64_t *state) {
    size_t word = codec == CODEC_INT16 ? 2 : codec == CODEC_INT32 ? 4 : 8;
    bool rising = random_below(state, 2);
    uint64_t value = 0;
    double scale = 1;
    for (uint64_t places = random_below(state, 16); places > 0; places--) scale *= 10;
    for (size_t at = 0; at < size; at += word) {
        value = (rising ? value : 0) + (bits ? random_next(state) >> (64 - bits) : 0);
        double real = (double)(int64_t)value / scale;
        memcpy(raw + at, codec == CODEC_DECIMAL ? (void *)&real : (void *)&value, word);
    }
}

Test(numbers, every_processor_packs_and_unpacks_alike) {
    static char raw[MOST_BYTES + 8], back[MOST_BYTES];
    static char coded[CPU_AVX512 + 1][MOST_BYTES + NUMBERS_OVERRUN + PADDING];
    size_t shrunk = 0;
    for (uint64_t seed = 0; seed < 1300; seed++) {
        uint64_t state = seed;
        enum codec codec = CODEC_INT64 + seed % 4;
        uint32_t stride = 8 * (uint32_t)(1 + random_below(&state, 17));
        rdd_bytes input = {raw, stride * random_below(&state, 300) + random_below(&state, 8)};
        fill(raw, input.size, codec, (unsigned)(seed / 4 % 65), &state);
        size_t size = NUMBER_CODECS[CPU_BASELINE].pack(codec, input, stride, coded[0]);
        shrunk += size > 0;
        for (enum cpu_level level = CPU_BASELINE; level <= cpu_level(); level++) {
            const struct number_codecs *codecs = &NUMBER_CODECS[level];
            bool same = codecs->pack(codec, input, stride, coded[level]) == size &&
                        memcmp(coded[level], coded[0], size) == 0;
            memset(back, 0x55, input.size);
            if (same && size)
                same =
                    codecs->unpack(codec, (rdd_bytes){coded[0], size}, stride, back, input.size) &&
                    memcmp(back, raw, input.size) == 0;
            cr_assert(same, "seed %d, level %d", (int)seed, level);
        }
    }
    cr_assert_gt(shrunk, 400);
}
