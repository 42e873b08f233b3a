/* Feeds tokens to the grammar, and builds the tree for its actions. */
#include "driver/sql/parser/parser.h"

#include "generated/grammar.h"

#include <rdd/text.h>

void *parser_copy(struct parser *parser, const void *value, size_t size) {
    return memcpy(arena_new(parser->text->arena, size), value, size);
}

struct syntax_list list_joined(struct syntax_list first, struct syntax_list second) {
    if (!first.count || !second.count) return first.count ? first : second;
    first.last->next = second.first;
    return (struct syntax_list){first.first, second.last, first.count + second.count};
}

struct syntax_list list_with(struct syntax_list list, struct syntax *item) {
    return list_joined(list, (struct syntax_list){item, item, item != NULL});
}

struct syntax_list list_of(struct syntax *first, struct syntax *second) {
    return list_with(list_with((struct syntax_list){0}, first), second);
}

struct syntax *syntax_parent(struct parser *parser, enum syntax_kind kind, const char *name,
                             struct span span, struct syntax_list children) {
    uint32_t depth = 0;
    syntax_each (child, children) depth = MAX(depth, child->depth + 1);
    if (depth > MAX_NESTING) parser_too_deep(parser);
    return PARSED(syntax, kind, .span = span, .name = name, .depth = depth, .children = children);
}

struct syntax *syntax_leaf(struct parser *parser, enum syntax_kind kind, struct token token) {
    return PARSED(syntax, kind, .span = token.span, .name = token_text(parser->text, token).data);
}

struct syntax *syntax_literal(struct parser *parser, rdd_value value, struct span span) {
    return PARSED(syntax, SYNTAX_LITERAL, .span = span, .value = value);
}

struct syntax *syntax_binary(struct parser *parser, const char *name, struct syntax *left,
                             struct syntax *right) {
    return syntax_parent(parser, SYNTAX_OPERATOR, name, span_over(left->span, right->span),
                         list_of(left, right));
}

struct syntax *syntax_test(struct parser *parser, const char *test, bool negated,
                           struct syntax *subject, struct syntax_list rest, struct span end) {
    struct span span = span_over(subject->span, end);
    struct syntax_list operands = list_joined(list_of(subject, NULL), rest);
    struct syntax *made = syntax_parent(parser, SYNTAX_OPERATOR, test, span, operands);
    return negated ? syntax_parent(parser, SYNTAX_OPERATOR, "not", span, list_of(made, NULL))
                   : made;
}

static bool picks_a_value(const char *name) {
    return same_name(name, "first") || same_name(name, "last") || same_name(name, "any_value");
}

struct syntax *syntax_call(struct parser *parser, const char *name, struct span span,
                           struct syntax_list arguments) {
    struct syntax *call = syntax_parent(parser, SYNTAX_CALL, name, span, arguments);
    /* In first(a + f(b) IGNORE NULLS), the grammar has given the option to f. */
    for (struct syntax *last = arguments.last; last && picks_a_value(name);
         last = last->children.last)
        call->flags |= last->flags & SYNTAX_IGNORE_NULLS && !last->window ? SYNTAX_IGNORE_NULLS : 0;
    return call;
}

struct syntax *syntax_subquery(struct parser *parser, const char *use, struct span start,
                               struct syntax_list children, const struct query *query) {
    struct syntax *made =
        syntax_parent(parser, SYNTAX_SUBQUERY, use, span_over(start, query->span), children);
    made->query = query;
    return made;
}

void syntax_set_window(struct parser *parser, struct syntax *call,
                       const struct window_syntax *window) {
    call->window = window;
    call->span = span_over(call->span, window->span);
    syntax_each (key, window->partition_by) call->depth = MAX(call->depth, key->depth + 1);
    syntax_each (key, window->order_by) call->depth = MAX(call->depth, key->depth + 1);
    if (call->depth > MAX_NESTING) parser_too_deep(parser);
}

static struct from *from_query(struct parser *parser, const struct query *query) {
    return PARSED(from, FROM_QUERY, query->span, .query = query);
}

/* Makes SELECT * FROM (query), to which a clause can be added although `query` already has one. */
static struct query *as_subquery(struct parser *parser, const struct query *query) {
    return PARSED(query, query->span, .from = from_query(parser, query));
}

static bool has_ending(const struct query *query) {
    return query->order_by.count || query->limit || query->offset;
}

struct query *query_ending(struct parser *parser, struct query *query, const struct query *ending) {
    if (has_ending(query)) query = as_subquery(parser, query);
    query->order_by = ending->order_by;
    query->limit = ending->limit;
    query->offset = ending->offset;
    return query;
}

struct query *query_with(struct parser *parser, struct syntax_list with, struct query *query) {
    if (query->with.count) query = as_subquery(parser, query);
    query->with = with;
    return query;
}

/* If the query is a UNION, INTERSECT or EXCEPT with no other clause, returns that; otherwise NULL.
 */
