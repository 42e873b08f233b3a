/* Comparisons, three-valued logic, and choosing between values. These rely on the rule that
 * a NULL holds zeros, so a NULL boolean reads as false. */
#include "executor/expressions/bitmap.h"
#include "executor/expressions/rowwise.h"
#include "runtime/base/wire.h"

#include <math.h>
#include <xxhash.h>

#define PLAIN_LESS(a, b) ((a) < (b))
#define PLAIN_EQUAL(a, b) ((a) == (b))
#define REAL_EQUAL(a, b) (((a) == (b)) | (isunordered(a, a) & isunordered(b, b)))
#define TEXT_LESS(a, b) (compare_text(a, b) < 0)

/* The sizes and the first eight bytes decide most pairs, with no call and no branch to mispredict.
 * It reads into the padding after a column. */
ALWAYS_INLINE bool text_equal(rdd_bytes a, rdd_bytes b) {
    uint64_t first, second;
    memcpy(&first, a.data, sizeof first);
    memcpy(&second, b.data, sizeof second);
    uint64_t used = b.size < 8 ? ((uint64_t)1 << 8 * b.size) - 1 : UINT64_MAX;
    bool alike = (((first ^ second) & used) | (a.size ^ b.size)) == 0;
    if (b.size <= 8) return alike;
    return alike && memcmp(a.data + 8, b.data + 8, b.size - 8) == 0;
}

