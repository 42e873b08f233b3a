#include "executor/expressions/rowwise.h"

const char GIVES_NULL[] = "";
const char BY_ZERO[] = "division by zero; try_divide or nullif gives NULL instead";
const char TOO_MUCH_TEXT[] = "one batch of rows makes more than 1 GiB of text";

static const struct operation *const families[] = {
    logic_operations,  number_operations, decimal_operations,   string_operations,
    regexp_operations, date_operations,   timestamp_operations, total_operations,
    json_operations,   cast_operations};

enum { FAMILY_SHIFT = 16 };

/* An id is a family and a place in it. The family is the array that starts closest before the
 * operation. */
uint32_t operation_id(const struct operation *operation) {
    uint32_t family = 0;
    uintptr_t least = UINTPTR_MAX;
    for (uint32_t each = 0; each < COUNT_OF(families); each++) {
        uintptr_t distance = (uintptr_t)operation - (uintptr_t)families[each];
        if (distance < least) family = each, least = distance;
    }
    return family << FAMILY_SHIFT | (uint32_t)(least / sizeof *operation);
}

const struct operation *operation_of(uint32_t id) {
    return &families[id >> FAMILY_SHIFT][id & ((1U << FAMILY_SHIFT) - 1)];
}

const struct operation *operation_next(const struct operation *operation) {
    if (!operation) return families[0];
    if (operation[1].name) return operation + 1;
    uint32_t family = (operation_id(operation) >> FAMILY_SHIFT) + 1;
    return family < COUNT_OF(families) ? families[family] : NULL;
}

const struct operation *operation_named(const char *name) {
    const struct operation *each = operation_next(NULL);
    while (each && strcmp(each->name, name) != 0) each = operation_next(each);
    return each;
}

uint32_t operation_arity(const struct operation *operation) {
    uint32_t count = 0;
    while (count < MAX_ARGUMENTS && operation->arguments[count]) count++;
    return count;
}

/* As "1 / 0", "abs(3)" or "CAST('x' AS DATE)". */
static void describe_row(const struct call *call, uint32_t row, struct buffer *to) {
    const struct operation *operation = call->operation;
    bool is_cast = operation->flags & IS_CAST;
    bool infix = is_infix(operation);
    if (!infix) buffer_printf(to, "%s(", is_cast ? "CAST" : operation->name);
    for (uint32_t i = 0; i < operation_arity(operation); i++) {
        if (i) buffer_printf(to, infix ? " %s " : ", ", operation->name);
        quote_value(to, value_at(call->in[i], row, call->types[i]));
    }
    if (is_cast) buffer_printf(to, " AS %s", rdd_sql_type_name(call->result));
    if (!infix) buffer_printf(to, ")");
    if (call->column_name) buffer_printf(to, " for the column %.100s", call->column_name);
}

bool call_reject(struct call *call, uint32_t row, const char *problem) {
    struct vector *out = call->out;
    if (!row_matters(call, row)) return true;
    bool in_value = problem != TOO_MUCH_TEXT && problem != call->error->message;
    if (problem == GIVES_NULL || (call->lenient && in_value)) {
        if (!out->column.nulls)
            memset(out->nulls, 0, call->count);
        else if (out->column.nulls != out->nulls)
            memcpy(out->nulls, out->column.nulls, call->count);
        out->column.nulls = out->nulls;
        out->nulls[row] = 1;
        return true;
    }
    struct buffer text = {0};
    describe_row(call, row, &text);
    error_set(call->error, "cannot compute %s: %s%s", text.data, problem,
              call->operation->flags & IS_CAST ? "; try_cast gives NULL instead" : "");
    buffer_fini(&text);
    return false;
}

void *call_compiled(struct call *call, rdd_bytes source,
                    void *(*compile)(rdd_bytes source, struct error *error),
                    void (*release)(void *result)) {
    struct compiled *compiled = &call->out->compiled;
    if (compiled->result) {
        if (rdd_equal(source, (rdd_bytes){compiled->source.data, compiled->source.size}))
            return compiled->result;
        release(compiled->result);
    }
    memcpy(buffer_reset(&compiled->source, source.size), source.data, source.size);
    compiled->release = release;
    return compiled->result = compile(source, call->error);
}
