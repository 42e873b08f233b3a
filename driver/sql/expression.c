#include "driver/sql/expression.h"

/* Longer text is left for executors to make. */
#define FOLDED_TEXT_LIMIT (4 * KIB)

digest digest_with(digest before, const void *data, size_t size) {
    digest both[] = {before, XXH3_128bits(data, size)};
    return XXH3_128bits(both, sizeof both);
}

static struct expression *expression_new(struct arena *arena, enum expression_kind kind,
                                         rdd_sql_type type, uint32_t detail) {
    struct expression *made = arena_new(arena, sizeof *made);
    uint32_t identity[] = {kind, type, detail};
    *made = (struct expression){kind, type, XXH3_128bits(identity, sizeof identity),
                                .first_column = UINT32_MAX, .size = 1};
    return made;
}

expression expression_column(struct arena *arena, uint32_t column, rdd_sql_type type) {
    struct expression *made = expression_new(arena, EXPRESSION_COLUMN, type, column);
    made->first_column = column;
    made->end_column = column + 1;
    return made;
}

expression expression_null(struct arena *arena, rdd_sql_type type) {
    return expression_new(arena, EXPRESSION_CONSTANT, type, 0);
}

expression expression_constant(struct arena *arena, rdd_value value) {
    if (value.type == RDD_VOID) return expression_null(arena, RDD_VOID);
    struct expression *made = expression_new(arena, EXPRESSION_CONSTANT, value.type, 1);
    rdd_bytes cell = value_cell(&value);
    made->value = value;
    made->digest = digest_with(made->digest, cell.data, cell.size);
    return made;
}

/* A constant that fails stays a call: CASE may never choose it. */
static expression folded(struct arena *arena, expression call) {
    for (uint32_t i = 0; i < call->argument_count; i++)
        if (call->arguments[i]->kind != EXPRESSION_CONSTANT) return call;
    rdd_value value;
    struct error ignored;
    if (!expression_evaluate(arena, call, FOLDED_TEXT_LIMIT, &value, &ignored)) return call;
    return value.type ? expression_constant(arena, value) : expression_null(arena, call->type);
}

static expression with_arguments(struct expression *made, const expression *arguments,
                                 uint32_t count) {
    made->argument_count = count;
    for (uint32_t i = 0; i < count; i++) {
        expression argument = made->arguments[i] = arguments[i];
        if (!argument) return NULL;
        made->digest = DIGEST_WITH(made->digest, argument->digest);
        made->fallible |= argument->fallible;
        made->nests |= argument->nests;
        made->first_column = MIN(made->first_column, argument->first_column);
        made->end_column = MAX(made->end_column, argument->end_column);
        made->depth = MAX(made->depth, argument->depth + 1);
        made->size = MIN(made->size + argument->size, MAX_EXPRESSION_SIZE + 1);
    }
    return made;
}

static expression applied(struct arena *arena, const struct operation *operation,
                          const expression *arguments, bool lenient) {
    struct expression *made = expression_new(arena, EXPRESSION_CALL, operation->result,
                                             operation_id(operation) * 2 + lenient);
    made->operation = operation;
    made->lenient = lenient;
    made->fallible = (operation->flags & FALLIBLE) && !lenient;
    return with_arguments(made, arguments, operation_arity(operation));
}

/* More than two operands hang in a balanced tree of expressions whose `nested` is NULL. */
expression expression_nested(struct arena *arena, const struct nested *nested, digest identity,
                             rdd_sql_type type, const expression *operands, uint32_t count) {
    struct expression *made = expression_new(arena, EXPRESSION_NESTED, type, 0);
    made->nested = nested;
    made->nested_identity = identity;
    made->digest = DIGEST_WITH(made->digest, identity);
    made->nests = true;
    made->end_column = 1;
    if (count <= 2) return with_arguments(made, operands, count);
    uint32_t half = count / 2;
    expression halves[] = {
        expression_nested(arena, NULL, (digest){0}, RDD_VOID, operands, half),
        expression_nested(arena, NULL, (digest){0}, RDD_VOID, operands + half, count - half)};
    return with_arguments(made, halves, 2);
}

void expression_operands(expression nested, expression_list *operands) {
    for (uint32_t i = 0; i < nested->argument_count; i++) {
        expression part = nested->arguments[i];
        if (part->kind == EXPRESSION_NESTED && !part->nested)
            expression_operands(part, operands);
        else
            array_push(operands, part);
    }
}

expression expression_cast(struct arena *arena, expression value, rdd_sql_type type, bool lenient) {
    if (!value || value->type == type) return value;
    if (value->type == RDD_VOID) return expression_null(arena, type);
    for (const struct operation *cast = cast_operations; cast->name; cast++)
        if (cast->arguments[0] == value->type && cast->result == type)
            return folded(arena, applied(arena, cast, &value, lenient));
    return NULL;
}

enum { IMPOSSIBLE = 1000 };

/* Spark's rules: text is read as whatever it meets, and a function of text takes anything. */
static unsigned cast_cost(rdd_sql_type from, rdd_sql_type to, bool anything_to_text) {
    if (from == to) return 0;
    if (from == RDD_VOID || (from == RDD_BIGINT && to == RDD_DOUBLE)) return 1;
    if (from == RDD_STRING) return to == RDD_DOUBLE ? 3 : 4;
    return to == RDD_STRING && anything_to_text ? 10 : IMPOSSIBLE;
}

