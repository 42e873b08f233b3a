#include "driver/sql/nested.h"

#include "driver/sql/plan.h"

static expression nested_new(struct arena *arena, struct nested nested, digest contents,
                             rdd_sql_type type, const expression *operands, uint32_t count) {
    const struct nested *kept = memcpy(arena_new(arena, sizeof nested), &nested, sizeof nested);
    return expression_nested(arena, kept, DIGEST_WITH(contents, nested.kind), type, operands,
                             count);
}

expression expression_subquery(struct arena *arena, enum nested_kind kind, const struct plan *query,
                               const expression *operands, uint32_t count) {
    return nested_new(arena, (struct nested){kind, .query = query}, query->digest,
                      kind == NESTED_EXISTS ? RDD_BOOLEAN : query->columns[0].type, operands,
                      count);
}

expression expression_parameter(struct arena *arena, uint32_t number, rdd_sql_type type) {
    return nested_new(arena, (struct nested){NESTED_PARAMETER, .parameter = number},
                      XXH3_128bits(&number, sizeof number), type, NULL, 0);
}

expression expression_window(struct arena *arena, struct window window,
                             const expression *operands) {
    const struct window_function *function = &window.function;
    window.order =
        digest_with((digest){window.partition_keys, 0}, window.key_flags, window.key_count);
    for (uint32_t i = 0; i < window.key_count; i++)
        window.order = DIGEST_WITH(window.order, operands[i]->digest);
    rdd_sql_type argument = function->has_value ? operands[window.key_count]->type : RDD_VOID;
    rdd_sql_type type = function->kind == WINDOW_TOTAL ? total_type(function->total, argument)
                        : function->kind == WINDOW_NTH ? argument
                                                       : RDD_BIGINT;
    return nested_new(arena, (struct nested){NESTED_WINDOW, .window = window},
                      DIGEST_WITH(window.order, *function), type, operands,
                      window.key_count + function->argument_count);
}

expression expression_row_number(struct arena *arena, const expression *keys, uint32_t count) {
    struct window window = {count, count, ARENA_ARRAY(arena, uint8_t, count),
                            .function = {.kind = WINDOW_ROW_NUMBER}};
    return expression_window(arena, window, keys);
}

bool has_window(expression value) {
    if (value->nested && value->nested->kind == NESTED_WINDOW) return true;
    for (uint32_t i = 0; value->nests && i < value->argument_count; i++)
        if (has_window(value->arguments[i])) return true;
    return false;
}

bool any_subquery(expression value, bool (*visit)(const struct plan *, void *), void *state) {
    const struct nested *nested = value->nested;
    if (nested && (nested->kind == NESTED_SCALAR || nested->kind == NESTED_EXISTS) &&
        visit(nested->query, state))
        return true;
    for (uint32_t i = 0; value->nests && i < value->argument_count; i++)
        if (any_subquery(value->arguments[i], visit, state)) return true;
    return false;
}
