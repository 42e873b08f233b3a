/* From an expression's syntax to its meaning: names, literals, CASE and CAST. */
#include "driver/sql/binder/analysis.h"

#include <math.h>
#include <rdd/text.h>

/* ---- Names ---- */

static bool field_matches(const struct field *field, const struct syntax *name) {
    if (!same_name(field->name, name->name)) return false;
    if (!name->qualifier) return !field->hidden;
    return field->qualifier && same_name(field->qualifier, name->qualifier);
}

/* These set `ambiguous` if the name means several things. */
static expression find_column(const struct scope *scope, const struct syntax *name,
                              bool *ambiguous) {
    const struct relation *input = scope->input;
    expression found = NULL;
    for (uint32_t i = 0; input && i < input->plan->column_count; i++) {
        if (!field_matches(&input->fields[i], name)) continue;
        *ambiguous |= found != NULL;
        struct arena *arena = scope->analysis->text.arena;
        found = expression_named(arena, plan_term(arena, input->plan, i).value, name->name);
    }
    return found;
}

static expression find_alias(const struct scope *scope, const struct syntax *name,
                             bool *ambiguous) {
    expression found = NULL;
    for (uint32_t i = 0; !name->qualifier && i < scope->alias_count; i++) {
        if (!same_name(scope->aliases[i].name, name->name)) continue;
        *ambiguous |= found && !expression_equal(found, scope->aliases[i].value);
        found = scope->aliases[i].value;
    }
    return found;
}

static bool is_group_key(const struct aggregation *aggregation, expression value) {
    for (uint32_t i = 0; i < aggregation->key_count; i++)
        if (expression_equal(aggregation->keys[i].value, value)) return true;
    return false;
}

static expression refuse_name(const struct scope *scope, const struct syntax *name) {
    enum { LISTED_BYTES = 300 };
    struct buffer known = {0};
    buffer_printf(&known, "%s", "");
    for (uint32_t i = 0; scope->input && i < scope->input->plan->column_count; i++) {
        const struct field *field = &scope->input->fields[i];
        if (field->hidden && !name->qualifier) continue;
        bool full = known.size > LISTED_BYTES,
             qualified = name->qualifier && field->qualifier && !full;
        buffer_printf(&known, "%s%.60s%s%.60s", known.size ? ", " : "; the columns are ",
                      qualified ? field->qualifier : "", qualified ? "." : "",
                      full ? "..." : field->name);
        if (full) break;
    }
    complain(&scope->analysis->text, name->span, "there is no column %.100s%s%.100s%s",
             name->qualifier ? name->qualifier : "", name->qualifier ? "." : "", name->name,
             known.data);
    buffer_fini(&known);
    return NULL;
}

/* These functions need no parentheses. */
static bool is_clock_name(const char *name) {
    return same_name(name, "current_date") || same_name(name, "current_timestamp");
}

static expression bind_name(const struct scope *scope, const struct syntax *name) {
    bool several_columns = false, several_aliases = false;
    expression column = find_column(scope, name, &several_columns);
    expression alias = find_alias(scope, name, &several_aliases);
    if (!column && !alias && !name->qualifier && is_clock_name(name->name))
        return bind_function(scope->analysis, name, &column);
    if (!column && !alias) return refuse_name(scope, name);
    bool by_alias =
        alias &&
        (!column || scope->priority == ALIASES_FIRST ||
         (scope->priority == GROUP_KEYS_FIRST && !is_group_key(scope->aggregation, column)));
    const struct sql_text *text = &scope->analysis->text;
    if (by_alias ? several_aliases : several_columns)
        return refuse(text, name->span,
                      "%s names several columns; put its table's name or alias before it",
                      name->name);
    if (by_alias && !scope->aggregation && scope->input &&
        alias->end_column > scope->input->plan->column_count)
        return refuse(text, name->span, "%s is an aggregate, which cannot be used in %s",
                      name->name, scope->clause);
    return by_alias ? alias : column;
}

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

/* The unit in timestampadd(DAY, 1, t) and its kin is a bare word, and no column. */
static bool starts_with_unit(const struct syntax *call) {
    static const char *const names[] = {"timestampadd", "timestampdiff", "dateadd",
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
    switch (syntax->kind) {
    case SYNTAX_LITERAL: return bind_literal(scope->analysis, syntax);
    case SYNTAX_NUMBER: return bind_number(scope->analysis, syntax, false);
    case SYNTAX_NAME: return bind_name(scope, syntax);
    case SYNTAX_CASE: return bind_case(scope, syntax);
    case SYNTAX_CAST: return bind_cast(scope, syntax);
    case SYNTAX_OPERATOR: return bind_operator(scope, syntax);
    case SYNTAX_CALL:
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
    expression value = bind_any(scope, syntax);
    if (!value || (value->depth <= MAX_NESTING && value->size <= MAX_EXPRESSION_SIZE)) return value;
    return refuse(&scope->analysis->text, syntax->span,
                  "this expression is too large; the limits are %d levels and %d operations",
                  MAX_NESTING, MAX_EXPRESSION_SIZE);
}

/* With only the casts that need not be written. */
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
    complain(&analysis->text, span, "%s", error.message);
    return false;
}

bool bind_integer(struct analysis *analysis, const struct syntax *syntax, const char *clause,
                  int64_t *integer) {
    expression bound = bind_as(&(struct scope){analysis, .clause = clause}, syntax, RDD_BIGINT);
    rdd_value value;
    if (!bound || !compute_constant(analysis, bound, syntax->span, &value)) return false;
    if (value.type == RDD_VOID)
        complain(&analysis->text, syntax->span, "%s cannot take NULL", clause);
    *integer = value.bigint;
    return value.type != RDD_VOID;
}
