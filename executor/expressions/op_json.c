/* get_json_object(text, path). A path is `$`, followed by any of `.name`, `['name']`, `[0]` and
 * `[*]`. As in Spark, bad JSON, a bad path and a missing value all give NULL. A string comes
 * without its quotes, and the matches of a wildcard come as an array if there are several. */
#include "executor/expressions/rowwise.h"
#include "runtime/text/json.h"

#include <rdd/text.h>

enum { LONGEST_PATH = 100 };

struct path_step {
    enum { STEP_MEMBER, STEP_ELEMENT, STEP_EVERY_ELEMENT } kind;
    rdd_bytes name;
    int64_t index;
};

struct path {
    struct path_step steps[LONGEST_PATH];
    size_t count;
    bool is_valid, has_wildcard;
    ARRAY(struct json_token) matches; /* of the current row */
    struct buffer unescaped;
    char source[]; /* which the names point into */
};

static bool take_step(rdd_bytes *text, struct path_step *step) {
    *step = (struct path_step){STEP_MEMBER, {text->data + 1, 0}, 0};
    if (skip_byte(text, '.')) {
        while (text->size && text->data[0] != '.' && text->data[0] != '[') {
            skip_byte(text, text->data[0]);
            step->name.size++;
        }
        return step->name.size > 0;
    }
    if (!skip_byte(text, '[')) return false;
    if (skip_byte(text, '\'')) return rdd_split(text, '\'', &step->name) && skip_byte(text, ']');
    step->kind = skip_byte(text, '*') ? STEP_EVERY_ELEMENT : STEP_ELEMENT;
    return (step->kind == STEP_EVERY_ELEMENT || take_digits(text, 1, 18, &step->index)) &&
           skip_byte(text, ']');
}

static void *path_new(rdd_bytes source, struct error *error) {
    struct path *path = xcalloc(1, sizeof *path + source.size + 1);
    rdd_bytes text = {source.size ? memcpy(path->source, source.data, source.size) : "",
                      source.size};
    path->is_valid = skip_byte(&text, '$');
    for (; path->is_valid && text.size; path->count++) {
        if (path->count == LONGEST_PATH) {
            error_set(error, "a JSON path may have at most %d steps", LONGEST_PATH);
            free(path);
            return NULL;
        }
        path->is_valid = take_step(&text, &path->steps[path->count]);
        path->has_wildcard |= path->steps[path->count].kind == STEP_EVERY_ELEMENT;
    }
    return path;
}

static void path_free(void *compiled) {
    struct path *path = compiled;
    array_fini(&path->matches);
    buffer_fini(&path->unescaped);
    free(path);
}

/* Adds what the steps from `depth` on match in `value`, which is known to be valid. */
static void find_matches(struct path *path, size_t depth, const struct json_token *value) {
    if (depth == path->count) {
        array_push(&path->matches, *value);
        return;
    }
    const struct path_step *step = &path->steps[depth];
    struct json_cursor cursor = {value->text.data, value->text.data + value->text.size};
    bool in_object = step->kind == STEP_MEMBER;
    bool more = value->kind == JSON_IS_NESTED && json_take(&cursor, in_object ? '{' : '[');
    struct json_token key, item;
    for (int64_t index = 0;
         more && (!in_object || json_take_key(&cursor, &key)) && json_take_value(&cursor, &item);
         index++) {
        bool is_wanted = in_object ? item.kind != JSON_IS_NULL &&
                                         rdd_equal(json_text(&key, &path->unescaped), step->name)
                                   : step->kind == STEP_EVERY_ELEMENT || index == step->index;
        if (is_wanted) find_matches(path, depth + 1, &item);
        more = (!is_wanted || step->kind == STEP_EVERY_ELEMENT) && json_take(&cursor, ',');
    }
}

/* Appends a value as JSON, without the spaces between its tokens. */
static const char *put_compact(struct call *call, const struct json_token *value) {
    bool is_string = value->kind == JSON_IS_STRING, in_string = false;
    rdd_bytes text = {value->text.data - is_string, value->text.size + 2 * (size_t)is_string};
    size_t copied = 0;
    for (size_t i = 0; i < text.size; i++) {
        in_string ^= text.data[i] == '"';
        if (text.data[i] == '\\') {
            i++;
        } else if (!in_string && (uint8_t)text.data[i] <= ' ') {
            if (put_text(call, (rdd_bytes){text.data + copied, i - copied})) return TOO_MUCH_TEXT;
            copied = i + 1;
        }
    }
    return put_text(call, (rdd_bytes){text.data + copied, text.size - copied});
}

KERNEL(get_json_object, RDD_STRING, RDD_STRING, RDD_STRING) {
    struct path *path = call_compiled(call, in[1].string, path_new, path_free);
    if (!path) return call->error->message;
    struct json_cursor cursor = {in[0].string.data, in[0].string.data + in[0].string.size};
    struct json_token document;
    path->matches.count = 0;
    if (path->is_valid && json_take_value(&cursor, &document)) find_matches(path, 0, &document);
    size_t count = path->matches.count;
    if (!count) return GIVES_NULL;
    if (!path->has_wildcard && path->matches.items->kind == JSON_IS_STRING)
        return put_text(call, json_text(path->matches.items, &path->unescaped));
    for (size_t i = 0; i < count; i++)
        if ((count > 1 && put_text(call, rdd_text(i ? "," : "["))) ||
            put_compact(call, &path->matches.items[i]))
            return TOO_MUCH_TEXT;
    return count > 1 ? put_text(call, rdd_text("]")) : NULL;
}

const struct operation json_operations[] = {ENTRY("get_json_object", get_json_object, 0), {0}};
