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

static rdd_bytes spelling(const struct parser *parser, struct span span) {
    return (rdd_bytes){parser->text->text.data + span.start, MIN(span.end - span.start, 60)};
}

rdd_sql_type syntax_type(struct parser *parser, struct token name) {
    static const struct {
        const char *name;
        rdd_sql_type type;
    } types[] = {{"boolean", RDD_BOOLEAN}, {"bigint", RDD_BIGINT},  {"long", RDD_BIGINT},
                 {"int", RDD_BIGINT},      {"integer", RDD_BIGINT}, {"double", RDD_DOUBLE},
                 {"string", RDD_STRING},   {"varchar", RDD_STRING}, {"date", RDD_DATE}};
    rdd_bytes word = spelling(parser, name.span);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (is_word(word, types[i].name)) return types[i].type;
    complain(parser->text, name.span,
             "the type %.*s is not supported; use BOOLEAN, BIGINT, DOUBLE, STRING or DATE",
             (int)word.size, word.data);
    return RDD_STRING;
}

struct syntax *syntax_typed_literal(struct parser *parser, struct token type, struct token string) {
    rdd_value date = {.type = RDD_DATE};
    struct span span = span_over(type.span, string.span);
    rdd_bytes word = spelling(parser, type.span);
    if (is_word(word, "both") || is_word(word, "leading") || is_word(word, "trailing"))
        parser_unsupported(parser, span, "trimming anything but spaces");
    else if (!is_word(word, "date"))
        complain(parser->text, span,
                 "%.*s '...' is not supported; only DATE may come before a string", (int)word.size,
                 word.data);
    else if (!parse_date(token_text(parser->text, string), &date.date))
        complain(parser->text, span, "this is not a date of the form YYYY-MM-DD");
    return syntax_literal(parser, date, span);
}

/* A unit in days, or else in months. */
static const struct unit {
    const char *name;
    int64_t days, months;
} units[] = {{"day", 1, 0}, {"week", 7, 0}, {"month", 0, 1}, {"year", 0, 12}};

static const struct unit *unit_named(rdd_bytes word) {
    if (word.size && (word.data[word.size - 1] | 32) == 's') word.size--;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (is_word(word, units[i].name)) return &units[i];
    return NULL;
}

struct syntax *syntax_interval(struct parser *parser, struct span start, struct token amount,
                               const struct token *unit_token) {
    struct span span = span_over(start, unit_token ? unit_token->span : amount.span);
    struct syntax *interval = PARSED(syntax, SYNTAX_INTERVAL, .span = span, .name = "day");
    rdd_bytes text = token_text(parser->text, amount), digits = {"", 0};
    rdd_next_field(&text, &digits);
    text = rdd_trim(text);
    const struct unit *unit = unit_named(unit_token ? spelling(parser, unit_token->span) : text);
    int64_t count;
    if (!unit || (unit_token && text.size) || !rdd_parse_i64(digits, &count) || count < INT32_MIN ||
        count > INT32_MAX) {
        parser_unsupported(parser, span,
                           "an INTERVAL other than of whole days, weeks, months or years");
        return interval;
    }
    interval->name = unit->days ? "day" : "month";
    interval->value = rdd_bigint(count * (unit->days + unit->months));
    return interval;
}

void parser_unsupported(struct parser *parser, struct span span, const char *what) {
    complain(parser->text, span, "%s is not supported", what);
}

void parser_too_deep(struct parser *parser) {
    complain(parser->text, parser->token.span, "this is nested too deeply; the limit is %d levels",
             MAX_NESTING);
}

void parser_stuck(struct parser *parser) {
    struct token token = parser->token;
    rdd_bytes word = spelling(parser, token.span);
    int size = (int)word.size;
    if (token.kind == TOKEN_NONE_LEFT)
        complain(parser->text, token.span, "syntax error: the text ends too soon");
    else if (token.kind == TOKEN_UNCLOSED)
        complain(parser->text, token.span, "syntax error: this quote or comment is never closed");
    else if (token.kind == TOKEN_FOREIGN)
        complain(parser->text, token.span, "%.*s is not supported; if it is a name, write `%.*s`",
                 size, word.data, size, word.data);
    else if (token.kind == TOKEN_WORD && parser->token_count == 1)
        complain(parser->text, token.span, "%.*s statements are not supported", size, word.data);
    else
        complain(parser->text, token.span, "syntax error: %.*s cannot come here", size, word.data);
}

static bool parse(struct parser *parser, int start) {
    const struct sql_text *text = parser->text;
    if (text->text.size > MAX_SQL_BYTES)
        return fail(text->error, "the SQL text has %zu bytes; the limit is %zu MiB",
                    text->text.size, MAX_SQL_BYTES / MIB);
    void *grammar = GrammarAlloc(xmalloc, parser);
    Grammar(grammar, start, parser->token);
    int earlier = 0;
    do {
        bool after_amount = earlier == TOKEN_INTERVAL;
        earlier = parser->token.kind;
        struct token *token = &parser->token;
        *token = next_token(text->text, token->span.end);
        /* A word after INTERVAL and its amount is the unit, never an alias. */
        if (after_amount && token->kind == TOKEN_WORD) token->kind = TOKEN_UNIT;
        parser->token_count++;
        if (token->kind < 0)
            parser_stuck(parser);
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
