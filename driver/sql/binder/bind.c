/* Turns the syntax of an expression into a typed expression. Literals, CASE and CAST are bound
 * here, and names, calls and subqueries are passed to the files for those. */
#include "driver/sql/binder/analysis.h"

#include <math.h>
#include <rdd/text.h>

/* ---- Literals ---- */

static bool take_suffix(rdd_bytes *text, const char *suffix) {
    size_t size = strlen(suffix);
    if (text->size <= size || !is_word((rdd_bytes){text->data + text->size - size, size}, suffix))
        return false;
    text->size -= size;
    return true;
}

/* Takes off any suffix that names the type. Without one, a number with an exponent is a DOUBLE, and
 * one with a point, or too large for a BIGINT, is a DECIMAL. `text` has a terminator. */
static rdd_sql_type number_type(rdd_bytes *text) {
    if (take_suffix(text, "bd")) return RDD_DECIMAL;
    if (take_suffix(text, "l") || take_suffix(text, "s") || take_suffix(text, "y"))
        return RDD_BIGINT;
    if (take_suffix(text, "d") || take_suffix(text, "f") || strpbrk(text->data, "eE"))
        return RDD_DOUBLE;
    return rdd_parse_i64(*text, &(int64_t){0}) ? RDD_BIGINT : RDD_DECIMAL;
}

static expression bind_number(struct analysis *analysis, const struct syntax *number,
                              bool negative) {
    struct arena *arena = analysis->text.arena;
    rdd_bytes text = rdd_text(negative ? arena_format(arena, "-%s", number->name) : number->name);
    rdd_sql_type kind = number_type(&text);
    rdd_value value;
    if (parse_value(text, kind == RDD_DECIMAL ? decimal_type_of(text) : kind, &value) &&
        (kind != RDD_DOUBLE || isfinite(value.real)))
        return expression_constant(arena, value);
    return refuse(&analysis->text, number->span, "this is not a number that fits %s",
                  rdd_sql_type_name(kind));
}

static expression bind_literal(struct analysis *analysis, const struct syntax *literal) {
    struct arena *arena = analysis->text.arena;
    expression value = expression_constant(arena, literal->value);
    if (!literal->type) return value;
    value = expression_cast(arena, value, literal->type, true);
    if (value->value.type) return value;
    return refuse(&analysis->text, literal->span, "this is not a %s",
                  literal->type == RDD_DATE
                      ? "date of the form YYYY-MM-DD"
                      : "timestamp of the form YYYY-MM-DD hh:mm:ss, with any zone as Z or +hh:mm");
}

/* ---- Expressions with parts ---- */

/* The unit in timestampadd(DAY, 1, t) and the like is a bare word that names no column. */
static bool starts_with_unit(const struct syntax *call) {
    static const char *const names[] = {"timestampadd", "timestampdiff", "timediff", "dateadd",
                                        "date_add",     "datediff",      "date_diff"};
    if (call->children.count != 3 || call->children.first->kind != SYNTAX_NAME) return false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (same_name(call->name, names[i])) return true;
    return false;
}

expression *bind_children(const struct scope *scope, const struct syntax *parent) {
    struct arena *arena = scope->analysis->text.arena;
    expression *values = ARENA_ARRAY(arena, expression, parent->children.count + 1);
    uint32_t count = 0;
    syntax_each (child, parent->children) {
        values[count] = !count && starts_with_unit(parent)
                            ? expression_constant(arena, rdd_string(child->name))
                            : bind_expression(scope, child);
        if (!values[count++]) return NULL;
    }
    return values;
}

static expression bind_case(const struct scope *scope, const struct syntax *syntax) {
    const struct sql_text *text = &scope->analysis->text;
    expression *parts = bind_children(scope, syntax);
    if (!parts) return NULL;
    uint32_t count = syntax->children.count;
    expression subject = syntax->flags & SYNTAX_HAS_SUBJECT ? (count--, *parts++) : NULL;
    uint32_t branches = count / 2;
    expression *results = ARENA_ARRAY(text->arena, expression, branches + 1);
    for (size_t i = 0; i < branches; i++) results[i] = parts[2 * i + 1];
    results[branches] = count % 2 ? parts[count - 1] : expression_null(text->arena, RDD_VOID);
    if (!unify(text->arena, results, branches + 1))
        return refuse(text, syntax->span,
                      "the results of this CASE have no common type; cast them");

    expression result = results[branches];
    for (size_t i = branches; result && i-- > 0;) {
        expression test = subject ? CALL(text->arena, "=", subject, parts[2 * i]) : parts[2 * i];
        result = CALL(text->arena, "if", test, results[i], result);
    }
    if (result) return result;
    return refuse(text, syntax->span, "each WHEN must %s",
                  subject ? "be comparable with the value after CASE" : "be a BOOLEAN");
}

