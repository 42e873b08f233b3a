/* A vector version of quick_f64 in fields.c, which parses one number in each 64-bit lane. */
#include "runtime/text/fours.h"

#ifdef __x86_64__
#include "runtime/text/digits.h"

#include <immintrin.h>

#define WIDE __attribute__((target("avx2,bmi,popcnt")))

WIDE static inline __m256d digits_values(__m256i digits) {
    __m256i pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(10 + (1 << 8)));
    __m256i halves = _mm256_madd_epi16(pairs, _mm256_set1_epi32(100 + (1 << 16)));
    __m256i whole =
        _mm256_mul_epu32(halves, _mm256_set1_epi64x(10000)) + _mm256_srli_epi64(halves, 32);
    __m256d offset = _mm256_set1_pd(0x1p52); /* from here on, the last bit of a double is worth 1 */
    return (__m256d)(whole | (__m256i)offset) - offset;
}

/* `bytes` has the 8 bytes at each field's start. */
WIDE static inline bool parse_four(__m256i bytes, __m256i sizes, double *values) {
    __m256i minus = (bytes & 0xff) == '-';
    __m256i digits = (bytes ^ _mm256_set1_epi8('0')) & ~(minus & 0xff);
    digits = _mm256_sllv_epi64(digits, 64 - (sizes << 3));
    __m256i point = _mm256_cmpeq_epi8(digits, _mm256_set1_epi8('.' ^ '0'));
    digits &= ~point;
    point &= _mm256_set1_epi8(1);
    __m256i no_point = point == 0;
    __m256i digit_counts = sizes + minus + ~no_point; /* true is -1 */
    __m256i bad = _mm256_subs_epu8(digits, _mm256_set1_epi8(9)) | (point & (point - 1)) |
                  (sizes > 8) | (digit_counts == 0);
    if (!_mm256_testz_si256(bad, bad)) return false;
    __m256i whole = digits & (point - 1) & ~no_point;
    digits = (digits ^ whole) | _mm256_slli_epi64(whole, 8);
    /* Read as digits, the point's own place is the power of ten to divide by. */
    __m256d quotients = digits_values(digits) / digits_values(point | (no_point & 1LL << 56));
    _mm256_storeu_pd(values, (__m256d)((__m256i)quotients | _mm256_slli_epi64(minus, 63)));
    return true;
}

WIDE static size_t parse_fours_wide(rdd_bytes *line, double *values, size_t capacity) {
    size_t count = 0;
    for (size_t used = 1; used && can_look_ahead(*line);) {
        uint64_t gaps = gaps_in(*line), starts = field_starts(gaps), ends = field_ends(gaps);
        used = 0;
        for (; __builtin_popcountll(ends) >= 4 && capacity - count >= 4; count += 4) {
            long long bytes[4], sizes[4];
            size_t end = 0;
#pragma GCC unroll 4
            for (int i = 0; i < 4; i++, starts &= starts - 1, ends &= ends - 1) {
                memcpy(&bytes[i], line->data + lowest_bit(starts), sizeof *bytes);
                end = lowest_bit(ends);
                sizes[i] = (long long)(end - lowest_bit(starts));
            }
            if (!parse_four((__m256i){bytes[0], bytes[1], bytes[2], bytes[3]},
                            (__m256i){sizes[0], sizes[1], sizes[2], sizes[3]}, values + count))
                break;
            used = end;
        }
        *line = (rdd_bytes){line->data + used, line->size - used};
    }
    return count;
}

size_t parse_fours(rdd_bytes *line, double *values, size_t capacity) {
    bool wide = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi");
    return wide ? parse_fours_wide(line, values, capacity) : 0;
}
#else
size_t parse_fours(rdd_bytes *line, double *values, size_t capacity) {
    (void)line, (void)values, (void)capacity;
    return 0;
}
#endif
