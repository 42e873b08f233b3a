/* What the grammar's actions and the tokeniser share. For this folder only. */
#ifndef DRIVER_SQL_PARSER_PARSER_H
#define DRIVER_SQL_PARSER_PARSER_H

#include "driver/sql/parser/syntax.h"

/* Kinds are the grammar's TOKEN_ constants, and these. */
enum { TOKEN_NONE_LEFT = 0, TOKEN_UNKNOWN = -1, TOKEN_UNCLOSED = -2 };

struct token {
    int kind;
    struct span span;
};

/* The first token at or after `at`, past space and comments. */
struct token next_token(rdd_bytes text, uint32_t at);
/* A name or string without its quotes and escapes. It ends with a NUL. */
rdd_bytes token_text(const struct sql_text *text, struct token token);

struct parser {
    const struct sql_text *text;
    struct token token; /* the latest */
    uint32_t token_count;
    const struct statement *statement;
    struct syntax_list fragment;
};

/* These never return NULL. After an error the parser stops before its next token. */
void *parser_copy(struct parser *parser, const void *value, size_t size);
#define PARSED(type, ...) \
    ((struct type *)parser_copy(parser, &(struct type){__VA_ARGS__}, sizeof(struct type)))

struct syntax_list list_with(struct syntax_list list, struct syntax *item);
struct syntax_list list_of(struct syntax *first, struct syntax *second);
struct syntax_list list_joined(struct syntax_list first, struct syntax_list second);

struct syntax *syntax_parent(struct parser *parser, enum syntax_kind kind, const char *name,
                             struct span span, struct syntax_list children);
struct syntax *syntax_leaf(struct parser *parser, enum syntax_kind kind, struct token token);
struct syntax *syntax_literal(struct parser *parser, rdd_value value, struct span span);
struct syntax *syntax_binary(struct parser *parser, const char *name, struct syntax *left,
                             struct syntax *right);
/* `test` applied to `subject` and then `rest`, and perhaps negated. */
struct syntax *syntax_test(struct parser *parser, const char *test, bool negated,
                           struct syntax *subject, struct syntax_list rest, struct span end);
struct syntax *syntax_typed_literal(struct parser *parser, struct token type, struct token string);
/* `pattern` may be a call of ALL, ANY or SOME that lists several. */
struct syntax *syntax_like(struct parser *parser, struct token like, bool negated,
                           struct syntax *subject, struct syntax *pattern);
/* A call with FROM after its first argument, as substring and trim may have. */
struct syntax *syntax_call_with_from(struct parser *parser, const char *name, struct span span,
                                     struct syntax *first, struct syntax_list rest);
/* `precision` and `scale` are NULL if they are not written. */
rdd_sql_type syntax_type(struct parser *parser, struct token name, const struct token *precision,
                         const struct token *scale);

/* Extends the keyword INTERVAL over its whole literal, or makes it a name if none follows. */
struct token interval_token(rdd_bytes text, struct token keyword);
struct syntax *syntax_interval(struct parser *parser, struct token token);

struct syntax *syntax_call(struct parser *parser, const char *name, struct span span,
                           struct syntax_list arguments);
struct syntax *syntax_subquery(struct parser *parser, const char *use, struct span start,
                               struct syntax_list children, const struct query *query);
void syntax_set_window(struct parser *parser, struct syntax *call,
                       const struct window_syntax *window);

/* `query` with the ORDER BY, LIMIT and OFFSET of `ending`. */
struct query *query_ending(struct parser *parser, struct query *query, const struct query *ending);
struct query *query_with(struct parser *parser, struct syntax_list with, struct query *query);
struct query *query_set(struct parser *parser, struct token operation, bool all, struct query *left,
                        struct query *right);

/* Each of these reports an error, after which the parser stops. */
void parser_unsupported(struct parser *parser, struct span span, const char *what);
void parser_syntax_error(struct parser *parser);
void parser_too_deep(struct parser *parser);

/* The parser that Lemon generates from grammar.y. */
void *GrammarAlloc(void *(*allocate)(size_t), struct parser *parser);
void Grammar(void *grammar, int kind, struct token token);
void GrammarFree(void *grammar, void (*release)(void *));

#endif
