/* Finds the operation for an operator or function, and builds those that are made from others. */
#include "driver/sql/binder/composite.h"

#include <math.h>

bool unify(struct arena *arena, expression *values, uint32_t count) {
    bool any_decimal = false;
    for (uint32_t i = 0; i < count; i++) any_decimal |= is_decimal(values[i]->type);
    rdd_sql_type type = RDD_VOID;
    for (uint32_t i = 0; i < count; i++)
        if (!widen_type(&type, any_decimal ? type_beside_decimals(values[i]) : values[i]->type))
            return false;
    for (uint32_t i = 0; i < count; i++) values[i] = expression_cast(arena, values[i], type, false);
    return true;
}

COMPOSER(between) {
    return CALL(arena, "and", CALL(arena, ">=", in[0], in[1]), CALL(arena, "<=", in[0], in[2]));
}
COMPOSER(is_not_null) { return CALL(arena, "not", CALL(arena, "isnull", in[0])); }
COMPOSER(is_nan) { return CALL(arena, "is true", CALL(arena, "isnan", in[0])); }
COMPOSER(try_add) { return expression_call(arena, "+", in, 2, true); }
COMPOSER(try_subtract) { return expression_call(arena, "-", in, 2, true); }
COMPOSER(try_multiply) { return expression_call(arena, "*", in, 2, true); }
COMPOSER(try_divide) { return expression_call(arena, "/", in, 2, true); }
COMPOSER(to_boolean) { return expression_cast(arena, in[0], RDD_BOOLEAN, false); }
COMPOSER(to_bigint) { return expression_cast(arena, in[0], RDD_BIGINT, false); }
COMPOSER(to_double) { return expression_cast(arena, in[0], RDD_DOUBLE, false); }
COMPOSER(to_decimal) { return expression_cast(arena, in[0], RDD_DECIMAL_OF(10, 0), false); }
COMPOSER(to_string) { return expression_cast(arena, in[0], RDD_STRING, false); }
COMPOSER(pi) { return expression_constant(arena, rdd_double(M_PI)); }
COMPOSER(degrees) {
    return CALL(arena, "*", in[0], expression_constant(arena, rdd_double(180 / M_PI)));
}
COMPOSER(radians) {
    return CALL(arena, "*", in[0], expression_constant(arena, rdd_double(M_PI / 180)));
}
COMPOSER(nvl2) { return CALL(arena, "if", CALL(arena, "isnull", in[0]), in[2], in[1]); }

COMPOSER(zero_if_null) { return CALL(arena, "coalesce", in[0], whole_constant(arena, 0)); }

COMPOSER(type_of) {
    return CALL(arena, "lower", text_constant(arena, rdd_sql_type_name(in[0]->type)));
}

COMPOSER(positive_modulo) {
    expression rest = CALL(arena, "%", in[0], in[1]);
    if (!rest || rest->type == RDD_BIGINT) return CALL(arena, "pmod", in[0], in[1]);
    expression wrapped = CALL(arena, "%", CALL(arena, "+", rest, in[1]), in[1]);
    return CALL(arena, "if", CALL(arena, "<", rest, whole_constant(arena, 0)),
                expression_cast(arena, wrapped, rest->type, false), rest);
}

COMPOSER(first_group) {
    return CALL(arena, "regexp_extract", in[0], in[1], whole_constant(arena, 1));
}

/* Matches the first argument with each of the others, and joins the results with "and" or "or". */
static expression like_several(struct arena *arena, expression *in, uint32_t count,
                               bool ignore_case, const char *joiner) {
    for (uint32_t i = 0; ignore_case && i < count; i++) in[i] = CALL(arena, "lower", in[i]);
    for (uint32_t i = 1; i < count; i++) in[i] = CALL(arena, "like", in[0], in[i]);
    return expression_chain(arena, joiner, in + 1, count - 1);
}

COMPOSER(like_all) { return like_several(arena, in, count, false, "and"); }
COMPOSER(like_any) { return like_several(arena, in, count, false, "or"); }
COMPOSER(ilike_all) { return like_several(arena, in, count, true, "and"); }
COMPOSER(ilike_any) { return like_several(arena, in, count, true, "or"); }

/* Rewrites a constant pattern, whose escape is another byte, with backslashes. */
static expression with_backslashes(struct arena *arena, expression pattern, expression escape) {
    if (pattern->value.type != RDD_STRING || escape->value.type != RDD_STRING ||
        escape->value.string.size != 1)
        return NULL;
    rdd_bytes text = pattern->value.string;
    char *start = arena_new(arena, 2 * text.size + 1), *to = start;
    for (size_t at = 0; at < text.size; at++) {
        bool escapes = text.data[at] == escape->value.string.data[0];
        if (escapes && ++at == text.size) return NULL;
        if (escapes || text.data[at] == '\\') *to++ = '\\';
        *to++ = text.data[at];
    }
    return expression_constant(arena,
                               (rdd_value){RDD_STRING, .string = {start, (size_t)(to - start)}});
}

