#include "driver/sql/box.h"

#include "runtime/text/plural.h"
#include "runtime/text/utf8.h"
#include "storage/formats/csv.h"

#include <utf8proc.h>

/* How many terminal columns the text takes. East Asian characters and emoji take two, and combining
 * marks take none. */
static size_t display_width(rdd_bytes text) {
    size_t width = 0;
    while (text.size) width += (size_t)utf8proc_charwidth(next_character(&text));
    return width;
}

/* Writes control characters as escapes, so that data cannot break the layout or control the
 * terminal. */
static void escape(rdd_bytes text, struct buffer *to) {
    static const char controls[] = "\a\b\t\n\v\f\r", letters[] = "abtnvfr";
    buffer_reset(to, 0);
    while (text.size) {
        const char *start = text.data;
        int32_t code = next_character(&text);
        if (code >= '\a' && code <= '\r')
            buffer_printf(to, "\\%c", letters[strchr(controls, code) - controls]);
        else if (code < ' ' || (code >= 0x7f && code < 0xa0))
            for (; start < text.data; start++) buffer_printf(to, "\\x%02x", (uint8_t)*start);
        else
            buffer_append(to, start, (size_t)(text.data - start));
    }
}

struct box {
    const struct relation *relation;
    const rdd_batch *rows;
    size_t limit; /* the most characters in a cell, or 0 for no limit */
    size_t *widths;
    struct buffer cell;
};

/* The text of a cell, escaped and shortened, and valid until the next call. Line 0 is the header.
 */
static rdd_bytes cell_of(struct box *box, size_t line, uint32_t column) {
    char spare[VALUE_TEXT_SIZE];
    rdd_value value = line ? rdd_table_value(box->rows, column, line - 1)
                           : rdd_string(box->relation->fields[column].name);
    escape(value_text(&value, spare), &box->cell);
    if (line && box->limit && character_count(buffer_bytes(&box->cell)) > box->limit) {
        size_t dots = box->limit < 4 ? 0 : 3;
        box->cell.size = character_offset(buffer_bytes(&box->cell), box->limit - dots);
        buffer_append(&box->cell, "...", dots);
    }
    return buffer_bytes(&box->cell);
}

static void repeat(FILE *stream, char byte, size_t count) {
    while (count--) putc_unlocked(byte, stream);
}

static void print_rule(FILE *stream, const struct box *box) {
    for (uint32_t i = 0; i < box->rows->column_count; i++) {
        repeat(stream, '+', 1);
        repeat(stream, '-', box->widths[i]);
    }
    fputs("+\n", stream);
}

static void print_line(FILE *stream, struct box *box, size_t line) {
    for (uint32_t i = 0; i < box->rows->column_count; i++) {
        rdd_bytes cell = cell_of(box, line, i);
        size_t gap = box->widths[i] - display_width(cell);
        repeat(stream, '|', 1);
        repeat(stream, ' ', box->limit ? gap : 0);
        fwrite(cell.data, 1, cell.size, stream);
        repeat(stream, ' ', box->limit ? 0 : gap);
    }
    fputs("|\n", stream);
}

void print_box(FILE *stream, const struct relation *relation, const rdd_batch *rows, size_t count,
               size_t width) {
    struct box box = {relation, rows, width, .widths = xcalloc(rows->column_count, sizeof(size_t))};
    for (size_t line = 0; line <= count; line++) {
        for (uint32_t i = 0; i < rows->column_count; i++) {
            size_t cell = display_width(cell_of(&box, line, i));
            box.widths[i] = MAX(box.widths[i], MAX(cell, 3));
        }
    }
    flockfile(stream);
    print_rule(stream, &box);
    print_line(stream, &box, 0);
    print_rule(stream, &box);
    for (size_t line = 1; line <= count; line++) print_line(stream, &box, line);
    print_rule(stream, &box);
    if (count < rows->count) fprintf(stream, "only showing top %zu row%s\n", count, plural(count));
    funlockfile(stream);
    buffer_fini(&box.cell);
    free(box.widths);
}

void print_csv(FILE *stream, const struct relation *relation, const rdd_batch *rows, bool header) {
    static const struct csv_dialect dialect = {.separator = ',', .quote = '"'};
    uint32_t count = relation->plan->column_count;
    struct buffer text = {0};
    for (size_t line = !header; line <= (rows ? rows->count : 0); line++) {
        text.size = 0;
        for (uint32_t i = 0; i < count; i++) {
            rdd_value value =
                line ? value_at(&rows->columns[i], line - 1, relation->plan->columns[i].type)
                     : rdd_string(relation->fields[i].name);
            char spare[VALUE_TEXT_SIZE];
            bool is_cell = value.type == RDD_VOID || value.type == RDD_STRING;
            csv_append(&text, &dialect, is_cell ? value_cell(&value) : value_text(&value, spare), i,
                       count);
        }
        buffer_append(&text, "\n", 1);
        fwrite(text.data, 1, text.size, stream);
    }
    buffer_fini(&text);
}

void print_lines(FILE *stream, const rdd_batch *rows) {
    struct buffer line = {0};
    for (uint32_t row = 0; row < rows->count; row++) {
        escape(rdd_cell(rows->columns, row), &line);
        fprintf(stream, "%.*s\n", (int)line.size, line.data);
    }
    buffer_fini(&line);
}
