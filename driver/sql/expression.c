#include "driver/sql/expression.h"

#include "driver/sql/user_functions.h"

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

expression expression_named(struct arena *arena, expression value, const char *name) {
    if (value->kind != EXPRESSION_COLUMN) return value;
    struct expression *made = memcpy(arena_new(arena, sizeof *made), value, sizeof *made);
    made->column_name = name;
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

/* Computes a call of constants now. One that fails stays a call, since CASE may never choose it. */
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

/* Whether a cast to the decimal `type` has room for every value of `from`. */
static bool holds_all(rdd_sql_type type, rdd_sql_type from) {
    enum { BIGINT_DIGITS = 19 };
    if (from == RDD_BIGINT) return whole_digits(type) >= BIGINT_DIGITS;
    bool may_carry = rdd_scale(type) < rdd_scale(from);
    return is_decimal(from) && whole_digits(type) >= whole_digits(from) + may_carry;
}

static bool can_fail(const struct expression *call, const expression *arguments) {
    unsigned flags = call->operation->flags;
    if (!operation_can_fail(call->operation, call->lenient)) return false;
    if (flags & FITS_BELOW_38) return rdd_precision(call->type) == MAX_PRECISION;
    return !(flags & IS_CAST && is_decimal(call->type) &&
             holds_all(call->type, arguments[0]->type));
}

expression expression_apply(struct arena *arena, const struct operation *operation,
                            rdd_sql_type type, const expression *arguments, bool lenient) {
    uint32_t count = operation_arity(operation);
    for (uint32_t i = 0; i < count; i++)
        if (!arguments[i]) return NULL;
    struct expression *made =
        expression_new(arena, EXPRESSION_CALL, type, operation_id(operation) * 2 + lenient);
    made->operation = operation;
    made->lenient = lenient;
    made->fallible = can_fail(made, arguments);
    with_arguments(made, arguments, count);
    return operation->kernel ? folded(arena, made) : made;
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

expression expression_chain(struct arena *arena, const char *name, const expression *parts,
                            uint32_t count) {
    if (count == 1) return parts[0];
    uint32_t half = (count + 1) / 2;
    expression both[] = {expression_chain(arena, name, parts, half),
                         expression_chain(arena, name, parts + half, count - half)};
    return expression_call(arena, name, both, 2, false);
}

expression expression_null_safe_equal(struct arena *arena, expression a, expression b) {
    expression equal = CALL(arena, "=", a, b);
    /* The tests for NULL take the operands as they were cast, so that the optimizer can know it. */
    if (equal && is_call_of(equal, "=") && a->value.type == RDD_VOID && b->value.type == RDD_VOID)
        a = equal->arguments[0], b = equal->arguments[1];
    return CALL(arena, "coalesce", equal,
                CALL(arena, "and", CALL(arena, "isnull", a), CALL(arena, "isnull", b)));
}

expression expression_in_set(struct arena *arena, expression value, const rdd_bytes *cells,
                             uint32_t count) {
    struct buffer set = {0};
    encode_set(cells, count, &set);
    rdd_value encoded = {RDD_STRING, .string = {arena_copy(arena, set.data, set.size), set.size}};
    buffer_fini(&set);
    return CALL(arena, "in set", value, expression_constant(arena, encoded));
}

static expression keeping_name(struct arena *arena, expression before, expression after) {
    if (!after || !before->column_name || after->column_name) return after;
    return expression_named(arena, after, before->column_name);
}

expression expression_rewrite(struct arena *arena, expression value, rewriter *rewrite,
                              void *state) {
    if (!value->end_column) return value;
    expression replaced = rewrite(value, state);
    if (replaced != value || !value->argument_count) return replaced;
    expression arguments[MAX_ARGUMENTS] = {0};
    for (uint32_t i = 0; i < value->argument_count; i++)
        arguments[i] = keeping_name(arena, value->arguments[i],
                                    expression_rewrite(arena, value->arguments[i], rewrite, state));
    if (memcmp(arguments, value->arguments, sizeof arguments) == 0) return value;
    if (value->kind == EXPRESSION_NESTED)
        return expression_nested(arena, value->nested, value->nested_identity, value->type,
                                 arguments, value->argument_count);
    return expression_apply(arena, value->operation, value->type, arguments, value->lenient);
}

void expression_describe(expression value, const rdd_table_column *columns, struct buffer *to) {
    if (value->kind != EXPRESSION_CALL) {
        if (value->kind == EXPRESSION_COLUMN)
            buffer_printf(to, "%s", columns[value->first_column].name);
        else
            quote_value(to, value->value);
        return;
    }
    const struct user_function *function = user_function_of(value);
    if (function) {
        buffer_printf(to, "%s(...)", function->name);
        return;
    }
    const char *name = value->operation->name;
    bool cast = value->operation->flags & IS_CAST, set = is_call_of(value, "in set");
    bool infix = is_infix(value->operation) || is_call_of(value, "and") || is_call_of(value, "or");
    buffer_printf(to, "%s(", cast ? "CAST" : infix || set ? "" : name);
    for (uint32_t i = 0; i < value->argument_count - set; i++) {
        if (i) buffer_printf(to, infix ? " %s " : ", ", name);
        expression_describe(value->arguments[i], columns, to);
    }
    if (cast) buffer_printf(to, " AS %s", rdd_sql_type_name(value->type));
    buffer_printf(to, set ? " IN (...))" : ")");
}
