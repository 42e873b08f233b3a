/* Subqueries in expressions, and the names by which they refer to their outer queries.
 *
 * A subquery's plan never reads an outer column itself. It reads numbered parameters, and the
 * expression that holds it has the values for them as operands. */
#include "driver/sql/binder/analysis.h"

/* The parameter that holds `value`, an expression of the outer query. */
static expression parameter_for(struct arena *arena, struct correlation *correlation,
                                expression value) {
    uint32_t index = 0;
    while (index < correlation->operands.count &&
           !expression_equal(correlation->operands.items[index], value))
        index++;
    if (index == correlation->operands.count) array_push(&correlation->operands, value);
    correlation->uses++;
    return expression_parameter(arena, index, value->type);
}

static bool is_outer_name(const struct scope *scope, const struct syntax *name) {
    if (scope_has_name(scope, name)) return false;
    for (const struct correlation *outer = scope->analysis->outer; outer; outer = outer->enclosing)
        if (scope_has_name(outer->scope, name)) return true;
    return false;
}

/* Counts the names of outer queries in `syntax`. False if it has any other. */
static bool has_only_outer_names(const struct scope *scope, const struct syntax *syntax,
                                 uint32_t *count) {
    if (syntax->kind == SYNTAX_NAME) return ++*count && is_outer_name(scope, syntax);
    syntax_each (child, syntax->children)
        if (!has_only_outer_names(scope, child, count)) return false;
    return !syntax->query && !syntax->within &&
           (!syntax->filter || has_only_outer_names(scope, syntax->filter, count));
}

bool belongs_to_outer_query(const struct scope *scope, const struct syntax *syntax) {
    if (!scope->analysis->outer || !scope->input) return false;
    uint32_t count = 0;
    return (syntax->kind == SYNTAX_NAME ||
            (syntax->kind == SYNTAX_CALL && !syntax->window && is_aggregate(syntax->name))) &&
           has_only_outer_names(scope, syntax, &count) && count;
}

expression bind_in_outer_query(const struct scope *scope, const struct syntax *syntax) {
    struct analysis *analysis = scope->analysis;
    struct correlation *correlation = analysis->outer;
    analysis->outer = correlation->enclosing;
    expression value = bind_expression(correlation->scope, syntax);
    analysis->outer = correlation;
    return value ? parameter_for(analysis->text.arena, correlation, value) : NULL;
}

static expression subquery_of(struct arena *arena, enum nested_kind kind, const struct plan *plan,
                              const struct correlation *correlation) {
    return expression_subquery(arena, kind, plan, correlation->operands.items,
                               (uint32_t)correlation->operands.count);
}

/* IN is true if some row equals the values. Otherwise it is NULL if some row might, but for NULLs,
 * and else false. So it is `EXISTS (...) OR (EXISTS (...) AND NULL)`. For one column, the second
 * needs to know only whether there is a row with NULL and a row without. */
static expression bind_in(const struct scope *scope, const struct syntax *syntax,
                          const struct plan *plan, struct correlation *correlation) {
    const struct sql_text *text = &scope->analysis->text;
    struct arena *arena = text->arena;
    const struct syntax *tested = syntax->children.first;
    struct syntax_list values = tested->kind == SYNTAX_ROW ? tested->children : syntax->children;
    if (values.count != plan->column_count)
        return refuse(text, syntax->span,
                      "IN has %u values on its left, and its subquery has %u columns", values.count,
                      plan->column_count);
    expression *equal = ARENA_ARRAY(arena, expression, values.count);
    expression *possible = ARENA_ARRAY(arena, expression, values.count), parameter = NULL;
    uint32_t at = 0;
    syntax_each (each, values) {
        expression value = bind_expression(scope, each),
                   column = plan_output(arena, plan, at).value;
        if (!value) return NULL;
        parameter = parameter_for(arena, correlation, value);
        if (!(equal[at] = CALL(arena, "=", parameter, column)))
            return refuse(text, each->span,
                          "this is a %s, which cannot be compared with the subquery's %s",
                          rdd_sql_type_name(value->type), rdd_sql_type_name(column->type));
        possible[at] =
            CALL(arena, "coalesce", equal[at], expression_constant(arena, rdd_bool(true)));
        at++;
    }
    const struct plan *matching =
        plan_filter(arena, plan, expression_chain(arena, "and", equal, at));
    if (at == 1) {
        struct named_expression is_null = {CALL(arena, "isnull", plan_output(arena, plan, 0).value),
                                           "is_null", NULL};
        plan = plan_distinct(arena, plan_project(arena, plan, &is_null, 1));
        possible[0] =
            CALL(arena, "or", plan_output(arena, plan, 0).value, CALL(arena, "isnull", parameter));
    }
    const struct plan *doubtful =
        plan_filter(arena, plan, expression_chain(arena, "and", possible, at));
    return CALL(arena, "or", subquery_of(arena, NESTED_EXISTS, matching, correlation),
                CALL(arena, "and", subquery_of(arena, NESTED_EXISTS, doubtful, correlation),
                     expression_null(arena, RDD_BOOLEAN)));
}

static expression bind_use(const struct scope *scope, const struct syntax *syntax,
                           const struct plan *plan, struct correlation *correlation) {
    const struct sql_text *text = &scope->analysis->text;
    if (same_name(syntax->name, "in")) return bind_in(scope, syntax, plan, correlation);
    if (same_name(syntax->name, "exists"))
        return subquery_of(text->arena, NESTED_EXISTS, plan, correlation);
    if (plan->column_count == 1) return subquery_of(text->arena, NESTED_SCALAR, plan, correlation);
    return refuse(text, syntax->span,
                  "a subquery that is used as a value must have one column, and this has %u",
                  plan->column_count);
}

expression bind_subquery(const struct scope *scope, const struct syntax *syntax) {
    struct analysis *analysis = scope->analysis;
    if (!scope->input)
        return refuse(&analysis->text, syntax->span, "a subquery cannot be used in %s",
                      scope->clause);
    struct correlation correlation = {scope, .enclosing = analysis->outer};
    analysis->outer = &correlation;
    /* The levels of expression around it are on the stack as well, so they count as nesting. */
    uint32_t levels = analysis->expression_depth;
    analysis->expression_depth = 0;
    analysis->depth += levels / LEVELS_PER_STEP;
    const struct relation *relation = analyse_query(analysis, syntax->query);
    analysis->depth -= levels / LEVELS_PER_STEP;
    analysis->expression_depth = levels;
    analysis->outer = correlation.enclosing;
    uint32_t correlated = correlation.levels_inside + (correlation.operands.count > 0);
    if (analysis->outer)
        analysis->outer->levels_inside = MAX(analysis->outer->levels_inside, correlated);
    if (relation && correlated > MAX_CORRELATED_NESTING)
        relation = refuse(&analysis->text, syntax->span,
                          "correlated subqueries nest more than %d deep", MAX_CORRELATED_NESTING);
    expression result = relation ? bind_use(scope, syntax, relation->plan, &correlation) : NULL;
    array_fini(&correlation.operands);
    return result;
}
