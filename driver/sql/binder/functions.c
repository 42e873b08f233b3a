/* Finds the operation for an operator or function, and builds those that are made from others. */
#include "driver/sql/binder/analysis.h"

bool unify(struct arena *arena, expression *values, uint32_t count) {
    rdd_sql_type type = RDD_VOID;
    for (uint32_t i = 0; i < count; i++)
        if (!widen_type(&type, values[i]->type)) return false;
    for (uint32_t i = 0; i < count; i++) values[i] = expression_cast(arena, values[i], type, false);
    return true;
}

/* Returns NULL if the types do not suit. */
typedef expression composer(struct arena *arena, expression *in, uint32_t count);
#define COMPOSER(name) \
    static expression name(struct arena *arena, expression *in, RDD__UNUSED uint32_t count)

static expression text(struct arena *arena, const char *characters) {
    return expression_constant(arena, rdd_string(characters));
}

COMPOSER(between) {
    return CALL(arena, "and", CALL(arena, ">=", in[0], in[1]), CALL(arena, "<=", in[0], in[2]));
}
COMPOSER(is_not_null) { return CALL(arena, "not", CALL(arena, "isnull", in[0])); }
COMPOSER(ilike) {
    return CALL(arena, "like", CALL(arena, "lower", in[0]), CALL(arena, "lower", in[1]));
}
COMPOSER(is_nan) { return CALL(arena, "is true", CALL(arena, "isnan", in[0])); }
COMPOSER(try_divide) { return expression_call(arena, "/", in, 2, true); }
COMPOSER(to_boolean) { return expression_cast(arena, in[0], RDD_BOOLEAN, false); }
COMPOSER(to_bigint) { return expression_cast(arena, in[0], RDD_BIGINT, false); }
COMPOSER(to_double) { return expression_cast(arena, in[0], RDD_DOUBLE, false); }
COMPOSER(to_string) { return expression_cast(arena, in[0], RDD_STRING, false); }
COMPOSER(to_date) { return expression_cast(arena, in[0], RDD_DATE, false); }

COMPOSER(coalesce) {
    return unify(arena, in, count) ? expression_chain(arena, "coalesce", in, count) : NULL;
}

COMPOSER(concat) {
    return count > 1 ? expression_chain(arena, "concat", in, count) : to_string(arena, in, 1);
}

/* Puts the separator before each value that is not NULL, then cuts the first one off. */
COMPOSER(concat_ws) {
    for (uint32_t i = 1; i < count; i++)
        in[i] = CALL(arena, "coalesce", CALL(arena, "concat", in[0], in[i]), text(arena, ""));
    expression start =
        CALL(arena, "+", CALL(arena, "length", in[0]), expression_constant(arena, rdd_bigint(1)));
    return CALL(arena, "substring", expression_chain(arena, "concat", in + 1, count - 1), start);
}

COMPOSER(null_if) {
    return CALL(arena, "if", CALL(arena, "=", in[0], in[1]), expression_null(arena, in[0]->type),
                in[0]);
}

COMPOSER(null_safe_equal) {
    expression both_null =
        CALL(arena, "and", CALL(arena, "isnull", in[0]), CALL(arena, "isnull", in[1]));
    return CALL(arena, "coalesce", CALL(arena, "=", in[0], in[1]), both_null);
}

/* The value that `comparison` prefers, passing over NULLs. */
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

/* Whether `value` is among constants, by one look in a table. */
static expression in_set(struct arena *arena, expression value, const rdd_bytes *cells,
                         uint32_t count) {
    struct buffer set = {0};
    encode_set(cells, count, &set);
    rdd_value encoded = {RDD_STRING, .string = {arena_copy(arena, set.data, set.size), set.size}};
    buffer_fini(&set);
    return CALL(arena, "in set", value, expression_constant(arena, encoded));
}

/* A set compares bytes, which would tell 0.0 from -0.0. */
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
    if (cell_count) tests[test_count++] = in_set(arena, in[0], cells, cell_count);
    return expression_chain(arena, "or", tests, test_count);
}

enum { ANY = INT32_MAX };

