/* Splitting, parsing and formatting text, the same in every locale. Part of <rdd.h>; include that
 * instead. Any thread may call these, with or without a job. */
#ifndef RDD_TEXT_H
#define RDD_TEXT_H

#include "records.h"

#if defined(RDD__SANITIZED)
#elif defined(__SSE2__)
#include <emmintrin.h>
#define RDD__MASK_BITS 1
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#define RDD__MASK_BITS 4
#endif

RDD__BEGIN

RDD__INLINE bool rdd__is_blank(char byte) { return byte == ' ' || byte == '\t'; }

#ifdef RDD__MASK_BITS
/* RDD__MASK_BITS bits for each of 16 bytes, set if it is blank. */
RDD__INLINE uint64_t rdd__blanks(const char *at) {
    __asm__("" : "+r"(at)); /* hides the text's bounds from the compiler */
#ifdef __SSE2__
    __m128i bytes = _mm_loadu_si128((const __m128i *)(const void *)at);
    return (uint32_t)_mm_movemask_epi8(_mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(' ')),
                                                    _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\t'))));
#else
    uint8x16_t bytes = vld1q_u8((const uint8_t *)at);
    uint8x16_t found = vorrq_u8(vceqq_u8(bytes, vdupq_n_u8(' ')), vceqq_u8(bytes, vdupq_n_u8(9)));
    return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(found), 4)), 0);
#endif
}
#endif

/* Takes the next field off the front of `line`, where runs of spaces and tabs separate fields.
 * False if none is left. */
RDD__INLINE bool rdd_next_field(rdd_bytes *line, rdd_bytes *field) {
    const char *at = line->data;
    size_t left = line->size, size = 0;
    while (left && RDD__UNLIKELY(rdd__is_blank(*at))) at++, left--;
    if (!left) return false;
#ifdef RDD__MASK_BITS
    /* A load may pass the line's end, so long as it stays in the page. */
    while (size < left && ((uintptr_t)(at + size) & 4095) <= 4096 - 16) {
        uint64_t blanks = rdd__blanks(at + size);
        if (__builtin_expect(blanks != 0, 1)) {
            size += (size_t)__builtin_ctzll(blanks) / RDD__MASK_BITS;
            goto found;
        }
        size += 16;
    }
#endif
    while (size < left && !rdd__is_blank(at[size])) size++;
#ifdef RDD__MASK_BITS
found:
#endif
    field->data = at;
    if (size < left) {
        field->size = size;
        line->data = at + size + 1;
        line->size = left - size - 1;
    } else {
        field->size = left;
        line->data = at + left;
        line->size = 0;
    }
    return true;
}

/* The same, where runs of any of the bytes in `separators` separate fields. */
RDD_API bool rdd_next_token(rdd_bytes *line, const char *separators, rdd_bytes *field);

/* Takes the text up to the next `separator`, so "a,,b," has four fields and "" has one. After the
 * last, line->data is NULL and the result is false. Quotes mean nothing to it. */
RDD__INLINE bool rdd_split(rdd_bytes *line, char separator, rdd_bytes *field) {
    if (!line->data) return false;
    const char *end = (const char *)memchr(line->data, separator, line->size);
    field->data = line->data;
    field->size = end ? (size_t)(end - line->data) : line->size;
    line->data = end ? end + 1 : NULL;
    line->size -= field->size + (end != NULL);
    return true;
}

/* Without the spaces and tabs at either end. */
RDD__INLINE rdd_bytes rdd_trim(rdd_bytes text) {
    while (text.size && rdd__is_blank(text.data[0])) text.data++, text.size--;
    while (text.size && rdd__is_blank(text.data[text.size - 1])) text.size--;
    return text;
}

/* All of `text` must be one decimal integer in range, with an optional sign and no blanks. */
RDD_API bool rdd_parse_i64(rdd_bytes text, int64_t *value);
RDD_API bool rdd_parse_u64(rdd_bytes text, uint64_t *value);
/* All of `text` must be one decimal number, "inf", "infinity" or "nan", in any letter case. The
 * value is the one strtod gives in the C locale, so one that is too large becomes infinite. */
RDD_API bool rdd_parse_f64(rdd_bytes text, double *value);

/* Take numbers, separated by runs of spaces, tabs or commas, off the front of `line`, and return
 * how many. Afterwards `line` is empty, or starts at the first field that is not a number or did
 * not fit. A line of n bytes has at most n / 2 + 1 numbers. */
RDD_API size_t rdd_parse_i64s(rdd_bytes *line, int64_t *values, size_t capacity);
RDD_API size_t rdd_parse_f64s(rdd_bytes *line, double *values, size_t capacity);

/* The room that any rdd_format call needs. Each adds a terminator, and returns the length. */
enum { RDD_NUMBER_SIZE = 32 };

RDD_API size_t rdd_format_i64(char *to, int64_t value);
RDD_API size_t rdd_format_u64(char *to, uint64_t value);
/* The fewest digits that parse back to `value`: "0.1", "3.0", "1e+16", "2.5e-05", "inf", "nan". */
RDD_API size_t rdd_format_f64(char *to, double value);
RDD_API size_t rdd_format_f32(char *to, float value);

RDD__END

#endif