static const struct from *sole_set_operation(const struct query *query) {
    bool is_bare =
        query->from && query->from->kind == FROM_SET && !has_ending(query) && !query->with.count;
    return is_bare ? query->from : NULL;
}

struct query *query_set(struct parser *parser, struct token operation, bool all, struct query *left,
                        struct query *right) {
    enum set_operator kind = operation.kind == TOKEN_UNION    ? SET_UNION
                             : operation.kind == TOKEN_EXCEPT ? SET_EXCEPT
                                                              : SET_INTERSECT;
    struct from *first = sole_set_operation(left) ? parser_copy(parser, left->from, sizeof *first)
                                                  : from_query(parser, left);
    /* In a chain of UNIONs, only the last needs to remove duplicates. */
    if (first->kind == FROM_SET && first->set_operator == SET_UNION && !all) first->all = true;
    return PARSED(query, left->span,
                  .from =
                      PARSED(from, FROM_SET, operation.span, .left = first,
                             .right = from_query(parser, right), .set_operator = kind, .all = all));
}

static rdd_bytes spelling(const struct parser *parser, struct span span) {
    return (rdd_bytes){parser->text->text.data + span.start, MIN(span.end - span.start, 60)};
}

struct syntax *syntax_like(struct parser *parser, struct token like, bool negated,
                           struct syntax *subject, struct syntax *pattern) {
    const char *test = like.kind == TOKEN_LIKE ? "like" : "ilike";
    const char *word = pattern->kind == SYNTAX_CALL ? pattern->name : "";
    bool all = same_name(word, "all");
    if (!all && !same_name(word, "any") && !same_name(word, "some"))
        return syntax_test(parser, test, negated, subject, list_of(pattern, NULL), pattern->span);
    /* NOT LIKE ALL (...) is the negation of LIKE ANY (...), and NOT LIKE ANY that of LIKE ALL. */
    test = arena_format(parser->text->arena, "%s %s", test, all != negated ? "all" : "any");
    return syntax_test(parser, test, negated, subject, pattern->children, pattern->span);
}

/* Returns 0 for BOTH, 1 for LEADING, 2 for TRAILING, and -1 for any other word. */
static int trimmed_side(const char *word) {
    static const char *const sides[] = {"both", "leading", "trailing"};
    int side = COUNT_OF(sides) - 1;
    while (side >= 0 && !(word && same_name(word, sides[side]))) side--;
    return side;
}

struct syntax *syntax_call_with_from(struct parser *parser, const char *name, struct span span,
                                     struct syntax *first, struct syntax_list rest) {
    static const char *const of_spaces[] = {"trim", "ltrim", "rtrim"};
    static const char *const of_others[] = {"btrim", "trim_leading", "trim_trailing"};
    if (same_name(name, "trim") && rest.count == 1) {
        int side = trimmed_side(first->name);
        if (side >= 0 && first->kind == SYNTAX_NAME)
            return syntax_parent(parser, SYNTAX_CALL, of_spaces[side], span, rest);
        return syntax_parent(parser, SYNTAX_CALL, of_others[MAX(side, 0)], span,
                             list_with(rest, first));
    }
    if (!same_name(name, "substring") && !same_name(name, "substr"))
        parser_unsupported(parser, span,
                           "FROM in a function other than substring, trim and extract");
    return syntax_parent(parser, SYNTAX_CALL, name, span, list_joined(list_of(first, NULL), rest));
}

/* RDD_VOID if `word` names no type. */
static rdd_sql_type type_named(rdd_bytes word) {
    /* clang-format off */
    static const struct {
        const char *name;
        rdd_sql_type type;
    } types[] = {
        {"boolean", RDD_BOOLEAN}, {"bigint", RDD_BIGINT}, {"long", RDD_BIGINT}, {"int", RDD_BIGINT},
        {"integer", RDD_BIGINT}, {"smallint", RDD_BIGINT}, {"short", RDD_BIGINT},
        {"tinyint", RDD_BIGINT}, {"byte", RDD_BIGINT}, {"double", RDD_DOUBLE}, {"float", RDD_DOUBLE},
        {"real", RDD_DOUBLE}, {"decimal", RDD_DECIMAL}, {"dec", RDD_DECIMAL}, {"numeric", RDD_DECIMAL},
        {"string", RDD_STRING}, {"varchar", RDD_STRING}, {"char", RDD_STRING}, {"date", RDD_DATE},
        {"timestamp", RDD_TIMESTAMP}, {"timestamp_ntz", RDD_TIMESTAMP}, {"timestamp_ltz", RDD_TIMESTAMP},
    };
    /* clang-format on */
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (is_word(word, types[i].name)) return types[i].type;
    return RDD_VOID;
}