COMPOSER(like_escaped) { return CALL(arena, "like", in[0], with_backslashes(arena, in[1], in[2])); }

COMPOSER(ilike) {
    if (count == 3) in[1] = with_backslashes(arena, in[1], in[2]);
    return ilike_any(arena, in, 2);
}

COMPOSER(coalesce) {
    return unify(arena, in, count) ? expression_chain(arena, "coalesce", in, count) : NULL;
}

COMPOSER(concat) {
    return count > 1 ? expression_chain(arena, "concat", in, count) : to_string(arena, in, 1);
}

/* Puts the separator before each value that is not NULL, then cuts the first one off. */
COMPOSER(concat_ws) {
    for (uint32_t i = 1; i < count; i++)
        in[i] =
            CALL(arena, "coalesce", CALL(arena, "concat", in[0], in[i]), text_constant(arena, ""));
    expression start = CALL(arena, "+", CALL(arena, "length", in[0]), whole_constant(arena, 1));
    return CALL(arena, "substring", expression_chain(arena, "concat", in + 1, count - 1), start);
}

COMPOSER(null_if) {
    return CALL(arena, "if", CALL(arena, "=", in[0], in[1]), expression_null(arena, in[0]->type),
                in[0]);
}

COMPOSER(null_safe_equal) { return expression_null_safe_equal(arena, in[0], in[1]); }

/* The greatest or least of the values that are not NULL, as `comparison` is >= or <=. */
static expression extreme(struct arena *arena, const expression *in, uint32_t count,
                          const char *comparison) {
    if (count == 1) return in[0];
    expression a = extreme(arena, in, count / 2, comparison);
    expression b = extreme(arena, in + count / 2, count - count / 2, comparison);
    expression wins = CALL(arena, "or", CALL(arena, "isnull", b), CALL(arena, comparison, a, b));
    return CALL(arena, "if", wins, a, b);
}

COMPOSER(greatest) { return unify(arena, in, count) ? extreme(arena, in, count, ">=") : NULL; }
COMPOSER(least) { return unify(arena, in, count) ? extreme(arena, in, count, "<=") : NULL; }

/* Whether an item of IN may go in a hash table. That compares bytes, so zeros and NaNs may not:
 * each has several forms that SQL counts as equal. */
static bool suits_set(expression item) {
    return item->value.type != RDD_VOID &&
           (item->type != RDD_DOUBLE || (item->value.real < 0 || item->value.real > 0));
}

COMPOSER(in_list) {
    enum { LONGEST_CHAIN = 8 };
    if (!unify(arena, in, count)) return NULL;
    rdd_bytes *cells = ARENA_ARRAY(arena, rdd_bytes, count);
    expression *tests = ARENA_ARRAY(arena, expression, count);
    uint32_t cell_count = 0, test_count = 0;
    for (uint32_t i = 1; i < count; i++) {
        if (count > LONGEST_CHAIN && suits_set(in[i]))
            cells[cell_count++] = value_cell(&in[i]->value);
        else
            tests[test_count++] = CALL(arena, "=", in[0], in[i]);
    }
    if (cell_count) tests[test_count++] = expression_in_set(arena, in[0], cells, cell_count);
    return expression_chain(arena, "or", tests, test_count);
}

/* clang-format off */
static const struct composite composites[] = {
    {"between", between, 3, 3}, {"in", in_list, 2, ANY_NUMBER}, {"<=>", null_safe_equal, 2, 2},
    {"like", like_escaped, 3, 3}, {"ilike", ilike, 2, 3},
    {"like all", like_all, 2, ANY_NUMBER}, {"like any", like_any, 2, ANY_NUMBER},
    {"ilike all", ilike_all, 2, ANY_NUMBER}, {"ilike any", ilike_any, 2, ANY_NUMBER},
    {"isnotnull", is_not_null, 1, 1}, {"isnan", is_nan, 1, 1},
    {"coalesce", coalesce, 1, ANY_NUMBER}, {"ifnull", coalesce, 2, 2}, {"nvl", coalesce, 2, 2},
    {"nvl2", nvl2, 3, 3}, {"nullif", null_if, 2, 2}, {"zeroifnull", zero_if_null, 1, 1},
    {"greatest", greatest, 2, 64}, {"least", least, 2, 64},
    {"concat", concat, 1, ANY_NUMBER}, {"concat_ws", concat_ws, 2, ANY_NUMBER},
    {"regexp_extract", first_group, 2, 2}, {"pmod", positive_modulo, 2, 2},
    {"try_add", try_add, 2, 2}, {"try_subtract", try_subtract, 2, 2},
    {"try_multiply", try_multiply, 2, 2}, {"try_divide", try_divide, 2, 2},
    {"pi", pi, 0, 0}, {"degrees", degrees, 1, 1}, {"radians", radians, 1, 1},
    {"boolean", to_boolean, 1, 1}, {"bigint", to_bigint, 1, 1}, {"double", to_double, 1, 1},
    {"decimal", to_decimal, 1, 1}, {"string", to_string, 1, 1}, {"typeof", type_of, 1, 1},
    {0},
};

