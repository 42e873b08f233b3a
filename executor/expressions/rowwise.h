/* Turns a function of one row's values into a kernel: a loop over whole columns, with the function
 * inlined and the types known, which the compiler can vectorise. For the op_*.c files only. */
#ifndef EXECUTOR_EXPRESSIONS_ROWWISE_H
#define EXECUTOR_EXPRESSIONS_ROWWISE_H

#include "executor/expressions/operation.h"
#include "runtime/base/cpu.h"

/* Returns NULL, or a sentence that says what is wrong with these values. A lenient call turns that
 * into a NULL result, unless it is TOO_MUCH_TEXT or call->error->message. */
typedef const char *row_function(struct call *call, const rdd_value *in, rdd_value *out);

/* Returned as a problem, this makes the result NULL and is no error. */
extern const char GIVES_NULL[];
extern const char TOO_MUCH_TEXT[], BY_ZERO[];

/* Makes the row NULL or fails the call, if the row matters. Returns false if the call failed. */
bool call_reject(struct call *call, uint32_t row, const char *problem);
/* What `compile` makes of `source`. It is kept until a row has another source, so a constant is
 * compiled once for a partition. NULL, with call->error set, if `compile` fails. */
void *call_compiled(struct call *call, rdd_bytes source,
                    void *(*compile)(rdd_bytes source, struct error *error),
                    void (*release)(void *result));

/* Whether the row's result is used: no argument is NULL, and no CASE passes over it. */
static inline bool row_matters(const struct call *call, uint32_t row) {
    return !column_is_null(&call->out->column, row) && (!call->guard || call->guard->data[row]);
}

/* Appends to a STRING result. */
static inline const char *put_text(struct call *call, rdd_bytes text) {
    struct buffer *to = &call->out->text;
    if (to->size + text.size > call->text_room) return TOO_MUCH_TEXT;
    rdd__copy(buffer_extend(to, text.size), text.data, text.size);
    return NULL;
}

/* The result type for a STRING that is part of the first argument. The row function sets
 * out->string to that part, and nothing is copied. */
#define SLICE (RDD_DECIMAL + 1)

/* `kind` is a constant, so this compiles to one load. Only a decimal needs its whole `type`. */
ALWAYS_INLINE rdd_value argument_in(const rdd_column *column, uint32_t row, rdd_sql_type kind,
                                    rdd_sql_type type) {
    return kind == RDD_DECIMAL ? decimal_value(type, decimal_in(column, row, type))
                               : value_in(column, row, kind);
}

ALWAYS_INLINE bool each_row(struct call *call, row_function *function, int result, rdd_sql_type a,
                            rdd_sql_type b, rdd_sql_type c) {
    const rdd_column first = *call->in[0], second = *call->in[b ? 1 : 0],
                     third = *call->in[c ? 2 : 0];
    const rdd_sql_type first_type = call->types[0], second_type = call->types[1];
    const bool wide = is_wide(call->result);
    const uint32_t count = call->count;
    void *restrict values = call->out->values;
    uint32_t *starts = values, *ends = starts + count;
    for (uint32_t row = 0; row < count; row++) {
        rdd_value in[] = {argument_in(&first, row, a, first_type),
                          argument_in(&second, row, b, second_type),
                          argument_in(&third, row, c, call->types[2])};
        rdd_value out;
        if (result == RDD_STRING) {
            starts[row] = ends[row] = (uint32_t)call->out->text.size;
            if (!row_matters(call, row)) continue;
        }
        const char *problem = function(call, in, &out);
        if (RDD__UNLIKELY(problem)) {
            if (!call_reject(call, row, problem)) return false;
            out.decimal = (rdd_decimal_parts){0};
            if (result == SLICE) out.string.data = first.data;
        }
        switch (result) {
        case RDD_BOOLEAN: ((bool *)values)[row] = out.boolean; break;
        case RDD_BIGINT:
        case RDD_TIMESTAMP: ((int64_t *)values)[row] = out.bigint; break;
        case RDD_DECIMAL: decimal_store(values, row, wide, unscaled_of(&out)); break;
        case RDD_DOUBLE: ((double *)values)[row] = out.real; break;
        case RDD_DATE: ((int32_t *)values)[row] = out.date; break;
        case RDD_STRING: ends[row] = (uint32_t)call->out->text.size; break;
        default:
            starts[row] = (uint32_t)(out.string.data - first.data);
            ends[row] = starts[row] + (uint32_t)out.string.size;
        }
    }
    if (result == RDD_STRING) call->out->column.data = call->out->text.data;
    if (result == SLICE) call->out->column.data = first.data;
    return true;
}

/* clang-format off */
#define ROW_HEADING(name) \
    ALWAYS_INLINE const char *name##_row(RDD__UNUSED struct call *call, const rdd_value *in, \
                                         RDD__UNUSED rdd_value *out)
#define KERNEL_WITH(attributes, name, result, a, b, c, ...) \
    enum { name##_result = result, name##_a = a, name##_b = b, name##_c = c }; \
    ROW_HEADING(name); \
    attributes static bool name(struct call *call) { \
        return each_row(call, name##_row, result, a, b, c); \
    } \
    ROW_HEADING(name)

/* KERNEL(name, result type, argument types...) { the body of a row_function } */
#define KERNEL(name, ...) KERNEL_WITH(, name, __VA_ARGS__, RDD_VOID, RDD_VOID, RDD_VOID)

/* A kernel that is one expression of `in` and cannot fail. `member` is the result's in rdd_value. */
#define FORMULA_WITH(attributes, name, member, expression, ...) \
    KERNEL_WITH(attributes, name, __VA_ARGS__, RDD_VOID, RDD_VOID, RDD_VOID) { \
        out->member = (expression); \
        return NULL; \
    }
#define FORMULA(...) FORMULA_WITH(, __VA_ARGS__)
/* The same, for one that gains from wider vectors. */
#define VECTOR_FORMULA(...) FORMULA_WITH(WIDER_VECTORS, __VA_ARGS__)

/* The table entry for a kernel defined above. Any that makes text may make too much. */
#define ENTRY(text, name, flags) TYPED_ENTRY(text, name, flags, NULL)
#define TYPED_ENTRY(text, name, flags, result_for) \
    {text, name, (int)name##_result == SLICE ? RDD_STRING : (rdd_sql_type)name##_result, \
     {(rdd_sql_type)name##_a, (rdd_sql_type)name##_b, (rdd_sql_type)name##_c}, \
     (flags) | ((int)name##_result == RDD_STRING ? FALLIBLE : 0), result_for}
/* clang-format on */

#endif
