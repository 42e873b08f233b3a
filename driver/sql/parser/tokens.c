/* Splits SQL text into tokens, and scripts into statements. */
#include "driver/sql/parser/parser.h"
#include "generated/grammar.h"
#include "runtime/text/utf8.h"

#define WORD(name) {#name, TOKEN_##name, NULL}
#define FOREIGN(name) {#name, TOKEN_FOREIGN, NULL}

/* clang-format off */
static const struct {
    const char *text;
    int kind;
    const char *before; /* if not NULL, it is a keyword only before one of these bytes */
} keywords[] = {
    WORD(ALL), WORD(AND), WORD(AS), WORD(ASC), WORD(BETWEEN), WORD(BY), WORD(CACHE), WORD(CASE),
    WORD(CLEAR), WORD(CREATE), WORD(DESC), WORD(DESCRIBE), WORD(DISTINCT), WORD(DIV), WORD(DROP),
    WORD(ELSE), WORD(END), WORD(ESCAPE), WORD(EXPLAIN), WORD(FALSE), WORD(FIRST),
    WORD(FOR), WORD(FROM), WORD(GLOBAL), WORD(GROUP), WORD(HAVING), WORD(IF), WORD(ILIKE), WORD(IN),
    WORD(INNER), WORD(IS), WORD(JOIN), WORD(LAST), WORD(LAZY), WORD(LEFT), WORD(LIKE), WORD(LIMIT),
    WORD(NOT), WORD(NULL), WORD(NULLS), WORD(ON), WORD(OPTIONS), WORD(OR), WORD(ORDER), WORD(OUTER),
    WORD(REFRESH), WORD(REPLACE), WORD(SELECT), WORD(SHOW), WORD(TABLE), WORD(TABLES),
    WORD(TEMPORARY), WORD(THEN), WORD(TRUE), WORD(UNCACHE), WORD(USING), WORD(VALUES), WORD(VIEW),
    WORD(WHEN), WORD(WHERE),
    {"TEMP", TOKEN_TEMPORARY, NULL}, {"VIEWS", TOKEN_TABLES, NULL},
    {"CAST", TOKEN_CAST, "("}, {"TRY_CAST", TOKEN_TRY_CAST, "("}, {"EXTRACT", TOKEN_EXTRACT, "("},
    WORD(INTERVAL), WORD(RLIKE), {"REGEXP", TOKEN_RLIKE, NULL},
    {"EXISTS", TOKEN_EXISTS_IN, "("}, WORD(EXISTS), {"MINUS", TOKEN_EXCEPT, NULL},
    WORD(ANTI), WORD(CROSS), WORD(CURRENT), WORD(EXCEPT), WORD(FILTER), WORD(FOLLOWING), WORD(FULL),
    WORD(IGNORE), WORD(INTERSECT), WORD(NATURAL), WORD(OFFSET), WORD(OVER), WORD(PARTITION),
    WORD(PRECEDING), WORD(RANGE), WORD(RECURSIVE), WORD(RESPECT), WORD(RIGHT), WORD(ROW), WORD(ROWS),
    WORD(SEMI), WORD(UNBOUNDED), WORD(UNION), WORD(WINDOW), WORD(WITH), WORD(WITHIN), {"GROUPING", TOKEN_GROUPING, "sS"}, WORD(SETS),
    WORD(DIRECTORY), WORD(INSERT), WORD(OVERWRITE), WORD(PARTITIONED),
    FOREIGN(CLUSTER), FOREIGN(COLLATE), FOREIGN(DISTRIBUTE), FOREIGN(FETCH), FOREIGN(INTO),
    FOREIGN(LATERAL), FOREIGN(PIVOT), FOREIGN(QUALIFY),
    FOREIGN(SORT), FOREIGN(TABLESAMPLE), FOREIGN(UNPIVOT),
};

/* The first match is taken, so each symbol comes before those that are a prefix of it. */
static const struct {
    const char *text;
    int kind;
} symbols[] = {
    {"<=>", TOKEN_COMPARISON}, {"<=", TOKEN_COMPARISON}, {">=", TOKEN_COMPARISON},
    {"<>", TOKEN_COMPARISON}, {"!=", TOKEN_COMPARISON}, {"==", TOKEN_COMPARISON},
    {"||", TOKEN_CONCAT}, {"::", TOKEN_COLONS}, {",", TOKEN_COMMA}, {"(", TOKEN_OPEN},
    {")", TOKEN_CLOSE}, {"<", TOKEN_COMPARISON}, {">", TOKEN_COMPARISON}, {"=", TOKEN_COMPARISON},
    {"+", TOKEN_PLUS}, {"-", TOKEN_MINUS}, {"*", TOKEN_STAR}, {"/", TOKEN_SLASH},
    {"%", TOKEN_PERCENT}, {".", TOKEN_DOT}, {";", TOKEN_SEMICOLON}, {"&", TOKEN_BIT_AND},
    {"|", TOKEN_BIT_OR}, {"^", TOKEN_BIT_XOR}, {"~", TOKEN_BIT_NOT},
};
/* clang-format on */

