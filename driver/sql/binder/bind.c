/* From an expression's syntax to its meaning: names, numbers, CASE, CAST and intervals. */
#include "driver/sql/binder/analysis.h"

#include <inttypes.h>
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
        found = plan_term(scope->analysis->text.arena, input->plan, i).value;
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

static expression bind_name(const struct scope *scope, const struct syntax *name) {
    bool several_columns = false, several_aliases = false;
    expression column = find_column(scope, name, &several_columns);
    expression alias = find_alias(scope, name, &several_aliases);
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

/* ---- Numbers ---- */

/* Spark's literals are decimals, so 0.06 + 0.01 is exactly 0.07. We work such sums out exactly too,
 * and only then round to DOUBLE. */
struct decimal {
    int64_t digits;
    int scale;
};

static bool parse_literal(const char *text, struct decimal *number) {
    const char *point = strchr(text, '.');
    *number = (struct decimal){0, point ? (int)strlen(point + 1) : 0};
    for (; *text; text++) {
        if (text == point) continue;
        if (*text < '0' || *text > '9' ||
            __builtin_mul_overflow(number->digits, 10, &number->digits) ||
            __builtin_add_overflow(number->digits, *text - '0', &number->digits))
            return false;
    }
    return true;
}

static bool rescale(struct decimal *number, int scale) {
    for (; number->scale < scale; number->scale++)
        if (__builtin_mul_overflow(number->digits, 10, &number->digits)) return false;
    return true;
}

static bool exact_value(const struct syntax *syntax, struct decimal *result) {
    enum { MAX_SCALE = 38, MAX_DEPTH = 16 };
    if (syntax->kind == SYNTAX_NUMBER)
        return parse_literal(syntax->name, result) && result->scale <= MAX_SCALE;
    if (syntax->kind != SYNTAX_OPERATOR || syntax->depth > MAX_DEPTH) return false;
    bool negative = same_name(syntax->name, "negative");
    if (!negative && !strchr("+-*", syntax->name[0])) return false;
    struct decimal left = {0}, right;
    if (!negative && !exact_value(syntax->children.first, &left)) return false;
    if (!exact_value(syntax->children.last, &right)) return false;
    if (syntax->name[0] == '*') {
        result->scale = left.scale + right.scale;
        return result->scale <= MAX_SCALE &&
               !__builtin_mul_overflow(left.digits, right.digits, &result->digits);
    }
    result->scale = MAX(left.scale, right.scale);
    if (!rescale(&left, result->scale) || !rescale(&right, result->scale)) return false;
    return syntax->name[0] == '+'
               ? !__builtin_add_overflow(left.digits, right.digits, &result->digits)
               : !__builtin_sub_overflow(left.digits, right.digits, &result->digits);
}

static expression bind_decimal(struct arena *arena, struct decimal number) {
    char text[2 * RDD_NUMBER_SIZE];
    double real = 0;
    snprintf(text, sizeof text, "%" PRId64 "e-%d", number.digits, number.scale);
    rdd_parse_f64(rdd_text(text), &real);
    return expression_constant(arena, rdd_double(real));
}

/* The suffixes L and D name the type. */
static expression bind_number(struct analysis *analysis, const struct syntax *number,
                              bool negative) {
    char *signed_text = xformat("%s%s", negative ? "-" : "", number->name);
    rdd_bytes text = rdd_text(signed_text);
    int suffix = text.data[text.size - 1] | 32;
    text.size -= suffix == 'l' || suffix == 'd';
    bool whole = suffix == 'l' || (suffix != 'd' && !strpbrk(signed_text, ".eE"));
    rdd_value value = {.type = whole ? RDD_BIGINT : RDD_DOUBLE};
    bool valid = whole ? rdd_parse_i64(text, &value.bigint)
                       : rdd_parse_f64(text, &value.real) && isfinite(value.real);
    free(signed_text);
    if (valid) return expression_constant(analysis->text.arena, value);
    return refuse(&analysis->text, number->span, "this is not a number that fits %s",
                  rdd_sql_type_name(value.type));
}

/* ---- Expressions with parts ---- */

static expression *bind_children(const struct scope *scope, const struct syntax *parent) {
    expression *values =
        ARENA_ARRAY(scope->analysis->text.arena, expression, parent->children.count + 1);
    uint32_t count = 0;
    syntax_each (child, parent->children)
        if (!(values[count++] = bind_expression(scope, child))) return NULL;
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

/* NULL unless the operator adds an interval to a date, or takes one from it. */
static const struct syntax *interval_in(const struct syntax *syntax) {
    const struct syntax *first = syntax->children.first, *last = syntax->children.last;
    if (syntax->name[0] != '+' && syntax->name[0] != '-') return NULL;
    if (last->kind == SYNTAX_INTERVAL) return last;
    return syntax->name[0] == '+' && first->kind == SYNTAX_INTERVAL ? first : NULL;
}

static expression bind_shift(const struct scope *scope, const struct syntax *syntax,
                             const struct syntax *interval) {
    const struct sql_text *text = &scope->analysis->text;
    const struct syntax *other = interval->next ? interval->next : syntax->children.first;
    expression date = bind_expression(scope, other);
    int64_t amount = syntax->name[0] == '-' ? -interval->value.bigint : interval->value.bigint;
    expression shifted =
        CALL(text->arena, same_name(interval->name, "day") ? "date_add" : "add_months", date,
             expression_constant(text->arena, rdd_bigint(amount)));
    return shifted ? shifted : refuse(text, other->span, "an INTERVAL needs a DATE here");
}

static expression bind_call(const struct scope *scope, const struct syntax *call) {
    if (call->flags & SYNTAX_DISTINCT)
        return refuse(&scope->analysis->text, call->span,
                      "DISTINCT is only for count, sum, avg, min and max");
    expression *arguments = bind_children(scope, call);
    return arguments ? bind_function(scope->analysis, call, arguments) : NULL;
}

static expression bind_operator(const struct scope *scope, const struct syntax *syntax) {
    struct decimal exact;
    if (same_name(syntax->name, "negative") && syntax->children.first->kind == SYNTAX_NUMBER)
        return bind_number(scope->analysis, syntax->children.first, true);
    if (exact_value(syntax, &exact) && exact.scale)
        return bind_decimal(scope->analysis->text.arena, exact);
    const struct syntax *interval = interval_in(syntax);
    return interval ? bind_shift(scope, syntax, interval) : bind_call(scope, syntax);
}

static expression bind_any(const struct scope *scope, const struct syntax *syntax) {
    const struct sql_text *text = &scope->analysis->text;
    switch (syntax->kind) {
    case SYNTAX_LITERAL: return expression_constant(text->arena, syntax->value);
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
                      "an INTERVAL can only be added to a DATE or taken from one");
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