bool widen_type(rdd_sql_type *type, rdd_sql_type other) {
    if (other == RDD_VOID || (other == RDD_STRING && *type != RDD_VOID)) return true;
    if (cast_cost(*type, other, false) == IMPOSSIBLE)
        return cast_cost(other, *type, false) != IMPOSSIBLE;
    *type = other;
    return true;
}

static bool is_string_function(const struct operation *operation) {
    for (const struct operation *each = string_operations; each->name; each++)
        if (each == operation) return true;
    return false;
}

static unsigned call_cost(const struct operation *operation, const expression *arguments,
                          uint32_t count) {
    if (operation_arity(operation) != count) return IMPOSSIBLE;
    unsigned cost = 0;
    for (uint32_t i = 0; i < count; i++)
        cost +=
            cast_cost(arguments[i]->type, operation->arguments[i], is_string_function(operation));
    return cost;
}

expression expression_call(struct arena *arena, const char *name, const expression *arguments,
                           uint32_t count, bool lenient) {
    for (uint32_t i = 0; i < count; i++)
        if (!arguments[i]) return NULL;
    const struct operation *best = NULL;
    unsigned least = IMPOSSIBLE;
    for (const struct operation *each = operation_next(NULL); each && least;
         each = operation_next(each)) {
        if (each->name[0] != name[0] || strcmp(each->name, name) != 0) continue;
        unsigned cost = call_cost(each, arguments, count);
        if (cost < least) best = each, least = cost;
    }
    if (!best) return NULL;
    expression cast[MAX_ARGUMENTS] = {0};
    for (uint32_t i = 0; i < count; i++)
        cast[i] = expression_cast(arena, arguments[i], best->arguments[i], false);
    return folded(arena, applied(arena, best, cast, lenient));
}

expression expression_chain(struct arena *arena, const char *name, const expression *parts,
                            uint32_t count) {
    if (count == 1) return parts[0];
    uint32_t half = (count + 1) / 2;
    expression both[] = {expression_chain(arena, name, parts, half),
                         expression_chain(arena, name, parts + half, count - half)};
    return expression_call(arena, name, both, 2, false);
}

void expression_conjuncts(expression condition, expression_list *parts) {
    if (!is_call_of(condition, "and")) {
        array_push(parts, condition);
        return;
    }
    expression_conjuncts(condition->arguments[0], parts);
    expression_conjuncts(condition->arguments[1], parts);
}

void expression_mark_columns(expression value, bool *used) {
    if (value->kind == EXPRESSION_COLUMN) used[value->first_column] = true;
    for (uint32_t i = 0; i < value->argument_count; i++)
        expression_mark_columns(value->arguments[i], used);
}

expression expression_rewrite(struct arena *arena, expression value, rewriter *rewrite,
                              void *state) {
    if (!value->end_column) return value;
    expression replaced = rewrite(value, state);
    if (replaced != value || !value->argument_count) return replaced;
    expression arguments[MAX_ARGUMENTS] = {0};
    for (uint32_t i = 0; i < value->argument_count; i++)
        arguments[i] = expression_rewrite(arena, value->arguments[i], rewrite, state);
    if (memcmp(arguments, value->arguments, sizeof arguments) == 0) return value;
    if (value->kind == EXPRESSION_NESTED)
        return expression_nested(arena, value->nested, value->nested_identity, value->type,
                                 arguments, value->argument_count);
    expression call = applied(arena, value->operation, arguments, value->lenient);
    return call ? folded(arena, call) : NULL;
}

struct shift {
    struct arena *arena;
    uint32_t by;
};

static expression shift_column(expression part, void *state) {
    const struct shift *shift = state;
    if (part->kind != EXPRESSION_COLUMN) return part;
    return expression_column(shift->arena, part->first_column - shift->by, part->type);
}

expression expression_shifted(struct arena *arena, expression value, uint32_t by) {
    return expression_rewrite(arena, value, shift_column, &(struct shift){arena, by});
}

void expression_describe(expression value, const rdd_table_column *columns, struct buffer *to) {
    if (value->kind != EXPRESSION_CALL) {
        if (value->kind == EXPRESSION_COLUMN)
            buffer_printf(to, "%s", columns[value->first_column].name);
        else
            quote_value(to, value->value);
        return;
    }
    const char *name = value->operation->name;
    bool cast = value->operation->flags & IS_CAST, set = is_call_of(value, "in set");
    bool infix = name[0] < 'a' || is_call_of(value, "and") || is_call_of(value, "or");
    buffer_printf(to, "%s(", cast ? "CAST" : infix || set ? "" : name);
    for (uint32_t i = 0; i < value->argument_count - set; i++) {
        if (i) buffer_printf(to, infix ? " %s " : ", ", name);
        expression_describe(value->arguments[i], columns, to);
    }
    if (cast) buffer_printf(to, " AS %s", rdd_sql_type_name(value->type));
    buffer_printf(to, set ? " IN (...))" : ")");
}