/* Returns 0 if `at` is past the end. */
static char byte_at(rdd_bytes text, uint32_t at) { return at < text.size ? text.data[at] : 0; }

static bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

static bool is_letter(char byte) {
    return ((byte | 32) >= 'a' && (byte | 32) <= 'z') || byte == '_' || byte & 0x80;
}

static bool starts_with(rdd_bytes text, uint32_t at, const char *prefix) {
    while (*prefix && byte_at(text, at++) == *prefix) prefix++;
    return !*prefix;
}

/* Bracketed comments nest, as in Spark. 0 if the one that starts at `at` never ends. */
static uint32_t comment_end(rdd_bytes text, uint32_t at) {
    for (uint32_t depth = 0; at < text.size;) {
        bool opens = starts_with(text, at, "/*"), closes = starts_with(text, at, "*/");
        at += opens || closes ? 2 : 1;
        depth += opens;
        if (closes && --depth == 0) return at;
    }
    return 0;
}

/* Stops at the start of a comment that never ends. */
static uint32_t skip_space(rdd_bytes text, uint32_t at) {
    for (;;) {
        char byte = byte_at(text, at);
        if (byte == ' ' || (byte >= '\t' && byte <= '\r')) {
            at++;
        } else if (starts_with(text, at, "\xc2\xa0") || starts_with(text, at, "\xef\xbb\xbf")) {
            at += byte == '\xc2' ? 2 : 3; /* a no-break space, or a byte order mark */
        } else if (starts_with(text, at, "--")) {
            while (at < text.size && text.data[at] != '\n' && text.data[at] != '\r') at++;
        } else if (starts_with(text, at, "/*")) {
            uint32_t end = comment_end(text, at);
            if (!end) return at;
            at = end;
        } else {
            return at;
        }
    }
}

static uint32_t word_end(rdd_bytes text, uint32_t at) {
    while ((is_letter(byte_at(text, at)) && skip_space(text, at) == at) ||
           is_digit(byte_at(text, at)))
        at++;
    return at;
}

static struct token word_token(rdd_bytes text, uint32_t start) {
    struct token token = {TOKEN_WORD, {start, word_end(text, start)}};
    rdd_bytes word = {text.data + start, token.span.end - start};
    if ((start && text.data[start - 1] == '.') || byte_at(text, token.span.end) == '.')
        return token;
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        if (!is_word(word, keywords[i].text)) continue;
        char next = byte_at(text, skip_space(text, token.span.end));
        if (!keywords[i].before || (next && strchr(keywords[i].before, next)))
            return (struct token){keywords[i].kind, token.span};
    }
    return token;
}

/* Letters that follow the digits are part of the token, so that "1x" is an invalid number rather
 * than the number 1 with the alias x. */
static struct token number_token(rdd_bytes text, uint32_t start) {
    uint32_t at = start;
    while (is_digit(byte_at(text, at)) || byte_at(text, at) == '.') at++;
    bool signed_next = byte_at(text, at + 1) == '+' || byte_at(text, at + 1) == '-';
    if ((byte_at(text, at) | 32) == 'e' && signed_next) at += 2;
    return (struct token){TOKEN_NUMBER, {start, word_end(text, at)}};
}

static struct token quoted_token(rdd_bytes text, uint32_t start) {
    char quote = text.data[start];
    for (uint32_t at = start + 1; at < text.size; at++) {
        if (text.data[at] == quote && byte_at(text, at + 1) != quote)
            return (struct token){quote == '`' ? TOKEN_WORD : TOKEN_STRING, {start, at + 1}};
        at += text.data[at] == quote || (text.data[at] == '\\' && quote != '`');
    }
    return (struct token){TOKEN_UNCLOSED, {start, (uint32_t)text.size}};
}