rdd_sql_type syntax_type(struct parser *parser, struct token name, const struct token *precision,
                         const struct token *scale) {
    rdd_bytes word = spelling(parser, name.span);
    rdd_sql_type type = type_named(word);
    if (!type)
        report_error(
            parser->text, name.span,
            "the type %.*s is not supported; use BOOLEAN, BIGINT, DOUBLE, DECIMAL, STRING, DATE "
            "or TIMESTAMP",
            (int)word.size, word.data);
    if (type != RDD_DECIMAL) return type ? type : RDD_STRING;
    int64_t digits = 10, after_point = 0;
    if ((!precision || rdd_parse_i64(spelling(parser, precision->span), &digits)) &&
        (!scale || rdd_parse_i64(spelling(parser, scale->span), &after_point)) && digits >= 1 &&
        digits <= MAX_PRECISION && after_point <= digits)
        return RDD_DECIMAL_OF(digits, after_point);
    report_error(
        parser->text, name.span,
        "a DECIMAL has a precision of 1 to %d digits, and a scale of at most its precision",
        MAX_PRECISION);
    return RDD_STRING;
}

struct syntax *syntax_typed_literal(struct parser *parser, struct token type, struct token string) {
    struct span span = span_over(type.span, string.span);
    struct syntax *literal = syntax_literal(
        parser, (rdd_value){RDD_STRING, .string = token_text(parser->text, string)}, span);
    literal->name = token_text(parser->text, type).data;
    literal->type = type_named(rdd_text(literal->name));
    /* The start of trim(BOTH 'x' FROM s) looks the same, until its FROM. */
    bool starts_trim = trimmed_side(literal->name) >= 0 &&
                       next_token(parser->text->text, span.end).kind == TOKEN_FROM;
    if (!starts_trim && literal->type != RDD_DATE && literal->type != RDD_TIMESTAMP)
        report_error(
            parser->text, span,
            "%.60s '...' is not supported; only DATE and TIMESTAMP may come before a string",
            literal->name);
    return literal;
}

void parser_unsupported(struct parser *parser, struct span span, const char *what) {
    report_error(parser->text, span, "%s is not supported", what);
}

void parser_too_deep(struct parser *parser) {
    report_error(parser->text, parser->token.span,
                 "this is nested too deeply; the limit is %d levels", MAX_NESTING);
}

void parser_syntax_error(struct parser *parser) {
    struct token token = parser->token;
    rdd_bytes word = spelling(parser, token.span);
    int size = (int)word.size;
    if (token.kind == TOKEN_NONE_LEFT)
        report_error(parser->text, token.span, "syntax error: the text ends too soon");
    else if (token.kind == TOKEN_UNCLOSED)
        report_error(parser->text, token.span,
                     "syntax error: this quote or comment is never closed");
    else if (token.kind == TOKEN_UNKNOWN && word.data[0] == '[')
        parser_unsupported(parser, token.span, "a nested type, such as an array or a map,");
    else if (token.kind == TOKEN_FOREIGN)
        report_error(parser->text, token.span,
                     "%.*s is not supported; if it is a name, write `%.*s`", size, word.data, size,
                     word.data);
    else if (token.kind == TOKEN_WORD && parser->token_count == 1)
        report_error(parser->text, token.span, "%.*s statements are not supported", size,
                     word.data);
    else
        report_error(parser->text, token.span, "syntax error: %.*s cannot come here", size,
                     word.data);
}

static bool parse(struct parser *parser, int start) {
    const struct sql_text *text = parser->text;
    if (text->text.size > MAX_SQL_BYTES)
        return fail(text->error, "the SQL text has %zu bytes; the limit is %zu MiB",
                    text->text.size, MAX_SQL_BYTES / MIB);
    void *grammar = GrammarAlloc(xmalloc, parser);
    Grammar(grammar, start, parser->token);
    do {
        struct token *token = &parser->token;
        *token = next_token(text->text, token->span.end);
        if (token->kind == TOKEN_INTERVAL) *token = interval_token(text->text, *token);
        parser->token_count++;
        if (token->kind < 0)
            parser_syntax_error(parser);
        else
            Grammar(grammar, token->kind, *token);
    } while (parser->token.kind != TOKEN_NONE_LEFT && !error_is_set(text->error));
    GrammarFree(grammar, free);
    return !error_is_set(text->error);
}

const struct statement *parse_statement(const struct sql_text *text) {
    struct parser parser = {.text = text};
    return parse(&parser, TOKEN_A_STATEMENT) ? parser.statement : NULL;
}

bool parse_fragment(const struct sql_text *text, enum fragment fragment, struct syntax_list *list) {
    static const int starts[] = {[FRAGMENT_ITEMS] = TOKEN_SOME_ITEMS,
                                 [FRAGMENT_ORDER] = TOKEN_AN_ORDER,
                                 [FRAGMENT_COLUMNS] = TOKEN_SOME_COLUMNS,
                                 [FRAGMENT_OPTIONS] = TOKEN_SOME_OPTIONS};
    struct parser parser = {.text = text};
    bool parsed = parse(&parser, starts[fragment]);
    *list = parser.fragment;
    return parsed;
}
