#include "executor/operators/subset.h"

#include "runtime/base/cpu.h"

#include <rdd/functions.h>

static size_t values_size(const rdd_column *column, size_t count) {
    return round_up(count * (column->starts ? 2 * sizeof(uint32_t) : column->width), 16);
}

/* Rows that are consecutive for this long, on average, are copied a run at a time. */
enum { LONG_RUN = 32 };
/* Ascending rows that are at least one in this many are worth a pass over all of them. */
enum { DENSE_SHARE = 4 };

struct selection {
    const uint32_t *rows;
    uint32_t count;
    bool has_skips;
    uint32_t run_count; /* 0 unless the runs are long */
    uint32_t run_ends[BATCH_ROWS / LONG_RUN];
    uint32_t mask_rows; /* 0 unless the processor can compress by `mask` */
    uint16_t mask[BATCH_ROWS / 16];
};

#ifdef __x86_64__
#include <immintrin.h>

FOR_AVX512 static void make_mask(struct selection *selection) {
    uint8_t chosen[BATCH_ROWS] = {0};
    const uint32_t *rows = selection->rows;
    const size_t count = selection->count;
    for (size_t i = 0; i < count; i++) chosen[rows[i]] = 0xff;
    selection->mask_rows = rows[count - 1] + 1;
    for (size_t from = 0; from < selection->mask_rows; from += 64) {
        uint64_t bits = _mm512_movepi8_mask(_mm512_loadu_si512(chosen + from));
        memcpy(selection->mask + from / 16, &bits, sizeof bits);
    }
}

/* For values of four or eight bytes. It reads and writes into the PADDING. */
FOR_AVX512 static void compress(char *to, const char *from, const struct selection *selection,
                                size_t width) {
    const size_t rows = selection->mask_rows;
    for (size_t row = 0; width == 4 && row < rows; row += 16) {
        uint16_t bits = selection->mask[row / 16];
        _mm512_storeu_si512(to,
                            _mm512_maskz_compress_epi32(bits, _mm512_loadu_si512(from + 4 * row)));
        to += 4 * (size_t)__builtin_popcount(bits);
    }
    for (size_t row = 0; width == 8 && row < rows; row += 8) {
        uint8_t bits = ((const uint8_t *)selection->mask)[row / 8];
        _mm512_storeu_si512(to,
                            _mm512_maskz_compress_epi64(bits, _mm512_loadu_si512(from + 8 * row)));
        to += 8 * (size_t)__builtin_popcount(bits);
    }
}

/* Each store starts no later than the rows that it is for, so none passes BATCH_ROWS. */
FOR_AVX512 static uint32_t compress_rows(const uint8_t *flags, uint32_t count, uint32_t *kept) {
    const __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    uint32_t found = 0;
    for (uint32_t from = 0; from < count; from += 64) {
        uint64_t bits =
            _mm512_test_epi8_mask(_mm512_loadu_si512(flags + from), _mm512_set1_epi8(1));
        bits = _bzhi_u64(bits, MIN(count - from, 64));
        if (!bits) continue;
        for (uint32_t first = from; first < from + 64; first += 16, bits >>= 16) {
            __m512i rows = _mm512_add_epi32(lanes, _mm512_set1_epi32((int)first));
            _mm512_storeu_si512(kept + found, _mm512_maskz_compress_epi32((uint16_t)bits, rows));
            found += (uint32_t)__builtin_popcount((uint16_t)bits);
        }
    }
    return found;
}
#endif

/* Finds the quickest way to copy the rows. */
WIDER_VECTORS static void plan_copies(struct selection *selection) {
    const uint32_t *rows = selection->rows, count = selection->count;
    uint32_t breaks = 0, falls = 0, row_bits = count ? rows[0] : 0;
    for (size_t i = 1; i < count; i++) {
        breaks += rows[i] != rows[i - 1] + 1;
        falls |= rows[i] <= rows[i - 1];
        row_bits |= rows[i];
    }
    selection->has_skips = row_bits == RDD__SKIP;
    if (selection->has_skips) return;
#ifdef __x86_64__
    if (!falls && count >= LONG_RUN && rows[count - 1] < MIN(count * DENSE_SHARE, BATCH_ROWS) &&
        cpu_level() >= CPU_AVX512) {
        make_mask(selection);
        return;
    }
#endif
    if (falls || breaks >= MIN(count, BATCH_ROWS) / LONG_RUN) return;
    for (uint32_t end = 1; end <= count; end++)
        if (end == count || rows[end] != rows[end - 1] + 1)
            selection->run_ends[selection->run_count++] = end;
}