/* clang-format off */
static const struct composite {
    const char *name;
    composer *compose;
    uint32_t least, most;
} composites[] = {
    {"between", between, 3, 3}, {"in", in_list, 2, ANY}, {"<=>", null_safe_equal, 2, 2},
    {"ilike", ilike, 2, 2}, {"isnotnull", is_not_null, 1, 1}, {"isnan", is_nan, 1, 1},
    {"coalesce", coalesce, 1, ANY}, {"ifnull", coalesce, 2, 2}, {"nvl", coalesce, 2, 2},
    {"nullif", null_if, 2, 2}, {"greatest", greatest, 2, 64}, {"least", least, 2, 64},
    {"concat", concat, 1, ANY}, {"concat_ws", concat_ws, 2, ANY}, {"try_divide", try_divide, 2, 2},
    {"boolean", to_boolean, 1, 1}, {"bigint", to_bigint, 1, 1}, {"double", to_double, 1, 1},
    {"string", to_string, 1, 1}, {"date", to_date, 1, 1}, {"to_date", to_date, 1, 1},
};

static const char *const synonyms[][2] = {
    {"==", "="}, {"!=", "<>"}, {"||", "concat"}, {"mod", "%"}, {"pow", "power"}, {"ceiling", "ceil"},
    {"signum", "sign"}, {"substr", "substring"}, {"len", "length"}, {"char_length", "length"},
    {"character_length", "length"}, {"ucase", "upper"}, {"lcase", "lower"}, {"position", "locate"},
    {"dayofmonth", "day"}, {"dow", "dayofweek"}, {"doy", "dayofyear"}, {"date_diff", "datediff"},
    {"week", "weekofyear"},
};
/* clang-format on */

expression refuse_arguments(struct analysis *analysis, const struct syntax *call,
                            const expression *arguments) {
    struct buffer types = {0};
    buffer_printf(&types, "(");
    for (uint32_t i = 0; i < MIN(call->children.count, 12); i++)
        buffer_printf(&types, "%s%s", i ? ", " : "", rdd_sql_type_name(arguments[i]->type));
    complain(&analysis->text, call->span, "%s does not take %s); check the arguments, or CAST them",
             call->name, types.data);
    buffer_fini(&types);
    return NULL;
}

/* A backslash that escapes nothing was probably meant as itself, and would be dropped. */
static bool has_stray_escape(expression pattern) {
    if (pattern->value.type != RDD_STRING) return false;
    rdd_bytes text = pattern->value.string;
    for (size_t at = 0; at < text.size; at++) {
        if (text.data[at] != '\\') continue;
        if (++at == text.size || !text.data[at] || !strchr("%_\\", text.data[at])) return true;
    }
    return false;
}

expression bind_function(struct analysis *analysis, const struct syntax *call,
                         const expression *arguments) {
    struct arena *arena = analysis->text.arena;
    const char *name = call->name;
    uint32_t count = call->children.count;
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (same_name(name, synonyms[i][0])) name = synonyms[i][1];
    if ((same_name(name, "like") || same_name(name, "ilike")) && count == 2 &&
        has_stray_escape(arguments[1]))
        return refuse(&analysis->text, call->children.last->span,
                      "a backslash in a pattern escapes only %%, _ and a backslash; "
                      "write four of them to match one");

    for (const struct composite *each = composites; each < composites + COUNT_OF(composites);
         each++) {
        if (!same_name(name, each->name)) continue;
        expression *copies =
            memcpy(ARENA_ARRAY(arena, expression, count), arguments, count * sizeof(expression));
        expression made = count >= each->least && count <= each->most
                              ? each->compose(arena, copies, count)
                              : NULL;
        return made ? made : refuse_arguments(analysis, call, arguments);
    }
    /* An operation with a space in its name is internal. */
    for (const struct operation *each = operation_next(NULL); each; each = operation_next(each)) {
        if (!same_name(name, each->name) || strchr(name, ' ')) continue;
        expression made = expression_call(arena, each->name, arguments, count, false);
        return made ? made : refuse_arguments(analysis, call, arguments);
    }
    return refuse(&analysis->text, call->span, "the function %.100s is not supported", name);
}
