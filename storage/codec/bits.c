/* Eight numbers take a whole number of bytes, so each eight have the same layout. The vector forms
 * work out once which bytes and shift each of the eight needs, and then unpack by shuffling. */
#include "storage/codec/bits.h"

#include <string.h>

char *bits_pack(const int64_t *values, size_t count, struct bit_range range, char *to) {
    uint64_t pending = 0;
    unsigned held = 0;
    for (size_t i = 0; i < count; i++) {
        pending |= ((uint64_t)values[i] - range.base) << held;
        held += range.bits;
        memcpy(to, &pending, sizeof pending);
        to += held / 8;
        pending = held == 64 ? 0 : pending >> (held & ~7U);
        held %= 8;
    }
    *to = (char)pending;
    return to + (held > 0);
}

static uint64_t mask_of(unsigned bits) {
    return bits == 64 ? UINT64_MAX : (UINT64_C(1) << bits) - 1;
}

#ifdef __x86_64__
#include <immintrin.h>

/* A shuffle's indexes for the eight bytes from byte N on are N * EACH_BYTE + IN_ORDER. */
#define EACH_BYTE 0x0101010101010101
#define IN_ORDER 0x0706050403020100

/* A number lies within the two 32-bit words from its start, or if it is wide, within four. */
FOR_AVX512 static void unpack_avx512(const char *packed, size_t count, struct bit_range range,
                                     uint64_t *values) {
    __m512i positions =
        _mm512_mul_epu32(_mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7), _mm512_set1_epi64(range.bits));
    __m512i first = positions >> 5, shifts = positions & 31;
    __m512i near = first | (first + 1) << 32, far = _mm512_add_epi32(near, _mm512_set1_epi32(2));
    __m512i mask = _mm512_set1_epi64((int64_t)mask_of(range.bits));
    __m512i base = _mm512_set1_epi64((int64_t)range.base);
    for (size_t i = 0; i < count; i += 8, packed += range.bits) {
        __m512i words = _mm512_loadu_si512(packed);
        __m512i numbers = _mm512_srlv_epi64(_mm512_permutexvar_epi32(near, words), shifts);
        if (range.bits > 32)
            numbers |= _mm512_sllv_epi64(_mm512_permutexvar_epi32(far, words), 64 - shifts);
        _mm512_storeu_si512(values + i, _mm512_add_epi64(numbers & mask, base));
    }
}

/* AVX2 shuffles only within 16 bytes, so each pair of numbers gets a load of its own. */
FOR_AVX2 static void unpack_avx2(const char *packed, size_t count, struct bit_range range,
                                 uint64_t *values) {
    uint64_t indexes[8], shifts[8], bits = range.bits;
    for (uint64_t i = 0; i < 8; i++) {
        indexes[i] = (i * bits / 8 - i / 2 * 2 * bits / 8) * EACH_BYTE + IN_ORDER;
        shifts[i] = i * bits % 8;
    }
    __m256i mask = _mm256_set1_epi64x((int64_t)mask_of(range.bits));
    __m256i base = _mm256_set1_epi64x((int64_t)range.base);
    for (size_t i = 0; i < count; i += 8, packed += bits) {
        for (size_t half = 0; half < 8; half += 4) {
            __m128i low = _mm_loadu_si128((const void *)(packed + half * bits / 8));
            __m128i high = _mm_loadu_si128((const void *)(packed + (half + 2) * bits / 8));
            __m256i words = _mm256_shuffle_epi8(_mm256_set_m128i(high, low),
                                                _mm256_loadu_si256((const void *)(indexes + half)));
            words = _mm256_srlv_epi64(words, _mm256_loadu_si256((const void *)(shifts + half)));
            _mm256_storeu_si256((void *)(values + i + half),
                                _mm256_add_epi64(_mm256_and_si256(words, mask), base));
        }
    }
}
#endif

static void unpack_plainly(const char *packed, size_t count, struct bit_range range,
                           uint64_t *values) {
    uint64_t mask = mask_of(range.bits), word;
    for (size_t i = 0, bit = 0; i < count; i++, bit += range.bits) {
        memcpy(&word, packed + bit / 8, sizeof word);
        values[i] = range.base + (word >> bit % 8 & mask);
    }
}

void bits_unpack(enum cpu_level level, const char *packed, size_t count, struct bit_range range,
                 uint64_t *values) {
    switch (level) {
#ifdef __x86_64__
    case CPU_AVX512: unpack_avx512(packed, count, range, values); break;
    case CPU_AVX2: unpack_avx2(packed, count, range, values); break;
#endif
    default: unpack_plainly(packed, count, range, values);
    }
}