static void *gather(char *to, const void *from, const struct selection *selection, size_t width) {
#ifdef __x86_64__
    if (selection->mask_rows && (width == 4 || width == 8)) {
        compress(to, from, selection, width);
        return to;
    }
#endif
    if (!selection->run_count) gather_fixed(to, from, selection->rows, selection->count, width);
    for (size_t i = 0, start = 0; i < selection->run_count; start = selection->run_ends[i++])
        memcpy(to + start * width, (const char *)from + selection->rows[start] * width,
               (selection->run_ends[i] - start) * width);
    return to;
}

static rdd_column gather_column(const rdd_column *column, const struct selection *selection,
                                char *memory) {
    rdd_column picked = *column;
    if (column->starts) {
        const size_t width = sizeof *column->starts;
        picked.starts = gather(memory, column->starts, selection, width);
        picked.ends = gather(memory + selection->count * width, column->ends, selection, width);
        /* The empty value of a skipped row is in no slot of a dictionary. */
        if (selection->has_skips) picked.width = 0;
    } else {
        picked.data = gather(memory, column->data, selection, column->width);
    }
    if (column->nulls)
        picked.nulls =
            gather(memory + values_size(column, selection->count), column->nulls, selection, 1);
    return picked;
}

static size_t column_size(const rdd_column *column, size_t count) {
    return values_size(column, count) + (column->nulls ? round_up(count, 16) : 0);
}

const rdd_batch *subset_of(struct subset *subset, const rdd_batch *batch, const uint32_t *rows,
                           uint32_t count, const bool *wanted) {
    struct selection selection = {.rows = rows, .count = count};
    plan_copies(&selection);
    size_t size = 0;
    for (uint32_t i = 0; i < batch->column_count; i++)
        size += column_size(&batch->columns[i], count);
    char *memory = buffer_reset(&subset->memory, size);
    rdd_column *columns = batch_view_reset(&subset->view, count, batch->column_count);
    for (uint32_t i = 0; i < batch->column_count; i++) {
        columns[i] = wanted && !wanted[i] ? (rdd_column){.data = memory}
                                          : gather_column(&batch->columns[i], &selection, memory);
        memory += column_size(&batch->columns[i], count);
    }
    subset->view.batch.origin = batch->origin;
    return &subset->view.batch;
}

void subset_fini(struct subset *subset) {
    batch_view_fini(&subset->view);
    buffer_fini(&subset->memory);
}

/* It packs 64 flags into a word, and takes the set bits from that. So it mispredicts one branch for
 * each word at most, and costs little where few flags are set. */
uint32_t true_rows(const uint8_t *flags, uint32_t count, uint32_t kept[BATCH_ROWS]) {
#ifdef __x86_64__
    if (cpu_level() >= CPU_AVX512) return compress_rows(flags, count, kept);
#endif
    /* Multiplying by this brings the lowest bit of each byte to the top byte. */
    const uint64_t packer = 0x0102040810204080, lowest_bits = 0x0101010101010101;
    uint32_t *next = kept;
    for (uint32_t from = 0; from < count; from += 64) {
        uint64_t bits = 0;
        for (size_t at = 0; at < 64; at += 8) {
            uint64_t eight;
            memcpy(&eight, flags + from + at, sizeof eight);
            bits |= (eight & lowest_bits) * packer >> 56 << at;
        }
        if (count - from < 64) bits &= ((uint64_t)1 << (count - from)) - 1;
        for (; bits; bits &= bits - 1) *next++ = from + (uint32_t)__builtin_ctzll(bits);
    }
    return (uint32_t)(next - kept);
}
