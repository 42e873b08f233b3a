/* Turns syntax back into text: the place of an error, and the names of computed columns. */
#include "driver/sql/parser/syntax.h"

/* Replaces control bytes with spaces, so that the marks under an error's line are aligned with it,
 * and so that the text cannot control the terminal. */
static void append_plain(struct buffer *to, const char *text, size_t size) {
    for (size_t i = 0; i < size; i++)
        buffer_append(to, (uint8_t)text[i] < ' ' || text[i] == 0x7f ? " " : text + i, 1);
}

static void append_place(struct buffer *to, rdd_bytes text, struct span span) {
    enum { CONTEXT = 60 };
    size_t line = 1, line_start = 0, end = span.start;
    for (size_t at = 0; at < span.start; at++)
        if (text.data[at] == '\n') line++, line_start = at + 1;
    while (end < MIN(text.size, (size_t)span.start + CONTEXT) && text.data[end] != '\n') end++;
    size_t start = span.start - MIN(span.start - line_start, CONTEXT);
    while (start < span.start && continues_character(text.data[start])) start++;
    while (end < text.size && end > span.start && continues_character(text.data[end])) end--;

    size_t column =
        1 + character_count((rdd_bytes){text.data + line_start, span.start - line_start});
    buffer_printf(to, " (line %zu, column %zu)\n  ", line, column);
    append_plain(to, text.data + start, end - start);
    size_t indent = character_count((rdd_bytes){text.data + start, span.start - start});
    size_t marks =
        character_count((rdd_bytes){text.data + span.start, MIN(end, span.end) - span.start});
    buffer_printf(to, "\n  %*s^", (int)indent, "");
    for (size_t i = 1; i < marks; i++) buffer_printf(to, "^");
}

void report_error(const struct sql_text *text, struct span span, const char *format, ...) {
    if (error_is_set(text->error)) return;
    va_list arguments;
    va_start(arguments, format);
    error_vset(text->error, format, arguments);
    va_end(arguments);
    if (!span.end) return;
    struct buffer message = {0};
    append_plain(&message, text->error->message, MIN(strlen(text->error->message), 700));
    append_place(&message, text->text, span);
    error_set(text->error, "%s", message.data);
    buffer_fini(&message);
}

static void write_title(struct buffer *to, const struct syntax *syntax);

static void write_cased(struct buffer *to, const char *word, bool upper) {
    for (char from = upper ? 'a' : 'A'; *word; word++)
        buffer_printf(to, "%c", *word >= from && *word < from + 26 ? *word ^ 32 : *word);
}

static void write_all(struct buffer *to, const struct syntax *first, const char *between) {
    for (const struct syntax *item = first; item; item = item->next) {
        write_title(to, item);
        if (item->next) buffer_printf(to, "%s", between);
    }
}

static void write_clause(struct buffer *to, const char *before, const struct syntax *first,
                         const char *after) {
    buffer_printf(to, "%s", before);
    write_all(to, first, ", ");
    buffer_printf(to, "%s", after);
}

static void write_window(struct buffer *to, const struct window_syntax *window) {
    buffer_printf(to, " OVER (%s", window->reference ? window->reference : "");
    if (window->partition_by.count)
        write_clause(to, "PARTITION BY ", window->partition_by.first,
                     window->order_by.count ? " " : "");
    if (window->order_by.count) write_clause(to, "ORDER BY ", window->order_by.first, "");
    buffer_printf(to, ")");
}

static void write_operator(struct buffer *to, const struct syntax *syntax) {
    const struct syntax *first = syntax->children.first;
    bool negative = same_name(syntax->name, "negative");
    bool list = same_name(syntax->name, "in") || strchr(syntax->name, ' '); /* as in LIKE ANY */
    if (negative && first->kind == SYNTAX_NUMBER) {
        buffer_printf(to, "-%s", first->name);
        return;
    }
    const char *prefix = same_name(syntax->name, "not") ? "NOT " : "";
    if (same_name(syntax->name, "bitwise_not")) prefix = "~";
    buffer_printf(to, "(%s", negative ? "- " : prefix);
    write_title(to, first);
    if (same_name(syntax->name, "isnull")) buffer_printf(to, " IS NULL");
    if (first->next) {
        buffer_printf(to, " ");
        write_cased(to, syntax->name, true);
        buffer_printf(to, list ? " (" : " ");
        write_all(to, first->next, list ? ", " : " AND ");
    }
    buffer_printf(to, list ? "))" : ")");
}

static void write_case(struct buffer *to, const struct syntax *syntax) {
    const struct syntax *part = syntax->children.first;
    buffer_printf(to, "CASE");
    if (syntax->flags & SYNTAX_HAS_SUBJECT) {
        buffer_printf(to, " ");
        write_title(to, part);
        part = part->next;
    }
    for (bool then = false; part; part = part->next, then = !then) {
        buffer_printf(to, then ? " THEN " : part->next ? " WHEN " : " ELSE ");
        write_title(to, part);
    }
    buffer_printf(to, " END");
}

static void write_title(struct buffer *to, const struct syntax *syntax) {
    char spare[VALUE_TEXT_SIZE];
    rdd_bytes text = value_text(&syntax->value, spare);
    switch (syntax->kind) {
    case SYNTAX_LITERAL:
        if (syntax->type) buffer_printf(to, "%s ", rdd_sql_type_name(syntax->type));
        buffer_printf(to, syntax->type ? "'%.*s'" : "%.*s", (int)text.size, text.data);
        break;
    case SYNTAX_STAR: buffer_printf(to, "1"); break;
    case SYNTAX_OPERATOR: write_operator(to, syntax); break;
    case SYNTAX_CASE: write_case(to, syntax); break;
    case SYNTAX_CAST:
        buffer_printf(to, "%sCAST(", syntax->flags & SYNTAX_TRY ? "TRY_" : "");
        write_title(to, syntax->children.first);
        buffer_printf(to, " AS %s)", rdd_sql_type_name(syntax->type));
        break;
    case SYNTAX_CALL:
        write_cased(to, syntax->name, false);
        buffer_printf(to, "(%s", syntax->flags & SYNTAX_DISTINCT ? "DISTINCT " : "");
        write_all(to, syntax->children.first, ", ");
        buffer_printf(to, ")");
        if (syntax->filter) write_clause(to, " FILTER (WHERE ", syntax->filter, ")");
        if (syntax->window) write_window(to, syntax->window);
        break;
    case SYNTAX_ROW: write_clause(to, "(", syntax->children.first, ")"); break;
    case SYNTAX_SUBQUERY:
        if (syntax->children.count)
            write_clause(to, "(", syntax->children.first, " IN (listquery()))");
        else
            buffer_printf(to, "%s()", *syntax->name ? syntax->name : "scalarsubquery");
        break;
    default: buffer_printf(to, "%s", syntax->name);
    }
}

const char *syntax_title(struct arena *arena, const struct syntax *syntax) {
    while (syntax->kind == SYNTAX_CAST && syntax->children.first->kind == SYNTAX_NAME)
        syntax = syntax->children.first;
    struct buffer text = {0};
    write_title(&text, syntax);
    const char *title = arena_copy(arena, text.data, text.size);
    buffer_fini(&text);
    return title;
}
