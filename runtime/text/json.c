#include "runtime/text/json.h"

#include "runtime/text/utf8.h"

#include <ctype.h>
#include <stdlib.h>

/* After a backslash, each of the letters stands for the byte at the same place. */
static const char ESCAPE_LETTERS[] = "\"\\bfnrt/", ESCAPED_BYTES[] = "\"\\\b\f\n\r\t/";

/* The four hexadecimal digits after "\u", or -1. */
static int32_t code_unit(const char *at, const char *end) {
    char digits[5] = "";
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return -1;
    for (int i = 0; i < 4; i++)
        if (!isxdigit((uint8_t)(digits[i] = at[2 + i]))) return -1;
    return (int32_t)strtol(digits, NULL, 16);
}

/* The first quote, backslash or control character, or some place at or past `end`. */
static inline const char *find_special(const char *at, const char *end) {
    const uint64_t ones = 0x0101010101010101U;
    for (uint64_t word; at < end; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        uint64_t low =
            ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) | (word - ones * ' ');
        uint64_t found = low & ~word & ones * 0x80;
        if (found) return at + __builtin_ctzll(found) / 8;
    }
    return at;
}

/* From just after the opening quote. */
static inline bool take_string(struct json_cursor *cursor, struct json_token *token) {
    const char *start = cursor->at, *at = start;
    token->kind = JSON_IS_STRING;
    token->has_escapes = false;
    while ((at = find_special(at, cursor->end)) < cursor->end && *at == '\\') {
        if (at + 1 == cursor->end || (!memchr(ESCAPE_LETTERS, at[1], sizeof ESCAPE_LETTERS - 1) &&
                                      code_unit(at, cursor->end) < 0))
            return false;
        token->has_escapes = true;
        at += 2;
    }
    if (at >= cursor->end || *at != '"') return false;
    token->text = (rdd_bytes){start, (size_t)(at - start)};
    cursor->at = at + 1;
    return true;
}

static inline bool take_word(struct json_cursor *cursor, const char *word) {
    size_t size = strlen(word);
    bool found = (size_t)(cursor->end - cursor->at) >= size && memcmp(cursor->at, word, size) == 0;
    if (found) cursor->at += size;
    return found;
}

static inline bool take_digit_run(struct json_cursor *cursor) {
    const char *start = cursor->at, *at = start;
    while (at < cursor->end && *at >= '0' && *at <= '9') at++;
    cursor->at = at;
    return at > start;
}

static inline bool take_number(struct json_cursor *cursor) {
    bool negative = take_word(cursor, "-");
    if (!take_word(cursor, "0") && !take_digit_run(cursor))
        return take_word(cursor, "Infinity") || (!negative && take_word(cursor, "NaN"));
    if (take_word(cursor, ".") && !take_digit_run(cursor)) return false;
    if (!take_word(cursor, "e") && !take_word(cursor, "E")) return true;
    if (!take_word(cursor, "+")) take_word(cursor, "-");
    return take_digit_run(cursor);
}

bool json_take_key(struct json_cursor *cursor, struct json_token *key) {
    return json_take(cursor, '"') && take_string(cursor, key) && json_take(cursor, ':');
}

static bool take_scalar(struct json_cursor *cursor, struct json_token *value) {
    if (json_take(cursor, '"')) return take_string(cursor, value);
    const char *start = cursor->at;
    enum json_kind kind = take_word(cursor, "null") ? JSON_IS_NULL
                          : take_word(cursor, "true") || take_word(cursor, "false")
                              ? JSON_IS_BOOLEAN
                              : JSON_IS_NUMBER;
    if (kind == JSON_IS_NUMBER && !take_number(cursor)) return false;
    *value = (struct json_token){{start, (size_t)(cursor->at - start)}, kind, false};
    return true;
}

/* It keeps the brackets that are still to close on a stack of its own, and does not recurse. */
static bool take_nested(struct json_cursor *cursor) {
    char closers[MAX_JSON_DEPTH];
    size_t depth = 0;
    struct json_token ignored;
    do {
        if (depth && closers[depth - 1] == '}' && !json_take_key(cursor, &ignored)) return false;
        char closer = json_take(cursor, '{') ? '}' : json_take(cursor, '[') ? ']' : 0;
        if (closer && !json_take(cursor, closer)) {
            if (depth == MAX_JSON_DEPTH) return false;
            closers[depth++] = closer;
            continue;
        }
        if (!closer && !take_scalar(cursor, &ignored)) return false;
        for (; depth && !json_take(cursor, ','); depth--)
            if (!json_take(cursor, closers[depth - 1])) return false;
    } while (depth);
    return true;
}

bool json_take_value(struct json_cursor *cursor, struct json_token *value) {
    json_skip_space(cursor);
    const char *start = cursor->at;
    if (start == cursor->end || (*start != '{' && *start != '[')) return take_scalar(cursor, value);
    if (!take_nested(cursor)) return false;
    *value = (struct json_token){{start, (size_t)(cursor->at - start)}, JSON_IS_NESTED, false};
    return true;
}

/* Appends what the escape at `at` stands for, and returns what follows it. */
static const char *append_unescaped(struct buffer *to, const char *at, const char *end) {
    int32_t code = code_unit(at, end);
    if (code < 0) {
        buffer_append(to, &ESCAPED_BYTES[strchr(ESCAPE_LETTERS, at[1]) - ESCAPE_LETTERS], 1);
        return at + 2;
    }
    at += 6;
    int32_t low = code_unit(at, end);
    if (code >= 0xd800 && code < 0xdc00 && low >= 0xdc00 && low < 0xe000) {
        code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
        at += 6;
    }
    append_character(to, code >= 0xd800 && code < 0xe000 ? 0xfffd : code);
    return at;
}

rdd_bytes json_text(const struct json_token *token, struct buffer *spare) {
    if (!token->has_escapes) return token->text;
    const char *at = token->text.data, *end = at + token->text.size;
    buffer_reset(spare, 0);
    for (const char *escape; (escape = memchr(at, '\\', (size_t)(end - at)));) {
        buffer_append(spare, at, (size_t)(escape - at));
        at = append_unescaped(spare, escape, end);
    }
    buffer_append(spare, at, (size_t)(end - at));
    return (rdd_bytes){spare->data, spare->size};
}

void json_append_string(struct buffer *to, rdd_bytes text) {
    size_t copied = 0;
    *(char *)buffer_extend(to, 1) = '"';
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte >= ' ' && byte != '"' && byte != '\\') continue;
        buffer_append(to, text.data + copied, i - copied);
        copied = i + 1;
        const char *known = memchr(ESCAPED_BYTES, byte, sizeof ESCAPED_BYTES - 1);
        if (known)
            buffer_append(to, (char[]){'\\', ESCAPE_LETTERS[known - ESCAPED_BYTES]}, 2);
        else
            buffer_printf(to, "\\u%04x", byte);
    }
    if (copied < text.size) buffer_append(to, text.data + copied, text.size - copied);
    *(char *)buffer_extend(to, 1) = '"';
}