static const char *const synonyms[][2] = {
    {"==", "="}, {"!=", "<>"}, {"||", "concat"}, {"mod", "%"}, {"pow", "power"}, {"ceiling", "ceil"},
    {"signum", "sign"}, {"substr", "substring"}, {"len", "length"}, {"char_length", "length"},
    {"character_length", "length"}, {"ucase", "upper"}, {"lcase", "lower"}, {"position", "locate"},
    {"dayofmonth", "day"}, {"dow", "dayofweek"}, {"doy", "dayofyear"}, {"date_diff", "datediff"},
    {"week", "weekofyear"}, {"dateadd", "date_add"}, {"datepart", "date_part"}, {"char", "chr"},
    {"regexp", "rlike"}, {"regexp_like", "rlike"}, {"equal_null", "<=>"}, {"int", "bigint"},
    {"smallint", "bigint"}, {"tinyint", "bigint"}, {"float", "double"},
    {"timediff", "timestampdiff"}, {"to_timestamp_ltz", "to_timestamp"},
};
/* clang-format on */

expression refuse_arguments(struct analysis *analysis, const struct syntax *call,
                            const expression *arguments) {
    struct buffer types = {0};
    buffer_printf(&types, "(");
    for (uint32_t i = 0; i < MIN(call->children.count, 12); i++)
        buffer_printf(&types, "%s%s", i ? ", " : "", rdd_sql_type_name(arguments[i]->type));
    bool subtracts_times =
        same_name(call->name, "-") &&
        (arguments[0]->type == RDD_TIMESTAMP || arguments[1]->type == RDD_TIMESTAMP) &&
        arguments[1]->type != RDD_BIGINT;
    report_error(&analysis->text, call->span, "%s does not take %s); %s", call->name, types.data,
                 subtracts_times
                     ? "timestampdiff(SECOND, earlier, later) gives the time between them"
                     : "check the arguments, or CAST them");
    buffer_fini(&types);
    return NULL;
}

/* Whether a constant LIKE pattern has a backslash that escapes nothing. It was probably meant to
 * stand for itself, but matching would drop it, so the query is refused. */
static bool has_stray_escape(expression pattern) {
    if (pattern->value.type != RDD_STRING) return false;
    rdd_bytes text = pattern->value.string;
    for (size_t at = 0; at < text.size; at++) {
        if (text.data[at] != '\\') continue;
        if (++at == text.size || !text.data[at] || !strchr("%_\\", text.data[at])) return true;
    }
    return false;
}

static const struct composite *composite_named(const char *name) {
    const struct composite *const tables[] = {composites, time_composites};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct composite *each = tables[i]; each->name; each++)
            if (same_name(name, each->name)) return each;
    return NULL;
}

/* Unlike operation_named, this ignores case, and passes over internal operations. */
static const struct operation *public_operation(const char *name) {
    for (const struct operation *each = operation_next(NULL); each; each = operation_next(each))
        if (same_name(name, each->name) && !strchr(name, ' ')) return each;
    return NULL;
}

static expression bind_extract(struct analysis *analysis, const struct syntax *call,
                               expression time) {
    struct arena *arena = analysis->text.arena;
    expression in[] = {text_constant(arena, call->name), time};
    expression made = composite_named("date_part")->compose(arena, in, COUNT_OF(in));
    if (made) return made;
    return refuse(&analysis->text, call->span, "%.100s cannot be extracted from a %s", call->name,
                  rdd_sql_type_name(time->type));
}

expression bind_function(struct analysis *analysis, const struct syntax *call,
                         const expression *arguments) {
    if (call->flags & SYNTAX_EXTRACT) return bind_extract(analysis, call, arguments[0]);
    struct arena *arena = analysis->text.arena;
    const char *name = call->name;
    uint32_t count = call->children.count;
    const struct user_function *registered =
        call->kind == SYNTAX_CALL
            ? function_registry_find(analysis->functions, name, analysis->workspace)
            : NULL;
    if (registered) {
        expression made = expression_user_call(arena, registered, arguments, count);
        return made ? made : refuse_arguments(analysis, call, arguments);
    }
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (same_name(name, synonyms[i][0])) name = synonyms[i][1];
    if ((same_name(name, "like") || same_name(name, "ilike")) && count == 2 &&
        has_stray_escape(arguments[1]))
        return refuse(&analysis->text, call->children.last->span,
                      "a backslash in a pattern escapes only %%, _ and a backslash; "
                      "write four of them to match one");

    const struct composite *composite = composite_named(name);
    const struct operation *operation = public_operation(name);
    expression made = NULL;
    if (composite && count >= composite->least && count <= composite->most) {
        expression *copies = ARENA_ARRAY(arena, expression, count + 1);
        made = composite->compose(arena, memcpy(copies, arguments, count * sizeof *copies), count);
    } else if (operation) {
        made = expression_call(arena, operation->name, arguments, count, false);
    } else if (!composite) {
        return refuse(&analysis->text, call->span, "the function %.100s is not supported", name);
    }
    return made ? made : refuse_arguments(analysis, call, arguments);
}