struct token next_token(rdd_bytes text, uint32_t at) {
    at = skip_space(text, at);
    if (at == text.size) return (struct token){TOKEN_NONE_LEFT, {at, at}};
    char byte = text.data[at];
    if (is_letter(byte)) return word_token(text, at);
    if (is_digit(byte) || (byte == '.' && is_digit(byte_at(text, at + 1))))
        return number_token(text, at);
    if (byte == '\'' || byte == '"' || byte == '`') return quoted_token(text, at);
    if (starts_with(text, at, "/*"))
        return (struct token){TOKEN_UNCLOSED, {at, (uint32_t)text.size}};
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (starts_with(text, at, symbols[i].text))
            return (struct token){symbols[i].kind, {at, at + (uint32_t)strlen(symbols[i].text)}};
    return (struct token){TOKEN_UNKNOWN, {at, at + 1}};
}

/* The number that `size` digits from `at` on spell in `base`, or -1 if they are not all there. */
static int64_t code_at(rdd_bytes text, size_t at, size_t size, int base) {
    char digits[sizeof "0010ffff"] = "";
    if (at + size <= text.size) memcpy(digits, text.data + at, size);
    if (strspn(digits, base == 8 ? "01234567" : "0123456789abcdefABCDEF") < size) return -1;
    return strtoll(digits, NULL, base);
}

/* Reads an escape that gives a character's code: three octal digits, u and four hexadecimal ones,
 * or U and eight. Two u escapes may be a surrogate pair. Returns its size, or 0 if it is none. */
static size_t numeric_escape(rdd_bytes rest, int64_t *code) {
    char byte = rest.data[0];
    size_t digits = byte == 'u' ? 4 : 8;
    if (byte == '0' || byte == '1') return (*code = code_at(rest, 0, 3, 8)) < 0 ? 0 : 3;
    if ((byte | 32) != 'u' || (*code = code_at(rest, 1, digits, 16)) < 0) return 0;
    int64_t second = starts_with(rest, 5, "\\u") ? code_at(rest, 7, 4, 16) : -1;
    if (*code >> 10 == 0xd800 >> 10 && second >> 10 == 0xdc00 >> 10) {
        *code = 0x10000 + ((*code & 0x3ff) << 10 | (second & 0x3ff));
        return sizeof "ud83d\\ude00" - 1;
    }
    if (*code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff)) *code = '?';
    return 1 + digits;
}

/* Takes what follows a backslash, and returns its size. \% and \_ stay as they are, for LIKE. */
static size_t unescape(rdd_bytes rest, struct buffer *to) {
    static const char letters[] = "0btnrZ", meanings[] = "\0\b\t\n\r\x1a";
    int64_t code;
    size_t size = numeric_escape(rest, &code);
    if (size) {
        append_character(to, (int32_t)code);
        return size;
    }
    char byte = rest.data[0];
    const char *known = byte ? strchr(letters, byte) : NULL;
    if (byte == '%' || byte == '_') buffer_append(to, "\\", 1);
    buffer_append(to, known ? &meanings[known - letters] : &byte, 1);
    return 1;
}

rdd_bytes token_text(const struct sql_text *text, struct token token) {
    rdd_bytes raw = {text->text.data + token.span.start, token.span.end - token.span.start};
    char quote = raw.data[0];
    if (token.kind != TOKEN_STRING && quote != '`')
        return (rdd_bytes){arena_copy(text->arena, raw.data, raw.size), raw.size};

    struct buffer plain = {0};
    for (size_t at = 1; at + 1 < raw.size; at++) {
        if (raw.data[at] == '\\' && quote != '`') {
            at += unescape((rdd_bytes){raw.data + at + 1, raw.size - at - 2}, &plain);
        } else {
            buffer_append(&plain, raw.data + at, 1);
            at += raw.data[at] == quote;
        }
    }
    rdd_bytes copy = {arena_copy(text->arena, plain.data, plain.size), plain.size};
    buffer_fini(&plain);
    return copy;
}

bool next_statement(rdd_bytes *script, rdd_bytes *statement) {
    /* Past the limit the statement is refused in any case. */
    rdd_bytes text = {script->data, MIN(script->size, 2 * MAX_SQL_BYTES)};
    struct token token = next_token(text, 0);
    while (token.kind == TOKEN_SEMICOLON) token = next_token(text, token.span.end);
    uint32_t start = token.span.start;
    while (token.kind != TOKEN_SEMICOLON && token.kind != TOKEN_NONE_LEFT)
        token = next_token(text, token.span.end);

    bool ended = token.kind == TOKEN_SEMICOLON;
    *statement = (rdd_bytes){text.data + start, (ended ? token.span.start : script->size) - start};
    if (ended) *script = (rdd_bytes){text.data + token.span.end, script->size - token.span.end};
    return ended;
}
