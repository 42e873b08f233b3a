/* Takes JSON text apart without building a tree, for JSON lines and get_json_object. Besides RFC
 * 8259 it takes NaN, Infinity and -Infinity, which Python writes. Any thread. */
#ifndef RUNTIME_TEXT_JSON_H
#define RUNTIME_TEXT_JSON_H

#include "runtime/base/buffer.h"

#include <rdd/records.h>

enum { MAX_JSON_DEPTH = 1000 };

enum json_kind { JSON_IS_NULL, JSON_IS_BOOLEAN, JSON_IS_NUMBER, JSON_IS_STRING, JSON_IS_NESTED };

struct json_token {
    rdd_bytes text; /* as written, but a string's is without its quotes */
    enum json_kind kind;
    bool has_escapes;
};

/* A place in some text that has PADDING after it. */
struct json_cursor {
    const char *at, *end;
};

static inline void json_skip_space(struct json_cursor *cursor) {
    while (
        cursor->at < cursor->end && (uint8_t)*cursor->at <= ' ' &&
        (*cursor->at == ' ' || *cursor->at == '\t' || *cursor->at == '\n' || *cursor->at == '\r'))
        cursor->at++;
}

/* These pass any space, and then take something. They return false if it is not there. */

static inline bool json_take(struct json_cursor *cursor, char byte) {
    json_skip_space(cursor);
    bool found = cursor->at < cursor->end && *cursor->at == byte;
    cursor->at += found;
    return found;
}

/* A whole value, which is checked however deep it is. */
bool json_take_value(struct json_cursor *cursor, struct json_token *value);
/* A member's name and its colon. */
bool json_take_key(struct json_cursor *cursor, struct json_token *key);

/* A token's text with any escapes undone. It is borrowed from the token, or else lies in `spare`.
 * Half of a surrogate pair becomes U+FFFD. */
rdd_bytes json_text(const struct json_token *token, struct buffer *spare);
/* Appends `text` in quotes, with escapes. */
void json_append_string(struct buffer *to, rdd_bytes text);

#endif
