#include "runtime/data/dictionary.h"

#include "runtime/base/cpu.h"
#include "runtime/base/random.h"

#include <xxhash.h>

enum { SMALLEST_SLOT = 16, LARGEST_SLOT = 128, TABLE_BITS = 11 };
#define ODD 0x9e3779b97f4a7c15U

/* ---- Packing ---- */

/* The different values so far, in a hash table that is sparse enough to seldom probe twice. */
struct entries {
    rdd_column column;
    size_t count, most;
    uint16_t table[1 << TABLE_BITS]; /* 1 + a code, or 0 */
    /* The value and its size if they fit, and otherwise its hash and size. */
    struct short_value by_code[DICTIONARY_CODES];
    uint32_t first_rows[DICTIONARY_CODES];
};

static void entries_clear(struct entries *entries, size_t most) {
    entries->count = 0;
    entries->most = most;
    memset(entries->table, 0, sizeof entries->table);
}

static inline struct short_value summary_of(rdd_bytes value) {
    struct short_value bytes = value.size < SMALLEST_SLOT
                                   ? load_short(value)
                                   : (struct short_value){XXH3_64bits(value.data, value.size), 0};
    return (struct short_value){bytes.low, bytes.high | (uint64_t)value.size << 56};
}

/* The row's code, which is `most` if its value is one too many. */
static inline size_t code_of(struct entries *entries, uint32_t row, rdd_bytes value) {
    struct short_value summary = summary_of(value);
    uint64_t hash = summary.low * ODD + summary.high;
    size_t at = (hash ^ hash >> 32) * ODD >> (64 - TABLE_BITS);
    for (; entries->table[at]; at = (at + 1) % COUNT_OF(entries->table)) {
        size_t code = entries->table[at] - 1U;
        if (entries->by_code[code].low == summary.low &&
            entries->by_code[code].high == summary.high &&
            (value.size < SMALLEST_SLOT ||
             rdd_equal(value, rdd_cell(&entries->column, entries->first_rows[code]))))
            return code;
    }
    if (entries->count == entries->most) return entries->most;
    entries->by_code[entries->count] = summary;
    entries->first_rows[entries->count] = row;
    entries->table[at] = (uint16_t)(entries->count + 1);
    return entries->count++;
}

/* A column with few enough values all but surely repeats one in this many rows, which are
 * scattered pairs of neighbours. */
static bool sample_repeats(struct entries *entries, uint32_t count) {
    enum { SAMPLES = 80 };
    if (count < 4 * SAMPLES) return true;
    entries_clear(entries, SAMPLES);
    const uint32_t stride = count / SAMPLES * 2;
    for (uint32_t i = 0; i < SAMPLES; i++) {
        uint32_t row =
            i / 2 * stride + (uint32_t)((mix64(i / 2) >> 32) * (stride - 1) >> 32) + i % 2;
        if (code_of(entries, row, rdd_cell(&entries->column, row)) != i) return true;
    }
    return false;
}

/* These two return false if the column has too many different values. */
static bool assign_codes(struct entries *entries, uint32_t count, uint8_t *restrict codes) {
    const rdd_column column = entries->column;
    for (uint32_t row = 0; row < count; row++) {
        size_t code = code_of(entries, row, rdd_cell(&column, row));
        if (code == entries->most) return false;
        codes[row] = (uint8_t)code;
    }
    return true;
}

/* Rows that were picked from a few values, such as a file's dictionary or the small side of a join,
 * point at the same bytes. Remembering the code of each place spares reading those again. */
static bool assign_codes_by_place(struct entries *entries, uint32_t count,
                                  uint8_t *restrict codes) {
    const rdd_column column = entries->column;
    uint64_t places[1 << TABLE_BITS]; /* a start, a size and then a code, which is the low byte */
    memset(places, 0xff, sizeof places);
    for (uint32_t row = 0; row < count; row++) {
        uint64_t start = column.starts[row], size = column.ends[row] - start;
        uint64_t place = start << 24 | size, *known = &places[place * ODD >> (64 - TABLE_BITS)];
        if (RDD__UNLIKELY(*known >> 8 != place)) {
            size_t code = code_of(entries, row, (rdd_bytes){column.data + start, size});
            if (code == entries->most) return false;
            *known = place << 8 | code;
        }
        codes[row] = (uint8_t)*known;
    }
    return true;
}

WIDER_VECTORS static size_t slot_size_for(const rdd_column *column, uint32_t count) {
    uint32_t size_bits = column->starts ? 0 : column->width;
    if (column->starts)
        for (size_t row = 0; row < count; row++)
            size_bits |= column->ends[row] - column->starts[row];
    size_t slot = SMALLEST_SLOT;
    while (slot <= size_bits) slot *= 2;
    return slot;
}

