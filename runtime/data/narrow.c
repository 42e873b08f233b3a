#include "runtime/data/narrow.h"

#include "runtime/base/cpu.h"

/* Fewer rows would gain less than the base takes. */
enum { FEWEST_ROWS = 32 };

/* X(the type of a value, the type of its excess), from the narrowest excess. */
#define WIDTHS(X)         \
    X(uint64_t, uint8_t)  \
    X(uint64_t, uint16_t) \
    X(uint64_t, uint32_t) \
    X(uint32_t, uint8_t)  \
    X(uint32_t, uint16_t)

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define PACK_IF_IT_FITS(Value, Excess)                                                         \
    if (column->width == sizeof(Value) && spread <= (Excess) - 1) {                            \
        const Value *values = data;                                                            \
        Excess *restrict excesses = (Excess *)(void *)(to + NARROW_BASE_BYTES);                \
        for (size_t row = 0; row < count; row++) excesses[row] = (Excess)(values[row] - base); \
        memcpy(memset(to, 0, NARROW_BASE_BYTES), &base, sizeof base);                          \
        return sizeof(Excess);                                                                 \
    }

#define UNPACK_IF_IT_MATCHES(Value, Excess)                                                 \
    if (width == sizeof(Value) && excess_bytes == sizeof(Excess)) {                         \
        const Excess *excesses = (const void *)(packed + NARROW_BASE_BYTES);                \
        Value *restrict values = (Value *)(void *)to;                                       \
        for (size_t row = 0; row < count; row++) values[row] = (Value)base + excesses[row]; \
        return true;                                                                        \
    }

#define FIND_RANGE(Signed)                         \
    {                                              \
        const Signed *values = data;               \
        Signed low = values[0], high = low;        \
        for (size_t row = 0; row < count; row++) { \
            low = MIN(low, values[row]);           \
            high = MAX(high, values[row]);         \
        }                                          \
        base = (uint64_t)low;                      \
        spread = (uint64_t)high - base;            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

WIDER_VECTORS static uint32_t pack(const rdd_column *column, uint32_t count, char *to) {
    if (count < FEWEST_ROWS) return 0;
    const void *data = column->data;
    uint64_t base = 0, spread = UINT64_MAX;
    if (column->width == sizeof(int64_t)) FIND_RANGE(int64_t)
    if (column->width == sizeof(int32_t)) FIND_RANGE(int32_t)
    WIDTHS(PACK_IF_IT_FITS)
    return 0;
}

uint32_t narrow_pack(const rdd_column *column, uint32_t count, char *to) {
    return pack(column, count, to);
}

WIDER_VECTORS static bool unpack(const char *packed, uint32_t excess_bytes, uint32_t count,
                                 uint32_t width, char *to) {
    uint64_t base;
    memcpy(&base, packed, sizeof base);
    WIDTHS(UNPACK_IF_IT_MATCHES)
    return false;
}

bool narrow_unpack(const char *packed, uint32_t excess_bytes, uint32_t count, uint32_t width,
                   char *to) {
    return unpack(packed, excess_bytes, count, width, to);
}
