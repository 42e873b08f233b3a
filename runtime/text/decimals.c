/* Vector versions of parse_short_number, which parse one number in each 64-bit lane. */
#include "runtime/text/decimals.h"

#ifdef __x86_64__
#include "runtime/base/alloc.h"
#include "runtime/text/digits.h"

#include <immintrin.h>

/* ---- AVX2: four fields of up to 8 bytes ---- */

FOR_AVX2 static inline __m256d digits_values(__m256i digits) {
    __m256i pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(10 + (1 << 8)));
    __m256i halves = _mm256_madd_epi16(pairs, _mm256_set1_epi32(100 + (1 << 16)));
    __m256i whole =
        _mm256_mul_epu32(halves, _mm256_set1_epi64x(10000)) + _mm256_srli_epi64(halves, 32);
    __m256d offset = _mm256_set1_pd(0x1p52); /* from here on, the last bit of a double is worth 1 */
    return (__m256d)(whole | (__m256i)offset) - offset;
}

/* `bytes` has the 8 bytes at each field's start. */
FOR_AVX2 static inline bool parse_four(__m256i bytes, __m256i sizes, double *values) {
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

FOR_AVX2 static size_t parse_fours(rdd_bytes *line, double *values, size_t capacity) {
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

/* ---- AVX-512: up to eight fields, out of 64 bytes that stay in a register ---- */

FOR_AVX512 static inline __m512i only_lowest(__m512i masks) {
    return masks & _mm512_sub_epi64(_mm512_setzero_si512(), masks);
}

/* -1 for no bits. */
FOR_AVX512 static inline __m512i lowest_bits(__m512i masks) {
    return 63 - _mm512_lzcnt_epi64(only_lowest(masks));
}

/* As load_digits in each lane, for up to 8 of the digits at its offset. */
FOR_AVX512 static inline __m512i pick_digits(__m512i digits, __m512i offsets, __m512i counts) {
    __m512i words = offsets >> 3, shifts = (offsets & 7) << 3;
    __m512i bytes = _mm512_srlv_epi64(_mm512_permutexvar_epi64(words, digits), shifts) |
                    _mm512_sllv_epi64(_mm512_permutexvar_epi64(words + 1, digits), 64 - shifts);
    return _mm512_sllv_epi64(bytes, 64 - (counts << 3));
}

FOR_AVX512 static inline __m512d spelt_values(__m512i digits) {
    __m512i pairs = _mm512_maddubs_epi16(digits, _mm512_set1_epi16(10 + (1 << 8)));
    __m512i halves = _mm512_madd_epi16(pairs, _mm512_set1_epi32(100 + (1 << 16)));
    return _mm512_cvtepi64_pd(_mm512_mul_epu32(halves, _mm512_set1_epi64(10000)) +
                              _mm512_srli_epi64(halves, 32));
}

FOR_AVX512 static inline uint64_t bytes_equal(__m512i text, char byte) {
    return _mm512_cmpeq_epi8_mask(text, _mm512_set1_epi8(byte));
}

/* Parses the first eight fields of `text`. Returns a bit for each that is a short number. */
FOR_AVX512 static inline unsigned parse_eight(__m512i text, uint64_t gaps, __m512d *values) {
    uint64_t starts = field_starts(gaps);
    __m512i later = _mm512_set1_epi64((int64_t)starts); /* the starts from each lane's own on */
#pragma GCC unroll 8
    for (unsigned lane = 1; lane < 8; lane++)
        later =
            _mm512_mask_set1_epi64(later, (__mmask8)(1U << lane), (int64_t)(starts &= starts - 1));
    __mmask8 minus = _mm512_test_epi64_mask(only_lowest(later),
                                            _mm512_set1_epi64((int64_t)bytes_equal(text, '-')));
    __m512i at = lowest_bits(later);
    at = _mm512_mask_add_epi64(at, minus, at, _mm512_set1_epi64(1));
    __m512i size = lowest_bits(_mm512_srlv_epi64(_mm512_set1_epi64((int64_t)gaps), at));
    __m512i whole = lowest_bits(
        _mm512_srlv_epi64(_mm512_set1_epi64((int64_t)(gaps | bytes_equal(text, '.'))), at));
    __m512i decimals = _mm512_max_epi64(size - whole - 1, _mm512_setzero_si512());

    __m512i digits = text ^ _mm512_set1_epi8('0');
    __m512i before = pick_digits(digits, at, whole);
    __m512i after = pick_digits(digits, at + whole + 1, decimals);
    __m512d scales = _mm512_permutex2var_pd((__m512d){1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7},
                                            decimals, _mm512_set1_pd(1e8));
    __m512d quotients = _mm512_fmadd_pd(spelt_values(before), scales, spelt_values(after)) / scales;
    *values = _mm512_mask_or_pd(quotients, minus, quotients, _mm512_set1_pd(-0.0));
    /* Each term is 0 if its number is in range. */
    __m512i bad = _mm512_subs_epu8(_mm512_max_epu8(before, after), _mm512_set1_epi8(9)) |
                  (whole - 1) >> 3 | (size - 1) >> 4 | (8 - decimals) >> 63;
    return _mm512_testn_epi64_mask(bad, bad);
}

FOR_AVX512 static size_t parse_eights(rdd_bytes *line, double *values, size_t capacity) {
    rdd_bytes rest = *line;
    size_t count = 0;
    while (rest.size && count < capacity) {
        uint64_t present = _bzhi_u64(UINT64_MAX, (unsigned)MIN(rest.size, MASK_BYTES));
        __m512i text = _mm512_maskz_loadu_epi8(present, rest.data);
        uint64_t gaps =
            bytes_equal(text, ' ') | bytes_equal(text, '\t') | bytes_equal(text, ',') | ~present;
        uint64_t ends = field_ends(gaps);
        unsigned taken =
            (unsigned)MIN(MIN(capacity - count, 8), (size_t)__builtin_popcountll(ends));
        unsigned lanes = (1U << taken) - 1;
        __m512d parsed;
        /* With a branch, the next bytes are loaded before these numbers are known to be good. */
        if (!taken || (parse_eight(text, gaps, &parsed) & lanes) != lanes) break;
        _mm512_mask_storeu_pd(values + count, (__mmask8)lanes, parsed);
        count += taken;
        size_t used = lowest_bit(_pdep_u64((uint64_t)1 << (taken - 1), ends));
        rest = (rdd_bytes){rest.data + used, rest.size - used};
    }
    *line = rest;
    return count;
}

size_t parse_decimals(enum cpu_level level, rdd_bytes *line, double *values, size_t capacity) {
    return level == CPU_AVX512 ? parse_eights(line, values, capacity)
           : level == CPU_AVX2 ? parse_fours(line, values, capacity)
                               : 0;
}
#else
size_t parse_decimals(enum cpu_level level, rdd_bytes *line, double *values, size_t capacity) {
    (void)level, (void)line, (void)values, (void)capacity;
    return 0;
}
#endif
