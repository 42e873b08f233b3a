/* Parses a line of numbers. A bit mask of the separators locates many fields at once, so the
 * processor can overlap the work on several of them. */
#include "runtime/text/decimals.h"
#include "runtime/text/digits.h"

#include <rdd/text.h>

bool rdd_next_token(rdd_bytes *line, const char *separators, rdd_bytes *field) {
    size_t start = 0;
    uint64_t set[4] = {0};
    for (const unsigned char *at = (const unsigned char *)separators; *at; at++)
        set[*at / 64] |= (uint64_t)1 << *at % 64;
    const unsigned char *text = (const unsigned char *)line->data;
    while (start < line->size && set[text[start] / 64] >> text[start] % 64 & 1) start++;
    if (start == line->size) return false;
    size_t end = start;
    while (end < line->size && !(set[text[end] / 64] >> text[end] % 64 & 1)) end++;
    *field = (rdd_bytes){line->data + start, end - start};
    *line = (rdd_bytes){line->data + end, line->size - end};
    return true;
}

/* Parses a field into values[index]. The quick_ parsers may read 18 bytes from the field's start.
 */
typedef bool field_parser(rdd_bytes field, void *values, size_t index);

static bool any_i64(rdd_bytes field, void *values, size_t index) {
    return rdd_parse_i64(field, (int64_t *)values + index);
}

static bool any_f64(rdd_bytes field, void *values, size_t index) {
    return rdd_parse_f64(field, (double *)values + index);
}

/* Looking for a sign first would delay the load of the digits. */
RDD__INLINE bool quick_i64(rdd_bytes field, void *values, size_t index) {
    if (field.size > 8) return any_i64(field, values, index);
    uint64_t digits = load_digits(field.data, field.size);
    if (non_digits(digits)) return any_i64(field, values, index);
    ((int64_t *)values)[index] = digits_value(digits);
    return true;
}

RDD__INLINE bool quick_f64(rdd_bytes field, void *values, size_t index) {
    struct short_number number;
    if (RDD__UNLIKELY(!parse_short_number(field, &number))) return any_f64(field, values, index);
    ((double *)values)[index] = short_number_value(number);
    return true;
}

RDD__INLINE size_t parse_fields(rdd_bytes *line, void *values, size_t capacity, field_parser *quick,
                                field_parser *any) {
    const char *at = line->data;
    size_t left = line->size, count = 0;
    rdd_bytes field;
    while (left) {
        rdd_bytes rest = {at, left};
        uint64_t gaps = can_look_ahead(rest) ? gaps_in(rest) : 0;
        if (!gaps) {
            if (!rdd_next_token(&rest, " \t,", &field)) break;
            if (count == capacity || !any(field, values, count)) goto stop;
            count++;
            at = rest.data;
            left = rest.size;
            continue;
        }
        uint64_t starts = field_starts(gaps), ends = field_ends(gaps);
        for (; ends; starts &= starts - 1, ends &= ends - 1, count++) {
            field = (rdd_bytes){at + lowest_bit(starts), lowest_bit(ends) - lowest_bit(starts)};
            if (RDD__UNLIKELY(count == capacity || !quick(field, values, count))) goto stop;
        }
        if (left < MASK_BYTES) break;
        size_t used = MASK_BYTES - (size_t)__builtin_clzll(gaps);
        at += used;
        left -= used;
    }
    line->size = 0;
    return count;
stop:
    *line = (rdd_bytes){field.data, (size_t)(at + left - field.data)};
    return count;
}

size_t rdd_parse_i64s(rdd_bytes *line, int64_t *values, size_t capacity) {
    return parse_fields(line, values, capacity, quick_i64, any_i64);
}

size_t rdd_parse_f64s(rdd_bytes *line, double *values, size_t capacity) {
    size_t count = parse_decimals(cpu_level(), line, values, capacity);
    return count + parse_fields(line, values + count, capacity - count, quick_f64, any_f64);
}