static expression bind_cast(const struct scope *scope, const struct syntax *syntax) {
    const struct sql_text *text = &scope->analysis->text;
    expression value = bind_expression(scope, syntax->children.first);
    if (!value) return NULL;
    expression cast = expression_cast(text->arena, value, syntax->type, syntax->flags & SYNTAX_TRY);
    if (cast) return cast;
    return refuse(text, syntax->span, "%s cannot be cast to %s", rdd_sql_type_name(value->type),
                  rdd_sql_type_name(syntax->type));
}

static expression bind_call(const struct scope *scope, const struct syntax *call) {
    if (call->filter || call->within)
        return refuse(&scope->analysis->text, call->span, "%.100s is not supported as an aggregate",
                      call->name);
    if (call->flags & SYNTAX_DISTINCT)
        return refuse(&scope->analysis->text, call->span, "DISTINCT is only for aggregates");
    expression *arguments = bind_children(scope, call);
    return arguments ? bind_function(scope->analysis, call, arguments) : NULL;
}

static expression bind_operator(const struct scope *scope, const struct syntax *syntax) {
    if (same_name(syntax->name, "negative") && syntax->children.first->kind == SYNTAX_NUMBER)
        return bind_number(scope->analysis, syntax->children.first, true);
    return is_shift(syntax) ? bind_shift(scope, syntax) : bind_call(scope, syntax);
}

static expression bind_any(const struct scope *scope, const struct syntax *syntax) {
    const struct sql_text *text = &scope->analysis->text;
    if (belongs_to_outer_query(scope, syntax)) return bind_in_outer_query(scope, syntax);
    switch (syntax->kind) {
    case SYNTAX_LITERAL: return bind_literal(scope->analysis, syntax);
    case SYNTAX_NUMBER: return bind_number(scope->analysis, syntax, false);
    case SYNTAX_NAME: return bind_name(scope, syntax);
    case SYNTAX_CASE: return bind_case(scope, syntax);
    case SYNTAX_CAST: return bind_cast(scope, syntax);
    case SYNTAX_OPERATOR: return bind_operator(scope, syntax);
    case SYNTAX_SUBQUERY: return bind_subquery(scope, syntax);
    case SYNTAX_ROW:
        return refuse(text, syntax->span,
                      "a row of values is supported only before IN and a subquery");
    case SYNTAX_CALL:
        if (is_window_call(syntax)) return bind_window(scope, syntax);
        if (is_grouping_call(syntax)) return bind_grouping(scope, syntax);
        return is_aggregate(syntax->name) ? bind_aggregate(scope, syntax)
                                          : bind_call(scope, syntax);
    case SYNTAX_INTERVAL:
        return refuse(text, syntax->span,
                      "an INTERVAL can only be added to a DATE or a TIMESTAMP, or taken from one");
    default:
        return refuse(text, syntax->span,
                      "* can only stand alone in a select list, or in count(*)");
    }
}

expression bind_expression(const struct scope *scope, const struct syntax *syntax) {
    scope->analysis->expression_depth++;
    expression value = bind_any(scope, syntax);
    scope->analysis->expression_depth--;
    if (!value || (value->depth <= MAX_NESTING && value->size <= MAX_EXPRESSION_SIZE)) return value;
    return refuse(&scope->analysis->text, syntax->span,
                  "this expression is too large; the limits are %d levels and %d operations",
                  MAX_NESTING, MAX_EXPRESSION_SIZE);
}

/* Binds an expression that must have this type already, or be a bare NULL. */
static expression bind_as(const struct scope *scope, const struct syntax *syntax,
                          rdd_sql_type type) {
    const struct sql_text *text = &scope->analysis->text;
    expression value = bind_expression(scope, syntax);
    if (!value || value->type == type || value->type == RDD_VOID)
        return expression_cast(text->arena, value, type, false);
    return refuse(text, syntax->span, "%s needs a %s, and this is a %s", scope->clause,
                  rdd_sql_type_name(type), rdd_sql_type_name(value->type));
}

expression bind_condition(const struct scope *scope, const struct syntax *syntax) {
    return bind_as(scope, syntax, RDD_BOOLEAN);
}

bool compute_constant(struct analysis *analysis, expression value, struct span span,
                      rdd_value *result) {
    struct error error;
    if (expression_evaluate(analysis->text.arena, value, MAX_SQL_BYTES, result, &error))
        return true;
    report_error(&analysis->text, span, "%s", error.message);
    return false;
}

bool bind_integer(struct analysis *analysis, const struct syntax *syntax, const char *clause,
                  int64_t *integer) {
    expression bound = bind_as(&(struct scope){analysis, .clause = clause}, syntax, RDD_BIGINT);
    rdd_value value;
    if (!bound || !compute_constant(analysis, bound, syntax->span, &value)) return false;
    if (value.type == RDD_VOID)
        report_error(&analysis->text, syntax->span, "%s cannot take NULL", clause);
    *integer = value.bigint;
    return value.type != RDD_VOID;
}
