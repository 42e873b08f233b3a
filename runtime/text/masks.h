/* Finds bytes 64 at a time, with vector instructions. */
#ifndef RUNTIME_TEXT_MASKS_H
#define RUNTIME_TEXT_MASKS_H

#include "runtime/base/cpu.h"

#include <stdint.h>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

enum { MASK_BYTES = 64 };

/* Bit i is set if at[i] is one of the three bytes, which may repeat. */
static inline uint64_t mask_of(const char *at, char a, char b, char c) {
    uint64_t mask = 0;
#pragma GCC unroll 4
    for (int i = 0; i < MASK_BYTES; i += 16) {
#if defined(__SSE2__)
        __m128i bytes = _mm_loadu_si128((const __m128i *)(const void *)(at + i));
        __m128i found = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(a)),
                                     _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b)));
        found = _mm_or_si128(found, _mm_cmpeq_epi8(bytes, _mm_set1_epi8(c)));
        mask |= (uint64_t)(uint32_t)_mm_movemask_epi8(found) << i;
#elif defined(__aarch64__)
        uint8x16_t bytes = vld1q_u8((const uint8_t *)at + i);
        uint8x16_t found = vorrq_u8(vceqq_u8(bytes, vdupq_n_u8((uint8_t)a)),
                                    vceqq_u8(bytes, vdupq_n_u8((uint8_t)b)));
        found = vorrq_u8(found, vceqq_u8(bytes, vdupq_n_u8((uint8_t)c)));
        found = vandq_u8(found, vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201U)));
        uint64_t low = vaddv_u8(vget_low_u8(found)), high = vaddv_u8(vget_high_u8(found));
        mask |= (low | high << 8) << i;
#else
        for (int j = i; j < i + 16; j++)
            mask |= (uint64_t)(at[j] == a || at[j] == b || at[j] == c) << j;
#endif
    }
    return mask;
}

#ifdef __x86_64__
FOR_AVX2 static inline uint64_t mask_with_avx2(const char *at, char a, char b, char c) {
    uint64_t mask = 0;
    for (int i = 0; i < MASK_BYTES; i += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(const void *)(at + i));
        __m256i found = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(a)) |
                        _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(b)) |
                        _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(c));
        mask |= (uint64_t)(uint32_t)_mm256_movemask_epi8(found) << i;
    }
    return mask;
}
#else
#define mask_with_avx2 mask_of
#endif

/* mask_of or mask_with_avx2. A loop that takes one, and is inlined, is compiled for each. */
typedef uint64_t mask_finder(const char *at, char a, char b, char c);

static inline uint32_t lowest_bit(uint64_t mask) { return (uint32_t)__builtin_ctzll(mask); }

#endif
