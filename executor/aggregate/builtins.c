/* RDD_SUM, RDD_MIN and RDD_MAX, whose loops SQL's aggregates use too. Each kind of number has a
 * typed loop, and other types share general ones. */
#include "executor/aggregate/totals.h"
#include "executor/shuffle/keys.h"

/* NaN is larger than every other number, as in sorting. */
#define LESS(a, b) ((a) < (b) || ((b) != (b) && (a) == (a)))
#define ADD(T, Wide, a, b) ((T)((Wide)(a) + (Wide)(b)))

#define VALUE(T) (((const T *)(const void *)column.data)[row])

/* NOLINTBEGIN(bugprone-macro-parentheses,misc-redundant-expression) */
#define NUMBER_LOOPS(kind, T, Wide)                                                        \
    FOLD_LOOP(sum_##T, T, ADD(T, Wide, *total, VALUE(T)))                                  \
    FOLD_LOOP(min_##T, T, LESS(VALUE(T), *total) ? VALUE(T) : *total)                      \
    FOLD_LOOP(max_##T, T, LESS(*total, VALUE(T)) ? VALUE(T) : *total)                      \
    static void add_each_##T(char *states, const char *data, size_t count) {               \
        T *restrict totals = (T *)(void *)states;                                          \
        const T *values = (const T *)(const void *)data;                                   \
        for (size_t i = 0; i < count; i++) totals[i] = ADD(T, Wide, totals[i], values[i]); \
    }

/* Integers add as unsigned, so that they wrap. */
#define NUMBERS(X)                      \
    X(RDD_KIND_I8, int8_t, uint8_t)     \
    X(RDD_KIND_I16, int16_t, uint16_t)  \
    X(RDD_KIND_I32, int32_t, uint32_t)  \
    X(RDD_KIND_I64, int64_t, uint64_t)  \
    X(RDD_KIND_U8, uint8_t, uint8_t)    \
    X(RDD_KIND_U16, uint16_t, uint16_t) \
    X(RDD_KIND_U32, uint32_t, uint32_t) \
    X(RDD_KIND_U64, uint64_t, uint64_t) \
    X(RDD_KIND_F32, float, float)       \
    X(RDD_KIND_F64, double, double)

NUMBERS(NUMBER_LOOPS)
/* NOLINTEND(bugprone-macro-parentheses,misc-redundant-expression) */

#define LOOPS_ENTRY(kind, T, Wide) [kind] = {{sum_##T, min_##T, max_##T}, add_each_##T},

static const struct {
    void (*fold[3])(struct fold_input input,
                    struct total_array totals); /* by role, from RDD_ROLE_SUM */
    void (*add_each)(char *states, const char *data, size_t count);
} LOOPS[] = {NUMBERS(LOOPS_ENTRY)};

void fold_numbers(rdd_role role, rdd_kind kind, struct fold_input input,
                  struct total_array totals) {
    LOOPS[kind].fold[role - RDD_ROLE_SUM](input, totals);
}

static rdd_bytes_state open_total(const rdd_type *type, rdd_states *states, uint32_t id) {
    rdd_bytes_state total = {total_at(total_array_of(states), id), type->size};
    if (!type_is_fixed(type)) rdd__open_bytes(states, id, &total);
    return total;
}

struct addition {
    char *total;
    const char *value;
};

static int add_leaf(rdd_kind kind, size_t size, size_t offset, size_t count, void *state) {
    (void)size;
    struct addition *addition = state;
    LOOPS[kind].add_each(addition->total + offset, addition->value + offset, count);
    return 0;
}

/* Sums arrays and structs element by element. Arrays of different lengths fail the task. */
static void sum_elements(rdd_task *task, const rdd_type *type, rdd_states *states,
                         const uint32_t *ids, const rdd_batch *values) {
    for (uint32_t row = 0; row < values->count; row++) {
        if (ids && ids[row] == RDD__SKIP) continue;
        rdd_bytes_state total = open_total(type, states, ids ? ids[row] : 0);
        rdd_bytes value = rdd_cell(values->columns, row);
        if (value.size != total.size) {
            rdd_fail(task, "RDD_SUM cannot add an array of %zu elements to one of %zu",
                     value.size / type->size, total.size / type->size);
            return;
        }
        if (!type->layout)
            LOOPS[type->kind].add_each(total.data, value.data, value.size / type->size);
        for (size_t at = 0; type->layout && at < value.size; at += type->size)
            type_each_leaf(type, add_leaf, &(struct addition){total.data + at, value.data + at});
    }
}

void set_total(const rdd_type *type, rdd_states *states, uint32_t id, rdd_bytes value) {
    if (type_is_fixed(type))
        memcpy(total_at(total_array_of(states), id), value.data, type->size);
    else
        rdd__set_state(states, id, value);
}

/* The minimum (`sign` is -1) or maximum (1) of a type that is not a number. Values are compared by
 * their encodings as sort keys, so the order is that of a sort. */
static void keep_extremes(int sign, const rdd_type *type, rdd_states *states, const uint32_t *ids,
                          const rdd_batch *values) {
    static const uint8_t ASCENDING = 0;
    struct key_encoder value_encoder, total_encoder;
    key_encoder_init(&value_encoder, (struct schema){type, 1}, 1, &ASCENDING);
    key_encoder_init(&total_encoder, (struct schema){type, 1}, 1, &ASCENDING);
    const rdd_column *keys = key_encode(&value_encoder, values);
    for (uint32_t row = 0; row < values->count; row++) {
        uint32_t id = ids ? ids[row] : 0;
        if (id == RDD__SKIP) continue;
        rdd_bytes_state total = open_total(type, states, id);
        rdd_column column = {.data = total.data, .width = (uint32_t)total.size};
        rdd_batch one = {.count = 1, .column_count = 1, .columns = &column};
        int order = key_compare(rdd_cell(keys, row), rdd_cell(key_encode(&total_encoder, &one), 0));
        if ((order > 0) - (order < 0) == sign)
            set_total(type, states, id, rdd_cell(values->columns, row));
    }
    key_encoder_fini(&value_encoder);
    key_encoder_fini(&total_encoder);
}

void fold_extremes(rdd_role role, const rdd_type *type, rdd_states *states, const uint32_t *ids,
                   const rdd_batch *values) {
    struct fold_input input = {values->columns->data, ids, values->count, false};
    if (type_is_number(type))
        fold_numbers(role, type->kind, input, total_array_of(states));
    else
        keep_extremes(role == RDD_ROLE_MAX ? 1 : -1, type, states, ids, values);
}

void fold_builtin(struct invocation *function, const rdd_type *type, rdd_states *states,
                  const uint32_t *ids, const rdd_batch *values) {
    rdd_role role = function->function->code->role;
    struct fold_input input = {values->columns->data, ids, values->count, false};
    if (role != RDD_ROLE_SUM)
        fold_extremes(role, type, states, ids, values);
    else if (type_is_number(type))
        fold_numbers(role, type->kind, input, total_array_of(states));
    else
        sum_elements(&function->handle, type, states, ids, values);
}