/* clang-format off */
#define COMPARISONS(DEFINE, m, T, LESS, EQUAL) \
    DEFINE(m##_eq, boolean, EQUAL(in[0].m, in[1].m), RDD_BOOLEAN, T, T) \
    DEFINE(m##_ne, boolean, !EQUAL(in[0].m, in[1].m), RDD_BOOLEAN, T, T) \
    DEFINE(m##_lt, boolean, LESS(in[0].m, in[1].m), RDD_BOOLEAN, T, T) \
    DEFINE(m##_ge, boolean, !LESS(in[0].m, in[1].m), RDD_BOOLEAN, T, T) \
    DEFINE(m##_gt, boolean, LESS(in[1].m, in[0].m), RDD_BOOLEAN, T, T) \
    DEFINE(m##_le, boolean, !LESS(in[1].m, in[0].m), RDD_BOOLEAN, T, T)

COMPARISONS(VECTOR_FORMULA, bigint, RDD_BIGINT, PLAIN_LESS, PLAIN_EQUAL)
COMPARISONS(VECTOR_FORMULA, real, RDD_DOUBLE, real_less, REAL_EQUAL)
COMPARISONS(VECTOR_FORMULA, date, RDD_DATE, PLAIN_LESS, PLAIN_EQUAL)
COMPARISONS(FORMULA, boolean, RDD_BOOLEAN, PLAIN_LESS, PLAIN_EQUAL)
COMPARISONS(FORMULA, string, RDD_STRING, TEXT_LESS, text_equal)

/* Both decimals have one type, so their unscaled values are compared. */
#define DECIMAL_COMPARISON(name, test) \
    FORMULA(wide_##name, boolean, unscaled_of(&in[0]) test unscaled_of(&in[1]), \
            RDD_BOOLEAN, RDD_DECIMAL, RDD_DECIMAL) \
    static bool decimal_##name(struct call *call) { \
        return is_wide(call->types[0]) ? wide_##name(call) : bigint_##name(call); \
    }

DECIMAL_COMPARISON(eq, ==) DECIMAL_COMPARISON(ne, !=) DECIMAL_COMPARISON(lt, <)
DECIMAL_COMPARISON(ge, >=) DECIMAL_COMPARISON(gt, >) DECIMAL_COMPARISON(le, <=)
    /* clang-format on */

    static const uint8_t *flags_of(const rdd_column *column) {
    return (const uint8_t *)column->data;
}

static const uint8_t *nulls_of(const rdd_column *column) {
    static const uint8_t none[BATCH_ROWS + PADDING];
    return column->nulls ? column->nulls : none;
}

static bool logical_not(struct call *call) {
    const uint8_t *in = flags_of(call->in[0]);
    uint8_t *restrict out = call->out->values;
    for (uint32_t row = 0, count = call->count; row < count; row++) out[row] = in[row] ^ 1;
    return true;
}

/* AND, for which false is `decisive`, or OR, for which true is. The result is NULL if either side
 * is NULL, unless the other has the decisive value. */
ALWAYS_INLINE bool and_or(struct call *call, uint8_t decisive) {
    const uint8_t *a = flags_of(call->in[0]), *b = flags_of(call->in[1]);
    const uint32_t count = call->count;
    uint8_t *restrict out = call->out->values;
    for (uint32_t row = 0; row < count; row++)
        out[row] = decisive ? a[row] | b[row] : a[row] & b[row];
    if (!call->in[0]->nulls && !call->in[1]->nulls) return true;

    const uint8_t *a_null = nulls_of(call->in[0]), *b_null = nulls_of(call->in[1]);
    uint8_t *restrict nulls = call->out->nulls;
    for (uint32_t row = 0; row < count; row++) {
        int undecided = decisive ? out[row] ^ 1 : (a[row] | a_null[row]) & (b[row] | b_null[row]);
        nulls[row] = (uint8_t)((a_null[row] | b_null[row]) & undecided);
    }
    call->out->column.nulls = nulls;
    return true;
}

static bool logical_and(struct call *call) { return and_or(call, 0); }
static bool logical_or(struct call *call) { return and_or(call, 1); }

static bool is_null(struct call *call) {
    call->out->column.data = (const char *)nulls_of(call->in[0]);
    return true;
}

static bool is_true(struct call *call) {
    call->out->column.data = call->in[0]->data;
    return true;
}

/* Both values are loaded first, which lets the compiler blend vectors. */
#define CHOOSE_LOOP(name, T)                                                            \
    WIDER_VECTORS static void name(void *to, const uint8_t *condition, const void *yes, \
                                   const void *no, size_t count) {                      \
        T *restrict chosen = to; /* NOLINT(bugprone-macro-parentheses) */               \
        for (size_t row = 0; row < count; row++) {                                      \
            T first = ((const T *)yes)[row], second = ((const T *)no)[row];             \
            chosen[row] = condition[row] ? first : second;                              \
        }                                                                               \
    }

CHOOSE_LOOP(choose_1, uint8_t)
CHOOSE_LOOP(choose_4, uint32_t)
CHOOSE_LOOP(choose_8, uint64_t)
CHOOSE_LOOP(choose_16, rdd_i128)

static bool choose_text(struct call *call, const uint8_t *condition, const rdd_column *yes,
                        const rdd_column *no) {
    struct vector *out = call->out;
    uint32_t *starts = out->values, *ends = starts + call->count;
    const rdd_column *const choices[] = {no, yes}; /* a branch would be mispredicted */
    for (uint32_t row = 0; row < call->count; row++) {
        starts[row] = (uint32_t)out->text.size;
        if (put_text(call, rdd_cell(choices[condition[row] & 1], row)))
            return fail(call->error, "%s", TOO_MUCH_TEXT);
        ends[row] = (uint32_t)out->text.size;
    }
    out->column.data = out->text.data;
    return true;
}

static bool choose(struct call *call, const uint8_t *condition, const rdd_column *yes,
                   const rdd_column *no) {
    struct vector *out = call->out;
    if (yes->nulls || no->nulls) {
        choose_1(out->nulls, condition, nulls_of(yes), nulls_of(no), call->count);
        out->column.nulls = out->nulls;
    }
    switch (out->column.width) {
    case 0: return choose_text(call, condition, yes, no);
    case 1: choose_1(out->values, condition, yes->data, no->data, call->count); break;
    case 4: choose_4(out->values, condition, yes->data, no->data, call->count); break;
    case 8: choose_8(out->values, condition, yes->data, no->data, call->count); break;
    default: choose_16(out->values, condition, yes->data, no->data, call->count);
    }
    return true;
}

static bool if_else(struct call *call) {
    return choose(call, flags_of(call->in[0]), call->in[1], call->in[2]);
}

static bool coalesce(struct call *call) {
    return choose(call, nulls_of(call->in[0]), call->in[1], call->in[0]);
}

/* The set for a long IN list is a hash table in one flat constant, which may have any alignment. It
 * holds the number of slots, which is a power of two, then the slots, and then the values. */
struct slot {
    uint32_t start, size; /* `start` counts from the start of the set, and is 0 in an empty slot */
};

static struct slot slot_at(const char *set, uint32_t index) {
    struct slot slot;
    memcpy(&slot, set + sizeof(uint32_t) + index * sizeof slot, sizeof slot);
    return slot;
}

/* The slot that holds `cell`, or else the empty one that it would take. */
ALWAYS_INLINE uint32_t place_in_set(const char *set, rdd_bytes cell) {
    uint32_t slots;
    memcpy(&slots, set, sizeof slots);
    for (uint32_t index = (uint32_t)XXH3_64bits(cell.data, cell.size);; index++) {
        struct slot slot = slot_at(set, index &= slots - 1);
        if (!slot.start || rdd_equal(cell, (rdd_bytes){set + slot.start, slot.size})) return index;
    }
}

void encode_set(const rdd_bytes *cells, uint32_t count, struct buffer *set) {
    uint32_t slots = 256;
    while (slots < 2 * count) slots *= 2;
    write_u32(set, slots);
    memset(buffer_extend(set, slots * sizeof(struct slot)), 0, slots * sizeof(struct slot));
    for (uint32_t i = 0; i < count; i++) {
        struct slot slot = {(uint32_t)set->size, (uint32_t)cells[i].size};
        size_t place = place_in_set(set->data, cells[i]);
        memcpy(set->data + sizeof slots + place * sizeof slot, &slot, sizeof slot);
        buffer_append(set, cells[i].data, cells[i].size);
    }
}

static bool in_set(struct call *call) {
    bool *out = call->out->values;
    const char *set = call->in[1]->data;
    const rdd_column column = *call->in[0];
    for (uint32_t row = 0, count = call->count; row < count; row++)
        out[row] = slot_at(set, place_in_set(set, rdd_cell(&column, row))).start != 0;
    return true;
}

/* clang-format off */
#define OPERATION(name, kernel, flags, result, ...) {name, kernel, result, {__VA_ARGS__}, flags, NULL}
#define FOR_TYPE(m, T) \
    OPERATION("=", m##_eq, 0, RDD_BOOLEAN, T, T), OPERATION("<>", m##_ne, 0, RDD_BOOLEAN, T, T), \
    OPERATION("<", m##_lt, 0, RDD_BOOLEAN, T, T), OPERATION("<=", m##_le, 0, RDD_BOOLEAN, T, T), \
    OPERATION(">", m##_gt, 0, RDD_BOOLEAN, T, T), OPERATION(">=", m##_ge, 0, RDD_BOOLEAN, T, T), \
    OPERATION("isnull", is_null, SEES_NULLS, RDD_BOOLEAN, T), \
    OPERATION("if", if_else, SEES_NULLS, T, RDD_BOOLEAN, T, T), \
    OPERATION("coalesce", coalesce, SEES_NULLS, T, T, T), \
    OPERATION("in set", in_set, 0, RDD_BOOLEAN, T, RDD_STRING)

const struct operation logic_operations[] = {
    FOR_TYPE(bigint, RDD_BIGINT),
    FOR_TYPE(real, RDD_DOUBLE),
    FOR_TYPE(string, RDD_STRING),
    FOR_TYPE(date, RDD_DATE),
    FOR_TYPE(boolean, RDD_BOOLEAN),
    FOR_TYPE(bigint, RDD_TIMESTAMP),
    FOR_TYPE(decimal, RDD_DECIMAL),
    OPERATION("in bitmap", in_bitmap, 0, RDD_BOOLEAN, RDD_BIGINT, RDD_STRING),
    OPERATION("in bitmap", in_bitmap, 0, RDD_BOOLEAN, RDD_DATE, RDD_STRING),
    OPERATION("in bitmap", in_bitmap, 0, RDD_BOOLEAN, RDD_TIMESTAMP, RDD_STRING),
    OPERATION("not", logical_not, 0, RDD_BOOLEAN, RDD_BOOLEAN),
    OPERATION("and", logical_and, SEES_NULLS, RDD_BOOLEAN, RDD_BOOLEAN, RDD_BOOLEAN),
    OPERATION("or", logical_or, SEES_NULLS, RDD_BOOLEAN, RDD_BOOLEAN, RDD_BOOLEAN),
    OPERATION("is true", is_true, SEES_NULLS, RDD_BOOLEAN, RDD_BOOLEAN),
    /* The driver takes these out before it compiles: see driver/sql/user_functions.h. */
    OPERATION("user function", NULL, FALLIBLE, RDD_VOID, RDD_STRING, RDD_STRING),
    OPERATION("more arguments", NULL, 0, RDD_VOID, RDD_STRING, RDD_STRING),
    {0},
};
/* clang-format on */
