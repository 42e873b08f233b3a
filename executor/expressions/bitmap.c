#include "executor/expressions/bitmap.h"

#include "runtime/base/cpu.h"
#include "runtime/data/batch.h"

/* A hashed bitmap wrongly passes at most one value in HASHED_BITS_PER_VALUE. An exact one passes
 * none, and is read in order if the values are, so it is worth several times the size. */
enum { HASHED_BITS_PER_VALUE = 32, FEWEST_HASHED_BITS = 1 << 18, EXACT_ALLOWANCE = 16 };
#define GOLDEN_MULTIPLIER 0x9e3779b97f4a7c15

ALWAYS_INLINE int64_t integer_at(const char *data, size_t width, size_t row) {
    const void *values = data;
    return width == 4 ? ((const int32_t *)values)[row] : ((const int64_t *)values)[row];
}

ALWAYS_INLINE uint64_t bit_of(struct bitmap_head head, bool is_hashed, int64_t value) {
    uint64_t offset = (uint64_t)value - head.base;
    return is_hashed ? offset * head.multiplier >> head.shift : MIN(offset, head.bits);
}

struct integer_range integer_range_of(const rdd_column *column, uint32_t count) {
    struct integer_range range = {INT64_MAX, INT64_MIN};
    for (uint32_t row = 0; row < count; row++) {
        if (column_is_null(column, row)) continue;
        int64_t value = integer_at(column->data, column->width, row);
        range = (struct integer_range){MIN(range.low, value), MAX(range.high, value)};
    }
    return range;
}

static struct bitmap_head plan_bitmap(uint64_t count, struct integer_range range,
                                      uint64_t most_bits) {
    uint64_t bits = FEWEST_HASHED_BITS, spread = (uint64_t)range.high - (uint64_t)range.low;
    while (bits < count * HASHED_BITS_PER_VALUE && 2 * bits <= most_bits) bits *= 2;
    if (spread < MIN(EXACT_ALLOWANCE * bits, most_bits))
        return (struct bitmap_head){(uint64_t)range.low, .multiplier = 1, .bits = spread + 1};
    return (struct bitmap_head){.multiplier = GOLDEN_MULTIPLIER,
                                .shift = 64 - (uint64_t)__builtin_ctzll(bits),
                                .bits = bits};
}

uint64_t bitmap_encode(const rdd_column *column, uint32_t count, struct integer_range range,
                       size_t most_bytes, struct buffer *bitmap) {
    struct bitmap_head head = plan_bitmap(count, range, MIN(8 * (uint64_t)most_bytes, UINT32_MAX));
    size_t size = (head.bits / 64 + 1) * sizeof(uint64_t);
    buffer_append(bitmap, &head, sizeof head);
    uint64_t *words = memset(buffer_extend(bitmap, size), 0, size), set = 0;
    for (uint32_t row = 0; row < count; row++) {
        if (column_is_null(column, row)) continue;
        uint64_t bit = bit_of(head, head.shift, integer_at(column->data, column->width, row));
        set += ~words[bit / 64] >> bit % 64 & 1;
        words[bit / 64] |= (uint64_t)1 << bit % 64;
    }
    return set;
}

/* Only the loads from the bitmap cannot use vectors, so they have a pass of their own. */
ALWAYS_INLINE void test_rows(struct call *call, struct bitmap_head head, bool is_hashed,
                             size_t width) {
    const char *data = call->in[0]->data;
    const uint8_t *bytes = (const uint8_t *)call->in[1]->data + sizeof head;
    const size_t count = call->count;
    uint8_t *restrict out = call->out->values;
    uint32_t bits[BATCH_ROWS];
    for (size_t row = 0; row < count; row++)
        bits[row] = (uint32_t)bit_of(head, is_hashed, integer_at(data, width, row));
#pragma GCC unroll 8
    for (size_t row = 0; row < count; row++) out[row] = bytes[bits[row] / 8];
    for (size_t row = 0; row < count; row++) out[row] = (uint32_t)out[row] >> bits[row] % 8 & 1;
}

WIDER_VECTORS static bool test_column(struct call *call) {
    struct bitmap_head head;
    memcpy(&head, call->in[1]->data, sizeof head);
    if (call->in[0]->width == 4)
        test_rows(call, head, head.shift, 4);
    else if (head.shift)
        test_rows(call, head, true, 8);
    else
        test_rows(call, head, false, 8);
    return true;
}

bool in_bitmap(struct call *call) { return test_column(call); }