size_t dictionary_pack(const rdd_column *column, uint32_t count, char *to, size_t room,
                       uint32_t *slot_size) {
    const size_t slot = slot_size_for(column, count), codes_size = round_up(count, 16);
    if (slot > LARGEST_SLOT || codes_size + slot > room) return 0;
    struct entries entries;
    entries.column = *column;
    if (!sample_repeats(&entries, count)) return 0;
    entries_clear(&entries, MIN((room - codes_size) / slot, DICTIONARY_CODES));
    if (!(column_is_dense(column) ? assign_codes : assign_codes_by_place)(&entries, count,
                                                                          (uint8_t *)to))
        return 0;
    size_t size = codes_size + entries.count * slot;
    memset(to + count, 0, size - count);
    for (size_t code = 0; code < entries.count; code++) {
        rdd_bytes value = rdd_cell(column, entries.first_rows[code]);
        char *filled = memcpy(to + codes_size + code * slot, value.data, value.size);
        filled[slot - 1] = (char)value.size;
    }
    *slot_size = (uint32_t)slot;
    return size;
}

/* ---- Reading ---- */

WIDER_VECTORS static bool unpack(rdd_bytes packed, uint32_t count, uint32_t *bounds,
                                 rdd_column *column) {
    const size_t slot = column->width, codes_size = round_up(count, 16);
    if (slot < SMALLEST_SLOT || slot > LARGEST_SLOT || packed.size < codes_size + slot ||
        packed.size > codes_size + DICTIONARY_CODES * slot)
        return false;
    const uint8_t *codes = (const uint8_t *)packed.data, *slots = codes + codes_size;
    uint8_t sizes[DICTIONARY_CODES] = {0}, differences = 0;
    for (size_t code = 0; code < (packed.size - codes_size) / slot; code++) {
        sizes[code] = slots[code * slot + slot - 1];
        differences |= sizes[code] ^ sizes[0];
    }
    uint32_t *restrict starts = bounds, *restrict ends = bounds + count;
    const int shift = __builtin_ctzll(slot);
    for (size_t row = 0; row < count; row++) starts[row] = (uint32_t)codes[row] << shift;
    if (differences)
        for (size_t row = 0; row < count; row++) ends[row] = starts[row] + sizes[codes[row]];
    else
        for (size_t row = 0; row < count; row++) ends[row] = starts[row] + sizes[0];
    column->data = (const char *)slots;
    column->starts = starts;
    column->ends = ends;
    return true;
}

bool dictionary_unpack(rdd_bytes packed, uint32_t count, uint32_t *bounds, rdd_column *column) {
    return unpack(packed, count, bounds, column);
}

/* Returns how many different codes there can be. */
WIDER_VECTORS static size_t read_codes(const rdd_column column, uint32_t count,
                                       uint16_t *restrict codes) {
    const int shift = __builtin_ctz(column.width);
    uint16_t highest = 0;
    if (column.starts)
        for (size_t row = 0; row < count; row++)
            codes[row] = (uint8_t)(column.starts[row] >> shift);
    else
        for (size_t row = 0; row < count; row++) codes[row] = (uint8_t)column.data[row];
    if (column.nulls)
        for (size_t row = 0; row < count; row++)
            codes[row] = column.nulls[row] ? NULL_CODE : codes[row];
    for (size_t row = 0; row < count; row++) highest = MAX(highest, (uint8_t)codes[row]);
    return highest + 1U + (column.nulls != NULL);
}

/* Notes the first row of each code among the first `count`, from 1, and returns how many have one.
 * Going backwards, the last row that is stored for a code is its first. */
static size_t find_first_rows(const uint16_t *codes, size_t count, uint16_t *rows_from_one) {
#pragma GCC unroll 4
    for (size_t row = count; row > 0; row--) rows_from_one[codes[row - 1]] = (uint16_t)row;
    uint32_t found = 0;
    for (size_t code = 0; code <= NULL_CODE; code++) found += rows_from_one[code] != 0;
    return found;
}

bool distinct_values_find(struct distinct_values *distinct, const rdd_column *column,
                          uint32_t count) {
    if (count < DICTIONARY_CODES || !(column_has_dictionary(column) || column->width == 1))
        return false;
    /* The first few rows for each possible code usually have them all. */
    const size_t possible = read_codes(*column, count, distinct->codes), few = 32 + 8 * possible;
    uint16_t rows_from_one[NULL_CODE + 1] = {0};
    if (!column->starts || few > count / 2 ||
        find_first_rows(distinct->codes, few, rows_from_one) < possible)
        find_first_rows(distinct->codes, count, rows_from_one);
    uint64_t is_first[BATCH_ROWS / 64] = {0};
    for (size_t code = 0; code <= NULL_CODE; code++) {
        size_t row = rows_from_one[code];
        if (row--) is_first[row / 64] |= (uint64_t)1 << row % 64;
    }
    distinct->row_count = count;
    distinct->count = 0;
    for (uint32_t word = 0; word < COUNT_OF(is_first); word++)
        for (uint64_t bits = is_first[word]; bits; bits &= bits - 1)
            distinct->first_rows[distinct->count++] = 64 * word + (uint32_t)__builtin_ctzll(bits);
    return true;
}

void distinct_values_spread(const struct distinct_values *distinct, const uint32_t *by_value,
                            uint32_t *restrict by_row) {
    uint32_t by_code[NULL_CODE + 1];
    for (size_t i = 0; i < distinct->count; i++)
        by_code[distinct->codes[distinct->first_rows[i]]] = by_value[i];
#pragma GCC unroll 4
    for (size_t row = 0; row < distinct->row_count; row++)
        by_row[row] = by_code[distinct->codes[row]]; /* NOLINT(clang-analyzer-core.*): set above */
}
